#include "ops/window.h"

#include <inttypes.h>

typedef enum { PAD_NOTSET, PAD_SAME_UPPER, PAD_SAME_LOWER, PAD_VALID } AutoPad;

/* With this bound, no sum or product of a few attributes overflows. */
static const int64_t LARGEST_ITEM = INT32_MAX;

/* Reads an attribute with `each` items for every spatial axis. Where it is absent or empty, they are `otherwise`. */
static bool read_axes(OpCall *call, const char *name, int rank, int each, int64_t least, int64_t otherwise,
                      int64_t *items) {
    const Attr *attr = op_attr(call, name);
    bool given = attr && attr->count;
    if (given && attr->count != (uint32_t)(rank * each))
        return op_fail(call, "the attribute %s has %u items, but %d spatial %s need%s %d", name, attr->count, rank,
                       rank == 1 ? "axis" : "axes", rank == 1 ? "s" : "", rank * each);
    for (int i = 0; i < rank * each; i++) {
        items[i] = given ? attr->ints[i] : otherwise;
        if (given && (items[i] < least || items[i] > LARGEST_ITEM))
            return op_fail(call,
                           "the attribute %s holds %" PRId64 ", but its items must lie in %" PRId64 " to %" PRId64,
                           name, items[i], least, LARGEST_ITEM);
    }
    return true;
}

static bool find_rank(OpCall *call, const Type *input, size_t weight, Window *window) {
    int rank = input->kind == TYPE_TENSOR ? input->rank : RANK_UNKNOWN;
    if (rank != RANK_UNKNOWN && rank < 3)
        return op_fail_input(call, 0, "is %s, of rank %d, but needs a batch, channels and at least one spatial axis",
                             type_text(input).text, rank);
    if (!op_expect_rank(call, weight, rank == RANK_UNKNOWN ? 3 : rank, rank == RANK_UNKNOWN ? MAX_RANK : rank))
        return false;
    if (rank == RANK_UNKNOWN) rank = op_rank(call, weight);
    const Attr *kernel = op_attr(call, "kernel_shape");
    if (rank == RANK_UNKNOWN && kernel && kernel->count && kernel->count <= MAX_SPATIAL) rank = (int)kernel->count + 2;
    window->rank = rank == RANK_UNKNOWN ? RANK_UNKNOWN : rank - 2;
    for (int axis = 0; axis < window->rank; axis++)
        window->input[axis] = input->rank == rank ? input->dims[axis + 2] : SIZE_UNKNOWN;
    return true;
}

static bool read_kernel(OpCall *call, size_t weight, Window *window) {
    if (!read_axes(call, "kernel_shape", window->rank, 1, 1, SIZE_UNKNOWN, window->kernel)) return false;
    for (int axis = 0; axis < window->rank; axis++) {
        Size written = window->kernel[axis], found = op_dim(call, weight, axis + 2);
        if (written == SIZE_UNKNOWN && weight == SIZE_MAX) return op_fail(call, "the attribute kernel_shape is empty");
        if (size_surely_differ(written, found))
            return op_fail_input(call, weight, "is %s, but kernel_shape gives size %" PRId64 " on axis %d",
                                 type_text(call->in[weight].type).text, written, axis + 2);
        if (found == 0) return op_fail_input(call, weight, "has size 0 on axis %d, so the kernel is empty", axis + 2);
        if (written == SIZE_UNKNOWN) window->kernel[axis] = found;
    }
    return true;
}

/* ONNX forbids them together. In a pool, onnxruntime lets auto_pad win. */
static bool check_pads_beside_auto_pad(OpCall *call, size_t weight) {
    const Attr *pads = op_attr(call, "pads");
    if (!pads || !pads->count) return true;
    if (weight != SIZE_MAX) return op_fail(call, "has both pads and auto_pad, but may have only one; remove pads");
    op_tolerate(call, "it has both pads and auto_pad");
    return true;
}

static bool read_window(OpCall *call, const Type *input, size_t weight, Window *window, int *auto_pad) {
    const char *written = op_string(call, "auto_pad", "");
    *auto_pad = PAD_NOTSET;
    if (*written && !op_choice(call, "auto_pad", auto_pad)) return false;
    if (*auto_pad != PAD_NOTSET && !check_pads_beside_auto_pad(call, weight)) return false;
    if (!find_rank(call, input, weight, window)) return false;
    int rank = window->rank;
    if (rank == RANK_UNKNOWN) return true;
    int64_t pads[2 * MAX_SPATIAL] = {0};
    if (!read_kernel(call, weight, window) || !read_axes(call, "strides", rank, 1, 1, 1, window->stride) ||
        !read_axes(call, "dilations", rank, 1, 1, 1, window->dilation) || !read_axes(call, "pads", rank, 2, 0, 0, pads))
        return false;
    for (int axis = 0; axis < rank; axis++) {
        window->pad_begin[axis] = *auto_pad == PAD_NOTSET ? pads[axis] : 0;
        window->pad_end[axis] = *auto_pad == PAD_NOTSET ? pads[rank + axis] : 0;
    }
    return true;
}

static Size extent_of(const Window *window, int axis) {
    return size_add(size_mul(size_sub(window->kernel[axis], 1), window->dilation[axis]), 1);
}

