/* RNN, GRU and LSTM: one loop over the sequence, and a cell for each. */
#include <inttypes.h>
#include <string.h>

#include "ops/nn/activation.h"
#include "ops/quantized/quantize.h"
#include "ops/range_rule.h"
#include "ops/wide.h"
#include "tensor/matmul.h"

enum { X, W, R, B, LENGTHS, INITIAL_H, INITIAL_C, PEEPHOLES, W_SCALE, W_ZERO_POINT, R_SCALE, R_ZERO_POINT };
typedef enum { FORWARD, REVERSE, BOTH } Direction;

typedef struct {
    int direction;
    bool batch_first;
    Size steps, batch, hidden;
    double clip;
    Activation activations[2][3];
    const double *weights[2]; /* W and R as [directions, gates * hidden, depth] */
} Recurrent;

/* One direction of a run. */
typedef struct {
    OpCall *call;
    const Recurrent *params;
    const Activation *activations;
    int64_t direction, batch, hidden, width; /* `width` is that of all the gates together */
    double *inputs;                          /* X W' + Wb, for every row of X */
    double *gates, *recurrence;              /* [batch, width]: this step's rows of `inputs`, and H R' + Rb */
    double *state[2], *next[2];              /* [batch, hidden]: H, and for an LSTM C */
} Pass;

typedef struct {
    int gates, states, activation_count;
    const char *activations[3];
    bool (*step)(const Pass *pass); /* from `gates` and `state` to `next` */
} Cell;

/* The lists of alphas and betas hold an entry only for each activation that takes one. */
static bool parse_activations(OpCall *call, const Cell *cell, int directions) {
    Recurrent *params = call->params;
    const Attr *names = attrs_find(call->attrs, call->attr_count, "activations");
    const Attr *alphas = op_attr(call, "activation_alpha"), *betas = op_attr(call, "activation_beta");
    int count = directions * cell->activation_count;
    if (names && names->count < (uint32_t)count)
        return op_fail(call, "attribute activations has %u names, but needs %d", names->count, count);
    uint32_t alpha = 0, beta = 0;
    for (int i = 0; i < count; i++) {
        Activation *activation = &params->activations[i / cell->activation_count][i % cell->activation_count];
        const char *name = names ? name_or_empty(names->strings[i]) : cell->activations[i % cell->activation_count];
        if (!activation_named(call, "activations", name, activation)) return false;
        if (activation->parameters > 0 && alphas && alpha < alphas->count) activation->alpha = alphas->floats[alpha++];
        if (activation->parameters > 1 && betas && beta < betas->count) activation->beta = betas->floats[beta++];
    }
    return true;
}

/* Quantized weights lie transposed, and have a scale and a zero point for each direction, or for each of its rows. */
static bool is_quantized(const OpCall *call) {
    return op_has(call, W_SCALE);
}

static size_t scale_port(size_t weights) {
    return weights == W ? W_SCALE : R_SCALE;
}

static bool check_weights(OpCall *call, size_t port, Size directions, Size width, Size depth) {
    if (!is_quantized(call)) return op_expect_shape(call, port, SIZES(directions, width, depth));
    for (size_t other = scale_port(port); other <= scale_port(port) + 1; other++)
        if (!op_expect_shape(call, other, op_rank(call, other) == 1 ? 1 : 2, (Size[]){directions, width})) return false;
    return op_expect_shape(call, port, SIZES(directions, depth, width));
}

