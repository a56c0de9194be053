/* What onnxruntime's optimizer makes of a product or a sum and the activation after it. */
#include "ops/linear.h"
#include "ops/math/binary.h"
#include "ops/nn/activation.h"
#include "ops/range_rule.h"
#include "ops/wide.h"

/* Elements are activated in runs that stay in the cache. */
enum { RUN = 1024 };

/* y = activation(y + term), for floats or doubles. Either may be missing. */
static bool finish(Tensor *y, const Tensor *term, const Activation *activation) {
    size_t size = dtype_size(y->dtype);
    for (size_t at = 0; at < y->count; at += RUN) {
        size_t count = MIN(y->count - at, (size_t)RUN);
        double reals[RUN], terms[RUN];
        dtype_load_reals(y->dtype, (char *)y->data + at * size, reals, count);
        if (term) dtype_load_reals(y->dtype, (char *)term->data + at * size, terms, count);
        for (size_t i = 0; term && i < count; i++) reals[i] += terms[i];
        if (activation->function) activation_apply(activation, reals, reals, count);
        dtype_store_reals(y->dtype, (char *)y->data + at * size, reals, count);
    }
    return true;
}

static bool take_activation(OpCall *call, Activation *activation) {
    const char *name = op_string(call, "activation", "");
    if (*name && !activation_named(call, "activation", name, activation)) return false;
    const Attr *given = op_attr(call, "activation_params");
    if (given && given->count > 0 && activation->parameters > 0) activation->alpha = given->floats[0];
    if (given && given->count > 1 && activation->parameters > 1) activation->beta = given->floats[1];
    if (activation->parameters > 0) activation->alpha = op_float(call, "activation_alpha", activation->alpha);
    if (activation->parameters > 1)
        activation->beta = op_float(call, "activation_beta", op_float(call, "activation_gamma", activation->beta));
    return true;
}

/* ---- FusedConv and FusedGemm ---- */

typedef struct {
    union {
        Convolution conv;
        Gemm gemm;
    };
    Activation activation;
} Fused;

static bool shape_conv(OpCall *call) {
    Fused *fused = call->params;
    const Type *y = &call->out[0].type;
    return conv_shape(call, 0, 1, 2, &fused->conv) && take_activation(call, &fused->activation) &&
           (y->rank == RANK_UNKNOWN || op_expect_shape(call, 3, y->rank, y->dims));
}

static bool run_conv(OpCall *call) {
    const Fused *fused = call->params;
    return convolve(&fused->conv, op_in(call, 0), op_in(call, 1), op_in(call, 2), op_out(call, 0), call->error) &&
           finish(op_out(call, 0), op_in(call, 3), &fused->activation);
}

static bool shape_gemm(OpCall *call) {
    return gemm_shape(call) && take_activation(call, &((Fused *)call->params)->activation);
}

static bool run_gemm(OpCall *call) {
    return gemm_kernel(call) && finish(op_out(call, 0), NULL, &((Fused *)call->params)->activation);
}

static double gemm_arithmetic(const OpCall *call) {
    const Gemm *gemm = call->params;
    return 2 * (double)op_count(call, 0) * (double)op_dim(call, 1, !gemm->transpose_b);
}

/* ---- FusedMatMul ---- */

typedef struct {
    int order[MAX_RANK];
    bool moved;
    Type type;
} Factor;

/* transBatch moves the first axis behind the batch; trans then swaps the last two. */
static Factor factor_of(const OpCall *call, size_t port) {
    int rank = op_rank(call, port);
    bool batch = rank > 2 && op_int(call, port ? "transBatchB" : "transBatchA", 0);
    bool swap = rank > 1 && op_int(call, port ? "transB" : "transA", 0);
    Factor factor = {.moved = batch || swap, .type = *call->in[port].type};
    for (int axis = 0; axis < rank; axis++) {
        int from = swap && axis >= rank - 2 ? 2 * rank - 3 - axis : axis;
        factor.order[axis] = batch && from < rank - 1 ? (from + 1) % (rank - 1) : from;
        factor.type.dims[axis] = op_dim(call, port, factor.order[axis]);
    }
    return factor;
}

static bool shape_matmul(OpCall *call) {
    Factor *factors = call->params;
    for (size_t port = 0; port < 2; port++) factors[port] = factor_of(call, port);
    return matmul_shape(call, &factors[0].type, &factors[1].type);
}

static const Tensor *arranged(OpCall *call, size_t port) {
    const Factor *factor = (const Factor *)call->params + port;
    return factor->moved ? op_transposed(call, op_in(call, port), factor->order) : op_in(call, port);
}

static double scaled(double x, double alpha, double beta) {
    (void)beta;
    return alpha * x;
}

static bool run_matmul(OpCall *call) {
    const Tensor *a = arranged(call, 0), *b = arranged(call, 1);
    Activation scale = {scaled, .alpha = op_float(call, "alpha", 1)};
    return a && b && matmul_tensors(a, b, op_out(call, 0), call->error) &&
           (scale.alpha == 1 || finish(op_out(call, 0), NULL, &scale));
}

static double fused_matmul_arithmetic(const OpCall *call) {
    const Type *a = &((const Factor *)call->params)->type;
    return 2 * (double)type_element_count(&call->out[0].type) * (double)a->dims[a->rank - 1];
}

/* ---- The Gelu family ---- */

static bool shape_gelu(OpCall *call) {
    return op_expect_rank(call, 0, op_has(call, 1), MAX_RANK) && op_expect_shape(call, 1, SIZES(op_dim(call, 0, -1))) &&
           op_shape_like_input(call);
}

typedef struct {
    double (*function)(double);
} GeluForm;

