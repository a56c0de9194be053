/* The changes to a region that agreement in trials does not settle. */
#pragma once

#include "compare/examine.h"

#define THRESHOLD_MOVED "a threshold has moved, or what is held against one has changed"

/* Trials say nothing of what a threshold does with a change, so agreement behind one that has moved becomes a
 * difference. */
void judge_thresholds(Examiner *examiner, const Region *region, Answer *answer);
/* For a difference on a mask that holds another number than 0 and 1. Most callers give none, so it only makes the
 * answer undecided. Where the original fails on it, the earlier verdict stands. */
void judge_other_marks(const Question *question, Verdict earlier, Answer *answer);
/* Trials that agree show that two smooth formulas are one. They show nothing of a difference that is confined to some
 * numbers, as beyond a kink or an overflow, or that amends later on only seem to make up for. For such a difference,
 * on plausible floats, this names a value at the region's edge; otherwise it gives NULL. */
Name source_of_rare_difference(const Question *question, const Answer *answer);
