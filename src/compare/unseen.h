/* The changes to a region that a runtime shows, and that trials in govsh's own kernels cannot. */
#pragma once

#include "compare/examine.h"

/* Of Finding. */
unsigned findings_of(const Judgement *judgement, const Trial *trial);
/* Agreement across such a change becomes undecided, and no larger region settles it. */
void judge_unseen(Examiner *examiner, const Region *region, Answer *answer);
