/* Where a symbol or an opaque size comes from. It needs no inference, so shape rules can ask it. */
#pragma once

#include "ir/model.h"

/* The key of the opaque size that stands for one axis of a value. */
static inline uint64_t axis_key(ValueId value, int axis) {
    return (uint64_t)value * MAX_RANK + (uint64_t)axis;
}

/* The value that an opaque size was first seen in, or 0 for any other size. */
ValueId opaque_origin(Size leaf);
/* Whether it is no size of the model's inputs, as the count that a NonZero finds is not. */
bool leaf_depends_on_data(const Model *model, Size leaf);
/* By its name it is a cache's length or a count of findings, or only inputs named like a cache have it. */
bool leaf_is_often_empty(const Model *model, Size leaf);
