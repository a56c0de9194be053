/* The layers of language models that carry a state of fixed size: LinearAttention and CausalConvWithState. */
#include <string.h>

#include "ops/attention/heads.h"
#include "ops/nn/activation.h"
#include "ops/range_rule.h"

/* ---- LinearAttention ---- */

enum { QUERY, KEY, VALUE, STATE, DECAY, BETA };
enum { RULE_GATED = 1, RULE_DELTA = 2 };

static bool check_rule_input(OpCall *call, size_t port, bool needed, Size narrow, Size wide) {
    const Attention *sizes = call->params;
    if (op_has(call, port) != needed)
        return op_fail_input(call, port, "is %s, but update_rule \"%s\" %s", needed ? "absent" : "given",
                             op_string(call, "update_rule", ""), needed ? "needs it" : "has no use for it");
    Size width = size_surely_differ(op_dim(call, port, 2), narrow) ? wide : SIZE_UNKNOWN;
    return op_expect_shape(call, port, SIZES(sizes->query.batch, sizes->query.length, width));
}

/* Either several heads of queries share a state, or with v_num_heads several states share a query and a key. */
static bool check_heads(OpCall *call, bool has_own_values) {
    Attention *sizes = call->params;
    Heads values = sizes->value;
    if (has_own_values && (sizes->query.heads != sizes->key.heads || values.heads % sizes->key.heads))
        return op_fail(call, "v_num_heads must be a multiple of kv_num_heads, and q_num_heads equal to that");
    sizes->value.heads = sizes->key.heads;
    bool ok = attention_check(call);
    sizes->value = values;
    return ok;
}

static bool take_heads(OpCall *call) {
    Attention *sizes = call->params;
    Heads *heads[] = {&sizes->query, &sizes->key, &sizes->value};
    bool has_own_values = op_int(call, "v_num_heads", 0) != 0;
    const char *counts[] = {"q_num_heads", "kv_num_heads", has_own_values ? "v_num_heads" : "kv_num_heads"};
    for (size_t port = QUERY; port <= VALUE; port++)
        if (!op_expect_rank(call, port, 3, 3) || !op_expect_dim(call, port, 1, op_dim(call, QUERY, 1)) ||
            !heads_of_columns(call, port, op_dim(call, port, 2), counts[port], heads[port]))
            return false;
    return check_heads(call, has_own_values);
}

static bool shape_linear(OpCall *call) {
    const Attention *sizes = call->params;
    int rule;
    if (!take_heads(call) || !op_choice(call, "update_rule", &rule)) return false;
    Heads q = sizes->query, v = sizes->value;
    Size rows = sizes->key.depth, state[] = {q.batch, v.heads, rows, v.depth};
    if (!op_has(call, STATE)) call->out[1].type.dtype = call->out[2].type.dtype = op_dtype(call, QUERY);
    return check_rule_input(call, DECAY, rule & RULE_GATED, v.heads, size_mul(v.heads, rows)) &&
           check_rule_input(call, BETA, rule & RULE_DELTA, 1, v.heads) && op_expect_shape(call, STATE, 4, state) &&
           op_set_shape(call, 0, SIZES(q.batch, q.length, size_mul(MAX(q.heads, v.heads), v.depth))) &&
           op_set_shape(call, 1, 4, state) && op_set_shape(call, 2, SIZES(q.batch, q.length, v.heads, rows, v.depth));
}

/* y = scale * x' S, for a state of `rows` by `columns`. */
static void read_state(const double *state, int64_t rows, int64_t columns, const double *x, double scale, double *y) {
    for (int64_t j = 0; j < columns; j++) y[j] = 0;
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++) y[j] += scale * x[i] * state[i * columns + j];
}

/* `at` counts through [batch, sequence, heads of values]. */
static void update_state(const OpCall *call, int64_t at, double *state, double *update) {
    const Attention *sizes = call->params;
    int64_t rows = sizes->key.depth, columns = sizes->value.depth, heads = sizes->value.heads;
    const double *key = in_reals(call, KEY) + at / (heads / sizes->key.heads) * rows;
    const double *value = in_reals(call, VALUE) + at * columns;
    for (int64_t i = 0; op_has(call, DECAY) && i < rows; i++) {
        double kept = exp(in_reals(call, DECAY)[op_dim(call, DECAY, 2) == heads ? at : at * rows + i]);
        for (int64_t j = 0; j < columns; j++) state[i * columns + j] *= kept;
    }
    if (op_has(call, BETA)) {
        double rate = in_reals(call, BETA)[op_dim(call, BETA, 2) == heads ? at : at / heads];
        read_state(state, rows, columns, key, 1, update);
        for (int64_t j = 0; j < columns; j++) update[j] = rate * (value[j] - update[j]);
        value = update;
    }
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++) state[i * columns + j] += key[i] * value[j];
}

