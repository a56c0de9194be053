/* Decides whether pairs of values agree, from as small a region as will show it. */
#pragma once

#include "compare/answer.h"
#include "compare/region.h"

/* Fill in the kinship and start it. */
typedef struct {
    Kinship kinship;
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

/* An answer that was remembered has no witness and no reason. */
Answer examine(Examiner *examiner, const Pair *pairs, size_t count, unsigned mode);
/* So that the next answer is given in full. */
void examiner_forget(Examiner *examiner);
void examiner_free(Examiner *examiner);
