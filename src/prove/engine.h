/* Inside src/prove. Everything is stated in the first model's values and sizes: a value of the second either stands
 * for one of the first, or is new, and then has the type that its operator makes of the first model's types. */
#pragma once

#include "base/map.h"
#include "infer/fact.h"
#include "ops/call.h"
#include "ops/element.h"
#include "prove/prover.h"
#include "prove/steps.h"

/* A Side, or else one call of a function there. The lowest bit is the Side. */
typedef uint32_t Scope;
/* A value in a scope. 0 is none. */
typedef uint64_t Operand;
typedef VEC(Operand) Operands;

static inline Operand operand_in(Scope scope, ValueId value) {
    return value ? (uint64_t)scope << 32 | value : 0;
}

static inline Scope operand_scope(Operand operand) {
    return (Scope)(operand >> 32);
}

static inline Side operand_side(Operand operand) {
    return (Side)(operand_scope(operand) % 2);
}

typedef struct {
    Scope caller;
    const Node *node;
    const Graph *function;
    int depth;
} CallScope;

/* A node, with its shape rule run on the types of its operands. */
typedef struct {
    const Model *model;
    const Node *node;
    Scope scope;
    OpCall *call; /* NULL if the rule could not be run */
    unsigned traits;
    Fact *outputs; /* where inference does not have them: outside the scope SIDE_BEFORE */
    Needs needs;
    bool has_terms; /* its elements can be written out, and `needs` is complete */
} Operation;

/* That the indices in a value of the first model lie on an axis. */
typedef struct {
    Operand indices;
    Size length, coordinate;
    bool bounded; /* what that says of sizes is among the assumptions */
} IndexUse;

/* What holds of sizes because the first model runs. */
typedef struct {
    Needs needs;
    VEC(IndexUse) indices;
    Needs substitutions; /* a symbol, and what it equals */
    Map seen, nodes, may_be_empty;
    bool complete; /* every node of the main graph has been read */
} Assumptions;

struct Prover {
    Correspondence given;
    Map equals;    /* from operands to those that stand for them */
    Map proofs;    /* from those operands to how that was proved */
    Map unproved;  /* the questions that failed, and not for want of work */
    GraphId graph; /* of the latest question */
    Assumptions assumptions;
    VEC(CallScope) calls;
    Map scopes, resolved;           /* by scope and node: the scope of a call, and a node without references */
    Sensitivities sensitivities[2]; /* by Side */
    Arena arena;
    Error error; /* of calls; never read */

    Map wide_operations; /* of nodes with so many outputs that each question cannot work them out anew */

    /* For one question: */
    ValueId root;
    Map operations, constants, variable, unequal, runs;
    VEC(const Operation *) functions;
    int64_t budget; /* of nodes to look at, and of terms formed in vain */
    size_t cutoffs; /* how often a limit has ended the work */
    int depth;
    int guesses;   /* how many of the open questions are about pairs that may well be wrong */
    Proof weakest; /* of those that it rests on */
};

/* Recursion follows nodes, so it is cut off here. */
enum { MAX_PROOF_DEPTH = 200 };

/* ---- operands.c ---- */

static inline const Model *operand_model(const Prover *prover, Operand operand) {
    return prover->given.models[operand_side(operand)];
}

static inline const Value *operand_value(const Prover *prover, Operand operand) {
    return model_value(operand_model(prover, operand), (ValueId)operand);
}

/* The operand that stands for a value. */
Operand operand_of(Prover *prover, Scope scope, ValueId value);
/* Borrowed until the question ends. */
Fact operand_fact(Prover *prover, Operand operand);
/* Whether it follows from constants alone. */
bool operand_is_constant(Prover *prover, Operand operand);
/* Its elements then, borrowed and at any alignment; NULL if they cannot be computed. */
const Tensor *operand_constant(Prover *prover, Operand operand);
/* The elements of a small integer tensor, if they all follow from sizes. */
const Size *operand_sizes(Prover *prover, Operand operand);
/* All that its type holds, unless it is a constant or a value of the first model. */
Range operand_range(Prover *prover, Operand operand);
/* NULL for an input or an initializer. */
const Operation *operand_operation(Prover *prover, Operand operand);
void operands_forget(Prover *prover);
void operands_forget_wide(Prover *prover);

/* ---- calls.c ---- */

/* With its attributes resolved. NULL for an input or an initializer. */
const Node *operand_node(Prover *prover, Operand operand);
/* For a result of a call: the result of the function's body in that call. Otherwise 0. */
Operand operand_inside_call(Prover *prover, Operand operand);
/* For an input of a function: what the call gives there. Otherwise 0. */
Operand operand_from_caller(const Prover *prover, Operand operand);
bool node_has_references(const Node *node);

/* ---- assumptions.c ---- */

void assume_runs(Prover *prover, const Operation *operation);
void assume(Prover *prover, Need need);
/* Reads the rest of the first model. False if that was done before, or it has nothing to add. */
bool assume_model_runs(Prover *prover);
void assumptions_free(Assumptions *assumptions);
Size assumed_form(void *prover, Size size);
bool assumed_at_most(void *prover, Size a, Size b);
/* For any kind but NEED_INDICES. */
bool assumptions_give(Prover *prover, Need need);

/* ---- runs.c ---- */

/* Whether the second model computes the operand without fail, wherever the first model runs. */
bool operand_runs(Prover *prover, Operand operand);

/* ---- cut.c ---- */

typedef enum {
    CUT_NEAREST,      /* at the first values that both sides read */
    CUT_PAST_INDICES, /* there too, but for integers, booleans and layout operators */
    CUT_WITH_RANGES,  /* the same, and the terms may rest on ranges */
    CUT_NOWHERE,
} CutDepth;

/* The part of both graphs that is written out as terms. */
typedef struct {
    CutDepth depth;
    Map opened;
    Operands ends[2]; /* by the root that alone reads them: values whose nodes have no terms, or reorder */
    bool reorders;    /* it has a sum of floats, or a formula that a kernel may round in its own way */
    bool steps;       /* it has a node that turns a rounding into a step */
    bool magnifies;   /* it has a node that reads a phase, and that only one root needs */
    bool centres;     /* it has a node whose exact zeros must stay so, however they are summed on the way */
    bool guards;      /* it has a clamp that ranges must not take for needless */
} Cut;

/* `second` may be 0. The needs of the first model's nodes become assumptions. */
Cut cut_between(Prover *prover, Operand first, Operand second, CutDepth depth);
void cut_free(Cut *cut);

/* ---- expand.c ---- */

static inline unsigned care_for(unsigned sensitivity) {
    return (sensitivity & SENSITIVE_ZERO ? KEEP_ZEROS : 0) | (sensitivity & SENSITIVE_MASK ? KEEP_EXTREMES : 0);
}

/* Whether two operands of one shape have equal terms at every position. It fills in what the rules say of sizes. */
bool elements_equal(Prover *prover, const Cut *cut, Operand a, Operand b, TermRules rules);

typedef struct {
    bool known, reached;
    Size least, most;
} IndexBounds;

/* Of an integer operand that counts through its positions; `coordinate` is as in Need. */
IndexBounds elements_bounds(Prover *prover, Operand operand, Size coordinate);

/* ---- prover.c ---- */

bool operands_equal(Prover *prover, Operand a, Operand b);
