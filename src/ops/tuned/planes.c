/* Windows that slide over one channel at a time: depthwise convolution and pooling, on up to two axes.
 *
 * A plane is first copied with its padding, and split by the remainders of its positions modulo the strides. In that
 * form each tap reads consecutive elements for consecutive outputs. */
#include <string.h>

#include "base/parallel.h"
#include "ops/tuned/tuned.h"
#include "tensor/quantized_loops.h"

enum { MOST_TAPS = 1024, MOST_STRIDE = 4, FREE_PADDING = 4096 };

typedef struct {
    WindowAxis height, width;
    int64_t rows, columns; /* of each part of the split plane */
    int64_t taps, room;
    int64_t offsets[MOST_TAPS];
    const Tensor *x; /* of floats; or of bytes, and then `y` is of int32 */
    float x_zero_point;
    const LooseFloat *weights, *bias;
    int64_t channels, weight_step;
    const float *divisors; /* NULL, or one for each output of a plane */
    float *y, *copies;     /* each thread has `room` there, and for bytes a plane more */
    int64_t copy_step;
} Planes;

static int64_t reach_of(WindowAxis axis) {
    return axis.output + (axis.kernel - 1) * axis.dilation / axis.stride;
}

/* Refuses windows that lie mostly in the padding, whose copy would be far larger than the plane. */
bool tuned_planes_fit(const Window *window) {
    if (window->rank > 2) return false;
    WindowAxis height = window_axis(window, 2), width = window_axis(window, 1);
    if (MAX(height.stride, width.stride) > MOST_STRIDE || (double)height.kernel * (double)width.kernel > MOST_TAPS)
        return false;
    double copied = (double)reach_of(height) * (double)reach_of(width) * (double)(height.stride * width.stride);
    return copied <= 4.0 * (double)(height.input * width.input) + FREE_PADDING;
}

/* Of a position in the padded plane. */
static int64_t offset_of(const Planes *planes, int64_t y, int64_t x) {
    int64_t down = planes->height.stride, across = planes->width.stride;
    return ((y % down * across + x % across) * planes->rows + y / down) * planes->columns + x / across;
}

/* A negative padding is not allowed, so every input lies at or after the start of the copy. */
static void copy_plane(const Planes *planes, const LooseFloat *from, float *copy) {
    WindowAxis height = planes->height, width = planes->width;
    int64_t rows = MIN(height.input, planes->rows * height.stride - height.pad);
    int64_t columns = MIN(width.input, planes->columns * width.stride - width.pad);
    for (int64_t first_row = 0; first_row < MIN(height.stride, rows); first_row++)
        for (int64_t first = 0; first < MIN(width.stride, columns); first++) {
            float *to = copy + offset_of(planes, first_row + height.pad, first + width.pad);
            for (int64_t y = first_row; y < rows; y += height.stride, to += planes->columns) {
                const LooseFloat *line = from + y * width.input;
                if (width.stride == 1)
                    memcpy(to, line, (size_t)columns * sizeof *to);
                else
                    for (int64_t x = first, i = 0; x < columns; x += width.stride) to[i++] = line[x];
            }
        }
}

static const LooseFloat *plane_at(const Planes *planes, int64_t plane, float *buffer) {
    int64_t count = planes->height.input * planes->width.input;
    const LooseFloat *x = floats_load(planes->x, plane * count, count, buffer);
    if (planes->x_zero_point != 0)
        float_loops()->zip[ZIP_SUBTRACT]((FloatRun){x, 1}, (FloatRun){&planes->x_zero_point, 0}, buffer, count);
    return x;
}

static void plane_range(const void *context, int64_t begin, int64_t end, int worker) {
    const Planes *planes = context;
    const FloatLoops *loops = float_loops();
    float *copy = planes->copies + worker * planes->copy_step, padding = planes->weights ? 0 : -INFINITY;
    int64_t outputs = planes->height.output * planes->width.output;
    for (int64_t i = 0; i < planes->room; i++) copy[i] = padding;
    Stencil stencil = {copy,         planes->columns, planes->height.output, planes->width.output,
                       planes->taps, planes->offsets};
    for (int64_t plane = begin; plane < end; plane++) {
        int64_t channel = plane % planes->channels;
        float *y = planes->y + plane * outputs;
        copy_plane(planes, plane_at(planes, plane, copy + planes->room), copy);
        stencil.weights = planes->weights ? planes->weights + channel * planes->weight_step : NULL;
        stencil.start = planes->bias ? planes->bias[channel] : padding;
        loops->stencil(&stencil, y);
        if (planes->divisors) loops->zip[ZIP_DIVIDE]((FloatRun){y, 1}, (FloatRun){planes->divisors, 1}, y, outputs);
        if (planes->x->dtype != DT_FLOAT) quantized_loops()->to_integers(y, outputs);
    }
}

