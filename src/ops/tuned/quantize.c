/* QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear, between floats and integers of up to 16 bits. */
#include <stdatomic.h>
#include <string.h>

#include "base/parallel.h"
#include "ops/quantized/quantize.h"
#include "ops/tuned/tuned.h"
#include "ops/wide.h"
#include "tensor/quantized_loops.h"
#include "tensor/simd.h"

typedef struct {
    const Tensor *x;
    Tensor *y;
    const LooseFloat *scales, *zero_points; /* the second may be NULL */
    bool single;                            /* one of each serves all */
    int64_t length, inner, block;           /* of the axis that they run along; `block` is 0 without blocks */
    DType precision;                        /* of the division */
    atomic_bool *met_nan;
} Scaling;

/* ---- The scale and the zero point of each element of a run ---- */

typedef struct {
    FloatRun scales, zero_points;
    _Alignas(64) float spread_scales[FLOAT_RUN + 3], spread_zero_points[FLOAT_RUN + 3];
} Parameters;

/* An element's place. `block` counts through all the axes before the inner ones. */
typedef struct {
    int64_t position, block, in_block, inner;
} Cursor;

static Cursor cursor_at(const Scaling *job, int64_t at) {
    int64_t block = job->block ? job->block : job->length, blocks = (job->length + block - 1) / block;
    int64_t outer = at / job->inner / job->length, position = at / job->inner % job->length;
    return (Cursor){position, outer * blocks + position / block, position % block, at % job->inner};
}

static void advance(const Scaling *job, Cursor *cursor, int64_t count) {
    if (job->inner > 1) {
        cursor->inner += count;
        if (cursor->inner < job->inner) return;
        cursor->inner = 0;
        count = 1;
    }
    cursor->position += count;
    cursor->in_block += count;
    if (cursor->position < job->length && cursor->in_block != job->block) return;
    if (cursor->position == job->length) cursor->position = 0;
    cursor->in_block = 0;
    cursor->block++;
}

/* Elements from a cursor on, whose parameters are the same or follow each other. */
typedef struct {
    int64_t first, step, count;
} Stretch;

static Stretch stretch_at(const Scaling *job, const Cursor *cursor) {
    int64_t on_axis = job->length - cursor->position, inside = job->inner - cursor->inner;
    if (!job->block)
        return job->inner == 1 ? (Stretch){cursor->position, 1, on_axis} : (Stretch){cursor->position, 0, inside};
    if (job->inner == 1) return (Stretch){cursor->block, 0, MIN(job->block - cursor->in_block, on_axis)};
    return (Stretch){cursor->block * job->inner + cursor->inner, 1, inside};
}

/* It may write up to three floats more. */
static void spread_stretch(float *to, const LooseFloat *from, Stretch stretch) {
    typedef float Four __attribute__((vector_size(16), aligned(1), may_alias));
    if (stretch.step) {
        memcpy(to, from + stretch.first, (size_t)stretch.count * sizeof *to);
        return;
    }
    Four same = from[stretch.first] - (Four){0};
    for (int64_t i = 0; i < stretch.count; i += 4) *(Four *)(to + i) = same;
}

static void find_parameters(const Scaling *job, int64_t at, int64_t count, Parameters *found) {
    static const float zero = 0;
    Cursor cursor = job->single ? (Cursor){0} : cursor_at(job, at);
    Stretch stretch = job->single ? (Stretch){0, 0, count} : stretch_at(job, &cursor);
    found->scales = (FloatRun){job->scales + stretch.first, stretch.step};
    found->zero_points =
        job->zero_points ? (FloatRun){job->zero_points + stretch.first, stretch.step} : (FloatRun){&zero, 0};
    if (stretch.count >= count) return;
    for (int64_t done = 0; done < count; done += stretch.count) {
        stretch = stretch_at(job, &cursor);
        stretch.count = MIN(stretch.count, count - done);
        spread_stretch(found->spread_scales + done, job->scales, stretch);
        if (job->zero_points) spread_stretch(found->spread_zero_points + done, job->zero_points, stretch);
        advance(job, &cursor, stretch.count);
    }
    found->scales = (FloatRun){found->spread_scales, 1};
    if (job->zero_points) found->zero_points = (FloatRun){found->spread_zero_points, 1};
}