static bool shape_recurrent(OpCall *call) {
    const Cell *cell = call->def->data;
    Recurrent *params = call->params;
    params->hidden = op_dim(call, R, is_quantized(call) ? 1 : 2);
    if (op_attr(call, "hidden_size") && !op_int_from(call, "hidden_size", 0, 1, &params->hidden)) return false;
    if (!op_choice(call, "direction", &params->direction)) return false;
    bool first = params->batch_first = op_int(call, "layout", 0);
    params->clip = op_float(call, "clip", INFINITY);
    Size steps = params->steps = op_dim(call, X, first), batch = params->batch = op_dim(call, X, !first);
    Size directions = params->direction == BOTH ? 2 : 1, hidden = params->hidden, width = size_mul(cell->gates, hidden);
    Size state[] = {first ? batch : directions, first ? directions : batch, hidden};
    for (int i = 0; i < cell->states; i++)
        if (!op_expect_shape(call, INITIAL_H + i, 3, state) || !op_set_shape(call, 1 + i, 3, state)) return false;
    return parse_activations(call, cell, (int)directions) && op_expect_rank(call, X, 3, 3) &&
           check_weights(call, W, directions, width, op_dim(call, X, 2)) &&
           check_weights(call, R, directions, width, hidden) &&
           op_expect_shape(call, B, SIZES(directions, size_mul(2, width))) &&
           op_expect_shape(call, LENGTHS, SIZES(batch)) &&
           op_expect_shape(call, PEEPHOLES, SIZES(directions, size_mul(3, hidden))) &&
           (first ? op_set_shape(call, 0, SIZES(batch, steps, directions, hidden))
                  : op_set_shape(call, 0, SIZES(steps, directions, batch, hidden)));
}

static const double *weights_of(OpCall *call, size_t port) {
    if (!is_quantized(call)) return in_reals(call, port);
    const Tensor *levels = op_transposed(call, op_in_as(call, port, DT_DOUBLE), (int[]){0, 2, 1});
    const Tensor *scales = op_in(call, scale_port(port)), *zeros = op_in(call, scale_port(port) + 1);
    double *weights = levels ? levels->data : NULL;
    for (size_t i = 0; levels && i < levels->count; i++)
        weights[i] = (weights[i] - tensor_real(zeros, i / (levels->count / zeros->count))) *
                     tensor_real(scales, i / (levels->count / scales->count));
    return weights;
}

/* Sets the columns [from, to) of `result` to x W' + Wb, or to x R' + Rb. */
static bool project(const Pass *pass, size_t port, const double *x, int64_t rows, int64_t from, int64_t to,
                    double *result) {
    int64_t depth = port == R ? pass->hidden : op_dim(pass->call, X, 2);
    int64_t bias_at = (2 * pass->direction + (port == R)) * pass->width;
    if (is_quantized(pass->call)) x = quantize_and_back(pass->call, x, rows * depth);
    if (!x) return false;
    const double *bias = in_reals(pass->call, B);
    for (int64_t row = 0; row < rows; row++)
        for (int64_t i = from; i < to; i++) result[row * pass->width + i] = bias ? bias[bias_at + i] : 0;
    Matrix weights = {pass->params->weights[port == R] + (pass->direction * pass->width + from) * depth, 1, depth};
    Matmul product = {DT_DOUBLE, rows, to - from, depth, {x, depth, 1}, weights, result + from, pass->width, true};
    return matmul(&product, pass->call->error);
}

static bool recur(const Pass *pass, const double *state, int from_gate, int to_gate) {
    return project(pass, R, state, pass->batch, from_gate * pass->hidden, to_gate * pass->hidden, pass->recurrence);
}

static double activate(const Pass *pass, int which, double x) {
    const Activation *activation = &pass->activations[which];
    return activation->function(real_clamp(x, -pass->params->clip, pass->params->clip), activation->alpha,
                                activation->beta);
}

/* Where element `i` of the state has this gate. */
static int64_t gate_at(const Pass *pass, int gate, int64_t i) {
    return i / pass->hidden * pass->width + gate * pass->hidden + i % pass->hidden;
}

static double gate_sum(const Pass *pass, int gate, int64_t i) {
    int64_t at = gate_at(pass, gate, i);
    return pass->gates[at] + pass->recurrence[at];
}

static bool step_rnn(const Pass *pass) {
    if (!recur(pass, pass->state[0], 0, 1)) return false;
    for (int64_t i = 0; i < pass->batch * pass->hidden; i++) pass->next[0][i] = activate(pass, 0, gate_sum(pass, 0, i));
    return true;
}

