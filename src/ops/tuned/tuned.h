/* Specialised kernels. One is chosen where it applies, after the operator's own shape rule has validated the call. The
 * generic kernel remains the definition, and runs everywhere at SIMD_GENERIC and in a widened run. */
#pragma once

#include "ops/linear.h"

typedef struct TunedKernel TunedKernel;

struct TunedKernel {
    const char *op; /* of the default domain */
    /* Optional. It is asked only if output 0 is the only output, and a float tensor with elements. */
    bool (*applies)(const OpCall *call);
    /* It makes its output itself, and its inputs may be unaligned. */
    bool (*run)(OpCall *call, const TunedKernel *kernel);
    int variant; /* for a function that serves several operators */
};

/* NULL if the operator has none. */
const TunedKernel *tuned_kernel(Name domain, Name op);
bool tuned_applies(const TunedKernel *kernel, const OpCall *call);

/* Makes output 0 over the memory of one of the first `inputs` inputs, if one has its size and no other holder. */
Tensor *tuned_output(OpCall *call, size_t inputs);

typedef struct {
    const Convolution *conv;
    const Tensor *x, *weight, *bias;
    Tensor *y;
} ConvJob;

bool tuned_convolution_applies(const ConvJob *job);
bool tuned_convolution(const ConvJob *job, Error *error);
