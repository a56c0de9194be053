/* Arithmetic on tensors that are broadcast together. */
#include "ops/math/binary.h"
#include "ops/element.h"

#include <string.h>

#include "ops/range_rule.h"
#include "ops/size_rule.h"
#include "ops/tuned/tuned.h"
#include "ops/wide.h"

#define REAL(name, formula)                                                                                            \
    static double name(double a, double b) {                                                                           \
        return formula;                                                                                                \
    }
/* Computed in the given type, so uint64_t wraps. */
#define INTEGER(name, Integer, formula)                                                                                \
    static int64_t name(int64_t left, int64_t right) {                                                                 \
        Integer a = (Integer)left, b = (Integer)right;                                                                 \
        return (int64_t)(formula);                                                                                     \
    }

REAL(add, a + b)
REAL(subtract, a - b)
REAL(multiply, (a * b))
REAL(divide, a / b)
REAL(parametric_relu, a < 0 ? a * b : a)
REAL(floor_mod, fmod(a, b) == 0 ? copysign(0, b) : fmod(a, b) + ((a < 0) != (b < 0) ? b : 0))
INTEGER(add_int, uint64_t, a + b)
INTEGER(subtract_int, uint64_t, a - b)
INTEGER(multiply_int, uint64_t, (a * b))
INTEGER(divide_int, int64_t, b == -1 ? subtract_int(0, a) : a / b)
INTEGER(divide_uint, uint64_t, a / b)
INTEGER(remainder_int, int64_t, b == -1 ? 0 : a % b)
INTEGER(remainder_uint, uint64_t, a % b)
INTEGER(floor_mod_int, int64_t, remainder_int(a, b) + (remainder_int(a, b) && (a < 0) != (b < 0) ? b : 0))
INTEGER(max_int, int64_t, MAX(a, b))
INTEGER(max_uint, uint64_t, MAX(a, b))
INTEGER(min_int, int64_t, MIN(a, b))
INTEGER(min_uint, uint64_t, MIN(a, b))
INTEGER(parametric_relu_int, int64_t, a < 0 ? multiply_int(a, b) : a)
INTEGER(first_uint, uint64_t, ((void)b, a))
INTEGER(and_bits, uint64_t, (a & b))
INTEGER(or_bits, uint64_t, a | b)
INTEGER(xor_bits, uint64_t, a ^ b)
INTEGER(shift_left, uint64_t, b < 64 ? a << b : 0)
INTEGER(shift_right, uint64_t, b < 64 ? a >> b : 0)
INTEGER(shift_right_signed, int64_t, a < 0 ? ~shift_right(~a, b) : shift_right(a, b))

static int64_t power_int(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    int64_t result = 1;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1, base = multiply_int(base, base))
        if (bits & 1) result = multiply_int(result, base);
    return result;
}

static double power(double base, double exponent) {
    return exponent == 2 ? base * base : pow(base, exponent);
}

const Binary binary_add = {add, add_int}, binary_subtract = {subtract, subtract_int},
             binary_multiply = {multiply, multiply_int}, binary_max = {real_max, max_int, max_uint},
             binary_min = {real_min, min_int, min_uint};

static inline void real_row(double (*function)(double, double), const Walk *walk, const double *a, const double *b,
                            double *y) {
    int64_t a_step = walk->step[0], b_step = walk->step[1], y_step = walk->step[2];
    a += walk->offset[0], b += walk->offset[1], y += walk->offset[2];
    for (int64_t i = 0; i < walk->length; i++) y[i * y_step] = function(a[i * a_step], b[i * b_step]);
}

static void integer_row(int64_t (*function)(int64_t, int64_t), const Walk *walk, const int64_t *a, const int64_t *b,
                        int64_t *y) {
    a += walk->offset[0], b += walk->offset[1], y += walk->offset[2];
    for (int64_t i = 0; i < walk->length; i++)
        y[i * walk->step[2]] = function(a[i * walk->step[0]], b[i * walk->step[1]]);
}

