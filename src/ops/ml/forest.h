/* Ensembles of decision trees, read from either of ONNX's encodings. Their memory lasts as long as the call. */
#pragma once

#include "ops/ml/lists.h"

/* Numbered as in TreeEnsemble's attribute, which has no TEST_LEAF. */
typedef enum {
    TEST_AT_MOST,
    TEST_BELOW,
    TEST_AT_LEAST,
    TEST_ABOVE,
    TEST_EQUAL,
    TEST_UNEQUAL,
    TEST_MEMBER,
    TEST_LEAF
} Test;

/* What a leaf gives to one target. */
typedef struct Vote {
    int64_t target;
    double weight;
    const struct Vote *next;
} Vote;

typedef struct TreeNode {
    Test test;
    bool missing_passes; /* what a NaN does */
    int64_t feature;
    double threshold;
    const double *members;          /* up to a NaN */
    const struct TreeNode *next[2]; /* on failing the test, and on passing */
    const Vote *votes;
} TreeNode;

typedef struct {
    const TreeNode **roots;
    size_t tree_count, node_count;
    const Vote *votes;
    size_t vote_count;
    int64_t features; /* one more than the highest that is tested */
} Forest;

/* Nodes known by tree and id, as in TreeEnsembleRegressor. `prefix` starts the names of the leaves' attributes. */
bool forest_read_ids(OpCall *call, const char *prefix, int64_t targets, Forest *forest);
/* Nodes and leaves known by position, as in TreeEnsemble. */
bool forest_read_positions(OpCall *call, int64_t targets, Forest *forest);
/* Whether its operator is an ensemble; and the trees of such a call, once its shape rule has run. */
bool node_has_forest(const Model *model, const Node *node);
const Forest *call_forest(const OpCall *call);
/* The leaf that these features lead to. NULL if the branches go round in a circle. */
const TreeNode *forest_descend(const Forest *forest, size_t tree, const double *features);
