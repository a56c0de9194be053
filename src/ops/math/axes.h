/* What the shape rules of the operators that work along axes leave in `params`. */
#pragma once

#include "tensor/tensor.h"

/* The lanes run along the axes `from` to `to - 1`. */
typedef struct {
    int from, to;
} LaneParams;

typedef struct {
    bool reduced[MAX_RANK];
} ReduceParams;
