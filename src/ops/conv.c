/* Conv and ConvTranspose. */
#include <inttypes.h>

#include "base/parallel.h"
#include "ops/element.h"
#include "ops/linear.h"
#include "ops/range_rule.h"
#include "ops/tuned/tuned.h"
#include "tensor/sum.h"

static bool read_group(OpCall *call, size_t weight, Convolution *conv) {
    conv->group = op_int(call, "group", 1);
    if (conv->group < 1 || conv->group > INT32_MAX)
        return op_fail(call, "the attribute group is %" PRId64 ", but must lie in 1 to %d", conv->group, INT32_MAX);
    Size first = op_dim(call, weight, 0);
    return !size_is_const(first) || first % conv->group == 0 ||
           op_fail_input(call, weight, "is %s, whose first size is no multiple of group, which is %" PRId64,
                         type_text(call->in[weight].type).text, conv->group);
}

static bool finish_shape(OpCall *call, size_t input, size_t bias, const Convolution *conv, Size channels) {
    return op_expect_rank(call, bias, 1, 1) && op_expect_dim(call, bias, 0, channels) &&
           window_set_shape(call, 0, &conv->window, op_dim(call, input, 0), channels);
}

/* ---- Conv ---- */

bool conv_shape(OpCall *call, size_t input, size_t weight, size_t bias, Convolution *conv) {
    if (!window_parse(call, input, weight, &conv->window) || !read_group(call, weight, conv)) return false;
    Size channels = size_mul(op_dim(call, weight, 1), conv->group);
    if (size_surely_differ(op_dim(call, input, 1), channels))
        return op_fail_input(call, input, "is %s, with %s channels, but a weight of %s with group %" PRId64 " takes %s",
                             type_text(call->in[input].type).text, size_text(op_dim(call, input, 1)).text,
                             type_text(call->in[weight].type).text, conv->group, size_text(channels).text);
    return finish_shape(call, input, bias, conv, op_dim(call, weight, 0));
}

/* Where a tap lands among `sizes`, starting from the flat position `from` among `from_sizes`; or -1 in the padding. */
static int64_t tap_position(const Window *window, const int64_t *tap, int64_t from, const int64_t *from_sizes,
                            const int64_t *sizes, int rank) {
    int64_t position = 0, step = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        int64_t at = from % from_sizes[axis] * window->stride[axis] - window->pad_begin[axis] +
                     tap[axis] * window->dilation[axis];
        if (at < 0 || at >= sizes[axis]) return -1;
        position += at * step;
        step *= sizes[axis];
        from /= from_sizes[axis];
    }
    return position;
}

static void convolve_elements(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const ConvJob *job = context;
    const Window *window = &job->conv->window;
    DType dtype = job->y->dtype;
    int64_t inputs = dims_product(window->input, 0, window->rank),
            outputs = dims_product(window->output, 0, window->rank);
    int64_t taps = dims_product(window->kernel, 0, window->rank), maps = job->y->dims[1],
            channels = job->weight->dims[1];
    for (int64_t at = begin; at < end; at++) {
        int64_t map = at / outputs % maps, group = at / outputs / (maps / job->conv->group), tap[MAX_SPATIAL] = {0};
        Sum sum = job->bias ? sum_load(dtype, job->bias->data, map) : (Sum){0};
        for (int64_t t = 0; t < taps; t++, index_next(window->rank, window->kernel, tap)) {
            int64_t from = tap_position(window, tap, at % outputs, window->output, window->input, window->rank);
            for (int64_t c = 0; c < channels; c++) {
                Sum x = from < 0 ? (Sum){0} : sum_load(dtype, job->x->data, (group * channels + c) * inputs + from);
                sum = sum_add_product(sum, x, sum_load(dtype, job->weight->data, (map * channels + c) * taps + t));
            }
        }
        sum_store(dtype, job->y->data, at, sum);
    }
}

bool convolve(const Convolution *conv, const Tensor *x, const Tensor *weight, const Tensor *bias, Tensor *y,
              Error *error) {
    ConvJob job = {conv, x, weight, bias, y};
    if (!y->count) return true;
    if (tuned_convolution_applies(&job)) return tuned_convolution(&job, error);
    return parallel_for((int64_t)y->count, parallel_grain((int64_t)weight->count / y->dims[1]), convolve_elements, &job,
                        error);
}

static bool forward_shape(OpCall *call) {
    return conv_shape(call, 0, 1, 2, call->params);
}

static bool forward_kernel(OpCall *call) {
    return convolve(call->params, op_in(call, 0), op_in(call, 1), op_in(call, 2), op_out(call, 0), call->error);
}

/* ---- ConvTranspose: a matrix product gives what each input adds through each tap, which is then spread out ---- */

