/* Arithmetic on followed elements. Bools are the sizes 0 and 1, and floats are exact fractions for as long as no
 * rounding can have touched them. */
#include "infer/follow.h"

#include <math.h>
#include <string.h>

#include "ir/float_size.h"
#include "ops/schema.h"
#include "tensor/walk.h"

enum { MAX_DENOMINATOR = 4096 };

/* ---- Fractions ---- */

static bool read_float_constant(const Tensor *tensor, Size *numerators, int64_t *denominator) {
    for (*denominator = 1; *denominator <= MAX_DENOMINATOR; *denominator *= 2) {
        size_t i = 0;
        for (; i < tensor->count; i++) {
            double scaled = tensor_real(tensor, i) * (double)*denominator;
            if (scaled != floor(scaled) || fabs(scaled) > 0x1p53) break;
            numerators[i] = (Size)scaled;
        }
        if (i == tensor->count) return true;
    }
    return false;
}

bool read_fractions(const Fact *fact, Size *numerators, int64_t *denominator) {
    int64_t count = followed_count(fact->type);
    if (count < 0) return false;
    if (fact->constant && dtype_is_float(fact->type->dtype) &&
        read_float_constant(fact->constant, numerators, denominator))
        return true;
    *denominator = fact->denominator;
    for (int64_t i = 0; i < count; i++) numerators[i] = fact->elements ? fact->elements[i] : SIZE_UNKNOWN;
    return true;
}

typedef struct {
    Size of[MAX_FOLLOWED_ELEMENTS];
    int64_t denominator;
} Fractions;

/* A quotient by 3 is rounded. Its floor and its ceiling are still exact, but a sum or a product with it is not. */
static bool is_unrounded(const Fractions *x) {
    return __builtin_popcountll((uint64_t)x->denominator) == 1;
}

static bool read_broadcast(const Fact *fact, const Type *shape, Fractions *x) {
    Size own[MAX_FOLLOWED_ELEMENTS];
    if (!fact || !read_fractions(fact, own, &x->denominator) || fact->type->rank > shape->rank) return false;
    Strides strides = strides_broadcast(fact->type->rank, fact->type->dims, shape->rank);
    Walk walk;
    Size *to = x->of;
    for (bool more = walk_start(&walk, shape->rank, shape->dims, 1, &strides); more; more = walk_next(&walk))
        for (int64_t i = 0; i < walk.length; i++) *to++ = own[walk.offset[0] + i * walk.step[0]];
    return true;
}

/* Unknown unless the type holds it without wrapping or rounding. Sizes are taken to fit in 32 bits. */
static Size as_held_by(const OpCall *call, DType dtype, Size size) {
    const DTypeTraits *traits = dtype_traits(dtype);
    if (traits->kind == KIND_FLOAT)
        return traits->bits >= 32 && size_fits_float(call->model, size, traits->precision) ? size : SIZE_UNKNOWN;
    if (dtype == DT_INT64 || dtype == DT_BOOL || (dtype == DT_INT32 && !size_is_const(size))) return size;
    if (!dtype_is_integer(dtype) || !size_surely_at_most((Size)traits->lowest, size)) return SIZE_UNKNOWN;
    return dtype == DT_UINT64 || size_surely_at_most(size, (Size)traits->highest) ? size : SIZE_UNKNOWN;
}

/* ---- The operators, on sizes ---- */

static Size negate(Size a) {
    return size_sub(0, a);
}

static Size magnitude(Size a) {
    return size_max(a, negate(a));
}

static Size is_less(Size a, Size b) {
    if (size_surely_at_most(b, a)) return 0;
    return size_min(size_max(size_sub(b, a), 0), 1);
}

static Size differs(Size a, Size b) {
    return size_surely_differ(a, b) ? 1 : size_min(magnitude(size_sub(a, b)), 1);
}

static Size is_equal(Size a, Size b) {
    return size_sub(1, differs(a, b));
}

static Size is_greater(Size a, Size b) {
    return is_less(b, a);
}

static Size is_at_most(Size a, Size b) {
    return size_sub(1, is_less(b, a));
}

static Size is_at_least(Size a, Size b) {
    return is_at_most(b, a);
}

static Size both(Size a, Size b) {
    return a == 0 || b == 0 ? 0 : size_min(a, b);
}

static Size either(Size a, Size b) {
    return a == 1 || b == 1 ? 1 : size_max(a, b);
}

static Size truncated_remainder(Size a, Size b) {
    return size_sub(a, size_mul(b, size_trunc_div(a, b)));
}

