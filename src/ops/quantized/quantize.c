/* Linear quantization, by tensor, by axis and by block. */
#include "ops/quantized/quantize.h"

#include <inttypes.h>

#include "ops/math/binary.h"
#include "ops/range_rule.h"
#include "ops/schema.h"
#include "ops/tuned/tuned.h"
#include "ops/wide.h"

double multiply_as_float(double a, double b) {
    return (float)(a * b);
}

double divide_as_float(double a, double b) {
    return (float)(a / b);
}

static bool expect_block_scales(OpCall *call, const Granularity *grain) {
    Type scales = *call->in[0].type;
    scales.dims[grain->axis] = size_ceil_div(scales.dims[grain->axis], grain->block);
    return op_expect_shape(call, 1, scales.rank, scales.dims);
}

static bool shape_scaled(OpCall *call) {
    Granularity *grain = call->params;
    if (!op_int_from(call, "block_size", 0, 0, &grain->block) || !op_expect_count(call, 2, op_count(call, 1)) ||
        !op_copy_shape(call, 0, 0))
        return false;
    /* onnxruntime's own forms declare no default, and take axis 1. */
    if (!schema_attr(call->schema, "axis")) return op_expect_count(call, 1, 1);
    if (!size_surely_differ(op_count(call, 1), 1) || op_rank(call, 0) == RANK_UNKNOWN) return true;
    if (!op_axis(call, op_int(call, "axis", 1), op_rank(call, 0), &grain->axis) ||
        !op_expect_shape(call, 2, op_rank(call, 1), call->in[1].type->dims))
        return false;
    return grain->block ? expect_block_scales(call, grain)
                        : op_expect_shape(call, 1, SIZES(op_dim(call, 0, grain->axis)));
}

/* The scales or the zero points, as doubles that broadcast to the input. */
static const Tensor *spread(OpCall *call, size_t port) {
    const Granularity *grain = call->params;
    const Tensor *x = op_in(call, 0), *given = op_in_as(call, port, DT_DOUBLE);
    if (!given || given->count == 1) return op_reshaped(call, given, 0, x->dims);
    int64_t dims[MAX_RANK];
    for (int axis = 0; axis < x->rank; axis++) dims[axis] = grain->block || axis == grain->axis ? x->dims[axis] : 1;
    if (!grain->block) return op_reshaped(call, given, x->rank, dims);
    Tensor *repeated = op_temporary(call, DT_DOUBLE, x->rank, dims);
    Lanes from = lanes_along(given, grain->axis, grain->axis + 1), to = lanes_along(x, grain->axis, grain->axis + 1);
    for (int64_t lane = 0; repeated && to.length && lane < to.count; lane++) {
        const double *source = (const double *)given->data + lane_start(from, lane);
        double *target = (double *)repeated->data + lane_start(to, lane);
        for (int64_t i = 0; i < to.length; i++) target[i * to.inner] = source[i / grain->block * from.inner];
    }
    return repeated;
}

static double add_zero_point(double quotient, double zero_point) {
    return zero_point == 0 ? quotient : quotient + zero_point;
}

bool quantize_store(OpCall *call, Tensor *quotients, const Tensor *zero_point) {
    if (!quotients || !zero_point) return false;
    Tensor *y = op_out(call, 0);
    DType dtype = call->out[0].type.dtype;
    const DTypeTraits *traits = dtype_traits(dtype);
    double *reals = quotients->data;
    for (size_t i = 0; traits->kind != KIND_FLOAT && i < y->count; i++) reals[i] = nearbyint(reals[i]);
    binary_apply(&(Binary){add_zero_point}, DT_DOUBLE, quotients, quotients, zero_point, quotients);
    if (traits->kind == KIND_FLOAT) {
        store_minifloats(y, 0, dtype, reals, y->count, op_int(call, "saturate", 1));
        return true;
    }
    for (size_t i = 0; i < y->count; i++) reals[i] = real_clamp(reals[i], traits->lowest, traits->highest);
    op_note_unfit(call, reals, y->count, dtype);
    dtype_store_reals(y->dtype, y->data, reals, y->count);
    return true;
}