static bool transposed_shape(OpCall *call) {
    Convolution *conv = call->params;
    return window_parse_transposed(call, 0, 1, &conv->window) && read_group(call, 1, conv) &&
           op_expect_dim(call, 0, 1, op_dim(call, 1, 0)) &&
           finish_shape(call, 0, 2, conv, size_mul(op_dim(call, 1, 1), conv->group));
}

typedef struct {
    ConvJob job;
    const Tensor *shares; /* [maps of one group, taps, input positions] */
    int64_t first_plane;
} Spreading;

/* `dtype` is a constant wherever this is inlined. */
__attribute__((always_inline)) static inline void add_spaced(DType dtype, void *y, int64_t to, int64_t stride,
                                                             const void *shares, int64_t from, int64_t count) {
    for (int64_t i = 0; i < count; i++, to += stride)
        sum_store(dtype, y, to, sum_add(sum_load(dtype, y, to), sum_load(dtype, shares, from + i)));
}

static void spread_tap(const Spreading *spreading, const int64_t *tap, int64_t from, int64_t to) {
    const Window *window = &spreading->job.conv->window;
    Tensor *y = spreading->job.y;
    int last = window->rank - 1;
    int64_t width = window->input[last], lines = dims_product(window->input, 0, last), stride = window->stride[last];
    int64_t start = tap[last] * window->dilation[last] - window->pad_begin[last];
    int64_t first = start < 0 ? (stride - 1 - start) / stride : 0;
    int64_t count = MIN(width, (window->output[last] - start + stride - 1) / stride) - first;
    for (int64_t line = 0; line < lines; line++) {
        int64_t target = tap_position(window, tap, line, window->input, window->output, last);
        if (target < 0) continue;
        int64_t at = to + target * window->output[last] + start + first * stride, share = from + line * width + first;
        if (y->dtype == DT_FLOAT)
            add_spaced(DT_FLOAT, y->data, at, stride, spreading->shares->data, share, count);
        else
            add_spaced(DT_DOUBLE, y->data, at, stride, spreading->shares->data, share, count);
    }
}

static void spread_maps(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const Spreading *spreading = context;
    const Window *window = &spreading->job.conv->window;
    const Tensor *bias = spreading->job.bias;
    Tensor *y = spreading->job.y;
    int64_t outputs = dims_product(y->dims, 2, y->rank), taps = spreading->shares->dims[1];
    for (int64_t map = begin; map < end; map++) {
        int64_t plane = spreading->first_plane + map, tap[MAX_SPATIAL] = {0};
        Sum start = bias ? sum_load(y->dtype, bias->data, plane % y->dims[1]) : (Sum){0};
        for (int64_t i = 0; i < outputs; i++) sum_store(y->dtype, y->data, plane * outputs + i, start);
        for (int64_t t = 0; t < taps; t++, index_next(window->rank, window->kernel, tap))
            spread_tap(spreading, tap, (map * taps + t) * spreading->shares->dims[2], plane * outputs);
    }
}

static bool transposed_kernel(OpCall *call) {
    const Convolution *conv = call->params;
    const Tensor *x = op_in(call, 0), *weight = op_in(call, 1);
    int64_t maps = weight->dims[1], taps = dims_product(weight->dims, 2, weight->rank);
    int64_t inputs = dims_product(x->dims, 2, x->rank), channels = x->dims[1] / conv->group,
            size = (int64_t)dtype_size(x->dtype);
    Tensor *shares = op_keep(call, tensor_new(x->dtype, 3, (int64_t[]){maps, taps, inputs}, call->error));
    if (!shares) return false;
    for (int64_t group = 0; group < x->dims[0] * conv->group; group++) {
        Matrix a = {(const char *)weight->data + group % conv->group * channels * maps * taps * size, 1, maps * taps};
        Matrix b = {(const char *)x->data + group * channels * inputs * size, inputs, 1};
        Spreading spreading = {{conv, x, weight, op_in(call, 2), op_out(call, 0)}, shares, group * maps};
        if (!matmul(&(Matmul){x->dtype, maps * taps, inputs, channels, a, b, shares->data, inputs}, call->error) ||
            !parallel_for(maps, parallel_grain(taps * inputs), spread_maps, &spreading, call->error))
            return false;
    }
    return true;
}

static double transposed_arithmetic(const OpCall *call) {
    const Type *x = call->in[0].type, *weight = call->in[1].type;
    double count = 2;
    for (int axis = 0; axis < x->rank; axis++) count *= (double)x->dims[axis] * (axis ? (double)weight->dims[axis] : 1);
    return count;
}

/* ---- For proofs ---- */

