/* Reductions over any set of axes. */
#include "ops/element.h"
#include "ops/math/axes.h"
#include "ops/math/binary.h"
#include "ops/range_rule.h"
#include "ops/size_rule.h"
#include "ops/tuned/tuned.h"
#include "ops/wide.h"

/* Each element becomes a term, the terms are folded, and the total is finished. */
typedef struct {
    const Binary *fold;
    enum { TERM_PLAIN, TERM_ABS, TERM_SQUARE } term;
    enum { FINISH_PLAIN, FINISH_MEAN, FINISH_ROOT, FINISH_LOG } finish;
} Reduction;

static bool shape_with_unknown_axes(OpCall *call, OpInts axes, bool keep) {
    int rank = op_rank(call, 0);
    if (!keep) return axes.count != 1 || rank < 1 || op_set_shape(call, 0, rank - 1, NULL);
    Size dims[MAX_RANK];
    for (int axis = 0; axis < rank; axis++) dims[axis] = op_dim(call, 0, axis) == 1 ? 1 : SIZE_UNKNOWN;
    return op_set_shape(call, 0, rank, dims);
}

static bool set_reduced_shape(OpCall *call, const bool *reduced, bool keep) {
    Size dims[MAX_RANK];
    int rank = 0;
    for (int axis = 0; axis < op_rank(call, 0); axis++)
        if (keep || !reduced[axis]) dims[rank++] = reduced[axis] ? 1 : op_dim(call, 0, axis);
    return op_set_shape(call, 0, rank, dims);
}

static bool shape_reduce(OpCall *call) {
    bool *reduced = ((ReduceParams *)call->params)->reduced;
    if (!op_expect_rank(call, 1, 0, 1)) return false;
    OpInts axes = op_ints(call, 1, "axes");
    bool keep = op_int(call, "keepdims", 1), all = axes.count == 0 && !op_int(call, "noop_with_empty_axes", 0);
    int rank = op_rank(call, 0);
    if (rank == RANK_UNKNOWN) return !all || keep || op_set_shape(call, 0, 0, NULL);
    if (axes.count != 0 && !axes.all_const) return shape_with_unknown_axes(call, axes, keep);
    for (int axis = 0; axis < rank; axis++) reduced[axis] = all;
    for (int64_t i = 0; i < axes.count; i++) {
        int axis;
        if (!op_axis(call, axes.items[i], rank, &axis)) return false;
        reduced[axis] = true;
    }
    return set_reduced_shape(call, reduced, keep);
}

/* Folds `x` into a tensor of the same rank. With nothing to fold, that holds the operation's neutral element. */
static Tensor *fold_axes(OpCall *call, const Binary *fold, const Tensor *x) {
    const bool *reduced = ((ReduceParams *)call->params)->reduced;
    if (!x) return NULL;
    int64_t dims[MAX_RANK];
    for (int axis = 0; axis < x->rank; axis++) dims[axis] = reduced[axis] ? 1 : x->dims[axis];
    Tensor *totals = op_temporary(call, x->dtype, x->rank, dims);
    if (!totals) return NULL;
    DType dtype = op_dtype(call, 0);
    const DTypeTraits *traits = dtype_traits(dtype);
    bool is_signed = traits->kind == KIND_SIGNED;
    uint64_t highest = dtype == DT_BOOL ? 1 : UINT64_MAX >> (64 - traits->bits + is_signed);
    double real = fold == &binary_max ? -INFINITY : fold == &binary_min ? INFINITY : fold == &binary_multiply;
    uint64_t integer = real == INFINITY ? highest : real == -INFINITY ? (is_signed ? ~highest : 0) : (uint64_t)real;
    for (size_t i = 0; i < totals->count; i++) {
        if (x->dtype == DT_DOUBLE)
            ((double *)totals->data)[i] = real;
        else
            ((uint64_t *)totals->data)[i] = integer;
    }
    binary_apply(fold, dtype, x, totals, x, totals);
    return totals;
}

static const Tensor *terms_of(OpCall *call, const Reduction *reduction, const Tensor *x) {
    if (!x || reduction->term == TERM_PLAIN) return x;
    Tensor *terms = op_temporary(call, x->dtype, x->rank, x->dims);
    if (!terms) return NULL;
    if (reduction->term == TERM_SQUARE) {
        binary_apply(&binary_multiply, DT_INT64, x, x, x, terms);
    } else if (x->dtype == DT_DOUBLE) {
        for (size_t i = 0; i < x->count; i++) ((double *)terms->data)[i] = fabs(((const double *)x->data)[i]);
    } else {
        for (size_t i = 0; i < x->count; i++) {
            uint64_t bits = ((const uint64_t *)x->data)[i];
            ((uint64_t *)terms->data)[i] = (int64_t)bits < 0 && op_dtype(call, 0) != DT_UINT64 ? 0 - bits : bits;
        }
    }
    return terms;
}

