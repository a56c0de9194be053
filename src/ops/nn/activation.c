/* Activation functions. */
#include "ops/nn/activation.h"
#include "ops/element.h"

#include <strings.h>

#include "ops/range_rule.h"
#include "ops/size_rule.h"
#include "ops/tuned/tuned.h"
#include "ops/wide.h"

double gelu(double x) {
    return 0.5 * x * erfc(-x * M_SQRT1_2);
}

double gelu_by_tanh(double x) {
    return 0.5 * x * (1 + tanh(sqrt(M_2_PI) * (x + 0.044715 * x * x * x)));
}

#define FUNCTION(name, formula)                                                                                        \
    static double name(double x, double alpha, double beta) {                                                          \
        (void)alpha, (void)beta;                                                                                       \
        return formula;                                                                                                \
    }

FUNCTION(relu, x < 0 ? 0 : x)
FUNCTION(leaky_relu, x < 0 ? alpha * x : x)
FUNCTION(thresholded_relu, x > alpha ? x : 0)
FUNCTION(logistic, sigmoid(x))
FUNCTION(hard_sigmoid, real_clamp((alpha * x) + beta, 0, 1))
FUNCTION(hard_swish, (x * real_clamp(x / 6 + 0.5, 0, 1)))
FUNCTION(swish, (x * sigmoid(alpha * x)))
FUNCTION(elu, x < 0 ? alpha * expm1(x) : x)
FUNCTION(selu, (beta * elu(x, alpha, 0)))
FUNCTION(celu, real_max(0, x) + real_min(0, (alpha * expm1(x / alpha))))
FUNCTION(soft_plus, softplus(x))
FUNCTION(soft_sign, x / (1 + fabs(x)))
FUNCTION(mish, (x * tanh(softplus(x))))
FUNCTION(shrink, x<-alpha ? x + beta : x> alpha ? x - beta : 0)
FUNCTION(affine, (alpha * x) + beta)
FUNCTION(scaled_tanh, (alpha * tanh(beta * x)))
FUNCTION(clip, real_clamp(x, alpha, beta))

static const struct {
    const char *name;
    Activation activation;
} named[] = {
    {"Relu", {relu}},
    {"Tanh", {scaled_tanh, 0, 1, 1}},
    {"Sigmoid", {logistic}},
    {"Affine", {affine, 2, 1, 0}},
    {"LeakyRelu", {leaky_relu, 1, 0.01F}},
    {"ThresholdedRelu", {thresholded_relu, 1, 1}},
    {"ScaledTanh", {scaled_tanh, 2, 1, 1}},
    {"HardSigmoid", {hard_sigmoid, 2, 0.2F, 0.5}},
    {"HardSwish", {hard_swish}},
    {"Elu", {elu, 1, 1}},
    {"Selu", {selu, 2, 1.67326319F, 1.05070102F}},
    {"Softsign", {soft_sign}},
    {"Softplus", {soft_plus}},
    {"Clip", {clip, 2, -INFINITY, INFINITY}},
};

bool activation_named(OpCall *call, const char *attribute, const char *name, Activation *activation) {
    for (size_t i = 0; i < COUNT_OF(named); i++) {
        *activation = named[i].activation;
        if (!strcasecmp(name, named[i].name)) return true;
    }
    return op_fail(call, "attribute %s names \"%s\", but must name an activation such as Relu, Tanh or Sigmoid",
                   attribute, name);
}

void activation_apply(const Activation *activation, const double *x, double *y, size_t count) {
    for (size_t i = 0; i < count; i++) y[i] = activation->function(x[i], activation->alpha, activation->beta);
}

typedef struct {
    double (*function)(double x, double alpha, double beta);
    const char *alpha, *beta; /* the attributes that hold them */
} ActivationOp;

static Activation activation_of(const OpCall *call) {
    const ActivationOp *op = call->def->data;
    return (Activation){op->function, .alpha = op->alpha ? op_float(call, op->alpha, 0) : 0,
                        .beta = op->beta ? op_float(call, op->beta, 0) : 0};
}

static bool run_activation(OpCall *call) {
    Activation activation = activation_of(call);
    Tensor *y = op_out(call, 0);
    if (y->dtype == DT_DOUBLE) {
        activation_apply(&activation, in_reals(call, 0), y->data, y->count);
        return true;
    }
    const Tensor *x = op_in_as(call, 0, DT_DOUBLE);
    for (size_t i = 0; x && i < y->count; i++)
        tensor_set_real(y, i, activation.function(tensor_real(x, i), activation.alpha, activation.beta));
    return x;
}

static bool run_relu(OpCall *call) {
    Tensor *y = op_out(call, 0);
    if (y->dtype == DT_DOUBLE) return run_activation(call);
    for (size_t i = 0; i < y->count; i++) out_ints(call, 0)[i] = MAX(in_ints(call, 0)[i], 0);
    return true;
}

static bool shape_gelu(OpCall *call) {
    return op_choice(call, "approximate", call->params) && op_shape_like_input(call);
}

