#include "tensor/source.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "base/path.h"

enum { LARGEST_COPIED = 64 << 10, MOST_HASHED_AT_ONCE = 16 << 20, LARGEST_PIPED = INT32_MAX };

/* A signal handler can reach only globals. */
static Source *open_sources;
static struct sigaction earlier_bus_action;

static Source *mapping_that_holds(const void *address) {
    for (Source *source = open_sources; source; source = source->next)
        if (source->descriptor >= 0 && (uintptr_t)address - (uintptr_t)source->bytes < source->size) return source;
    return NULL;
}

static void on_bus_error(int number, siginfo_t *info, void *context) {
    (void)context;
    Source *source = mapping_that_holds(info->si_addr);
    int flags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS;
    if (!source || mmap((void *)source->bytes, source->size, PROT_READ, flags, -1, 0) == MAP_FAILED) {
        sigaction(number, &earlier_bus_action, NULL); /* not ours, so let the fault recur */
        return;
    }
    source->changed = true;
    interrupt_because("an open file was changed or cut by another program; open it again");
}

static void watch_for_bus_errors(void) {
    static bool watching;
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
    if (!watching) watching = sigaction(SIGBUS, &action, &earlier_bus_action) == 0;
}

static void destroy_source(Buffer *buffer) {
    Source *source = (Source *)buffer, **link = &open_sources;
    while (*link != source) link = &(*link)->next;
    *link = source->next;
    digest_free(source->digest);
    if (source->descriptor >= 0) {
        munmap((void *)source->bytes, source->size);
        close(source->descriptor);
    } else {
        free((void *)source->bytes);
    }
    free(source);
}

Source *source_of_block(void *block, size_t size, Name path) {
    Source *source = NEW(Source);
    *source = (Source){.buffer = {.refs = 1, .destroy = destroy_source}, .bytes = block, .size = size, .path = path};
    source->descriptor = -1;
    source->next = open_sources;
    open_sources = source;
    return source;
}

static Source *map_file(int descriptor, size_t size, Name path, Error *error) {
    void *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor, 0);
    if (bytes == MAP_FAILED) {
        fail_system(error, "cannot map %s into memory", path);
        return NULL;
    }
    watch_for_bus_errors();
    Source *source = source_of_block(bytes, size, path);
    source->descriptor = descriptor;
    return source;
}

static bool read_to_end(int descriptor, Text *text, Name path, Error *error) {
    char piece[1 << 14];
    for (ssize_t size; (size = read(descriptor, piece, sizeof piece)) != 0;) {
        if (!keep_going(error)) return false;
        if (size < 0) return fail_system(error, "cannot read %s", path);
        if (text->size > LARGEST_PIPED) return fail_as(error, ERROR_LIMIT, "%s gives more than 2 GiB", path);
        text_add_bytes(text, piece, (size_t)size);
    }
    return true;
}

static Source *copy_file(int descriptor, Name path, Error *error) {
    Text text = {0};
    if (read_to_end(descriptor, &text, path, error))
        return source_of_block(mem_resize(text.bytes, MAX(text.size, 1), 1), text.size, path);
    text_free(&text);
    return NULL;
}

/* A model with a file for each weight needs more descriptors than a process starts with. */
static int open_to_read(const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    struct rlimit limit;
    if (descriptor >= 0 || errno != EMFILE || getrlimit(RLIMIT_NOFILE, &limit) != 0) return descriptor;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    return open(path, O_RDONLY | O_CLOEXEC);
}

Source *source_open(const char *path, Error *error) {
    struct stat status;
    Source *source = NULL;
    int descriptor = open_to_read(path);
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        fail_system(error, "cannot read %s", path);
    else if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
        fail(error, "cannot read %s: it is a device", path);
    else if (S_ISREG(status.st_mode) && status.st_size > LARGEST_COPIED)
        source = map_file(descriptor, (size_t)status.st_size, name_of(path), error);
    else
        source = copy_file(descriptor, name_of(path), error);
    if (source) source->opened = status;
    if (descriptor >= 0 && (!source || source->descriptor < 0)) close(descriptor);
    return source;
}

