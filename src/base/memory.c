#include "base/memory.h"

#include <malloc.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/interrupt.h"

/* Never touched, so it takes address space and no pages. */
enum { RESERVE_BYTES = 64 << 20, FIRST_CHUNK_BYTES = 960, CHUNK_BYTES = 64 << 10 };

enum { HEAP_GROWTH = 16 << 20, OWN_MAPPING_FROM = 4 << 20, SMALL_HEAP = 2 << 20, LEAST_POPULATED = 128 << 10 };

static _Thread_local uintptr_t huge_pages_end; /* 0 but in the main thread */
static _Atomic(void *) reserve;
static atomic_long allocations_until_failure;

__attribute__((constructor)) static void prepare(void) {
    const char *failing = getenv("GOVSH_FAIL_ALLOCATION");
    allocations_until_failure = failing ? strtol(failing, NULL, 10) : 0;
    /* A large graph is millions of small blocks. Merging them as they are freed is faster than doing so in sweeps. */
    mallopt(M_MXFAST, 0);
    mallopt(M_TOP_PAD, HEAP_GROWTH);
    mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_FROM);
    huge_pages_end = (uintptr_t)sbrk(0) + SMALL_HEAP;
    mem_refill_reserve();
}

/* Once the heap is large, page faults and the translation of addresses take a fifth of the time without huge pages. */
static inline void *noted(void *block, size_t size) {
    uintptr_t start = (uintptr_t)block;
    if (size >= OWN_MAPPING_FROM) mem_prefer_huge_pages(block, size);
    if (!huge_pages_end || start < huge_pages_end) return block;
    uintptr_t end = (uintptr_t)sbrk(0);
    if (start > end) return block;
    mem_prefer_huge_pages((char *)block - (start - huge_pages_end), end - huge_pages_end);
    huge_pages_end = end;
    return block;
}

void mem_prefer_huge_pages(void *block, size_t size) {
    size_t into_page = (uintptr_t)block % (size_t)getpagesize();
    madvise((char *)block - into_page, size + into_page, MADV_HUGEPAGE);
}

void mem_will_read(const void *bytes, size_t size) {
#ifdef MADV_POPULATE_READ
    size_t into_page = (uintptr_t)bytes % (size_t)getpagesize();
    if (size >= LEAST_POPULATED) madvise((char *)bytes - into_page, size + into_page, MADV_POPULATE_READ);
#else
    (void)bytes, (void)size;
#endif
}

void mem_give_back(void) {
    malloc_trim(0);
}

static bool must_fail(void) {
    return atomic_load_explicit(&allocations_until_failure, memory_order_relaxed) > 0 &&
           atomic_fetch_sub(&allocations_until_failure, 1) == 1;
}

void mem_refill_reserve(void) {
    if (!reserve) reserve = malloc(RESERVE_BYTES);
}

static void spend_reserve(void) {
    free(atomic_exchange(&reserve, NULL));
    interrupt_because("out of memory");
}

/* The one exit in the core: with the reserve spent there is no room left even to unwind. */
static void *or_exit(void *block) {
    if (block) return block;
    fputs("govsh: out of memory\n", stderr);
    _Exit(2);
}

void *mem_alloc(size_t count, size_t size) {
    if (!count || !size) count = size = 1;
    void *block = must_fail() ? NULL : calloc(count, size);
    if (block) return noted(block, count * size);
    spend_reserve();
    return or_exit(calloc(count, size));
}

void *mem_resize(void *block, size_t count, size_t size) {
    if (!count || !size) count = size = 1;
    size_t bytes;
    bool fails = __builtin_mul_overflow(count, size, &bytes) || must_fail();
    void *resized = fails ? NULL : block ? realloc(block, bytes) : malloc(bytes);
    if (resized) return noted(resized, bytes);
    spend_reserve();
    return or_exit(reallocarray(block, count, size));
}

void *mem_copy(const void *block, size_t size) {
    void *copy = mem_resize(NULL, size, 1);
    if (size) memcpy(copy, block, size);
    return copy;
}

void *mem_try_alloc(size_t count, size_t size, Error *error) {
    void *block = must_fail() ? NULL : reallocarray(NULL, MAX(count, 1), MAX(size, 1));
    if (!block) fail_as(error, ERROR_LIMIT, "out of memory for %.0f bytes", (double)count * (double)size);
    return block;
}

void *mem_alloc_plain(size_t size) {
    void *block = malloc(size);
    return block ? noted(block, size) : NULL;
}

struct ArenaChunk {
    struct ArenaChunk *older;
    uint64_t space[];
};

static char *add_chunk(Arena *arena, size_t size) {
    struct ArenaChunk *chunk = mem_alloc(1, sizeof *chunk + size);
    chunk->older = arena->chunks;
    arena->chunks = chunk;
    return (char *)chunk->space;
}

void *arena_alloc(Arena *arena, size_t size) {
    size = (MAX(size, 1) + 7) & ~(size_t)7;
    if (size > CHUNK_BYTES / 4) return add_chunk(arena, size);
    if (!arena->next || size > (size_t)(arena->end - arena->next)) {
        /* Most arenas hold a few small things, so the first chunks are small too. */
        size_t room = MAX(size, MIN(FIRST_CHUNK_BYTES + 2 * arena->room, CHUNK_BYTES));
        arena->room = room;
        arena->next = add_chunk(arena, room);
        arena->end = arena->next + room;
    }
    arena->next += size;
    return arena->next - size;
}

void arena_rewind(Arena *arena, Arena mark) {
    if (mark.next) memset(mark.next, 0, (size_t)((arena->end == mark.end ? arena->next : mark.end) - mark.next));
    while (arena->chunks != mark.chunks) {
        struct ArenaChunk *older = arena->chunks->older;
        free(arena->chunks);
        arena->chunks = older;
    }
    *arena = mark;
}

void arena_free(Arena *arena) {
    arena_rewind(arena, (Arena){0});
}