static bool start_scaling(OpCall *call, Scaling *job) {
    const Granularity *grain = call->params;
    const Tensor *x = op_in(call, 0), *scales = op_in_as(call, 1, DT_FLOAT), *zero_points = op_in_as(call, 2, DT_FLOAT);
    Tensor *y = scales && zero_points ? tuned_output(call, 0) : NULL;
    if (!y) return false;
    *job = (Scaling){x, y, scales->data, op_has(call, 2) ? zero_points->data : NULL, scales->count == 1};
    if (job->single) return true;
    job->length = x->dims[grain->axis];
    job->inner = dims_product(x->dims, grain->axis + 1, x->rank);
    job->block = grain->block;
    return true;
}

static bool is_small_integer(DType dtype) {
    return dtype_is_integer(dtype) && dtype_size(dtype) <= 2;
}

/* ---- QuantizeLinear ---- */

static void round_to_half(DType dtype, float *floats, int64_t count) {
    uint16_t halves[FLOAT_RUN];
    convert_run(DT_FLOAT, floats, dtype, halves, count);
    convert_run(dtype, halves, DT_FLOAT, floats, count);
}

static void quantize_range(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const Scaling *job = context;
    _Alignas(64) float buffer[FLOAT_RUN];
    Parameters found;
    for (int64_t at = begin; at < end; at += FLOAT_RUN) {
        int64_t count = MIN(FLOAT_RUN, end - at);
        find_parameters(job, at, count, &found);
        float_loops()->zip[ZIP_DIVIDE]((FloatRun){floats_load(job->x, at, count, buffer), 1}, found.scales, buffer,
                                       count);
        if (job->precision != DT_FLOAT) round_to_half(job->precision, buffer, count);
        void *to = (char *)job->y->data + at * (int64_t)dtype_size(job->y->dtype);
        if (!quantized_loops()->quantize(buffer, found.zero_points, job->y->dtype, to, count)) *job->met_nan = true;
    }
}

static bool quantize_all(OpCall *call, Scaling job, DType precision) {
    atomic_bool met_nan = false;
    job.met_nan = &met_nan;
    job.precision = precision;
    bool ok = parallel_for((int64_t)job.x->count, parallel_grain(1), quantize_range, &job, call->error);
    if (met_nan) op_note_unfit(call, &(double){NAN}, 1, job.y->dtype);
    return ok;
}

static DType precision_of(const OpCall *call) {
    return op_int(call, "precision", 0) ? (DType)op_int(call, "precision", 0) : op_in(call, 1)->dtype;
}

/* Neither operand may need rounding before the division. */
static bool quantizes_floats(const OpCall *call) {
    DType x = op_in(call, 0)->dtype, scale = op_in(call, 1)->dtype, precision = precision_of(call);
    return is_small_integer(call->out[0].type.dtype) && tuned_is_float(x) && tuned_is_float(scale) &&
           (precision == DT_FLOAT || (precision == x && precision == scale));
}

static bool run_quantize(OpCall *call, const TunedKernel *kernel) {
    (void)kernel;
    Scaling job;
    return start_scaling(call, &job) && quantize_all(call, job, precision_of(call));
}

bool tuned_quantizes_doubles(const OpCall *call) {
    return simd_level() != SIMD_GENERIC && is_small_integer(op_out(call, 0)->dtype);
}

bool tuned_quantize_doubles(OpCall *call, const Tensor *reals, size_t scale_port) {
    Tensor *quotients = op_keep(call, tensor_new(DT_FLOAT, reals->rank, reals->dims, call->error));
    if (!quotients) return false;
    double scale = in_scalar(call, scale_port, 0);
    float one = 1, zero_point = (float)in_scalar(call, scale_port + 1, 0);
    for (size_t i = 0; i < reals->count; i++)
        ((float *)quotients->data)[i] = (float)(((const double *)reals->data)[i] / scale);
    return quantize_all(call, (Scaling){quotients, op_out(call, 0), &one, &zero_point, true}, DT_FLOAT);
}

