/* Operators that draw random numbers. */
#include <string.h>

#include "ops/math/twister.h"
#include "ops/range_rule.h"
#include "ops/wide.h"

/* The call's stream, which a `seed` attribute changes for another. */
static Random stream_of(const OpCall *call) {
    const Attr *seed = op_attr(call, "seed");
    if (!seed) return call->random;
    uint64_t bits = 0;
    memcpy(&bits, seed->floats, sizeof(float));
    return (Random){hash_mix(call->random.state ^ hash_mix(bits + 1))};
}

static bool shape_given(OpCall *call) {
    const Attr *shape = op_attr(call, "shape");
    for (size_t i = 0; i < shape->count; i++)
        if (shape->ints[i] < 0)
            return op_fail(call, "attribute shape holds %lld, but a size cannot be negative",
                           (long long)shape->ints[i]);
    return op_dtype_from(call, 0, "dtype", DT_FLOAT) && op_set_shape(call, 0, shape->count, shape->ints);
}

static bool shape_like(OpCall *call) {
    return op_dtype_from(call, 0, "dtype", op_dtype(call, 0)) && op_copy_shape(call, 0, 0);
}

static bool run_uniform(OpCall *call) {
    Random random = stream_of(call);
    double low = op_float(call, "low", 0), high = op_float(call, "high", 1);
    Tensor *y = op_out(call, 0);
    for (size_t i = 0; i < y->count; i++) tensor_set_real(y, i, low + (high - low) * random_unit(&random));
    return true;
}

static bool run_normal(OpCall *call) {
    Random random = stream_of(call);
    double mean = op_float(call, "mean", 0), scale = op_float(call, "scale", 1);
    Tensor *y = op_out(call, 0);
    for (size_t i = 0; i < y->count; i++) tensor_set_real(y, i, mean + scale * random_normal(&random));
    return true;
}

static bool run_bernoulli(OpCall *call) {
    Random random = stream_of(call);
    Tensor *y = op_out(call, 0);
    for (size_t i = 0; i < y->count; i++) tensor_set_int(y, i, random_unit(&random) < in_reals(call, 0)[i]);
    return true;
}

static bool shape_multinomial(OpCall *call) {
    int64_t samples;
    return op_int_from(call, "sample_size", 1, 0, &samples) && op_expect_rank(call, 0, 2, 2) &&
           op_dtype_from(call, 0, "dtype", DT_INT32) && op_set_shape(call, 0, SIZES(op_dim(call, 0, 0), samples));
}

