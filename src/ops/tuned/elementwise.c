/* Functions of one float, and of two that are broadcast together. 16-bit floats are converted one run at a time. */
#include "base/parallel.h"
#include "ops/tuned/tuned.h"
#include "ops/wide.h"
#include "tensor/loops.h"

typedef struct {
    FloatMap map;
    float parameters[3];
    const Tensor *x;
    Tensor *y;
} Mapping;

static void map_range(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const Mapping *job = context;
    _Alignas(64) float buffer[FLOAT_RUN];
    for (int64_t at = begin; at < end; at += FLOAT_RUN) {
        int64_t count = MIN(FLOAT_RUN, end - at);
        float *y = floats_target(job->y, at, buffer);
        float_loops()->map[job->map](floats_load(job->x, at, count, buffer), y, count, job->parameters);
        floats_store(job->y, at, count, y);
    }
}

static bool run_mapping(OpCall *call, FloatMap map, double first, double second) {
    Tensor *y = tuned_output(call, 1);
    if (!y) return false;
    Mapping job = {map, {(float)first, (float)second}, op_in(call, 0), y};
    return parallel_for((int64_t)y->count, parallel_grain(1), map_range, &job, call->error);
}

bool tuned_map(OpCall *call, const TunedKernel *kernel) {
    return run_mapping(call, (FloatMap)kernel->variant, op_float(call, "alpha", 0), op_float(call, "beta", 0));
}

static bool run_gelu(OpCall *call, const TunedKernel *kernel) {
    (void)kernel;
    return run_mapping(call, *(int *)call->params ? MAP_GELU_BY_TANH : MAP_GELU, 0, 0);
}

static bool run_clip(OpCall *call, const TunedKernel *kernel) {
    (void)kernel;
    return run_mapping(call, MAP_CLIP, in_scalar(call, 1, op_clip_default(call, 1)),
                       in_scalar(call, 2, op_clip_default(call, 2)));
}

static bool is_small_power(const OpCall *call) {
    return op_in(call, 1)->count == 1 && (in_scalar(call, 1, 0) == 2 || in_scalar(call, 1, 0) == 3);
}

static bool run_power(OpCall *call, const TunedKernel *kernel) {
    (void)kernel;
    return run_mapping(call, in_scalar(call, 1, 0) == 2 ? MAP_SQUARE : MAP_CUBE, 0, 0);
}

typedef struct {
    FloatZip zip;
    Walk walk;
    const Tensor *operands[2];
    Tensor *y;
} Zipping;

static FloatRun operand_at(const Zipping *job, const Walk *walk, int operand, int64_t column, int64_t count,
                           float *buffer) {
    const Tensor *x = job->operands[operand];
    int64_t step = walk->step[operand], first = walk->offset[operand] + column * step;
    return (FloatRun){floats_load(x, first, step ? count : 1, buffer), step};
}

static void zip_range(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const Zipping *job = context;
    Walk walk = job->walk;
    void (*zip)(FloatRun, FloatRun, float *, int64_t) = float_loops()->zip[job->zip];
    walk_seek(&walk, begin / walk.length);
    _Alignas(64) float a[FLOAT_RUN], b[FLOAT_RUN];
    int64_t longest = job->y->dtype == DT_FLOAT ? end - begin : FLOAT_RUN;
    for (int64_t column = begin % walk.length; begin < end;) {
        int64_t count = MIN(MIN(walk.length - column, end - begin), longest);
        float *y = floats_target(job->y, begin, walk.step[0] ? a : b);
        zip(operand_at(job, &walk, 0, column, count, a), operand_at(job, &walk, 1, column, count, b), y, count);
        floats_store(job->y, begin, count, y);
        begin += count;
        column += count;
        if (column < walk.length) continue;
        column = 0;
        walk_next(&walk);
    }
}

bool tuned_two_floats(const OpCall *call) {
    return call->input_count == 2 && tuned_all_floats(call);
}

bool tuned_zip(OpCall *call, const TunedKernel *kernel) {
    Tensor *y = tuned_output(call, 2);
    if (!y) return false;
    Zipping job = {(FloatZip)kernel->variant, .operands = {op_in(call, 0), op_in(call, 1)}, .y = y};
    walk_broadcast(&job.walk, y, 2, job.operands);
    return parallel_for((int64_t)y->count, parallel_grain(1), zip_range, &job, call->error);
}

static bool is_conversion(const OpCall *call) {
    return convert_applies(op_in(call, 0)->dtype, call->out[0].type.dtype);
}

static bool run_cast(OpCall *call, const TunedKernel *kernel) {
    (void)kernel;
    Tensor *y = tuned_output(call, 1);
    return y && convert_tensor(op_in(call, 0), y, call->error);
}

const TunedKernel tuned_cast = {is_conversion, run_cast, .any_type = true};
const TunedKernel tuned_power = {is_small_power, run_power, .halves = PORT(0)};
const TunedKernel tuned_clip = {NULL, run_clip, .halves = PORT(0)};
const TunedKernel tuned_gelu = {NULL, run_gelu, .halves = PORT(0)};
