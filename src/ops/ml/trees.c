/* The tree ensembles: each tree's leaf votes, and the votes for each target are gathered into a score. */
#include <inttypes.h>
#include <string.h>

#include "ops/ml/forest.h"
#include "ops/ml/scores.h"
#include "ops/schema.h"

/* Numbered as in TreeEnsemble's attribute. */
typedef enum { GATHER_AVERAGE, GATHER_SUM, GATHER_MIN, GATHER_MAX } Gather;

typedef struct {
    Scoring scoring;
    Forest forest;
    int gather;
    const Tensor *base;
    /* With two classes, all votes may go to one, and are then a margin; or a probability, if none is negative. */
    bool one_sided, never_negative;
} Ensemble;

static bool finish_shape(OpCall *call, int64_t targets) {
    Ensemble *ensemble = call->params;
    Size features = ensemble->scoring.features;
    if (size_is_const(features) && features < ensemble->forest.features)
        return op_fail_input(call, 0, "has %" PRId64 " features, but the trees test feature %" PRId64, features,
                             ensemble->forest.features - 1);
    const char *names = "base_values base_values_as_tensor";
    ensemble->base = list_of(call, names, DT_FLOAT);
    if (ensemble->base && !(ensemble->scoring.labels && targets == 2 && ensemble->base->count == 1))
        ensemble->base = list_sized(call, names, targets, true);
    return ensemble->base && scoring_finish(call, targets);
}

static bool shape_regressor(OpCall *call) {
    Ensemble *ensemble = call->params;
    int64_t targets;
    return scoring_start(call, NULL) && op_int_from(call, "n_targets", 1, 1, &targets) &&
           op_choice(call, "aggregate_function", &ensemble->gather) &&
           forest_read_ids(call, "target", targets, &ensemble->forest) && finish_shape(call, targets);
}

static bool shape_ensemble(OpCall *call) {
    Ensemble *ensemble = call->params;
    int64_t targets, gather = op_int(call, "aggregate_function", GATHER_SUM);
    if (gather < GATHER_AVERAGE || gather > GATHER_MAX)
        return op_fail(call, "attribute aggregate_function is %" PRId64 ", but must be from 0 to 3", gather);
    ensemble->gather = (int)gather;
    return scoring_start(call, NULL) && op_int_from(call, "n_targets", 1, 1, &targets) &&
           forest_read_positions(call, targets, &ensemble->forest) && finish_shape(call, targets);
}

static bool shape_classifier(OpCall *call) {
    Ensemble *ensemble = call->params;
    const Forest *forest = &ensemble->forest;
    if (!scoring_start(call, "classlabels_strings classlabels_int64s")) return false;
    int64_t classes = (int64_t)ensemble->scoring.labels->count;
    if (!forest_read_ids(call, "class", classes, &ensemble->forest)) return false;
    ensemble->gather = GATHER_SUM;
    ensemble->one_sided = classes == 2;
    ensemble->never_negative = true;
    for (size_t i = 0; i < forest->vote_count; i++) {
        ensemble->one_sided &= forest->votes[i].target == forest->votes[0].target;
        ensemble->never_negative &= forest->votes[i].weight >= 0;
    }
    return finish_shape(call, classes);
}

static bool gather_votes(OpCall *call, const double *features, double *scores, bool *voted) {
    const Ensemble *ensemble = call->params;
    size_t targets = (size_t)ensemble->scoring.columns, trees = ensemble->forest.tree_count;
    memset(scores, 0, targets * sizeof *scores);
    memset(voted, 0, targets * sizeof *voted);
    for (size_t tree = 0; tree < trees; tree++) {
        const TreeNode *leaf = forest_descend(&ensemble->forest, tree, features);
        if (!leaf) return op_fail(call, "the branches of tree %zu go round in a circle", tree);
        for (const Vote *vote = leaf->votes; vote; vote = vote->next) {
            double *score = &scores[vote->target];
            if (ensemble->gather <= GATHER_SUM || !voted[vote->target])
                *score += vote->weight;
            else
                *score = ensemble->gather == GATHER_MIN ? fmin(*score, vote->weight) : fmax(*score, vote->weight);
            voted[vote->target] = true;
        }
    }
    /* As in onnxruntime, where one of a regressor's several targets, or either of two classes that share a score, is 0
     * unless it gets a vote. */
    bool base_needs_vote = ensemble->scoring.labels ? ensemble->one_sided : targets > 1;
    for (size_t i = 0; i < targets; i++) {
        if (ensemble->gather == GATHER_AVERAGE) scores[i] /= (double)trees;
        if (i < ensemble->base->count && (voted[i] || !base_needs_vote)) scores[i] += tensor_real(ensemble->base, i);
    }
    return keep_going(call->error);
}

/* A class without a vote or a base value cannot win. */
static int64_t best_class(const Ensemble *ensemble, const double *scores, const bool *voted) {
    int64_t best = -1;
    for (int64_t i = 0; i < ensemble->scoring.columns; i++)
        if ((voted[i] || ensemble->base->count) && (best < 0 || scores[i] > scores[best])) best = i;
    return MAX(best, 0);
}

