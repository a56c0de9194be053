/* What classifiers and regressors share: rows of features go in, and rows of scores and perhaps labels come out.
 * ONNX says little about two classes with one score. There these operators do as onnxruntime does, since that is what
 * converters write their models for. */
#pragma once

#include "ops/ml/lists.h"

#define TRANSFORM_ATTRIBUTE "post_transform:string(NONE SOFTMAX LOGISTIC SOFTMAX_ZERO PROBIT)=\"NONE\""

/* Numbered as in TreeEnsemble's attribute. */
typedef enum { POST_NONE, POST_SOFTMAX, POST_LOGISTIC, POST_SOFTMAX_ZERO, POST_PROBIT } PostTransform;

/* The `params` of each such operator start with this. */
typedef struct {
    Size rows, features;
    int64_t columns; /* of scores */
    int transform;
    const Tensor *labels; /* NULL for a regressor */
} Scoring;

/* Reads the input's sizes and post_transform; and the labels, if `label_names` is not NULL. */
bool scoring_start(OpCall *call, const char *label_names);
/* Sets the shapes of the outputs. */
bool scoring_finish(OpCall *call, int64_t columns);

/* Where the scores of a row go. */
double *scores_row(const OpCall *call, int64_t row);
void scores_transform(int transform, double *scores, int64_t count);
/* Makes scores[0], which speaks for the second of two classes, into a score for each. */
void scores_of_two(int transform, bool is_probability, double *scores);
/* The first of the largest. */
int64_t scores_best(const double *scores, int64_t count);
void scores_label(const OpCall *call, int64_t row, int64_t class);