static bool step_gru(const Pass *pass) {
    enum { UPDATE, RESET, CANDIDATE };
    bool reset_after = op_int(pass->call, "linear_before_reset", 0);
    int64_t count = pass->batch * pass->hidden;
    if (!recur(pass, pass->state[0], UPDATE, reset_after ? 3 : 2)) return false;
    for (int64_t i = 0; i < count; i++) {
        double reset = activate(pass, 0, gate_sum(pass, RESET, i));
        if (reset_after) pass->recurrence[gate_at(pass, CANDIDATE, i)] *= reset;
        pass->next[0][i] = reset * pass->state[0][i];
    }
    if (!reset_after && !recur(pass, pass->next[0], CANDIDATE, 3)) return false;
    for (int64_t i = 0; i < count; i++) {
        double update = activate(pass, 0, gate_sum(pass, UPDATE, i));
        pass->next[0][i] = (1 - update) * activate(pass, 1, gate_sum(pass, CANDIDATE, i)) + update * pass->state[0][i];
    }
    return true;
}

static double peeping_gate(const Pass *pass, int gate, int64_t i, double cell) {
    const double *peepholes = in_reals(pass->call, PEEPHOLES);
    double seen = peepholes ? cell * peepholes[(3 * pass->direction + gate) * pass->hidden + i % pass->hidden] : 0;
    return activate(pass, 0, gate_sum(pass, gate, i) + seen);
}

static bool step_lstm(const Pass *pass) {
    enum { INPUT, OUTPUT, FORGET, CANDIDATE };
    bool coupled = op_int(pass->call, "input_forget", 0);
    const Activation *last = &pass->activations[2]; /* the cell's state is no gate, so `clip` leaves it alone */
    if (!recur(pass, pass->state[0], 0, 4)) return false;
    for (int64_t i = 0; i < pass->batch * pass->hidden; i++) {
        double before = pass->state[1][i], input = peeping_gate(pass, INPUT, i, before);
        double forget = coupled ? 1 - input : peeping_gate(pass, FORGET, i, before);
        double cell = pass->next[1][i] = forget * before + input * activate(pass, 1, gate_sum(pass, CANDIDATE, i));
        pass->next[0][i] = peeping_gate(pass, OUTPUT, i, cell) * last->function(cell, last->alpha, last->beta);
    }
    return true;
}

static int64_t length_of(const Pass *pass, int64_t sample) {
    return op_has(pass->call, LENGTHS) ? in_ints(pass->call, LENGTHS)[sample] : pass->params->steps;
}

/* The time that a sample is at in this step, or -1 once its sequence has ended. */
static int64_t time_of(const Pass *pass, int64_t sample, int64_t step) {
    int64_t length = length_of(pass, sample);
    return step >= length ? -1 : pass->direction || pass->params->direction == REVERSE ? length - 1 - step : step;
}

static void copy_row(double *to, int64_t to_row, const double *from, int64_t from_row, int64_t width) {
    if (to && from) memcpy(to + to_row * width, from + from_row * width, (size_t)width * sizeof *to);
}

static bool run_step(const Pass *pass, const Cell *cell, int64_t step) {
    const Recurrent *params = pass->params;
    int64_t directions = op_in(pass->call, W)->dims[0];
    for (int64_t sample = 0; sample < pass->batch; sample++) {
        int64_t time = time_of(pass, sample, step);
        int64_t row = params->batch_first ? sample * params->steps + time : time * pass->batch + sample;
        if (time >= 0) copy_row(pass->gates, sample, pass->inputs, row, pass->width);
    }
    if (!cell->step(pass)) return false;
    for (int64_t sample = 0; sample < pass->batch; sample++) {
        int64_t time = time_of(pass, sample, step);
        if (time < 0) continue;
        for (int i = 0; i < cell->states; i++) copy_row(pass->state[i], sample, pass->next[i], sample, pass->hidden);
        int64_t row = params->batch_first ? (sample * params->steps + time) * directions + pass->direction
                                          : (time * directions + pass->direction) * pass->batch + sample;
        copy_row(out_reals(pass->call, 0), row, pass->next[0], sample, pass->hidden);
    }
    return keep_going(pass->call->error);
}

static int64_t state_row(const Pass *pass, int64_t sample) {
    int64_t directions = op_in(pass->call, W)->dims[0];
    return pass->params->batch_first ? sample * directions + pass->direction : pass->direction * pass->batch + sample;
}

