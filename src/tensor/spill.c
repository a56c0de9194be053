#include "tensor/spill.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"

/* A process may have only so many mappings, so small tensors share a file. */
enum { SEGMENT_BYTES = 16 << 20, ALIGNMENT = 64 };

typedef struct {
    Buffer buffer;
    char *bytes;
    size_t size, used;
    int descriptor; /* closed once nothing more is added */
    pid_t writer;   /* a forked process shares the file, and must leave it alone */
} Segment;

static Segment *open_segment;

static void close_open_segment(void) {
    if (open_segment) close(open_segment->descriptor);
    open_segment = NULL;
}

static void destroy_segment(Buffer *buffer) {
    Segment *segment = (Segment *)buffer;
    if (segment == open_segment) close_open_segment();
    munmap(segment->bytes, segment->size);
    free(segment);
}

/* /tmp is often in memory, so it comes last. */
static int nameless_file(void) {
    const char *folders[] = {getenv("TMPDIR"), "/var/tmp", "/tmp"};
    int descriptor = -1;
    for (size_t i = 0; i < COUNT_OF(folders) && descriptor < 0; i++)
        if (folders[i]) descriptor = open(folders[i], O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    return descriptor;
}

static Segment *new_segment(size_t size) {
    int descriptor = nameless_file();
    if (descriptor < 0) return NULL;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor, 0);
    if (bytes == MAP_FAILED) return close(descriptor), NULL;
    close_open_segment();
    open_segment = NEW(Segment);
    *open_segment = (Segment){{1, false, destroy_segment}, bytes, size, 0, descriptor, getpid()};
    return open_segment;
}

/* A new reference. */
static Segment *segment_with_room(size_t size) {
    if (open_segment && open_segment->writer == getpid() && open_segment->used + size <= open_segment->size)
        return (Segment *)buffer_retain(&open_segment->buffer);
    return new_segment(MAX(size, SEGMENT_BYTES));
}

static bool append(const Segment *segment, const char *bytes, size_t size) {
    (void)fallocate(segment->descriptor, 0, (off_t)segment->used, (off_t)size); /* only to make the writing quicker */
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(segment->descriptor, bytes + done, size - done, (off_t)(segment->used + done));
        if (written <= 0) return false;
        done += (size_t)written;
    }
    return true;
}

bool tensor_spill(Tensor *tensor) {
    size_t size = tensor_bytes(tensor);
    Segment *segment = segment_with_room(size);
    if (!segment) return false;
    if (!append(segment, tensor->data, size)) return buffer_release(&segment->buffer), false;
    buffer_release(tensor->buffer);
    tensor->buffer = &segment->buffer;
    tensor->data = segment->bytes + segment->used;
    segment->used += (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return true;
}
