/* A copy-on-write array of counted records, indexed by id. Copying it is free, a change copies one path of a radix
 * tree unless this table is that path's only owner, and comparing two costs what differs. Starts as {0}. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Every record starts with its `uint32_t refs`. This is called when that reaches 0. */
typedef void (*RecordDestroy)(void *record);

enum { TABLE_BITS = 5, TABLE_WIDTH = 1 << TABLE_BITS };

/* A page at level 1 holds records, and one above it holds pages. Both start with their count of references. */
typedef struct {
    uint32_t refs;
    void *slots[TABLE_WIDTH];
} TablePage;

typedef struct {
    TablePage *root;
    unsigned levels;
    RecordDestroy destroy;
    uint64_t stamp; /* new with each change, so two tables with the same one hold the same */
} Table;

/* If set, it is told of each read of any table. A walk over a whole table reads TABLE_ALL. */
extern void (*table_observer)(const Table *table, uint32_t id);
#define TABLE_ALL UINT32_MAX

static inline void *table_below(const TablePage *page, uint32_t id, unsigned level) {
    return page ? page->slots[id >> TABLE_BITS * (level - 1) & (TABLE_WIDTH - 1)] : NULL;
}

static inline void *table_get(const Table *table, uint32_t id) {
    if (__builtin_expect(table_observer != NULL, 0)) table_observer(table, id);
    void *at = (uint64_t)id >> TABLE_BITS * table->levels ? NULL : table->root;
    /* Written out, since a loop here takes a twentieth of an optimization's time. */
    switch (at ? table->levels : 0) {
    default:
        for (unsigned level = table->levels; level > 4; level--) at = table_below(at, id, level);
        /* fall through */
    case 4: at = table_below(at, id, 4); /* fall through */
    case 3: at = table_below(at, id, 3); /* fall through */
    case 2: at = table_below(at, id, 2); /* fall through */
    case 1: at = table_below(at, id, 1); /* fall through */
    case 0: break;
    }
    return at;
}

/* The first id above `id` that has a record, or 0. */
uint32_t table_next(const Table *table, uint32_t id);
/* The place of a record, on a path that no other table shares. The record itself is shared if its `refs` is above 1. */
void **table_slot(Table *table, uint32_t id);
/* Takes over the caller's reference, and releases the record that was there. NULL removes. */
void table_set(Table *table, uint32_t id, void *record);
Table table_share(const Table *table);
void table_clear(Table *table);
/* Visits, in order, each id whose record is not the very same in both. */
void table_compare(const Table *a, const Table *b, void (*visit)(void *context, uint32_t id), void *context);
