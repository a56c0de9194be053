/* The core IR, for reading. A Model is one version; ir/edit.h is the only way to change one.
 *
 * Nodes, values and graphs of the main graph, of subgraphs and of functions all lie in the same three tables. A node in
 * a subgraph names an outer value by its id, so a capture is a use like any other. Versions of one lineage share every
 * record that did not change, and the same id means the same thing in each.
 *
 * A pointer to a record is valid until the model is next edited. Keep ids. */
#pragma once

#include "base/vec.h"
#include "ir/attr.h"
#include "ir/keyset.h"
#include "ir/table.h"

/* How deep subgraphs, types and function calls may nest. Code may recurse on nesting, never on the number of nodes. */
enum { MAX_NESTING = 64 };

typedef VEC(uint32_t) Ids;

/* Why a node exists or last changed. It lives until exit; NULL for a node as it was opened. */
typedef struct {
    Name rule;
    const NodeId *sources; /* the nodes that it took the place of */
    uint32_t source_count;
    uint32_t application; /* distinct for each application in a lineage */
} Origin;

typedef struct {
    uint32_t refs;
    NodeId id;
    GraphId graph;
    uint32_t place; /* nodes are listed by (place, id), as far as their dependencies allow */
    Name op;
    Name domain; /* "" for the default domain, however the file spelled it */
    Name overload;
    Name name;
    const Notes *notes;
    const Origin *origin;
    uint32_t input_count, output_count, attr_count;
    ValueId *inputs, *outputs; /* 0 at a port that is absent */
    Attr *attrs;
} Node;

/* A value with no producer, no weight and no place among the inputs is dangling, which `check` reports. */
typedef struct {
    uint32_t refs;
    ValueId id;
    GraphId graph;
    NodeId producer;
    uint32_t port;        /* which output of the producer */
    bool is_input;        /* with a weight too, that is a default; see value_weight */
    bool is_held;         /* an annotation names it, so it is not pruned */
    uint32_t input_place; /* which input of its graph */
    Name name;
    Weight *weight;
    /* Its entry in value_info, which is a claim that nothing has checked. Entries are saved by `info_place`. */
    uint32_t info_place; /* 0 without an entry */
    const Type *info_type;
    const Notes *info_notes;
    KeySet *uses;
} Value;

/* An input or an output of a graph, as declared. */
typedef struct {
    ValueId value;
    const Type *type; /* NULL where none is declared */
    const Notes *notes;
} Port;

typedef struct {
    Name domain; /* "" for the default domain */
    int64_t version;
    const Notes *notes;
    bool assumed; /* the file lacks it, though it uses the domain */
} Opset;

typedef enum { GRAPH_MAIN, GRAPH_SUB, GRAPH_FUNCTION } GraphRole;

typedef struct {
    uint32_t refs;
    GraphId id;
    GraphRole role;
    GraphId parent; /* of a subgraph */
    NodeId owner;   /* of a subgraph: the node that has it as an attribute */
    Name name;
    const Notes *notes;
    VEC(Port) inputs, outputs;
    VEC(Opset) opsets; /* of the main graph (the model's own) and of a function */
    /* Of a function, which calls know by (domain, name, overload). A parameter without a default is ATTR_UNDEFINED. */
    Name domain, overload;
    VEC(Attr) parameters;
} Graph;

typedef struct {
    int64_t ir_version;
    Name producer_name, producer_version, domain;
    int64_t model_version;
    const Notes *notes;
} ModelHeader;

typedef struct {
    uint32_t refs;
    uint32_t last_node, last_value, last_graph, last_application, last_info;
} Lineage;

typedef struct {
    uint32_t refs;
    Lineage *lineage; /* its last ids bound those of every version, for arrays indexed by id */
    ModelHeader header;
    GraphId main;
    size_t node_count;
    Table nodes, values, graphs;
    Table members, initializers;                   /* KeySets by graph id */
    Table value_names, node_names, function_names; /* KeySets of ids by name_index */
    Table locals;                                  /* KeySets of the values of each graph but the main one */
    Table callers;        /* KeySets of the nodes outside the default domain, by the name_index of their operator */
    const Origin *origin; /* what edits now stamp on the nodes that they make or change */
    /* The cache of src/infer, by value id. It is shared with forks like the rest, and filled even in a const Model.
     * Edits put in `stale` each value that has a fact and whose definition they changed; what follows from those values
     * is for src/infer to find. An edit that could change any value (an opset, a function) clears the facts. */
    Table facts;
    KeySet *stale;
} Model;

/* Both accept NULL. */
Model *model_retain(const Model *model);
void model_release(const Model *model);

/* NULL for 0 and for an id that this version does not have. */
const Node *model_node(const Model *model, NodeId id);
const Value *model_value(const Model *model, ValueId id);
const Graph *model_graph(const Model *model, GraphId id);

/* By id, through subgraphs and functions. The body may edit the model, and then also meets what it added. */
#define EACH_NODE(id, model)                                                                                           \
    for (NodeId id = table_next(&(model)->nodes, 0); id; (id) = table_next(&(model)->nodes, id))
