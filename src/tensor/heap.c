#include "tensor/heap.h"

#include <string.h>

#include "base/memory.h"

enum {
    ALIGNMENT = 64,
    HUGE_PAGE = 2 << 20,
    /* Fresh pages cost more than most operators do, so large blocks are kept for the next tensor. */
    LEAST_SPARE = 32 << 10,
    MOST_SPARE_BYTES = 32 << 20,
    IDLE_SPARE_BYTES = 16 << 20,
    MOST_SPARES = 32,
};

#ifdef __SANITIZE_ADDRESS__
static const bool keeps_spares = false;
#else
static const bool keeps_spares = true;
#endif

typedef struct {
    Buffer buffer;
    size_t size, room;
    char *data;
} HeapBuffer;

static size_t in_use, limit = SIZE_MAX;
static size_t fresh_bytes; /* since the last heap_rest */

static struct {
    HeapBuffer *blocks[MOST_SPARES]; /* the last to be freed comes last */
    size_t count, bytes;
} spares;

static HeapBuffer *remove_spare(size_t index) {
    HeapBuffer *block = spares.blocks[index];
    memmove((void *)&spares.blocks[index], (void *)&spares.blocks[index + 1],
            (--spares.count - index) * sizeof(HeapBuffer *));
    spares.bytes -= block->room;
    return block;
}

static void destroy(Buffer *buffer) {
    HeapBuffer *block = (HeapBuffer *)buffer;
    in_use -= block->size;
    if (!keeps_spares || block->room < LEAST_SPARE || block->room > MOST_SPARE_BYTES) {
        free(block);
        return;
    }
    while (spares.count == MOST_SPARES || spares.bytes + block->room > MOST_SPARE_BYTES) free(remove_spare(0));
    spares.blocks[spares.count++] = block;
    spares.bytes += block->room;
}

/* The latest that fits, as the likeliest to be in a cache. */
static HeapBuffer *spare_for(size_t size) {
    for (size_t i = size < LEAST_SPARE ? 0 : spares.count; i-- > 0;)
        if (size <= spares.blocks[i]->room && spares.blocks[i]->room - size <= size / 4) return remove_spare(i);
    return NULL;
}

static HeapBuffer *fresh_block(size_t size, Error *error) {
    size_t alignment = size >= HUGE_PAGE ? HUGE_PAGE : ALIGNMENT;
    HeapBuffer *block = mem_try_alloc(1, sizeof *block + alignment + size, error);
    if (!block) return NULL;
    fresh_bytes += size;
    block->room = size;
    block->data = (char *)(block + 1) + (-(uintptr_t)(block + 1) % alignment);
    if (size >= HUGE_PAGE) mem_prefer_huge_pages(block->data, size / HUGE_PAGE * HUGE_PAGE);
    return block;
}

static Phrase bytes_text(size_t bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1000; unit++) amount /= 1024;
    return phrase("%.3g %s", amount, units[unit]);
}

Buffer *heap_buffer(size_t size, void **data, Error *error) {
    if (in_use > limit || size > limit - in_use) {
        fail_as(error, ERROR_LIMIT, "needs %s, but the memory limit leaves %s; see `set memory`", bytes_text(size).text,
                bytes_text(limit - MIN(in_use, limit)).text);
        return NULL;
    }
    HeapBuffer *block = spare_for(size);
    if (!block && !(block = fresh_block(size, error))) return NULL;
    block->buffer = (Buffer){1, true, destroy};
    block->size = size;
    *data = block->data;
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

void heap_rest(void) {
    while (spares.bytes > IDLE_SPARE_BYTES) free(remove_spare(0));
    if (fresh_bytes < IDLE_SPARE_BYTES) return;
    mem_give_back();
    fresh_bytes = 0;
}