static bool run_gelu(OpCall *call) {
    double (*function)(double) = *(int *)call->params ? gelu_by_tanh : gelu;
    const double *x = in_reals(call, 0);
    double *y = out_reals(call, 0);
    for (size_t i = 0, count = op_in(call, 0)->count; i < count; i++) y[i] = function(x[i]);
    return true;
}

/* ---- Ranges ---- */

static double apply_activation(double x, const void *context) {
    const Activation *activation = context;
    return activation->function(x, activation->alpha, activation->beta);
}

/* Where it is lowest, if that is not at an end or a kink. */
static double dip_of(const Activation *activation) {
    if (activation->function == swish) return -1.2784645427610738 / activation->alpha;
    return activation->function == mish ? -1.1924312145154952 : -1.5;
}

Range activation_range(const Activation *activation, Range x, DType dtype) {
    Curve curve = {apply_activation, activation, 3, {activation->alpha, -activation->alpha, dip_of(activation)}};
    bool selects =
        activation->function == relu || activation->function == thresholded_relu || activation->function == clip;
    Range y = selects ? range_map(x, &curve) : range_approximate(x, &curve, dtype);
    y.whole |= x.whole && activation->function == relu;
    y.nan |= x.nan;
    /* A runtime may build it from a maximum that skips a NaN. */
    return x.nan ? range_union(y, range_point(apply_activation(0, activation))) : y;
}

Range swish_range(double alpha, Range x, DType dtype) {
    return activation_range(&(Activation){swish, .alpha = alpha}, x, dtype);
}

static double apply_gelu(double x, const void *form) {
    return (*(double (*const *)(double))form)(x);
}

Range gelu_range(double (*form)(double), Range x, DType dtype) {
    /* Far below zero it is x times a difference of two numbers near 1, which a runtime may get wrong by a rounding. */
    Range y = range_approximate(
        x, &(Curve){apply_gelu, (const void *)&form, 2, {-0.7517915246935645, -0.7524614220710163}}, dtype);
    double stray = fmax(-x.low, 0) * range_slack(DT_FLOAT);
    return stray > 0 ? range_union(y, range_between(-stray, stray)) : y;
}

static void range_activated(RangeCall *rule) {
    Activation activation = activation_of(rule->call);
    Range y = activation_range(&activation, range_in(rule, 0), range_dtype_in(rule, 0));
    (activation.function == relu ? range_out_kept : range_out)(rule, 0, y);
}

static void range_gelu(RangeCall *rule) {
    double (*form)(double) = *(int *)rule->call->params ? gelu_by_tanh : gelu;
    range_out(rule, 0, gelu_range(form, range_in(rule, 0), range_dtype_in(rule, 0)));
}

#define ACTIVATION(...)                                                                                                \
    CLASS_ELEMENTWISE, OP_WIDE, op_shape_like_input, run_activation, .data = &(const ActivationOp) {                   \
        __VA_ARGS__                                                                                                    \
    }

/* ---- For proofs ---- */

static Term relu_term(const Element *element, const Term *x) {
    return element_at_least(element, 0, 0) ? x[0] : 0;
}

static Term sigmoid_term(const Element *element, const Term *x) {
    return element_function(element, "sigmoid", x[0]);
}

static Term times(const Element *element, Term x, double factor) {
    return term_multiply(element->terms, element_dtype(element, 0), x, term_of_real(element->terms, DT_DOUBLE, factor));
}

static Term over(const Element *element, Term x, double divisor) {
    return term_divide(element->terms, element_dtype(element, 0), x, term_of_real(element->terms, DT_DOUBLE, divisor));
}

static Term swish_term(const Element *element, const Term *x) {
    if (!element_has_formula(element)) return 0;
    Term gate = element_function(element, "sigmoid", times(element, x[0], op_float(element->call, "alpha", 1)));
    return term_multiply(element->terms, element_dtype(element, 0), x[0], gate);
}

/* Its constants are divisors, since a computed factor may be off by its rounding, and an exporter's is. */
static Term gelu_term(const Element *element, const Term *x) {
    Terms *terms = element->terms;
    DType dtype = element_dtype(element, 0);
    if (!element_has_formula(element)) return 0;
    Term cube = term_multiply(terms, dtype, term_multiply(terms, dtype, x[0], x[0]), x[0]);
    Term cubic = term_add(terms, dtype, x[0], times(element, cube, 0.044715));
    Term curve = *(int *)element->call->params ? element_function(element, "tanh", over(element, cubic, sqrt(M_PI_2)))
                                               : element_function(element, "erf", over(element, x[0], M_SQRT2));
    Term gate = term_add(terms, dtype, curve, term_of_real(terms, dtype, 1));
    return times(element, term_multiply(terms, dtype, x[0], gate), 0.5);
}

