/* MatMul, Gemm and Conv in parts, for the operators that are built on them. The kernels take tensors of one type among
 * float, double and int64 (which wraps), at any alignment. */
#pragma once

#include "ops/interval.h"
#include "ops/window.h"
#include "tensor/matmul.h"
#include "tensor/walk.h"

/* NumPy's matmul: gives output 0 the shape of the product, with vectors and broadcast batches. */
bool matmul_shape(OpCall *call, const Type *a, const Type *b);
/* Fills `y`, which has the shape that matmul_shape gives. `b` may be as Matmul.b_dtype allows. */
bool matmul_tensors(const Tensor *a, const Tensor *b, Tensor *y, Error *error);

/* Such a product as `count` products of matrices. With one `b` for all, the batches of `a` are just more rows. */
typedef struct {
    int64_t m, n, k, count;
    int rank;
    const int64_t *dims;
    Strides a, b; /* in matrices */
} MatmulLayout;

MatmulLayout matmul_layout(const Tensor *a, const Tensor *b, const Tensor *y);
/* Which matrices product `index` takes. */
void matmul_layout_at(const MatmulLayout *layout, int64_t index, int64_t *a, int64_t *b);

typedef struct {
    bool transpose_a, transpose_b;
    double alpha, beta;
} Gemm;

/* Gemm's own shape rule and kernel, for inputs A, B and C in that order and `params` that start with a Gemm. */
bool gemm_shape(OpCall *call);
bool gemm_kernel(OpCall *call);

typedef struct {
    Window window;
    int64_t group;
} Convolution;

/* Parses the window and `group`, validates these ports (`bias` may be absent or SIZE_MAX) and sets output 0's shape. */
bool conv_shape(OpCall *call, size_t input, size_t weight, size_t bias, Convolution *conv);
/* Fills `y`. `bias` may be NULL. Padding reads as 0. */
bool convolve(const Convolution *conv, const Tensor *x, const Tensor *weight, const Tensor *bias, Tensor *y,
              Error *error);

/* For range rules, where the inputs are in the order of Gemm's or Conv's and `params` start as theirs do. */
Range gemm_range(RangeCall *rule);
Range conv_range(RangeCall *rule);

/* For OpDef.arithmetic: where input 0 is the left factor; and where `params` start with a Convolution. */
double matmul_arithmetic(const OpCall *call);
double conv_arithmetic(const OpCall *call);
