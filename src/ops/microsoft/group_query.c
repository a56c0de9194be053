/* GroupQueryAttention. Its cache may have room to spare, and each sequence of the batch has its own length in it. */
#include <inttypes.h>
#include <string.h>

#include "ops/attention/rotary.h"
#include "ops/microsoft/cache_coding.h"
#include "ops/range_rule.h"

enum { QUERY, KEY, VALUE, PAST_KEY, PAST_VALUE, LAST_KEYS, TOTAL, COSINES, SINES, POSITIONS, BIAS, SINKS, KEY_SCALE };
enum { VALUE_SCALE = KEY_SCALE + 1, QUERY_NORM, KEY_NORM, QUERY_COUNTS };
enum { SHOW_SCORES = 1, SHOW_PROBABILITIES };

typedef struct {
    Attention sizes; /* with the length of the cache */
    Size total;      /* the most keys that any sequence has */
    int bits;        /* of a quantized cache, or 0 */
    Size window;     /* of a cache that holds only the latest keys, or 0 */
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

static bool take_cache_type(OpCall *call, Grouped *params) {
    DType cached = op_dtype(call, PAST_KEY);
    if (!op_has(call, PAST_KEY)) call->out[1].type.dtype = call->out[2].type.dtype = op_dtype(call, QUERY);
    if (!op_has(call, KEY_SCALE) && !dtype_is_integer(cached) && cached != DT_FLOAT8E4M3FN) return true;
    params->bits = cached == DT_UINT8 ? 4 : 8;
    bool known = dtype_is_integer(cached) && op_has(call, KEY_SCALE) && op_has(call, VALUE_SCALE) &&
                 op_int(call, "kv_cache_bit_width", params->bits) == params->bits;
    if (!op_refuse(call, !known, "a quantized cache other than of int8, or of 4 bits in uint8")) return false;
    Size channels = size_mul(params->sizes.key.heads, params->sizes.key.depth);
    for (size_t port = KEY_SCALE; port <= VALUE_SCALE; port++)
        if (size_surely_differ(op_count(call, port), 1) && !op_expect_count(call, port, channels)) return false;
    return true;
}

/* The cache that comes in at `port`, and the one that goes out. */
static bool shape_cache(OpCall *call, size_t port, Heads heads) {
    const Grouped *params = call->params;
    Size depth = params->bits == 4 ? size_ceil_div(heads.depth, 2) : heads.depth, room = op_dim(call, PAST_KEY, 2);
    return op_expect_shape(call, port, SIZES(heads.batch, heads.heads, room, depth)) &&
           op_set_shape(call, 1 + port - PAST_KEY,
                        SIZES(heads.batch, heads.heads, params->window ? room : heads.length, depth));
}

static bool take_caches(OpCall *call, Grouped *params) {
    Attention *sizes = &params->sizes;
    Size room = op_has(call, PAST_KEY) ? op_dim(call, PAST_KEY, 2) : 0;
    if (op_has(call, PAST_KEY) != op_has(call, PAST_VALUE)) return op_fail(call, "needs both its caches, or neither");
    if (op_int(call, "sliding_window_cache", 0)) {
        if (!op_int_from(call, "local_window_size", -1, 1, &params->window)) return false;
        if (size_surely_at_most(room, params->window - 1))
            return op_fail(call, "sliding_window_cache needs a cache of at least local_window_size");
    }
    sizes->key.length = sizes->value.length = size_max(params->total, room);
    return take_cache_type(call, params) && shape_cache(call, PAST_KEY, sizes->key) &&
           shape_cache(call, PAST_VALUE, sizes->value);
}

static bool shape_grouped(OpCall *call) {
    Grouped *params = call->params;
    if (!take_heads(call, &params->sizes) || !attention_check(call) ||
        !op_size_from(call, TOTAL, 0, 1, &params->total) || !take_caches(call, params))
        return false;
    Heads q = params->sizes.query;
    return op_expect_count(call, LAST_KEYS, q.batch) && op_expect_count(call, QUERY_COUNTS, q.batch) &&
           op_expect_count(call, QUERY_NORM, q.depth) && op_expect_count(call, KEY_NORM, q.depth) &&
           check_rotation(call, q) &&
           op_expect_fits(call, BIAS, SIZES(q.batch, q.heads, q.length, op_dim(call, BIAS, -1))) &&
           op_expect_shape(call, SINKS, SIZES(q.heads)) && attention_set_result(call, true) &&
           op_set_shape(call, 3, SIZES(q.batch, q.heads, q.length, params->total));
}

/* In the first call there is no past, whatever the cache holds, and shorter sequences are padded. */
static bool is_prompt(const OpCall *call) {
    const Grouped *params = call->params;
    return params->total == params->sizes.query.length && !op_has(call, QUERY_COUNTS);
}

/* How many of this call's tokens enter the cache. */
static int64_t recent_of(const OpCall *call, int64_t batch) {
    return op_has(call, QUERY_COUNTS) ? in_ints(call, QUERY_COUNTS)[batch] : op_dim(call, QUERY, 1);
}

static int64_t past_of(const OpCall *call, int64_t batch) {
    return is_prompt(call) ? 0 : in_ints(call, LAST_KEYS)[batch] + 1 - recent_of(call, batch);
}

/* The position that the cache starts with after this many tokens. A window drops all that it can once it is full. */
static int64_t first_cached(const OpCall *call, int64_t tokens) {
    int64_t window = ((const Grouped *)call->params)->window, room = op_dim(call, PAST_KEY, 2);
    if (!window || tokens <= room) return 0;
    int64_t dropped = room - window + 1;
    return (tokens - room + dropped - 1) / dropped * dropped;
}

static bool check_lengths(OpCall *call) {
    const Grouped *params = call->params;
    int64_t room = params->window ? params->total : op_has(call, PAST_KEY) ? op_dim(call, PAST_KEY, 2) : 0;
    for (int64_t batch = 0; batch < params->sizes.query.batch; batch++) {
        int64_t last = in_ints(call, LAST_KEYS)[batch], recent = recent_of(call, batch);
        if (!op_check_index(call, QUERY_COUNTS, recent, params->sizes.query.length + 1, "counts")) return false;
        int64_t least = is_prompt(call) ? 0 : MAX(recent - 1, 0), most = MIN(params->total, room + recent) - 1;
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
        uint64_t start = is_prompt(call) ? (uint64_t)tensor_int(given, 0) : (uint64_t)past_of(call, i / length);
        bool listed = op_has(call, POSITIONS) && !is_prompt(call);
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

/* Each head over the root of its mean square, times the gains at `port`. */
static const Tensor *normalized(OpCall *call, const Tensor *heads, size_t port, const char *epsilon_attribute) {
    if (!heads || !op_has(call, port)) return heads;
    Tensor *result = op_temporary(call, DT_DOUBLE, heads->rank, heads->dims);
    double epsilon = op_float(call, epsilon_attribute, op_float(call, "qk_norm_epsilon", 0));
    size_t depth = (size_t)heads->dims[3];
    for (size_t start = 0; result && start < heads->count; start += depth) {
        const double *x = (const double *)heads->data + start;
        double squares = 0, *y = (double *)result->data + start;
        for (size_t i = 0; i < depth; i++) squares += x[i] * x[i];
        for (size_t i = 0; i < depth; i++)
            y[i] = x[i] / sqrt(squares / (double)depth + epsilon) * in_reals(call, port)[i];
    }
    return result;
}

static CacheCoding coding_of(const OpCall *call, size_t past_port) {
    const Grouped *params = call->params;
    return (CacheCoding){params->bits, op_in(call, KEY_SCALE + past_port - PAST_KEY)};
}

/* Copies `count` tokens of one head of one sequence. */
static void copy_tokens(Tensor *to, int64_t place, const Tensor *from, int64_t first, int64_t count, int64_t head) {
    int64_t depth = to->dims[3];
    if (count > 0)
        memcpy((double *)to->data + (head * to->dims[2] + place) * depth,
               (const double *)from->data + (head * from->dims[2] + first) * depth,
               (size_t)(count * depth) * sizeof(double));
}

/* Each sequence's past, then its recent keys or values as the cache would hold them, then zeros. */
static const Tensor *tokens_of(OpCall *call, size_t past_port, const Tensor *recent) {
    if (!recent) return NULL;
    const int64_t *dims = recent->dims;
    CacheCoding coding = coding_of(call, past_port);
    const Tensor *past = cache_decode(call, coding, op_in_as(call, past_port, DT_DOUBLE), dims[3]);
    recent = cache_decode(call, coding, cache_encode(call, coding, recent), dims[3]);
    int64_t length = ((const Attention *)call->params)->key.length;
    Tensor *tokens = past && recent ? op_temporary(call, DT_DOUBLE, SIZES(dims[0], dims[1], length, dims[3])) : NULL;
    for (int64_t head = 0; tokens && tokens->count && head < dims[0] * dims[1]; head++) {
        int64_t batch = head / dims[1], earlier = past_of(call, batch), first = first_cached(call, earlier);
        copy_tokens(tokens, first, past, 0, earlier - first, head);
        copy_tokens(tokens, earlier, recent, 0, recent_of(call, batch), head);
    }
    return tokens;
}

/* The rows past each sequence's tokens are zero. */
static bool store_cache(OpCall *call, size_t past_port, const Tensor *tokens) {
    const Tensor *present = op_out(call, 1 + past_port - PAST_KEY);
    if (!present) return true;
    const Tensor *stored = cache_encode(call, coding_of(call, past_port), tokens);
    Tensor *kept = stored ? op_temporary(call, DT_DOUBLE, present->rank, present->dims) : NULL;
    for (int64_t head = 0; kept && kept->count && head < kept->dims[0] * kept->dims[1]; head++) {
        int64_t batch = head / kept->dims[1], count = past_of(call, batch) + recent_of(call, batch);
        copy_tokens(kept, 0, stored, first_cached(call, count), count - first_cached(call, count), head);
    }
    return op_store(call, 1 + past_port - PAST_KEY, kept);
}

/* For a query in the padding, onnxruntime's kernel for plain calls on floats or on a quantized cache moves the window
 * on, until it holds no key. Its other kernel stops the window at the last key. */
static bool window_enters_padding(const OpCall *call) {
    return (dtype_size(op_dtype(call, QUERY)) > 2 || op_has(call, KEY_SCALE)) && op_float(call, "softcap", 0) == 0 &&
           op_int(call, "smooth_softmax", 0) != 1 && !op_has(call, SINKS) && !op_int(call, "qk_output", 0);
}

typedef struct {
    int64_t first, end;
} KeySpan;

static KeySpan keys_seen(const OpCall *call, const ScoreRow *row) {
    int64_t keys = in_ints(call, LAST_KEYS)[row->batch] + 1, end = past_of(call, row->batch) + row->query + 1;
    int64_t window = op_int(call, "local_window_size", -1);
    int64_t window_end = end > keys && !window_enters_padding(call) ? keys : end;
    return (KeySpan){window < 0 ? 0 : window_end - window, op_int(call, "causal", 1) ? MIN(end, keys) : keys};
}

static void mask_row(OpCall *call, const ScoreRow *row) {
    const Tensor *bias = op_in(call, BIAS);
    int64_t keys = in_ints(call, LAST_KEYS)[row->batch] + 1;
    if (past_of(call, row->batch) + row->query >= keys)
        op_undefined(call, "a query lies in the padding of its sequence");
    if (bias) {
        Strides from = strides_broadcast(bias->rank, bias->dims, 4);
        const double *terms =
            in_reals(call, BIAS) + row->batch * from.of[0] + row->head * from.of[1] + row->query * from.of[2];
        for (int64_t key = 0; key < keys; key++) row->scores[key] += terms[key * from.of[3]];
    }
    KeySpan seen = keys_seen(call, row);
    score_row_keep(row, seen.first, seen.end);
}

/* A sink is one more score in the denominator, which no value answers to. */
static void softmax_with_sink(const ScoreRow *row, double sink) {
    double most = sink;
    for (int64_t key = 0; key < row->keys; key++) most = MAX(most, row->scores[key]);
    double sum = exp(sink - most);
    for (int64_t key = 0; key < row->keys; key++) sum += row->scores[key] = exp(row->scores[key] - most);
    for (int64_t key = 0; key < row->keys; key++) row->scores[key] /= sum;
}

/* A query that sees no key gives zeros. */
static void softmax_row(const OpCall *call, const ScoreRow *row) {
    double plain_sink = op_int(call, "smooth_softmax", 0) == 1 ? 0 : -INFINITY;
    KeySpan seen = keys_seen(call, row);
    if (seen.first < seen.end)
        softmax_with_sink(row, op_has(call, SINKS) ? in_reals(call, SINKS)[row->head] : plain_sink);
    else
        memset(row->scores, 0, (size_t)row->keys * sizeof *row->scores);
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
    if (!check_lengths(call)) return false;
    const Tensor *query = rotated(call, normalized(call, recent_heads(call, QUERY), QUERY_NORM, "q_norm_epsilon"));
    const Tensor *key = rotated(call, normalized(call, recent_heads(call, KEY), KEY_NORM, "k_norm_epsilon"));
    key = tokens_of(call, PAST_KEY, key);
    const Tensor *value = tokens_of(call, PAST_VALUE, recent_heads(call, VALUE));
    Tensor *scores = scores_of(call, query, key, op_float(call, "scale", 0));
    if (!scores || !value || !store_cache(call, PAST_KEY, key) || !store_cache(call, PAST_VALUE, value)) return false;
    if (op_out(call, 3)) memset(out_reals(call, 3), 0, tensor_bytes(op_out(call, 3)));
    scores_cap(scores, fmax(op_float(call, "softcap", 0), 0));
    for (ScoreRow row = {scores}; score_row_next(&row);) mask_row(call, &row);
    if (!show(call, SHOW_SCORES, scores)) return false;
    for (ScoreRow row = {scores}; score_row_next(&row);) softmax_row(call, &row);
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
     "k_scale?:float, v_scale?:float, q_norm_weight?:T, k_norm_weight?:T, query_seqlens?:M; out output:T, "
     "present_key?:T_CACHE, present_value?:T_CACHE, output_qk?:T; attr causal:int=1, do_rotary?:int, "
     "k_quant_type:string(NONE PER_TENSOR PER_CHANNEL)=\"NONE\", kv_cache_bit_width?:int, kv_num_heads:int, "
     "local_window_size:int=-1, "
     "k_norm_epsilon?:float, q_norm_epsilon?:float, "
     "num_heads:int, qk_norm_epsilon:float=1e-06, qk_output:int=0, rotary_interleaved?:int, scale?:float, "
     "sliding_window_cache:int=0, smooth_softmax:int=-1, softcap?:float, v_quant_type:string(NONE PER_TENSOR "
     "PER_CHANNEL)=\"NONE\"; T = bfloat16, "
     "float, float16; T_CACHE = bfloat16, float, float16, float8e4m3fn, int8, uint8; M = int32;"
     "is softmax; role seqlens_k:count, total_sequence_length:count, position_ids:index(cos_cache,0), "
     "attention_bias:mask, k_scale:scale, v_scale:scale, query_seqlens:count;",
     CLASS_LINEAR, OP_WIDE, shape_grouped, run_grouped, sizeof(Grouped), NULL, attention_arithmetic,
     .range = range_grouped},
};
OP_FAMILY(microsoft_group_query, "com.microsoft", ops);