void binary_apply(const Binary *op, DType dtype, const Tensor *space, const Tensor *a, const Tensor *b, Tensor *y) {
    Walk walk;
    for (bool more = walk_broadcast(&walk, space, 3, (const Tensor *[]){a, b, y}); more; more = walk_next(&walk)) {
        if (y->dtype != DT_DOUBLE)
            integer_row(dtype == DT_UINT64 && op->uint64 ? op->uint64 : op->integer, &walk, a->data, b->data, y->data);
        else if (op->real == add) /* naming the two commonest lets the compiler inline them */
            real_row(add, &walk, a->data, b->data, y->data);
        else if (op->real == multiply)
            real_row(multiply, &walk, a->data, b->data, y->data);
        else
            real_row(op->real, &walk, a->data, b->data, y->data);
    }
}

static bool combine(OpCall *call, const Binary *op, const Tensor *a, const Tensor *b) {
    if (a && b) binary_apply(op, op_dtype(call, 0), op_out(call, 0), a, b, op_out(call, 0));
    return a && b;
}

static bool run_binary(OpCall *call) {
    return combine(call, call->def->data, op_in(call, 0), op_in(call, 1));
}

static bool run_dividing(OpCall *call, const Binary *op) {
    const Tensor *divisor = op_in(call, 1);
    if (divisor->dtype != DT_DOUBLE && op_out(call, 0)->count)
        for (size_t i = 0; i < divisor->count; i++)
            if (!in_ints(call, 1)[i])
                return op_fail_input(call, 1, "is 0 at element %zu, and an integer cannot be divided by zero", i);
    return combine(call, op, op_in(call, 0), divisor);
}

static bool run_div(OpCall *call) {
    return run_dividing(call, &(Binary){divide, divide_int, divide_uint});
}

static bool shape_mod(OpCall *call) {
    enum { FLOORED_FLOATS_SINCE = 28 };
    if (call->opset < FLOORED_FLOATS_SINCE && dtype_is_float(op_dtype(call, 0)) && !op_int(call, "fmod", 0))
        return op_fail_input(call, 0, "is %s, which needs fmod=1 before opset %d", dtype_name(op_dtype(call, 0)),
                             FLOORED_FLOATS_SINCE);
    return op_shape_broadcast(call);
}

static bool run_mod(OpCall *call) {
    return run_dividing(call, op_int(call, "fmod", 0) ? &(Binary){fmod, remainder_int, remainder_uint}
                                                      : &(Binary){floor_mod, floor_mod_int, remainder_uint});
}

/* The base decides the type of the result; the exponent may be of another. */
static bool run_pow(OpCall *call) {
    static const Binary op = {power, power_int};
    Tensor *y = op_out(call, 0);
    if (y->dtype == DT_DOUBLE || dtype_is_integer(op_dtype(call, 1)))
        return combine(call, &op, op_in(call, 0), op_in_as(call, 1, y->dtype));
    const Tensor *base = op_in_as(call, 0, DT_DOUBLE);
    Tensor *reals = base ? op_temporary(call, DT_DOUBLE, y->rank, y->dims) : NULL;
    if (!reals) return false;
    binary_apply(&op, DT_DOUBLE, reals, base, op_in(call, 1), reals);
    op_note_unfit(call, reals->data, reals->count, op_dtype(call, 0));
    dtype_store_reals(y->dtype, y->data, reals->data, y->count);
    return true;
}

static bool shape_bit_shift(OpCall *call) {
    return op_choice(call, "direction", call->params) && op_shape_broadcast(call);
}

static bool run_bit_shift(OpCall *call) {
    enum { ANY_SHIFT_SINCE = 28 };
    Binary op = *(int *)call->params ? (Binary){NULL, shift_right_signed, shift_right} : (Binary){NULL, shift_left};
    for (size_t i = 0; call->opset < ANY_SHIFT_SINCE && i < op_in(call, 1)->count; i++)
        if ((uint64_t)in_ints(call, 1)[i] >= dtype_traits(op_dtype(call, 0))->bits)
            op_undefined(call, "a shift by the whole width of the type or more");
    return combine(call, &op, op_in(call, 0), op_in(call, 1));
}

static bool shape_prelu(OpCall *call) {
    if (!op_expect_fits(call, 1, op_rank(call, 0), call->in[0].type->dims))
        op_tolerate(call, "its slope is larger than its input");
    return call->context && call->context->as_checker ? op_shape_like_input(call) : op_shape_broadcast(call);
}

static void copy_input(OpCall *call) {
    memmove(op_out(call, 0)->data, op_in(call, 0)->data, tensor_bytes(op_out(call, 0)));
}

