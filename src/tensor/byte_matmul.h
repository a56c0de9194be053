/* The product of matrices of 8-bit integers less their zero points. It is exact but for wrapping to 32 bits, so every
 * set of instructions and any number of threads give the same bits. */
#pragma once

#include "tensor/matmul.h"

/* Matrices of int8 or uint8, one after the other and each row after row. */
typedef struct {
    DType dtype;
    const uint8_t *data;
    const int32_t *zero_points; /* for each row of each `a`; for each column of each `b` */
    int64_t zero_point_step;    /* 1, or 0 if one serves all */
} ByteMatrices;

/* The callbacks may run on any thread. */
typedef struct {
    int64_t m, n, k, count; /* none is 0 */
    ByteMatrices a, b;      /* m by k, and k by n */
    int64_t a_rows;         /* in all of its matrices */
    int32_t *c;             /* `count` times m by n */
    /* Which matrices product `index` takes. */
    void (*locate)(const void *context, int64_t index, int64_t *a, int64_t *b);
    /* Optional, for a `b` that is not stored as matrices: writes a block of one, with rows `step` bytes apart. */
    void (*gather)(const void *context, int64_t b, Block block, void *to, int64_t step);
    const void *context;
} ByteMatmul;

/* False when interrupted, or without memory. */
bool byte_matmul(const ByteMatmul *product, Error *error);
