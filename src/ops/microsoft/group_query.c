/* GroupQueryAttention. Its cache may have room to spare, and each sequence of the batch has its own length in it. */
#include <inttypes.h>
#include <string.h>

#include "ops/attention/rotary.h"
#include "ops/range_rule.h"

enum { QUERY, KEY, VALUE, PAST_KEY, PAST_VALUE, LAST_KEYS, TOTAL, COSINES, SINES, POSITIONS, BIAS, SINKS, KEY_SCALE };
enum { QUERY_NORM = 14 };
enum { SHOW_SCORES = 1, SHOW_PROBABILITIES };

typedef struct {
    Attention sizes; /* with the length of the cache */
    Size total;      /* the most keys that any sequence has */
} Grouped;

static bool take_heads(OpCall *call, Attention *sizes) {
    int64_t heads, shared;
    if (!op_int_from(call, "num_heads", 0, 1, &heads) || !op_int_from(call, "kv_num_heads", 0, 1, &shared))
        return false;
    for (size_t port = QUERY; port <= VALUE; port++)
        if (!op_expect_rank(call, port, 3, 3) || !op_expect_dim(call, port, 1, op_dim(call, QUERY, 1))) return false;
    if (op_has(call, KEY) != op_has(call, VALUE)) return op_fail(call, "needs both its key and its value, or neither");
    if (op_has(call, KEY))
        return heads_of_columns(call, QUERY, op_dim(call, QUERY, 2), "num_heads", &sizes->query) &&
               heads_of_columns(call, KEY, op_dim(call, KEY, 2), "kv_num_heads", &sizes->key) &&
               heads_of_columns(call, VALUE, op_dim(call, VALUE, 2), "kv_num_heads", &sizes->value);
    Size depth = size_floor_div(op_dim(call, QUERY, 2), heads + 2 * shared);
    sizes->query = sizes->key = (Heads){op_dim(call, QUERY, 0), heads, op_dim(call, QUERY, 1), depth};
    sizes->key.heads = shared;
    sizes->value = sizes->key;
    return op_expect_dim(call, QUERY, 2, size_mul(depth, heads + 2 * shared));
}

static bool check_rotation(OpCall *call, Heads q) {
    Size pairs = op_dim(call, COSINES, 1);
    if (!op_int(call, "do_rotary", 0)) return true;
    if (!op_has(call, COSINES) || !op_has(call, SINES)) return op_fail(call, "do_rotary needs cos_cache and sin_cache");
    if (size_surely_at_most(size_add(q.depth, 1), size_mul(2, pairs)))
        return op_fail_input(call, COSINES, "has %s columns, but a head of %s has only half as many pairs",
                             size_text(pairs).text, size_text(q.depth).text);
    return op_expect_rank(call, COSINES, 2, 2) &&
           op_expect_shape(call, SINES, SIZES(op_dim(call, COSINES, 0), pairs)) &&
           op_expect_fits(call, POSITIONS, SIZES(q.batch, q.length));
}

static bool shape_grouped(OpCall *call) {
    Grouped *params = call->params;
    Attention *sizes = &params->sizes;
    DType cached = op_dtype(call, PAST_KEY);
    if (!op_refuse(call, op_has(call, KEY_SCALE) || (cached && !dtype_is_float(cached)), "a quantized cache") ||
        !op_refuse(call, op_int(call, "sliding_window_cache", 0), "sliding_window_cache") || !take_heads(call, sizes) ||
        !attention_check(call) || !attention_check_past(call, PAST_KEY) ||
        !op_size_from(call, TOTAL, 0, 1, &params->total))
        return false;
    Heads q = sizes->query;
    Size room = op_has(call, PAST_KEY) ? op_dim(call, PAST_KEY, 2) : 0;
    sizes->key.length = sizes->value.length = size_max(params->total, room);
    if (!op_has(call, PAST_KEY)) call->out[1].type.dtype = call->out[2].type.dtype = op_dtype(call, QUERY);
    return op_expect_count(call, LAST_KEYS, q.batch) && check_rotation(call, q) &&
           op_expect_fits(call, BIAS, SIZES(q.batch, q.heads, q.length, op_dim(call, BIAS, -1))) &&
           op_expect_shape(call, SINKS, SIZES(q.heads)) && attention_set_result(call, true) &&
           attention_set_extras(call) && op_set_shape(call, 3, SIZES(q.batch, q.heads, q.length, params->total));
}

/* In the first call there is no past, whatever the cache holds, and shorter sequences are padded. */
static bool is_prompt(const Grouped *params) {
    return params->total == params->sizes.query.length;
}

static int64_t past_of(const OpCall *call, int64_t batch) {
    const Grouped *params = call->params;
    return is_prompt(params) ? 0 : in_ints(call, LAST_KEYS)[batch] + 1 - params->sizes.query.length;
}