static bool run_linear(OpCall *call) {
    const Attention *sizes = call->params;
    Heads k = sizes->key;
    int64_t columns = sizes->value.depth, heads = sizes->value.heads, area = k.depth * columns;
    int64_t queries_of_state = sizes->query.heads / k.heads, states_of_query = heads / k.heads;
    double scale = op_float(call, "scale", 0), *update = op_scratch(call, (size_t)columns, sizeof *update);
    if (scale == 0) scale = 1 / sqrt((double)k.depth);
    memset(out_reals(call, 1), 0, tensor_bytes(op_out(call, 1)));
    if (!update || (op_has(call, STATE) && !op_store(call, 1, op_in(call, STATE)))) return false;
    for (int64_t at = 0; at < k.batch * k.length * heads && keep_going(call->error); at++) {
        double *state = out_reals(call, 1) + (at / heads / k.length * heads + at % heads) * area;
        update_state(call, at, state, update);
        if (op_out(call, 2)) memcpy(out_reals(call, 2) + at * area, state, (size_t)area * sizeof *state);
        for (int64_t head = at * queries_of_state; head < (at + 1) * queries_of_state; head++)
            read_state(state, k.depth, columns, in_reals(call, QUERY) + head / states_of_query * k.depth, scale,
                       out_reals(call, 0) + head * columns);
    }
    return keep_going(call->error);
}

/* ---- CausalConvWithState ---- */

static bool shape_causal(OpCall *call) {
    Size channels = op_dim(call, 0, 1), taps = op_dim(call, 1, 2);
    int64_t dilation;
    if (!op_int_from(call, "dilation", 1, 1, &dilation)) return false;
    Size state[] = {op_dim(call, 0, 0), channels, size_mul(size_sub(taps, 1), dilation)};
    if (taps == 0) return op_fail_input(call, 1, "has a kernel of size 0, but needs at least one tap");
    return op_choice(call, "activation", call->params) && op_expect_rank(call, 0, 3, 3) &&
           op_expect_shape(call, 1, SIZES(channels, 1, taps)) && op_expect_shape(call, 2, SIZES(channels)) &&
           op_expect_shape(call, 3, 3, state) && op_set_shape(call, 1, 3, state) && op_shape_like_input(call);
}

static bool run_causal(OpCall *call) {
    const int64_t *dims = op_in(call, 0)->dims;
    int64_t length = dims[2], taps = op_dim(call, 1, 2), dilation = op_int(call, "dilation", 1);
    int64_t kept = (taps - 1) * dilation;
    double *line = op_scratch(call, (size_t)(kept + length), sizeof *line), *y = out_reals(call, 0);
    for (int64_t row = 0; line && row < dims[0] * dims[1] && keep_going(call->error); row++) {
        const double *weights = in_reals(call, 1) + row % dims[1] * taps;
        if (op_has(call, 3)) memcpy(line, in_reals(call, 3) + row * kept, (size_t)kept * sizeof *line);
        memcpy(line + kept, in_reals(call, 0) + row * length, (size_t)length * sizeof *line);
        for (int64_t i = 0; i < length; i++) {
            double sum = op_has(call, 2) ? in_reals(call, 2)[row % dims[1]] : 0;
            for (int64_t tap = 0; tap < taps; tap++) sum += weights[tap] * line[i + tap * dilation];
            *y++ = *(int *)call->params ? sum * sigmoid(sum) : sum;
        }
        memcpy(out_reals(call, 1) + row * kept, line + length, (size_t)kept * sizeof *line);
    }
    return line && keep_going(call->error);
}

static void range_causal(RangeCall *rule) {
    DType dtype = range_dtype_in(rule, 0);
    Range line = range_union(range_in(rule, 0), range_in(rule, 3));
    Range products = range_sum(range_multiply(line, range_in(rule, 1)), range_of_dim(rule, 1, 2), dtype);
    Range sum = range_stored(range_add_loosely(products, range_in(rule, 2), dtype), dtype);
    range_out(rule, 0, *(int *)rule->call->params ? swish_range(1, sum, dtype) : sum);
    range_out_kept(rule, 1, line);
}

static const OpDef ops[] = {
    {"LinearAttention", "Attention as a recurrence: each token updates a matrix of state, which its query then reads.",
     "versions 27 29; in query:T, key:T, value:T, past_state?:S, decay?:T, beta?:T; out output:T, present_state:S, "
     "states?:S@29; attr v_num_heads:int=0@29, "
     "chunk_size:int=64, kv_num_heads:int, q_num_heads:int, scale:float=0, update_rule:string(linear gated delta "
     "gated_delta)=\"gated_delta\"; T = "
     "bfloat16, float, float16; S = bfloat16, float, float16;",
     CLASS_LINEAR, OP_IN_DOUBLE, shape_linear, run_linear, sizeof(Attention)},
    {"CausalConvWithState", "A convolution of each channel with its own past, whose last elements it hands on.",
     "versions 27 29; in input:T, weight:T, bias?:T, past_state?:T; out output:T, present_state:T; attr "
     "activation:string(none silu swish)=\"none\", dilation:int=1@29; T = bfloat16, float, float16;"
     "role weight:weight, bias:bias;",
     CLASS_LINEAR, OP_IN_DOUBLE, shape_causal, run_causal, sizeof(int), .range = range_causal},
};
OP_FAMILY(stateful, "", ops);