/* An empty sequence leaves zeros as its last state, as in onnxruntime. */
static bool run_pass(const Pass *pass, const Cell *cell) {
    OpCall *call = pass->call;
    for (int i = 0; i < cell->states; i++) {
        memset(pass->state[i], 0, (size_t)(pass->batch * pass->hidden) * sizeof(double));
        for (int64_t sample = 0; sample < pass->batch; sample++)
            if (length_of(pass, sample))
                copy_row(pass->state[i], sample, in_reals(call, INITIAL_H + i), state_row(pass, sample), pass->hidden);
    }
    if (!project(pass, W, in_reals(call, X), pass->params->steps * pass->batch, 0, pass->width, pass->inputs))
        return false;
    for (int64_t step = 0; step < pass->params->steps; step++)
        if (!run_step(pass, cell, step)) return false;
    for (int i = 0; i < cell->states; i++)
        for (int64_t sample = 0; sample < pass->batch; sample++)
            copy_row(out_reals(call, 1 + i), state_row(pass, sample), pass->state[i], sample, pass->hidden);
    return true;
}

static bool run_recurrent(OpCall *call) {
    const Cell *cell = call->def->data;
    Recurrent *params = call->params;
    Pass pass = {call, params, .batch = params->batch, .hidden = params->hidden, .width = cell->gates * params->hidden};
    if (!pass.batch || !pass.hidden) return true;
    params->weights[0] = weights_of(call, W);
    params->weights[1] = weights_of(call, R);
    if (!params->weights[0] || !params->weights[1]) return false;
    const Tensor *inputs = op_temporary(call, DT_DOUBLE, SIZES(params->steps, pass.batch, pass.width));
    double **buffers[] = {&pass.gates, &pass.recurrence, &pass.state[0], &pass.state[1], &pass.next[0], &pass.next[1]};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        if (!inputs || !(*buffers[i] = op_scratch(call, (size_t)pass.batch, (size_t)pass.width * sizeof(double))))
            return false;
    pass.inputs = inputs->data;
    for (int64_t sample = 0; sample < pass.batch; sample++)
        if (length_of(&pass, sample) < 0 || length_of(&pass, sample) > params->steps)
            return op_fail_input(call, LENGTHS, "holds %" PRId64 ", but must be from 0 to %" PRId64,
                                 length_of(&pass, sample), params->steps);
    if (op_out(call, 0)) memset(op_out(call, 0)->data, 0, tensor_bytes(op_out(call, 0)));
    for (; pass.direction < op_in(call, W)->dims[0]; pass.direction++) {
        pass.activations = params->activations[pass.direction];
        if (!run_pass(&pass, cell)) return false;
    }
    return true;
}

static double recurrent_arithmetic(const OpCall *call) {
    const Recurrent *params = call->params;
    return 2 * (double)params->steps * (double)params->batch * ((double)op_count(call, W) + (double)op_count(call, R));
}

/* With its usual activations, each H lies between -1, 1 and the H before it. */
static void range_recurrent(RangeCall *rule) {
    OpCall *call = rule->call;
    bool has_own_activations = attrs_find(call->attrs, call->attr_count, "activations");
    if (has_own_activations) return;
    Range all = range_point(0);
    for (size_t port = 0; port <= PEEPHOLES; port++)
        if (port != LENGTHS) all = range_union(all, range_in(rule, port));
    DType dtype = range_dtype_in(rule, X);
    Range h = range_union(range_between(-1, 1), range_in(rule, INITIAL_H));
    h = range_loosened(h, 64 * range_slack(dtype), 0);
    Range width = range_add(range_of_dim(rule, W, 2), range_of_dim(rule, R, 2));
    Range gates = range_sum(range_square(range_union(all, h)), range_add(width, range_point(4)), dtype);
    h.nan |= !range_is_finite(range_stored(gates, dtype));
    for (size_t port = 0; port < 2; port++) range_out(rule, port, h);
    double steps = range_of_count(rule, ((Recurrent *)call->params)->steps).high;
    Range c = range_between(-2 * steps, 2 * steps);
    c = range_add(c, range_union(range_in(rule, INITIAL_C), range_point(0)));
    c.nan |= h.nan;
    range_out(rule, 2, range_loosened(c, range_slack(dtype), 0));
}

