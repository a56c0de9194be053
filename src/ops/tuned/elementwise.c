/* Functions of one float, and of two that are broadcast together. */
#include "base/parallel.h"
#include "ops/tuned/tuned.h"
#include "ops/wide.h"
#include "tensor/loops.h"

typedef struct {
    FloatMap map;
    float parameters[3];
    const LooseFloat *x;
    float *y;
} Mapping;

static void map_range(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const Mapping *job = context;
    float_loops()->map[job->map](job->x + begin, job->y + begin, end - begin, job->parameters);
}

static bool run_mapping(OpCall *call, FloatMap map, double first, double second) {
    Tensor *y = tuned_output(call, 1);
    if (!y) return false;
    Mapping job = {map, {(float)first, (float)second}, op_in(call, 0)->data, y->data};
    return parallel_for((int64_t)y->count, parallel_grain(1), map_range, &job, call->error);
}

bool tuned_map(OpCall *call, const TunedKernel *kernel) {
    return run_mapping(call, (FloatMap)kernel->variant, op_float(call, "alpha", 0), op_float(call, "beta", 0));
}

static bool run_gelu(OpCall *call, const TunedKernel *kernel) {
    (void)kernel;
    return run_mapping(call, *(int *)call->params ? MAP_GELU_BY_TANH : MAP_GELU, 0, 0);
}

static double clip_bound(const OpCall *call, size_t port, const char *attribute, double otherwise) {
    const Attr *written = attrs_find(call->attrs, call->attr_count, attribute);
    return written ? written->floats[0] : in_scalar(call, port, otherwise);
}

static bool run_clip(OpCall *call, const TunedKernel *kernel) {
    (void)kernel;
    return run_mapping(call, MAP_CLIP, clip_bound(call, 1, "min", -INFINITY), clip_bound(call, 2, "max", INFINITY));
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
    const LooseFloat *a, *b;
    float *y;
} Zipping;

static void zip_range(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const Zipping *job = context;
    Walk walk = job->walk;
    void (*zip)(FloatRun, FloatRun, float *, int64_t) = float_loops()->zip[job->zip];
    walk_seek(&walk, begin / walk.length);
    for (int64_t column = begin % walk.length; begin < end; column = 0, walk_next(&walk)) {
        int64_t count = MIN(walk.length - column, end - begin);
        FloatRun a = {job->a + walk.offset[0] + column * walk.step[0], walk.step[0]};
        FloatRun b = {job->b + walk.offset[1] + column * walk.step[1], walk.step[1]};
        zip(a, b, job->y + begin, count);
        begin += count;
    }
}

bool tuned_two_floats(const OpCall *call) {
    return call->input_count == 2 && tuned_all_floats(call);
}

bool tuned_zip(OpCall *call, const TunedKernel *kernel) {
    const Tensor *operands[] = {op_in(call, 0), op_in(call, 1)};
    Tensor *y = tuned_output(call, 2);
    if (!y) return false;
    Zipping job = {(FloatZip)kernel->variant, .a = operands[0]->data, .b = operands[1]->data, .y = y->data};
    walk_broadcast(&job.walk, y, 2, operands);
    return parallel_for((int64_t)y->count, parallel_grain(1), zip_range, &job, call->error);
}

const TunedKernel tuned_power = {is_small_power, run_power};
const TunedKernel tuned_clip = {NULL, run_clip};
const TunedKernel tuned_gelu = {NULL, run_gelu};