static bool check_lengths(OpCall *call) {
    const Grouped *params = call->params;
    int64_t recent = params->sizes.query.length, room = op_has(call, PAST_KEY) ? op_dim(call, PAST_KEY, 2) : 0;
    int64_t least = is_prompt(params) ? 0 : recent - 1, most = MIN(params->total, room + recent) - 1;
    for (int64_t batch = 0; batch < params->sizes.query.batch; batch++) {
        int64_t last = in_ints(call, LAST_KEYS)[batch];
        if (last < least || last > most)
            return op_fail_input(call, LAST_KEYS, "holds %" PRId64 ", but must be from %" PRId64 " to %" PRId64, last,
                                 least, most);
        if (op_has(call, BIAS) && op_dim(call, BIAS, -1) <= last) return op_expect_dim(call, BIAS, -1, params->total);
    }
    return true;
}

static const Tensor *rotated(OpCall *call, const Tensor *heads) {
    if (!heads || !op_int(call, "do_rotary", 0)) return heads;
    int64_t batches = heads->dims[0], length = heads->dims[2];
    const Tensor *given = op_stretched(call, op_in_as(call, POSITIONS, DT_INT64), SIZES(batches, length));
    int64_t *positions = given ? op_scratch(call, given->count, sizeof *positions) : NULL;
    if (!positions) return NULL;
    for (int64_t i = 0; i < batches * length; i++) {
        uint64_t start = is_prompt(call->params) ? (uint64_t)tensor_int(given, 0) : (uint64_t)past_of(call, i / length);
        bool listed = op_has(call, POSITIONS) && !is_prompt(call->params);
        positions[i] = listed ? tensor_int(given, (size_t)i) : (int64_t)(start + (uint64_t)(i % length));
    }
    Rotation rotation = {COSINES, op_dim(call, COSINES, 1), op_int(call, "rotary_interleaved", 0), positions};
    return heads_rotate(call, heads, &rotation);
}

static const Tensor *recent_heads(OpCall *call, size_t port) {
    const Attention *sizes = call->params;
    Heads heads = port == QUERY ? sizes->query : port == KEY ? sizes->key : sizes->value;
    if (op_has(call, KEY)) return heads_split(call, op_in(call, port), heads);
    int64_t before = port == QUERY ? 0 : sizes->query.heads + (port == VALUE ? sizes->key.heads : 0);
    return heads_split(call, op_columns(call, op_in(call, QUERY), before * heads.depth, heads.heads * heads.depth),
                       heads);
}

/* Each sequence's past, then its recent keys or values, then zeros. */
static const Tensor *cache_of(OpCall *call, size_t past_port, const Tensor *recent) {
    if (!recent) return NULL;
    const int64_t *dims = recent->dims;
    int64_t room = ((const Attention *)call->params)->key.length, depth = dims[3];
    Tensor *cache = op_temporary(call, DT_DOUBLE, SIZES(dims[0], dims[1], room, depth));
    for (int64_t head = 0; cache && cache->count && head < dims[0] * dims[1]; head++) {
        int64_t past = past_of(call, head / dims[1]) * depth;
        double *to = (double *)cache->data + head * room * depth;
        if (past)
            memcpy(to, in_reals(call, past_port) + head * op_dim(call, past_port, 2) * depth,
                   (size_t)past * sizeof *to);
        memcpy(to + past, (const double *)recent->data + head * dims[2] * depth,
               (size_t)(dims[2] * depth) * sizeof *to);
    }
    return cache;
}

static void mask_row(OpCall *call, const ScoreRow *row) {
    const Tensor *bias = op_in(call, BIAS);
    int64_t keys = in_ints(call, LAST_KEYS)[row->batch] + 1, end = past_of(call, row->batch) + row->query + 1;
    int64_t window = op_int(call, "local_window_size", -1);
    if (end > keys) op_undefined(call, "a query lies in the padding of its sequence");
    if (bias) {
        Strides from = strides_broadcast(bias->rank, bias->dims, 4);
        const double *terms =
            in_reals(call, BIAS) + row->batch * from.of[0] + row->head * from.of[1] + row->query * from.of[2];
        for (int64_t key = 0; key < keys; key++) row->scores[key] += terms[key * from.of[3]];
    }
    score_row_keep(row, window < 0 ? 0 : MIN(end, keys) - window, op_int(call, "causal", 1) ? MIN(end, keys) : keys);
}

/* A sink is one more score in the denominator, which no value answers to. */
static void softmax_with_sink(const ScoreRow *row, double sink) {
    double most = sink;
    for (int64_t key = 0; key < row->keys; key++) most = MAX(most, row->scores[key]);
    double sum = exp(sink - most);
    for (int64_t key = 0; key < row->keys; key++) sum += row->scores[key] = exp(row->scores[key] - most);
    for (int64_t key = 0; key < row->keys; key++) row->scores[key] /= sum;
}

