/* Arithmetic on followed elements. Bools are the sizes 0 and 1, and floats are exact fractions for as long as no
 * rounding can have touched them. */
#include "infer/follow.h"

#include <math.h>

#include "ir/float_size.h"
#include "ir/size_form.h"
#include "ops/schema.h"
#include "ops/size_rule.h"
#include "tensor/walk.h"

enum { MAX_DENOMINATOR = 4096, ANY_SIZE_BITS = 31, ORDINARY_SIZE_BITS = 10 };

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

/* Whether a multiple of a size leaves the size this many bits of a signed integer. */
static bool leaves_room(Size size, int bits, int room) {
    if (size_is_const(size) || size == SIZE_UNKNOWN) return true;
    Polynomial polynomial = size_polynomial(size);
    int64_t largest = (int64_t)1 << (bits - 1 - room);
    for (const SizeTerm *term = polynomial.terms; term < polynomial.terms + polynomial.count; term++)
        if (size_term_degree(term) && (term->coefficient > largest || term->coefficient < -largest)) return false;
    return true;
}

static bool has_power(Size size) {
    if (size_is_const(size) || size == SIZE_UNKNOWN) return false;
    Polynomial polynomial = size_polynomial(size);
    for (const SizeTerm *term = polynomial.terms; term < polynomial.terms + polynomial.count; term++)
        for (int i = 1; i < size_term_degree(term); i++)
            if (term->factors[i] == term->factors[i - 1]) return true;
    return false;
}

/* Unknown unless the type holds it without wrapping or rounding. Sizes and products of different ones are taken to fit
 * in 32 bits, but not a square, nor so large a multiple that an ordinary size would wrap it around. */
static Size as_held_by(const OpCall *call, DType dtype, Size size) {
    const DTypeTraits *traits = dtype_traits(dtype);
    if (traits->kind == KIND_FLOAT)
        return traits->bits >= 32 && size_fits_float(call->model, size, traits->precision) ? size : SIZE_UNKNOWN;
    if (dtype == DT_INT64) return leaves_room(size, traits->bits, ANY_SIZE_BITS) ? size : SIZE_UNKNOWN;
    if (dtype == DT_INT32 && !size_is_const(size))
        return leaves_room(size, traits->bits, ORDINARY_SIZE_BITS) && !has_power(size) ? size : SIZE_UNKNOWN;
    if (dtype == DT_BOOL) return size;
    if (!dtype_is_integer(dtype) || !size_surely_at_most((Size)traits->lowest, size)) return SIZE_UNKNOWN;
    return dtype == DT_UINT64 || size_surely_at_most(size, (Size)traits->highest) ? size : SIZE_UNKNOWN;
}

/* ---- The operators, on tensors ---- */

typedef struct {
    const OpCall *call;
    const Fact *const *inputs;
    const Type *shape;
    int64_t count;
    Fractions result;
} Following;

/* A sum of three floats may be rounded on its way to a total that would fit. */
static Size partial_result(const Following *following, Size size) {
    DType dtype = following->shape->dtype;
    return dtype_is_float(dtype) ? as_held_by(following->call, dtype, size) : size;
}

static void rescale(Fractions *x, int64_t count, int64_t denominator) {
    for (int64_t i = 0; i < count; i++) x->of[i] = size_mul(x->of[i], denominator / x->denominator);
    x->denominator = denominator;
}

