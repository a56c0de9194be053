/* Rotary position embedding, for the attention operators that include it. */
#pragma once

#include "ops/attention/heads.h"

typedef struct {
    size_t cosines;           /* the port of their table; that of the sines follows */
    int64_t pairs;            /* how many pairs of each head's elements are turned */
    bool interleaved;         /* a pair is two neighbours, not one element from each half */
    const int64_t *positions; /* the row of the tables for each of [batch, sequence] */
} Rotation;

/* Turns heads, as heads.h lays them out. */
const Tensor *heads_rotate(OpCall *call, const Tensor *heads, const Rotation *rotation);
Range rotation_range(Range x, Range cosines, Range sines, DType dtype);
