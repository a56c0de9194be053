/* The one door for change. A transaction is a fork: edit the draft, then keep it or release it. The version that it was
 * forked from never changes. These functions keep uses, names, the interface and provenance right; whether the result
 * is a valid model is for `check` to say. Ids passed in must exist in the draft. */
#pragma once

#include "ir/model.h"

/* A new lineage, with an empty main graph. */
Model *model_new(void);
/* Takes constant time. Also serves as a savepoint inside a transaction. */
Model *model_fork(const Model *model);
/* Makes the draft what the savepoint is. */
void model_restore(Model *draft, const Model *savepoint);

/* Starts an application of a rule: nodes made or changed from now on say so, and name `sources` as their ancestors. */
void edit_because(Model *draft, Name rule, const NodeId *sources, size_t source_count);

/* ---- Names ---- */

/* `hint` if nothing in the model has it, otherwise the hint with a number. The same model gives the same name. */
Name fresh_value_name(const Model *model, const char *hint);
Name fresh_node_name(const Model *model, const char *hint);
/* It does not look for collisions. */
void edit_rename_value(Model *draft, ValueId value, Name name);

/* ---- Values ---- */

/* A value that nothing defines yet, under exactly this name. */
ValueId edit_add_value(Model *draft, GraphId graph, Name name);
/* Makes the value an initializer, retaining the weight; NULL undoes that. */
void edit_set_weight(Model *draft, ValueId value, const Weight *weight);
/* A constant under a fresh name, for use in `graph`: an initializer, or a Constant node where there can be none (in a
 * function, and before IR version 4). Retains the weight. */
ValueId edit_add_constant(Model *draft, GraphId graph, const char *hint, const Weight *weight);
/* Sets its value_info entry, which keeps its place or goes last. NULL for both removes the entry. */
void edit_set_info(Model *draft, ValueId value, const Type *type, const Notes *notes);
/* Keeps it from being pruned when it has no use. */
void edit_hold(Model *draft, ValueId value);
/* For a value with no use, no producer and no place among the inputs. */
void edit_remove_value(Model *draft, ValueId value);

/* ---- Nodes ---- */

/* Adds a copy of `spec`, whose `refs`, `id` and `origin` are ignored. Its outputs are values that nothing produces yet.
 * A `place` of 0 puts it last; another node's place puts it next to that node. It adopts the graphs in its attributes.
 */
NodeId edit_add_node(Model *draft, const Node *spec);
/* Makes the node what `spec` says (start from a copy of `*model_node(...)`), keeping its id, graph and place. Outputs
 * that it loses are left undefined, or removed if unused. Subgraphs that it loses are removed. */
void edit_change_node(Model *draft, NodeId node, const Node *spec);
/* A port past the last adds absent ones between. */
void edit_set_input(Model *draft, NodeId node, uint32_t port, ValueId value);
void edit_set_attr(Model *draft, NodeId node, Attr attr);
void edit_remove_attr(Model *draft, NodeId node, Name name);
/* With its subgraphs. Outputs that are still used are left undefined. */
void edit_remove_node(Model *draft, NodeId node);

/* ---- Replacing ---- */

/* Tells what an application has built from what was there before it. */
typedef struct {
    NodeId last_node;
    ValueId last_value;
} EditMark;

EditMark edit_mark(const Model *draft);

/* Whatever read `old` before the mark now gets what `replacement` computes; nodes added since still read the old
 * definition. Names of graph outputs are kept, through an Identity where nothing else will do.
 * If `replacement` was made since the mark, the two trade definitions: `old` keeps its id, name and users, so that a
 * rewrite leaves the rest of the graph untouched and values pair by id across versions.
 * Returns the value that now holds the old definition, which is what to prune; or 0 if there was nothing to change. */
ValueId edit_replace(Model *draft, ValueId old, ValueId replacement, EditMark mark);
/* Replaces several values at once, then prunes their old definitions and any replacement that went unused. False if
 * there was nothing to change. */
bool edit_replace_all(Model *draft, const ValueId *olds, const ValueId *replacements, size_t count, EditMark mark);
/* Removes the value's definition if nothing uses it, then whatever only that used, and so on. Inputs and held values
 * stay. */
void edit_prune(Model *draft, ValueId value);

/* ---- Graphs ---- */

/* An empty subgraph of `parent` for a node to adopt or, with a `parent` of 0, a function. */
GraphId edit_add_graph(Model *draft, GraphId parent, Name name);
/* A function, or a subgraph that no node has adopted, with all in it. */
void edit_remove_graph(Model *draft, GraphId graph);
/* Sets the name, the notes, and a function's domain, overload and parameters from `spec`. */
void edit_describe_graph(Model *draft, GraphId graph, const Graph *spec);
void edit_set_inputs(Model *draft, GraphId graph, const Port *ports, size_t count);
void edit_set_outputs(Model *draft, GraphId graph, const Port *ports, size_t count);
void edit_set_opsets(Model *draft, GraphId root, const Opset *opsets, size_t count);
/* Imports the domain, or changes its version, in the root of `graph`. Converts no node. */
void edit_set_opset(Model *draft, GraphId graph, Name domain, int64_t version);
void edit_set_header(Model *draft, ModelHeader header);
