/* The few numbers that a node names, in small constants and in float attributes. */
#pragma once

#include <math.h>

#include "ir/model.h"

/* No trial is made as long as a larger number, unless the sides are known to differ just there. */
enum { MAX_NAMED = 8, LONGEST_NAMED = 1 << 16 };

/* Plain trials reach this length, and go well past a window of the second. */
enum { NEAR_LENGTH = 64, NEAR_WINDOW = 31 };

/* One position more in a window is lost in the noise of float16. Twice as many are not, nor an eighth more in a long
 * one, whose cost grows with the square. */
static inline double well_past(double window) {
    return window + copysign(fmax(fmin(fabs(window), 512), fabs(window) / 8), window);
}

typedef struct {
    double items[MAX_NAMED];
    size_t count;
} Numbers;

bool numbers_have(const Numbers *numbers, double real);
/* These pass over what stands for "no limit", and what there is no room for. */
void numbers_add(Numbers *numbers, double real);
void numbers_add_stored(Numbers *numbers, const Model *model, ValueId value);
Numbers named_numbers(const Model *model, const Node *node);