/* The odd element of padding goes to the end for SAME_UPPER, and otherwise to the beginning. */
static void split_padding(Window *window, int axis, Size total, int auto_pad) {
    Size half = size_floor_div(total, 2);
    window->pad_begin[axis] = auto_pad == PAD_SAME_UPPER ? half : size_sub(total, half);
    window->pad_end[axis] = size_sub(total, window->pad_begin[axis]);
}

static bool slide(OpCall *call, Window *window, int axis, int auto_pad) {
    Size input = window->input[axis], extent = extent_of(window, axis), *output = &window->output[axis];
    int64_t stride = window->stride[axis];
    if (auto_pad == PAD_SAME_UPPER || auto_pad == PAD_SAME_LOWER) {
        if (input == 0 && call->evaluating) op_undefined(call, "runtimes differ on auto_pad for an empty image");
        *output = size_ceil_div(input, stride);
        Size needed = size_add(size_mul(size_sub(*output, 1), stride), extent);
        split_padding(window, axis, size_max(size_sub(needed, input), 0), auto_pad);
        return true;
    }
    Size padded = size_add(input, window->pad_begin[axis] + window->pad_end[axis]);
    Size room = size_sub(padded, extent);
    if (!op_int(call, "ceil_mode", 0)) {
        *output = size_add(size_floor_div(room, stride), 1);
    } else {
        /* A window that would start in the padding at the end is left out. onnx's inference counts it before opset 22.
         */
        bool counted = call->context && call->context->as_checker && call->opset < 22;
        Size starts_inside = size_ceil_div(size_add(input, window->pad_begin[axis]), stride);
        *output = size_add(size_ceil_div(room, stride), 1);
        if (!counted && !size_surely_at_most(size_add(window->pad_end[axis], stride), extent))
            *output = size_max(size_sub(*output, 1), size_min(*output, starts_inside));
    }
    if (!size_is_const(*output) || *output > 0 || (*output == 0 && input == 0)) return true;
    return op_fail_input(call, 0, "has size %s on axis %d, %s with padding, which is less than the window's %s",
                         size_text(input).text, axis + 2, size_text(padded).text, size_text(extent).text);
}

bool window_parse_shape(OpCall *call, const Type *input, size_t weight, Window *window) {
    int auto_pad;
    if (!read_window(call, input, weight, window, &auto_pad)) return false;
    for (int axis = 0; axis < window->rank; axis++)
        if (!slide(call, window, axis, auto_pad)) return false;
    return true;
}

bool window_parse(OpCall *call, size_t input, size_t weight, Window *window) {
    return window_parse_shape(call, call->in[input].type, weight, window);
}

/* Exporters write output_shape with or without the batch and the channels. */
static bool read_output_shape(OpCall *call, int rank, int64_t *sizes) {
    const Attr *attr = op_attr(call, "output_shape");
    int64_t items[MAX_RANK];
    int skipped = attr && attr->count == (uint32_t)rank + 2 ? 2 : 0;
    if (!read_axes(call, "output_shape", rank + skipped, 1, 0, SIZE_UNKNOWN, items)) return false;
    for (int axis = 0; axis < rank; axis++) sizes[axis] = items[axis + skipped];
    return true;
}

bool window_parse_transposed(OpCall *call, size_t input, size_t weight, Window *window) {
    int auto_pad;
    int64_t extra[MAX_SPATIAL];
    if (!read_window(call, call->in[input].type, weight, window, &auto_pad)) return false;
    if (window->rank == RANK_UNKNOWN) return true;
    if (!read_axes(call, "output_padding", window->rank, 1, 0, 0, extra) ||
        !read_output_shape(call, window->rank, window->output))
        return false;
    for (int axis = 0; axis < window->rank; axis++) {
        Size *output = &window->output[axis];
        Size spread = size_mul(size_sub(window->input[axis], 1), window->stride[axis]);
        Size full = size_add(spread, size_add(extent_of(window, axis), extra[axis]));
        if (*output == SIZE_UNKNOWN && (auto_pad == PAD_NOTSET || auto_pad == PAD_VALID)) {
            *output = size_sub(full, window->pad_begin[axis] + window->pad_end[axis]);
            continue;
        }
        if (*output == SIZE_UNKNOWN) *output = size_mul(window->input[axis], window->stride[axis]);
        split_padding(window, axis, size_max(size_sub(full, *output), 0), auto_pad);
    }
    return true;
}

bool window_set_shape(OpCall *call, size_t port, const Window *window, Size batch, Size channels) {
    if (window->rank == RANK_UNKNOWN) return true;
    Size dims[MAX_RANK] = {batch, channels};
    for (int axis = 0; axis < window->rank; axis++) dims[axis + 2] = window->output[axis];
    return op_set_shape(call, port, window->rank + 2, dims);
}

void window_taps(const Window *window, int axis, int64_t o, int64_t *first, int64_t *end) {
    int64_t start = o * window->stride[axis] - window->pad_begin[axis], dilation = window->dilation[axis];
    int64_t room = window->input[axis] - start;
    *end = room > 0 ? MIN((room + dilation - 1) / dilation, window->kernel[axis]) : 0;
    *first = start < 0 ? MIN((dilation - 1 - start) / dilation, *end) : 0;
}
