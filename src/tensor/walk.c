#include "tensor/walk.h"

#include <string.h>

Strides strides_broadcast(int rank, const int64_t *dims, int to_rank) {
    Strides strides = {0};
    int64_t stride = 1;
    for (int axis = rank - 1; axis >= 0 && axis + to_rank >= rank; axis--) {
        strides.of[axis + to_rank - rank] = dims[axis] == 1 ? 0 : stride;
        stride *= dims[axis];
    }
    return strides;
}

static bool continues_last_axis(const Walk *walk, const Strides *strides, int axis, int64_t size) {
    for (int k = 0; k < walk->operands && walk->rank; k++)
        if (walk->strides[k].of[walk->rank - 1] != strides[k].of[axis] * size) return false;
    return walk->rank > 0;
}

static void add_axis(Walk *walk, const Strides *strides, int axis, int64_t size) {
    if (!continues_last_axis(walk, strides, axis, size)) walk->dims[walk->rank++] = 1;
    walk->dims[walk->rank - 1] *= size;
    for (int k = 0; k < walk->operands; k++) walk->strides[k].of[walk->rank - 1] = strides[k].of[axis];
}

bool walk_start(Walk *walk, int rank, const int64_t *dims, int operands, const Strides *strides) {
    *walk = (Walk){.length = 1, .operands = operands};
    if (dims_product(dims, 0, rank) == 0) return false;
    for (int axis = 0; axis < rank; axis++)
        if (dims[axis] != 1) add_axis(walk, strides, axis, dims[axis]);
    if (walk->rank) {
        walk->length = walk->dims[--walk->rank];
        for (int k = 0; k < operands; k++) walk->step[k] = walk->strides[k].of[walk->rank];
    }
    walk->rows = dims_product(walk->dims, 0, walk->rank);
    return true;
}

bool walk_next(Walk *walk) {
    for (int axis = walk->rank - 1; axis >= 0; axis--) {
        bool wraps = ++walk->index[axis] == walk->dims[axis];
        int64_t moved = wraps ? 1 - walk->dims[axis] : 1;
        for (int k = 0; k < walk->operands; k++) walk->offset[k] += moved * walk->strides[k].of[axis];
        if (!wraps) return true;
        walk->index[axis] = 0;
    }
    return false;
}

void walk_seek(Walk *walk, int64_t row) {
    memset(walk->offset, 0, sizeof walk->offset);
    for (int axis = walk->rank - 1; axis >= 0; row /= walk->dims[axis--]) {
        walk->index[axis] = row % walk->dims[axis];
        for (int k = 0; k < walk->operands; k++) walk->offset[k] += walk->index[axis] * walk->strides[k].of[axis];
    }
}

/* Inlined with a constant size, so that each memcpy is a single move. */
static inline __attribute__((always_inline)) void copy_spaced(char *to, const char *from, const Walk *walk,
                                                              int64_t size) {
    int64_t length = walk->length, to_step = walk->step[0] * size, from_step = walk->step[1] * size;
    for (int64_t i = 0; i < length; i++) memcpy(to + i * to_step, from + i * from_step, (size_t)size);
}

static void copy_row(char *to, const char *from, const Walk *walk, int64_t size) {
    switch (walk->step[0] == 1 && walk->step[1] == 1 ? 0 : size) {
    case 0: memcpy(to, from, (size_t)(walk->length * size)); break;
    case 1: copy_spaced(to, from, walk, 1); break;
    case 2: copy_spaced(to, from, walk, 2); break;
    case 4: copy_spaced(to, from, walk, 4); break;
    case 8: copy_spaced(to, from, walk, 8); break;
    default: copy_spaced(to, from, walk, size);
    }
}

void strided_copy(void *to, Strides to_strides, const void *from, Strides from_strides, int rank, const int64_t *dims,
                  size_t size) {
    Walk walk;
    int64_t bytes = (int64_t)size;
    for (bool more = walk_start(&walk, rank, dims, 2, (Strides[]){to_strides, from_strides}); more;
         more = walk_next(&walk))
        copy_row((char *)to + walk.offset[0] * bytes, (const char *)from + walk.offset[1] * bytes, &walk, bytes);
}
