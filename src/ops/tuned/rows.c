/* Operators that take a tensor as rows of consecutive floats: Softmax, reductions and normalizations. */
#include "base/parallel.h"
#include "ops/math/axes.h"
#include "ops/tuned/tuned.h"
#include "ops/wide.h"
#include "tensor/loops.h"

typedef struct Rows Rows;
typedef void (*RowTask)(const Rows *rows, int64_t row, const LooseFloat *x, float *y);

struct Rows {
    const OpCall *call;
    const FloatLoops *loops;
    RowTask task;
    int64_t length, output_length;
    int variant;
    double epsilon;
    float *buffers; /* for 16-bit floats: a row for each thread */
};

static void row_range(const void *context, int64_t begin, int64_t end, int worker) {
    const Rows *rows = context;
    float *buffer = rows->buffers ? rows->buffers + worker * rows->length : NULL;
    for (int64_t row = begin; row < end; row++) {
        float *y = floats_target(op_out(rows->call, 0), row * rows->output_length, buffer);
        rows->task(rows, row, floats_load(op_in(rows->call, 0), row * rows->length, rows->length, buffer), y);
        floats_store(op_out(rows->call, 0), row * rows->output_length, rows->output_length, y);
    }
}

static bool run_rows(OpCall *call, const TunedKernel *kernel, int64_t length, RowTask task) {
    const Tensor *y = tuned_output(call, 1);
    if (!y) return false;
    int64_t count = (int64_t)op_in(call, 0)->count / length;
    Rows rows = {
        call, float_loops(), task, length, (int64_t)y->count / count, kernel->variant, op_float(call, "epsilon", 0)};
    if (y->dtype != DT_FLOAT || op_in(call, 0)->dtype != DT_FLOAT) {
        Tensor *buffers =
            op_keep(call, tensor_new(DT_FLOAT, SIZES(MIN(parallel_threads(), count), length), call->error));
        if (!buffers) return false;
        rows.buffers = buffers->data;
    }
    return parallel_for(count, parallel_grain(length), row_range, &rows, call->error);
}

static int64_t length_from(const OpCall *call, int axis) {
    return dims_product(op_in(call, 0)->dims, axis, op_in(call, 0)->rank);
}

static const LooseFloat *floats_at(const OpCall *call, size_t port) {
    return op_in(call, port)->data;
}

static void scale_row(const Rows *rows, const LooseFloat *x, float *y, int64_t count, double centre, double factor,
                      float bias) {
    rows->loops->map[MAP_AFFINE](x, y, count, (float[]){(float)centre, (float)factor, bias});
}

/* ---- Softmax ---- */

static void softmax_row(const Rows *rows, int64_t row, const LooseFloat *x, float *y) {
    (void)row;
    rows->loops->map[MAP_EXP_BELOW](x, y, rows->length, (float[]){rows->loops->largest(x, rows->length), 0, 0});
    scale_row(rows, y, y, rows->length, 0, 1 / rows->loops->sum(y, rows->length), 0);
}

static bool lanes_are_rows(const OpCall *call) {
    return length_from(call, ((const LaneParams *)call->params)->to) == 1;
}

static bool run_softmax(OpCall *call, const TunedKernel *kernel) {
    return run_rows(call, kernel, length_from(call, ((const LaneParams *)call->params)->from), softmax_row);
}

/* ---- Reductions ---- */

enum { REDUCE_SUM, REDUCE_MEAN, REDUCE_MAX };

static void reduce_row(const Rows *rows, int64_t row, const LooseFloat *x, float *y) {
    (void)row;
    if (rows->variant == REDUCE_MAX)
        *y = rows->loops->largest(x, rows->length);
    else
        *y = (float)(rows->loops->sum(x, rows->length) / (rows->variant == REDUCE_MEAN ? (double)rows->length : 1));
}

static bool reduces_last_axes(const OpCall *call) {
    const bool *reduced = ((const ReduceParams *)call->params)->reduced;
    const Tensor *x = op_in(call, 0);
    bool started = false;
    for (int axis = 0; axis < x->rank; axis++) {
        if (x->dims[axis] == 1) continue;
        if (started && !reduced[axis]) return false;
        started = reduced[axis];
    }
    return started;
}

static bool run_reduction(OpCall *call, const TunedKernel *kernel) {
    const Type *type = &call->out[0].type;
    return run_rows(call, kernel, (int64_t)op_in(call, 0)->count / dims_product(type->dims, 0, type->rank), reduce_row);
}

/* ---- Normalizations ---- */

enum { UNCENTRED, CENTRED };

