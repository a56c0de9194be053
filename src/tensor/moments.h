/* What calibration needs to know of each channel of a tensor. */
#pragma once

#include "tensor/tensor.h"

typedef struct {
    double peak; /* the largest magnitude */
    double sum, squares;
} Moments;

/* Adds each element of a tensor of floats, less that of `minus` unless it is NULL, to its channel along `axis`. */
void moments_add(Moments *channels, const Tensor *tensor, const Tensor *minus, int axis);