static bool combine_with(Following *following, size_t port, SizeCombine combine, SizeForm scaling) {
    Fractions *a = &following->result, b;
    if (!read_broadcast(following->inputs[port], following->shape, &b) || !is_unrounded(a) || !is_unrounded(&b))
        return false;
    if (scaling == SIZES_WHOLE_ONLY && dtype_is_float(following->shape->dtype)) return false;
    if (scaling != SIZES_SCALE_TWICE) {
        int64_t common = MAX(a->denominator, b.denominator);
        rescale(a, following->count, common);
        rescale(&b, following->count, common);
    }
    if (scaling == SIZES_WHOLE_ONLY && a->denominator != 1) return false;
    for (int64_t i = 0; i < following->count; i++) a->of[i] = partial_result(following, combine(a->of[i], b.of[i]));
    a->denominator = scaling == SIZES_SCALE_NOT     ? 1
                     : scaling == SIZES_SCALE_TWICE ? a->denominator * b.denominator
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

static bool round_with(Following *following, SizeCombine divide) {
    Fractions *x = &following->result;
    for (int64_t i = 0; i < following->count; i++) x->of[i] = divide(x->of[i], x->denominator);
    x->denominator = 1;
    return true;
}

static bool follow_cast(Following *following) {
    DType to = following->shape->dtype;
    if (dtype_is_float(to)) return true;
    if (to != DT_BOOL) return round_with(following, size_trunc_div);
    for (int64_t i = 0; i < following->count; i++) following->result.of[i] = size_differs(following->result.of[i], 0);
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
    return call->opset >= 11 && (!op_has(call, 1) || combine_with(following, 1, size_max, SIZES_SCALE_ALIKE)) &&
           (!op_has(call, 2) || combine_with(following, 2, size_min, SIZES_SCALE_ALIKE));
}

static bool map_with(Following *following, Size (*map)(Size)) {
    for (int64_t i = 0; i < following->count; i++) following->result.of[i] = map(following->result.of[i]);
    return true;
}

static bool combine_inputs(Following *following, const SizeRule *rule) {
    SizeCombine combine = op_int(following->call, "fmod", 0) ? size_trunc_mod : rule->combine;
    for (size_t port = 1; port < following->call->input_count; port++)
        if (!combine_with(following, port, combine, rule->form == SIZES_DIVIDED ? SIZES_WHOLE_ONLY : rule->form))
            return false;
    return true;
}

static bool follow_elementwise(Following *following) {
    unsigned traits = following->call->schema->traits;
    const SizeRule *rule = following->call->def->on_sizes;
    if (!(traits & OP_ELEMENTWISE) || !read_broadcast(following->inputs[0], following->shape, &following->result))
        return false;
    if (traits & OP_CASTS) return follow_cast(following);
    if (schema_input(following->call->schema, 0)->use.role == PORT_CONDITION) return follow_where(following);
    if (!rule) return false;
    if (rule->form == SIZES_MAPPED) return map_with(following, rule->map);
    if (rule->form == SIZES_ROUNDED) return round_with(following, rule->combine);
    if (rule->form == SIZES_CLIPPED) return follow_clip(following);
    if (rule->form == SIZES_DIVIDED && dtype_is_float(following->shape->dtype)) return divide_floats(following);
    return combine_inputs(following, rule);
}

/* Only a reduction to one element, which takes in every element whatever its axes are. */
static bool follow_reduction(Following *following, SizeCombine combine) {
    Fractions *x = &following->result;
    int64_t count = followed_count(following->inputs[0]->type);
    if (following->count != 1 || count < 1 || !read_fractions(following->inputs[0], x->of, &x->denominator))
        return false;
    for (int64_t j = 1; j < count; j++) x->of[0] = partial_result(following, combine(x->of[0], x->of[j]));
    return x->denominator == 1;
}

void follow_arithmetic(const OpCall *call, const Fact *const *inputs, Fact *output) {
    bool informed = false;
    for (size_t port = 0; port < call->input_count; port++) informed |= inputs[port] && inputs[port]->elements;
    if (!informed || !inputs[0]) return;
    Following following = {call, inputs, output->type, followed_count(output->type)};
    const SizeRule *rule = call->def->on_sizes;
    bool known = rule && rule->form == SIZES_REDUCED ? follow_reduction(&following, rule->combine)
                                                     : follow_elementwise(&following);
    Fractions *result = &following.result;
    if (!known || result->denominator > MAX_DENOMINATOR) return;
    for (int64_t i = 0; i < following.count; i++) result->of[i] = as_held_by(call, output->type->dtype, result->of[i]);
    fact_set_elements(output, result->of, result->denominator);
}
