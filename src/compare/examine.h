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

/* An answer that was remembered has no witness and no reason. `every_arm` makes an If with an idle arm undecided. */
Answer examine(Examiner *examiner, const Pair *pairs, size_t count, bool every_arm);
/* So that the next answer is given in full. */
void examiner_forget(Examiner *examiner);
void examiner_free(Examiner *examiner);