static Term conv_element(const Element *element) {
    Terms *terms = element->terms;
    const OpCall *call = element->call;
    const Convolution *conv = call->params;
    const Window *window = &conv->window;
    DType dtype = element_dtype(element, 0);
    Position at = element_position(element), tap = {{element->at[1], term_open_sum(terms, op_dim(call, 1, 1))}};
    Term group = index_of_size(terms, 0), within = 0;
    if (conv->group > 1)
        index_divide(terms, at.on[1], size_exact_div(op_dim(call, 1, 0), conv->group), &group, &within);
    at.on[1] = index_plus(terms, tap.on[1], group, op_dim(call, 1, 1));
    bool padded[MAX_RANK] = {0};
    for (int axis = 0; axis < window->rank; axis++) {
        Term start = index_map(terms, at.on[axis + 2], window->stride[axis], size_sub(0, window->pad_begin[axis]));
        tap.on[axis + 2] = term_open_sum(terms, window->kernel[axis]);
        at.on[axis + 2] = index_plus(terms, start, tap.on[axis + 2], window->dilation[axis]);
        padded[axis + 2] = window->pad_begin[axis] != 0 || window->pad_end[axis] != 0;
    }
    Term x = element_or_fill(element, at.on, padded, term_of_real(terms, dtype, 0));
    Term sum = term_multiply(terms, dtype, x, element->input(element, 1, tap.on));
    for (int axis = 0; axis <= window->rank; axis++) sum = term_sum(terms, dtype, sum);
    return op_has(call, 2) ? term_add(terms, dtype, sum, element->input(element, 2, element->at + 1)) : sum;
}

static bool conv_needs(OpCall *call, Needs *needs) {
    const Convolution *conv = call->params;
    need(needs, NEED_EQUAL, op_dim(call, 0, 1), size_mul(op_dim(call, 1, 1), conv->group));
    if (op_has(call, 2)) need(needs, NEED_EQUAL, op_dim(call, 2, 0), op_dim(call, 1, 0));
    for (int axis = 0; axis < conv->window.rank; axis++) need(needs, NEED_AT_MOST, 1, conv->window.output[axis]);
    return type_is_concrete(call->in[1].type);
}

/* ---- Ranges ---- */

static Range with_bias(RangeCall *rule, const Contraction *product) {
    return range_add_loosely(range_contraction(rule, product), range_in(rule, 2), range_dtype_in(rule, 0));
}

Range conv_range(RangeCall *rule) {
    Range taps = range_of_dims(rule, 1, 1, op_rank(rule->call, 1));
    return with_bias(rule, &(Contraction){0, 1, taps, .by_lanes = true, LANES_BY_FIRST_AXIS, .padded = true});
}

static void range_forward(RangeCall *rule) {
    range_out(rule, 0, conv_range(rule));
}

static void range_transposed(RangeCall *rule) {
    Range taps = range_multiply(range_of_dim(rule, 1, 0), range_of_dims(rule, 1, 2, op_rank(rule->call, 1)));
    range_out(rule, 0, with_bias(rule, &(Contraction){0, 1, range_whole(0, taps.high), .padded = true}));
}

static const OpDef ops[] = {
    {.name = "Conv",
     .summary = "Slides each filter of W over X, in groups of channels, and adds the bias.",
     .signature = "versions 1 11 22; in X:T, W:T, B?:T; out Y:T; attr " AUTO_PAD_ATTRIBUTE ", dilations?:ints, "
                  "group:int=1, kernel_shape?:ints, pads?:ints, strides?:ints; T = floats, bfloat16@22;"
                  "is convolves; role W:weight, B:bias;",
     .op_class = CLASS_LINEAR,
     .kernel_flags = OP_IN_FLOAT_OR_DOUBLE | OP_READS_UNALIGNED,
     .shape = forward_shape,
     .kernel = forward_kernel,
     .params_size = sizeof(Convolution),
     .arithmetic = conv_arithmetic,
     .element = ELEMENT_RULE(conv_element, conv_needs),
     .range = range_forward},
    {.name = "ConvTranspose",
     .summary = "The reverse of Conv: each input element adds a scaled filter to the output.",
     .signature = "versions 1 11 22; in X:T, W:T, B?:T; out Y:T; attr " AUTO_PAD_ATTRIBUTE ", dilations?:ints, "
                  "group:int=1, kernel_shape?:ints, output_padding?:ints, output_shape?:ints, pads?:ints, "
                  "strides?:ints; T = floats, bfloat16@22;"
                  "role W:weight, B:bias;",
     .op_class = CLASS_LINEAR,
     .kernel_flags = OP_IN_FLOAT_OR_DOUBLE | OP_READS_UNALIGNED,
     .shape = transposed_shape,
     .kernel = transposed_kernel,
     .params_size = sizeof(Convolution),
     .arithmetic = transposed_arithmetic,
     .range = range_transposed},
};

OP_FAMILY(conv, "", ops);
