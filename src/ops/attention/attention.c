/* Scaled dot-product attention: Attention and FlexAttention. */
#include <string.h>

#include "ops/attention/heads.h"
#include "ops/body.h"
#include "ops/range_rule.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_COUNTS };
typedef enum { SHOW_PRODUCT, SHOW_CAPPED, SHOW_MASKED, SHOW_PROBABILITIES } Stage;

static bool shape_heads(OpCall *call) {
    Attention *sizes = call->params;
    int rank = MAX(op_rank(call, QUERY), MAX(op_rank(call, KEY), op_rank(call, VALUE)));
    for (size_t port = QUERY; port <= VALUE; port++)
        if (!op_expect_rank(call, port, 3, 4) || !op_expect_rank(call, port, MIN(rank, 4), rank)) return false;
    return heads_of(call, QUERY, "q_num_heads", &sizes->query) && heads_of(call, KEY, "kv_num_heads", &sizes->key) &&
           heads_of(call, VALUE, "kv_num_heads", &sizes->value) && attention_check(call) &&
           (rank == RANK_UNKNOWN || attention_set_result(call, rank == 3));
}

static bool take_precision(OpCall *call, DType otherwise, DType *precision) {
    int64_t number = op_int(call, "softmax_precision", 0);
    *precision = number ? (DType)number : otherwise;
    return !number || (number > 0 && number < DT_COUNT && dtype_is_float(*precision)) ||
           op_fail(call, "attribute softmax_precision is %lld, which is no float type", (long long)number);
}

/* A scale of 0 that is written out means what it says. */
static Tensor *scaled_scores(OpCall *call, const Tensor *query, const Tensor *key) {
    Tensor *scores = scores_of(call, query, key, op_float(call, "scale", 0));
    for (size_t i = 0; scores && op_float(call, "scale", 1) == 0 && i < scores->count; i++)
        ((double *)scores->data)[i] *= 0;
    return scores;
}

/* ---- Attention ---- */

/* A mask may be shorter than the keys, and then hides those beyond it. */
static bool check_mask(OpCall *call) {
    const Attention *sizes = call->params;
    Heads q = sizes->query;
    Size width = op_dim(call, MASK, -1), keys = sizes->key.length;
    if (call->evaluating && call->opset < 24 && op_has(call, MASK) && width != keys)
        op_undefined(call, "before opset 24, runtimes differ on a mask that is shorter than the keys");
    if (width == 1 || !size_surely_at_most(size_add(keys, 1), width)) keys = width;
    return op_expect_rank(call, MASK, 1, 4) && op_expect_fits(call, MASK, SIZES(q.batch, q.heads, q.length, keys));
}

static bool shape_attention(OpCall *call) {
    Attention *sizes = call->params;
    DType precision;
    int64_t stage = op_int(call, "qk_matmul_output_mode", 0);
    if (stage < SHOW_PRODUCT || stage > SHOW_PROBABILITIES)
        return op_fail(call, "attribute qk_matmul_output_mode is %lld, but must be from 0 to 3", (long long)stage);
    if (op_int(call, "left_window_size", -1) < -1 || op_int(call, "right_window_size", -1) < -1)
        return op_fail(call, "left_window_size and right_window_size must each be -1, for no limit, or more");
    if (!take_precision(call, DT_FLOAT, &precision) || !shape_heads(call) || !attention_check_past(call, PAST_KEY))
        return false;
    if (op_has(call, PAST_KEY))
        sizes->key.length = sizes->value.length = size_add(op_dim(call, PAST_KEY, 2), sizes->key.length);
    return check_mask(call) && op_expect_shape(call, KEY_COUNTS, SIZES(sizes->query.batch)) &&
           attention_set_extras(call);
}

/* The mask as a term to add to each score. */
static const Tensor *mask_terms(OpCall *call, int64_t keys) {
    const Tensor *mask = op_in_as(call, MASK, DT_DOUBLE);
    if (!mask) return NULL;
    Type shape = type_of_tensor(mask);
    int64_t width = shape.dims[shape.rank - 1];
    shape.dims[shape.rank - 1] = keys;
    Tensor *terms = op_temporary(call, DT_DOUBLE, shape.rank, shape.dims);
    bool is_flag = op_dtype(call, MASK) == DT_BOOL;
    for (int64_t i = 0; terms && i < (int64_t)terms->count; i++) {
        double term = i % keys < width ? ((const double *)mask->data)[i / keys * width + i % keys] : -INFINITY;
        ((double *)terms->data)[i] = !is_flag ? term : term == 1 ? 0 : -INFINITY;
    }
    return terms;
}