static bool shape_quantize(OpCall *call) {
    DType of_zero = op_has(call, 2) ? op_dtype(call, 2) : DT_UINT8;
    int64_t precision = op_int(call, "precision", 0);
    if (precision && (precision < 0 || precision >= DT_COUNT || !dtype_is_float((DType)precision)))
        return op_fail(call, "attribute precision is %" PRId64 ", which is no float type", precision);
    if (!op_dtype_from(call, 0, "output_dtype", of_zero)) return false;
    DType dtype = call->out[0].type.dtype;
    if (op_has(call, 2) && of_zero && of_zero != dtype)
        return op_fail_input(call, 2, "is %s, but output_dtype is %s", dtype_name(of_zero), dtype_name(dtype));
    return shape_scaled(call);
}

static double divide(double a, double b) {
    return a / b;
}

static Tensor *rounded_to(OpCall *call, const Tensor *reals, DType dtype) {
    Tensor *result = reals ? op_temporary(call, DT_DOUBLE, reals->rank, reals->dims) : NULL;
    for (size_t i = 0; result && i < reals->count; i++) {
        double real = ((const double *)reals->data)[i];
        ((double *)result->data)[i] = dtype == DT_FLOAT ? (float)real : dtype_round(dtype, real);
    }
    return result;
}

/* The division is done in the type that `precision` names, or else in that of the scale. */
static bool run_quantize(OpCall *call) {
    DType precision = (DType)op_int(call, "precision", 0);
    if (!precision) precision = op_dtype(call, 1);
    if (precision == DT_FLOAT8E8M0 || !dtype_is_float(precision)) precision = DT_DOUBLE;
    Tensor *x = rounded_to(call, op_in_as(call, 0, DT_DOUBLE), precision);
    const Tensor *scale = rounded_to(call, spread(call, 1), precision);
    if (!x || !scale) return false;
    binary_apply(&(Binary){divide}, DT_DOUBLE, x, x, scale, x);
    return quantize_store(call, rounded_to(call, x, precision), spread(call, 2));
}

static bool shape_dequantize(OpCall *call) {
    DType of_scale = op_dtype(call, 1) == DT_FLOAT8E8M0 ? DT_FLOAT : op_dtype(call, 1);
    return op_dtype_from(call, 0, "output_dtype", of_scale) && shape_scaled(call);
}

static bool dequantize(const Tensor *x, const Tensor *scale, const Tensor *zero_point, Tensor *y) {
    if (!x || !scale || !zero_point || !y) return false;
    binary_apply(&binary_subtract, DT_DOUBLE, y, x, zero_point, y);
    binary_apply(&binary_multiply, DT_DOUBLE, y, y, scale, y);
    return true;
}

static bool run_dequantize(OpCall *call) {
    return dequantize(op_in_as(call, 0, DT_DOUBLE), spread(call, 1), spread(call, 2), op_out(call, 0));
}

static const Tensor *single(OpCall *call, size_t port) {
    return op_reshaped(call, op_in_as(call, port, DT_DOUBLE), 0, (int64_t[]){1});
}

Tensor *dequantize_input(OpCall *call, size_t port) {
    const Tensor *x = op_in(call, port);
    Tensor *y = op_keep(call, tensor_new(DT_DOUBLE, x->rank, x->dims, call->error));
    if (!y) return NULL;
    double *reals = y->data, scale = in_scalar(call, port + 1, 0), zero_point = in_scalar(call, port + 2, 0);
    dtype_load_reals(x->dtype, x->data, reals, x->count);
    for (size_t i = 0; i < x->count; i++) reals[i] = multiply_as_float(reals[i] - zero_point, scale);
    return y;
}

bool quantize_output(OpCall *call, Tensor *reals, size_t scale_port) {
    const Tensor *scale = single(call, scale_port);
    if (!reals || !scale) return false;
    if (tuned_quantizes_doubles(call)) return tuned_quantize_doubles(call, reals, scale_port);
    binary_apply(&(Binary){divide_as_float}, DT_DOUBLE, reals, reals, scale, reals);
    return quantize_store(call, reals, single(call, scale_port + 1));
}

