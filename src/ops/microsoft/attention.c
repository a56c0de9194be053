/* onnxruntime's Attention, QAttention and MultiHeadAttention, which share their masks. */
#include "ops/attention/heads.h"
#include "ops/linear.h"
#include "ops/math/binary.h"
#include "ops/pieces.h"
#include "ops/range_rule.h"

#define NO_PORT SIZE_MAX

/* ---- Masks ---- */

/* A mask is the end of each sequence, then perhaps its start; or a flag for each key, or for each query and key. */
static bool check_mask(OpCall *call, size_t port) {
    const Attention *sizes = call->params;
    Size batch = sizes->query.batch, keys = sizes->key.length, count = op_dim(call, port, 0);
    if (op_rank(call, port) == 2) return op_expect_fits(call, port, SIZES(batch, keys));
    if (op_rank(call, port) == 3) return op_expect_shape(call, port, SIZES(batch, sizes->query.length, keys));
    if (op_rank(call, port) != 1) return op_expect_rank(call, port, 1, 4);
    return !size_surely_differ(count, size_mul(2, batch)) ||
           !size_surely_differ(count, size_add(size_mul(3, batch), 2)) || op_expect_dim(call, port, 0, batch);
}

static bool is_masked(const Tensor *mask, const ScoreRow *row, int64_t key) {
    const int64_t *items = mask->data;
    int64_t batches = row->tensor->dims[0];
    if (mask->rank == 1)
        return key >= items[row->batch] || (mask->dims[0] == 2 * batches && key < items[batches + row->batch]);
    if (mask->rank == 2) return mask->dims[1] > 1 && items[row->batch % mask->dims[0] * row->keys + key] <= 0;
    return items[(row->batch * mask->dims[1] + row->query) * row->keys + key] <= 0;
}

/* Whether a mask with starts hides all of the first `keys`. Their scores then lose their digits to the penalty. */
static bool starts_too_late(const Tensor *mask, const ScoreRow *row, int64_t keys) {
    int64_t batches = row->tensor->dims[0];
    if (!mask || mask->rank != 1 || mask->dims[0] != 2 * batches) return false;
    const int64_t *items = mask->data;
    return MAX(items[batches + row->batch], 0) >= MIN(items[row->batch], keys);
}

typedef struct {
    const Tensor *query, *key, *value;
    const Tensor *mask, *bias; /* NULL for none */
    int64_t past;
} Operands;

static bool attend(OpCall *call, const Operands *of, size_t scores_port) {
    if (!op_refuse(call, of->mask && of->mask->rank == 4, "a mask of rank 4")) return false;
    Tensor *scores = scores_of(call, of->query, of->key, op_float(call, "scale", 0));
    if (!scores) return false;
    scores_add(scores, of->bias);
    double penalty = op_float(call, "mask_filter_value", -10000);
    bool causal = op_int(call, "unidirectional", 0) && scores->dims[2] > 1;
    for (ScoreRow row = {scores}; score_row_next(&row);) {
        for (int64_t key = 0; of->mask && key < row.keys; key++)
            row.scores[key] += is_masked(of->mask, &row, key) ? penalty : 0;
        int64_t end = causal ? MIN(of->past + row.query + 1, row.keys) : row.keys;
        if (starts_too_late(of->mask, &row, end)) op_undefined(call, "a query sees only the padding of its sequence");
        score_row_keep(&row, 0, end);
    }
    return op_store(call, scores_port, scores) && scores_softmax(call, scores) && scores_weigh(call, scores, of->value);
}

/* ---- Attention and QAttention, which project one input to queries, keys and values ---- */

typedef struct {
    size_t mask, past, bias;
    const Tensor *(*project)(OpCall *call);
} Projecting;

static bool take_projected_heads(OpCall *call) {
    Attention *sizes = call->params;
    Heads *heads[] = {&sizes->query, &sizes->key, &sizes->value};
    OpInts widths = op_ints(call, NO_PORT, "qkv_hidden_sizes");
    if (widths.count && (widths.count != 3 || widths.items[0] < 0 || widths.items[1] < 0 || widths.items[2] < 0))
        return op_fail(call, "attribute qkv_hidden_sizes must hold three sizes");
    Size total = 0;
    for (int i = 0; i < 3; i++) {
        Size width = widths.count ? widths.items[i] : size_floor_div(op_dim(call, 1, 1), 3);
        if (!heads_of_columns(call, 0, width, "num_heads", heads[i])) return false;
        total = size_add(total, width);
    }
    return op_expect_rank(call, 0, 3, 3) && op_expect_shape(call, 1, SIZES(op_dim(call, 0, 2), total)) &&
           op_expect_shape(call, 2, SIZES(total)) && attention_check(call);
}

