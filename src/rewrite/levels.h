/* A level for each node, above those of all that it reads, so that a search for a path can stop early. */
#pragma once

#include "ir/model.h"

/* Starts as {0}. */
typedef struct {
    VEC(uint64_t) by_node;
    Table nodes; /* as they were when the levels were last right */
} Levels;

/* After the first call, this costs what was edited since. */
void levels_update(Levels *levels, const Model *model);
void levels_free(Levels *levels);

static inline uint64_t level_of(const Levels *levels, NodeId node) {
    return levels->by_node.items[node];
}

/* Both append nodes of the node's own graph, perhaps more than once. A capture counts as a read by its owner. */
void node_producers(const Model *model, const Node *node, Ids *producers);
void node_users(const Model *model, const Node *node, Ids *users);
