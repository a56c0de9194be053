/* A copy-on-write array of counted records, indexed by id. Copying it is free, a change copies one path of a radix
 * tree unless this table is that path's only owner, and comparing two costs what differs. Starts as {0}. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Every record starts with its `uint32_t refs`. This is called when that reaches 0. */
typedef void (*RecordDestroy)(void *record);

typedef struct {
    struct TablePage *root;
    unsigned levels;
    RecordDestroy destroy;
} Table;

void *table_get(const Table *table, uint32_t id);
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
