/* Matrix products and convolutions of quantized tensors. The sums are taken in double, where they are exact. */
#include "ops/quantized/products.h"

#include "ops/linear.h"
#include "ops/math/binary.h"
#include "ops/quantized/quantize.h"
#include "ops/range_rule.h"
#include "ops/tuned/tuned.h"
#include "ops/wide.h"

static Type aligned_type(const Type *given, int trailing) {
    if (type_element_count(given) == 1) return type_tensor(given->dtype, 0, NULL);
    Type aligned = *given;
    for (int i = 0; given->rank == 1 && i < trailing; i++) aligned.dims[aligned.rank++] = 1;
    return aligned;
}

static bool expect_aligns(OpCall *call, size_t port, int trailing, const Type *target) {
    if (!op_has(call, port) || !size_surely_differ(op_count(call, port), 1) || target->rank == RANK_UNKNOWN)
        return true;
    if (op_rank(call, port) != 1) return op_expect_fits(call, port, target->rank, target->dims);
    return op_expect_count(call, port, target->rank > trailing ? target->dims[target->rank - 1 - trailing] : 1);
}

const Tensor *quantized_aligned(OpCall *call, size_t port, int trailing, DType dtype) {
    const Tensor *given = op_in_as(call, port, dtype);
    if (!given) return NULL;
    Type own = type_of_tensor(given), type = aligned_type(&own, trailing);
    return op_reshaped(call, given, type.rank, type.dims);
}

static const Tensor *aligned(OpCall *call, size_t port, int trailing) {
    return quantized_aligned(call, port, trailing, DT_DOUBLE);
}

static const Tensor *centred(OpCall *call, Factor factor, int trailing) {
    const Tensor *x = op_in_as(call, factor.data, DT_DOUBLE), *zero_point = aligned(call, factor.zero_point, trailing);
    Tensor *result = x && zero_point ? op_temporary(call, DT_DOUBLE, x->rank, x->dims) : NULL;
    if (result) binary_apply(&binary_subtract, DT_DOUBLE, x, x, zero_point, result);
    return result;
}

static bool take_output_type(OpCall *call) {
    const Ports *ports = call->def->data;
    if (ports->y_scale == NO_PORT) return true;
    call->out[0].type.dtype = op_has(call, ports->y_scale + 1) ? op_dtype(call, ports->y_scale + 1) : DT_FLOAT;
    return op_expect_count(call, ports->y_scale, 1) && op_expect_count(call, ports->y_scale + 1, 1);
}

const Tensor *quantized_factors(OpCall *call, int a_trailing, int b_trailing) {
    const Ports *ports = call->def->data;
    const Tensor *a = aligned(call, ports->a.scale, a_trailing), *b = aligned(call, ports->b.scale, b_trailing);
    if (!a || !b) return NULL;
    Type shape = type_of_tensor(a), other = type_of_tensor(b);
    Tensor *factors = op_broadcast(call, &shape, &other) ? op_temporary(call, DT_DOUBLE, shape.rank, shape.dims) : NULL;
    if (!factors) return NULL;
    binary_apply(&(Binary){multiply_as_float}, DT_DOUBLE, factors, a, b, factors);
    double *factor = factors->data, y_scale = in_scalar(call, ports->y_scale, 1), alpha = op_float(call, "alpha", 1);
    for (size_t i = 0; i < factors->count; i++)
        factor[i] = divide_as_float(multiply_as_float(alpha, factor[i]), y_scale);
    return factors;
}

/* Stores the sums as they are, scaled to floats, or quantized again, as the operator's inputs say. */
static bool store_sums(OpCall *call, Tensor *sums, int a_trailing, int b_trailing) {
    const Ports *ports = call->def->data;
    Tensor *y = op_out(call, 0);
    if (ports->a.scale != NO_PORT) {
        const Tensor *factors = quantized_factors(call, a_trailing, b_trailing);
        if (!factors) return false;
        binary_apply(&(Binary){multiply_as_float}, DT_DOUBLE, sums, sums, factors, sums);
    }
    if (op_has(call, ports->y_scale) && op_has(call, ports->y_scale + 1))
        return quantize_store(call, sums, aligned(call, ports->y_scale + 1, 0));
    dtype_store_reals(y->dtype, y->data, sums->data, y->count);
    return true;
}

