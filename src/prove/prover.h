/* Proves that a value of one model equals a value of another, for all inputs and at all sizes at which the first model
 * runs, and that the second model can compute it there.
 *
 * Two values are equal if the same operator makes them of equal inputs. Failing that, the nodes before each are written
 * out as terms for one element, back to values that both models have, and the terms are compared. */
#pragma once

#include "infer/range.h"
#include "ir/pairing.h"
#include "prove/fragile.h"

/* From weakest to strongest. */
typedef enum {
    PROOF_NONE,
    PROOF_OVER_REALS, /* the results may round differently */
    PROOF_EXACT,
    PROOF_CONGRUENT, /* the same operators, on equal constants and sizes */
} Proof;

/* What the caller knows, or will see to. */
typedef struct {
    const Model *models[2];
    /* The value of the first model that one of the second is equal to, or 0. */
    ValueId (*partner)(void *context, ValueId after);
    /* Optional: the constant that an input of only one model stands for, or NULL. */
    const Tensor *(*fixed)(void *context, Side side, ValueId input);
    /* Those of the first model. They cost a look at its weights, so they are asked for only when all else has failed.
     */
    Ranges *(*ranges)(void *context);
    void *context;
    Fragility *fragility; /* of the first model */
} Correspondence;

typedef struct Prover Prover;

Prover *prover_new(Correspondence correspondence);
/* Accepts NULL. */
void prover_free(Prover *prover);
/* Where `before` is the partner of `after`, that is what is in question, and so is not relied on. */
Proof prover_equal(Prover *prover, ValueId before, ValueId after);
/* Whether the second model computes the value without fail whenever the first runs that graph of its own. */
bool prover_runs(Prover *prover, GraphId graph, ValueId after);
/* To be called when a value has lost its partner. */
void prover_forget(Prover *prover);

/* Whether two nodes apply the same known operator with the same attributes and outputs. Subgraphs are not compared. */
bool same_operation(const Model *const *models, const Node *before, const Node *after);
