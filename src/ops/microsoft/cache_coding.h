/* The quantized caches of GroupQueryAttention. Tensors are doubles of shape [batch, heads, sequence, depth] that last
 * as long as the call. NULL passes through, and so does everything if the cache is not quantized. */
#pragma once

#include "ops/op.h"

typedef struct {
    int bits;             /* 0 for floats. Levels of 4 bits lie two to a byte, the earlier below, and raised by 8. */
    const Tensor *scales; /* one, or one for each channel of each head */
} CacheCoding;

/* To the numbers that are stored, and back. */
const Tensor *cache_encode(OpCall *call, CacheCoding coding, const Tensor *heads);
const Tensor *cache_decode(OpCall *call, CacheCoding coding, const Tensor *stored, int64_t depth);