static Tensor *new_sums(OpCall *call) {
    return op_temporary(call, DT_DOUBLE, op_out(call, 0)->rank, op_out(call, 0)->dims);
}

static bool shape_product(OpCall *call) {
    const Ports *ports = call->def->data;
    const Type *a = call->in[ports->a.data].type, *b = call->in[ports->b.data].type, *y = &call->out[0].type;
    return matmul_shape(call, a, b) && take_output_type(call) && expect_aligns(call, ports->a.zero_point, 1, a) &&
           expect_aligns(call, ports->b.zero_point, 0, b) && expect_aligns(call, ports->a.scale, 1, y) &&
           expect_aligns(call, ports->b.scale, 0, y) && op_expect_fits(call, ports->bias, y->rank, y->dims);
}

static bool run_product(OpCall *call) {
    const Ports *ports = call->def->data;
    const Tensor *a = centred(call, ports->a, 1), *b = centred(call, ports->b, 0);
    Tensor *sums = new_sums(call), *y = op_out(call, 0);
    if (!a || !b || !sums || !matmul_tensors(a, b, sums, call->error) || !store_sums(call, sums, 1, 0)) return false;
    if (op_has(call, ports->bias)) binary_apply(&binary_add, DT_DOUBLE, y, y, op_in(call, ports->bias), y);
    return true;
}

static bool shape_convolution(OpCall *call) {
    const Ports *ports = call->def->data;
    if (!conv_shape(call, ports->a.data, ports->b.data, ports->bias, call->params) || !take_output_type(call) ||
        !op_expect_count(call, ports->a.scale, 1) || !op_expect_count(call, ports->a.zero_point, 1))
        return false;
    Type filters = type_tensor(DT_FLOAT, SIZES(op_dim(call, ports->b.data, 0)));
    return expect_aligns(call, ports->b.scale, 0, &filters) && expect_aligns(call, ports->b.zero_point, 0, &filters);
}

static bool run_convolution(OpCall *call) {
    const Ports *ports = call->def->data;
    int rank = op_in(call, 0)->rank;
    const Tensor *x = centred(call, ports->a, 0), *weight = centred(call, ports->b, rank - 1);
    const Tensor *bias = op_in_as(call, ports->bias, DT_DOUBLE);
    Tensor *sums = new_sums(call);
    return x && weight && bias && sums &&
           convolve(call->params, x, weight, op_has(call, ports->bias) ? bias : NULL, sums, call->error) &&
           store_sums(call, sums, 0, rank - 2);
}

static Type gemm_factor(const OpCall *call, size_t port, const char *transposed) {
    int first = op_int(call, transposed, 0) != 0;
    return type_tensor(DT_DOUBLE, SIZES(op_dim(call, port, first), op_dim(call, port, !first)));
}

static bool shape_gemm(OpCall *call) {
    Type a = gemm_factor(call, 0, "transA"), b = gemm_factor(call, 3, "transB");
    const Type *y = &call->out[0].type;
    return op_expect_rank(call, 0, 2, 2) && op_expect_rank(call, 3, 2, 2) && matmul_shape(call, &a, &b) &&
           take_output_type(call) && op_expect_count(call, 1, 1) && op_expect_count(call, 2, 1) &&
           expect_aligns(call, 4, 0, y) && op_expect_rank(call, 5, 0, 1) && expect_aligns(call, 5, 0, y) &&
           op_expect_fits(call, 6, y->rank, y->dims);
}

static bool run_gemm(OpCall *call) {
    const Ports *ports = call->def->data;
    bool flip_a = op_int(call, "transA", 0), flip_b = op_int(call, "transB", 0);
    const Tensor *a = op_transposed(call, centred(call, ports->a, 0), (int[]){flip_a, !flip_a});
    const Tensor *b = op_transposed(call, centred(call, ports->b, flip_b), (int[]){flip_b, !flip_b});
    const Tensor *bias = op_in_as(call, ports->bias, DT_DOUBLE);
    Tensor *sums = new_sums(call);
    if (!a || !b || !bias || !sums || !matmul_tensors(a, b, sums, call->error)) return false;
    binary_apply(&binary_add, DT_DOUBLE, sums, sums, bias, sums);
    /* onnxruntime adds the bias in int32, which wraps. */
    for (double *sum = sums->data; sum < (double *)sums->data + sums->count; sum++)
        *sum = (int32_t)(uint32_t)(int64_t)*sum;
    return store_sums(call, sums, 0, 0);
}

