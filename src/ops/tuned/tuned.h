/* Specialised kernels. One is chosen where it applies, after the operator's own shape rule has validated the call. The
 * generic kernel remains the definition, and runs everywhere at SIMD_GENERIC and in a widened run. */
#pragma once

#include "ops/linear.h"

typedef struct TunedKernel TunedKernel;

struct TunedKernel {
    const char *op; /* of the default domain */
    /* Optional. It is asked only if input 0 and output 0, the only output, are float tensors with elements. */
    bool (*applies)(const OpCall *call);
    /* It makes its output itself, and its inputs may be unaligned. */
    bool (*run)(OpCall *call, const TunedKernel *kernel);
    int variant; /* for a function that serves several operators */
};

/* Each list ends with {0}. */
extern const TunedKernel tuned_elementwise[], tuned_rows[], tuned_pools[], tuned_layout[];

/* NULL if the operator has none. */
const TunedKernel *tuned_kernel(Name domain, Name op);
bool tuned_applies(const TunedKernel *kernel, const OpCall *call);

/* Whether every input that is present is a float tensor with elements. */
bool tuned_all_floats(const OpCall *call);
/* Makes output 0 over the memory of one of the first `inputs` inputs, if one has its size and no other holder. */
Tensor *tuned_output(OpCall *call, size_t inputs);

typedef struct {
    const Convolution *conv;
    const Tensor *x, *weight, *bias;
    Tensor *y;
} ConvJob;

bool tuned_convolution_applies(const ConvJob *job);
bool tuned_convolution(const ConvJob *job, Error *error);
/* Whether tuned_depthwise can slide this window. That takes floats, and one filter for each channel. */
bool tuned_planes_fit(const Window *window);
bool tuned_depthwise(const ConvJob *job, Error *error);

typedef struct {
    int64_t input, output, kernel, stride, dilation, pad;
} WindowAxis;

/* The last axis is 1. A window with fewer axes is given leading ones of size 1. */
static inline WindowAxis window_axis(const Window *window, int from_end) {
    int at = window->rank - from_end;
    if (at < 0) return (WindowAxis){1, 1, 1, 1, 1, 0};
    return (WindowAxis){window->input[at],  window->output[at],   window->kernel[at],
                        window->stride[at], window->dilation[at], window->pad_begin[at]};
}