/* Where the query stands among the keys. In a cache of fixed size, the queries are the last of the keys that count. */
static int64_t position_of(const OpCall *call, const ScoreRow *row) {
    if (op_has(call, PAST_KEY)) return op_dim(call, PAST_KEY, 2) + row->query;
    if (!op_has(call, KEY_COUNTS)) return row->query;
    int64_t count = MAX(MIN(in_ints(call, KEY_COUNTS)[row->batch], INT32_MAX), INT32_MIN);
    return count - row->tensor->dims[2] + row->query;
}

static bool apply_masks(OpCall *call, Tensor *scores) {
    const Tensor *terms = op_has(call, MASK) ? mask_terms(call, scores->dims[3]) : NULL;
    if (op_has(call, MASK) && !terms) return false;
    scores_add(scores, terms);
    int64_t left = MIN(op_int(call, "left_window_size", -1), UINT32_MAX);
    int64_t right = op_int(call, "is_causal", 0) ? 0 : MIN(op_int(call, "right_window_size", -1), UINT32_MAX);
    for (ScoreRow row = {scores}; score_row_next(&row);) {
        int64_t position = position_of(call, &row);
        score_row_keep(&row, left < 0 ? 0 : position - left, right < 0 ? row.keys : position + right + 1);
        if (op_has(call, KEY_COUNTS)) score_row_keep(&row, 0, in_ints(call, KEY_COUNTS)[row.batch]);
    }
    return true;
}

static bool sees_no_key(const ScoreRow *row) {
    for (int64_t key = 0; key < row->keys; key++)
        if (row->scores[key] != -INFINITY) return false;
    return true;
}

/* A query that may see no key gives zeros. */
static bool softmax_of_seen(OpCall *call, Tensor *scores) {
    bool *blind = op_scratch(call, (size_t)dims_product(scores->dims, 0, 3), sizeof *blind), *next = blind;
    if (!blind) return false;
    for (ScoreRow row = {scores}; score_row_next(&row);) *next++ = sees_no_key(&row);
    if (!scores_softmax(call, scores)) return false;
    for (ScoreRow row = {scores}; score_row_next(&row);)
        if (*blind++) memset(row.scores, 0, (size_t)row.keys * sizeof *row.scores);
    return true;
}

static bool show(OpCall *call, Stage stage, const Tensor *scores) {
    return op_int(call, "qk_matmul_output_mode", 0) != stage || op_store(call, 3, scores);
}

static bool run_attention(OpCall *call) {
    const Attention *sizes = call->params;
    const Tensor *key = heads_append(call, op_in(call, PAST_KEY), heads_split(call, op_in(call, KEY), sizes->key));
    const Tensor *value =
        heads_append(call, op_in(call, PAST_VALUE), heads_split(call, op_in(call, VALUE), sizes->value));
    Tensor *scores = scaled_scores(call, heads_split(call, op_in(call, QUERY), sizes->query), key);
    if (!scores || !op_store(call, 1, key) || !op_store(call, 2, value) || !show(call, SHOW_PRODUCT, scores))
        return false;
    double cap = op_float(call, "softcap", 0);
    if (cap < 0 && call->opset < 25) op_undefined(call, "before opset 25, runtimes differ on a negative softcap");
    scores_cap(scores, cap);
    return show(call, SHOW_CAPPED, scores) && apply_masks(call, scores) && show(call, SHOW_MASKED, scores) &&
           softmax_of_seen(call, scores) && show(call, SHOW_PROBABILITIES, scores) && scores_weigh(call, scores, value);
}

/* ---- FlexAttention ---- */

typedef struct {
    Attention sizes;
    Type scores_type; /* as the subgraphs see them */
    Tensor *scores;
} Flex;

static bool check_modified(OpCall *call, const Body *body, const Type *result) {
    const Type *wanted = &((Flex *)call->params)->scores_type;
    bool fits = result->kind <= TYPE_TENSOR && (result->rank == RANK_UNKNOWN || result->rank == 4);
    for (int axis = 0; fits && axis < result->rank; axis++)
        fits = !size_surely_differ(result->dims[axis], wanted->dims[axis]);
    return (fits && (!result->dtype || dtype_is_float(result->dtype))) ||
           op_fail(call, "its %s gives %s, but must give %s", body->name, type_text(result).text,
                   type_text(wanted).text);
}

static bool infer_modifier(OpCall *call, Body *body) {
    body->types[0] = ((Flex *)call->params)->scores_type;
    return body_infer(call, body) && check_modified(call, body, &body->out[0].type);
}

