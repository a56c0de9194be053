/* Allocation. Bookkeeping uses mem_alloc, which does not fail: when memory runs out it spends a reserve and raises the
 * interrupt flag, so the work unwinds at its next poll. A size that a model or its data dictates uses mem_try_alloc.
 * GOVSH_FAIL_ALLOCATION=N in the environment makes the Nth allocation run out of memory, for tests. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#include "base/error.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* Zeroed. Everything here is released with free(). */
void *mem_alloc(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
void *mem_resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));
void *mem_copy(const void *block, size_t size) __attribute__((returns_nonnull, malloc));
#define NEW(Type) ((Type *)mem_alloc(1, sizeof(Type)))
#define NEW_ARRAY(Type, count) ((Type *)mem_alloc(count, sizeof(Type)))

/* For when the work has unwound, so that the next shortage is survived too. */
void mem_refill_reserve(void);

/* Not zeroed. NULL with an ERROR_LIMIT when there is no room. */
void *mem_try_alloc(size_t count, size_t size, Error *error);

/* Not zeroed. NULL when there is no room, which the caller has its own way to survive. */
void *mem_alloc_plain(size_t size);

/* Hints to the system: that a block is large and will be used whole; and that it may have back all that is free. */
void mem_prefer_huge_pages(void *block, size_t size);
void mem_give_back(void);
/* That these bytes, which may lie in a mapped file, are about to be read. One call is cheaper than their page faults.
 */
void mem_will_read(const void *bytes, size_t size);

/* Many small blocks, freed together. Starts as {0}. */
typedef struct {
    struct ArenaChunk *chunks;
    char *next, *end;
    size_t room; /* of the chunk that they point into */
} Arena;

/* Zeroed, and aligned to 8 bytes. */
void *arena_alloc(Arena *arena, size_t size) __attribute__((returns_nonnull));
/* Takes back all that was allocated since `mark` was copied from the arena. */
void arena_rewind(Arena *arena, Arena mark);
void arena_free(Arena *arena);
