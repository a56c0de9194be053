/* Keeps tensors on disk, in files that have no name and so end with the process: in $TMPDIR, or else in /var/tmp. */
#pragma once

#include "tensor/tensor.h"

/* Moves the elements from the heap to a mapped file, so a pointer to them that was taken earlier is void. False if the
 * disk has no room, and then the tensor is as it was. */
bool tensor_spill(Tensor *tensor);
