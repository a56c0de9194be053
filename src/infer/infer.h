/* What is known about each value without running the model. Answers are cached in the model, shared between versions,
 * and after an edit worked out again only where the edit reaches. The declared inputs are trusted; value_info is not.
 */
#pragma once

#include "ir/model.h"

/* Never NULL. Where a node is faulty or its operator unknown, its outputs have an unknown type. */
const Type *infer_type(const Model *model, ValueId value);
/* One Size for each element of a small integer or bool tensor that inference follows, otherwise NULL. Interned. */
const Size *infer_elements(const Model *model, ValueId value);

/* Two sizes that must be equal for a node to run. */
typedef struct {
    Size a, b;
    bool broadcast; /* or else one of them is 1 */
} SizeDemand;

typedef VEC(SizeDemand) SizeDemands;

/* Appends what the node's shape rule, or the function that it calls, requires of sizes that are not yet known to be
 * equal. What its subgraphs require is left out, since they may not run. */
void infer_demands(const Model *model, const Node *node, SizeDemands *demands);

typedef struct {
    NodeId node;     /* where it is, or 0 */
    ValueId value;   /* or 0 */
    bool unchecked;  /* no fault, but a part that could not be checked, such as an unknown operator */
    Name message;    /* names the place too */
    bool structural; /* of the graph, not of one node against its operator */
    bool tolerated;  /* no fault either, and so `unchecked` too: only one of ONNX and onnxruntime refuses it */
} Fault;

typedef VEC(Fault) Faults;

/* Appends every fault of the model. A stale shape is none, since runtimes go on. False only when interrupted. */
bool check_model(const Model *model, Faults *faults, Error *error);
/* Appends each node that has the name of an earlier one in its graph. That changes no result, but onnxruntime refuses
 * the model. */
void check_node_names(const Model *model, Faults *faults);
/* As check_model, for what differs from `before`, a version of the same lineage, at a cost that follows the change.
 * It leaves out the nodes and values that were at fault already, the header, and value_info. */
bool check_changes(const Model *before, const Model *model, Faults *faults, Error *error);
/* Whether no value can have both types, going by kinds, element types, ranks and sizes that are numbers. */
bool types_contradict(const Type *a, const Type *b);
/* The same by kinds and element types alone. */
bool types_contradict_in_kind(const Type *a, const Type *b);

typedef struct {
    size_t values, full, ranked, stale;
} InferenceCounts;

/* Makes what is inferred the value_info of each value that a node outside the functions computes, and corrects the
 * declared shapes that are stale. */
bool infer_record(Model *draft, InferenceCounts *counts, Error *error);
