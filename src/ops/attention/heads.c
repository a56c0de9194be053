#include "ops/attention/heads.h"

#include <inttypes.h>

#include "base/parallel.h"
#include "ops/linear.h"
#include "ops/math/binary.h"
#include "ops/pieces.h"
#include "ops/range_rule.h"

bool heads_of_columns(OpCall *call, size_t port, Size width, const char *count_attribute, Heads *heads) {
    int64_t count;
    if (!op_attr(call, count_attribute))
        return op_fail_input(call, port, "has rank 3, so the attribute %s must say how many heads it holds",
                             count_attribute);
    if (!op_int_from(call, count_attribute, 0, 1, &count)) return false;
    if (size_is_const(width) && width % count)
        return op_fail_input(call, port, "gives %" PRId64 " columns, which do not divide into %s=%" PRId64 " heads",
                             width, count_attribute, count);
    *heads = (Heads){op_dim(call, port, 0), count, op_dim(call, port, 1), size_floor_div(width, count)};
    return true;
}

bool heads_of(OpCall *call, size_t port, const char *count_attribute, Heads *heads) {
    if (op_rank(call, port) == 3) return heads_of_columns(call, port, op_dim(call, port, 2), count_attribute, heads);
    *heads = (Heads){op_dim(call, port, 0), op_dim(call, port, 1), op_dim(call, port, 2), op_dim(call, port, 3)};
    return op_expect_rank(call, port, 3, 4);
}

static bool agree(OpCall *call, const char *what, Size a, Size b) {
    return op_demand(call, a, b) ||
           op_fail(call, "%s must be the same, but are %s and %s", what, size_text(a).text, size_text(b).text);
}

bool attention_check(OpCall *call) {
    const Attention *sizes = call->params;
    Heads q = sizes->query, k = sizes->key, v = sizes->value;
    if (size_is_const(q.heads) && size_is_const(k.heads) && (k.heads ? q.heads % k.heads : q.heads))
        return op_fail(call, "has %" PRId64 " heads of queries, which is no multiple of the %" PRId64 " heads of keys",
                       q.heads, k.heads);
    return agree(call, "the batches of queries and keys", q.batch, k.batch) &&
           agree(call, "the batches of keys and values", k.batch, v.batch) &&
           agree(call, "the numbers of heads of keys and values", k.heads, v.heads) &&
           agree(call, "the lengths of keys and values", k.length, v.length) &&
           agree(call, "the head sizes of queries and keys", q.depth, k.depth);
}

bool attention_check_past(OpCall *call, size_t port) {
    const Attention *sizes = call->params;
    Heads k = sizes->key, v = sizes->value;
    if (op_has(call, port) != op_has(call, port + 1))
        return op_fail_input(call, port + op_has(call, port), "is absent, but past keys and values must come together");
    Size past = op_dim(call, port, 2);
    return op_expect_shape(call, port, SIZES(k.batch, k.heads, past, k.depth)) &&
           op_expect_shape(call, port + 1, SIZES(v.batch, v.heads, past, v.depth));
}

bool attention_set_result(OpCall *call, bool packed) {
    const Attention *sizes = call->params;
    Heads q = sizes->query;
    return packed ? op_set_shape(call, 0, SIZES(q.batch, q.length, size_mul(q.heads, sizes->value.depth)))
                  : op_set_shape(call, 0, SIZES(q.batch, q.heads, q.length, sizes->value.depth));
}

bool attention_set_extras(OpCall *call) {
    const Attention *sizes = call->params;
    Heads q = sizes->query, k = sizes->key, v = sizes->value;
    return op_set_shape(call, 1, SIZES(k.batch, k.heads, k.length, k.depth)) &&
           op_set_shape(call, 2, SIZES(v.batch, v.heads, v.length, v.depth)) &&
           op_set_shape(call, 3, SIZES(q.batch, q.heads, q.length, k.length));
}

bool attention_check_bias(OpCall *call, size_t port) {
    const Attention *sizes = call->params;
    Heads q = sizes->query;
    return op_expect_fits(call, port, SIZES(q.batch, q.heads, q.length, sizes->key.length));
}

double attention_arithmetic(const OpCall *call) {
    const Attention *sizes = call->params;
    Heads q = sizes->query;
    return 2 * (double)q.batch * (double)q.heads * (double)q.length * (double)sizes->key.length *
           ((double)q.depth + (double)sizes->value.depth);
}

