/* Specialised kernels. One is chosen where it applies, after the operator's own shape rule has validated the call. The
 * generic kernel remains the definition, and runs everywhere at SIMD_GENERIC and on the floats of a widened run. */
#pragma once

#include "ops/linear.h"
#include "tensor/convert.h"
#include "tensor/loops.h"

typedef struct TunedKernel TunedKernel;

struct TunedKernel {
    /* Optional. It is asked only if input 0 and output 0, the only output, are floats of 16 or 32 bits with elements.
     */
    bool (*applies)(const OpCall *call);
    /* It makes its output itself, and its inputs may be unaligned. */
    bool (*run)(OpCall *call, const TunedKernel *kernel);
    int variant; /* for a function that serves several operators */
    /* The inputs that it reads as 16-bit floats too. It is given the others as floats, and unless input 0 is among
     * these its output is a float, which is then rounded. */
    unsigned halves;
    /* In place of all that, `applies` is asked if the inputs and output 0 have elements, and nothing is converted. */
    bool any_type;
};

#define PORT(index) (1U << (index))

/* For OpDef.tuned: one of the loops of tensor/loops.h, over one input or over two that are broadcast together. A map is
 * given the attributes alpha and beta. */
#define TUNED_MAP(map) (&(const TunedKernel){NULL, tuned_map, map, PORT(0)})
#define TUNED_ZIP(zip) (&(const TunedKernel){tuned_two_floats, tuned_zip, zip, PORT(0) | PORT(1)})
bool tuned_map(OpCall *call, const TunedKernel *kernel);
bool tuned_zip(OpCall *call, const TunedKernel *kernel);
bool tuned_two_floats(const OpCall *call);

/* Each of these reads the `params` that its operator's shape rule leaves. */
extern const TunedKernel tuned_power, tuned_clip, tuned_gelu;
extern const TunedKernel tuned_transpose, tuned_cast;
extern const TunedKernel tuned_half_product, tuned_n_bits;
extern const TunedKernel tuned_quantize, tuned_dequantize, tuned_dynamic_quantize;
extern const TunedKernel tuned_qlinear_map, tuned_qlinear_add, tuned_qlinear_multiply;
extern const TunedKernel tuned_byte_product, tuned_byte_gemm, tuned_dynamic_product, tuned_byte_conv;
extern const TunedKernel tuned_max_pool, tuned_average_pool;
extern const TunedKernel tuned_softmax, tuned_row_sum, tuned_row_mean, tuned_row_max, tuned_plane_mean, tuned_plane_max,
    tuned_layer_norm, tuned_rms_norm, tuned_group_norm, tuned_batch_norm;

bool tuned_applies(const TunedKernel *kernel, const OpCall *call, bool widened);
bool tuned_run(const TunedKernel *kernel, OpCall *call);

static inline bool tuned_is_float(DType dtype) {
    return dtype == DT_FLOAT || dtype_is_half(dtype);
}

/* Whether every input that is present is such a tensor, with elements. */
bool tuned_all_floats(const OpCall *call);
/* Makes output 0 over the memory of one of the first `inputs` inputs, if one has its size and no other holder. */
Tensor *tuned_output(OpCall *call, size_t inputs);
/* quantize_output, for a generic kernel that has its output. */
bool tuned_quantizes_doubles(const OpCall *call);
bool tuned_quantize_doubles(OpCall *call, const Tensor *reals, size_t scale_port);
/* DynamicQuantizeLinear of input 0, which has floats. */
bool tuned_quantize_dynamically(OpCall *call, Tensor *y, double *scale, double *zero_point);

typedef struct {
    const Convolution *conv;
    const Tensor *x, *weight, *bias;
    Tensor *y;
} ConvJob;

bool tuned_convolution_applies(const ConvJob *job);
bool tuned_convolution(const ConvJob *job, Error *error);
/* Of 8-bit integers, into int32 and without a bias. The weight has one zero point, or one for each filter, in int32. */
bool tuned_byte_convolution(const ConvJob *job, int32_t x_zero_point, const Tensor *zero_points, Error *error);
/* Whether tuned_depthwise can slide this window. That takes floats, and one filter for each channel. */
bool tuned_planes_fit(const Window *window);
bool tuned_depthwise(const ConvJob *job, Error *error);
/* The same for tuned_byte_convolution, where the sums are small enough to be exact in float. */
bool tuned_byte_depthwise(const ConvJob *job, int32_t x_zero_point, const Tensor *zero_points, Error *error);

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
