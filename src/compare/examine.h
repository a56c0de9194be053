/* Decides whether pairs of values agree, from as small a region as will show it. */
#pragma once

#include "compare/answer.h"
#include "compare/region.h"
#include "prove/prover.h"

/* Fill in the kinship and start it. */
typedef struct {
    Kinship kinship;
    Prover *prover;
    Map verdicts;        /* from the exact hashes of regions to 1 + their Verdict */
    Map kinds, families; /* of the regions that have passed */
    double cost;
    size_t walked; /* nodes */
} Examiner;

typedef enum {
    EXAMINE_EVERY_ARM = 1 << 0, /* an If with an idle arm makes it undecided */
    /* Something is known to differ on the way, and is to be made up for. That must not rest on what a product happens
     * to give, as it does in a saturated Softmax. */
    EXAMINE_AMENDS = 1 << 1,
} ExamineMode;

/* Undecided unless each pair is proved. */
Answer examine_by_proof(Examiner *examiner, const Pair *pairs, size_t count);
/* An answer that was remembered has no witness and no reason. */
Answer examine_by_trials(Examiner *examiner, const Pair *pairs, size_t count, unsigned mode);
/* The one, or else the other. */
Answer examine(Examiner *examiner, const Pair *pairs, size_t count, unsigned mode);
/* For when a value has lost its partner. */
void examiner_distrust(Examiner *examiner);
/* So that the next answer is given in full. */
void examiner_forget(Examiner *examiner);
void examiner_free(Examiner *examiner);
