/* Functions of one element: arithmetic, rounding, trigonometry and tests. */
#include "ops/element.h"
#include "ops/range_rule.h"
#include "ops/size_rule.h"
#include "ops/tuned/tuned.h"
#include "ops/wide.h"

typedef struct {
    double (*real)(double);
    /* Without it, integers go through `real` and are truncated. */
    int64_t (*integer)(int64_t x, bool is_signed);
} Unary;

static double negate(double x) {
    return -x;
}

static double reciprocal(double x) {
    return 1 / x;
}

static double sign(double x) {
    return x > 0 ? 1 : x < 0 ? -1 : x == 0 ? 0 : x;
}

static int64_t negate_int(int64_t x, bool is_signed) {
    (void)is_signed;
    return (int64_t)(0 - (uint64_t)x);
}

static int64_t abs_int(int64_t x, bool is_signed) {
    return is_signed && x < 0 ? negate_int(x, true) : x;
}

static int64_t sign_int(int64_t x, bool is_signed) {
    return is_signed && x < 0 ? -1 : x != 0;
}

static int64_t invert_bits(int64_t x, bool is_signed) {
    (void)is_signed;
    return ~x;
}

static bool run_unary(OpCall *call) {
    const Unary *unary = call->def->data;
    const Tensor *x = op_in(call, 0);
    Tensor *y = op_out(call, 0);
    if (x->dtype == DT_DOUBLE) {
        const double *from = x->data;
        double *to = y->data;
        for (size_t i = 0; i < x->count; i++) to[i] = unary->real(from[i]);
    } else if (unary->integer) {
        bool is_signed = dtype_traits(op_dtype(call, 0))->kind == KIND_SIGNED;
        for (size_t i = 0; i < x->count; i++) out_ints(call, 0)[i] = unary->integer(in_ints(call, 0)[i], is_signed);
    } else {
        if (!(x = op_in_as(call, 0, DT_DOUBLE))) return false;
        for (size_t i = 0; i < x->count; i++) tensor_set_real(y, i, unary->real(tensor_real(x, i)));
    }
    return true;
}

static bool run_not(OpCall *call) {
    const uint8_t *x = op_in(call, 0)->data;
    uint8_t *y = op_out(call, 0)->data;
    for (size_t i = 0, count = op_in(call, 0)->count; i < count; i++) y[i] = !x[i];
    return true;
}

static bool run_is_nan(OpCall *call) {
    const double *x = in_reals(call, 0);
    uint8_t *y = op_out(call, 0)->data;
    for (size_t i = 0, count = op_in(call, 0)->count; i < count; i++) y[i] = isnan(x[i]) != 0;
    return true;
}

static bool run_is_inf(OpCall *call) {
    bool negative = op_int(call, "detect_negative", 1), positive = op_int(call, "detect_positive", 1);
    const double *x = in_reals(call, 0);
    uint8_t *y = op_out(call, 0)->data;
    for (size_t i = 0, count = op_in(call, 0)->count; i < count; i++)
        y[i] = isinf(x[i]) && (x[i] < 0 ? negative : positive);
    return true;
}

/* ---- Ranges ---- */

static double apply_unary(double x, const void *unary) {
    return ((const Unary *)unary)->real(x);
}

static Range mapped(RangeCall *rule) {
    return range_map(range_in(rule, 0), &(Curve){apply_unary, rule->call->def->data});
}

static void range_signed(RangeCall *rule) {
    Range x = range_in(rule, 0), y = mapped(rule);
    DType dtype = range_dtype_in(rule, 0);
    bool wraps = dtype_traits(dtype)->kind == KIND_SIGNED && x.low <= dtype_traits(dtype)->lowest;
    y.whole |= x.whole;
    if (!wraps) range_out_kept(rule, 0, y);
}

static void range_absolute(RangeCall *rule) {
    range_signed(rule);
    range_tie_out(rule, (Tie){TIE_MAGNITUDE, rule->node->inputs[0], 1});
}

static void range_rounded(RangeCall *rule) {
    Range y = mapped(rule);
    y.whole = true;
    range_out_kept(rule, 0, y);
}