#define EACH_VALUE(id, model)                                                                                          \
    for (ValueId id = table_next(&(model)->values, 0); id; (id) = table_next(&(model)->values, id))
#define EACH_GRAPH(id, model)                                                                                          \
    for (GraphId id = table_next(&(model)->graphs, 0); id; (id) = table_next(&(model)->graphs, id))

/* Names may repeat in different graphs. These prefer the main graph, and give 0 if there is none. */
ValueId model_find_value(const Model *model, Name name);
NodeId model_find_node(const Model *model, Name name);
/* The ids of all values, or all nodes, of that name. */
const KeySet *model_values_named(const Model *model, Name name);
const KeySet *model_nodes_named(const Model *model, Name name);

/* ---- Graphs ---- */

/* The graph's own nodes, each after all that it reads or captures, otherwise in their places. The caller frees the
 * list. Nodes on a cycle are listed too, so one of them then precedes its producer. */
Ids graph_nodes(const Model *model, GraphId graph);
typedef enum { OWNER_FIRST, OWNER_LAST } OwnerPlace;
/* Appends them in that order, each before or after the nodes of its subgraphs. */
void graph_nodes_deep(const Model *model, GraphId graph, OwnerPlace place, Ids *all);
/* All nodes in that order: the main graph's, each followed by those of its subgraphs, then the functions'. */
Ids model_nodes(const Model *model);
/* Appends node_unread_result of each of its own nodes that has one. */
void graph_unread_results(const Model *model, GraphId graph, Ids *values);
/* Its values that have a weight, by id. The caller frees the list. */
Ids graph_initializers(const Model *model, GraphId graph);
size_t graph_node_count(const Model *model, GraphId graph);
/* The main graph or the function that this graph is, or lies in. */
const Graph *graph_root(const Model *model, GraphId graph);
/* Whether `inner` is `outer` or lies in it at any depth. */
bool graph_encloses(const Model *model, GraphId outer, GraphId inner);
/* The version of a domain that is in force in this graph, or 0 if it is not imported. */
int64_t graph_opset(const Model *model, GraphId graph, Name domain);

/* ---- Nodes ---- */

static inline ValueId node_input(const Node *node, size_t port) {
    return port < node->input_count ? node->inputs[port] : 0;
}

static inline ValueId node_output(const Node *node, size_t port) {
    return port < node->output_count ? node->outputs[port] : 0;
}

/* As written: NULL for an attribute that is left to its default. */
const Attr *node_attr(const Node *node, const char *name);
/* Whether it is this operator of the default domain. */
bool node_is(const Node *node, const char *op);
bool node_has_subgraphs(const Node *node);
/* Appends the graphs in its attributes. */
void node_subgraph_ids(const Node *node, Ids *graphs);
/* The local function that it calls, or 0. */
GraphId node_callee(const Model *model, const Node *node);
/* The nodes that call a function, by id. The caller frees the list. */
Ids function_calls(const Model *model, const Graph *function);
/* Appends, once each, the values that its subgraphs read from outside. */
void node_captures(const Model *model, const Node *node, Ids *captures);
/* Appends its present inputs, then its captures: all that must exist before it runs. */
void node_reads(const Model *model, const Node *node, Ids *reads);
/* The node of `graph` that is this node or has it in a subgraph; 0 if there is none. */
NodeId node_ancestor_in(const Model *model, NodeId node, GraphId graph);
/* For messages: Conv "conv1", or without a name Conv -> "y". */
Phrase node_text(const Model *model, const Node *node);

/* ---- Values ---- */

/* An input of a node, at any depth of subgraphs, or an output of a graph. */
typedef struct {
    NodeId node;   /* 0 for a graph's output */
    GraphId graph; /* 0 for a node's input */
    uint32_t port;
    uint64_t key; /* 0 past the last use */
} Use;

/* The use that follows the one with this key: nodes by id, then graph outputs. Start with 0. */
Use value_next_use(const Model *model, ValueId value, uint64_t key);
#define EACH_USE(use, model, value)                                                                                    \
    for (Use use = value_next_use(model, value, 0); (use).key; (use) = value_next_use(model, value, (use).key))

size_t value_use_count(const Value *value);
bool value_is_output(const Value *value);
/* The first result of a node that is no Constant, if none of its results is used; otherwise 0. Runtimes run it anyway.
 */
ValueId node_unread_result(const Model *model, const Node *node);
/* The declaration of an input or an output, or NULL. */
const Port *value_input_port(const Model *model, const Value *value);
const Port *value_output_port(const Model *model, const Value *value);
/* The weight of an initializer that no caller can override, or of a Constant node's `value`; otherwise NULL. */
const Weight *value_weight(const Model *model, ValueId value);
/* Whether it is such an initializer, or a Constant node in any of its forms: see constant.c. */
bool value_is_constant(const Model *model, ValueId value);
/* The aligned elements of a constant, as a new reference. */
Tensor *value_constant(const Model *model, ValueId value, Error *error);
/* What a Constant node with this attribute gives. */
Tensor *constant_of_attr(const Attr *attr, Error *error);