static void decide_between_two(OpCall *call, int64_t row, double *scores, const bool *voted) {
    const Ensemble *ensemble = call->params;
    int transform = ensemble->scoring.transform;
    bool is_probability = ensemble->never_negative;
    if (voted[1] && ensemble->base->count == 2)
        op_undefined(call, "onnxruntime drops the votes for the second of two classes that both have a base value");
    scores_label(call, row, scores[voted[1]] > (is_probability ? 0.5 : 0));
    if (voted[1] || ensemble->base->count == 2)
        scores_transform(transform, scores, 2);
    else
        scores_of_two(transform, is_probability, scores);
}

/* As in onnxruntime, an integer is held against the thresholds as a float. */
static const Tensor *features_of(OpCall *call) {
    if (!dtype_is_integer(op_dtype(call, 0))) return op_in_as(call, 0, DT_DOUBLE);
    const Tensor *floats = op_keep(call, tensor_cast(op_in(call, 0), DT_FLOAT, call->error));
    return floats ? op_keep(call, tensor_cast(floats, DT_DOUBLE, call->error)) : NULL;
}

static bool run_ensemble(OpCall *call) {
    const Ensemble *ensemble = call->params;
    const Scoring *scoring = &ensemble->scoring;
    const Tensor *x = features_of(call);
    bool *voted = op_scratch(call, (size_t)scoring->columns, sizeof *voted);
    for (int64_t row = 0; x && voted && row < scoring->rows; row++) {
        double *scores = scores_row(call, row);
        if (!gather_votes(call, (const double *)x->data + row * scoring->features, scores, voted)) return false;
        if (ensemble->one_sided) {
            decide_between_two(call, row, scores, voted);
            continue;
        }
        if (scoring->labels) scores_label(call, row, best_class(ensemble, scores, voted));
        scores_transform(scoring->transform, scores, scoring->columns);
    }
    return x && voted;
}

bool node_has_forest(const Model *model, const Node *node) {
    const OpSchema *schema = node_callee(model, node) ? NULL : node_schema(model, node);
    return schema && schema->def->kernel == run_ensemble;
}

const Forest *call_forest(const OpCall *call) {
    return &((const Ensemble *)call->params)->forest;
}

#define NODE_ATTRIBUTES                                                                                                \
    "base_values?:floats, base_values_as_tensor?:tensor@3, nodes_falsenodeids?:ints, nodes_featureids?:ints, "         \
    "nodes_hitrates?:floats, nodes_hitrates_as_tensor?:tensor@3, nodes_missing_value_tracks_true?:ints, "              \
    "nodes_modes?:strings(BRANCH_LEQ BRANCH_LT BRANCH_GTE BRANCH_GT BRANCH_EQ BRANCH_NEQ LEAF), "                      \
    "nodes_nodeids?:ints, nodes_treeids?:ints, nodes_truenodeids?:ints, nodes_values?:floats, "                        \
    "nodes_values_as_tensor?:tensor@3, " TRANSFORM_ATTRIBUTE ";"

static const OpDef ops[] = {
    {"TreeEnsemble", "The gathered weights of the leaves that each row reaches in a list of decision trees.",
     "versions 5; in X:T; out Y:T; attr aggregate_function:int=1, leaf_targetids:ints, leaf_weights:tensor, "
     "membership_values?:tensor, n_targets?:int, nodes_falseleafs:ints, nodes_falsenodeids:ints, "
     "nodes_featureids:ints, nodes_hitrates?:tensor, nodes_missing_value_tracks_true?:ints, nodes_modes:tensor, "
     "nodes_splits:tensor, nodes_trueleafs:ints, nodes_truenodeids:ints, post_transform:int=0, tree_roots:ints; T = "
     "floats;"
     "is steps;",
     CLASS_TREE, OP_IN_DOUBLE, shape_ensemble, run_ensemble, sizeof(Ensemble)},
    {"TreeEnsembleRegressor", "TreeEnsemble before version 5, with nodes known by tree and id.",
     "versions 1 3; removed 5; in X:T; out Y:float; attr aggregate_function:string(AVERAGE SUM MIN MAX)=\"SUM\", "
     "n_targets?:int, "
     "target_ids?:ints, target_nodeids?:ints, target_treeids?:ints, target_weights?:floats, "
     "target_weights_as_tensor?:tensor@3, " NODE_ATTRIBUTES " T = double, float, int32, int64;"
     "is steps;",
     CLASS_TREE, OP_IN_DOUBLE, shape_regressor, run_ensemble, sizeof(Ensemble)},
    {"TreeEnsembleClassifier", "A score for each class from a list of decision trees, and the label of the best.",
     "versions 1 3; removed 5; in X:T1; out Y:T2, Z:float; attr class_ids?:ints, class_nodeids?:ints, "
     "class_treeids?:ints, class_weights?:floats, class_weights_as_tensor?:tensor@3, classlabels_int64s?:ints, "
     "classlabels_strings?:strings, " NODE_ATTRIBUTES " T1 = double, float, int32, int64; T2 = int64, string;"
     "is steps;",
     CLASS_TREE, OP_IN_DOUBLE, shape_classifier, run_ensemble, sizeof(Ensemble)},
};
OP_FAMILY(ml_trees, "ai.onnx.ml", ops);
