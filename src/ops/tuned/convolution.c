/* Convolution as a matrix product of the filters with the input's patches, which are gathered block by block. */
#include <string.h>

#include "ops/tuned/tuned.h"
#include "tensor/byte_matmul.h"
#include "tensor/simd.h"

enum { AXES = 3 };

typedef struct {
    WindowAxis depth, height, width;
    int64_t group, channels, plane; /* the channels of one group, and the elements of each */
    int64_t size;
    const char *x;
    uint8_t padding; /* what each byte of it reads as */
} Patches;

static bool is_pointwise(WindowAxis axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.output == axis.input;
}

/* The inputs that one tap reads along a line of outputs. `size` is a constant wherever this is inlined. */
__attribute__((always_inline)) static inline void copy_line(char *to, const char *from, int64_t count, int64_t stride,
                                                            int64_t size) {
    if (stride == 1)
        memcpy(to, from, (size_t)(count * size));
    else
        for (int64_t i = 0; i < count; i++) memcpy(to + i * size, from + i * stride * size, (size_t)size);
}

/* One tap of several channels, each to a row that has been filled with padding. What the tap reads is worked out once
 * for all. */
typedef struct {
    int64_t z, y, x; /* where output 0 reads */
    const char *from;
    char *to;
    int64_t channels, to_step;
} Tap;

static void gather_tap(const Patches *patches, const Tap *tap, int64_t column, int64_t columns) {
    const WindowAxis *depth = &patches->depth, *height = &patches->height, *width = &patches->width;
    int64_t size = patches->size, stride = width->stride;
    int64_t first = tap->x < 0 ? (stride - 1 - tap->x) / stride : 0;
    int64_t end = MIN((width->input - tap->x + stride - 1) / stride, width->output);
    int64_t line = column / width->output, oz = line / height->output, oy = line % height->output;
    for (int64_t start = line * width->output - column; start < columns; start += width->output) {
        int64_t z = tap->z + oz * depth->stride, y = tap->y + oy * height->stride;
        int64_t low = MAX(first, -start), high = MIN(end, columns - start);
        if (++oy == height->output) oy = 0, oz++;
        if (z < 0 || z >= depth->input || y < 0 || y >= height->input || low >= high) continue;
        for (int64_t c = 0; c < tap->channels; c++) {
            const char *from =
                tap->from +
                (c * patches->plane + (z * height->input + y) * width->input + tap->x + low * stride) * size;
            char *to = tap->to + (c * tap->to_step + start + low) * size;
            if (size == sizeof(float))
                copy_line(to, from, high - low, stride, sizeof(float));
            else if (size == 1)
                copy_line(to, from, high - low, stride, 1);
            else
                copy_line(to, from, high - low, stride, sizeof(double));
        }
    }
}

/* `x` is the first plane of a group. */
static void gather_patches(const Patches *patches, const char *x, Block block, void *to, int64_t step) {
    const WindowAxis *depth = &patches->depth, *height = &patches->height, *width = &patches->width;
    int64_t taps = depth->kernel * height->kernel * width->kernel;
    memset(to, patches->padding, (size_t)(block.rows * step * patches->size));
    for (int64_t row = 0; row < MIN(block.rows, taps); row++) {
        int64_t channel = (block.row + row) / taps, at = (block.row + row) % taps, line = at / width->kernel;
        Tap tap = {.z = line / height->kernel * depth->dilation - depth->pad,
                   .y = line % height->kernel * height->dilation - height->pad,
                   .x = at % width->kernel * width->dilation - width->pad,
                   .from = x + channel * patches->plane * patches->size,
                   .to = (char *)to + row * step * patches->size,
                   .channels = (block.rows - row + taps - 1) / taps,
                   .to_step = taps * step};
        gather_tap(patches, &tap, block.column, block.columns);
    }
}

static Patches patches_of(const ConvJob *job) {
    const Window *window = &job->conv->window;
    const Tensor *x = job->x;
    return (Patches){window_axis(window, 3),        window_axis(window, 2),
                     window_axis(window, 1),        job->conv->group,
                     job->weight->dims[1],          dims_product(x->dims, 2, x->rank),
                     (int64_t)dtype_size(x->dtype), x->data};
}

