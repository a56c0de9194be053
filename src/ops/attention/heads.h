/* The steps that every form of attention is made of. Its tensors are doubles of shape [batch, heads, sequence, depth];
 * scores have the keys in place of the depth. They last as long as the call, and NULL passes through. */
#pragma once

#include "ops/interval.h"
#include "ops/wide.h"

typedef struct {
    Size batch, heads, length, depth;
} Heads;

/* The `params` of an attention operator start with this. The lengths of `key` and `value` include the past. */
typedef struct {
    Heads query, key, value;
} Attention;

/* ---- For shape rules ---- */

/* Of an input of rank 4, or of one that is packed as [batch, sequence, heads * depth] and counted by an attribute. */
bool heads_of(OpCall *call, size_t port, const char *count_attribute, Heads *heads);
/* The same for `width` columns of a packed input. */
bool heads_of_columns(OpCall *call, size_t port, Size width, const char *count_attribute, Heads *heads);
/* Checks that the queries, keys and values belong together. */
bool attention_check(OpCall *call);
/* Checks the past keys at `port` and the past values after it. */
bool attention_check_past(OpCall *call, size_t port);
/* Gives outputs their shapes: the result at 0, packed or not; the keys at 1, the values at 2 and the scores at 3. */
bool attention_set_result(OpCall *call, bool packed);
bool attention_set_extras(OpCall *call);
/* Checks that an input can be added to the scores. */
bool attention_check_bias(OpCall *call, size_t port);
double attention_arithmetic(const OpCall *call);

/* ---- For range rules ---- */

/* Sets the result at output 0. `bias` is what is added to the scores, which are scaled as the attribute `scale` says.
 */
void attention_range(RangeCall *rule, Range query, Range key, Range value, Range bias);

/* ---- For kernels ---- */

/* Unpacks a tensor of rank 3; one of rank 4 passes through. */
const Tensor *heads_split(OpCall *call, const Tensor *packed, Heads heads);
/* `past` may be NULL for none. */
const Tensor *heads_append(OpCall *call, const Tensor *past, const Tensor *recent);
/* Fills output 0, which may be packed. */
bool heads_store(OpCall *call, const Tensor *heads);

/* scale * Q K'. A scale of 0 stands for 1 / sqrt(depth). Several heads of queries may share one of keys. */
Tensor *scores_of(OpCall *call, const Tensor *query, const Tensor *key, double scale);
/* Squeezes them into (-cap, cap), unless that is 0. */
void scores_cap(Tensor *scores, double cap);
/* `bias` may be NULL for none. */
void scores_add(Tensor *scores, const Tensor *bias);

/* The scores of one query: `for (ScoreRow row = {scores}; score_row_next(&row);)`. */
typedef struct {
    const Tensor *tensor;
    double *scores;
    int64_t keys, batch, head, query;
} ScoreRow;

bool score_row_next(ScoreRow *row);
/* Sets the scores of keys outside [first, end) to minus infinity. */
void score_row_keep(const ScoreRow *row, int64_t first, int64_t end);

bool scores_softmax(OpCall *call, Tensor *scores);
/* Fills output 0 with the values weighted by these probabilities. */
bool scores_weigh(OpCall *call, const Tensor *probabilities, const Tensor *value);
