/* What one element of an operator's result is, as a term, and what the operator needs in order to run. With these the
 * prover sees through a node; without them it can only find the same node on the other side. An operator with the trait
 * `elementwise` needs no rule to be moved past layout operators, and one with the trait `view` needs no `element`. */
#pragma once

#include "base/vec.h"
#include "ops/interval.h"
#include "ops/op.h"
#include "symbolic/terms.h"

typedef struct Element {
    OpCall *call; /* its shape rule has run, and every rank is known */
    Terms *terms;
    size_t port;    /* of the output */
    const Term *at; /* an index for each of its axes */
    Term (*input)(const struct Element *element, size_t port, const Term *at);
    /* All that the input's type holds, unless the proof has come to rest on ranges. */
    Range (*range)(const struct Element *element, size_t port);
    bool over_reals; /* as in TermRules */
} Element;

typedef enum {
    NEED_EQUAL,
    NEED_AT_MOST,
    NEED_BROADCAST, /* `a` and `b` are equal, or one of them is 1 */
    NEED_FITS,      /* `a` is `b` or 1 */
    NEED_NONZERO,
    NEED_INDICES, /* those at `port` lie on an axis of length `a`; unless `b` is -1, those at `b` on their last axis */
} NeedKind;

typedef struct {
    NeedKind kind;
    Size a, b;
    size_t port;
    Size if_positive; /* unless 0: where this size is below 1, the node may run without the need being met */
} Need;

typedef VEC(Need) Needs;

typedef struct ElementRule {
    Term (*element)(const Element *element);
    /* Appends all that the shape rule and the kernel would refuse once the sizes are numbers. False for a node that the
     * rule does not cover. NULL where the node needs nothing, or only that its inputs broadcast. */
    bool (*needs)(OpCall *call, Needs *needs);
    /* In place of `element` for an elementwise operator: from a term for each input that is present. It gives 0 where
     * it has nothing to say, and the operator is then an unknown function of those. */
    Term (*combine)(const Element *element, const Term *operands);
    bool is_idempotent; /* of one input: applied to its own result, it keeps every bit */
} ElementRule;

#define ELEMENT_RULE(...) (&(const ElementRule){__VA_ARGS__})

static inline DType element_dtype(const Element *element, size_t port) {
    return element->call->in[port].type->dtype;
}

/* A copy of `at`, to be changed. */
typedef struct {
    Term on[MAX_RANK];
} Position;

Position element_position(const Element *element);
/* Where an input of this shape is read for a position in what it is broadcast to. */
void element_broadcast(Terms *terms, int rank, const Size *dims, int to_rank, const Size *to, const Term *at,
                       Term *from);
/* The element of an input that is broadcast to the output. */
Term element_operand(const Element *element, size_t port);
/* The only element of an input. */
Term element_scalar(const Element *element, size_t port);
/* The element of input 0, or `fill` where the position lies outside it on an axis that has `padded` set. */
Term element_or_fill(const Element *element, const Term *at, const bool *padded, Term fill);

/* Whether a formula may stand for the kernel, though the two round differently and overflow at different values. */
bool element_has_formula(const Element *element);
/* A function that is known only by its name, for formulas that share it with an operator. 0 for a number. */
Term element_function(const Element *element, const char *name, Term x);
/* Whether each element of one input is at most any number from `low` on, or at least any up to `high`. NaN is neither,
 * and a zero has no sign only over the reals. */
bool element_at_most(const Element *element, size_t port, double low);
bool element_at_least(const Element *element, size_t port, double high);
/* Opens a sum over each of these axes of input 0, and puts its index in `at`. Gives how many terms they have together.
 */
Size element_open_sums(const Element *element, const bool *axes, Position *at);
Term element_close_sums(const Element *element, const bool *axes, Term summand);

void need(Needs *needs, NeedKind kind, Size a, Size b);
/* That a shape of `rank` axes broadcasts with `shape`, which is widened to cover it. */
void need_broadcast(Needs *needs, Type *shape, int rank, const Size *dims);
