/* The reference interpreter. */
#pragma once

#include "ir/model.h"

typedef struct {
    ValueId value;
    Datum datum; /* borrowed */
} Feed;

/* One node that ran, at any depth of subgraphs and calls. Everything is borrowed. */
typedef struct {
    const Node *node;
    const Datum *inputs, *outputs; /* one for each port */
    int depth;                     /* 0 in the graph that was asked for */
    uint64_t occurrence;           /* keys the loop iterations and calls around it; 0 where there are none */
    double seconds, arithmetic;
    const char *undefined; /* NULL, or why ONNX leaves the result open: see op_undefined */
} EvalStep;

/* Where iterations are limited, so are all the nodes that run in subgraphs and functions: to this many for each. */
enum { INNER_NODES_PER_ITERATION = 200 };

typedef struct {
    uint64_t seed;
    /* Every float tensor that is computed is held as a double. What the graph rounds on purpose (Cast, quantization)
     * still rounds. */
    bool widened;
    bool generic;            /* use no specialised kernel */
    size_t memory;           /* the most bytes to allocate at once; 0 for the `memory` setting */
    uint64_t max_iterations; /* of one Loop, past which it is an ERROR_LIMIT; 0 for no limit */
    /* A node that fails or is unknown stops only what depends on it, whose results are left absent. The call then
     * succeeds, and `error` holds the first failure. */
    bool partial;
    /* Takes what it can from the results that earlier such runs have kept, and keeps some of its own. Not with
     * `observe` or `random_identity`. It costs time that follows the weights seen so far, so it is for whole models. */
    bool reuse;
    /* Optional. Returning false ends the run with the error that it set. */
    bool (*observe)(void *context, const EvalStep *step, Error *error);
    /* Optional: the identity that keys a random node's stream, so that nodes of two lineages can be paired. */
    uint64_t (*random_identity)(void *context, const Node *node);
    void *context;
    /* `observe` then finds them absent, and kernels may overwrite them as in any other run. */
    bool observes_no_inputs;
    /* The results are left absent, and each is freed like any other value: for callers that only observe. */
    bool discard;
    bool runs_unread; /* subgraphs and functions also run the nodes that none of their outputs needs */
} EvalOptions;

/* Computes `wanted` and only what it needs, at a cost that follows that part and not the model. Any value may be fed,
 * which cuts the graph there, in a subgraph or a function too. An input that is needed must be fed or have a default;
 * one that is fed must fit its declared type. Gives new references. On failure `*failed`, if not NULL, is the node. */
bool eval_values(const Model *model, const Feed *feeds, size_t feed_count, const ValueId *wanted, size_t wanted_count,
                 const EvalOptions *options, Datum *results, NodeId *failed, Error *error);

/* Appends the inputs of the main graph that such an evaluation would need, and that are neither fed nor have a default.
 */
bool eval_missing_inputs(const Model *model, const Feed *feeds, size_t feed_count, const ValueId *wanted,
                         size_t wanted_count, Ids *inputs, Error *error);

/* Whether each input of the main graph among the feeds fits its declared type, with one size for each dimension name.
 */
bool eval_check_feeds(const Model *model, const Feed *feeds, size_t count, bool widened, Error *error);

/* The `memory` setting. 0 restores the default, which is half of the machine's. */
void eval_set_memory(size_t bytes);
size_t eval_memory(void);
/* How much may be kept for `reuse`, and how much is. */
void eval_set_reuse_budget(size_t bytes);
size_t eval_reuse_bytes(void);
