/* A sum of products, as the generic linear kernels define it: in double for floats, and wrapping for int64. */
#pragma once

#include <string.h>

#include "tensor/dtype.h"

/* Only the member that suits the element type is used. */
typedef struct {
    double real;
    uint64_t integer;
} Sum;

static inline Sum sum_load(DType dtype, const void *data, int64_t index) {
    Sum element = {0};
    if (dtype == DT_FLOAT) {
        float narrow;
        memcpy(&narrow, (const char *)data + index * 4, 4);
        element.real = narrow;
    } else {
        memcpy(dtype == DT_DOUBLE ? (void *)&element.real : &element.integer, (const char *)data + index * 8, 8);
    }
    return element;
}

static inline Sum sum_add(Sum a, Sum b) {
    return (Sum){a.real + b.real, a.integer + b.integer};
}

static inline Sum sum_add_product(Sum sum, Sum a, Sum b) {
    return (Sum){sum.real + a.real * b.real, sum.integer + a.integer * b.integer};
}

static inline void sum_store(DType dtype, void *data, int64_t index, Sum sum) {
    if (dtype == DT_FLOAT)
        ((float *)data)[index] = (float)sum.real;
    else if (dtype == DT_DOUBLE)
        ((double *)data)[index] = sum.real;
    else
        ((uint64_t *)data)[index] = sum.integer;
}