static Size power(Size a, Size b) {
    Size result = b >= 0 && b <= 4 ? 1 : SIZE_UNKNOWN;
    for (Size i = 0; result != SIZE_UNKNOWN && i < b; i++) result = size_mul(result, a);
    return result;
}

typedef Size (*Combine)(Size, Size);

/* How an operator's result scales when both operands do, which is what brings fractions down to integers. */
typedef enum { SCALES_ALIKE, SCALES_NOT, SCALES_TWICE, INTEGERS_ONLY } Scaling;

static const struct {
    const char *op;
    Combine combine;
    Scaling scaling;
} BINARY[] = {
    {"Add", size_add, SCALES_ALIKE},
    {"Sum", size_add, SCALES_ALIKE},
    {"Sub", size_sub, SCALES_ALIKE},
    {"Min", size_min, SCALES_ALIKE},
    {"Max", size_max, SCALES_ALIKE},
    {"Mod", size_mod, SCALES_ALIKE},
    {"Mul", size_mul, SCALES_TWICE},
    {"Div", size_trunc_div, INTEGERS_ONLY},
    {"Pow", power, INTEGERS_ONLY},
    {"Equal", is_equal, SCALES_NOT},
    {"Less", is_less, SCALES_NOT},
    {"Greater", is_greater, SCALES_NOT},
    {"LessOrEqual", is_at_most, SCALES_NOT},
    {"GreaterOrEqual", is_at_least, SCALES_NOT},
    {"And", both, SCALES_NOT},
    {"Or", either, SCALES_NOT},
    {"Xor", differs, SCALES_NOT},
};

static const struct {
    const char *op;
    Combine combine;
} REDUCTIONS[] = {{"ReduceProd", size_mul}, {"ReduceSum", size_add}, {"ReduceMin", size_min}, {"ReduceMax", size_max}};

/* ---- The operators, on tensors ---- */

typedef struct {
    const OpCall *call;
    const Fact *const *inputs;
    const Type *shape;
    int64_t count;
    Fractions result;
} Following;

static bool is_op(const Following *following, const char *op) {
    return strcmp(following->call->schema->name, op) == 0;
}

/* A sum of three floats may be rounded on its way to a total that would fit. */
static Size partial_result(const Following *following, Size size) {
    DType dtype = following->shape->dtype;
    return dtype_is_float(dtype) ? as_held_by(following->call, dtype, size) : size;
}

static void rescale(Fractions *x, int64_t count, int64_t denominator) {
    for (int64_t i = 0; i < count; i++) x->of[i] = size_mul(x->of[i], denominator / x->denominator);
    x->denominator = denominator;
}

static bool combine_with(Following *following, size_t port, Combine combine, Scaling scaling) {
    Fractions *a = &following->result, b;
    if (!read_broadcast(following->inputs[port], following->shape, &b) || !is_unrounded(a) || !is_unrounded(&b))
        return false;
    if (scaling == INTEGERS_ONLY && dtype_is_float(following->shape->dtype)) return false;
    if (scaling != SCALES_TWICE) {
        int64_t common = MAX(a->denominator, b.denominator);
        rescale(a, following->count, common);
        rescale(&b, following->count, common);
    }
    if (scaling == INTEGERS_ONLY && a->denominator != 1) return false;
    for (int64_t i = 0; i < following->count; i++) a->of[i] = partial_result(following, combine(a->of[i], b.of[i]));
    a->denominator = scaling == SCALES_NOT     ? 1
                     : scaling == SCALES_TWICE ? a->denominator * b.denominator
                                               : a->denominator;
    return true;
}

static bool divide_floats(Following *following) {
    Fractions *a = &following->result, b;
    if (!read_broadcast(following->inputs[1], following->shape, &b) || !is_unrounded(a) || !is_unrounded(&b))
        return false;
    if (!following->count || b.of[0] <= 0 || b.of[0] > MAX_DENOMINATOR) return false;
    for (int64_t i = 0; i < following->count; i++)
        a->of[i] = b.of[i] == b.of[0] ? size_mul(a->of[i], b.denominator) : SIZE_UNKNOWN;
    a->denominator *= b.of[0];
    return true;
}

static bool round_with(Following *following, Combine divide) {
    Fractions *x = &following->result;
    for (int64_t i = 0; i < following->count; i++) x->of[i] = divide(x->of[i], x->denominator);
    x->denominator = 1;
    return true;
}