static bool store_real_totals(OpCall *call, const double *totals) {
    Tensor *y = op_out(call, 0);
    if (y->dtype != DT_DOUBLE) op_note_unfit(call, totals, y->count, op_dtype(call, 0));
    dtype_store_reals(y->dtype, y->data, totals, y->count);
    return true;
}

static void divide_ints(OpCall *call, int64_t *totals, size_t count, size_t terms) {
    if (!terms) op_undefined(call, "the mean of no integers");
    for (size_t i = 0; terms && i < count; i++)
        totals[i] =
            op_dtype(call, 0) == DT_UINT64 ? (int64_t)((uint64_t)totals[i] / terms) : totals[i] / (int64_t)terms;
}

/* A mean of timestamps fits where their sum does not. Runtimes take it in double. */
static bool sum_may_overflow(const Tensor *x, size_t terms) {
    for (size_t i = 0; i < x->count; i++)
        if (fabs(tensor_real(x, i)) * (double)terms >= 0x1p63) return true;
    return false;
}

/* ONNX leaves the mean of nothing open, and onnxruntime gives 0. */
static bool run_reduce(OpCall *call) {
    const Reduction *reduction = call->def->data;
    Tensor *y = op_out(call, 0);
    bool exact = y->dtype != DT_DOUBLE && reduction->finish <= FINISH_MEAN;
    if (!y->count) return true;
    size_t terms = op_in(call, 0)->count / y->count;
    if (exact && reduction->finish == FINISH_MEAN) exact = !sum_may_overflow(op_in(call, 0), terms);
    const Tensor *x = op_in_as(call, 0, exact ? DT_INT64 : DT_DOUBLE);
    Tensor *totals = fold_axes(call, reduction->fold, terms_of(call, reduction, x));
    if (!totals) return false;
    if (exact) {
        if (reduction->finish == FINISH_MEAN) divide_ints(call, totals->data, y->count, terms);
        dtype_store_ints(y->dtype, y->data, totals->data, y->count);
        return true;
    }
    double *reals = totals->data;
    for (size_t i = 0; i < y->count; i++) {
        if (reduction->finish == FINISH_MEAN) reals[i] /= (double)MAX(terms, 1);
        if (reduction->finish == FINISH_ROOT) reals[i] = sqrt(reals[i]);
        if (reduction->finish == FINISH_LOG) reals[i] = log(reals[i]);
    }
    return store_real_totals(call, reals);
}

/* An infinite largest element is the result itself, and must not be taken from itself. */
static double exp_below(double x, double largest) {
    return isinf(largest) ? 1 : exp(x - largest);
}

static bool run_log_sum_exp(OpCall *call) {
    const Tensor *x = op_in_as(call, 0, DT_DOUBLE), *largest = fold_axes(call, &binary_max, x);
    Tensor *terms = largest ? op_temporary(call, DT_DOUBLE, x->rank, x->dims) : NULL;
    if (!terms) return false;
    binary_apply(&(Binary){exp_below}, DT_DOUBLE, x, x, largest, terms);
    Tensor *totals = fold_axes(call, &binary_add, terms);
    if (!totals) return false;
    double *reals = totals->data;
    for (size_t i = 0; i < totals->count; i++) reals[i] = log(reals[i]) + ((const double *)largest->data)[i];
    return store_real_totals(call, reals);
}

/* (x - mean) / (deviation + 1e-9), the constant being that of the operator's function body. */
static double quotient(double a, double b) {
    return a / b;
}

static const Tensor *mean_of(OpCall *call, const Tensor *x, double sign) {
    Tensor *sums = fold_axes(call, &binary_add, x);
    for (size_t i = 0; sums && i < sums->count; i++)
        ((double *)sums->data)[i] *= sign * (double)sums->count / (double)x->count;
    return sums;
}