static bool shape_projecting(OpCall *call) {
    const Projecting *ports = call->def->data;
    Attention *sizes = call->params;
    Heads *k = &sizes->key;
    if (!op_refuse(call, op_int(call, "past_present_share_buffer", 0), "past_present_share_buffer") ||
        !take_projected_heads(call))
        return false;
    Size past = op_has(call, ports->past) ? op_dim(call, ports->past, 3) : 0;
    k->length = sizes->value.length = size_add(past, k->length);
    if ((op_has(call, ports->past) || call->out[1].present) && size_surely_differ(k->depth, sizes->value.depth))
        return op_fail(call, "keeps past keys and values in one tensor, so their head sizes must be the same");
    return op_expect_shape(call, ports->past, SIZES(2, k->batch, k->heads, past, k->depth)) &&
           check_mask(call, ports->mask) && attention_check_bias(call, ports->bias) &&
           attention_set_result(call, true) && op_set_shape(call, 1, SIZES(2, k->batch, k->heads, k->length, k->depth));
}

static Tensor *product_of(OpCall *call, const Tensor *x, const Tensor *weights) {
    Tensor *y = x && weights ? op_temporary(call, DT_DOUBLE, SIZES(x->dims[0], x->dims[1], weights->dims[1])) : NULL;
    return y && matmul_tensors(x, weights, y, call->error) ? y : NULL;
}

static const Tensor *with_input(OpCall *call, const Binary *op, const Tensor *x, size_t port) {
    if (!x || !op_has(call, port)) return x;
    const Tensor *other = op_in_as(call, port, DT_DOUBLE);
    if (other) other = op_reshaped(call, other, SIZES((int64_t)other->count));
    Tensor *y = other ? op_temporary(call, DT_DOUBLE, x->rank, x->dims) : NULL;
    if (y) binary_apply(op, DT_DOUBLE, y, x, other, y);
    return y;
}

static const Tensor *project_reals(OpCall *call) {
    return product_of(call, op_in(call, 0), op_in(call, 1));
}

enum { INPUT_SCALE = 3, WEIGHT_SCALE, INPUT_ZERO_POINT = 6, WEIGHT_ZERO_POINT };

static bool shape_quantized(OpCall *call) {
    Size columns = op_dim(call, 1, 1);
    return op_expect_count(call, INPUT_SCALE, 1) && op_expect_count(call, INPUT_ZERO_POINT, 1) &&
           op_expect_fits(call, WEIGHT_SCALE, SIZES(columns)) &&
           op_expect_fits(call, WEIGHT_ZERO_POINT, SIZES(columns)) && shape_projecting(call);
}

static const Tensor *project_quantized(OpCall *call) {
    const Tensor *sums =
        product_of(call, with_input(call, &binary_subtract, op_in_as(call, 0, DT_DOUBLE), INPUT_ZERO_POINT),
                   with_input(call, &binary_subtract, op_in_as(call, 1, DT_DOUBLE), WEIGHT_ZERO_POINT));
    return with_input(call, &binary_multiply, with_input(call, &binary_multiply, sums, INPUT_SCALE), WEIGHT_SCALE);
}

static bool run_projecting(OpCall *call) {
    const Projecting *ports = call->def->data;
    const Attention *sizes = call->params;
    if (!op_refuse(call, op_int(call, "do_rotary", 0), "do_rotary")) return false;
    const Tensor *all = with_input(call, &binary_add, ports->project(call), 2), *past = op_in(call, ports->past),
                 *parts[3];
    int64_t start = 0;
    for (int i = 0; i < 3; i++) {
        Heads heads = i == 2 ? sizes->value : sizes->query;
        const Tensor *before = i && past ? op_keep(call, tensor_piece(past, 0, i - 1, 1, true, call->error)) : NULL;
        parts[i] = heads_append(call, before,
                                heads_split(call, op_columns(call, all, start, heads.heads * heads.depth), heads));
        if (!parts[i] || (i && past && !before)) return false;
        start += heads.heads * heads.depth;
    }
    Datum present[] = {{DATUM_TENSOR, (Tensor *)parts[1]}, {DATUM_TENSOR, (Tensor *)parts[2]}};
    if (op_out(call, 1) && !op_store(call, 1, op_keep(call, tensors_join(present, 2, 0, true, call->error))))
        return false;
    Operands operands = {
        parts[0], parts[1], parts[2], op_in(call, ports->mask), op_in(call, ports->bias), past ? past->dims[3] : 0};
    return attend(call, &operands, NO_PORT);
}

