/* The changes to a region that agreement in trials does not settle. */
#pragma once

#include "compare/examine.h"

#define THRESHOLD_MOVED "a threshold has moved, or what is held against one has changed"

/* Trials say nothing of what a threshold does with a change, so agreement behind one that has moved becomes a
 * difference. */
void judge_thresholds(Examiner *examiner, const Region *region, Answer *answer);
/* A model computes in double for data on which float is not enough, such as a phase after an hour. So agreement of a
 * narrower side becomes undecided. */
void judge_width(const Question *question, Side original, Answer *answer);
/* The name of the one value that a region reads, if it differs element by element or loses a number; or NULL. No
 * relation between values can rule such a difference out, only a range. */
Name sole_source_of_difference(const Question *question, const Answer *answer);
