#include "ops/ml/scores.h"

static bool take_transform(OpCall *call, int *transform) {
    if (op_string(call, "post_transform", NULL)) return op_choice(call, "post_transform", transform);
    int64_t number = op_int(call, "post_transform", 0);
    *transform = (int)number;
    return (number >= POST_NONE && number <= POST_PROBIT) ||
           op_fail(call, "attribute post_transform is %lld, but must be from 0 to 4", (long long)number);
}

bool scoring_start(OpCall *call, const char *label_names) {
    Scoring *scoring = call->params;
    scoring->rows = op_rank(call, 0) == 1 ? 1 : op_dim(call, 0, 0);
    scoring->features = op_dim(call, 0, -1);
    scoring->labels = label_names ? list_needed(call, label_names) : NULL;
    return (!label_names || scoring->labels) && op_expect_rank(call, 0, 1, 2) &&
           take_transform(call, &scoring->transform);
}

bool scoring_finish(OpCall *call, int64_t columns) {
    Scoring *scoring = call->params;
    scoring->columns = columns;
    if (!scoring->labels) return op_set_shape(call, 0, SIZES(scoring->rows, columns));
    call->out[0].type.dtype = scoring->labels->dtype;
    return op_set_shape(call, 0, SIZES(scoring->rows)) && op_set_shape(call, 1, SIZES(scoring->rows, columns));
}

double *scores_row(const OpCall *call, int64_t row) {
    const Scoring *scoring = call->params;
    return out_reals(call, scoring->labels != NULL) + row * scoring->columns;
}

/* The inverse of the normal distribution function, by Winitzki's approximation, as onnxruntime has it. */
static double probit(double p) {
    const double a = 0.147, centred = 2 * p - 1, logarithm = log((1 - centred) * (1 + centred));
    double v = 2 / (3.14159 * a) + logarithm / 2;
    return copysign(sqrt(2 * (sqrt(v * v - logarithm / a) - v)), centred);
}

/* A score of zero stands for a class that got no vote, and stays zero. */
static void softmax_of_nonzero(double *scores, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (fabs(scores[i]) <= 1e-7) scores[i] = -INFINITY;
    softmax(scores, scores, count, 1);
}

void scores_transform(int transform, double *scores, int64_t count) {
    if (transform == POST_SOFTMAX && count > 1) softmax(scores, scores, count, 1);
    if (transform == POST_SOFTMAX_ZERO && count > 1) softmax_of_nonzero(scores, count);
    for (int64_t i = 0; transform == POST_LOGISTIC && count > 1 && i < count; i++) scores[i] = sigmoid(scores[i]);
    for (int64_t i = 0; transform == POST_PROBIT && i < count; i++) scores[i] = probit(scores[i]);
}

void scores_of_two(int transform, bool is_probability, double *scores) {
    scores[1] = scores[0];
    scores[0] = is_probability && transform != POST_LOGISTIC ? 1 - scores[1] : -scores[1];
    if (transform == POST_PROBIT || transform == POST_LOGISTIC) scores_transform(transform, scores, 2);
}

int64_t scores_best(const double *scores, int64_t count) {
    int64_t best = 0;
    for (int64_t i = 1; i < count; i++)
        if (scores[i] > scores[best]) best = i;
    return best;
}

void scores_label(const OpCall *call, int64_t row, int64_t class) {
    const Tensor *labels = ((const Scoring *)call->params)->labels;
    element_copy(op_out(call, 0), (size_t)row, labels, MIN((size_t) class, labels->count - 1));
}
