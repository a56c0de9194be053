/* Operators that work on each lane along an axis and keep the shape: the Softmax family and running totals. */
#include "ops/element.h"
#include "ops/math/axes.h"
#include "ops/math/binary.h"
#include "ops/range_rule.h"
#include "ops/tuned/tuned.h"
#include "ops/wide.h"

typedef struct {
    void (*apply)(const double *x, double *y, int64_t count, int64_t step);
} LaneFunction;

static bool take_axis(OpCall *call, int64_t axis) {
    LaneParams *params = call->params;
    if (op_rank(call, 0) == RANK_UNKNOWN) return true;
    if (!op_axis(call, axis, op_rank(call, 0), &params->from)) return false;
    params->to = params->from + 1;
    return true;
}

/* Before opset 13 the input is taken as a matrix, whose rows are all the axes from `axis` on. */
static bool shape_softmax(OpCall *call) {
    if (!take_axis(call, op_int(call, "axis", -1))) return false;
    if (call->opset < 13) ((LaneParams *)call->params)->to = op_rank(call, 0);
    return op_shape_like_input(call);
}

static bool apply_to_lanes(OpCall *call, const LaneFunction *function) {
    const LaneParams *params = call->params;
    Lanes lanes = lanes_along(op_in(call, 0), params->from, params->to);
    for (int64_t lane = 0; lanes.length && lane < lanes.count; lane++) {
        if (!keep_going(call->error)) return false;
        int64_t start = lane_start(lanes, lane);
        function->apply(in_reals(call, 0) + start, out_reals(call, 0) + start, lanes.length, lanes.inner);
    }
    return true;
}

static bool run_lanes(OpCall *call) {
    return apply_to_lanes(call, call->def->data);
}

static void hardmax(const double *x, double *y, int64_t count, int64_t step) {
    int64_t best = 0;
    for (int64_t i = 1; i < count; i++)
        if (x[i * step] > x[best * step]) best = i;
    for (int64_t i = 0; i < count; i++) y[i * step] = i == best;
}

static void divide_lane(const double *x, double *y, int64_t count, int64_t step, double norm) {
    for (int64_t i = 0; i < count; i++) y[i * step] = norm == 0 ? 0 : x[i * step] / norm;
}

static void normalize_l1(const double *x, double *y, int64_t count, int64_t step) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++) sum += fabs(x[i * step]);
    divide_lane(x, y, count, step, sum);
}

static void normalize_l2(const double *x, double *y, int64_t count, int64_t step) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++) sum += x[i * step] * x[i * step];
    divide_lane(x, y, count, step, sqrt(sum));
}

static bool shape_lp_normalization(OpCall *call) {
    int64_t p = op_int(call, "p", 2);
    if (p != 1 && p != 2) return op_fail(call, "attribute p is %lld, but must be 1 or 2", (long long)p);
    return take_axis(call, op_int(call, "axis", -1)) && op_shape_like_input(call);
}

static bool run_lp_normalization(OpCall *call) {
    return apply_to_lanes(call, &(LaneFunction){op_int(call, "p", 2) == 1 ? normalize_l1 : normalize_l2});
}

static bool shape_running(OpCall *call) {
    if (!op_expect_count(call, 1, 1)) return false;
    OpInts axis = op_ints(call, 1, NULL);
    return (!axis.all_const || take_axis(call, axis.items[0])) && op_shape_like_input(call);
}