void attention_range(RangeCall *rule, Range query, Range key, Range value, Range bias) {
    const Attention *sizes = rule->call->params;
    DType dtype = range_dtype_in(rule, 0);
    Range depth = range_of_count(rule, sizes->query.depth), keys = range_of_count(rule, sizes->key.length);
    double scale = op_float(rule->call, "scale", 0);
    /* The scale may be applied before the product or after it. */
    Range scales = range_union(range_point(1), range_point(scale));
    Range scores = range_multiply(range_sum(range_multiply(query, key), depth, dtype), scales);
    /* Past this many terms every runtime sums in blocks. */
    double error = 2 * range_sum_error(fmin(keys.high, 0x1p16), dtype) + 2 * range_slack(dtype);
    Range y = range_loosened(range_union(value, range_point(0)), error, 0);
    y.nan = !range_is_finite(value) || !range_is_finite(range_stored(range_add(scores, bias), dtype)) || scale < 0;
    range_out(rule, 0, y);
}

static const int swap_heads_and_sequence[] = {0, 2, 1, 3};

const Tensor *heads_split(OpCall *call, const Tensor *packed, Heads heads) {
    if (!packed || packed->rank == 4) return packed;
    const Tensor *split = op_reshaped(call, packed, SIZES(packed->dims[0], packed->dims[1], heads.heads, heads.depth));
    return op_transposed(call, split, swap_heads_and_sequence);
}

const Tensor *heads_append(OpCall *call, const Tensor *past, const Tensor *recent) {
    if (!past || !recent) return recent;
    Datum pieces[] = {{DATUM_TENSOR, (Tensor *)past}, {DATUM_TENSOR, (Tensor *)recent}};
    return op_keep(call, tensors_join(pieces, 2, 2, false, call->error));
}

bool heads_store(OpCall *call, const Tensor *heads) {
    return op_store(call, 0, op_out(call, 0)->rank == 3 ? op_transposed(call, heads, swap_heads_and_sequence) : heads);
}

/* The heads of `a` that share one of `b` are just more rows of it. */
static Tensor *grouped_product(OpCall *call, const Tensor *a, const Tensor *b) {
    if (!a || !b) return NULL;
    Tensor *y = op_temporary(call, DT_DOUBLE, SIZES(a->dims[0], a->dims[1], a->dims[2], b->dims[3]));
    if (!y || !y->count) return y;
    int64_t rows = a->dims[1] / b->dims[1] * a->dims[2];
    const Tensor *left = op_reshaped(call, a, SIZES(a->dims[0], b->dims[1], rows, a->dims[3]));
    Tensor *product = op_keep(call, tensor_reshaped(y, SIZES(a->dims[0], b->dims[1], rows, b->dims[3]), call->error));
    return left && product && matmul_tensors(left, b, product, call->error) ? y : NULL;
}

Tensor *scores_of(OpCall *call, const Tensor *query, const Tensor *key, double scale) {
    Tensor *scores = grouped_product(call, query, op_transposed(call, key, (int[]){0, 1, 3, 2}));
    if (!scores) return NULL;
    if (scale == 0) scale = 1 / sqrt((double)MAX(query->dims[3], 1));
    for (size_t i = 0; i < scores->count; i++) ((double *)scores->data)[i] *= scale;
    return scores;
}

void scores_cap(Tensor *scores, double cap) {
    double *reals = scores->data;
    for (size_t i = 0; cap != 0 && i < scores->count; i++) reals[i] = cap * tanh(reals[i] / cap);
}

void scores_add(Tensor *scores, const Tensor *bias) {
    if (bias) binary_apply(&binary_add, DT_DOUBLE, scores, scores, bias, scores);
}

bool score_row_next(ScoreRow *row) {
    const int64_t *dims = row->tensor->dims;
    if (!row->scores) {
        row->scores = row->tensor->data;
        row->keys = dims[3];
        return row->tensor->count > 0;
    }
    row->scores += row->keys;
    if (++row->query < dims[2]) return true;
    row->query = 0;
    if (++row->head < dims[1]) return true;
    row->head = 0;
    return ++row->batch < dims[0];
}

void score_row_keep(const ScoreRow *row, int64_t first, int64_t end) {
    for (int64_t key = 0; key < MIN(first, row->keys); key++) row->scores[key] = -INFINITY;
    for (int64_t key = MAX(end, 0); key < row->keys; key++) row->scores[key] = -INFINITY;
}

static void softmax_rows(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const Tensor *scores = context;
    int64_t keys = scores->dims[3];
    for (double *row = (double *)scores->data + begin * keys; begin < end; begin++, row += keys)
        softmax(row, row, keys, 1);
}

bool scores_softmax(OpCall *call, Tensor *scores) {
    int64_t keys = scores->dims[3];
    return !scores->count ||
           parallel_for((int64_t)scores->count / keys, parallel_grain(keys), softmax_rows, scores, call->error);
}

bool scores_weigh(OpCall *call, const Tensor *probabilities, const Tensor *value) {
    return heads_store(call, grouped_product(call, probabilities, value));
}
