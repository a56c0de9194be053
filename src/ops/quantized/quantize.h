/* Linear quantization in parts, for the operators that take or give quantized tensors. */
#pragma once

#include "ops/op.h"

/* The `params` of QuantizeLinear and DequantizeLinear. With one scale for all they are not set. */
typedef struct {
    int axis;
    int64_t block; /* 0 without blocks */
} Granularity;

/* Rounds quotients to even, adds the zero point, saturates, and stores them in output 0. Overwrites `quotients`. */
bool quantize_store(OpCall *call, Tensor *quotients, const Tensor *zero_point);
/* (x - zero point) * scale, rounded to float, where the two ports after `port` hold one scale and one zero point. */
Tensor *dequantize_input(OpCall *call, size_t port);
/* The reverse, into output 0, by the one scale at `scale_port` and the one zero point after it. */
bool quantize_output(OpCall *call, Tensor *reals, size_t scale_port);

typedef struct {
    Tensor *quotients; /* not yet rounded; NULL on failure */
    double scale, zero_point;
} DynamicQuantization;

/* Fits uint8 to a range that holds 0, without quotients; or to that of these doubles. */
DynamicQuantization quantization_of_range(double least, double most);
DynamicQuantization quantize_dynamically(OpCall *call, const Tensor *input);
/* What is left of them after that, in memory that lasts as long as the call. */
double *quantize_and_back(OpCall *call, const double *reals, int64_t count);

/* These round as arithmetic in float does, on which the side that a tie falls depends. */
double multiply_as_float(double a, double b);
double divide_as_float(double a, double b);
