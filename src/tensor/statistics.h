/* What the elements of tensors are like, taken together. */
#pragma once

#include "tensor/datum.h"

enum { MAX_BINS = 64 };

/* Everything after `infinite` is about the finite elements alone, and means nothing if there is none. Strings and
 * complex numbers are only counted. */
typedef struct {
    size_t count, finite, nan, infinite;
    size_t zeros;
    double lowest, highest, mean, deviation;
    size_t bins[MAX_BINS]; /* of equal widths, from `lowest` to `highest` */
} Statistics;

/* With no bins it takes one pass, and leaves `deviation` at 0. False only when interrupted. */
bool statistics_of(Datum datum, int bin_count, Statistics *statistics, Error *error);
/* The largest finite magnitude, or 0. */
double statistics_magnitude(Datum datum);
/* The second pass alone, for a datum that is one part of what `statistics` has the range and the mean of. It adds to
 * the bins, and gives the part's share of the variance. */
bool statistics_spread(Datum part, int bin_count, Statistics *statistics, double *variance, Error *error);
