/* Col2Im adds up sliding blocks into the image that they were cut from. */
#include "ops/layout/layout.h"
#include "ops/window.h"

/* Reads `count` numbers that are at least `least`, which is also what they are when the attribute is absent. */
static bool read_numbers(OpCall *call, const char *name, int count, int64_t least, int64_t *numbers) {
    OpInts list = op_ints(call, SIZE_MAX, name);
    bool valid = !list.count || list.count == count;
    for (int i = 0; valid && i < count; i++) {
        numbers[i] = list.count ? list.items[i] : least;
        valid = numbers[i] >= least && numbers[i] <= INT32_MAX;
    }
    return valid || op_fail(call, "%s is %s, but must be %d numbers from %" PRId64 " to %d", name,
                            layout_list_text(list).text, count, least, INT32_MAX);
}

static bool read_window(OpCall *call, OpInts image, OpInts block, Window *window) {
    int rank = window->rank = (int)image.count;
    int64_t pads[2 * MAX_SPATIAL];
    if (!read_numbers(call, "strides", rank, 1, window->stride) || !read_numbers(call, "pads", 2 * rank, 0, pads) ||
        !read_numbers(call, "dilations", rank, 1, window->dilation))
        return false;
    for (int axis = 0; axis < rank; axis++) {
        window->input[axis] = image.items[axis];
        window->kernel[axis] = axis < block.count ? block.items[axis] : SIZE_UNKNOWN;
        window->pad_begin[axis] = pads[axis];
        Size reach = size_add(size_mul(size_sub(window->kernel[axis], 1), window->dilation[axis]), 1);
        Size room = size_sub(size_add(image.items[axis], pads[axis] + pads[rank + axis]), reach);
        if (size_surely_at_most(window->kernel[axis], 0) || size_surely_at_most(room, -1))
            return op_fail(call, "blocks of %s do not fit an image of %s", layout_list_text(block).text,
                           layout_list_text(image).text);
        window->output[axis] = size_add(size_floor_div(room, window->stride[axis]), 1);
    }
    return true;
}

static bool col2im_shape(OpCall *call) {
    Window *window = call->params;
    OpInts image, block;
    if (!op_expect_rank(call, 0, 3, 3) || !layout_sizes(call, 1, &image) || !layout_sizes(call, 2, &block))
        return false;
    if (image.count < 0) return true;
    if (!op_set_shape(call, 0, image.count + 2, NULL) || !op_expect_dim(call, 2, 0, image.count)) return false;
    if (!read_window(call, image, block, window)) return false;
    Size taps = 1, blocks = 1, dims[MAX_RANK] = {op_dim(call, 0, 0)};
    for (int axis = 0; axis < window->rank; axis++) {
        taps = size_mul(taps, window->kernel[axis]);
        blocks = size_mul(blocks, window->output[axis]);
        dims[axis + 2] = window->input[axis];
    }
    if (call->evaluating && !size_is_const(blocks)) return op_fail(call, "the image has too many blocks to count");
    if (size_surely_differ(size_mod(op_dim(call, 0, 1), taps), 0))
        return op_fail_input(call, 0, "is %s, but its size on axis 1 must be a multiple of %s, the elements of a block",
                             type_text(call->in[0].type).text, size_text(taps).text);
    dims[1] = size_floor_div(op_dim(call, 0, 1), taps);
    return op_expect_dim(call, 0, 2, blocks) && op_set_shape(call, 0, window->rank + 2, dims);
}

/* -1 in the padding. */
static int64_t pixel_of(const Window *window, const int64_t *tap, const int64_t *block) {
    int64_t pixel = 0;
    for (int axis = 0; axis < window->rank; axis++) {
        int64_t at = block[axis] * window->stride[axis] - window->pad_begin[axis] + tap[axis] * window->dilation[axis];
        if (at < 0 || at >= window->input[axis]) return -1;
        pixel = pixel * window->input[axis] + at;
    }
    return pixel;
}

static bool col2im_kernel(OpCall *call) {
    const Window *window = call->params;
    const Tensor *x = op_in(call, 0);
    Tensor *y = op_out(call, 0);
    if (y->dtype != DT_DOUBLE && y->dtype != DT_INT64)
        return fail_as(call->error, ERROR_UNSUPPORTED, "govsh cannot add up blocks of %s", dtype_name(y->dtype));
    layout_fill(y, 0, (int64_t)y->count, NULL);
    int64_t tap[MAX_SPATIAL] = {0}, block[MAX_SPATIAL] = {0}, plane = 0;
    for (size_t i = 0; i < x->count; i++) {
        int64_t pixel = pixel_of(window, tap, block);
        if (pixel >= 0 && y->dtype == DT_DOUBLE) ((double *)y->data)[plane + pixel] += ((const double *)x->data)[i];
        if (pixel >= 0 && y->dtype == DT_INT64) ((uint64_t *)y->data)[plane + pixel] += ((const uint64_t *)x->data)[i];
        if (!index_next(window->rank, window->output, block) && !index_next(window->rank, window->kernel, tap))
            plane += dims_product(y->dims, 2, y->rank);
    }
    return true;
}

static const OpDef ops[] = {
    {"Col2Im", "Adds columns of sliding blocks back into an image.",
     "versions 18; in input:T, image_shape:int64, block_shape:int64; out output:T;"
     "attr dilations?:ints, pads?:ints, strides?:ints; T = basic, bfloat16;"
     "role image_shape:shape, block_shape:count;",
     CLASS_IMAGE, OP_IN_DOUBLE | OP_IN_INT64, col2im_shape, col2im_kernel, sizeof(Window)},
};

OP_FAMILY(col2im, "", ops);
