/* The QLinear operators: each dequantizes its inputs, applies the operator that it is named after, and quantizes. */
#include "ops/call.h"
#include "ops/nn/pool.h"
#include "ops/quantized/quantize.h"
#include "ops/tuned/tuned.h"
#include "ops/wide.h"

/* A quantized input takes three ports: itself, its scale and its zero point. */
typedef struct {
    const char *op;
    size_t first, count; /* the first quantized input, and how many there are; 0 for all that are left */
    size_t y_scale;
    const char *attribute; /* one to hand on */
} Plain;

static size_t end_of_inputs(const OpCall *call) {
    const Plain *plain = call->def->data;
    return plain->count ? plain->first + 3 * plain->count : call->input_count;
}

static bool check_scales(OpCall *call) {
    const Plain *plain = call->def->data;
    if ((end_of_inputs(call) - plain->first) % 3)
        return op_fail(call, "has %zu inputs, but each tensor must come with a scale and a zero point",
                       call->input_count);
    for (size_t port = plain->first; port < end_of_inputs(call); port += 3)
        if (!op_expect_count(call, port + 1, 1) || !op_expect_count(call, port + 2, 1)) return false;
    return op_expect_count(call, plain->y_scale, 1) && op_expect_count(call, plain->y_scale + 1, 1);
}

/* The inputs before the first quantized one are handed on too, unless they are the output's scale and zero point. */
static size_t leading_inputs(const Plain *plain) {
    return plain->y_scale ? plain->first : 0;
}

static OpCall *plain_call(const OpCall *call) {
    enum { OLDEST = 11, NEWEST = 16 };
    const Plain *plain = call->def->data;
    int64_t opset = op_int(call, "opset", NEWEST) < 13 ? OLDEST : NEWEST;
    size_t count = leading_inputs(plain) + (end_of_inputs(call) - plain->first) / 3;
    OpCall *inner = call_new(op_schema(NAME(""), name_of(plain->op), opset), opset, count, 1, call->error);
    inner->attrs = plain->attribute ? op_attr(call, plain->attribute) : NULL;
    inner->attr_count = inner->attrs != NULL;
    return inner;
}

static size_t outer_port(const Plain *plain, size_t port) {
    return port < leading_inputs(plain) ? port : plain->first + 3 * (port - leading_inputs(plain));
}

static bool shape_plain(OpCall *call) {
    if (!check_scales(call)) return false;
    OpCall *inner = plain_call(call);
    for (size_t port = 0; port < inner->input_count; port++)
        inner->in[port].type = call->in[outer_port(call->def->data, port)].type;
    const Type *y = &inner->out[0].type;
    bool ok = call_shape(inner) && op_set_shape(call, 0, y->rank, y->dims);
    call_free(inner);
    return ok;
}

static bool run_plain_then(OpCall *call, bool (*quantize)(OpCall *call, Tensor *reals, size_t scale_port)) {
    const Plain *plain = call->def->data;
    OpCall *inner = plain_call(call);
    bool ok = true;
    for (size_t port = 0; ok && port < inner->input_count; port++) {
        const Tensor *x =
            port < leading_inputs(plain) ? op_in(call, port) : dequantize_input(call, outer_port(plain, port));
        call_give(inner, port, datum_of_tensor(tensor_retain(x)));
        ok = x;
    }
    ok = ok && call_run(inner, 0) && quantize(call, op_out(inner, 0), plain->y_scale);
    call_free(inner);
    return ok;
}

static bool run_plain(OpCall *call) {
    return run_plain_then(call, quantize_output);
}

/* onnxruntime does not divide a probability by the scale, but multiplies it by the whole steps that fit into 1. */
static bool quantize_in_whole_steps(OpCall *call, Tensor *probabilities, size_t scale_port) {
    double steps = floor(divide_as_float(1, tensor_real(op_in(call, scale_port), 0))), *reals = probabilities->data;
    for (size_t i = 0; i < probabilities->count; i++) reals[i] = (float)(reals[i] * steps);
    const Tensor *zero = op_reshaped(call, op_in_as(call, scale_port + 1, DT_DOUBLE), 0, NULL);
    return zero && quantize_store(call, probabilities, zero);
}

static bool run_softmax(OpCall *call) {
    return run_plain_then(call, quantize_in_whole_steps);
}

/* ---- Pools, whose channels may come last ---- */

typedef struct {
    Window window;
    int to_front[MAX_RANK], to_back[MAX_RANK];
    Type pooled; /* with the channels first */
} Pooling;

static bool shape_pool(OpCall *call) {
    Pooling *pool = call->params;
    Type x = *call->in[0].type, *y = &call->out[0].type;
    bool last = op_int(call, "channels_last", 0);
    if (!check_scales(call) || !op_expect_rank(call, 0, 3, MAX_RANK)) return false;
    if (x.rank == RANK_UNKNOWN) return true;
    for (int axis = 0; axis < x.rank; axis++) {
        pool->to_front[axis] = !last || axis == 0 ? axis : axis == 1 ? x.rank - 1 : axis - 1;
        pool->to_back[pool->to_front[axis]] = axis;
        x.dims[axis] = op_dim(call, 0, pool->to_front[axis]);
    }
    pool->window = window_over_all(&x);
    if (op_attr(call, "kernel_shape") && !window_parse_shape(call, &x, SIZE_MAX, &pool->window)) return false;
    if (!window_set_shape(call, 0, &pool->window, x.dims[0], x.dims[1])) return false;
    pool->pooled = *y;
    for (int axis = 0; axis < x.rank; axis++) y->dims[axis] = pool->pooled.dims[pool->to_back[axis]];
    return true;
}

