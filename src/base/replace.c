#include "base/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/drafts.h"
#include "base/interrupt.h"
#include "base/memory.h"

enum { WRITE_PIECE = 8 << 20, LEAST_RESERVED = 128 << 10 };

static bool cannot_write(const Replacement *replacement, Error *error) {
    return fail_system(error, "cannot write %s", replacement->path);
}

static bool attach(Replacement *replacement, int descriptor, Error *error) {
    if (descriptor >= 0 && (replacement->file = fdopen(descriptor, "wb"))) return true;
    cannot_write(replacement, error);
    if (descriptor >= 0) close(descriptor);
    return false;
}

bool replace_begin(Replacement *replacement, Name path, Name target, Privacy privacy, Error *error) {
    struct stat old;
    *replacement = (Replacement){.path = path, .target = target};
    bool exists = stat(target, &old) == 0;
    if (!exists && errno != ENOENT) return cannot_write(replacement, error);
    replacement->durable = exists;
    /* Whoever opens a draft can read on after its mode has changed, so it starts private. */
    bool restricted = exists || privacy.withheld;
    int descriptor =
        draft_create(path_folder(target), restricted ? S_IRUSR | S_IWUSR : DEFFILEMODE, &replacement->draft);
    if (!attach(replacement, descriptor, error)) return false;
    if (restricted) privacy_apply(privacy, descriptor, target, exists ? &old : NULL);
    return true;
}

bool replace_begin_in_place(Replacement *replacement, Name path, int descriptor, Error *error) {
    *replacement = (Replacement){.path = path};
    if (!attach(replacement, descriptor, error)) return false;
    /* A reader that leaves early must not end the shell. */
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, &replacement->on_broken_pipe);
    replacement->in_place = true;
    return true;
}

/* Finding room a page at a time takes a file system as long as the copying does. If this fails, so will the write. */
static void reserve(const Replacement *replacement, size_t size) {
    if (size >= LEAST_RESERVED && !replacement->in_place)
        (void)fallocate(fileno(replacement->file), FALLOC_FL_KEEP_SIZE, ftello(replacement->file), (off_t)size);
}

bool replace_write(Replacement *replacement, const void *bytes, size_t size, Error *error) {
    for (size_t done = 0; done < size; done += WRITE_PIECE) {
        size_t piece = MIN(size - done, WRITE_PIECE);
        if (!keep_going(error)) return false;
        reserve(replacement, piece);
        mem_will_read((const char *)bytes + done, piece);
        if (fwrite_unlocked((const char *)bytes + done, 1, piece, replacement->file) != piece)
            return cannot_write(replacement, error);
    }
    return true;
}

static bool copy_bytes(int from, int to, size_t size) {
    while (size) {
        ssize_t copied = copy_file_range(from, NULL, to, NULL, size, 0);
        if (copied <= 0) copied = sendfile(to, from, NULL, size);
        if (copied == 0) errno = EIO;
        if (copied <= 0 && errno != EINTR) return false;
        size -= (size_t)MAX(copied, 0);
    }
    return true;
}

bool replace_copy(Replacement *replacement, const char *from, size_t size, Error *error) {
    int source = open(from, O_RDONLY | O_CLOEXEC);
    bool ok = (source >= 0 && copy_bytes(source, fileno(replacement->file), size)) || cannot_write(replacement, error);
    if (source >= 0) close(source);
    return ok;
}

bool replace_finish(Replacement *replacement, Error *error) {
    FILE *file = replacement->file;
    if (!file) return true;
    if (fflush(file) != 0 || ferror(file) || (replacement->durable && fdatasync(fileno(file)) != 0))
        return cannot_write(replacement, error);
    replacement->file = NULL;
    return fclose(file) == 0 || cannot_write(replacement, error);
}

/* So that renames reach the disk in their order. Some file systems cannot, and the rename stands all the same. */
static void sync_folder(const char *path) {
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return;
    (void)fsync(folder);
    close(folder);
}

bool replace_commit(Replacement *replacement, Error *error) {
    if (!replace_finish(replacement, error)) return false;
    if (replacement->in_place) return true;
    if (!draft_rename(replacement->draft, replacement->target)) return cannot_write(replacement, error);
    replacement->draft = NULL;
    if (replacement->durable) sync_folder(path_folder(replacement->target));
    return true;
}

void replace_end(Replacement *replacement) {
    if (replacement->file) fclose(replacement->file);
    if (replacement->draft) draft_remove(replacement->draft);
    if (replacement->in_place) sigaction(SIGPIPE, &replacement->on_broken_pipe, NULL);
    *replacement = (Replacement){0};
}
