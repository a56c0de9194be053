/* The part of a graph that some values depend on. */
#pragma once

#include "base/map.h"
#include "ir/model.h"
#include "ops/schema.h"

typedef struct {
    Ids nodes; /* in running order, without those of subgraphs and without Constant nodes */
    Ids edge;  /* where the walk ended, other than at constants: inputs, and the values that `stop` chose */
} Cone;

/* `stop` may be NULL. */
Cone cone_of(const Model *model, const ValueId *values, size_t count, bool (*stop)(void *context, ValueId value),
             void *context);
/* A `stop` for the keys of a Map. */
bool stop_at_keys(void *map, ValueId value);
void cone_free(Cone *cone);

/* Appends the node, the nodes of its subgraphs and, once for each `seen`, those of the functions that they call. */
void node_contents(const Model *model, NodeId node, Map *seen, Ids *contents);
/* The first node without a meaning among the node's contents, or 0. */
NodeId node_unknown_part(const Model *model, NodeId node);
/* An integer attribute as written, or else `otherwise`. */
int64_t node_int(const Node *node, const char *name, int64_t otherwise);
