/* One step of gradient descent. After the rate and the step's number come all the tensors, then all their gradients,
 * then each kind of state for all of them. The outputs are the same without the gradients. */
#include "ops/wide.h"

enum { MAX_STATES = 2 };

typedef struct {
    double rate, step, alpha, beta, epsilon, decay, shrink;
    int nesterov;
} Settings;

typedef struct {
    size_t states;
    /* Gives the new element, and updates its states. */
    double (*update)(const Settings *settings, double x, double gradient, double *states);
} Optimizer;

static double adagrad(const Settings *s, double x, double gradient, double *states) {
    states[0] += gradient * gradient;
    return x - s->rate / (1 + s->step * s->decay) * gradient / (sqrt(states[0]) + s->epsilon);
}

static double momentum(const Settings *s, double x, double gradient, double *states) {
    states[0] = s->alpha * states[0] + (s->step > 0 ? s->beta : 1) * gradient;
    return x - s->rate * (s->nesterov ? gradient + s->alpha * states[0] : states[0]);
}

static double adam(const Settings *s, double x, double gradient, double *states) {
    states[0] = s->alpha * states[0] + (1 - s->alpha) * gradient;
    states[1] = s->beta * states[1] + (1 - s->beta) * gradient * gradient;
    double unbiased = s->step > 0 ? sqrt(1 - pow(s->beta, s->step)) / (1 - pow(s->alpha, s->step)) : 1;
    return (1 - s->shrink) * (x - s->rate * unbiased * states[0] / (sqrt(states[1]) + s->epsilon));
}

static size_t tensor_count(const OpCall *call) {
    return (call->input_count - 2) / (((const Optimizer *)call->def->data)->states + 2);
}

static bool shape_optimizer(OpCall *call) {
    size_t states = ((const Optimizer *)call->def->data)->states, count = tensor_count(call);
    if (call->input_count != 2 + count * (states + 2) || call->output_count != count * (states + 1))
        return op_fail(call, "has %zu inputs and %zu outputs, but for n tensors must have 2 + %zu n and %zu n",
                       call->input_count, call->output_count, states + 2, states + 1);
    for (size_t port = 2; port < call->input_count; port++) {
        const Type *x = call->in[2 + (port - 2) % count].type;
        if (x->rank != RANK_UNKNOWN && !op_expect_shape(call, port, x->rank, x->dims)) return false;
    }
    for (size_t port = 0; port < call->output_count; port++)
        call->out[port].type = *call->in[2 + port + (port < count ? 0 : count)].type;
    return op_expect_count(call, 0, 1) && op_expect_count(call, 1, 1) && op_choice(call, "mode", call->params);
}

static bool run_optimizer(OpCall *call) {
    const Optimizer *optimizer = call->def->data;
    Settings settings = {in_scalar(call, 0, 0),
                         in_scalar(call, 1, 0),
                         op_float(call, "alpha", 0),
                         op_float(call, "beta", 0),
                         op_float(call, "epsilon", 0),
                         op_float(call, "decay_factor", 0),
                         op_float(call, "norm_coefficient_post", 0),
                         *(int *)call->params};
    double penalty = op_float(call, "norm_coefficient", 0);
    for (size_t which = 0, count = tensor_count(call); which < count; which++) {
        for (size_t i = 0; i < op_in(call, 2 + which)->count; i++) {
            double x = in_reals(call, 2 + which)[i], gradient = in_reals(call, 2 + count + which)[i],
                   next[1 + MAX_STATES];
            for (size_t k = 1; k <= optimizer->states; k++) next[k] = in_reals(call, 2 + (k + 1) * count + which)[i];
            next[0] = optimizer->update(&settings, x, gradient + penalty * x, next + 1);
            for (size_t k = 0; k <= optimizer->states; k++)
                if (op_out(call, k * count + which)) out_reals(call, k * count + which)[i] = next[k];
        }
    }
    return true;
}

#define OPTIMIZER(attributes, ...)                                                                                     \
    "versions 1; in R:T1, T:int64, inputs+~:T3; out outputs+~:T3; attr " attributes                                    \
    "; T1 = double, float; T3 = double, float;",                                                                       \
        CLASS_TRAINING, OP_IN_DOUBLE, shape_optimizer, run_optimizer, sizeof(int), (const Optimizer[]) {               \
        { __VA_ARGS__ }                                                                                                \
    }

static const OpDef ops[] = {
    {"Adagrad", "A step of gradient descent, scaled by the sum of each element's squared gradients.",
     OPTIMIZER("decay_factor:float=0, epsilon:float=1e-06, norm_coefficient:float=0", 1, adagrad)},
    {"Momentum", "A step of gradient descent with standard or Nesterov momentum.",
     OPTIMIZER("alpha:float, beta:float, mode:string(standard nesterov), norm_coefficient:float", 1, momentum)},
    {"Adam", "A step of gradient descent, by running means of the gradient and of its square.",
     OPTIMIZER("alpha:float=0.9, beta:float=0.999, epsilon:float=1e-06, norm_coefficient:float=0, "
               "norm_coefficient_post:float=0",
               2, adam)},
};
OP_FAMILY(optimizers, "ai.onnx.preview.training", ops);
