/* Layer normalizations together with the sums that lead to them. */
#include "ops/math/binary.h"
#include "ops/nn/normalization.h"
#include "ops/range_rule.h"
#include "ops/wide.h"

static void add_input(OpCall *call, size_t port, Tensor *y) {
    if (op_has(call, port)) binary_apply(&binary_add, DT_DOUBLE, y, y, op_in(call, port), y);
}

/* Standardizes each row of output 0 in place, and scales it. The statistics go to `means` and `inverses`, if given. */
static void normalize_rows(OpCall *call, size_t gamma, bool centred, double *means, double *inverses) {
    Tensor *y = op_out(call, 0);
    Lanes rows = lanes_along(y, y->rank - 1, y->rank);
    double epsilon = op_float(call, "epsilon", 0), *row = y->data;
    for (int64_t i = 0; (y->count || means || inverses) && i < rows.count; i++, row += rows.length) {
        Moments moments = standardize(row, row, rows.length, epsilon, centred);
        if (means) means[i] = moments.mean;
        if (inverses) inverses[i] = moments.inverse_deviation;
    }
    binary_apply(&binary_multiply, DT_DOUBLE, y, y, op_in(call, gamma), y);
}

/* ---- After a skip connection. The definition's data says whether it is centred, and so has a beta. ---- */

static bool shape_skip(OpCall *call) {
    Type statistic = *call->in[0].type;
    if (!op_expect_rank(call, 0, 2, 3) || !op_expect_fits(call, 1, statistic.rank, statistic.dims)) return false;
    for (size_t port = 2; port < call->input_count; port++)
        if (!op_expect_shape(call, port, SIZES(op_dim(call, 0, -1)))) return false;
    if (statistic.rank == RANK_UNKNOWN) return true;
    statistic.dims[statistic.rank - 1] = 1;
    return op_copy_shape(call, 0, 0) && op_set_shape(call, 1, statistic.rank, statistic.dims) &&
           op_set_shape(call, 2, statistic.rank, statistic.dims) && op_copy_shape(call, 3, 0);
}

static bool run_skip(OpCall *call) {
    bool centred = *(const bool *)call->def->data;
    Tensor *y = op_out(call, 0);
    binary_apply(&binary_add, DT_DOUBLE, y, op_in(call, 0), op_in(call, 1), y);
    add_input(call, centred ? 4 : 3, y);
    if (!op_store(call, 3, y)) return false;
    normalize_rows(call, 2, centred, out_reals(call, 1), out_reals(call, 2));
    if (centred) add_input(call, 3, y);
    return true;
}

/* ---- After BERT's embeddings ---- */

enum { WORD_IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, GAMMA, BETA, MASK, POSITION_IDS };

static bool shape_embed(OpCall *call) {
    Size batch = op_dim(call, WORD_IDS, 0), length = op_dim(call, WORD_IDS, 1), hidden = op_dim(call, WORDS, 1);
    if (op_has(call, SEGMENT_IDS) && !op_has(call, SEGMENTS))
        return op_fail_input(call, SEGMENTS, "is absent, but segment_ids need it");
    for (size_t port = WORDS; port <= SEGMENTS; port++)
        if (!op_expect_shape(call, port, SIZES(op_dim(call, port, 0), hidden))) return false;
    return op_expect_rank(call, WORD_IDS, 2, 2) && op_expect_shape(call, SEGMENT_IDS, SIZES(batch, length)) &&
           op_expect_shape(call, MASK, SIZES(batch, length)) &&
           op_expect_fits(call, POSITION_IDS, SIZES(batch, length)) && op_expect_shape(call, GAMMA, SIZES(hidden)) &&
           op_expect_shape(call, BETA, SIZES(hidden)) && op_set_shape(call, 0, SIZES(batch, length, hidden)) &&
           op_set_shape(call, 1, SIZES(batch)) && op_set_shape(call, 2, SIZES(batch, length, hidden));
}

/* Adds each token's row of a table. Without ids that is the row of its position. The table is not widened as a whole.
 */
static bool add_rows(OpCall *call, size_t table_port, size_t ids_port, Tensor *sums) {
    const Tensor *table = op_in(call, table_port), *ids = op_stretched(call, op_in(call, ids_port), 2, sums->dims);
    int64_t hidden = sums->dims[2], bytes = hidden * (int64_t)dtype_size(table->dtype);
    double *row = op_scratch(call, (size_t)hidden, sizeof *row), *sum = sums->data;
    if (!row || (op_has(call, ids_port) && !ids)) return false;
    if (!ids && sums->dims[1] > table->dims[0])
        return op_fail_input(call, table_port, "has %s rows, too few for %s tokens", size_text(table->dims[0]).text,
                             size_text(sums->dims[1]).text);
    for (int64_t token = 0; token < sums->dims[0] * sums->dims[1]; token++) {
        int64_t id = ids ? tensor_int(ids, (size_t)token) : token % sums->dims[1];
        if (!op_check_index(call, ids_port, id, table->dims[0], "rows")) return false;
        dtype_load_reals(table->dtype, (const char *)table->data + id * bytes, row, (size_t)hidden);
        for (int64_t i = 0; i < hidden; i++) *sum++ += row[i];
    }
    return true;
}

