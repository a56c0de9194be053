/* Gated linear units: an activation of the gate A, times B. They do not broadcast, so they are not `elementwise`. */
#include "ops/nn/activation.h"
#include "ops/range_rule.h"
#include "ops/wide.h"

static bool shape_gated(OpCall *call) {
    const Type *gate = call->in[0].type;
    if (!op_choice(call, "approximate", call->params)) return false;
    if (op_rank(call, 0) == RANK_UNKNOWN) return op_copy_shape(call, 0, 1);
    return op_expect_shape(call, 1, gate->rank, gate->dims) && op_copy_shape(call, 0, 0);
}

static bool run_swiglu(OpCall *call) {
    const double *a = in_reals(call, 0), *b = in_reals(call, 1);
    double *y = out_reals(call, 0), alpha = op_float(call, "alpha", 1);
    for (size_t i = 0; i < op_in(call, 0)->count; i++) y[i] = a[i] * sigmoid(alpha * a[i]) * b[i];
    return true;
}

typedef double (*GeluForm)(double);

static GeluForm form_of(const OpCall *call) {
    return *(const int *)call->params ? gelu_by_tanh : gelu;
}

static bool run_geglu(OpCall *call) {
    const double *a = in_reals(call, 0), *b = in_reals(call, 1);
    double *y = out_reals(call, 0);
    GeluForm form = form_of(call);
    for (size_t i = 0; i < op_in(call, 0)->count; i++) y[i] = form(a[i]) * b[i];
    return true;
}

static void range_swiglu(RangeCall *rule) {
    Range gate = swish_range(op_float(rule->call, "alpha", 1), range_in(rule, 0), range_dtype_in(rule, 0));
    range_out(rule, 0, range_multiply(gate, range_in(rule, 1)));
}

static void range_geglu(RangeCall *rule) {
    Range gate = gelu_range(form_of(rule->call), range_in(rule, 0), range_dtype_in(rule, 0));
    range_out(rule, 0, range_multiply(gate, range_in(rule, 1)));
}

static const OpDef ops[] = {
    {"SwiGLU", "Swish(A) * B, for A and B of one shape.",
     "versions 28; in A:T, B:T; out Y:T; attr alpha:float=1; T = floats, bfloat16;", CLASS_ELEMENTWISE, OP_IN_DOUBLE,
     shape_gated, run_swiglu, sizeof(int), .range = range_swiglu},
    {"GeGLU", "Gelu(A) * B, for A and B of one shape.",
     "versions 29; in A:T, B:T; out Y:T; attr approximate:string(none tanh)=\"none\"; T = floats, bfloat16;",
     CLASS_ELEMENTWISE, OP_IN_DOUBLE, shape_gated, run_geglu, sizeof(int), .range = range_geglu},
};
OP_FAMILY(gated, "", ops);