/* The first class whose running total exceeds the draw. */
static int64_t class_of(const double *totals, int64_t classes, double draw) {
    int64_t low = 0, high = classes - 1;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (totals[middle] > draw)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool run_multinomial(OpCall *call) {
    Random random = stream_of(call);
    const Tensor *y = op_out(call, 0);
    int64_t classes = op_in(call, 0)->dims[1], *drawn = y->data;
    if (!y->count) return true;
    if (!classes) return op_fail_input(call, 0, "has no class to draw");
    double *totals = op_scratch(call, (size_t)classes, sizeof *totals);
    for (int64_t row = 0; totals && row < y->dims[0]; row++) {
        softmax(in_reals(call, 0) + row * classes, totals, classes, 1);
        for (int64_t i = 1; i < classes; i++) totals[i] += totals[i - 1];
        for (int64_t i = 0; i < y->dims[1]; i++) *drawn++ = class_of(totals, classes, random_unit(&random));
    }
    return totals;
}

static bool shape_dropout(OpCall *call) {
    return op_expect_count(call, 1, 1) && op_expect_count(call, 2, 1) && op_copy_shape(call, 0, 0) &&
           op_copy_shape(call, 1, 0);
}

/* A Dropout with a seed of its own draws the mask that ONNX's reference draws from that seed. */
static bool run_dropout(OpCall *call) {
    bool seeded = op_attr(call, "seed");
    Twister twister;
    twister_seed(&twister, (uint32_t)op_int(call, "seed", 0));
    double ratio = in_scalar(call, 2, 0) != 0 ? in_scalar(call, 1, 0.5) : 0;
    if (!(ratio >= 0 && ratio < 1)) return op_fail_input(call, 1, "is %g, but must be at least 0 and below 1", ratio);
    const double *x = in_reals(call, 0);
    double *y = out_reals(call, 0);
    Tensor *mask = op_out(call, 1);
    for (size_t i = 0, count = op_in(call, 0)->count; i < count; i++) {
        bool kept = ratio == 0 || (seeded ? twister_unit(&twister) : random_unit(&call->random)) >= ratio;
        y[i] = x[i] * kept / (1 - ratio);
        if (mask) tensor_set_int(mask, i, kept);
    }
    return true;
}

/* ---- Ranges ---- */

static void range_uniform(RangeCall *rule) {
    Range ends = range_union(range_point(op_float(rule->call, "low", 0)), range_point(op_float(rule->call, "high", 1)));
    if (range_is_finite(ends)) range_out(rule, 0, range_between(ends.low, ends.high));
}

/* No generator of doubles reaches 40 deviations. */
static void range_normal(RangeCall *rule) {
    Range spread = range_multiply(range_between(-40, 40), range_point(op_float(rule->call, "scale", 1)));
    range_out(rule, 0, range_add(spread, range_point(op_float(rule->call, "mean", 0))));
}

static void range_class(RangeCall *rule) {
    range_out(rule, 0, range_whole(0, range_of_dim(rule, 0, 1).high - 1));
}

static void range_dropout(RangeCall *rule) {
    Range x = range_in(rule, 0), ratio = op_has(rule->call, 1) ? range_in(rule, 1) : range_point(0.5);
    /* Before opset 12 ONNX leaves the mask open outside training. */
    range_out(rule, 1, range_whole(0, 1));
    if (range_in(rule, 2).high == 0) {
        range_out_kept(rule, 0, x);
        return;
    }
    Range gain = range_union(range_between(0, 1), range_divide(range_point(1), range_subtract(range_point(1), ratio)));
    range_out(rule, 0, range_loosened(range_multiply(x, gain), range_slack(range_dtype_in(rule, 0)), 0));
}

static const OpDef ops[] = {
    {"RandomUniform", "Numbers drawn evenly between low and high.",
     "versions 1 22; out output:T; attr dtype:int=1, high:float=1, low:float=0, seed?:float, shape:ints; T = floats, "
     "bfloat16@22;"
     "is random;",
     CLASS_RANDOM, 0, shape_given, run_uniform, .range = range_uniform},
    {"RandomNormal", "Numbers drawn from a normal distribution.",
     "versions 1 22; out output:T; attr dtype:int=1, mean:float=0, scale:float=1, seed?:float, shape:ints; T = "
     "floats, bfloat16@22;"
     "is random;",
     CLASS_RANDOM, 0, shape_given, run_normal, .range = range_normal},
    {"RandomUniformLike", "Numbers drawn evenly between low and high, in the shape of the input.",
     "versions 1 22; in input:T1; out output:T2; attr dtype?:int, high:float=1, low:float=0, seed?:float; T1 = "
     "basic, bfloat16@22; T2 = floats, bfloat16@22;"
     "is random, shape_only;",
     CLASS_RANDOM, 0, shape_like, run_uniform, .range = range_uniform},
    {"RandomNormalLike", "Numbers drawn from a normal distribution, in the shape of the input.",
     "versions 1 22; in input:T1; out output:T2; attr dtype?:int, mean:float=0, scale:float=1, seed?:float; T1 = "
     "basic, bfloat16@22; T2 = floats, bfloat16@22;"
     "is random, shape_only;",
     CLASS_RANDOM, 0, shape_like, run_normal, .range = range_normal},
    {"Bernoulli", "1 with the probability that each element gives, otherwise 0.",
     "versions 15 22; in input:T1; out output:T2; attr dtype?:int, seed?:float; T1 = floats, bfloat16@22; T2 = "
     "floats, integers, bfloat16, bool;"
     "is random;",
     CLASS_RANDOM, OP_IN_DOUBLE, shape_like, run_bernoulli, .range = range_of_flags},
    {"Multinomial", "Classes drawn by the unnormalized log-probabilities in each row.",
     "versions 7 22; in input:T1; out output:T2; attr dtype:int=6, sample_size:int=1, seed?:float; T1 = floats, "
     "bfloat16@22; T2 = int32, int64;"
     "is random;",
     CLASS_RANDOM, OP_WIDE, shape_multinomial, run_multinomial, .range = range_class},
    {"Dropout", "The input; in training, with a random share of it zeroed and the rest scaled up.",
     "versions 7 10 12 13 22; in data:T, ratio?:T1@12, training_mode?:T2@12; out output:T, mask?:T@7-9, "
     "mask?:T1@10-11, mask?:T2@12; attr ratio:float=0.5@7-11, seed?:int@12; T = floats, bfloat16@13, float8s@22; T1 "
     "= bool@10-11, floats@12, float8s@22, bfloat16@22; T2 = bool;"
     "is random, spare_outputs; is identity unless training_mode; role training_mode:condition;",
     CLASS_RANDOM, OP_IN_DOUBLE, shape_dropout, run_dropout, .range = range_dropout},
};
OP_FAMILY(random, "", ops);
