/* Quick passes over all the elements of a tensor of numbers, at any alignment. Their results have the same bits for any
 * number of threads and any vector instructions. After an interrupt they mean nothing. */
#pragma once

#include "tensor/tensor.h"

typedef struct {
    double low, high; /* NaNs are left out; low > high if that leaves nothing */
    bool finite;
} Extent;

Extent tensor_extent(const Tensor *tensor);

typedef struct {
    double values, magnitudes, squares;
} Sums;

/* For a tensor with elements and two axes or more: the sums for each index of its first axis, and of its last. */
void tensor_lane_sums(const Tensor *tensor, Sums *by_first, Sums *by_last);
