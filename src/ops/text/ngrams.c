/* TfIdfVectorizer. An n-gram is known by a 64-bit hash of its tokens. */
#include <inttypes.h>

#include "ops/ml/lists.h"

typedef enum { COUNT, PRESENCE_WEIGHTED, COUNT_WEIGHTED } Weighting;

typedef struct {
    int weighting;
    int64_t shortest, longest, most_skipped, width;
    const Tensor *hashes, *weights; /* for each n-gram of the pool */
} Vectorizer;

static uint64_t extend_hash(uint64_t hash, uint64_t token) {
    return hash_mix(hash_mix(hash + 1) ^ token);
}

/* The pool holds all the 1-grams, then all the 2-grams and so on, and ngram_counts says where each length starts. */
static bool hash_pool(OpCall *call, const Tensor *pool, Tensor *hashes) {
    const Attr *starts = op_attr(call, "ngram_counts");
    size_t count = 0;
    for (int64_t length = 1; length <= starts->count; length++) {
        int64_t at = starts->ints[length - 1],
                end = length < starts->count ? starts->ints[length] : (int64_t)pool->count;
        if (at < 0 || at > end || end > (int64_t)pool->count || (end - at) % length)
            return op_fail(call, "attribute ngram_counts does not mark off whole %" PRId64 "-grams in the pool",
                           length);
        for (; at < end; count++) {
            uint64_t hash = 0;
            for (int64_t i = 0; i < length; i++) hash = extend_hash(hash, element_key(pool, (size_t)at++));
            if (count < hashes->count) ((uint64_t *)hashes->data)[count] = hash;
        }
    }
    return list_sized(call, "ngram_indexes", (int64_t)count, false);
}

static bool shape_ngrams(OpCall *call) {
    Vectorizer *v = call->params;
    const Attr *columns = op_attr(call, "ngram_indexes");
    const Tensor *pool = list_needed(call, "pool_strings pool_int64s");
    Tensor *hashes = op_temporary(call, DT_INT64, SIZES(columns->count));
    if (!pool || !hashes || !hash_pool(call, pool, hashes) || !op_choice(call, "mode", &v->weighting) ||
        !op_int_from(call, "min_gram_length", 0, 1, &v->shortest) ||
        !op_int_from(call, "max_gram_length", 0, v->shortest, &v->longest) ||
        !op_int_from(call, "max_skip_count", 0, 0, &v->most_skipped) || !op_expect_rank(call, 0, 1, 2))
        return false;
    if (op_dtype(call, 0) && (op_dtype(call, 0) == DT_STRING) != (pool->dtype == DT_STRING))
        return op_fail_input(call, 0, "is %s, but the pool holds %s", dtype_name(op_dtype(call, 0)),
                             dtype_name(pool->dtype));
    for (size_t i = 0; i < columns->count; i++) {
        if (columns->ints[i] < 0 || columns->ints[i] >= INT32_MAX)
            return op_fail(call, "attribute ngram_indexes holds %" PRId64 ", which is no column", columns->ints[i]);
        v->width = MAX(v->width, columns->ints[i] + 1);
    }
    v->longest = MIN(v->longest, op_attr(call, "ngram_counts")->count);
    v->hashes = hashes;
    v->weights = list_sized(call, "weights", columns->count, true);
    Size dims[] = {op_dim(call, 0, 0), v->width};
    return v->weights && op_set_shape(call, 0, op_rank(call, 0), dims + (op_rank(call, 0) == 1));
}

/* Counts the n-grams that start at `at`, whose tokens lie `step` apart. A 1-gram is counted only with a step of 1. */
static void count_from(const OpCall *call, Index pool, int64_t at, int64_t end, int64_t step, double *row) {
    const Vectorizer *v = call->params;
    uint64_t hash = 0;
    for (int64_t length = 1; length <= v->longest && at < end; length++, at += step) {
        hash = extend_hash(hash, element_key(op_in(call, 0), (size_t)at));
        int64_t found = length < v->shortest || (length == 1 && step > 1) ? -1 : index_find(pool, hash);
        if (found < 0) continue;
        int64_t column = op_attr(call, "ngram_indexes")->ints[found];
        double weight = v->weighting != COUNT && v->weights->count ? tensor_real(v->weights, (size_t)found) : 1;
        row[column] = v->weighting == PRESENCE_WEIGHTED ? weight : row[column] + weight;
    }
}

static bool run_ngrams(OpCall *call) {
    const Vectorizer *v = call->params;
    Index pool = index_of_list(call, v->hashes);
    Tensor *counts = op_temporary(call, DT_DOUBLE, op_out(call, 0)->rank, op_out(call, 0)->dims);
    int64_t tokens = op_dim(call, 0, -1);
    if (!pool.entries || !counts) return false;
    for (int64_t at = 0; at < (int64_t)op_in(call, 0)->count && keep_going(call->error); at++)
        for (int64_t step = 1; step <= MIN(v->most_skipped + 1, tokens); step++)
            count_from(call, pool, at, (at / tokens + 1) * tokens, step,
                       (double *)counts->data + at / tokens * v->width);
    return keep_going(call->error) && op_store(call, 0, counts);
}

static const OpDef ops[] = {
    {"TfIdfVectorizer", "How often each n-gram of a pool occurs in each row of tokens, perhaps weighted.",
     "versions 9; in X:T; out Y:float; attr max_gram_length:int, max_skip_count:int, min_gram_length:int, "
     "mode:string(TF IDF TFIDF), "
     "ngram_counts:ints, ngram_indexes:ints, pool_int64s?:ints, pool_strings?:strings, weights?:floats; T = int32, "
     "int64, string;",
     CLASS_TEXT, OP_IN_DOUBLE, shape_ngrams, run_ngrams, sizeof(Vectorizer)},
};
OP_FAMILY(ngrams, "", ops);
