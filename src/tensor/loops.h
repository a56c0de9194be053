/* Loops over runs of floats, in the vector instructions of the current SimdLevel. Inputs may lie at any alignment, and
 * an output may be an input. An element's result does not depend on its place in the run. NaN is passed on. */
#pragma once

#include <stdint.h>

typedef float LooseFloat __attribute__((aligned(1), may_alias));

/* `p` stands for the three parameters that a map takes. */
typedef enum {
    MAP_NEGATE,
    MAP_ABS,
    MAP_SQUARE,
    MAP_CUBE,
    MAP_RECIPROCAL,
    MAP_SQRT,
    MAP_EXP,
    MAP_ERF,
    MAP_TANH,
    MAP_SIGMOID,
    MAP_RELU,
    MAP_LEAKY_RELU,   /* with the slope p[0] */
    MAP_CLIP,         /* between p[0] and p[1] */
    MAP_HARD_SIGMOID, /* of p[0] * x + p[1] */
    MAP_HARD_SWISH,
    MAP_GELU,
    MAP_GELU_BY_TANH,
    MAP_AFFINE,    /* (x - p[0]) * p[1] + p[2] */
    MAP_EXP_BELOW, /* exp(x - p[0]) */
    MAP_COUNT
} FloatMap;

typedef enum { ZIP_ADD, ZIP_SUBTRACT, ZIP_MULTIPLY, ZIP_DIVIDE, ZIP_MAX, ZIP_MIN, ZIP_COUNT } FloatZip;

/* A step of 0 repeats one element. */
typedef struct {
    const LooseFloat *data;
    int64_t step; /* 0 or 1 */
} FloatRun;

/* Each output is taken over the elements at fixed offsets from its own place in a padded plane. */
typedef struct {
    const float *plane; /* which can be read for STENCIL_SLACK elements past the last that counts */
    int64_t plane_step, rows, columns, taps;
    const int64_t *offsets;
    const LooseFloat *weights; /* of a weighted sum; NULL for the largest element */
    float start;               /* what the sum or the maximum starts as */
} Stencil;

enum { STENCIL_SLACK = 16 };

typedef struct {
    void (*map[MAP_COUNT])(const LooseFloat *x, float *y, int64_t count, const float *p);
    void (*zip[ZIP_COUNT])(FloatRun a, FloatRun b, float *y, int64_t count);
    /* These two add in double: the elements, and the squares of their distances from `centre`. */
    double (*sum)(const LooseFloat *x, int64_t count);
    double (*squares)(const LooseFloat *x, int64_t count, double centre);
    float (*largest)(const LooseFloat *x, int64_t count);
    void (*stencil)(const Stencil *stencil, float *y);
} FloatLoops;

const FloatLoops *float_loops(void);
