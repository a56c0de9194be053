/* Cutting the results of matrix products into pieces, each of which is one thread's from start to end. */
#pragma once

#include "base/parallel.h"
#include "tensor/matmul.h"

typedef struct {
    int64_t count, m, n, k;            /* of the products */
    int64_t panel_width, most_columns; /* a piece has whole panels, but for the last */
    int64_t row_pieces, column_pieces; /* in each product; pieces_run sets them */
} Pieces;

static inline int64_t ceil_div(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

/* Cuts, and has the threads do all pieces of all products. False when interrupted. */
bool pieces_run(Pieces *pieces, RangeTask task, const void *context, Error *error);
/* Where a piece lies, and in which product. */
Block piece_at(const Pieces *pieces, int64_t index, int64_t *product);