static bool shape_modifier(OpCall *call, const char *name) {
    return !op_attr(call, name) ||
           (body_check(call, name, 1, 1) && (call->evaluating || with_body(call, name, infer_modifier)));
}

static bool shape_flex(OpCall *call) {
    Flex *flex = call->params;
    DType own = op_dtype(call, QUERY), precision;
    for (size_t port = QUERY; port <= VALUE; port++)
        if (!op_expect_rank(call, port, 4, 4)) return false;
    if (!shape_heads(call) || !take_precision(call, own && own != DT_DOUBLE ? DT_FLOAT : own, &precision)) return false;
    Heads q = flex->sizes.query;
    flex->scores_type = type_tensor(precision, SIZES(q.batch, q.heads, q.length, flex->sizes.key.length));
    return shape_modifier(call, "score_mod") && shape_modifier(call, "prob_mod") && attention_set_result(call, false);
}

static bool run_modifier(OpCall *call, Body *body) {
    Flex *flex = call->params;
    body_set(body, 0, datum_of_tensor(tensor_cast(flex->scores, flex->scores_type.dtype, call->error)));
    if (!body->inputs[0].tensor || !body_run(call, body, 0)) return false;
    Type type = type_of_datum(body->outputs[0]);
    if (!check_modified(call, body, &type)) return false;
    const Tensor *result = body->outputs[0].tensor;
    if (result->data != flex->scores->data)
        dtype_load_reals(result->dtype, result->data, flex->scores->data, result->count);
    return true;
}

static bool modify(OpCall *call, const char *name) {
    return !op_attr(call, name) || with_body(call, name, run_modifier);
}

static bool run_flex(OpCall *call) {
    Flex *flex = call->params;
    flex->scores = scaled_scores(call, op_in(call, QUERY), op_in(call, KEY));
    return flex->scores && modify(call, "score_mod") && scores_softmax(call, flex->scores) &&
           modify(call, "prob_mod") && scores_weigh(call, flex->scores, op_in(call, VALUE));
}

/* ---- Ranges ---- */

static void range_attention(RangeCall *rule) {
    OpCall *call = rule->call;
    Range key = range_union(range_in(rule, KEY), range_in(rule, PAST_KEY));
    Range value = range_union(range_in(rule, VALUE), range_in(rule, PAST_VALUE));
    Range bias = range_in(rule, MASK);
    /* A query that sees no key gives zeros, but NaN in runtimes from before ONNX said so. */
    bool hides = op_int(call, "left_window_size", -1) >= 0 || op_has(call, KEY_COUNTS) ||
                 op_dtype(call, MASK) == DT_BOOL || (op_has(call, MASK) && range_of_dim(rule, MASK, -1).low < 1);
    attention_range(rule, range_in(rule, QUERY), key, value, hides ? range_union(bias, range_point(-INFINITY)) : bias);
    range_out_kept(rule, 1, key);
    range_out_kept(rule, 2, value);
}

static const OpDef ops[] = {
    {"Attention",
     "Softmax(scale * Q K' + mask) V for each head, with shared heads and a cache of past keys and values.",
     "versions 23 24 25; in Q:T1, K:T1, V:T2, attn_mask?:U, past_key?:T1, past_value?:T2, nonpad_kv_seqlen?:int64@24; "
     "out Y:T1, present_key?:T1, present_value?:T2, qk_matmul_output?:T1; attr is_causal:int=0, kv_num_heads?:int, "
     "q_num_heads?:int, qk_matmul_output_mode:int=0, scale?:float, softcap:float=0, softmax_precision?:int, "
     "left_window_size:int=-1@25, right_window_size:int=-1@25; T1 = floats, bfloat16; "
     "T2 = floats, bfloat16; U = floats, integers, bfloat16, bool;"
     "is softmax; role attn_mask:mask, nonpad_kv_seqlen:count;",
     CLASS_LINEAR, OP_IN_DOUBLE, shape_attention, run_attention, sizeof(Attention), NULL, attention_arithmetic,
     .range = range_attention},
};
OP_FAMILY(attention, "", ops);

static const OpDef preview_ops[] = {
    {"FlexAttention", "Attention in which subgraphs may change the scores and the probabilities.",
     "versions 1; in Q:T1, K:T1, V:T1; out Y:T1; attr prob_mod?:graph, scale?:float, score_mod?:graph, "
     "softmax_precision?:int; T1 = floats, bfloat16;"
     "is softmax;",
     CLASS_LINEAR, OP_IN_DOUBLE, shape_flex, run_flex, sizeof(Flex), NULL, attention_arithmetic},
};
OP_FAMILY(flex_attention, "ai.onnx.preview", preview_ops);
