/* Reading a tensor between its elements. */
#pragma once

#include "ops/op.h"

/* The elements along one axis that bear on a point. One with a negative index lies outside, and reads as 0. */
typedef struct {
    int count;
    int64_t index[4];
    double weight[4];
} Taps;

/* The same over several axes, by offset in a plane. */
typedef struct {
    size_t count;
    int64_t *offsets;
    double *weights;
} Stencil;

/* With room for `taps` along each of `rank` axes. */
bool stencil_new(OpCall *call, int rank, int taps, Stencil *stencil);
/* For each point: start, extend by each axis from the first, then read any number of planes. */
void stencil_start(Stencil *stencil);
void stencil_extend(Stencil *stencil, const Taps *taps, int64_t length);
double stencil_read(const Stencil *stencil, const double *plane);

/* The two neighbours of `x`. */
Taps linear_taps(double x, int64_t length);
/* Keys' cubic convolution, with its parameter `a`. */
double cubic_weight(double distance, double a);
/* Fills a tensor of any numeric type. Integers are rounded to the nearest that the type has. */
void store_saturated(Tensor *y, const double *reals);