/* Hidden keys show as 0. */
static bool show(OpCall *call, int stage, const Tensor *scores) {
    Tensor *shown = op_out(call, 3);
    if (!shown || op_int(call, "qk_output", 0) != stage) return true;
    if (!op_store(call, 3, op_columns(call, scores, 0, shown->dims[3]))) return false;
    for (size_t i = 0; i < shown->count; i++)
        if (out_reals(call, 3)[i] == -INFINITY) out_reals(call, 3)[i] = 0;
    return true;
}

static bool run_grouped(OpCall *call) {
    if (!op_refuse(call, op_has(call, QUERY_NORM), "q_norm_weight") || !check_lengths(call)) return false;
    const Tensor *key = cache_of(call, PAST_KEY, rotated(call, recent_heads(call, KEY)));
    const Tensor *value = cache_of(call, PAST_VALUE, recent_heads(call, VALUE));
    Tensor *scores = scores_of(call, rotated(call, recent_heads(call, QUERY)), key, op_float(call, "scale", 0));
    if (!scores || !op_store(call, 1, key) || !op_store(call, 2, value)) return false;
    if (op_out(call, 3)) memset(out_reals(call, 3), 0, tensor_bytes(op_out(call, 3)));
    scores_cap(scores, op_float(call, "softcap", 0));
    for (ScoreRow row = {scores}; score_row_next(&row);) mask_row(call, &row);
    if (!show(call, SHOW_SCORES, scores)) return false;
    double plain_sink = op_int(call, "smooth_softmax", 0) == 1 ? 0 : -INFINITY;
    for (ScoreRow row = {scores}; score_row_next(&row);)
        softmax_with_sink(&row, op_has(call, SINKS) ? in_reals(call, SINKS)[row.head] : plain_sink);
    return show(call, SHOW_PROBABILITIES, scores) && scores_weigh(call, scores, value);
}

static void range_grouped(RangeCall *rule) {
    OpCall *call = rule->call;
    for (size_t port = KEY_SCALE; port < call->input_count; port++)
        if (op_has(call, port)) return;
    Range query = range_in(rule, QUERY), key = op_has(call, KEY) ? range_in(rule, KEY) : query;
    Range value = range_union(op_has(call, VALUE) ? range_in(rule, VALUE) : query, range_in(rule, PAST_VALUE));
    if (op_int(call, "do_rotary", 0)) {
        query = rotation_range(query, range_in(rule, COSINES), range_in(rule, SINES), range_dtype_in(rule, 0));
        key = rotation_range(key, range_in(rule, COSINES), range_in(rule, SINES), range_dtype_in(rule, 0));
    }
    key = range_union(key, range_in(rule, PAST_KEY));
    attention_range(rule, query, key, value, range_union(range_in(rule, BIAS), range_in(rule, SINKS)));
    range_out(rule, 1, range_union(key, range_point(0)));
    range_out(rule, 2, range_union(value, range_point(0)));
}

static const OpDef ops[] = {
    {"GroupQueryAttention", "Causal attention with shared heads, rotary embedding and a cache of keys and values.",
     "versions 1; in query:T, key?:T, value?:T, past_key?:T_CACHE, past_value?:T_CACHE, seqlens_k:M, "
     "total_sequence_length:M, cos_cache?:T, sin_cache?:T, position_ids?:int64, attention_bias?:T, head_sink?:T, "
     "k_scale?:float, v_scale?:float, q_norm_weight?:T, k_norm_weight?:T; out output:T, "
     "present_key?:T_CACHE, present_value?:T_CACHE, output_qk?:T; attr causal:int=1, do_rotary?:int, "
     "k_quant_type:string=\"NONE\", kv_cache_bit_width?:int, kv_num_heads:int, local_window_size:int=-1, "
     "num_heads:int, qk_norm_epsilon:float=1e-06, qk_output:int=0, rotary_interleaved?:int, scale?:float, "
     "sliding_window_cache:int=0, smooth_softmax:int=-1, softcap?:float, v_quant_type:string=\"NONE\"; T = bfloat16, "
     "float, float16; T_CACHE = bfloat16, float, float16, float8e4m3fn, int8, uint8; M = int32;"
     "is softmax; role seqlens_k:count, total_sequence_length:count, position_ids:index(cos_cache,0), "
     "attention_bias:mask, k_scale:scale, v_scale:scale;",
     CLASS_LINEAR, OP_WIDE, shape_grouped, run_grouped, sizeof(Grouped), NULL, attention_arithmetic,
     .range = range_grouped},
};
OP_FAMILY(microsoft_group_query, "com.microsoft", ops);
