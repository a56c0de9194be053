/* Conversions between element types. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ops/element.h"
#include "ops/range_rule.h"
#include "ops/tuned/tuned.h"
#include "ops/wide.h"
#include "tensor/minifloat.h"

typedef enum { ROUND_UP, ROUND_DOWN, ROUND_NEAREST } RoundMode;

typedef struct {
    int round_mode;
    bool saturate;
} CastParams;

/* Elements are converted in runs that stay in the cache. */
enum { RUN = 1024 };

static bool shape_cast_like(OpCall *call) {
    CastParams *params = call->params;
    params->saturate = op_int(call, "saturate", 1);
    return op_choice(call, "round_mode", &params->round_mode) && op_copy_shape(call, 0, 0);
}

static bool take_target_type(OpCall *call) {
    if (!op_dtype_from(call, 0, "to", DT_UNDEFINED)) return false;
    return call->out[0].type.dtype || op_fail(call, "attribute to is 0, which is no element type");
}

static bool shape_cast(OpCall *call) {
    return take_target_type(call) && shape_cast_like(call);
}

/* A float8e8m0 is a bare power of two. */
static double round_to_power(OpCall *call, double real) {
    const CastParams *params = call->params;
    if (signbit(real) && !isnan(real)) op_undefined(call, "a negative number was cast to float8e8m0");
    real = fabs(real);
    if (!(real >= 0x1p-127 && real <= 0x1p127)) return params->saturate ? real_clamp(real, 0x1p-127, 0x1p127) : NAN;
    double below = ldexp(1, ilogb(real));
    bool up =
        params->round_mode == ROUND_NEAREST ? real >= 1.5 * below : params->round_mode == ROUND_UP && real > below;
    return up ? 2 * below : below;
}

/* The tensor's own type is wider than the target when the graph runs widened. */
static void store_reals(OpCall *call, size_t at, double *reals, size_t count) {
    Tensor *y = op_out(call, 0);
    DType target = call->out[0].type.dtype;
    if (dtype_is_integer(target)) op_note_unfit(call, reals, count, target);
    if (target == DT_FLOAT8E8M0)
        for (size_t i = 0; i < count; i++) reals[i] = round_to_power(call, reals[i]);
    if (dtype_is_float(target) && dtype_size(target) == 1)
        store_minifloats(y, at, target, reals, count, ((CastParams *)call->params)->saturate);
    else if (y->dtype != target && target != op_dtype(call, 0))
        for (size_t i = 0; i < count; i++) tensor_set_real(y, at + i, dtype_round(target, reals[i]));
    else
        dtype_store_reals(y->dtype, (char *)y->data + at * dtype_size(y->dtype), reals, count);
}

static void cast_numbers(OpCall *call) {
    const Tensor *x = op_in(call, 0);
    Tensor *y = op_out(call, 0);
    bool exact = !dtype_is_float(x->dtype) && !dtype_is_float(y->dtype);
    for (size_t at = 0; at < x->count; at += RUN) {
        size_t count = MIN(x->count - at, (size_t)RUN);
        const void *from = (const char *)x->data + at * dtype_size(x->dtype);
        if (exact) {
            int64_t ints[RUN];
            dtype_load_ints(x->dtype, from, ints, count);
            dtype_store_ints(y->dtype, (char *)y->data + at * dtype_size(y->dtype), ints, count);
        } else {
            double reals[RUN];
            dtype_load_reals(x->dtype, from, reals, count);
            store_reals(call, at, reals, count);
        }
    }
}

/* With the fewest digits that read back as the same number. */
static Name real_text(DType dtype, double real) {
    if (!isfinite(real)) return name_of(isnan(real) ? "NaN" : real > 0 ? "INF" : "-INF");
    char text[32];
    for (int digits = 6; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, real);
        if (dtype_round(dtype, strtod(text, NULL)) == dtype_round(dtype, real)) break;
    }
    return name_of(text);
}

static Name element_text(DType dtype, const Tensor *x, size_t i) {
    if (dtype == DT_STRING) return ((const Name *)x->data)[i];
    if (dtype_is_float(dtype)) return real_text(dtype, tensor_real(x, i));
    if (dtype == DT_UINT64) return name_format("%" PRIu64, (uint64_t)tensor_int(x, i));
    return name_format("%" PRId64, tensor_int(x, i));
}

static bool parse_element(OpCall *call, size_t i) {
    const char *text = name_or_empty(((const Name *)op_in(call, 0)->data)[i]);
    Tensor *y = op_out(call, 0);
    char *end;
    if (dtype_is_integer(y->dtype)) {
        errno = 0;
        int64_t integer = y->dtype == DT_UINT64 ? (int64_t)strtoull(text, &end, 10) : strtoll(text, &end, 10);
        tensor_set_int(y, i, integer);
        if (end != text && !*end && !errno) return true;
    }
    double real = strtod(text, &end);
    if (end == text || end[strspn(end, " \t\r\n")])
        return op_fail_input(call, 0, "has \"%.40s\" at element %zu, which is not a number", text, i);
    store_reals(call, i, &real, 1);
    return true;
}

static bool run_cast(OpCall *call) {
    const Tensor *x = op_in(call, 0);
    Tensor *y = op_out(call, 0);
    if (x->dtype != DT_STRING && y->dtype != DT_STRING) {
        cast_numbers(call);
        return true;
    }
    for (size_t i = 0; i < x->count; i++) {
        if (!keep_going(call->error)) return false;
        if (y->dtype == DT_STRING)
            ((Name *)y->data)[i] = element_text(op_dtype(call, 0), x, i);
        else if (!parse_element(call, i))
            return false;
    }
    return true;
}