static bool follow_cast(Following *following) {
    DType to = following->shape->dtype;
    if (dtype_is_float(to)) return true;
    if (to != DT_BOOL) return round_with(following, size_trunc_div);
    for (int64_t i = 0; i < following->count; i++) following->result.of[i] = differs(following->result.of[i], 0);
    following->result.denominator = 1;
    return true;
}

static bool follow_where(Following *following) {
    Fractions *condition = &following->result, yes, no;
    if (!read_broadcast(following->inputs[1], following->shape, &yes) || yes.denominator != 1) return false;
    if (!read_broadcast(following->inputs[2], following->shape, &no) || no.denominator != 1) return false;
    for (int64_t i = 0; i < following->count; i++) {
        Size chosen = condition->of[i], a = yes.of[i], b = no.of[i];
        condition->of[i] = chosen == 1 || a == b ? a : chosen == 0 ? b : size_add(b, size_mul(chosen, size_sub(a, b)));
    }
    return true;
}

static bool follow_clip(Following *following) {
    const OpCall *call = following->call;
    return call->opset >= 11 && (!op_has(call, 1) || combine_with(following, 1, size_max, SCALES_ALIKE)) &&
           (!op_has(call, 2) || combine_with(following, 2, size_min, SCALES_ALIKE));
}

static Size invert(Size a) {
    return size_sub(1, a);
}

static Size rectify(Size a) {
    return size_max(a, 0);
}

static bool map_with(Following *following, Size (*map)(Size)) {
    for (int64_t i = 0; i < following->count; i++) following->result.of[i] = map(following->result.of[i]);
    return true;
}

static bool follow_elementwise(Following *following) {
    if (!read_broadcast(following->inputs[0], following->shape, &following->result)) return false;
    if (is_op(following, "Cast") || is_op(following, "CastLike")) return follow_cast(following);
    if (is_op(following, "Floor")) return round_with(following, size_floor_div);
    if (is_op(following, "Ceil")) return round_with(following, size_ceil_div);
    if (is_op(following, "Neg")) return map_with(following, negate);
    if (is_op(following, "Abs")) return map_with(following, magnitude);
    if (is_op(following, "Not")) return map_with(following, invert);
    if (is_op(following, "Relu")) return map_with(following, rectify);
    if (is_op(following, "Where")) return follow_where(following);
    if (is_op(following, "Clip")) return follow_clip(following);
    if (is_op(following, "Div") && dtype_is_float(following->shape->dtype)) return divide_floats(following);
    for (size_t i = 0; i < COUNT_OF(BINARY); i++) {
        if (!is_op(following, BINARY[i].op)) continue;
        Combine combine = op_int(following->call, "fmod", 0) ? truncated_remainder : BINARY[i].combine;
        for (size_t port = 1; port < following->call->input_count; port++)
            if (!combine_with(following, port, combine, BINARY[i].scaling)) return false;
        return true;
    }
    return false;
}

/* Only a reduction to one element, which takes in every element whatever its axes are. */
static bool follow_reduction(Following *following) {
    Fractions *x = &following->result;
    int64_t count = followed_count(following->inputs[0]->type);
    if (following->count != 1 || count < 1 || !read_fractions(following->inputs[0], x->of, &x->denominator))
        return false;
    for (size_t i = 0; x->denominator == 1 && i < COUNT_OF(REDUCTIONS); i++) {
        if (!is_op(following, REDUCTIONS[i].op)) continue;
        for (int64_t j = 1; j < count; j++)
            x->of[0] = partial_result(following, REDUCTIONS[i].combine(x->of[0], x->of[j]));
        return true;
    }
    return false;
}

void follow_arithmetic(const OpCall *call, const Fact *const *inputs, Fact *output) {
    bool informed = false;
    for (size_t port = 0; port < call->input_count; port++) informed |= inputs[port] && inputs[port]->elements;
    if (!informed || !inputs[0]) return;
    Following following = {call, inputs, output->type, followed_count(output->type)};
    OpClass op_class = call->def->op_class;
    bool known = op_class == CLASS_REDUCTION ? follow_reduction(&following)
                                             : op_class == CLASS_ELEMENTWISE && follow_elementwise(&following);
    Fractions *result = &following.result;
    if (!known || result->denominator > MAX_DENOMINATOR) return;
    for (int64_t i = 0; i < following.count; i++) result->of[i] = as_held_by(call, output->type->dtype, result->of[i]);
    fact_set_elements(output, result->of, result->denominator);
}