static bool needs_gathering(const Patches *patches) {
    return !is_pointwise(patches->depth) || !is_pointwise(patches->height) || !is_pointwise(patches->width);
}

static bool is_depthwise(const ConvJob *job) {
    return job->weight->dims[1] == 1 && job->weight->dims[0] == job->conv->group &&
           tuned_planes_fit(&job->conv->window);
}

/* ---- Floats ---- */

static void gather_floats(const void *context, const Matmul *product, Block block, void *to, int64_t step) {
    gather_patches(context, product->b.data, block, to, step);
}

static void locate_group(const void *context, int64_t index, Matmul *product) {
    const Patches *patches = context;
    int64_t first_map = index % patches->group * product->m;
    product->a.data = (const char *)product->a.data + first_map * product->k * patches->size;
    product->b.data = (const char *)product->b.data + index * patches->channels * patches->plane * patches->size;
    product->c = (char *)product->c + index * product->m * product->n * patches->size;
    if (product->row_bias) product->row_bias = (const char *)product->row_bias + first_map * patches->size;
}

bool tuned_convolution_applies(const ConvJob *job) {
    return simd_level() != SIMD_GENERIC && job->conv->window.rank <= AXES && job->x->count > 0;
}

bool tuned_convolution(const ConvJob *job, Error *error) {
    const Window *window = &job->conv->window;
    const Tensor *x = job->x, *weight = job->weight;
    if (x->dtype == DT_FLOAT && is_depthwise(job)) return tuned_depthwise(job, error);
    Patches patches = patches_of(job);
    int64_t n = dims_product(window->output, 0, window->rank), k = dims_product(weight->dims, 1, weight->rank);
    MatmulBatch batch = {.first = {x->dtype,
                                   weight->dims[0] / patches.group,
                                   n,
                                   k,
                                   {weight->data, k, 1},
                                   {x->data, n, 1},
                                   job->y->data,
                                   n,
                                   .row_bias = job->bias ? job->bias->data : NULL},
                         .count = x->dims[0] * patches.group,
                         .locate = locate_group,
                         .gather = needs_gathering(&patches) ? gather_floats : NULL,
                         .context = &patches};
    return matmul_batch(&batch, error);
}

/* ---- Bytes ---- */

static void gather_bytes(const void *context, int64_t group, Block block, void *to, int64_t step) {
    const Patches *patches = context;
    gather_patches(patches, patches->x + group * patches->channels * patches->plane, block, to, step);
}

static void locate_bytes(const void *context, int64_t index, int64_t *filters, int64_t *group) {
    *filters = index % ((const Patches *)context)->group;
    *group = index;
}

bool tuned_byte_convolution(const ConvJob *job, int32_t x_zero_point, const Tensor *zero_points, Error *error) {
    /* A float holds a sum of this many products exactly. */
    enum { MOST_TAPS = (1 << 24) / (UINT8_MAX * UINT8_MAX) };
    const Tensor *x = job->x, *weight = job->weight;
    int64_t k = dims_product(weight->dims, 1, weight->rank);
    if (k <= MOST_TAPS && is_depthwise(job)) return tuned_byte_depthwise(job, x_zero_point, zero_points, error);
    Patches patches = patches_of(job);
    patches.padding = (uint8_t)x_zero_point;
    ByteMatmul product = {.m = weight->dims[0] / patches.group,
                          .n = dims_product(job->y->dims, 2, job->y->rank),
                          .k = k,
                          .count = x->dims[0] * patches.group,
                          .a = {weight->dtype, weight->data, zero_points->data, zero_points->count > 1},
                          .b = {x->dtype, x->data, &x_zero_point, 0},
                          .a_rows = weight->dims[0],
                          .c = job->y->data,
                          .locate = locate_bytes,
                          .gather = needs_gathering(&patches) ? gather_bytes : NULL,
                          .context = &patches};
    return byte_matmul(&product, error);
}
