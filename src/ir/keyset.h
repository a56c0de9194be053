/* A copy-on-write ordered set of 64-bit keys above 0. NULL is the empty set. It holds the uses of a value and the
 * members of a graph, which may number a million and must still change in logarithmic time while versions share them.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct KeySet KeySet;

void keyset_add(KeySet **set, uint64_t key);
void keyset_remove(KeySet **set, uint64_t key);
size_t keyset_count(const KeySet *set);
/* The least key above `key`, or 0. */
uint64_t keyset_next(const KeySet *set, uint64_t key);
/* The greatest key, or 0. */
uint64_t keyset_last(const KeySet *set);
/* Writes all the keys, in order. */
void keyset_list(const KeySet *set, uint64_t *keys);
KeySet *keyset_share(KeySet *set);
void keyset_release(KeySet *set);
/* A RecordDestroy, for sets kept in a Table. */
void keyset_destroy(void *set);

#define EACH_KEY(key, set) for (uint64_t key = keyset_next(set, 0); key; (key) = keyset_next(set, key))
