#include "tensor/heap.h"

#include "base/memory.h"

enum { ALIGNMENT = 64 };

typedef struct {
    Buffer buffer;
    size_t size;
} HeapBuffer;

static size_t in_use, limit = SIZE_MAX;

static void destroy(Buffer *buffer) {
    in_use -= ((HeapBuffer *)buffer)->size;
    free(buffer);
}

Buffer *heap_buffer(size_t size, void **data, Error *error) {
    if (in_use > limit || size > limit - in_use) {
        fail_as(error, ERROR_LIMIT, "%zu more bytes would pass the memory limit; see `set memory`", size);
        return NULL;
    }
    HeapBuffer *block = mem_try_alloc(1, sizeof *block + ALIGNMENT + size, error);
    if (!block) return NULL;
    *block = (HeapBuffer){{1, true, destroy}, size};
    char *start = (char *)(block + 1);
    *data = start + (-(uintptr_t)start % ALIGNMENT);
    in_use += size;
    return &block->buffer;
}

size_t heap_in_use(void) {
    return in_use;
}

size_t heap_set_limit(size_t bytes) {
    size_t previous = limit;
    limit = bytes;
    return previous;
}
