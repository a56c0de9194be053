/* Results kept from one evaluation for the next. A result is known by a hash of everything that it was computed from,
 * so it serves any version in which that is unchanged. Only those that took much work for their size are kept. */
#pragma once

#include "eval/frame.h"

typedef struct {
    Frame *frame;
    uint64_t *keys; /* by slot */
    double *work;   /* by slot: what it would take to get it from the nearest results that are kept */
    bool *needed;   /* by instruction */
} Reuse;

/* Fills the cells whose results are at hand, and works out which instructions must still run. */
void reuse_open(Reuse *reuse, Frame *frame);
/* For an instruction that has just run. */
void reuse_offer(Reuse *reuse, const Instruction *instruction, double arithmetic);
void reuse_close(Reuse *reuse);
