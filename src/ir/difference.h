/* What differs between any two models, given which parts stand for each other. */
#pragma once

#include "ir/changes.h"
#include "ir/pairing.h"

/* Two models side by side. Versions of one lineage pair by id, and need no `pairing`. */
typedef struct {
    const Model *models[2];
    const Pairing *pairing;
} ModelPair;

/* The partner on the other side, or 0. */
NodeId partner_node(const ModelPair *pair, Side side, NodeId node);
ValueId partner_value(const ModelPair *pair, Side side, ValueId value);
GraphId partner_graph(const ModelPair *pair, Side side, GraphId graph);
/* Whether an input, which may be absent, is the same on both sides, or was swapped for an equal constant. */
bool reads_same(const ModelPair *pair, ValueId before, ValueId after);
/* `a` is the earlier model's; `b` may be NULL. Subgraphs need only be partners. */
bool attrs_correspond(const ModelPair *pair, const Attr *a, const Attr *b);

typedef struct {
    Changes changes; /* ids are the later model's, except in `removed`; `graphs` lacks those that went */
    Ids graphs_removed, weights_removed, weights_added;
    Ids renamed_nodes;
    bool reordered; /* nodes are listed in another order */
} Difference;

/* Versions cost what changed. Otherwise every pair is checked, so a poor pairing gives a longer difference but never
 * hides one. */
Difference difference_of(const ModelPair *pair);
void difference_free(Difference *difference);

/* How far the elements of two tensors of one shape lie apart. */
typedef struct {
    size_t differing;
    double largest;  /* absolute; infinite where only one is finite */
    double relative; /* the Euclidean norm of the change over that of the earlier tensor */
} WeightChange;

/* For two weights of numbers, of equal shape. */
bool measure_weight_change(const Weight *before, const Weight *after, WeightChange *change, Error *error);