static bool run_variadic(OpCall *call) {
    if (call->input_count == 1) copy_input(call);
    for (size_t port = 1; port < call->input_count; port++)
        combine(call, call->def->data, port == 1 ? op_in(call, 0) : op_out(call, 0), op_in(call, port));
    return true;
}

static bool run_mean(OpCall *call) {
    run_variadic(call);
    for (size_t i = 0; i < op_out(call, 0)->count; i++) out_reals(call, 0)[i] /= (double)call->input_count;
    return true;
}

/* ONNX asks for scalars. onnxruntime also takes a vector of one element, and nothing of a higher rank. */
static bool shape_clip(OpCall *call) {
    for (size_t port = 1; port <= 2; port++)
        if (!op_expect_count(call, port, 1) || !op_expect_rank(call, port, 0, 1)) return false;
    return op_shape_like_input(call);
}

double op_clip_default(const OpCall *call, size_t port) {
    if (!dtype_is_float(op_dtype(call, 0))) return port == 1 ? -INFINITY : INFINITY;
    double last = dtype_traits(op_dtype(call, 0))->highest;
    return port == 1 ? op_float(call, "min", -last) : op_float(call, "max", last);
}

static bool clip_side(OpCall *call, const Binary *op, size_t port) {
    if (!op_has(call, port) && !dtype_is_float(op_dtype(call, 0))) return true;
    double limit = op_clip_default(call, port);
    const Tensor *bound = op_has(call, port) ? op_reshaped(call, op_in(call, port), 0, (int64_t[]){1})
                                             : op_keep(call, tensor_of_reals(DT_DOUBLE, 0, &limit, 1, call->error));
    return combine(call, op, op_out(call, 0), bound);
}

static bool run_clip(OpCall *call) {
    copy_input(call);
    return clip_side(call, &binary_max, 1) && clip_side(call, &binary_min, 2);
}

/* ---- Ranges ---- */

static void tie_sum(RangeCall *rule) {
    RowNorms a = range_rows_in(rule, 0), b = range_rows_in(rule, 1);
    range_rows_out(rule, (RowNorms){a.sum + b.sum, a.length + b.length});
}

static void range_added(RangeCall *rule) {
    range_out(rule, 0, range_add(range_in(rule, 0), range_in(rule, 1)));
    tie_sum(rule);
    for (size_t port = 0; port < 2; port++)
        if (!range_in(rule, 1 - port).minus_infinity) range_tie_at_least(rule, port, range_in(rule, 1 - port).low);
}

static void range_subtracted(RangeCall *rule) {
    range_out(rule, 0, range_subtract(range_in(rule, 0), range_in(rule, 1)));
    tie_sum(rule);
}

static void range_squared(RangeCall *rule) {
    range_out(rule, 0, range_square(range_in(rule, 0)));
    range_tie_square(rule);
}

static void range_multiplied(RangeCall *rule) {
    if (rule->node->inputs[0] == rule->node->inputs[1]) {
        range_squared(rule);
        return;
    }
    range_out(rule, 0, range_multiply(range_in(rule, 0), range_in(rule, 1)));
    range_tie_product(rule);
}

/* A run that divides an integer by zero fails, so that divisor is left out. */
static void range_divided(RangeCall *rule) {
    Range a = range_in(rule, 0), y = range_divide(a, range_in(rule, 1));
    if (dtype_is_integer(range_dtype_in(rule, 0)))
        y = range_loosened(range_finite_part(y), range_magnitude(a) < 0x1p53 ? 0 : 0x1p-50, 0);
    range_out(rule, 0, y);
    range_tie_quotient(rule);
}

static void range_remainder(RangeCall *rule) {
    Range a = range_in(rule, 0), b = range_in(rule, 1);
    bool truncates = op_int(rule->call, "fmod", 0), whole = a.whole && b.whole;
    if (range_may_be_infinite(b)) return;
    Range sign = truncates ? a : b;
    double most = fmax(range_magnitude(b) - whole, 0);
    if (truncates || (a.low >= 0 && b.low >= 0)) most = fmin(most, range_magnitude(a));
    Range y = (whole ? range_whole : range_between)(sign.low < 0 ? -most : 0, sign.high > 0 ? most : 0);
    y.nan = !range_is_finite(a) || b.nan || range_holds(b, 0);
    range_out_kept(rule, 0, y);
}

