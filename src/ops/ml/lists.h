/* The classical models keep their weights and vocabularies in attributes. This reads and searches those. */
#pragma once

#include "ops/wide.h"

/* The first of these attributes, separated by spaces, that has a value, as a tensor that lasts as long as the call. It
 * is an empty one of type `otherwise` if none has, and NULL on failure. */
const Tensor *list_of(OpCall *call, const char *names, DType otherwise);
/* The same, but it fails if none has a value. */
const Tensor *list_needed(OpCall *call, const char *names);
/* Checks that the list under these names has `count` items, or with `optional` none. A NULL list passes through. */
const Tensor *list_sized(OpCall *call, const char *names, int64_t count, bool optional);

/* Element `index` of `from` as element `at` of `to`. Both hold strings, or both numbers. */
void element_copy(Tensor *to, size_t at, const Tensor *from, size_t index);
/* Equal for two strings, two integers or two floats just if those are equal. All NaNs are equal. */
uint64_t element_key(const Tensor *tensor, size_t index);

typedef struct {
    uint64_t key;
    int64_t index;
} IndexEntry;

/* Finds a key's position in a list. Its memory lasts as long as the call. */
typedef struct {
    IndexEntry *entries; /* NULL on failure */
    size_t count;
} Index;

Index index_of_list(OpCall *call, const Tensor *list);
/* Makes index_find give the first of equal items. */
void index_prefer_first(Index index);
/* The position of the last item with this key, or -1. */
int64_t index_find(Index index, uint64_t key);