#define RECURRENT(...)                                                                                                 \
    CLASS_LINEAR, OP_WIDE, shape_recurrent, run_recurrent, sizeof(Recurrent), &(const Cell){__VA_ARGS__},              \
        recurrent_arithmetic

static const OpDef ops[] = {
    {"RNN", "A plain recurrent layer.",
     "versions 7 14 22; in X:T, W:T, R:T, B?:T, sequence_lens?:T1, initial_h?:T; out Y?:T, Y_h?:T; attr "
     "activation_alpha?:floats, activation_beta?:floats, activations:strings(" ACTIVATION_NAMES
     ")=[\"Tanh\",\"Tanh\"], clip?:float, "
     "direction:string(forward reverse bidirectional)=\"forward\", hidden_size?:int, layout:int=0@14; T = floats, "
     "bfloat16@22; T1 = int32;"
     "is spare_outputs; role W:weight, R:weight, B:bias, sequence_lens:count, initial_h:state;",
     RECURRENT(1, 1, 1, {"Tanh"}, step_rnn), .range = range_recurrent},
    {"GRU", "A layer of gated recurrent units.",
     "versions 7 14 22; in X:T, W:T, R:T, B?:T, sequence_lens?:T1, initial_h?:T; out Y?:T, Y_h?:T; attr "
     "activation_alpha?:floats, activation_beta?:floats, activations?:strings(" ACTIVATION_NAMES "), clip?:float, "
     "direction:string(forward reverse bidirectional)=\"forward\", hidden_size?:int, layout:int=0@14, "
     "linear_before_reset:int=0; T = floats, "
     "bfloat16@22; T1 = int32;"
     "is spare_outputs; role W:weight, R:weight, B:bias, sequence_lens:count, initial_h:state;",
     RECURRENT(3, 1, 2, {"Sigmoid", "Tanh"}, step_gru), .range = range_recurrent},
    {"LSTM", "A layer of long short-term memory.",
     "versions 7 14 22; in X:T, W:T, R:T, B?:T, sequence_lens?:T1, initial_h?:T, initial_c?:T, P?:T; out Y?:T, "
     "Y_h?:T, Y_c?:T; attr activation_alpha?:floats, activation_beta?:floats, activations?:strings(" ACTIVATION_NAMES
     "), clip?:float, "
     "direction:string(forward reverse bidirectional)=\"forward\", hidden_size?:int, input_forget:int=0, "
     "layout:int=0@14; T = floats, bfloat16@22; "
     "T1 = int32;"
     "is spare_outputs; role W:weight, R:weight, B:bias, sequence_lens:count, initial_h:state, initial_c:state;",
     RECURRENT(4, 2, 3, {"Sigmoid", "Tanh", "Tanh"}, step_lstm), .range = range_recurrent},
};
OP_FAMILY(recurrent, "", ops);

static const OpDef microsoft_ops[] = {
    {"DynamicQuantizeLSTM", "LSTM with quantized weights, which quantizes what it multiplies them by.",
     "versions 1; in X:T, W:T2, R:T2, B?:T, sequence_lens?:T1, initial_h?:T, initial_c?:T, P?:T, W_scale:T, "
     "W_zero_point:T2, R_scale:T, R_zero_point:T2; out Y?:T, Y_h?:T, Y_c?:T; attr activation_alpha?:floats, "
     "activation_beta?:floats, activations?:strings(" ACTIVATION_NAMES
     "), clip?:float, direction:string(forward reverse bidirectional)=\"forward\", hidden_size?:int, "
     "input_forget:int=0; T = float; T1 = int32; T2 = int8, uint8;"
     "role W:weight, R:weight, B:bias, sequence_lens:count, initial_h:state, initial_c:state, W_scale:scale, "
     "W_zero_point:zero_point, R_scale:scale, R_zero_point:zero_point;",
     RECURRENT(4, 2, 3, {"Sigmoid", "Tanh", "Tanh"}, step_lstm)},
};
OP_FAMILY(microsoft_recurrent, "com.microsoft", microsoft_ops);