static double raise_to(double base, const void *exponent) {
    return pow(base, *(const double *)exponent);
}

static Range range_of_power(Range base, Range exponent) {
    if (range_is_point(exponent)) return range_map(base, &(Curve){raise_to, &exponent.low});
    Range y = range_combine(range_abs(base), exponent, pow);
    /* A zero may be negative too, which shows where its power is infinite. */
    bool any_sign = base.low < 0 || base.minus_infinity || (base.low == 0 && y.plus_infinity);
    return any_sign ? range_union(y, range_multiply(y, range_point(-1))) : y;
}

static void range_power(RangeCall *rule) {
    Range base = range_in(rule, 0), exponent = range_in(rule, 1);
    if (range_is_point(exponent) && exponent.low == 2) {
        range_squared(rule);
        return;
    }
    /* A large exponent magnifies the error in a logarithm. */
    Range y = range_loosened(range_of_power(base, exponent),
                             8 * range_slack(DT_FLOAT) + range_slack(range_dtype_in(rule, 0)), 0);
    y.nan |= (base.low < 0 || base.minus_infinity) && !exponent.whole;
    range_out(rule, 0, y);
    if (range_is_point(exponent) && exponent.low == 0.5) range_tie_root(rule);
}

static Range range_of_inputs(RangeCall *rule) {
    Range all = range_nothing();
    for (size_t port = 0; port < rule->call->input_count; port++) all = range_union(all, range_in(rule, port));
    return all;
}

/* Each partial sum may be rounded to the type, in any order. */
static Range range_of_total(RangeCall *rule) {
    DType dtype = range_dtype_in(rule, 0);
    double count = (double)rule->call->input_count;
    Range total = range_point(0), partial = range_point(0);
    for (size_t port = 0; port < rule->call->input_count; port++) {
        total = range_add(total, range_in(rule, port));
        partial = range_union(partial, range_add(partial, range_in(rule, port)));
    }
    if (count <= 2) return range_stored(total, dtype);
    total = range_loosened(total, count * range_slack(dtype), range_magnitude(partial));
    partial = range_stored(range_loosened(partial, count * range_slack(dtype), 0), dtype);
    total.minus_infinity |= partial.minus_infinity;
    total.plus_infinity |= partial.plus_infinity;
    total.nan |= total.minus_infinity && total.plus_infinity;
    return total;
}

static void range_summed(RangeCall *rule) {
    range_out(rule, 0, range_of_total(rule));
}

static void range_averaged(RangeCall *rule) {
    Range mean = range_divide(range_of_total(rule), range_point((double)rule->call->input_count));
    /* Where the sum may overflow, its bounds were cut short. */
    if (range_may_be_infinite(mean)) mean = range_union(mean, range_of_inputs(rule));
    range_out(rule, 0, range_loosened(mean, range_slack(range_dtype_in(rule, 0)), 0));
}

static void range_extreme(RangeCall *rule) {
    bool largest = rule->call->def->data == &binary_max;
    Range y = range_in(rule, 0);
    for (size_t port = 1; port < rule->call->input_count; port++)
        y = (largest ? range_max : range_min)(y, range_in(rule, port));
    range_out_kept(rule, 0, y);
    for (size_t port = 0; largest && !y.nan && port < rule->call->input_count; port++)
        range_tie_at_least(rule, port, 0);
}

static void range_common_bits(RangeCall *rule) {
    Range a = range_in(rule, 0), b = range_in(rule, 1);
    if (a.low >= 0 || b.low >= 0)
        range_out_kept(rule, 0, range_whole(0, fmin(a.low < 0 ? INFINITY : a.high, b.low < 0 ? INFINITY : b.high)));
}

static void range_any_bits(RangeCall *rule) {
    Range all = range_of_inputs(rule);
    if (all.low >= 0) range_out_kept(rule, 0, range_whole(0, all.high < 1 ? 0 : ldexp(2, ilogb(all.high)) - 1));
}

static void range_parametric(RangeCall *rule) {
    Range x = range_in(rule, 0);
    Range y = range_combine(x, range_in(rule, 1), parametric_relu);
    /* A runtime may multiply a zero by the slope as well. */
    y.nan |= !range_is_finite(range_in(rule, 1));
    range_out(rule, 0, y);
}

