/* The private part of a call, shared by the protocol and the helpers. */
#pragma once

#include "ops/call.h"

typedef struct OpScratch {
    size_t input_room, output_room; /* the lengths of `in` and `out` */
    Type *given_types;              /* what `in[i].type` points to after call_give */
    DType floats_as;                /* the type in which the kernel sees floats, or DT_UNDEFINED for their own */
    VEC(void *) blocks;
    VEC(Tensor *) tensors;
} OpScratch;

/* The type in which the kernel sees elements of this type. */
DType call_working_dtype(const OpCall *call, DType dtype);

/* For a call whose shape rule has run: whether it is better run in parts, and doing so. */
bool call_has_slabs(const OpCall *call);
bool call_run_slabs(OpCall *call, unsigned mode);
