/* Decides whether pairs of values agree, from as small a region as will show it. */
#pragma once

#include "compare/obligation.h"
#include "compare/region.h"
#include "prove/prover.h"
#include "prove/steps.h"

/* Fill in the kinship and start it. */
typedef struct {
    Kinship kinship;
    Prover *prover;
    Map verdicts;        /* from the exact hashes of regions that do not differ to 1 + their Verdict */
    Map inexact;         /* those of them whose answer was */
    Map findings;        /* what their trials found */
    Map kinds, families; /* of the regions that have passed */
    bool doubted;        /* as in Obligations: a region differed before a larger one agreed, or regroups its terms */
    bool hidden;         /* a difference vanished at a threshold, which does not make up for it */
    Map moved;           /* nodes of the second model that choose by another threshold than before */
    const Witness *hint; /* optional: where the difference showed that the next regions are to make up for */
    Sensitivities sensitivities;
    Fragility fragility;
    double cost;
    size_t walked; /* nodes */
} Examiner;

typedef enum {
    EXAMINE_EVERY_ARM = 1 << 0, /* an If with an idle arm makes it undecided */
    /* Something is known to differ on the way, and is to be made up for. That must not rest on what a product happens
     * to give, as it does in a saturated Softmax. */
    EXAMINE_AMENDS = 1 << 1,
} ExamineMode;

/* The weakest of the pairs' proofs. */
Proof examine_by_proof(Examiner *examiner, const Pair *pairs, size_t count);
/* Of a node that no pair of values stands for, and the first model's graph in its place. It runs always, though nothing
 * may read it, or only a subgraph that does not. False, with what is open, if it may then fail. */
bool examine_running(Examiner *examiner, GraphId graph, const Node *node, Obligation *open);
Answer answer_of_proof(Proof proof);
Answer examine_by_trials(Examiner *examiner, const Pair *pairs, size_t count, unsigned mode);
/* The one, or else the other. */
Answer examine(Examiner *examiner, const Pair *pairs, size_t count, unsigned mode);
/* Of two inputs. A default is what the caller gets without asking, so it must stay what it was. */
Answer examine_defaults(const Examiner *examiner, Pair pair);
/* As value_sensitivity, in the second model. */
unsigned examiner_sensitivity(Examiner *examiner, ValueId after, unsigned wanted);
/* Of the first model. */
Fragility *examiner_fragility(Examiner *examiner);
/* Takes over the answer. */
Obligation examiner_obligation(const Examiner *examiner, Pair pair, Answer answer);
/* Passes on what it has learnt of the obligations as a whole. */
void examiner_finish(const Examiner *examiner, Obligations *obligations);
/* For when a value has lost its partner. */
void examiner_distrust(Examiner *examiner);
void examiner_free(Examiner *examiner);
