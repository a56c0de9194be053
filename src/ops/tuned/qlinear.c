/* The elementwise QLinear operators. Each input is followed by its scale and its zero point, and those of the output
 * come last. */
#include <stdatomic.h>

#include "base/parallel.h"
#include "ops/call.h"
#include "ops/tuned/tuned.h"
#include "ops/wide.h"
#include "tensor/quantized_loops.h"

enum { LEVELS = 256 };

/* ---- Of one input: the definition fills a table ---- */

typedef struct {
    const uint8_t *table, *x;
    uint8_t *y;
} Lookup;

static void look_up(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    Lookup job = *(const Lookup *)context;
    for (int64_t i = begin; i < end; i++) job.y[i] = job.table[job.x[i]];
}

/* With scales like these no level gives a NaN, which would have to be reported only if it occurs. */
static bool is_worth_a_table(const OpCall *call) {
    double x_scale = in_scalar(call, 1, 0), y_scale = in_scalar(call, 3, 0);
    return op_in(call, 0)->count > LEVELS && isfinite((float)(x_scale * LEVELS)) && isfinite(y_scale) && y_scale != 0 &&
           isfinite(op_float(call, "alpha", 0));
}

static const Tensor *table_of(OpCall *call) {
    Tensor *levels = tensor_new(op_in(call, 0)->dtype, SIZES(LEVELS), call->error);
    if (!levels) return NULL;
    for (int level = 0; level < LEVELS; level++) ((uint8_t *)levels->data)[level] = (uint8_t)level;
    OpCall *inner = call_new(call->schema, call->opset, call->input_count, 1, call->error);
    inner->attrs = call->attrs;
    inner->attr_count = call->attr_count;
    for (size_t port = 0; port < call->input_count; port++)
        call_give(inner, port, datum_of_tensor(port ? tensor_retain(op_in(call, port)) : levels));
    const Tensor *table = call_run(inner, CALL_TRUSTED) ? op_keep(call, tensor_retain(op_out(inner, 0))) : NULL;
    call_free(inner);
    return table;
}

static bool run_table(OpCall *call, const TunedKernel *kernel) {
    (void)kernel;
    const Tensor *table = table_of(call), *y = table ? tuned_output(call, 1) : NULL;
    return y && parallel_for((int64_t)y->count, parallel_grain(1), look_up,
                             &(Lookup){table->data, op_in(call, 0)->data, y->data}, call->error);
}

/* ---- Of two that are broadcast together ---- */

typedef struct {
    FloatZip zip;
    const Tensor *operands[2];
    float parameters[2][3]; /* for MAP_AFFINE */
    Walk walk;
    Tensor *y;
    float y_scale, y_zero_point;
    atomic_bool *met_nan;
} Combining;

static void dequantize(const Combining *job, const Walk *walk, int operand, int64_t column, int64_t count, float *to) {
    int64_t step = walk->step[operand], distinct = step ? count : 1;
    floats_load(job->operands[operand], walk->offset[operand] + column * step, distinct, to);
    float_loops()->map[MAP_AFFINE](to, to, distinct, job->parameters[operand]);
}

static void combine_range(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const Combining *job = context;
    const QuantizedLoops *loops = quantized_loops();
    Walk walk = job->walk;
    _Alignas(64) float a[FLOAT_RUN], b[FLOAT_RUN], quotients[FLOAT_RUN];
    for (int64_t count; begin < end; begin += count) {
        int64_t column = begin % walk.length;
        count = MIN(MIN(walk.length - column, end - begin), FLOAT_RUN);
        walk_seek(&walk, begin / walk.length);
        dequantize(job, &walk, 0, column, count, a);
        dequantize(job, &walk, 1, column, count, b);
        loops->combine(job->zip, (FloatRun){a, walk.step[0]}, (FloatRun){b, walk.step[1]}, job->y_scale, quotients,
                       count);
        if (!loops->quantize(quotients, (FloatRun){&job->y_zero_point, 0}, job->y->dtype,
                             (uint8_t *)job->y->data + begin, count))
            *job->met_nan = true;
    }
}

static bool run_combination(OpCall *call, const TunedKernel *kernel) {
    atomic_bool met_nan = false;
    Combining job = {(FloatZip)kernel->variant, .y = tuned_output(call, 1), .y_scale = (float)in_scalar(call, 6, 1),
                     .y_zero_point = (float)in_scalar(call, 7, 0), .met_nan = &met_nan};
    if (!job.y) return false;
    for (size_t operand = 0; operand < 2; operand++) {
        job.operands[operand] = op_in(call, 3 * operand);
        job.parameters[operand][0] = (float)in_scalar(call, 3 * operand + 2, 0);
        job.parameters[operand][1] = (float)in_scalar(call, 3 * operand + 1, 1);
    }
    walk_broadcast(&job.walk, job.y, 2, job.operands);
    bool ok = parallel_for((int64_t)job.y->count, parallel_grain(1), combine_range, &job, call->error);
    if (met_nan) op_note_unfit(call, &(double){NAN}, 1, job.y->dtype);
    return ok;
}

const TunedKernel tuned_qlinear_map = {is_worth_a_table, run_table, .any_type = true};
const TunedKernel tuned_qlinear_add = {NULL, run_combination, ZIP_ADD, .any_type = true};
const TunedKernel tuned_qlinear_multiply = {NULL, run_combination, ZIP_MULTIPLY, .any_type = true};
