/* A set of nodes that is emptied in constant time. Starts as {0}. */
#pragma once

#include <string.h>

#include "ir/model.h"

typedef struct {
    uint32_t *stamps;
    size_t capacity;
    uint32_t epoch;
} NodeSet;

static inline bool node_set_has(const NodeSet *set, NodeId node) {
    return node < set->capacity && set->stamps[node] == set->epoch + 1;
}

/* True if it was new. */
static inline bool node_set_add(NodeSet *set, NodeId node) {
    if (node_set_has(set, node)) return false;
    if (node >= set->capacity) {
        size_t capacity = 2 * (size_t)node + 64;
        set->stamps = mem_resize(set->stamps, capacity, sizeof *set->stamps);
        memset(set->stamps + set->capacity, 0, (capacity - set->capacity) * sizeof *set->stamps);
        set->capacity = capacity;
    }
    set->stamps[node] = set->epoch + 1;
    return true;
}

static inline void node_set_remove(NodeSet *set, NodeId node) {
    if (node < set->capacity) set->stamps[node] = 0;
}

static inline void node_set_clear(NodeSet *set) {
    set->epoch++;
}

static inline void node_set_free(NodeSet *set) {
    free(set->stamps);
    *set = (NodeSet){0};
}