static void count_tokens(OpCall *call, Tensor *counts) {
    int64_t length = op_dim(call, WORD_IDS, 1);
    for (size_t batch = 0; counts && batch < counts->count; batch++) {
        int64_t count = 0;
        for (size_t i = 0; op_has(call, MASK) && i < (size_t)length; i++)
            count += tensor_int(op_in(call, MASK), batch * (size_t)length + i) == 1;
        tensor_set_int(counts, batch, count);
    }
}

static bool run_embed(OpCall *call) {
    Tensor *y = op_temporary(call, DT_DOUBLE, 3, op_out(call, 0)->dims);
    const Tensor *gamma = op_in_as(call, GAMMA, DT_DOUBLE), *beta = op_in_as(call, BETA, DT_DOUBLE);
    if (!y || !gamma || !beta || !add_rows(call, WORDS, WORD_IDS, y) || !add_rows(call, POSITIONS, POSITION_IDS, y) ||
        (op_has(call, SEGMENT_IDS) && !add_rows(call, SEGMENTS, SEGMENT_IDS, y)) || !op_store(call, 2, y))
        return false;
    double epsilon = op_float(call, "epsilon", 0), *reals = y->data;
    for (size_t at = 0; at < y->count; at += (size_t)y->dims[2])
        standardize(reals + at, reals + at, y->dims[2], epsilon, true);
    binary_apply(&binary_multiply, DT_DOUBLE, y, y, gamma, y);
    binary_apply(&binary_add, DT_DOUBLE, y, y, beta, y);
    count_tokens(call, op_out(call, 1));
    return op_store(call, 0, y);
}

/* ---- Ranges ---- */

static Range sum_of_three(RangeCall *rule, size_t a, size_t b, size_t c) {
    DType dtype = range_dtype_out(rule, 0);
    return range_stored(range_add_loosely(range_add(range_in(rule, a), range_in(rule, b)), range_in(rule, c), dtype),
                        dtype);
}

static void range_skip(RangeCall *rule) {
    bool centred = *(const bool *)rule->call->def->data;
    Range sum = sum_of_three(rule, 0, 1, centred ? 4 : 3);
    range_normalize(rule, sum, range_of_dim(rule, 0, -1), 2, centred ? 3 : SIZE_MAX, true);
    range_out(rule, 3, sum);
}

static void range_embed(RangeCall *rule) {
    Range sum =
        range_union(sum_of_three(rule, WORDS, POSITIONS, SEGMENTS), sum_of_three(rule, WORDS, POSITIONS, SIZE_MAX));
    range_normalize(rule, sum, range_of_dim(rule, WORDS, 1), GAMMA, BETA, true);
    range_out(rule, 2, sum);
}

static const OpDef ops[] = {
    {"SkipLayerNormalization", "LayerNormalization of input + skip + bias.",
     "versions 1; in input:T, skip:T, gamma:T, beta?:T, bias?:T; out output:T, mean?:U, inv_std_var?:U, "
     "input_skip_bias_sum?:T; attr epsilon:float=1e-12; T = floats, bfloat16; U = float;"
     "role gamma:weight, beta:bias;",
     CLASS_NORMALIZATION, OP_IN_DOUBLE, shape_skip, run_skip, 0, (const bool[]){true}, .range = range_skip},
    {"SkipSimplifiedLayerNormalization", "RMSNormalization of input + skip + bias.",
     "versions 1; in input:T, skip:T, gamma:T, bias?:T; out output:T, mean?:U, inv_std_var?:U, "
     "input_skip_bias_sum?:T; attr epsilon:float=1e-12; T = floats, bfloat16; U = float;"
     "role gamma:weight;",
     CLASS_NORMALIZATION, OP_IN_DOUBLE, shape_skip, run_skip, 0, (const bool[]){false}, .range = range_skip},
    {"EmbedLayerNormalization", "LayerNormalization of the sum of each token's word, position and segment embeddings.",
     "versions 1; in input_ids:T1, segment_ids?:T1, word_embedding:T, position_embedding:T, segment_embedding?:T, "
     "gamma:T, beta:T, mask?:T1, position_ids?:T1; out output:T, mask_index?:T1, embedding_sum?:T; attr "
     "epsilon:float=1e-12, mask_index_type?:int; T1 = int32; T = float, float16;"
     "role input_ids:index(word_embedding,0), segment_ids:index(segment_embedding,0), "
     "position_ids:index(position_embedding,0), gamma:weight, beta:bias, mask:mask;",
     CLASS_NORMALIZATION, OP_ANY_FLOAT | OP_READS_UNALIGNED, shape_embed, run_embed, .range = range_embed},
};
OP_FAMILY(microsoft_layer_norms, "com.microsoft", ops);
