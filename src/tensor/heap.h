/* The memory behind tensors: counted, limited, and aligned for vector instructions. */
#pragma once

#include "tensor/tensor.h"

/* A writable buffer of `size` bytes, which start at `*data`. */
Buffer *heap_buffer(size_t size, void **data, Error *error);
size_t heap_in_use(void);
/* Sets how much may be in use at once (SIZE_MAX at first) and returns the previous limit. */
size_t heap_set_limit(size_t bytes);
/* For between commands: lets go of most of the memory that freed tensors have left behind. */
void heap_rest(void);
