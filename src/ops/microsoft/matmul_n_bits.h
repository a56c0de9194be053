/* What the definition of MatMulNBits shares with its tuned kernel. */
#pragma once

#include "ops/linear.h"

enum { NBITS_A, NBITS_LEVELS, NBITS_SCALES, NBITS_ZERO_POINTS, NBITS_GROUPS, NBITS_BIAS };

/* Its `params`. */
typedef struct {
    int64_t k, n, bits, block;
    int64_t blocks, zero_point_bytes; /* of each column */
    const OpCall *call;
} NBits;

/* The lowest bits of a byte come first. */
static inline int nbits_unpack(const uint8_t *bytes, int64_t index, int64_t bits) {
    return bytes[index * bits / 8] >> (index * bits % 8) & ((1 << bits) - 1);
}

/* Fills the output. `batch` has only its way to get the weights, whose context is the NBits. */
bool nbits_multiply(OpCall *call, MatmulBatch batch);