static bool shape_mean_variance(OpCall *call) {
    const Attr *axes = op_attr(call, "axes");
    for (int axis = 0; axis < op_rank(call, 0); axis++) ((ReduceParams *)call->params)->reduced[axis] = !axes->count;
    for (size_t i = 0; op_rank(call, 0) != RANK_UNKNOWN && i < axes->count; i++) {
        int axis;
        if (!op_axis(call, axes->ints[i], op_rank(call, 0), &axis)) return false;
        ((ReduceParams *)call->params)->reduced[axis] = true;
    }
    return op_shape_like_input(call);
}

static bool run_mean_variance(OpCall *call) {
    const Tensor *x = op_in(call, 0), *less_mean = mean_of(call, x, -1);
    Tensor *y = op_out(call, 0);
    if (!less_mean) return false;
    binary_apply(&binary_add, DT_DOUBLE, x, x, less_mean, y);
    const Tensor *variance = mean_of(call, terms_of(call, &(Reduction){.term = TERM_SQUARE}, y), 1);
    if (!variance) return false;
    double *deviations = variance->data, epsilon = op_float(call, "epsilon", 1e-9);
    for (size_t i = 0; i < variance->count; i++) deviations[i] = sqrt(deviations[i]) + epsilon;
    binary_apply(&(Binary){quotient}, DT_DOUBLE, y, y, variance, y);
    return true;
}

/* ---- Ranges ---- */

static bool knows_axes(OpCall *call) {
    OpInts axes = op_ints(call, 1, "axes");
    return op_rank(call, 0) != RANK_UNKNOWN && axes.all_const;
}

/* How many elements make one result. */
static Range reduced_count(RangeCall *rule) {
    const bool *reduced = ((ReduceParams *)rule->call->params)->reduced;
    int rank = op_rank(rule->call, 0);
    if (!knows_axes(rule->call)) {
        Range all = range_of_dims(rule, 0, 0, rank);
        return all.low < 1 ? range_of_count(rule, SIZE_UNKNOWN) : range_whole(1, all.high);
    }
    Range count = range_point(1);
    for (int axis = 0; axis < rank; axis++)
        if (reduced[axis]) count = range_multiply(count, range_of_dim(rule, 0, axis));
    return range_within(count, 0, range_of_count(rule, SIZE_UNKNOWN).high);
}

/* A sum of squares is at least each of them, and at least those of a row if it runs along the last axis. */
static void tie_reduction(RangeCall *rule, const Reduction *reduction, Range count) {
    OpCall *call = rule->call;
    int rank = op_rank(call, 0);
    if (!op_int(call, "keepdims", 1) || !knows_axes(call) || rank < 1 || reduction->finish == FINISH_LOG) return;
    Tie tie = range_fact_in(rule, 0).tie;
    if (reduction->term == TERM_SQUARE) tie = (Tie){TIE_SQUARE, rule->node->inputs[0], 1, 0x1p-24};
    if (tie.kind != TIE_SQUARE || reduction->term == TERM_ABS) return;
    if (reduction->term == TERM_SQUARE && range_dtype_in(rule, 0) != DT_FLOAT16) tie.error = 0x1p-126;
    /* Each element of the source has a term of its own, so a row of the terms holds a row of the source. */
    tie.of_rows |= ((ReduceParams *)call->params)->reduced[rank - 1];
    tie.factor *= 1 - range_sum_error(fmin(count.high, 0x1p16), range_dtype_in(rule, 0));
    if (reduction->finish == FINISH_MEAN) {
        tie.factor /= count.high;
        tie.error *= 2;
    } else {
        tie.error *= count.high;
    }
    if (reduction->finish == FINISH_ROOT)
        tie = (Tie){TIE_MAGNITUDE, tie.source, sqrt(tie.factor), sqrt(tie.error), tie.of_rows};
    range_tie_out(rule, tie);
}

static void range_summed(RangeCall *rule) {
    const Reduction *reduction = rule->call->def->data;
    DType dtype = range_dtype_in(rule, 0);
    Range x = range_in(rule, 0), count = reduced_count(rule);
    Range term = reduction->term == TERM_ABS ? range_abs(x) : reduction->term == TERM_SQUARE ? range_square(x) : x;
    if (reduction->term != TERM_PLAIN) term = range_stored(term, range_accumulator(dtype));
    Range y = (reduction->finish == FINISH_MEAN ? range_mean : range_sum)(term, count, dtype);
    if (reduction->finish == FINISH_ROOT) y = range_loosened(range_sqrt(y), range_slack(dtype), 0);
    if (reduction->finish == FINISH_LOG) y = range_loosened(range_log(y), range_slack(dtype), 1);
    range_out(rule, 0, y);
    tie_reduction(rule, reduction, count);
}

