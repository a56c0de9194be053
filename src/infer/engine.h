/* Inside src/infer: one run of inference.
 *
 * Facts are found on demand, from the value asked for back to what is already known. That reaches into the branches of
 * an If. The body of a loop is sealed: its inputs depend on its outputs, so its facts are all found again, in order,
 * whenever its node is. A call of a function is worked out in a frame of its own, of which only the results are kept,
 * for calls with the same arguments. */
#pragma once

#include "base/map.h"
#include "infer/fact.h"
#include "infer/infer.h"

typedef struct Frame {
    const struct Frame *caller;
    const Node *call;
    const Graph *function;
    const Attr *attrs; /* of the call, with references resolved */
    size_t attr_count;
    Map facts;
} Frame;

typedef struct {
    Model *model; /* only its cache is written */
    Frame *frame;
    bool in_order;   /* subgraphs are worked through, and not merely looked up */
    bool unreached;  /* inside a branch that is never taken, where sizes need not fit */
    bool as_checker; /* see OpContext */
    int depth;
    int64_t budget;       /* of nodes inside bodies and calls, whose nesting could make the work exponential */
    Faults *faults;       /* NULL unless checking */
    SizeDemands *demands; /* NULL unless they are asked for */
    Map reported;         /* nodes; a body is gone through several times */
    Map calls;            /* see calls.c */
} Inference;

/* Brings the cache up to date with the edits made since it was last used. */
Inference inference_begin(const Model *model);
void inference_end(Inference *inference);

/* Never NULL, and valid until that value's fact is next stored or dropped. It runs no node. */
const Fact *known_fact(Inference *inference, ValueId value);
/* The same, after running whatever the value depends on. */
const Fact *demand_fact(Inference *inference, ValueId value);
void store_fact(Inference *inference, ValueId value, Fact fact);
void drop_fact(Inference *inference, ValueId value);
void release_facts(Map *facts);

/* Works out and stores the facts of a node's outputs from those known of its inputs. */
void run_node(Inference *inference, const Node *node);
void run_nodes_in_order(Inference *inference, GraphId graph);
/* Whether it has a subgraph that takes inputs. */
bool node_is_sealed(const Model *model, const Node *node);

/* A call of a function, and where its results go. An input is NULL where it is left out. */
typedef struct {
    const Graph *function;
    Attrs attrs;
    const Fact *const *inputs;
    Fact *outputs;
    size_t input_count, output_count;
} FunctionCall;

/* Fills in the results, if the same call was remembered in this run. */
bool recall_call(Inference *inference, const FunctionCall *call);
void remember_call(Inference *inference, const FunctionCall *call);
void forget_calls(Inference *inference);

/* Steps through a node's subgraphs: for (SubgraphCursor at = {0}; next_subgraph(node, &at);) use(at.graph); */
typedef struct {
    uint32_t attr, item;
    GraphId graph;
} SubgraphCursor;

bool next_subgraph(const Node *node, SubgraphCursor *cursor);
