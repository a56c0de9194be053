/* The functions of two elements that reductions share with the elementwise operators. */
#pragma once

#include "ops/op.h"

typedef struct {
    double (*real)(double, double);
    int64_t (*integer)(int64_t, int64_t);
    int64_t (*uint64)(int64_t, int64_t); /* only where `integer` would be wrong for uint64 */
} Binary;

extern const Binary binary_add, binary_subtract, binary_multiply, binary_max, binary_min;

/* y = a op b. All three hold doubles, or all hold integers of the type `dtype` as int64. Each is broadcast to the shape
 * of `space`, so where `y` is `a` and smaller than `b`, this reduces. */
void binary_apply(const Binary *op, DType dtype, const Tensor *space, const Tensor *a, const Tensor *b, Tensor *y);