static double projecting_arithmetic(const OpCall *call) {
    return attention_arithmetic(call) + 2 * (double)op_count(call, 0) * (double)op_dim(call, 1, 1);
}

/* ---- MultiHeadAttention ---- */

enum { QUERY, KEY, VALUE, PROJECTION_BIAS, MASK, SCORE_BIAS, PAST_KEY, PAST_VALUE, PAST_LENGTH, CACHE_INDIRECTION };

static Size width_of(Heads heads) {
    return size_mul(heads.heads, heads.depth);
}

static bool shape_multi_head(OpCall *call) {
    Attention *sizes = call->params;
    if (!op_refuse(call, !op_has(call, KEY) || !op_has(call, VALUE), "queries, keys and values packed in one input") ||
        !op_refuse(call, op_has(call, PAST_LENGTH) || op_has(call, CACHE_INDIRECTION),
                   "a cache that is shared in place") ||
        !op_expect_rank(call, QUERY, 3, 3) ||
        !heads_of_columns(call, QUERY, op_dim(call, QUERY, 2), "num_heads", &sizes->query) ||
        !heads_of(call, KEY, "num_heads", &sizes->key) || !heads_of(call, VALUE, "num_heads", &sizes->value) ||
        !attention_check(call) || !attention_check_past(call, PAST_KEY))
        return false;
    if (op_has(call, PAST_KEY))
        sizes->key.length = sizes->value.length = size_add(op_dim(call, PAST_KEY, 2), sizes->key.length);
    Size total = size_add(size_add(width_of(sizes->query), width_of(sizes->key)), width_of(sizes->value));
    call->out[3].type.dtype = op_dtype(call, QUERY);
    return op_expect_shape(call, PROJECTION_BIAS, SIZES(total)) && check_mask(call, MASK) &&
           attention_check_bias(call, SCORE_BIAS) && attention_set_result(call, true) && attention_set_extras(call);
}

/* Keys and values that come as heads are from a cache, and have had their bias. */
static const Tensor *biased_heads(OpCall *call, size_t port, Heads heads, int64_t start) {
    const Tensor *x = op_in(call, port);
    if (x->rank == 4 || !op_has(call, PROJECTION_BIAS)) return heads_split(call, x, heads);
    const Tensor *bias = op_columns(call, op_in(call, PROJECTION_BIAS), start, x->dims[2]);
    Tensor *y = bias ? op_temporary(call, DT_DOUBLE, x->rank, x->dims) : NULL;
    if (y) binary_apply(&binary_add, DT_DOUBLE, y, x, bias, y);
    return heads_split(call, y, heads);
}

static bool run_multi_head(OpCall *call) {
    const Attention *sizes = call->params;
    int64_t keys_at = width_of(sizes->query), values_at = keys_at + width_of(sizes->key);
    Operands operands = {
        biased_heads(call, QUERY, sizes->query, 0),
        heads_append(call, op_in(call, PAST_KEY), biased_heads(call, KEY, sizes->key, keys_at)),
        heads_append(call, op_in(call, PAST_VALUE), biased_heads(call, VALUE, sizes->value, values_at)),
        op_in(call, MASK),
        op_in(call, SCORE_BIAS),
        op_has(call, PAST_KEY) ? op_dim(call, PAST_KEY, 2) : 0};
    return op_store(call, 1, operands.key) && op_store(call, 2, operands.value) && attend(call, &operands, 3);
}

/* ---- Ranges ---- */

/* A mask of integers adds `mask_filter_value`. */
static Range range_of_masks(RangeCall *rule, size_t bias) {
    Range filter = range_point(op_float(rule->call, "mask_filter_value", -10000));
    Range added = range_add(range_in(rule, bias), range_union(filter, range_point(0)));
    return op_int(rule->call, "unidirectional", 0) && range_magnitude(added) > 1e30 ? range_point(-INFINITY) : added;
}

