#include "base/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/interrupt.h"
#include "base/memory.h"

enum { WRITE_PIECE = 8 << 20 };

Name path_folder(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? name_of_bytes(path, MAX((size_t)(slash - path), 1)) : NAME(".");
}

const char *path_leaf(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_has_suffix(const char *path, const char *suffix) {
    size_t size = strlen(path), wanted = strlen(suffix);
    return size >= wanted && strcasecmp(path + size - wanted, suffix) == 0;
}

Name path_resolve(const char *path) {
    char resolved[PATH_MAX];
    return realpath(path, resolved) ? name_of(resolved) : NULL;
}

static bool cannot_write(const Replacement *replacement, Error *error) {
    return fail_system(error, "cannot write %s", replacement->path);
}

static FILE *create_draft(Replacement *replacement) {
    static unsigned serial;
    for (;;) {
        Name draft = name_format("%s/govsh-%d-%u.tmp", path_folder(replacement->target), getpid(), ++serial);
        FILE *file = fopen(draft, "wbxe");
        if (file) replacement->draft = draft;
        if (file || errno != EEXIST) return file;
    }
}

bool replace_begin(Replacement *replacement, const char *path, LinkPolicy links, Error *error) {
    struct stat old;
    bool follow = links == REPLACE_LINKED_FILE;
    bool exists = follow ? stat(path, &old) == 0 : lstat(path, &old) == 0;
    Name resolved = exists && follow ? path_resolve(path) : NULL;
    *replacement = (Replacement){.path = name_of(path), .target = resolved ? resolved : name_of(path)};
    bool regular = exists && S_ISREG(old.st_mode), in_place = exists && !regular && !S_ISLNK(old.st_mode);
    if (regular && access(path, W_OK) != 0) return cannot_write(replacement, error);
    replacement->overwrites = exists && !in_place;
    replacement->file = in_place ? fopen(path, "wbe") : create_draft(replacement);
    if (!replacement->file) return cannot_write(replacement, error);
    if (regular) fchmod(fileno(replacement->file), old.st_mode & ACCESSPERMS);
    return true;
}

bool replace_write(Replacement *replacement, const void *bytes, size_t size, Error *error) {
    for (size_t done = 0; done < size; done += WRITE_PIECE) {
        size_t piece = MIN(size - done, WRITE_PIECE);
        if (!keep_going(error)) return false;
        if (fwrite_unlocked((const char *)bytes + done, 1, piece, replacement->file) != piece)
            return cannot_write(replacement, error);
    }
    return true;
}

bool replace_finish(Replacement *replacement, Error *error) {
    FILE *file = replacement->file;
    if (!file) return true;
    /* Waiting for the disk is worth its time only where a power cut could cost an older file. */
    if (fflush(file) != 0 || ferror(file) || (replacement->overwrites && fdatasync(fileno(file)) != 0))
        return cannot_write(replacement, error);
    replacement->file = NULL;
    return fclose(file) == 0 || cannot_write(replacement, error);
}

bool replace_commit(Replacement *replacement, Error *error) {
    if (!replace_finish(replacement, error)) return false;
    if (replacement->draft && rename(replacement->draft, replacement->target) != 0)
        return cannot_write(replacement, error);
    replacement->draft = NULL;
    return true;
}

void replace_end(Replacement *replacement) {
    if (replacement->file) fclose(replacement->file);
    if (replacement->draft) unlink(replacement->draft);
    *replacement = (Replacement){0};
}
