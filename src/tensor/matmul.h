/* The matrix product. It is threaded and vectorised, and gives the same bits for any number of threads. */
#pragma once

#include "tensor/tensor.h"

/* Element (i, j) is at data[i * row_step + j * column_step], at any alignment. One of the steps is 1; swap them
 * to transpose. */
typedef struct {
    const void *data;
    int64_t row_step, column_step;
} Matrix;

typedef struct {
    DType dtype; /* of all three: DT_FLOAT, DT_DOUBLE or DT_INT64, which wraps */
    int64_t m, n, k;
    Matrix a, b; /* m by k, and k by n */
    void *c;     /* m by n, aligned, with rows `c_step` elements apart */
    int64_t c_step;
    bool accumulate;      /* adds to what `c` holds */
    const void *row_bias; /* NULL, or m elements: each is added to its row of `c` */
    DType b_dtype;        /* 0, or a 16-bit float that `b` has in a product of floats, though never at SIMD_GENERIC */
} Matmul;

/* False when interrupted, or without memory. */
bool matmul(const Matmul *product, Error *error);

/* Rows [row, row + rows) and columns [column, column + columns) of a matrix. */
typedef struct {
    int64_t row, rows, column, columns;
} Block;

/* Many products of one size, which threads share. The callbacks may run on any thread. */
typedef struct {
    Matmul first;
    int64_t count;
    /* Optional: moves the pointers of a copy of `first` to those of product `index`. */
    void (*locate)(const void *context, int64_t index, Matmul *product);
    /* Optional, for a `b` that is not stored as a matrix: writes a block of it, with rows `step` elements apart. */
    void (*gather)(const void *context, const Matmul *product, Block block, void *to, int64_t step);
    /* Or in place of that: writes a block with at most `width` columns, and zeros to fill its rows to that width. */
    void (*fill_panel)(const void *context, Block block, void *to, int64_t width);
    const void *context;
} MatmulBatch;

bool matmul_batch(const MatmulBatch *batch, Error *error);
