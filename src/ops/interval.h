/* What the elements of a tensor can be, and arithmetic on that. Every function may give more than can occur, and never
 * less. The sign of a zero is not kept, so a zero may have either. */
#pragma once

#include <math.h>

#include "tensor/dtype.h"

typedef struct {
    /* Of the finite elements, of which there is none if low > high. Once fitted to a type, both are finite. */
    double low, high;
    bool nan, minus_infinity, plus_infinity; /* an element may be that */
    bool whole;                              /* each finite element is a whole number; false and true are 0 and 1 */
    bool ends_only;                          /* each finite element is `low` or `high`, as in a mask */
} Range;

/* No element at all. */
Range range_nothing(void);
/* Accepts a NaN or an infinity. */
Range range_point(double real);
Range range_between(double low, double high);
Range range_whole(double low, double high);
/* All that the type holds. For a type that is no number, all that a double holds. */
Range range_of_dtype(DType dtype);

static inline bool range_has_numbers(Range range) {
    return range.low <= range.high;
}

static inline bool range_may_be_infinite(Range range) {
    return range.minus_infinity || range.plus_infinity;
}

static inline bool range_is_finite(Range range) {
    return !range.nan && !range_may_be_infinite(range);
}

/* Whether every element is one finite number, `low`. */
static inline bool range_is_point(Range range) {
    return range.low == range.high && range_is_finite(range);
}

/* Of the largest finite element; 0 if there is none. */
static inline double range_magnitude(Range range) {
    return range_has_numbers(range) ? fmax(-range.low, range.high) : 0;
}

/* Whether an element may be this, which may be a NaN or an infinity. */
bool range_holds(Range range, double real);
/* Whether `outer` holds all that `inner` does. */
bool range_covers(Range outer, Range inner);
/* Whether some number may be in both. */
bool range_overlaps(Range a, Range b);
Range range_union(Range a, Range b);
/* Drops the finite elements outside [low, high]. */
Range range_within(Range range, double low, double high);
Range range_finite_part(Range range);

/* A function of one number, which must be continuous and monotonic between -1, 0, 1 and its `turns`. */
typedef struct {
    double (*function)(double x, const void *context);
    const void *context;
    int turn_count;
    double turns[4];
} Curve;

Range range_map(Range x, const Curve *curve);
/* For a function that is monotonic in each operand while neither crosses -1, 0 or 1. */
Range range_combine(Range a, Range b, double (*function)(double, double));
Range range_add(Range a, Range b);
Range range_subtract(Range a, Range b);
Range range_multiply(Range a, Range b);
Range range_divide(Range a, Range b);
/* These cover runtimes that pass a NaN on, and those that skip it. */
Range range_max(Range a, Range b);
Range range_min(Range a, Range b);
Range range_abs(Range x);
Range range_square(Range x);
Range range_sqrt(Range x);
Range range_log(Range x);

/* The range once each element is stored in this type. A float rounds, and overflows to an infinity. An integer is
 * truncated, and one that may not fit can be anything. */
Range range_fitted(Range range, DType dtype);
/* The same for a step inside an operator, which one runtime stores in this type and another in a wider one. */
Range range_stored(Range range, DType dtype);
/* The same for numbers that the type is known to hold, since they came from it. */
Range range_kept(Range range, DType dtype);

/* How far, as a share of its size, a result may be off in a runtime whose functions are not correctly rounded. */
double range_slack(DType dtype);
/* Moves each bound outwards by `share` of its own size, or of `least` if that is more. */
Range range_loosened(Range range, double share, double least);
/* range_map as such a runtime computes it, with errors that are absolute below 1. It stays within whichever of -1, 0
 * and 1 bound the function everywhere. */
Range range_approximate(Range x, const Curve *curve, DType dtype);

/* The sum, in any order, of `count` terms of this type. Floats of under 32 bits are taken to be summed in float. */
Range range_sum(Range term, Range count, DType dtype);
Range range_mean(Range term, Range count, DType dtype);
Range range_repeated_product(Range factor, Range count, DType dtype);
/* How far such a sum may be off, as a share of the sum of its terms' magnitudes. */
double range_sum_error(double count, DType dtype);
DType range_accumulator(DType dtype);
