/* NumPy's .npz format: a zip archive of .npy files. */
#pragma once

#include "base/replace.h"
#include "base/vec.h"
#include "tensor/tensor.h"

typedef struct {
    Name name;
    Tensor *tensor;
} NamedTensor;

typedef VEC(NamedTensor) NamedTensors;

typedef struct {
    bool (*wanted)(void *context, Name array);
    void *context;
} ArrayFilter;

/* Appends the arrays in the archive's order, and passes over its other members. An array that is not wanted is not
 * read, and has no tensor. Free the list also after a failure. */
bool npz_load(const char *path, ArrayFilter filter, NamedTensors *arrays, Error *error);
void named_tensors_free(NamedTensors *arrays);
/* Uncompressed, as numpy.savez writes it. */
bool npz_write(const NamedTensor *arrays, size_t count, Replacement *file, Error *error);