Source *source_retain(const Source *source) {
    return source ? (Source *)buffer_retain((Buffer *)&source->buffer) : NULL;
}

void source_release(Source *source) {
    if (source) buffer_release(&source->buffer);
}

/* Reading what does not fit in memory would push out the pages that the user's work needs. */
void sources_take_digests(Name model_path) {
    size_t total = 0, most = (size_t)sysconf(_SC_PHYS_PAGES) / 2 * (size_t)getpagesize();
    Name model = path_resolve(model_path);
    for (Source *source = open_sources; source; source = source->next) {
        bool is_its = source->path == model_path || (model && source->named_by == model);
        if (!is_its || source->descriptor < 0 || source->digest || total + source->size > most) continue;
        total += source->size;
        source->digest = digest_start(source->descriptor, &source->opened, total > MOST_HASHED_AT_ONCE);
    }
}

/* A program may put the time stamp back after it has written, but not the time of the last change of status. That one
 * also moves when the file is merely renamed or removed. */
static bool bytes_differ(Source *source) {
    struct stat now;
    const struct stat *then = &source->opened;
    if (fstat(source->descriptor, &now) != 0 || now.st_size != then->st_size) return true;
    bool touched = !same_size_and_time(&now, then);
    bool handled = now.st_ctim.tv_sec != then->st_ctim.tv_sec || now.st_ctim.tv_nsec != then->st_ctim.tv_nsec;
    if (!touched && (!handled || !now.st_nlink)) return false;
    DigestAnswer answer = digest_compare(source->digest);
    if (answer == BYTES_DIFFERENT || (touched && answer == BYTES_UNKNOWN)) return true;
    source->opened = now;
    return false;
}

static bool has_changed(Source *source) {
    if (source->descriptor >= 0 && !source->changed && bytes_differ(source)) source->changed = true;
    return source->changed;
}

bool source_intact(Source *source, Error *error) {
    if (!has_changed(source)) return true;
    return fail_as(error, ERROR_SYSTEM, "%s was changed by another program since it was opened; open it again",
                   source->path);
}

/* Tensors that were read earlier may still point into the file. Mapping from far past its end makes their next use a
 * bus error, and so a message. */
static void poison(const Source *source) {
    (void)mmap((void *)source->bytes, source->size, PROT_READ, MAP_FIXED | MAP_SHARED, source->descriptor,
               (off_t)1 << 42);
}

bool sources_have_news(void) {
    for (Source *source = open_sources; source; source = source->next)
        if (has_changed(source) && !source->reported) return true;
    return false;
}

bool sources_changed(void) {
    for (Source *source = open_sources; source; source = source->next)
        if (has_changed(source)) return true;
    return false;
}

bool sources_check(Error *error) {
    bool intact = true;
    for (Source *source = open_sources; source; source = source->next) {
        if (!has_changed(source)) continue;
        poison(source);
        if (!source->reported) intact = source_intact(source, error);
        source->reported = true;
    }
    return intact;
}

Privacy sources_privacy(const char *model_path) {
    Privacy privacy = {0};
    Name model = path_resolve(model_path);
    for (const Source *source = open_sources; source && model; source = source->next)
        if (source->named_by == model) privacy = privacy_join(privacy, privacy_of(&source->opened));
    return privacy;
}

bool source_is_file(const Source *source, const struct stat *file) {
    return source->opened.st_dev == file->st_dev && source->opened.st_ino == file->st_ino &&
           same_size_and_time(&source->opened, file);
}

void source_forget(const void *bytes, size_t size) {
    size_t into_page = (uintptr_t)bytes % (size_t)getpagesize();
    if (mapping_that_holds(bytes)) madvise((char *)bytes - into_page, size + into_page, MADV_DONTNEED);
}