static void range_sign(RangeCall *rule) {
    range_rounded(rule);
    if (rule->out[0].range.nan) range_out(rule, 0, range_union(rule->out[0].range, range_whole(-1, 1)));
}

/* Its errors are relative, however small the result. */
static void range_relative(RangeCall *rule) {
    range_out(rule, 0, range_loosened(mapped(rule), range_slack(range_dtype_in(rule, 0)), 0));
}

static void range_exponential(RangeCall *rule) {
    /* Runtimes flush its smallest results to zero, or stop short of them. */
    Range y = range_loosened(mapped(rule), 8 * range_slack(DT_FLOAT) + range_slack(range_dtype_in(rule, 0)), 0);
    range_out(rule, 0, y.low < 1e-37 ? range_union(y, range_between(0, 1e-37)) : y);
}

static void range_less_one(RangeCall *rule) {
    range_out(rule, 0,
              range_loosened(mapped(rule), 8 * range_slack(DT_FLOAT) + range_slack(range_dtype_in(rule, 0)), 0));
}

static void range_root(RangeCall *rule) {
    range_relative(rule);
    range_tie_root(rule);
}

static void range_reciprocal(RangeCall *rule) {
    range_relative(rule);
    range_tie_inverse(rule, 0, range_point(1));
}

static void range_smooth(RangeCall *rule) {
    Curve curve = {apply_unary, rule->call->def->data};
    range_out(rule, 0, range_approximate(range_in(rule, 0), &curve, range_dtype_in(rule, 0)));
}

static void range_periodic(RangeCall *rule, double most) {
    Range y = range_between(-most, most);
    y.nan = !range_is_finite(range_in(rule, 0));
    range_out(rule, 0, y);
}

static void range_wave(RangeCall *rule) {
    range_periodic(rule, 1);
}

/* No double lies near enough to a pole to give more. */
static void range_tangent(RangeCall *rule) {
    range_periodic(rule, 1e19);
}

static void range_inverted(RangeCall *rule) {
    range_out(rule, 0, range_subtract(range_point(1), range_in(rule, 0)));
}

static void range_is_nan(RangeCall *rule) {
    range_out(rule, 0, range_whole(0, range_in(rule, 0).nan));
    rule->out[0].tie = (Tie){TIE_IS_NAN, rule->node->inputs[0]};
}

static void range_is_inf(RangeCall *rule) {
    range_out(rule, 0, range_whole(0, range_may_be_infinite(range_in(rule, 0))));
}

#define UNARY(...)                                                                                                     \
    CLASS_ELEMENTWISE, OP_WIDE, op_shape_like_input, run_unary, .data = &(const Unary) {                               \
        __VA_ARGS__                                                                                                    \
    }

/* ---- For proofs ---- */

static Term negate_term(const Element *element, const Term *x) {
    return term_negate(element->terms, element_dtype(element, 0), x[0]);
}

static Term invert_term(const Element *element, const Term *x) {
    DType dtype = element_dtype(element, 0);
    return term_divide(element->terms, dtype, term_of_real(element->terms, dtype, 1), x[0]);
}

static Term root_term(const Element *element, const Term *x) {
    return term_square_root(element->terms, element_dtype(element, 0), x[0]);
}

static Term not_term(const Element *element, const Term *x) {
    return term_not(element->terms, x[0]);
}

/* A NaN stays one, so it may be among them. */
static Term magnitude_term(const Element *element, const Term *x) {
    Range range = element->range(element, 0);
    bool signless = element->over_reals || !dtype_is_float(element_dtype(element, 0));
    return !range.minus_infinity && (range.low > 0 || (range.low == 0 && signless)) ? x[0] : 0;
}

static Term rounded_term(const Element *element, const Term *x) {
    return element->range(element, 0).whole ? x[0] : 0;
}

static Term erf_term(const Element *element, const Term *x) {
    return element_function(element, "erf", x[0]);
}

static Term tanh_term(const Element *element, const Term *x) {
    return element_function(element, "tanh", x[0]);
}

