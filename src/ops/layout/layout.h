/* What the operators that rearrange elements share. Their kernels see only the size of an element. */
#pragma once

#include <inttypes.h>
#include <string.h>

#include "ops/element.h"
#include "tensor/walk.h"

/* The types that most of these operators came to take, and when. */
#define NARROW_TYPES "int4@21, uint4@21, float4e2m1@23, float8e8m0@24, int2@25, uint2@25"

/* Axes counted from the front, in the order given. */
typedef struct {
    int count; /* -1 if they are not known */
    int of[MAX_RANK];
    bool has[MAX_RANK];
} Axes;

/* Checks that they are in range and distinct. A list that is not present stands for the first `otherwise` axes. */
bool layout_axes(OpCall *call, OpInts list, int rank, int64_t otherwise, Axes *axes);
/* For messages: [batch,-1,8]. */
Phrase layout_list_text(OpInts list);
/* A list of sizes, which must be a vector. */
bool layout_sizes(OpCall *call, size_t port, OpInts *sizes);
/* Counts an index from the front, or fails naming the port that it came from. */
bool layout_index(OpCall *call, size_t port, int64_t *index, int64_t size, int axis);
/* The elements of an integer input, in scratch space. */
int64_t *layout_indices(OpCall *call, size_t port);

static inline Strides layout_strides(const Tensor *tensor) {
    Strides strides;
    dims_strides(tensor->rank, tensor->dims, strides.of);
    return strides;
}

static inline char *layout_at(const Tensor *tensor, int64_t index) {
    return (char *)tensor->data + index * (int64_t)dtype_size(tensor->dtype);
}

/* With the commonest sizes spelled out, so that they compile to a single move. */
static inline void layout_copy(void *to, const void *from, size_t bytes) {
    if (bytes == 4)
        memcpy(to, from, 4);
    else if (bytes == 8)
        memcpy(to, from, 8);
    else
        memcpy(to, from, bytes);
}

/* Sets elements to the first of `value`, which has the same type; with NULL, to zero or the empty string. */
void layout_fill(Tensor *tensor, int64_t start, int64_t count, const Tensor *value);
/* Fills output 0 from input 0 where each axis has its own map of positions. `source` gives -1 for `fill`. */
bool layout_remap(OpCall *call, int64_t (*source)(const OpCall *call, int axis, int64_t position), const Tensor *fill);