static bool shape_dynamic_product(OpCall *call) {
    const Type *y = &call->out[0].type;
    return matmul_shape(call, call->in[0].type, call->in[1].type) && expect_aligns(call, 2, 0, y) &&
           expect_aligns(call, 3, 0, call->in[1].type) && op_expect_fits(call, 4, y->rank, y->dims);
}

static bool run_dynamic_product(OpCall *call) {
    const Tensor *b = centred(call, (Factor){1, 2, 3}, 0), *b_scale = aligned(call, 2, 0);
    Tensor a = *op_in(call, 0), *y = op_out(call, 0);
    a.data = quantize_and_back(call, a.data, (int64_t)a.count);
    if (!a.data || !b || !b_scale || !matmul_tensors(&a, b, y, call->error)) return false;
    binary_apply(&binary_multiply, DT_DOUBLE, y, y, b_scale, y);
    if (op_has(call, 4)) binary_apply(&binary_add, DT_DOUBLE, y, y, op_in(call, 4), y);
    return true;
}

/* ---- Ranges ---- */

static Range range_centred(RangeCall *rule, Factor factor) {
    return range_subtract(range_in(rule, factor.data), range_in(rule, factor.zero_point));
}

static Range integer_sums(RangeCall *rule, Range count) {
    const Ports *ports = rule->call->def->data;
    Range term = range_multiply(range_centred(rule, ports->a), range_centred(rule, ports->b));
    /* A runtime whose instructions saturate falls short of the true sum, and its zero points then move that further. */
    double most = range_magnitude(range_in(rule, ports->a.data)) * range_magnitude(range_in(rule, ports->b.data));
    if (2 * most > INT16_MAX) term = range_add(term, range_whole(-most, most));
    return range_sum(range_union(term, range_point(0)), count, DT_INT32);
}

static void range_product(RangeCall *rule) {
    const Ports *ports = rule->call->def->data;
    Range y = integer_sums(rule, range_of_dim(rule, ports->a.data, -1));
    if (ports->a.scale != NO_PORT) {
        y = range_multiply(y, range_multiply(range_in(rule, ports->a.scale), range_in(rule, ports->b.scale)));
        y = range_add_loosely(y, range_in(rule, ports->bias), range_dtype_out(rule, 0));
    }
    range_out(rule, 0, y);
}

static void range_convolution(RangeCall *rule) {
    range_out(rule, 0, integer_sums(rule, range_of_dims(rule, 1, 1, op_rank(rule->call, 1))));
}

#define PRODUCT(...)                                                                                                   \
    CLASS_LINEAR, OP_IN_DOUBLE, shape_product, run_product, 0, &(const Ports){__VA_ARGS__}, matmul_arithmetic,         \
        .tuned = &tuned_byte_product
#define CONVOLUTION(...)                                                                                               \
    CLASS_LINEAR, OP_IN_DOUBLE, shape_convolution, run_convolution, sizeof(Convolution), &(const Ports){__VA_ARGS__},  \
        conv_arithmetic, .tuned = &tuned_byte_conv

