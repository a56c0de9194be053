/* Losses over scores of shape [batch, classes, ...] and targets of shape [batch, ...]. */
#include <string.h>

#include "ops/wide.h"

typedef enum { REDUCE_NONE, REDUCE_SUM, REDUCE_MEAN } Reduce;

static bool shape_loss(OpCall *call) {
    int *reduce = call->params;
    if (!op_choice(call, "reduction", reduce) || !op_expect_rank(call, 0, 2, MAX_RANK) ||
        !op_expect_shape(call, 2, SIZES(op_dim(call, 0, 1))) || !op_copy_shape(call, 1, 0))
        return false;
    Type targets = *call->in[0].type;
    if (targets.rank != RANK_UNKNOWN) {
        memmove(targets.dims + 1, targets.dims + 2, (size_t)(--targets.rank - 1) * sizeof(Size));
        if (!op_expect_shape(call, 1, targets.rank, targets.dims)) return false;
    }
    return *reduce == REDUCE_NONE ? op_copy_shape(call, 0, 1) : op_set_shape(call, 0, 0, NULL);
}

static bool store_loss(OpCall *call, const double *log_probabilities) {
    int reduce = *(int *)call->params;
    const Attr *ignored = op_attr(call, "ignore_index");
    Lanes lanes = lanes_along(op_in(call, 0), 1, 2);
    double total = 0, total_weight = 0;
    for (int64_t lane = 0; lane < lanes.count; lane++) {
        int64_t target = in_ints(call, 1)[lane];
        double loss = 0;
        if (!ignored || target != ignored->ints[0]) {
            if (!op_check_index(call, 1, target, lanes.length, "classes")) return false;
            double weight = op_has(call, 2) ? in_reals(call, 2)[target] : 1;
            loss = -weight * log_probabilities[lane_start(lanes, lane) + target * lanes.inner];
            total_weight += weight;
        }
        total += loss;
        if (reduce == REDUCE_NONE) out_reals(call, 0)[lane] = loss;
    }
    if (reduce != REDUCE_NONE) out_reals(call, 0)[0] = reduce == REDUCE_MEAN ? total / total_weight : total;
    return true;
}

static bool run_likelihood(OpCall *call) {
    return store_loss(call, in_reals(call, 0));
}

static bool run_cross_entropy(OpCall *call) {
    const Tensor *x = op_in(call, 0);
    Tensor *logs = op_out(call, 1) ? op_out(call, 1) : op_temporary(call, DT_DOUBLE, x->rank, x->dims);
    Lanes lanes = lanes_along(x, 1, 2);
    for (int64_t lane = 0; logs && x->count && lane < lanes.count; lane++) {
        int64_t start = lane_start(lanes, lane);
        log_softmax(in_reals(call, 0) + start, (double *)logs->data + start, lanes.length, lanes.inner);
    }
    return logs && store_loss(call, logs->data);
}

static const OpDef ops[] = {
    {"NegativeLogLikelihoodLoss", "Minus the log-probability of each target class, weighted and reduced.",
     "versions 12 13 22; in input:T, target:Tind, weight?:T; out loss:T; attr ignore_index?:int, "
     "reduction:string(none sum mean)=\"mean\"; T = floats, bfloat16@22; Tind = int32, int64;"
     "role target:index(input,1);",
     CLASS_TRAINING, OP_WIDE, shape_loss, run_likelihood, sizeof(int)},
    {"SoftmaxCrossEntropyLoss", "NegativeLogLikelihoodLoss of the LogSoftmax of the scores.",
     "versions 12 13; in scores:T, labels:Tind, weights?:T; out output:T, log_prob?:T; attr ignore_index?:int, "
     "reduction:string(none sum mean)=\"mean\"; T = floats, bfloat16@13; Tind = int32, int64;"
     "role labels:index(scores,1);",
     CLASS_TRAINING, OP_WIDE, shape_loss, run_cross_entropy, sizeof(int)},
};
OP_FAMILY(loss, "", ops);