static bool run_pool(OpCall *call) {
    const Pooling *pool = call->params;
    const Tensor *x = op_transposed(call, dequantize_input(call, 0), pool->to_front);
    Tensor *y = op_temporary(call, DT_DOUBLE, pool->pooled.rank, pool->pooled.dims);
    return x && y && pool_average(call, &pool->window, x, y) &&
           quantize_output(call, (Tensor *)op_transposed(call, y, pool->to_back), 3);
}

#define PLAIN(...)                                                                                                     \
    CLASS_QUANTIZATION, OP_IN_DOUBLE, shape_plain, run_plain, 0, (const Plain[]) {                                     \
        { __VA_ARGS__ }                                                                                                \
    }
#define POOL                                                                                                           \
    CLASS_POOL, OP_IN_DOUBLE, shape_pool, run_pool, sizeof(Pooling), (const Plain[]) {                                 \
        { NULL, 0, 1, 3 }                                                                                              \
    }
#define BINARY_SIGNATURE                                                                                               \
    "versions 1; in A:T, A_scale:float, A_zero_point?:T, B:T, B_scale:float, B_zero_point?:T, C_scale:float, "         \
    "C_zero_point?:T; out C:T; T = int8, uint8; role A_scale:scale, A_zero_point:zero_point, B_scale:scale, "          \
    "B_zero_point:zero_point, C_scale:scale, C_zero_point:zero_point;"

static const OpDef ops[] = {
    {"QLinearAdd", "Add of quantized tensors.", BINARY_SIGNATURE, PLAIN("Add", 0, 2, 6), .tuned = &tuned_qlinear_add},
    {"QLinearMul", "Mul of quantized tensors.", BINARY_SIGNATURE, PLAIN("Mul", 0, 2, 6),
     .tuned = &tuned_qlinear_multiply},
    {"QLinearLeakyRelu", "LeakyRelu of a quantized tensor.",
     "versions 1; in X:T, X_scale:float, X_zero_point?:T, Y_scale:float, Y_zero_point?:T; out Y:T; attr "
     "alpha:float=0.01; T = int8, uint8;"
     "role X_scale:scale, X_zero_point:zero_point, Y_scale:scale, Y_zero_point:zero_point;",
     PLAIN("LeakyRelu", 0, 1, 3, "alpha"), .tuned = &tuned_qlinear_map},
    {"QLinearSigmoid", "Sigmoid of a quantized tensor.",
     "versions 1; in X:T, X_scale:float, X_zero_point?:T, Y_scale:float, Y_zero_point?:T; out Y:T; T = int8, uint8;"
     "role X_scale:scale, X_zero_point:zero_point, Y_scale:scale, Y_zero_point:zero_point;",
     PLAIN("Sigmoid", 0, 1, 3), .tuned = &tuned_qlinear_map},
    {"QLinearSoftmax", "Softmax of a quantized tensor, as the opset in its attribute means it.",
     "versions 1; in X:T, X_scale:float, x_zero_point?:T, y_scale:float, y_zero_point:T; out Y:T; attr axis:int=-1, "
     "opset:int; T = int8, uint8;"
     "role X_scale:scale, x_zero_point:zero_point, y_scale:scale, y_zero_point:zero_point;",
     CLASS_QUANTIZATION, OP_IN_DOUBLE, shape_plain, run_softmax, .data = &(const Plain){"Softmax", 0, 1, 3, "axis"}},
    {"QLinearConcat", "Concat of quantized tensors, each followed by its scale and zero point.",
     "versions 1; in Y_scale:float, Y_zero_point:T8, inputs+~:TV; out Y:T8; attr axis:int; T8 = int8, uint8; TV = "
     "float, int8, uint8;"
     "role Y_scale:scale, Y_zero_point:zero_point;",
     PLAIN("Concat", 2, 0, 0, "axis")},
    {"QLinearWhere", "Where of quantized tensors.",
     "versions 1; in condition:bool, X:T, x_scale:float, x_zero_point:T, Y:T, y_scale:float, y_zero_point:T, "
     "z_scale:float, z_zero_point:T; out Z:T; T = int8, uint8;"
     "role condition:condition, x_scale:scale, x_zero_point:zero_point, y_scale:scale, y_zero_point:zero_point, "
     "z_scale:scale, z_zero_point:zero_point;",
     PLAIN("Where", 1, 2, 7)},
    {"QLinearAveragePool", "AveragePool of a quantized tensor.",
     "versions 1; in X:T, x_scale:float, x_zero_point?:T, y_scale:float, y_zero_point?:T; out Y:T; "
     "attr " AUTO_PAD_ATTRIBUTE ", ceil_mode:int=0, channels_last:int=0, count_include_pad:int=0, kernel_shape:ints, "
     "pads?:ints, strides?:ints; T = int8, uint8;"
     "role x_scale:scale, x_zero_point:zero_point, y_scale:scale, y_zero_point:zero_point;",
     POOL},
    {"QLinearGlobalAveragePool", "GlobalAveragePool of a quantized tensor.",
     "versions 1; in X:T, x_scale:float, x_zero_point:T, y_scale:float, y_zero_point:T; out Y:T; attr "
     "channels_last:int=0; T = int8, uint8;"
     "role x_scale:scale, x_zero_point:zero_point, y_scale:scale, y_zero_point:zero_point;",
     POOL},
};
OP_FAMILY(microsoft_qlinear, "com.microsoft", ops);