static const OpDef ops[] = {
    {"Abs", "The magnitude of each element.",
     "versions 6 13; in X:T; out Y:T; T = floats, integers, bfloat16@13;"
     "is elementwise, exact;",
     UNARY(fabs, abs_int), .range = range_absolute, .tuned = TUNED_MAP(MAP_ABS), .on_sizes = ON_SIZES(.map = size_abs),
     .element = ELEMENT_RULE(.combine = magnitude_term, .is_idempotent = true)},
    {"Neg", "Each element negated.",
     "versions 6 13; in X:T; out Y:T; T = floats, signed, bfloat16@13;"
     "is elementwise, exact;",
     UNARY(negate, negate_int), .element = ELEMENT_RULE(.combine = negate_term), .range = range_signed,
     .tuned = TUNED_MAP(MAP_NEGATE), .on_sizes = ON_SIZES(.map = size_negate)},
    {"Sign", "-1, 0 or 1, by the sign of each element.",
     "versions 9 13; in input:T; out output:T; T = floats, integers, bfloat16@13;"
     "is elementwise, exact, compares, orders;",
     UNARY(sign, sign_int), .range = range_sign},
    {"Reciprocal", "One over each element.",
     "versions 6 13; in X:T; out Y:T; T = floats, bfloat16@13;"
     "is elementwise, arithmetic, has_pole;",
     UNARY(reciprocal), .element = ELEMENT_RULE(.combine = invert_term), .range = range_reciprocal,
     .tuned = TUNED_MAP(MAP_RECIPROCAL)},
    {"Sqrt", "The square root of each element.",
     "versions 6 13; in X:T; out Y:T; T = floats, bfloat16@13;"
     "is elementwise, arithmetic, has_domain;",
     UNARY(sqrt), .element = ELEMENT_RULE(.combine = root_term), .range = range_root, .tuned = TUNED_MAP(MAP_SQRT)},
    {"Exp", "e to the power of each element.",
     "versions 6 13; in input:T; out output:T; T = floats, bfloat16@13;"
     "is elementwise, underflows;",
     UNARY(exp), .range = range_exponential, .tuned = TUNED_MAP(MAP_EXP)},
    {"Log", "The natural logarithm of each element.",
     "versions 6 13; in input:T; out output:T; T = floats, bfloat16@13;"
     "is elementwise, has_pole, has_domain;",
     UNARY(log), .range = range_smooth},
    {"Expm1", "exp(x) - 1, accurate near zero too.",
     "versions 29; in input:T; out output:T; T = floats, bfloat16;"
     "is elementwise;",
     UNARY(expm1), .range = range_less_one},
    {"Log1p", "log(1 + x), accurate near zero too.",
     "versions 29; in input:T; out output:T; T = floats, bfloat16;"
     "is elementwise, has_pole, has_domain;",
     UNARY(log1p), .range = range_smooth},
    {"Erf", "The error function of each element.",
     "versions 9 13; in input:T; out output:T; T = floats, integers@9-12, bfloat16@13;"
     "is elementwise, saturates;",
     UNARY(erf), .range = range_smooth, .tuned = TUNED_MAP(MAP_ERF), .element = ELEMENT_RULE(.combine = erf_term)},
    {"Floor", "Each element rounded down.",
     "versions 6 13; in X:T; out Y:T; T = floats, bfloat16@13;"
     "is elementwise, exact, steps;",
     UNARY(floor), .range = range_rounded, .on_sizes = ON_SIZES(SIZES_ROUNDED, size_floor_div),
     .element = ELEMENT_RULE(.combine = rounded_term, .is_idempotent = true)},
    {"Ceil", "Each element rounded up.",
     "versions 6 13; in X:T; out Y:T; T = floats, bfloat16@13;"
     "is elementwise, exact, steps;",
     UNARY(ceil), .range = range_rounded, .on_sizes = ON_SIZES(SIZES_ROUNDED, size_ceil_div),
     .element = ELEMENT_RULE(.combine = rounded_term, .is_idempotent = true)},
    {"Round", "Each element rounded to the nearest integer, halves to the even one.",
     "versions 11 22; in X:T; out Y:T; T = floats, bfloat16@22;"
     "is elementwise, exact, steps;",
     UNARY(nearbyint), .range = range_rounded, .element = ELEMENT_RULE(.combine = rounded_term, .is_idempotent = true)},
    {"Sin", "The sine of each element.",
     "versions 7 22; in input:T; out output:T; T = floats, bfloat16@22;"
     "is elementwise, periodic;",
     UNARY(sin), .range = range_wave},
    {"Cos", "The cosine of each element.",
     "versions 7 22; in input:T; out output:T; T = floats, bfloat16@22;"
     "is elementwise, periodic;",
     UNARY(cos), .range = range_wave},
    {"Tan", "The tangent of each element.",
     "versions 7 22; in input:T; out output:T; T = floats, bfloat16@22;"
     "is elementwise, periodic;",
     UNARY(tan), .range = range_tangent},
    {"Asin", "The inverse sine of each element.",
     "versions 7 22; in input:T; out output:T; T = floats, bfloat16@22;"
     "is elementwise, has_domain;",
     UNARY(asin), .range = range_smooth},
    {"Acos", "The inverse cosine of each element.",
     "versions 7 22; in input:T; out output:T; T = floats, bfloat16@22;"
     "is elementwise, has_domain;",
     UNARY(acos), .range = range_smooth},
    {"Atan", "The inverse tangent of each element.",
     "versions 7 22; in input:T; out output:T; T = floats, bfloat16@22;"
     "is elementwise;",
     UNARY(atan), .range = range_smooth},
    {"Sinh", "The hyperbolic sine of each element.",
     "versions 9 22; in input:T; out output:T; T = floats, bfloat16@22;"
     "is elementwise;",
     UNARY(sinh), .range = range_smooth},
    {"Cosh", "The hyperbolic cosine of each element.",
     "versions 9 22; in input:T; out output:T; T = floats, bfloat16@22;"
     "is elementwise;",
     UNARY(cosh), .range = range_smooth},
    {"Tanh", "The hyperbolic tangent of each element.",
     "versions 6 13; in input:T; out output:T; T = floats, bfloat16@13;"
     "is elementwise, saturates;",
     UNARY(tanh), .range = range_smooth, .tuned = TUNED_MAP(MAP_TANH), .element = ELEMENT_RULE(.combine = tanh_term)},
    {"Asinh", "The inverse hyperbolic sine of each element.",
     "versions 9 22; in input:T; out output:T; T = floats, bfloat16@22;"
     "is elementwise;",
     UNARY(asinh), .range = range_smooth},
    {"Acosh", "The inverse hyperbolic cosine of each element.",
     "versions 9 22; in input:T; out output:T; T = floats, bfloat16@22;"
     "is elementwise, has_domain;",
     UNARY(acosh), .range = range_smooth},
    {"Atanh", "The inverse hyperbolic tangent of each element.",
     "versions 9 22; in input:T; out output:T; T = floats, bfloat16@22;"
     "is elementwise, has_pole, has_domain;",
     UNARY(atanh), .range = range_smooth},
    {"BitwiseNot", "Each element with its bits inverted.",
     "versions 18; in X:T; out Y:T; T = integers;"
     "is elementwise;",
     UNARY(NULL, invert_bits)},
    {"Not", "True where the input is false.",
     "versions 1; in X:T; out Y:T; T = bool;"
     "is elementwise;",
     CLASS_ELEMENTWISE, 0, op_shape_like_input, run_not, .element = ELEMENT_RULE(.combine = not_term),
     .range = range_inverted, .on_sizes = ON_SIZES(.map = size_not)},
    {"IsNaN", "True where the input is not a number.",
     "versions 9 13 20; in X:T1; out Y:T2; T1 = floats, bfloat16@13, float8s@20; T2 = bool;"
     "is elementwise;",
     CLASS_ELEMENTWISE, OP_IN_DOUBLE, op_shape_like_input, run_is_nan, .range = range_is_nan},
    {"IsInf", "True where the input is infinite.",
     "versions 10 20; in X:T1; out Y:T2; attr detect_negative:int=1, detect_positive:int=1; T1 = double, float, "
     "float8s@20, bfloat16@20, float16@20; T2 = bool;"
     "is elementwise;",
     CLASS_ELEMENTWISE, OP_IN_DOUBLE, op_shape_like_input, run_is_inf, .range = range_is_inf},
};
OP_FAMILY(unary, "", ops);
