/* Strided loops over several tensors at once, for broadcasting, transposing, slicing and reducing.
 *
 *     for (bool more = walk_start(&walk, ...); more; more = walk_next(&walk))
 *         for (int64_t i = 0; i < walk.length; i++) use(a[walk.offset[0] + i * walk.step[0]]);
 *
 * Axes that are contiguous in every operand are merged, so rows are as long as they can be. */
#pragma once

#include "tensor/tensor.h"

enum { WALK_OPERANDS = 4 };

typedef struct {
    int64_t of[MAX_RANK];
} Strides;

typedef struct {
    int64_t length;                /* of each row */
    int64_t step[WALK_OPERANDS];   /* along a row, in elements */
    int64_t offset[WALK_OPERANDS]; /* of the current row's start */
    int64_t rows;
    int rank, operands;
    int64_t dims[MAX_RANK], index[MAX_RANK];
    Strides strides[WALK_OPERANDS];
} Walk;

/* The strides that read a tensor of shape `dims` broadcast to rank `to_rank`: 0 wherever it has size 1. */
Strides strides_broadcast(int rank, const int64_t *dims, int to_rank);

/* False if there is no element. */
bool walk_start(Walk *walk, int rank, const int64_t *dims, int operands, const Strides *strides);
bool walk_next(Walk *walk);
/* Goes to a row, so that threads can share out `rows`. */
void walk_seek(Walk *walk, int64_t row);

/* Copies elements of `size` bytes, at any alignment, between two strided layouts of the shape `dims`. */
void strided_copy(void *to, Strides to_strides, const void *from, Strides from_strides, int rank, const int64_t *dims,
                  size_t size);