static bool run_gelu(OpCall *call) {
    const GeluForm *form = call->def->data;
    Tensor *y = op_out(call, 0);
    if (op_has(call, 1)) binary_apply(&binary_add, DT_DOUBLE, y, op_in(call, 0), op_in(call, 1), y);
    const double *x = op_has(call, 1) ? y->data : in_reals(call, 0);
    for (size_t i = 0; i < y->count; i++) ((double *)y->data)[i] = form->function(x[i]);
    return true;
}

static bool run_quick_gelu(OpCall *call) {
    const double *x = in_reals(call, 0);
    double alpha = op_float(call, "alpha", 0), *y = out_reals(call, 0);
    for (size_t i = 0; i < op_in(call, 0)->count; i++) y[i] = x[i] * sigmoid(alpha * x[i]);
    return true;
}

/* ---- Ranges ---- */

static void range_activated(RangeCall *rule, Range sum) {
    const Activation *activation = &((Fused *)rule->call->params)->activation;
    DType dtype = range_dtype_in(rule, 0);
    range_out(rule, 0, activation->function ? activation_range(activation, range_stored(sum, dtype), dtype) : sum);
}

static void range_conv(RangeCall *rule) {
    range_activated(rule, range_add_loosely(conv_range(rule), range_in(rule, 3), range_dtype_in(rule, 0)));
}

static void range_gemm(RangeCall *rule) {
    range_activated(rule, gemm_range(rule));
}

static void range_matmul(RangeCall *rule) {
    const Factor *factors = rule->call->params;
    const Type *a = &factors[0].type;
    Range count = range_of_count(rule, a->rank > 0 ? a->dims[a->rank - 1] : SIZE_UNKNOWN);
    Contraction product = {
        0, 1, count, .by_rows = !factors[0].moved, .by_lanes = !factors[1].moved, LANES_BY_LAST_AXIS};
    Range y = range_multiply(range_contraction(rule, &product), range_point(op_float(rule->call, "alpha", 1)));
    range_out(rule, 0, range_loosened(y, range_slack(range_dtype_in(rule, 0)), 0));
}

static void range_gelu(RangeCall *rule) {
    DType dtype = range_dtype_in(rule, 0);
    Range x = range_stored(range_add(range_in(rule, 0), range_in(rule, 1)), dtype);
    range_out(rule, 0, gelu_range(((const GeluForm *)rule->call->def->data)->function, x, dtype));
}

static void range_quick_gelu(RangeCall *rule) {
    range_out(rule, 0, swish_range(op_float(rule->call, "alpha", 0), range_in(rule, 0), range_dtype_in(rule, 0)));
}

#define GELU(function)                                                                                                 \
    CLASS_ELEMENTWISE, OP_IN_DOUBLE, shape_gelu, run_gelu, 0, (const GeluForm[]) {                                     \
        { function }                                                                                                   \
    }
#define PRODUCT CLASS_LINEAR, OP_IN_FLOAT_OR_DOUBLE | OP_READS_UNALIGNED

static const OpDef ops[] = {
    {"FusedConv", "Conv, plus Z, through an activation.",
     "versions 1; in X:T, W:T, B?:T, Z?:T; out Y:T; attr activation?:string(" ACTIVATION_NAMES
     "), activation_params?:floats, " AUTO_PAD_ATTRIBUTE
     ", dilations?:ints, group:int=1, kernel_shape?:ints, pads?:ints, strides?:ints; T = "
     "floats;"
     "is convolves; role W:weight, B:bias;",
     PRODUCT, shape_conv, run_conv, sizeof(Fused), NULL, conv_arithmetic, .range = range_conv},
    {"FusedGemm", "Gemm through an activation.",
     "versions 1; in A:T, B:T, C?:T; out Y:T; attr activation?:string(" ACTIVATION_NAMES "), activation_alpha?:float, "
     "activation_beta?:float, activation_gamma?:float, alpha:float=1, beta:float=1, transA:int=0, transB:int=0; T = "
     "floats;"
     "role B:weight, C:bias;",
     PRODUCT, shape_gemm, run_gemm, sizeof(Fused), NULL, gemm_arithmetic, .range = range_gemm},
    {"FusedMatMul", "alpha times the MatMul of A and B, either of which may be transposed first.",
     "versions 1; in A:T, B:T; out Y:T; attr alpha:float=1, transA:int=0, transB:int=0, transBatchA:int=0, "
     "transBatchB:int=0; T = floats, bfloat16;"
     "role B:weight;",
     PRODUCT, shape_matmul, run_matmul, 2 * sizeof(Factor), NULL, fused_matmul_arithmetic, .range = range_matmul},
    {"Gelu", "The exact Gelu, before opset 20.",
     "versions 1; in X:T; out Y:T; T = floats, bfloat16;"
     "is elementwise;",
     GELU(gelu), .range = range_gelu},
    {"BiasGelu", "The exact Gelu of A + B.",
     "versions 1; in A:T, B:T; out C:T; T = floats, bfloat16;"
     "is elementwise;",
     GELU(gelu), .range = range_gelu},
    {"FastGelu", "Gelu of X + bias, approximated with tanh.",
     "versions 1; in X:T, bias?:T; out Y:T; T = floats, bfloat16;"
     "is elementwise;",
     GELU(gelu_by_tanh), .range = range_gelu},
    {"QuickGelu", "x * Sigmoid(alpha * x).",
     "versions 1; in X:T; out Y:T; attr alpha:float=1.702; T = floats, bfloat16;"
     "is elementwise;",
     CLASS_ELEMENTWISE, OP_IN_DOUBLE, op_shape_like_input, run_quick_gelu, .range = range_quick_gelu},
};
OP_FAMILY(microsoft_fused, "com.microsoft", ops);
