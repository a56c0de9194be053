/* The matrix product. It is threaded and vectorised, and gives the same bits for any number of threads. */
#pragma once

#include "tensor/tensor.h"

/* Element (i, j) is at data[i * row_step + j * column_step], at any alignment. Swap the steps to transpose. */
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
    bool accumulate; /* adds to what `c` holds */
} Matmul;

/* False when interrupted, or without memory. */
bool matmul(const Matmul *product, Error *error);