/* ---- DequantizeLinear ---- */

static void dequantize_range(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const Scaling *job = context;
    const FloatLoops *loops = float_loops();
    _Alignas(64) float buffer[FLOAT_RUN];
    Parameters found;
    for (int64_t at = begin; at < end; at += FLOAT_RUN) {
        int64_t count = MIN(FLOAT_RUN, end - at);
        FloatRun levels = {floats_load(job->x, at, count, buffer), 1};
        float *y = floats_target(job->y, at, buffer);
        find_parameters(job, at, count, &found);
        if (job->zero_points) loops->zip[ZIP_SUBTRACT](levels, found.zero_points, buffer, count);
        loops->zip[ZIP_MULTIPLY](levels, found.scales, y, count);
        floats_store(job->y, at, count, y);
    }
}

/* The product must be rounded once, as in the definition: to float, or from a float that holds it exactly. */
static bool dequantizes_integers(const OpCall *call) {
    DType x = op_in(call, 0)->dtype, scale = op_in(call, 1)->dtype, y = call->out[0].type.dtype;
    return is_small_integer(x) && tuned_is_float(scale) &&
           (y == DT_FLOAT || (dtype_is_half(y) && y == scale && dtype_size(x) == 1));
}

static bool run_dequantize(OpCall *call, const TunedKernel *kernel) {
    (void)kernel;
    Scaling job;
    return start_scaling(call, &job) &&
           parallel_for((int64_t)job.x->count, parallel_grain(1), dequantize_range, &job, call->error);
}

/* ---- DynamicQuantizeLinear ---- */

typedef struct {
    const LooseFloat *x;
    float (*ranges)[2]; /* one for each thread */
} Ranging;

static void widen_ranges(const void *context, int64_t begin, int64_t end, int worker) {
    const Ranging *job = context;
    quantized_loops()->widen_range(job->x + begin, end - begin, job->ranges[worker]);
}

bool tuned_quantize_dynamically(OpCall *call, Tensor *y, double *scale, double *zero_point) {
    const Tensor *x = op_in(call, 0);
    float ranges[MAX_THREADS][2] = {{0}};
    if (!parallel_for((int64_t)x->count, parallel_grain(1), widen_ranges, &(Ranging){x->data, ranges}, call->error))
        return false;
    double least = 0, most = 0;
    for (int worker = 0; worker < parallel_threads(); worker++) {
        least = real_min(least, ranges[worker][0]);
        most = real_max(most, ranges[worker][1]);
    }
    DynamicQuantization fitted = quantization_of_range(least, most);
    *scale = fitted.scale;
    *zero_point = fitted.zero_point;
    if (!isnan(*zero_point))
        return quantize_all(call, (Scaling){x, y, &(float){(float)*scale}, &(float){(float)*zero_point}, true},
                            DT_FLOAT);
    memset(y->data, 0, y->count);
    op_note_unfit(call, zero_point, 1, y->dtype);
    return true;
}

static bool takes_floats(const OpCall *call) {
    return op_in(call, 0)->dtype == DT_FLOAT;
}

static bool run_dynamic(OpCall *call, const TunedKernel *kernel) {
    (void)kernel;
    Tensor *y = tuned_output(call, 0), *scale = op_new_output(call, 1, 0, NULL);
    Tensor *zero_point = op_new_output(call, 2, 0, NULL);
    double fitted_scale, fitted_zero_point;
    if (!y || !scale || !zero_point || !tuned_quantize_dynamically(call, y, &fitted_scale, &fitted_zero_point))
        return false;
    tensor_set_real(scale, 0, fitted_scale);
    tensor_set_real(zero_point, 0, fitted_zero_point);
    return true;
}

const TunedKernel tuned_quantize = {quantizes_floats, run_quantize, .any_type = true};
const TunedKernel tuned_dequantize = {dequantizes_integers, run_dequantize, .any_type = true};
const TunedKernel tuned_dynamic_quantize = {takes_floats, run_dynamic, .any_type = true};
