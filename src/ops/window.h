/* A window that slides over the spatial axes of an [N, C, ...] input, for convolutions and pools. */
#pragma once

#include "ops/op.h"

#define AUTO_PAD_ATTRIBUTE "auto_pad:string(NOTSET SAME_UPPER SAME_LOWER VALID)=\"NOTSET\""

enum { MAX_SPATIAL = MAX_RANK - 2 };

/* Along an axis, output o reads inputs o * stride - pad_begin + k * dilation, for each k below `kernel`.
 * When evaluating, every Size is a number. */
typedef struct {
    int rank; /* the number of spatial axes; in inference it may be RANK_UNKNOWN */
    Size input[MAX_SPATIAL], kernel[MAX_SPATIAL], output[MAX_SPATIAL];
    Size pad_begin[MAX_SPATIAL], pad_end[MAX_SPATIAL]; /* with auto_pad worked out; ceil_mode may reach past pad_end */
    int64_t stride[MAX_SPATIAL], dilation[MAX_SPATIAL];
} Window;

/* Reads and validates kernel_shape, strides, dilations, pads, auto_pad and ceil_mode, whichever the operator has, and
 * works out `output`. `weight` is the port whose trailing sizes are the kernel's, or SIZE_MAX for a pool. */
bool window_parse(OpCall *call, size_t input, size_t weight, Window *window);
/* The same for an input of this shape, such as one that has been permuted to put its channels first. */
bool window_parse_shape(OpCall *call, const Type *input, size_t weight, Window *window);
/* For the reverse direction (ConvTranspose, MaxUnpool), with output_padding and output_shape too. Here input i adds to
 * outputs i * stride - pad_begin + k * dilation. */
bool window_parse_transposed(OpCall *call, size_t input, size_t weight, Window *window);
/* Gives an output the shape [batch, channels, output...]. */
bool window_set_shape(OpCall *call, size_t port, const Window *window, Size batch, Size channels);

/* The taps [*first, *end) of output o that fall inside the input along an axis. */
void window_taps(const Window *window, int axis, int64_t o, int64_t *first, int64_t *end);
/* Steps an index through `dims` in row-major order. False once it has wrapped round to zeros. */
static inline bool index_next(int rank, const int64_t *dims, int64_t *index) {
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (++index[axis] < dims[axis]) return true;
        index[axis] = 0;
    }
    return false;
}
