/* The step that all layer normalizations share. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    double mean, inverse_deviation;
} Moments;

/* y = (x - mean) / sqrt(variance + epsilon), in place if need be. Unless `centred`, the mean is taken to be 0. */
Moments standardize(const double *x, double *y, int64_t count, double epsilon, bool centred);