static bool run_running(OpCall *call) {
    const Binary *op = call->def->data;
    const LaneParams *params = call->params;
    Lanes lanes = lanes_along(op_in(call, 0), params->from, params->to);
    bool exclusive = op_int(call, "exclusive", 0), reverse = op_int(call, "reverse", 0);
    bool is_real = op_in(call, 0)->dtype == DT_DOUBLE;
    for (int64_t lane = 0; lanes.length && lane < lanes.count; lane++) {
        int64_t at = lane_start(lanes, lane) + (reverse ? (lanes.length - 1) * lanes.inner : 0);
        int64_t integer = op == &binary_multiply;
        double real = (double)integer;
        for (int64_t i = 0; i < lanes.length; i++, at += reverse ? -lanes.inner : lanes.inner) {
            if (is_real) {
                double next = op->real(real, in_reals(call, 0)[at]);
                out_reals(call, 0)[at] = exclusive ? real : next;
                real = next;
            } else {
                int64_t next = op->integer(integer, in_ints(call, 0)[at]);
                out_ints(call, 0)[at] = exclusive ? integer : next;
                integer = next;
            }
        }
    }
    return true;
}

static double log_add_exp(double a, double b) {
    if (isnan(a) || isnan(b)) return NAN;
    double most = fmax(a, b);
    return isinf(most) ? most : most + log1p(exp(fmin(a, b) - most));
}

static void log_running_exp(const double *x, double *y, int64_t count, int64_t step) {
    double total = -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        total = log_add_exp(total, x[i * step]);
        y[i * step] = total;
    }
}

static bool shape_along_axis(OpCall *call) {
    return take_axis(call, op_int(call, "axis", 0)) && op_shape_like_input(call);
}

/* ---- Ranges ---- */

static Range lane_length(RangeCall *rule) {
    const LaneParams *params = rule->call->params;
    return params->to ? range_of_dims(rule, 0, params->from, params->to) : range_of_count(rule, SIZE_UNKNOWN);
}

static bool lanes_hold_rows(const RangeCall *rule) {
    return ((const LaneParams *)rule->call->params)->to == op_rank(rule->call, 0);
}

/* The norm of a lane that was divided by its own. Past this many terms every runtime sums in blocks. */
static double unit_norm(RangeCall *rule) {
    return 1 + 2 * range_sum_error(fmin(lane_length(rule).high, 0x1p16), range_dtype_in(rule, 0));
}

static void range_softmax(RangeCall *rule) {
    Range y = range_between(0, 1);
    y.nan = !range_is_finite(range_in(rule, 0));
    range_out(rule, 0, y);
    if (lanes_hold_rows(rule)) range_rows_out(rule, (RowNorms){unit_norm(rule), unit_norm(rule)});
}

static void range_log_softmax(RangeCall *rule) {
    Range x = range_in(rule, 0);
    if (!range_is_finite(x)) return;
    Range y = range_between(x.low - x.high - log(2 * fmax(lane_length(rule).high, 1)), 0);
    range_out(rule, 0, range_loosened(y, range_slack(range_dtype_in(rule, 0)), fmax(range_magnitude(x), 1)));
}

static void range_unit_lanes(RangeCall *rule) {
    Range x = range_in(rule, 0);
    /* Squares that underflow make the norm too small, by at most this. */
    double most = 2 * unit_norm(rule);
    Range y = range_between(x.low < 0 ? -most : 0, x.high > 0 ? most : 0);
    y.nan = !range_is_finite(x) || (x.low < 1e-18 && x.high > -1e-18);
    range_out(rule, 0, y);
}

static void range_running(RangeCall *rule) {
    double longest = lane_length(rule).high;
    Range x = range_in(rule, 0), count = range_whole(!op_int(rule->call, "exclusive", 0), fmax(longest, 1));
    DType dtype = range_dtype_in(rule, 0);
    Range y = (rule->call->def->data == &binary_add ? range_sum : range_repeated_product)(x, count, dtype);
    range_out(rule, 0, y);
}

static void range_log_running(RangeCall *rule) {
    Range x = range_in(rule, 0);
    double longest = fmax(lane_length(rule).high, 1);
    DType dtype = range_dtype_in(rule, 0);
    /* Each step may round what has been summed so far. */
    double share = range_slack(dtype) + range_sum_error(longest, dtype);
    range_out(rule, 0, range_loosened(range_add(x, range_between(0, log(longest))), share, 1));
}

