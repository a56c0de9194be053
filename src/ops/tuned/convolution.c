/* Convolution as a matrix product of the filters with the input's patches, which are gathered block by block. */
#include <string.h>

#include "ops/tuned/tuned.h"
#include "tensor/simd.h"

enum { AXES = 3 };

typedef struct {
    WindowAxis depth, height, width;
    int64_t group, channels, plane; /* the channels of one group, and the elements of each */
    int64_t size;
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

/* One tap of several channels, each to a row that has been zeroed. What the tap reads is worked out once for all. */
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
            else
                copy_line(to, from, high - low, stride, sizeof(double));
        }
    }
}

static void gather_patches(const void *context, const Matmul *product, Block block, void *to, int64_t step) {
    const Patches *patches = context;
    const WindowAxis *depth = &patches->depth, *height = &patches->height, *width = &patches->width;
    int64_t taps = depth->kernel * height->kernel * width->kernel;
    memset(to, 0, (size_t)(block.rows * step * patches->size));
    for (int64_t row = 0; row < MIN(block.rows, taps); row++) {
        int64_t channel = (block.row + row) / taps, at = (block.row + row) % taps, line = at / width->kernel;
        Tap tap = {.z = line / height->kernel * depth->dilation - depth->pad,
                   .y = line % height->kernel * height->dilation - height->pad,
                   .x = at % width->kernel * width->dilation - width->pad,
                   .from = (const char *)product->b.data + channel * patches->plane * patches->size,
                   .to = (char *)to + row * step * patches->size,
                   .channels = (block.rows - row + taps - 1) / taps,
                   .to_step = taps * step};
        gather_tap(patches, &tap, block.column, block.columns);
    }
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
    bool depthwise = weight->dims[1] == 1 && weight->dims[0] == job->conv->group;
    if (depthwise && x->dtype == DT_FLOAT && tuned_planes_fit(window)) return tuned_depthwise(job, error);
    Patches patches = {window_axis(window, 3),
                       window_axis(window, 2),
                       window_axis(window, 1),
                       job->conv->group,
                       weight->dims[1],
                       dims_product(x->dims, 2, x->rank),
                       (int64_t)dtype_size(x->dtype)};
    int64_t n = dims_product(window->output, 0, window->rank), k = dims_product(weight->dims, 1, weight->rank);
    bool pointwise = is_pointwise(patches.depth) && is_pointwise(patches.height) && is_pointwise(patches.width);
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
                         .gather = pointwise ? NULL : gather_patches,
                         .context = &patches};
    return matmul_batch(&batch, error);
}