static void range_extreme(RangeCall *rule) {
    bool largest = ((const Reduction *)rule->call->def->data)->fold == &binary_max;
    Range y = range_in(rule, 0), all = range_of_dtype(range_dtype_in(rule, 0));
    /* Of no numbers it is the far end of the type. */
    if (reduced_count(rule).low < 1 || y.nan) {
        y = range_union(y, range_point(largest ? all.low : all.high));
        y = range_union(y, range_point(largest ? -INFINITY : INFINITY));
    }
    range_out_kept(rule, 0, y);
}

static void range_multiplied(RangeCall *rule) {
    range_out(rule, 0, range_repeated_product(range_in(rule, 0), reduced_count(rule), range_dtype_in(rule, 0)));
}

static void range_log_sum_exp(RangeCall *rule) {
    Range x = range_in(rule, 0), count = reduced_count(rule);
    if (!range_is_finite(x) || count.low < 1) return;
    DType dtype = range_dtype_in(rule, 0);
    Range y = range_between(x.low, x.high + log(2 * count.high));
    range_out(rule, 0, range_loosened(y, range_slack(dtype), 1));
}

#define REDUCE(...)                                                                                                    \
    CLASS_REDUCTION, OP_WIDE, shape_reduce, run_reduce, sizeof(ReduceParams), &(const Reduction) {                     \
        __VA_ARGS__                                                                                                    \
    }

/* ---- For proofs ---- */

static Term total_element(const Element *element) {
    const OpCall *call = element->call;
    const Reduction *reduction = call->def->data;
    const bool *reduced = ((const ReduceParams *)call->params)->reduced;
    DType dtype = element_dtype(element, 0);
    Position at;
    for (int axis = 0, kept = 0; axis < op_rank(call, 0); axis++)
        if (!reduced[axis] || op_int(call, "keepdims", 1)) at.on[axis] = element->at[kept++];
    Size count = element_open_sums(element, reduced, &at);
    Term total = element_close_sums(element, reduced, element->input(element, 0, at.on));
    if (reduction->finish != FINISH_MEAN) return total;
    return term_divide(element->terms, dtype, total, term_of_real(element->terms, DT_DOUBLE, (double)count));
}

static bool total_needs(OpCall *call, Needs *needs) {
    const bool *reduced = ((const ReduceParams *)call->params)->reduced;
    OpInts axes = op_ints(call, 1, "axes");
    DType dtype = call->in[0].type->dtype;
    (void)needs;
    for (int axis = 0; ((const Reduction *)call->def->data)->finish == FINISH_MEAN && axis < op_rank(call, 0); axis++)
        if (reduced[axis] && !size_is_const(op_dim(call, 0, axis))) return false;
    return (!axes.count || axes.all_const) && dtype_is_float(dtype) && dtype_traits(dtype)->bits >= 32;
}