static void range_projecting(RangeCall *rule) {
    const Projecting *ports = rule->call->def->data;
    if (op_int(rule->call, "do_rotary", 0)) return;
    Contraction product = {0, 1, range_of_dim(rule, 1, 0), .by_rows = true, .by_lanes = true, LANES_BY_LAST_AXIS};
    DType dtype = range_dtype_in(rule, 0);
    Range all = range_stored(range_add_loosely(range_contraction(rule, &product), range_in(rule, 2), dtype), dtype);
    all = range_union(all, range_in(rule, ports->past));
    attention_range(rule, all, all, all, range_of_masks(rule, ports->bias));
    range_out(rule, 1, all);
}

static void range_multi_head(RangeCall *rule) {
    DType dtype = range_dtype_in(rule, 0);
    /* Keys and values may be packed into an earlier input, and may skip the bias. */
    Range bias = range_union(range_in(rule, PROJECTION_BIAS), range_point(0));
    Range query = range_stored(range_add(range_in(rule, QUERY), bias), dtype);
    Range key = op_has(rule->call, KEY) ? range_stored(range_add(range_in(rule, KEY), bias), dtype) : query;
    Range value = op_has(rule->call, VALUE) ? range_stored(range_add(range_in(rule, VALUE), bias), dtype) : key;
    key = range_union(key, range_in(rule, PAST_KEY));
    value = range_union(value, range_in(rule, PAST_VALUE));
    attention_range(rule, query, key, value, range_of_masks(rule, SCORE_BIAS));
    range_out(rule, 1, key);
    range_out(rule, 2, value);
}

static const OpDef ops[] = {
    {"Attention", "Projects one input to queries, keys and values, and attends with several heads.",
     "versions 1; in input:T, weights:T, bias?:T, mask_index?:M, past?:T, attention_bias?:T, "
     "past_sequence_length?:M; out output:T, present?:T; attr do_rotary?:int, mask_filter_value?:float, "
     "num_heads:int, past_present_share_buffer?:int, qkv_hidden_sizes?:ints, rotary_embedding_dim?:int, "
     "scale?:float, unidirectional:int=0; T = bfloat16, float, float16; M = int32;"
     "is softmax; role weights:weight, bias:bias, mask_index:mask, attention_bias:mask, past_sequence_length:count;",
     CLASS_LINEAR, OP_WIDE, shape_projecting, run_projecting, sizeof(Attention),
     &(const Projecting){3, 4, 5, project_reals}, projecting_arithmetic, .range = range_projecting},
    {"QAttention", "com.microsoft.Attention with a quantized input and quantized weights.",
     "versions 1; in input:T1, weight:T2, bias:T3, input_scale:T3, weight_scale:T3, mask_index?:T4, "
     "input_zero_point?:T1, weight_zero_point?:T2, past?:T3; out output:T3, present?:T3; attr do_rotary?:int, "
     "mask_filter_value?:float, num_heads:int, past_present_share_buffer?:int, scale?:float, unidirectional:int=0; "
     "T1 = int8, uint8; T2 = int8, uint8; T3 = float, float16; T4 = int32;"
     "is softmax; role weight:weight, bias:bias, mask_index:mask, input_scale:scale, weight_scale:scale, "
     "input_zero_point:zero_point, weight_zero_point:zero_point;",
     CLASS_LINEAR, OP_WIDE, shape_quantized, run_projecting, sizeof(Attention),
     &(const Projecting){5, 8, NO_PORT, project_quantized}, projecting_arithmetic},
    {"MultiHeadAttention", "Attention over queries, keys and values that are projected but for their bias.",
     "versions 1; in query:T, key?:T, value?:T, bias?:T, key_padding_mask?:M, attention_bias?:T, past_key?:T, "
     "past_value?:T, past_sequence_length?:M, cache_indirection?:M; out output:T, present_key?:T, present_value?:T, "
     "qk?:QK; attr mask_filter_value?:float, num_heads:int, scale?:float, unidirectional:int=0; T = bfloat16, float, "
     "float16; QK = bfloat16, float, float16; M = int32;"
     "is softmax; role bias:bias, key_padding_mask:mask, attention_bias:mask, past_sequence_length:count, "
     "cache_indirection:position;",
     CLASS_LINEAR, OP_WIDE, shape_multi_head, run_multi_head, sizeof(Attention), NULL, attention_arithmetic,
     .range = range_multi_head},
};
OP_FAMILY(microsoft_attention, "com.microsoft", ops);
