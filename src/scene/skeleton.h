/* The little that folding a picture needs to know about each node, as one flat list. */
#pragma once

#include "ops/op.h"

typedef enum {
    ITEM_NODE,
    ITEM_SHAPE,    /* a node that computes with the sizes of tensors */
    ITEM_CONSTANT, /* a node that depends on no input */
    ITEM_SOURCE,   /* a value that comes from outside: an input, or the output of a node that is not listed */
    ITEM_SINK,     /* a value that is wanted outside */
} ItemRole;

typedef struct {
    uint32_t item; /* from 1 */
    ValueId value;
} ItemRead;

typedef struct {
    ItemRole role;
    uint32_t id; /* of the node, or of the value */
    GraphId graph;
    Name op;
    OpClass op_class;
    Name scope;          /* the modules around it, as the exporter recorded them: "encoder/layer.0"; or NULL */
    uint64_t signature;  /* equal for nodes that do the same with weights of the same types */
    size_t weight_bytes; /* of the constants that it is the first to read */
    size_t first_read;   /* its reads end where the next item's begin */
} Item;

/* Sources come first and sinks last. A node that has subgraphs follows their nodes, and reads their outputs. */
typedef struct {
    VEC(Item) items;
    VEC(ItemRead) reads;
} Skeleton;

/* The nodes may come in any order. Costs what they number, not what the model does. */
Skeleton skeleton_of(const Model *model, const NodeId *nodes, size_t count);
void skeleton_free(Skeleton *skeleton);
