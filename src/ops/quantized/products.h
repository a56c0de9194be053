/* What the definitions of the quantized products and convolutions share with their tuned kernels. */
#pragma once

#include "ops/op.h"

/* Where an operator has each of its inputs; NO_PORT for one that it lacks. */
typedef struct {
    size_t data, scale, zero_point;
} Factor;

/* This is their OpDef.data. */
typedef struct {
    Factor a, b;
    size_t bias, y_scale; /* the output's zero point follows its scale */
} Ports;

#define NO_PORT SIZE_MAX

/* Scales and zero points come one for all, as a vector along one axis, or in a shape that broadcasts. This gives them
 * in the last form. `trailing` is the number of axes after that one. An absent input is 0. */
const Tensor *quantized_aligned(OpCall *call, size_t port, int trailing, DType dtype);
/* What the sums are multiplied by, as doubles that broadcast to the output. */
const Tensor *quantized_factors(OpCall *call, int a_trailing, int b_trailing);
