/* NumPy's .npy format, versions 1 to 3. */
#pragma once

#include "base/replace.h"
#include "tensor/tensor.h"

bool npy_has_magic(const void *bytes, size_t size);
/* A copy of the elements, in row-major order and this machine's byte order. */
Tensor *npy_decode(const void *bytes, size_t size, Error *error);

/* A file is the header, then the body's data. Free it with npy_free, also after a failure. */
typedef struct {
    Text header;
    Tensor *body;
} Npy;

bool npy_encode(const Tensor *tensor, Npy *npy, Error *error);
void npy_free(Npy *npy);

/* `in_place` spares a copy, for a file that no one will write to again. */
Tensor *npy_load(const char *path, bool in_place, Error *error);
bool npy_write(const Tensor *tensor, Replacement *file, Error *error);
