/* The entries of value_info, which the IR keeps on the values, listed graph by graph. */
#pragma once

#include "ir/model.h"

typedef struct {
    uint64_t place; /* the graph, then the place in its list */
    ValueId value;
} InfoEntry;

typedef VEC(InfoEntry) InfoIndex;

/* The caller frees it. */
InfoIndex infos_index(const Model *model);
const InfoEntry *infos_of(const InfoIndex *index, GraphId graph, size_t *count);