static const OpDef ops[] = {
    {"MatMulInteger", "The matrix product of 8-bit integers less their zero points, in int32.",
     "versions 10; in A:T1, B:T2, a_zero_point?:T1, b_zero_point?:T2; out Y:T3; T1 = int8, uint8; T2 = int8, uint8; "
     "T3 = int32;"
     "role B:weight, a_zero_point:zero_point, b_zero_point:zero_point;",
     PRODUCT({0, NO_PORT, 2}, {1, NO_PORT, 3}, NO_PORT, NO_PORT), .range = range_product},
    {"QLinearMatMul", "The matrix product of quantized tensors, quantized again.",
     "versions 10 21; in a:T1, a_scale:float@10-20, a_scale:TS@21, a_zero_point:T1, b:T2, b_scale:float@10-20, "
     "b_scale:TS@21, b_zero_point:T2, y_scale:float@10-20, y_scale:TS@21, y_zero_point:T3; out y:T3; T1 = int8, "
     "uint8, float8s@21; T2 = int8, uint8, float8s@21; T3 = int8, uint8, float8s@21; TS = bfloat16, float, float16;"
     "role b:weight, a_scale:scale, a_zero_point:zero_point, b_scale:scale, b_zero_point:zero_point, y_scale:scale, "
     "y_zero_point:zero_point;",
     PRODUCT({0, 1, 2}, {3, 4, 5}, NO_PORT, 6)},
    {"ConvInteger", "The convolution of 8-bit integers less their zero points, in int32.",
     "versions 10; in x:T1, w:T2, x_zero_point?:T1, w_zero_point?:T2; out y:T3; attr " AUTO_PAD_ATTRIBUTE ", "
     "dilations?:ints, group:int=1, kernel_shape?:ints, pads?:ints, strides?:ints; T1 = int8, uint8; T2 = int8, "
     "uint8; T3 = int32;"
     "is convolves; role w:weight, x_zero_point:zero_point, w_zero_point:zero_point;",
     CONVOLUTION({0, NO_PORT, 2}, {1, NO_PORT, 3}, NO_PORT, NO_PORT), .range = range_convolution},
    {"QLinearConv", "The convolution of quantized tensors, quantized again.",
     "versions 10; in x:T1, x_scale:float, x_zero_point:T1, w:T2, w_scale:float, w_zero_point:T2, y_scale:float, "
     "y_zero_point:T3, B?:T4; out y:T3; attr " AUTO_PAD_ATTRIBUTE ", dilations?:ints, group:int=1, "
     "kernel_shape?:ints, pads?:ints, strides?:ints; T1 = int8, uint8; T2 = int8, uint8; T3 = int8, uint8; T4 = "
     "int32;"
     "is convolves; role w:weight, B:bias, x_scale:scale, x_zero_point:zero_point, w_scale:scale, "
     "w_zero_point:zero_point, y_scale:scale, y_zero_point:zero_point;",
     CONVOLUTION({0, 1, 2}, {3, 4, 5}, 8, 6)},
};
OP_FAMILY(quantized_linear, "", ops);

static const OpDef microsoft_ops[] = {
    {"MatMulIntegerToFloat", "The matrix product of quantized tensors as floats, plus a bias.",
     "versions 1; in A:T1, B:T2, a_scale:T3, b_scale:T3, a_zero_point?:T1, b_zero_point?:T2, bias?:T3; out Y:T3; T1 "
     "= int8, uint8; T2 = int8, uint8; T3 = float, float16;"
     "role B:weight, bias:bias, a_scale:scale, b_scale:scale, a_zero_point:zero_point, b_zero_point:zero_point;",
     PRODUCT({0, 2, 4}, {1, 3, 5}, 6, NO_PORT), .range = range_product},
    {"DynamicQuantizeMatMul", "DynamicQuantizeLinear of A, then MatMulIntegerToFloat.",
     "versions 1; in A:T1, B:T2, b_scale:T1, b_zero_point?:T2, bias?:T1; out Y:T1; T1 = float; T2 = int8, uint8;"
     "role B:weight, bias:bias, b_scale:scale, b_zero_point:zero_point;",
     CLASS_LINEAR, OP_IN_DOUBLE, shape_dynamic_product, run_dynamic_product,
     .data = &(const Ports){{NO_PORT, NO_PORT, NO_PORT}, {1, 2, 3}, 4, NO_PORT}, .arithmetic = matmul_arithmetic,
     .tuned = &tuned_dynamic_product},
    {"QGemm", "Gemm of quantized matrices, quantized again if a scale for that is given.",
     "versions 1; in A:TA, a_scale:T, a_zero_point:TA, B:TB, b_scale:T, b_zero_point:TB, C?:TC, y_scale?:T, "
     "y_zero_point?:TYZ; out Y:TY; attr alpha:float=1, transA:int=0, transB:int=0; T = float; TA = int8, uint8; TB = "
     "int8, uint8; TC = int32; TYZ = int8, uint8; TY = float, int8, uint8;"
     "role B:weight, C:bias, a_scale:scale, a_zero_point:zero_point, b_scale:scale, b_zero_point:zero_point, "
     "y_scale:scale, y_zero_point:zero_point;",
     CLASS_LINEAR, OP_IN_DOUBLE, shape_gemm, run_gemm, .data = &(const Ports){{0, 1, 2}, {3, 4, 5}, 6, 7},
     .tuned = &tuned_byte_gemm},
};
OP_FAMILY(microsoft_quantized_linear, "com.microsoft", microsoft_ops);