static double inverse_deviation(const Rows *rows, const LooseFloat *x, double mean) {
    return 1 / sqrt(rows->loops->squares(x, rows->length, mean) / (double)rows->length + rows->epsilon);
}

static void layer_row(const Rows *rows, int64_t row, const LooseFloat *x, float *y) {
    (void)row;
    double mean = rows->variant == CENTRED ? rows->loops->sum(x, rows->length) / (double)rows->length : 0;
    scale_row(rows, x, y, rows->length, mean, inverse_deviation(rows, x, mean), 0);
    rows->loops->zip[ZIP_MULTIPLY]((FloatRun){y, 1}, (FloatRun){floats_at(rows->call, 1), 1}, y, rows->length);
    if (op_has(rows->call, 2))
        rows->loops->zip[ZIP_ADD]((FloatRun){y, 1}, (FloatRun){floats_at(rows->call, 2), 1}, y, rows->length);
}

/* Whether the input has an element for each of a row's, and is the same for all rows. */
static bool spans_row(const OpCall *call, size_t port) {
    const Tensor *x = op_in(call, 0), *operand = op_in(call, port);
    int axis = *(const int *)call->params;
    if (!operand) return true;
    int leading = MAX(operand->rank - (x->rank - axis), 0);
    return (int64_t)operand->count == length_from(call, axis) && dims_product(operand->dims, 0, leading) == 1;
}

static bool is_plain_layer(const OpCall *call) {
    return tuned_all_floats(call) && spans_row(call, 1) && spans_row(call, 2);
}

static bool run_layer(OpCall *call, const TunedKernel *kernel) {
    return run_rows(call, kernel, length_from(call, *(const int *)call->params), layer_row);
}

static void group_row(const Rows *rows, int64_t row, const LooseFloat *x, float *y) {
    int64_t sample = length_from(rows->call, 1), span = sample / (int64_t)op_in(rows->call, 1)->count;
    int64_t first = row * rows->length % sample / span;
    double mean = rows->loops->sum(x, rows->length) / (double)rows->length, inverse = inverse_deviation(rows, x, mean);
    for (int64_t i = 0; i < rows->length / span; i++)
        scale_row(rows, x + i * span, y + i * span, span, mean, inverse * floats_at(rows->call, 1)[first + i],
                  floats_at(rows->call, 2)[first + i]);
}

static bool run_groups(OpCall *call, const TunedKernel *kernel) {
    int64_t groups = op_int(call, "num_groups", op_in(call, 0)->dims[1]);
    return run_rows(call, kernel, length_from(call, 1) / groups, group_row);
}

static void batch_row(const Rows *rows, int64_t row, const LooseFloat *x, float *y) {
    const OpCall *call = rows->call;
    int64_t channel = row % op_in(call, 0)->dims[1];
    double factor = floats_at(call, 1)[channel] / sqrt(floats_at(call, 4)[channel] + rows->epsilon);
    scale_row(rows, x, y, rows->length, floats_at(call, 3)[channel], factor, floats_at(call, 2)[channel]);
}

static bool is_inference_by_channel(const OpCall *call) {
    return tuned_all_floats(call) && op_in(call, 0)->rank > 2 && op_int(call, "spatial", 1) &&
           !op_int(call, "training_mode", 0);
}

static bool run_batch(OpCall *call, const TunedKernel *kernel) {
    return run_rows(call, kernel, length_from(call, 2), batch_row);
}

const TunedKernel tuned_softmax = {lanes_are_rows, run_softmax, .halves = PORT(0)};
const TunedKernel tuned_row_sum = {reduces_last_axes, run_reduction, REDUCE_SUM, .halves = PORT(0)};
const TunedKernel tuned_row_mean = {reduces_last_axes, run_reduction, REDUCE_MEAN, .halves = PORT(0)};
const TunedKernel tuned_row_max = {reduces_last_axes, run_reduction, REDUCE_MAX, .halves = PORT(0)};
const TunedKernel tuned_plane_mean = {NULL, run_reduction, REDUCE_MEAN, .halves = PORT(0)};
const TunedKernel tuned_plane_max = {NULL, run_reduction, REDUCE_MAX, .halves = PORT(0)};
const TunedKernel tuned_layer_norm = {is_plain_layer, run_layer, CENTRED, .halves = PORT(0)};
const TunedKernel tuned_rms_norm = {is_plain_layer, run_layer, UNCENTRED, .halves = PORT(0)};
const TunedKernel tuned_group_norm = {tuned_all_floats, run_groups, .halves = PORT(0)};
const TunedKernel tuned_batch_norm = {is_inference_by_channel, run_batch, .halves = PORT(0)};