/* The caller has set the weights, bias and divisors. */
static bool slide(Planes *planes, const Window *window, const Tensor *x, Tensor *y, Error *error) {
    WindowAxis height = planes->height = window_axis(window, 2), width = planes->width = window_axis(window, 1);
    planes->rows = reach_of(height);
    planes->columns = reach_of(width);
    planes->room = height.stride * width.stride * planes->rows * planes->columns + STENCIL_SLACK;
    planes->taps = height.kernel * width.kernel;
    for (int64_t tap = 0; tap < planes->taps; tap++)
        planes->offsets[tap] =
            offset_of(planes, tap / width.kernel * height.dilation, tap % width.kernel * width.dilation);
    planes->copy_step = planes->room + (x->dtype == DT_FLOAT ? 0 : height.input * width.input);
    Tensor *copies = tensor_new(DT_FLOAT, 2, (int64_t[]){parallel_threads(), planes->copy_step}, error);
    if (!copies) return false;
    planes->x = x;
    planes->y = y->data;
    planes->copies = copies->data;
    planes->channels = x->dims[1];
    bool ok = parallel_for(x->dims[0] * x->dims[1], MAX(parallel_grain(planes->room), 4), plane_range, planes, error);
    tensor_release(copies);
    return ok;
}

bool tuned_depthwise(const ConvJob *job, Error *error) {
    Planes planes = {.weights = job->weight->data,
                     .bias = job->bias ? job->bias->data : NULL,
                     .weight_step = (int64_t)job->weight->count / job->weight->dims[0]};
    return slide(&planes, &job->conv->window, job->x, job->y, error);
}

bool tuned_byte_depthwise(const ConvJob *job, int32_t x_zero_point, const Tensor *zero_points, Error *error) {
    Tensor *weight = tensor_cast(job->weight, DT_FLOAT, error);
    if (!weight) return false;
    float *centred = weight->data;
    int64_t taps = (int64_t)weight->count / weight->dims[0];
    for (int64_t filter = 0; filter < weight->dims[0]; filter++) {
        float zero_point = (float)((const int32_t *)zero_points->data)[zero_points->count > 1 ? filter : 0];
        for (int64_t tap = 0; tap < taps; tap++) centred[filter * taps + tap] -= zero_point;
    }
    Planes planes = {.x_zero_point = (float)x_zero_point, .weights = centred, .weight_step = taps};
    bool ok = slide(&planes, &job->conv->window, job->x, job->y, error);
    tensor_release(weight);
    return ok;
}

/* ---- Pools ---- */

/* The definition reports a window that covers only padding. Averages here count either no padding, or all taps. */
static bool pool_fits(const OpCall *call) {
    const Window *window = call->params;
    if (!tuned_planes_fit(window) || (op_int(call, "count_include_pad", 0) && op_int(call, "ceil_mode", 0)))
        return false;
    for (int axis = 0; axis < window->rank; axis++)
        for (int64_t output = 0, first, end; output < window->output[axis]; output++) {
            window_taps(window, axis, output, &first, &end);
            if (first >= end) return false;
        }
    return true;
}

static bool run_max_pool(OpCall *call, const TunedKernel *kernel) {
    (void)kernel;
    Tensor *y = tuned_output(call, 0);
    return y && slide(&(Planes){0}, call->params, op_in(call, 0), y, call->error);
}

static float taps_counted(const Window *window, int64_t output, bool with_padding) {
    int64_t count = 1;
    for (int axis = window->rank - 1; axis >= 0; output /= window->output[axis--]) {
        int64_t first = 0, end = window->kernel[axis];
        if (!with_padding) window_taps(window, axis, output % window->output[axis], &first, &end);
        count *= end - first;
    }
    return (float)count;
}

static bool run_average_pool(OpCall *call, const TunedKernel *kernel) {
    (void)kernel;
    const Window *window = call->params;
    int64_t outputs = dims_product(window->output, 0, window->rank),
            taps = dims_product(window->kernel, 0, window->rank);
    Tensor *y = tuned_output(call, 0);
    float *ones = y ? op_scratch(call, (size_t)(taps + outputs), sizeof(float)) : NULL;
    if (!ones) return false;
    bool with_padding = op_int(call, "count_include_pad", 0);
    for (int64_t i = 0; i < taps + outputs; i++) ones[i] = i < taps ? 1 : taps_counted(window, i - taps, with_padding);
    return slide(&(Planes){.weights = ones, .divisors = ones + taps}, window, op_in(call, 0), y, call->error);
}

const TunedKernel tuned_max_pool = {pool_fits, run_max_pool};
const TunedKernel tuned_average_pool = {pool_fits, run_average_pool};
