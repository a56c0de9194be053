/* Telling what a file is, once it has failed to be what was wanted. */
#pragma once

#include "tensor/source.h"

/* Such as "a Git LFS pointer; fetch the real file with `git lfs pull`", or NULL. */
const char *foreign_kind(const Source *source);
/* Whether it has the fields of a TensorProto. */
bool seems_a_tensor(const Source *source);
