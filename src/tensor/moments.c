#include "tensor/moments.h"

#include <math.h>

void moments_add(Moments *channels, const Tensor *tensor, const Tensor *minus, int axis) {
    const float *x = tensor->data, *other = minus ? minus->data : NULL;
    int64_t inner = dims_product(tensor->dims, axis + 1, tensor->rank);
    for (size_t at = 0; at < tensor->count;)
        for (int64_t channel = 0; channel < tensor->dims[axis]; channel++) {
            Moments moments = channels[channel];
            for (int64_t i = 0; i < inner; i++, at++) {
                double value = other ? (double)x[at] - other[at] : x[at];
                moments.peak = fabs(value) > moments.peak ? fabs(value) : moments.peak;
                moments.sum += value;
                moments.squares += value * value;
            }
            channels[channel] = moments;
        }
}