static const OpDef ops[] = {
    {"ReduceSum", "The sum over some axes.",
     "versions 1 11 13; in data:T, axes?:int64@13; out reduced:T; attr axes?:ints@1-12, keepdims:int=1, "
     "noop_with_empty_axes:int=0@13; T = floats, int32, int64, uint32, uint64, bfloat16@13;"
     "is arithmetic; role axes:axes;",
     REDUCE(&binary_add), .range = range_summed, .tuned = &tuned_row_sum, .on_sizes = ON_SIZES(SIZES_REDUCED, size_add),
     .element = ELEMENT_RULE(total_element, total_needs)},
    {"ReduceMean", "The mean over some axes.",
     "versions 1 11 13 18; in data:T, axes?:int64@18; out reduced:T; attr axes?:ints@1-17, keepdims:int=1, "
     "noop_with_empty_axes:int=0@18; T = floats, int32, int64, uint32, uint64, bfloat16@13;"
     "is arithmetic; role axes:axes;",
     REDUCE(&binary_add, TERM_PLAIN, FINISH_MEAN), .range = range_summed, .tuned = &tuned_row_mean,
     .element = ELEMENT_RULE(total_element, total_needs)},
    {"ReduceProd", "The product over some axes.",
     "versions 1 11 13 18; in data:T, axes?:int64@18; out reduced:T; attr axes?:ints@1-17, keepdims:int=1, "
     "noop_with_empty_axes:int=0@18; T = floats, int32, int64, uint32, uint64, bfloat16@13;"
     "is arithmetic; role axes:axes;",
     REDUCE(&binary_multiply), .range = range_multiplied, .on_sizes = ON_SIZES(SIZES_REDUCED, size_mul)},
    {"ReduceMax", "The largest element over some axes.",
     "versions 1 11 12 13 18 20; in data:T, axes?:int64@18; out reduced:T; attr axes?:ints@1-17, keepdims:int=1, "
     "noop_with_empty_axes:int=0@18; T = floats, int32, int64, uint32, uint64, int8@12, uint8@12, bfloat16@13, "
     "bool@20;"
     "is exact, orders; role axes:axes;",
     REDUCE(&binary_max), .range = range_extreme, .tuned = &tuned_row_max,
     .on_sizes = ON_SIZES(SIZES_REDUCED, size_max)},
    {"ReduceMin", "The smallest element over some axes.",
     "versions 1 11 12 13 18 20; in data:T, axes?:int64@18; out reduced:T; attr axes?:ints@1-17, keepdims:int=1, "
     "noop_with_empty_axes:int=0@18; T = floats, int32, int64, uint32, uint64, int8@12, uint8@12, bfloat16@13, "
     "bool@20;"
     "is exact, orders; role axes:axes;",
     REDUCE(&binary_min), .range = range_extreme, .on_sizes = ON_SIZES(SIZES_REDUCED, size_min)},
    {"ReduceL1", "The sum of magnitudes over some axes.",
     "versions 1 11 13 18; in data:T, axes?:int64@18; out reduced:T; attr axes?:ints@1-17, keepdims:int=1, "
     "noop_with_empty_axes:int=0@18; T = floats, int32, int64, uint32, uint64, bfloat16@13;"
     "is arithmetic; role axes:axes;",
     REDUCE(&binary_add, TERM_ABS), .range = range_summed},
    {"ReduceL2", "The root of the sum of squares over some axes.",
     "versions 1 11 13 18; in data:T, axes?:int64@18; out reduced:T; attr axes?:ints@1-17, keepdims:int=1, "
     "noop_with_empty_axes:int=0@18; T = floats, int32, int64, uint32, uint64, bfloat16@13;"
     "role axes:axes;",
     REDUCE(&binary_add, TERM_SQUARE, FINISH_ROOT), .range = range_summed},
    {"ReduceSumSquare", "The sum of squares over some axes.",
     "versions 1 11 13 18; in data:T, axes?:int64@18; out reduced:T; attr axes?:ints@1-17, keepdims:int=1, "
     "noop_with_empty_axes:int=0@18; T = floats, int32, int64, uint32, uint64, bfloat16@13;"
     "is arithmetic; role axes:axes;",
     REDUCE(&binary_add, TERM_SQUARE), .range = range_summed},
    {"ReduceLogSum", "The logarithm of the sum over some axes.",
     "versions 1 11 13 18 28; in data:T, axes?:int64@18; out reduced:T; attr axes?:ints@1-17, keepdims:int=1, "
     "noop_with_empty_axes:int=0@18; T = floats, int32@1-27, int64@1-27, uint32@1-27, uint64@1-27, "
     "bfloat16@13;"
     "is has_pole; role axes:axes;",
     REDUCE(&binary_add, TERM_PLAIN, FINISH_LOG), .range = range_summed},
    {"ReduceLogSumExp", "The logarithm of the sum of exponentials over some axes.",
     "versions 1 11 13 18 28; in data:T, axes?:int64@18; out reduced:T; attr axes?:ints@1-17, keepdims:int=1, "
     "noop_with_empty_axes:int=0@18; T = floats, int32@1-27, int64@1-27, uint32@1-27, uint64@1-27, "
     "bfloat16@13;"
     "role axes:axes;",
     CLASS_REDUCTION, OP_WIDE, shape_reduce, run_log_sum_exp, sizeof(ReduceParams), .range = range_log_sum_exp},
    {"MeanVarianceNormalization", "The input less its mean, over its deviation, both taken over some axes.",
     "versions 9 13 29; in X:T; out Y:T; attr axes:ints=[0,2,3], epsilon:float=1e-9@29; T = floats, bfloat16@13;",
     CLASS_NORMALIZATION, OP_IN_DOUBLE, shape_mean_variance, run_mean_variance, sizeof(ReduceParams)},
};
OP_FAMILY(reduce, "", ops);
