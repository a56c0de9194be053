#include "ir/table.h"

#include "base/memory.h"

enum { BITS = TABLE_BITS, WIDTH = TABLE_WIDTH };
typedef TablePage Page;

void (*table_observer)(const Table *table, uint32_t id);

static uint64_t span(unsigned levels) {
    return (uint64_t)1 << (BITS * levels);
}

static unsigned digit(uint64_t id, unsigned level) {
    return (id >> (BITS * (level - 1))) & (WIDTH - 1);
}

static void release(void *counted, unsigned level, RecordDestroy destroy) {
    if (!counted || --*(uint32_t *)counted) return;
    if (level == 0) {
        destroy(counted);
        return;
    }
    for (unsigned i = 0; i < WIDTH; i++) release(((Page *)counted)->slots[i], level - 1, destroy);
    free(counted);
}

static Page *own_page(Page *page) {
    if (page && page->refs == 1) return page;
    Page *owned = page ? mem_copy(page, sizeof *page) : NEW(Page);
    owned->refs = 1;
    if (!page) return owned;
    page->refs--;
    for (unsigned i = 0; i < WIDTH; i++)
        if (owned->slots[i]) ++*(uint32_t *)owned->slots[i];
    return owned;
}

/* The least id from `first` on in the page that starts at `base`, or 0. */
static uint64_t first_from(const Page *page, unsigned level, uint64_t base, uint64_t first) {
    for (unsigned i = first > base ? digit(first, level) : 0; i < WIDTH; i++) {
        if (!page->slots[i]) continue;
        uint64_t start = base + i * span(level - 1);
        uint64_t found = level == 1 ? start : first_from(page->slots[i], level - 1, start, first);
        if (found) return found;
    }
    return 0;
}

uint32_t table_next(const Table *table, uint32_t id) {
    if (table_observer) table_observer(table, TABLE_ALL);
    uint64_t first = (uint64_t)id + 1;
    return table->root && first < span(table->levels) ? (uint32_t)first_from(table->root, table->levels, 0, first) : 0;
}

void **table_slot(Table *table, uint32_t id) {
    static uint64_t last_stamp;
    table->stamp = ++last_stamp;
    for (; !table->levels || id >= span(table->levels); table->levels++) {
        Page *above = own_page(NULL);
        above->slots[0] = table->root;
        table->root = above;
    }
    Page *page = table->root = own_page(table->root);
    for (unsigned level = table->levels; level > 1; level--) {
        void **slot = &page->slots[digit(id, level)];
        *slot = page = own_page(*slot);
    }
    return &page->slots[digit(id, 1)];
}

void table_set(Table *table, uint32_t id, void *record) {
    if (!record && !table_get(table, id)) return;
    void **slot = table_slot(table, id), *previous = *slot;
    *slot = record;
    release(previous, 0, table->destroy);
}

Table table_share(const Table *table) {
    if (table->root) table->root->refs++;
    return *table;
}

void table_clear(Table *table) {
    release(table->root, table->levels, table->destroy);
    table->root = NULL;
    table->levels = 0;
    table->stamp = 0;
}

typedef struct {
    const void *at;
    unsigned level;
} Side;

typedef struct {
    void (*visit)(void *context, uint32_t id);
    void *context;
} Visitor;

/* A shorter table stands for the first child of the pages that it lacks. */
static Side child_of(Side side, unsigned level, unsigned i) {
    if (side.level < level) return i == 0 ? side : (Side){NULL, level - 1};
    return (Side){side.at ? ((const Page *)side.at)->slots[i] : NULL, level - 1};
}

static void compare(Side a, Side b, unsigned level, uint64_t base, Visitor visitor) {
    if (a.at == b.at) return;
    if (level == 0) visitor.visit(visitor.context, (uint32_t)base);
    for (unsigned i = 0; level && i < WIDTH; i++)
        compare(child_of(a, level, i), child_of(b, level, i), level - 1, base + i * span(level - 1), visitor);
}

void table_compare(const Table *a, const Table *b, void (*visit)(void *context, uint32_t id), void *context) {
    if (table_observer) table_observer(a, TABLE_ALL);
    compare((Side){a->root, a->levels}, (Side){b->root, b->levels}, MAX(a->levels, b->levels), 0,
            (Visitor){visit, context});
}