static bool shape_bit_cast(OpCall *call) {
    if (!take_target_type(call)) return false;
    const DTypeTraits *from = dtype_traits(op_dtype(call, 0)), *to = dtype_traits(call->out[0].type.dtype);
    if (to->kind == KIND_STRING) return op_fail(call, "attribute to is string, which has no bits to take");
    if (from->kind != KIND_NONE && from->bits != to->bits)
        return op_fail_input(call, 0, "is %s of %d bits, but %s has %d", from->name, from->bits, to->name, to->bits);
    return op_copy_shape(call, 0, 0);
}

static bool run_bit_cast(OpCall *call) {
    Tensor *y = op_out(call, 0);
    DType target = call->out[0].type.dtype;
    const Tensor *x = op_in_as(call, 0, op_dtype(call, 0));
    if (!x) return false;
    if (dtype_size(target) > 1 && y->dtype == target) {
        memmove(y->data, x->data, tensor_bytes(y));
    } else if (dtype_size(target) > 1) {
        dtype_load_reals(target, x->data, y->data, y->count);
    } else {
        for (size_t i = 0; i < y->count; i++) { /* types within a byte are held with their sign extended */
            uint8_t bits = ((const uint8_t *)x->data)[i] & ((1U << dtype_traits(target)->bits) - 1);
            if (!dtype_is_float(target))
                tensor_set_int(y, i, bits);
            else if (y->dtype == target)
                ((uint8_t *)y->data)[i] = bits;
            else
                tensor_set_real(y, i, minifloat_decode(target, bits));
        }
    }
    return true;
}

/* Between 8-bit floats of one type, saturation still turns an infinity into the largest number. */
static Term cast_term(const Element *element, const Term *x) {
    DType from = element_dtype(element, 0), to = element->call->out[0].type.dtype;
    Size least, most;
    if (from == to) return dtype_is_float(to) && dtype_traits(to)->bits < 16 ? 0 : x[0];
    return from == DT_INT32 && to == DT_INT64 && index_bounds(element->terms, x[0], &least, &most) ? x[0] : 0;
}

static double is_nonzero(double x, const void *unused) {
    (void)unused;
    return x != 0;
}

static void range_cast(RangeCall *rule) {
    DType from = range_dtype_in(rule, 0), to = range_dtype_out(rule, 0);
    Range x = range_in(rule, 0);
    if (from == to && dtype_size(to) > 1)
        range_out_kept(rule, 0, x);
    else
        range_out(rule, 0, to == DT_BOOL ? range_map(x, &(Curve){is_nonzero}) : x);
    range_rows_out(rule, range_rows_in(rule, 0));
}

static const OpDef ops[] = {
    {"Cast", "Each element converted to another type.",
     "versions 6 9 13 19 21 23 24 25 28; in input:T1; out output:T2; "
     "attr round_mode:string(up down nearest)=\"up\"@24, "
     "saturate:int=1@19, to:int; T1 = floats, integers, bool, string@9, bfloat16@13, float8s@19, int4@21, uint4@21, "
     "float4e2m1@23, float8e8m0@24, int2@25, uint2@25, float6s@28; T2 = floats, integers, bool, string@9, "
     "bfloat16@13, float8s@19, int4@21, uint4@21, float4e2m1@23, float8e8m0@24, int2@25, uint2@25, float6s@28;"
     "is elementwise, casts;",
     CLASS_ELEMENTWISE, OP_ANY_FLOAT, shape_cast, run_cast, sizeof(CastParams),
     .element = ELEMENT_RULE(.combine = cast_term), .range = range_cast, .tuned = &tuned_cast},
    {"CastLike", "Each element converted to the type of the second input.",
     "versions 15 19 21 23 24 25; in input:T1, target_type:T2; out output:T2; "
     "attr round_mode:string(up down nearest)=\"up\"@24, "
     "saturate:int=1@19; T1 = floats, integers, bfloat16, bool, string, float8s@19, int4@21, uint4@21, "
     "float4e2m1@23, float8e8m0@24, int2@25, uint2@25; T2 = floats, integers, bfloat16, bool, string, float8s@19, "
     "int4@21, uint4@21, float4e2m1@23, float8e8m0@24, int2@25, uint2@25;"
     "is elementwise, casts; role target_type:like;",
     CLASS_ELEMENTWISE, OP_ANY_FLOAT, shape_cast_like, run_cast, sizeof(CastParams),
     .element = ELEMENT_RULE(.combine = cast_term), .range = range_cast, .tuned = &tuned_cast},
    {"BitCast", "The bits of each element read as another type of the same width.",
     "versions 26; in input:T1; out output:T2; attr to:int; T1 = floats, integers, float8s, bfloat16, bool, "
     "complex128, complex64, float4e2m1, float8e8m0, int2, int4, uint2, uint4; T2 = floats, integers, float8s, "
     "bfloat16, bool, complex128, complex64, float4e2m1, float8e8m0, int2, int4, uint2, uint4;"
     "is elementwise, reads_bits;",
     CLASS_ELEMENTWISE, 0, shape_bit_cast, run_bit_cast},
};
OP_FAMILY(cast, "", ops);