#define SOFTMAX(function)                                                                                              \
    CLASS_NORMALIZATION, OP_IN_DOUBLE, shape_softmax, run_lanes, sizeof(LaneParams), &(const LaneFunction) {           \
        function                                                                                                       \
    }

/* ---- For proofs ---- */

/* It is not written with Exp, which overflows where Softmax does not. */
static Term softmax_element(const Element *element) {
    const LaneParams *params = element->call->params;
    bool lane[MAX_RANK] = {0};
    for (int axis = params->from; axis < params->to; axis++) lane[axis] = true;
    Position other = element_position(element);
    element_open_sums(element, lane, &other);
    Term weight = element_function(element, "softmax weight", element->input(element, 0, other.on));
    Term parts[] = {element_close_sums(element, lane, weight), element->input(element, 0, element->at)};
    return term_apply(element->terms, (uintptr_t)NAME("softmax"), parts, COUNT_OF(parts), false);
}

static const OpDef ops[] = {
    {"Softmax", "Exponentials scaled to sum to 1 along an axis; before opset 13, over all axes from that one on.",
     "versions 1 11 13; in input:T; out output:T; attr axis:int=1@1-12, axis:int=-1@13; T = floats, bfloat16@13;"
     "is underflows, saturates, softmax;",
     SOFTMAX(softmax), .range = range_softmax, .tuned = &tuned_softmax, .element = ELEMENT_RULE(softmax_element)},
    {"LogSoftmax", "The logarithm of Softmax.",
     "versions 1 11 13; in input:T; out output:T; attr axis:int=1@1-12, axis:int=-1@13; T = floats, bfloat16@13;",
     SOFTMAX(log_softmax), .range = range_log_softmax},
    {"Hardmax", "1 at the first largest element along an axis, and 0 elsewhere.",
     "versions 1 11 13; in input:T; out output:T; attr axis:int=1@1-12, axis:int=-1@13; T = floats, bfloat16@13;"
     "is exact, compares, orders;",
     SOFTMAX(hardmax), .range = range_of_flags},
    {"LpNormalization", "The input over its L1 or L2 norm along an axis.",
     "versions 1 22; in input:T; out output:T; attr axis:int=-1, p:int=2; T = floats, bfloat16@22;"
     "is divides_by_norm;",
     CLASS_NORMALIZATION, OP_IN_DOUBLE, shape_lp_normalization, run_lp_normalization, sizeof(LaneParams),
     .range = range_unit_lanes},
    {"CumSum", "Running sums along an axis.",
     "versions 11 14; in x:T, axis:T2; out y:T; attr exclusive:int=0, reverse:int=0; T = double, float, int32, "
     "int64, uint32, uint64, bfloat16@14, float16@14; T2 = int32, int64;"
     "is arithmetic; role axis:axes;",
     CLASS_REDUCTION, OP_WIDE, shape_running, run_running, sizeof(LaneParams), &binary_add, .range = range_running},
    {"LogCumSumExp", "The logarithms of the running sums of exponentials along an axis.",
     "versions 29; in X:T; out Y:T; attr axis:int=0; T = floats, bfloat16;", CLASS_REDUCTION, OP_IN_DOUBLE,
     shape_along_axis, run_lanes, sizeof(LaneParams), &(const LaneFunction){log_running_exp},
     .range = range_log_running},
    {"CumProd", "Running products along an axis.",
     "versions 26; in x:T, axis:T2; out y:T; attr exclusive:int=0, reverse:int=0; T = floats, bfloat16, int32, "
     "int64, uint32, uint64; T2 = int32, int64;"
     "is arithmetic; role axis:axes;",
     CLASS_REDUCTION, OP_WIDE, shape_running, run_running, sizeof(LaneParams), &binary_multiply,
     .range = range_running},
};
OP_FAMILY(lanewise, "", ops);