static bool shape_dynamic(OpCall *call) {
    return op_copy_shape(call, 0, 0) && op_set_shape(call, 1, 0, NULL) && op_set_shape(call, 2, 0, NULL);
}

/* Where the range holds nothing but 0, the scale is 1, as in onnxruntime. */
DynamicQuantization quantization_of_range(double least, double most) {
    double scale = most == least ? 1 : divide_as_float((float)(most - least), UINT8_MAX);
    return (DynamicQuantization){NULL, scale, nearbyint(real_clamp(divide_as_float(-least, scale), 0, UINT8_MAX))};
}

DynamicQuantization quantize_dynamically(OpCall *call, const Tensor *input) {
    Tensor *x = rounded_to(call, input, DT_FLOAT);
    if (!x) return (DynamicQuantization){0};
    double *reals = x->data, least = 0, most = 0;
    for (size_t i = 0; i < x->count; i++) least = real_min(least, reals[i]), most = real_max(most, reals[i]);
    DynamicQuantization fitted = quantization_of_range(least, most);
    for (size_t i = 0; i < x->count; i++) reals[i] = divide_as_float(reals[i], fitted.scale);
    fitted.quotients = x;
    return fitted;
}

double *quantize_and_back(OpCall *call, const double *reals, int64_t count) {
    const Tensor *input = op_keep(call, tensor_of_reals(DT_DOUBLE, 1, reals, (size_t)count, call->error));
    DynamicQuantization x = quantize_dynamically(call, input);
    double *levels = x.quotients ? x.quotients->data : NULL;
    for (int64_t i = 0; levels && i < count; i++)
        levels[i] = real_clamp(nearbyint(levels[i]), -x.zero_point, UINT8_MAX - x.zero_point) * x.scale;
    return levels;
}

static bool run_dynamic(OpCall *call) {
    DynamicQuantization x = quantize_dynamically(call, op_in(call, 0));
    if (op_out(call, 1)) tensor_set_real(op_out(call, 1), 0, x.scale);
    if (op_out(call, 2)) tensor_set_real(op_out(call, 2), 0, x.zero_point);
    return quantize_store(call, x.quotients,
                          op_keep(call, tensor_of_reals(DT_DOUBLE, 0, &x.zero_point, 1, call->error)));
}

/* ---- Ranges ---- */

static void range_quantized(RangeCall *rule) {
    DType dtype = range_dtype_out(rule, 0);
    Range quotient = range_divide(range_in(rule, 0), range_in(rule, 1)), all = range_of_dtype(dtype);
    if (!dtype_is_integer(dtype) || !range_is_finite(quotient)) return;
    /* The division may be done in a type as coarse as bfloat16. */
    quotient = range_loosened(quotient, 0x1p-6, 0);
    Range y = range_add(range_whole(floor(quotient.low), ceil(quotient.high)), range_in(rule, 2));
    if (range_magnitude(range_in(rule, 0)) < 6e4 || !op_int(rule->call, "precision", 0))
        range_out(rule, 0, range_min(range_max(y, range_point(all.low)), range_point(all.high)));
}

static void range_dequantized(RangeCall *rule) {
    Range y = range_multiply(range_subtract(range_in(rule, 0), range_in(rule, 2)), range_in(rule, 1));
    range_out(rule, 0, range_loosened(y, range_slack(range_dtype_out(rule, 0)), 0));
}

static void range_dynamic(RangeCall *rule) {
    Range x = range_union(range_in(rule, 0), range_point(0));
    if (!range_is_finite(x) || x.high - x.low > dtype_traits(DT_FLOAT)->highest) return;
    range_out(rule, 1,
              range_loosened(range_between(0, fmax((x.high - x.low) / UINT8_MAX, 1)), range_slack(DT_FLOAT), 0));
}