static Range clip_bound(RangeCall *rule, size_t port) {
    if (op_has(rule->call, port)) return range_in(rule, port);
    return range_point(op_clip_default(rule->call, port));
}

static void range_clipped(RangeCall *rule) {
    Range x = range_in(rule, 0), y = range_max(x, clip_bound(rule, 1));
    range_out_kept(rule, 0, range_min(y, clip_bound(rule, 2)));
    bool has_ceiling = op_has(rule->call, 2) || op_attr(rule->call, "max");
    if (!has_ceiling && !x.plus_infinity) range_tie_at_least(rule, 0, 0);
}

#define BROADCAST(kernel) CLASS_ELEMENTWISE, OP_WIDE, op_shape_broadcast, kernel

enum { VARIADIC_BROADCASTS_SINCE = 8 };

static bool shape_variadic(OpCall *call) {
    const Type *first = NULL;
    for (size_t port = 0; call->opset < VARIADIC_BROADCASTS_SINCE && port < call->input_count; port++) {
        if (op_rank(call, port) == RANK_UNKNOWN) continue;
        const Type *own = call->in[port].type;
        if (!first) first = own;
        bool is_alike = own->rank == first->rank;
        for (int axis = 0; is_alike && axis < own->rank; axis++)
            is_alike = op_demand(call, own->dims[axis], first->dims[axis]);
        if (!is_alike)
            return op_fail_input(call, port, "has another shape than those before it, and broadcasting takes opset %d",
                                 VARIADIC_BROADCASTS_SINCE);
    }
    return op_shape_broadcast(call);
}

static double variadic_arithmetic(const OpCall *call) {
    const Type *result = &call->out[0].type;
    double count = (double)MAX(call->input_count - 1, 1);
    for (int axis = 0; axis < result->rank; axis++) count *= (double)result->dims[axis];
    return count;
}

#define VARIADIC(kernel) CLASS_ELEMENTWISE, OP_WIDE, shape_variadic, kernel, .arithmetic = variadic_arithmetic

/* ---- For proofs ---- */

static bool variadic_needs(OpCall *call, Needs *needs) {
    const Type *first = call->in[0].type;
    for (size_t port = 1; call->opset < VARIADIC_BROADCASTS_SINCE && port < call->input_count; port++)
        for (int axis = 0; axis < first->rank; axis++)
            need(needs, NEED_EQUAL, op_dim(call, port, axis), first->dims[axis]);
    return true;
}

static Term add_terms(const Element *element, const Term *x) {
    Term sum = x[0];
    for (size_t port = 1; port < element->call->input_count; port++)
        sum = term_add(element->terms, element_dtype(element, 0), sum, x[port]);
    return sum;
}

static Term subtract_terms(const Element *element, const Term *x) {
    return term_subtract(element->terms, element_dtype(element, 0), x[0], x[1]);
}

static Term multiply_terms(const Element *element, const Term *x) {
    return term_multiply(element->terms, element_dtype(element, 0), x[0], x[1]);
}

static Term divide_terms(const Element *element, const Term *x) {
    return term_divide(element->terms, element_dtype(element, 0), x[0], x[1]);
}

/* A power of integers goes through double in onnxruntime. */
static Term raise_term(const Element *element, const Term *x) {
    DType dtype = element_dtype(element, 0);
    double exponent = 0;
    int64_t whole = 0;
    if (term_is_integer(element->terms, x[1], &whole))
        exponent = (double)whole;
    else if (!term_is_real(element->terms, x[1], &exponent))
        return 0;
    if (!dtype_is_float(dtype)) return 0;
    if (exponent == 1) return x[0];
    if (!element_has_formula(element) || (exponent != 2 && exponent != 3)) return 0;
    Term square = term_multiply(element->terms, dtype, x[0], x[0]);
    return exponent == 2 ? square : term_multiply(element->terms, dtype, square, x[0]);
}

static Term only_term(const Element *element, const Term *x) {
    return element->call->input_count == 1 ? x[0] : 0;
}

static bool stays_below(const Element *element, size_t lower, size_t higher) {
    Range range = element->range(element, higher);
    return !range.nan && !range.minus_infinity && element_at_most(element, lower, range.low);
}

