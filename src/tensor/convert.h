/* Conversions of runs of elements to and from float, in the vector instructions of the current SimdLevel. They give the
 * bits that tensor/dtype.h does. Runs may lie at any alignment, and may be one where their elements have one size. */
#pragma once

#include "tensor/tensor.h"

/* Floats that are worked on between a load and a store stay in the first-level cache, in runs of this many. */
enum { FLOAT_RUN = 1024 };

static inline bool dtype_is_half(DType dtype) {
    return dtype == DT_FLOAT16 || dtype == DT_BFLOAT16;
}

/* Whether convert_run gives those bits for these types. It is never so at SIMD_GENERIC. */
bool convert_applies(DType from, DType to);
void convert_run(DType from, const void *x, DType to, void *y, int64_t count);
/* All of a tensor, on all threads. False when interrupted. */
bool convert_tensor(const Tensor *x, Tensor *y, Error *error);

/* Elements `first` and on of a tensor of floats of 16 to 64 bits, or of integers of up to 32 but for uint32. The result
 * is `buffer`, or the elements themselves if they are floats. */
static inline const void *floats_load(const Tensor *tensor, int64_t first, int64_t count, float *buffer) {
    if (tensor->dtype == DT_FLOAT) return (const char *)tensor->data + (size_t)first * sizeof(float);
    convert_run(tensor->dtype, (const char *)tensor->data + (size_t)first * dtype_size(tensor->dtype), DT_FLOAT, buffer,
                count);
    return buffer;
}

/* Where to compute such a run of a tensor of floats of 16 to 64 bits, and then how to get it there. */
static inline float *floats_target(Tensor *tensor, int64_t first, float *buffer) {
    return tensor->dtype == DT_FLOAT ? (float *)tensor->data + first : buffer;
}

static inline void floats_store(Tensor *tensor, int64_t first, int64_t count, const float *target) {
    if (tensor->dtype == DT_FLOAT) return;
    convert_run(DT_FLOAT, target, tensor->dtype, (char *)tensor->data + (size_t)first * dtype_size(tensor->dtype),
                count);
}
