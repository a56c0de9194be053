/* What ranges need to know of a weight. It is read when first asked for, and kept with the weight for all versions. */
#pragma once

#include "ir/weight.h"
#include "ops/interval.h"

/* A lane is the elements that share an index on one axis: in a product, those that make one output. Each figure is the
 * largest that a lane has. */
typedef struct {
    double positive, negative; /* the sums of the magnitudes of each sign */
    double sum;                /* of all magnitudes */
    double length;             /* the root of the sum of squares */
} LaneNorms;

typedef enum { LANES_BY_FIRST_AXIS, LANES_BY_LAST_AXIS } LaneAxis;

Range tensor_range(const Tensor *tensor);
/* All that its type holds, if it cannot be read. */
Range weight_range(const Weight *weight);
/* False unless it has two axes or more, and finite numbers only. */
bool weight_lane_norms(const Weight *weight, LaneAxis axis, LaneNorms *norms);