static Term extreme_term(const Element *element, const Term *x) {
    if (element->call->input_count != 2) return only_term(element, x);
    bool largest = element->call->def->data == &binary_max;
    if (x[0] == x[1] || stays_below(element, 0, 1)) return x[largest];
    return stays_below(element, 1, 0) ? x[!largest] : 0;
}

static Term clip_term(const Element *element, const Term *x) {
    const OpCall *call = element->call;
    bool above = op_has(call, 1) ? stays_below(element, 1, 0) : element_at_least(element, 0, op_clip_default(call, 1));
    bool below = op_has(call, 2) ? stays_below(element, 0, 2) : element_at_most(element, 0, op_clip_default(call, 2));
    return above && below ? x[0] : 0;
}

static const OpDef ops[] = {
    {"Add", "A + B, broadcast together.",
     "versions 7 13 14; in A:T, B:T; out C:T; T = floats, int32, int64, uint32, uint64, bfloat16@13, int16@14, "
     "int8@14, uint16@14, uint8@14;"
     "is elementwise, commutative, arithmetic, adds;",
     BROADCAST(run_binary), .data = &binary_add, .element = ELEMENT_RULE(.combine = add_terms), .range = range_added,
     .tuned = TUNED_ZIP(ZIP_ADD), .on_sizes = ON_SIZES(SIZES_SCALE_ALIKE, size_add)},
    {"Sub", "A - B, broadcast together.",
     "versions 7 13 14; in A:T, B:T; out C:T; T = floats, int32, int64, uint32, uint64, bfloat16@13, int16@14, "
     "int8@14, uint16@14, uint8@14;"
     "is elementwise, arithmetic, adds;",
     BROADCAST(run_binary), .data = &binary_subtract, .element = ELEMENT_RULE(.combine = subtract_terms),
     .range = range_subtracted, .tuned = TUNED_ZIP(ZIP_SUBTRACT), .on_sizes = ON_SIZES(SIZES_SCALE_ALIKE, size_sub)},
    {"Mul", "A * B, broadcast together.",
     "versions 7 13 14; in A:T, B:T; out C:T; T = floats, int32, int64, uint32, uint64, bfloat16@13, int16@14, "
     "int8@14, uint16@14, uint8@14;"
     "is elementwise, commutative, arithmetic, multiplies;",
     BROADCAST(run_binary), .data = &binary_multiply, .element = ELEMENT_RULE(.combine = multiply_terms),
     .range = range_multiplied, .tuned = TUNED_ZIP(ZIP_MULTIPLY), .on_sizes = ON_SIZES(SIZES_SCALE_TWICE, size_mul)},
    {"Div", "A / B, broadcast together; integers round towards zero.",
     "versions 7 13 14; in A:T, B:T; out C:T; T = floats, int32, int64, uint32, uint64, bfloat16@13, int16@14, "
     "int8@14, uint16@14, uint8@14;"
     "is elementwise, arithmetic, has_pole;",
     BROADCAST(run_div), .element = ELEMENT_RULE(.combine = divide_terms), .range = range_divided,
     .tuned = TUNED_ZIP(ZIP_DIVIDE), .on_sizes = ON_SIZES(SIZES_DIVIDED, size_trunc_div)},
    {"Mod", "The remainder of A / B, with the sign of B, or under fmod with that of A.",
     "versions 10 13 28; in A:T, B:T; out C:T; attr fmod:int=0; T = floats, integers, bfloat16@13;"
     "is elementwise, steps; is exact if fmod=1;",
     CLASS_ELEMENTWISE, OP_WIDE, shape_mod, run_mod, .range = range_remainder,
     .on_sizes = ON_SIZES(SIZES_SCALE_ALIKE, size_mod)},
    {"Pow", "X to the power of Y, broadcast together.",
     "versions 7 12 13 15; in X:T, Y:T@7-11, Y:T1@12; out Z:T; T = floats, int32@12, int64@12, bfloat16@13; T1 = "
     "floats, integers, bfloat16@15;"
     "is elementwise, arithmetic, has_pole, has_domain; role Y:exponent;",
     BROADCAST(run_pow), .element = ELEMENT_RULE(.combine = raise_term), .range = range_power, .tuned = &tuned_power,
     .on_sizes = ON_SIZES(SIZES_WHOLE_ONLY, size_power)},
    {"Sum", "The sum of its inputs, broadcast together.",
     "versions 6 8 13; in data_0+:T; out sum:T; T = floats, bfloat16@13;"
     "is elementwise, commutative, arithmetic, adds;",
     VARIADIC(run_variadic), .data = &binary_add,
     .element = ELEMENT_RULE(.combine = add_terms, .needs = variadic_needs), .range = range_summed,
     .tuned = TUNED_ZIP(ZIP_ADD), .on_sizes = ON_SIZES(SIZES_SCALE_ALIKE, size_add)},
    {"Mean", "The mean of its inputs, broadcast together.",
     "versions 6 8 13; in data_0+:T; out mean:T; T = floats, bfloat16@13;"
     "is elementwise, commutative, arithmetic;",
     VARIADIC(run_mean), .data = &binary_add, .element = ELEMENT_RULE(.combine = only_term, .needs = variadic_needs),
     .range = range_averaged},
    {"Max", "The largest of its inputs, broadcast together.",
     "versions 6 8 12 13; in data_0+:T; out max:T; T = floats, integers@12, bfloat16@13;"
     "is elementwise, commutative, exact;",
     VARIADIC(run_variadic), .data = &binary_max,
     .element = ELEMENT_RULE(.combine = extreme_term, .needs = variadic_needs), .range = range_extreme,
     .tuned = TUNED_ZIP(ZIP_MAX), .on_sizes = ON_SIZES(SIZES_SCALE_ALIKE, size_max)},
    {"Min", "The smallest of its inputs, broadcast together.",
     "versions 6 8 12 13; in data_0+:T; out min:T; T = floats, integers@12, bfloat16@13;"
     "is elementwise, commutative, exact;",
     VARIADIC(run_variadic), .data = &binary_min,
     .element = ELEMENT_RULE(.combine = extreme_term, .needs = variadic_needs), .range = range_extreme,
     .tuned = TUNED_ZIP(ZIP_MIN), .on_sizes = ON_SIZES(SIZES_SCALE_ALIKE, size_min)},
    {"BitwiseAnd", "The bits set in both A and B.",
     "versions 18; in A:T, B:T; out C:T; T = integers;"
     "is elementwise, commutative;",
     BROADCAST(run_binary), .data = &(const Binary){.integer = and_bits}, .range = range_common_bits},
    {"BitwiseOr", "The bits set in A or B.",
     "versions 18; in A:T, B:T; out C:T; T = integers;"
     "is elementwise, commutative;",
     BROADCAST(run_binary), .data = &(const Binary){.integer = or_bits}, .range = range_any_bits},
    {"BitwiseXor", "The bits set in just one of A and B.",
     "versions 18; in A:T, B:T; out C:T; T = integers;"
     "is elementwise, commutative;",
     BROADCAST(run_binary), .data = &(const Binary){.integer = xor_bits}, .range = range_any_bits},
    {"BitShift", "X shifted left or right by Y bits.",
     "versions 11 28; in X:T, Y:T; out Z:T; attr direction:string(LEFT RIGHT); T = unsigned, signed@28;"
     "is elementwise; role Y:exponent;",
     CLASS_ELEMENTWISE, OP_WIDE, shape_bit_shift, run_bit_shift, sizeof(int)},
    {"PRelu", "slope * x for negative x, otherwise x.",
     "versions 7 9 16; in X:T, slope:T; out Y:T; T = floats, int32@9, int64@9, uint32@9, uint64@9, bfloat16@16;"
     "is elementwise;",
     CLASS_ELEMENTWISE, OP_WIDE, shape_prelu, run_binary,
     .data = &(const Binary){parametric_relu, parametric_relu_int, first_uint}, .range = range_parametric},
    {"Clip", "Each element raised to min, then lowered to max.",
     "versions 6 11 12 13; in input:T, min?:T@11, max?:T@11; out output:T; attr max:float=3.4028235e38@6-10, "
     "min:float=-3.4028235e38@6-10; T = floats, integers@12, bfloat16@13;"
     "is elementwise, exact; role min:bound, max:bound;",
     CLASS_ELEMENTWISE, OP_WIDE, shape_clip, run_clip, .range = range_clipped, .tuned = &tuned_clip,
     .on_sizes = ON_SIZES(SIZES_CLIPPED), .element = ELEMENT_RULE(.combine = clip_term)},
};
OP_FAMILY(binary, "", ops);
