#include "bind/pool.h"

#include <string.h>

#include "base/memory.h"

/* Blocks of one size are cut from a slab, so that what is made together lies together. */
enum { GRAIN = 8, LARGEST_POOLED = 512, SLAB = 8 << 10 };

#ifdef __SANITIZE_ADDRESS__
static const bool is_enabled = false;
#else
static const bool is_enabled = true;
#endif

typedef struct FreeBlock {
    struct FreeBlock *next;
} FreeBlock;

static FreeBlock *free_blocks[LARGEST_POOLED / GRAIN + 1];

static size_t class_of(size_t size) {
    return (size + GRAIN - 1) / GRAIN;
}

static bool is_pooled(size_t size) {
    return is_enabled && size <= LARGEST_POOLED;
}

static FreeBlock *cut_slab(size_t block_size) {
    char *slab = mem_alloc_plain(SLAB);
    FreeBlock *first = NULL;
    for (size_t i = slab ? SLAB / block_size : 0; i-- > 0;) {
        FreeBlock *block = (FreeBlock *)(void *)(slab + i * block_size);
        block->next = first;
        first = block;
    }
    return first;
}

static void *take(size_t size) {
    if (!is_pooled(size)) return mem_alloc_plain(size);
    FreeBlock **list = &free_blocks[class_of(size)], *block = *list ? *list : cut_slab(class_of(size) * GRAIN);
    if (!block) return NULL;
    *list = block->next;
    __builtin_prefetch(block->next, 1);
    return block;
}

static void give_back(void *block, size_t size) {
    if (!is_pooled(size)) {
        free(block);
        return;
    }
    FreeBlock **list = &free_blocks[class_of(size)];
    ((FreeBlock *)block)->next = *list;
    *list = block;
}

void *pool_allocate(void *unused, void *block, size_t old_size, size_t size) {
    (void)unused;
    if (!block) return size ? take(size) : NULL;
    if (size && !is_pooled(old_size) && !is_pooled(size)) return realloc(block, size);
    if (is_pooled(old_size) && class_of(size) == class_of(old_size)) return block;
    void *moved = size ? take(size) : NULL;
    if (size && !moved) return NULL;
    if (moved) memcpy(moved, block, MIN(size, old_size));
    give_back(block, old_size);
    return moved;
}