static const OpDef ops[] = {
    {"Relu", "Zero for negative elements, otherwise the element.",
     "versions 6 13 14; in X:T; out Y:T; T = floats, bfloat16@13, signed@14;"
     "is elementwise, exact;",
     CLASS_ELEMENTWISE, OP_WIDE, op_shape_like_input, run_relu, .data = &(const ActivationOp){relu},
     .range = range_activated, .tuned = TUNED_MAP(MAP_RELU), .on_sizes = ON_SIZES(.map = size_rectify),
     .element = ELEMENT_RULE(.combine = relu_term, .is_idempotent = true)},
    {"LeakyRelu", "alpha * x for negative x, otherwise x.",
     "versions 6 16; in X:T; out Y:T; attr alpha:float=0.01; T = floats, bfloat16@16;"
     "is elementwise;",
     ACTIVATION(leaky_relu, "alpha"), .range = range_activated, .tuned = TUNED_MAP(MAP_LEAKY_RELU)},
    {"ThresholdedRelu", "x where it exceeds alpha, otherwise zero.",
     "versions 10 22; in X:T; out Y:T; attr alpha:float=1; T = floats, bfloat16@22;"
     "is elementwise, exact, steps;",
     ACTIVATION(thresholded_relu, "alpha"), .range = range_activated},
    {"Sigmoid", "1 / (1 + exp(-x)).",
     "versions 6 13; in X:T; out Y:T; T = floats, bfloat16@13;"
     "is elementwise, underflows, saturates;",
     ACTIVATION(logistic), .range = range_activated, .tuned = TUNED_MAP(MAP_SIGMOID),
     .element = ELEMENT_RULE(.combine = sigmoid_term)},
    {"HardSigmoid", "alpha * x + beta, held between 0 and 1.",
     "versions 6 22; in X:T; out Y:T; attr alpha:float=0.2, beta:float=0.5; T = floats, bfloat16@22;"
     "is elementwise, saturates;",
     ACTIVATION(hard_sigmoid, "alpha", "beta"), .range = range_activated, .tuned = TUNED_MAP(MAP_HARD_SIGMOID)},
    {"HardSwish", "x times x / 6 + 1 / 2 held between 0 and 1.",
     "versions 14 22; in X:T; out Y:T; T = floats, bfloat16@22;"
     "is elementwise;",
     ACTIVATION(hard_swish), .range = range_activated, .tuned = TUNED_MAP(MAP_HARD_SWISH)},
    {"Swish", "x * Sigmoid(alpha * x).",
     "versions 24; in X:T; out Y:T; attr alpha:float=1; T = floats, bfloat16;"
     "is elementwise;",
     ACTIVATION(swish, "alpha"), .range = range_activated, .element = ELEMENT_RULE(.combine = swish_term)},
    {"Elu", "alpha * (exp(x) - 1) for negative x, otherwise x.",
     "versions 6 22; in X:T; out Y:T; attr alpha:float=1; T = floats, bfloat16@22;"
     "is elementwise;",
     ACTIVATION(elu, "alpha"), .range = range_activated},
    {"Selu", "gamma times Elu.",
     "versions 6 22; in X:T; out Y:T; attr alpha:float=1.6732632, gamma:float=1.050701; T = floats, bfloat16@22;"
     "is elementwise;",
     ACTIVATION(selu, "alpha", "gamma"), .range = range_activated},
    {"Celu", "alpha * (exp(x / alpha) - 1) for negative x, otherwise x.",
     "versions 12 28; in X:T; out Y:T; attr alpha:float=1; T = float, floats@28, bfloat16@28;"
     "is elementwise;",
     ACTIVATION(celu, "alpha"), .range = range_activated},
    {"Softplus", "log(1 + exp(x)).",
     "versions 1 22; in X:T; out Y:T; T = floats, bfloat16@22;"
     "is elementwise, underflows;",
     ACTIVATION(soft_plus), .range = range_activated},
    {"Softsign", "x / (1 + |x|).",
     "versions 1 22; in input:T; out output:T; T = floats, bfloat16@22;"
     "is elementwise;",
     ACTIVATION(soft_sign), .range = range_activated},
    {"Mish", "x * Tanh(Softplus(x)).",
     "versions 18 22; in X:T; out Y:T; T = floats, bfloat16@22;"
     "is elementwise;",
     ACTIVATION(mish), .range = range_activated},
    {"Shrink", "Zero within lambd of zero, otherwise x moved towards zero by bias.",
     "versions 9; in input:T; out output:T; attr bias:float=0, lambd:float=0.5; T = floats, integers;"
     "is elementwise, steps;",
     ACTIVATION(shrink, "lambd", "bias"), .range = range_activated},
    {"Gelu", "x times the standard normal distribution function of x, exact or approximated with tanh.",
     "versions 20; in X:T; out Y:T; attr approximate:string(none tanh)=\"none\"; T = floats, bfloat16;"
     "is elementwise;",
     CLASS_ELEMENTWISE, OP_IN_DOUBLE, shape_gelu, run_gelu, sizeof(int), .range = range_gelu, .tuned = &tuned_gelu,
     .element = ELEMENT_RULE(.combine = gelu_term)},
};
OP_FAMILY(activation, "", ops);