#define QUANTIZE CLASS_QUANTIZATION, OP_ANY_FLOAT, shape_quantize, run_quantize, sizeof(Granularity)
#define DEQUANTIZE CLASS_QUANTIZATION, OP_IN_DOUBLE, shape_dequantize, run_dequantize, sizeof(Granularity)

static const OpDef ops[] = {
    {"QuantizeLinear", "x / scale, rounded to even, plus the zero point, saturated.",
     "versions 10 13 19 21 23 24 25 28; in x:T1, y_scale:float@10-18, y_scale:T1@19-22, y_scale:T2@23, "
     "y_zero_point?:T2@10-22, y_zero_point?:T3@23; out y:T2@10-22, y:T3@23; attr axis:int=1@13, block_size:int=0@21, "
     "output_dtype:int=0@21, precision:int=0@23, saturate:int=1@19; T1 = float, int32, bfloat16@19, float16@19; T2 = "
     "int8@10-22, uint8@10-22, float8s@19-22, int16@21-22, int4@21-22, uint16@21-22, uint4@21-22, bfloat16@23, "
     "float@23, float16@23, int32@23, float8e8m0@24; T3 = float8s, float4e2m1, int16, int4, int8, uint16, uint4, "
     "uint8, int2@25, uint2@25, float6s@28;"
     "is steps; role y_scale:scale, y_zero_point:zero_point;",
     QUANTIZE, .range = range_quantized, .tuned = &tuned_quantize},
    {"DequantizeLinear", "(x - zero point) * scale.",
     "versions 10 13 19 21 23 24 25 28; in x:T@10-18, x:T1@19, x_scale:float@10-18, x_scale:T2@19, "
     "x_zero_point?:T@10-18, x_zero_point?:T1@19; out y:float@10-18, y:T2@19-22, y:T3@23; attr axis:int=1@13, "
     "block_size:int=0@21, output_dtype:int=0@23; T = int32, int8, uint8; T1 = float8s, int32, int8, uint8, "
     "int16@21, int4@21, uint16@21, uint4@21, float4e2m1@23, int2@25, uint2@25, float6s@28; "
     "T2 = bfloat16, float, float16, float8e8m0@24; T3 = bfloat16, float, float16;"
     "is arithmetic, dequantizes; role x_scale:scale, x_zero_point:zero_point;",
     DEQUANTIZE, .range = range_dequantized, .tuned = &tuned_dequantize},
    {"DynamicQuantizeLinear", "Quantizes to uint8, with the scale and zero point that fit the input's range.",
     "versions 11; in x:T1; out y:T2, y_scale:float, y_zero_point:T2; T1 = float; T2 = uint8;"
     "is steps, orders;",
     CLASS_QUANTIZATION, OP_IN_DOUBLE, shape_dynamic, run_dynamic, .range = range_dynamic,
     .tuned = &tuned_dynamic_quantize},
};
OP_FAMILY(quantize, "", ops);

static const OpDef microsoft_ops[] = {
    {"QuantizeLinear", "QuantizeLinear with the 4-bit and 16-bit types before opset 21.",
     "versions 1; in x:T1, y_scale:T1, y_zero_point?:T2; out y:T2; attr axis?:int; T1 = float, float16; T2 = int16, "
     "int4, int8, uint16, uint4, uint8;"
     "is steps; role y_scale:scale, y_zero_point:zero_point;",
     QUANTIZE, .range = range_quantized, .tuned = &tuned_quantize},
    {"DequantizeLinear", "DequantizeLinear with the 4-bit and 16-bit types before opset 21.",
     "versions 1; in x:T1, x_scale:T2, x_zero_point?:T1; out y:T2; attr axis?:int; T1 = int16, int32, int4, int8, "
     "uint16, uint4, uint8; T2 = float, float16;"
     "is arithmetic, dequantizes; role x_scale:scale, x_zero_point:zero_point;",
     DEQUANTIZE, .range = range_dequantized, .tuned = &tuned_dequantize},
};
OP_FAMILY(microsoft_quantize, "com.microsoft", microsoft_ops);
