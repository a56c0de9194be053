/* What each node stores and computes, worked out from shapes alone. */
#pragma once

#include "base/map.h"
#include "ir/model.h"

typedef struct {
    double weights;     /* bytes of the constants that no earlier node reads */
    double activations; /* bytes of its outputs; NaN if unknown */
    double arithmetic;  /* multiplications and additions; NaN if unknown */
} Cost;

typedef struct {
    const Model *model;
    Map sizes;    /* a number for each symbol or opaque size that is to have one */
    Map pinned;   /* by inferred type, the interned one with those numbers */
    Map known;    /* by the hash of an operator with its attributes and types, the bits of its arithmetic */
    Map counted;  /* the ids of the weights that belong to some node already */
    Map foldable; /* the ids of the nodes that follow from constants */
} Costing;

Cost node_cost(Costing *costing, const Node *node);
/* To be asked of each node in order: whether it reads only constants and what such nodes make. */
bool node_follows_from_constants(Costing *costing, const Node *node);
void costing_free(Costing *costing);
