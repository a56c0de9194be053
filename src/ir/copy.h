/* Copies nodes and graphs within a model or between two, for inlining, outlining, cutting and joining. */
#pragma once

#include "base/map.h"
#include "ir/edit.h"

/* Fill in the first fields, copy, then free `values`. To copy within one model, `from` is a fork of `to`. */
typedef struct {
    const Model *from;
    Model *to;
    /* From source values to their copies. Enter beforehand whatever the copied nodes read from elsewhere, mapped to 0
     * for an absent input; an output entered beforehand is defined in place of a new value. A value that is read but
     * was not entered stands for itself, which is right only within one lineage. */
    Map values;
    const char *prefix; /* for the names of the copies, which are made fresh; may be NULL */
    uint32_t place;     /* of the copied nodes, as for edit_add_node */
    /* When inlining: the call and the function, whose attributes stand in for references. Both are in `from`. */
    const Node *call;
    const Graph *callee;
} Copier;

NodeId copy_node(Copier *copier, const Node *node, GraphId into);
/* The initializers and the nodes of a graph, without its inputs and outputs. */
void copy_body(Copier *copier, GraphId graph, GraphId into);
/* A whole subgraph for a node of `parent` to adopt or, with a `parent` of 0, a whole function. */
GraphId copy_graph(Copier *copier, GraphId graph, GraphId parent);
/* The copy of a value. */
ValueId copied_value(const Copier *copier, ValueId value);
