/* Specialised kernels. One is chosen where it applies, after the operator's own shape rule has validated the call. The
 * generic kernel remains the definition, and runs everywhere at SIMD_GENERIC and in a widened run. */
#pragma once

#include "ops/linear.h"
#include "tensor/loops.h"

typedef struct TunedKernel TunedKernel;

struct TunedKernel {
    /* Optional. It is asked only if input 0 and output 0, the only output, are float tensors with elements. */
    bool (*applies)(const OpCall *call);
    /* It makes its output itself, and its inputs may be unaligned. */
    bool (*run)(OpCall *call, const TunedKernel *kernel);
    int variant; /* for a function that serves several operators */
};

/* For OpDef.tuned: one of the loops of tensor/loops.h, over one input or over two that are broadcast together. A map is
 * given the attributes alpha and beta. */
#define TUNED_MAP(map) (&(const TunedKernel){NULL, tuned_map, map})
#define TUNED_ZIP(zip) (&(const TunedKernel){tuned_two_floats, tuned_zip, zip})
bool tuned_map(OpCall *call, const TunedKernel *kernel);
bool tuned_zip(OpCall *call, const TunedKernel *kernel);
bool tuned_two_floats(const OpCall *call);

/* Each of these reads the `params` that its operator's shape rule leaves. */
extern const TunedKernel tuned_power, tuned_clip, tuned_gelu;
extern const TunedKernel tuned_transpose;
extern const TunedKernel tuned_max_pool, tuned_average_pool;
extern const TunedKernel tuned_softmax, tuned_row_sum, tuned_row_mean, tuned_row_max, tuned_plane_mean, tuned_plane_max,
    tuned_layer_norm, tuned_rms_norm, tuned_group_norm, tuned_batch_norm;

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
