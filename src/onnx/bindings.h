/* Which value each name stands for, while the nested graphs of a file are read. A name's index leads straight to its
 * value, and the names of a file are numbered in its order, so reading a large graph seldom misses the cache. */
#pragma once

#include "ir/model.h"

typedef struct {
    uint32_t name;
    ValueId hidden;
} Binding;

/* Starts as {0}. */
typedef struct {
    ValueId *values; /* by name_index */
    size_t capacity;
    VEC(Binding) made;
} Bindings;

/* 0 if there is none. */
ValueId bound_value(const Bindings *bindings, Name name);
void bind_name(Bindings *bindings, Name name, ValueId value);
/* Undoes all but the first `count` that were made, when a graph ends. */
void unbind_names(Bindings *bindings, size_t count);
void bindings_free(Bindings *bindings);
