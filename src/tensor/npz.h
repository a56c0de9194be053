/* NumPy's .npz format: a zip archive of .npy files. */
#pragma once

#include "base/vec.h"
#include "tensor/tensor.h"

typedef struct {
    Name name;
    Tensor *tensor;
} NamedTensor;

typedef VEC(NamedTensor) NamedTensors;

/* Appends the arrays in the archive's order. Free the list also after a failure. */
bool npz_load(const char *path, NamedTensors *arrays, Error *error);
void named_tensors_free(NamedTensors *arrays);
/* Uncompressed, as numpy.savez writes it. */
bool npz_save(const NamedTensor *arrays, size_t count, const char *path, Error *error);
