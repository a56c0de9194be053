#include "tensor/matmul_pieces.h"

#include "base/memory.h"
#include "tensor/tile.h"

enum {
    MOST_ROWS = 2048,          /* in one piece, which bounds the time between two polls for an interrupt */
    LEAST_ROWS = 96,           /* in a piece that is cut to occupy threads, since each piece packs `b` anew */
    WORK_OF_A_RANGE = 1 << 19, /* multiplications that are worth handing to another thread */
};

/* Where piece `index` starts, when `length` is cut as evenly as multiples of `unit` allow. */
static int64_t piece_start(int64_t length, int64_t unit, int64_t pieces, int64_t index) {
    return MIN(ceil_div(length, unit) * index / pieces * unit, length);
}

Block piece_at(const Pieces *pieces, int64_t index, int64_t *product) {
    int64_t i = index % pieces->row_pieces, j = index / pieces->row_pieces % pieces->column_pieces;
    Block piece = {.row = piece_start(pieces->m, TILE_ROWS, pieces->row_pieces, i),
                   .column = piece_start(pieces->n, pieces->panel_width, pieces->column_pieces, j)};
    piece.rows = piece_start(pieces->m, TILE_ROWS, pieces->row_pieces, i + 1) - piece.row;
    piece.columns = piece_start(pieces->n, pieces->panel_width, pieces->column_pieces, j + 1) - piece.column;
    *product = index / (pieces->row_pieces * pieces->column_pieces);
    return piece;
}

/* Cuts further, until the threads can have nearly equal shares. */
static void cut_for_threads(Pieces *pieces, int threads) {
    int64_t panels = ceil_div(pieces->n, pieces->panel_width);
    for (;;) {
        int64_t count = pieces->count * pieces->row_pieces * pieces->column_pieces;
        bool even_columns = panels % pieces->column_pieces == 0 || panels >= 8 * pieces->column_pieces;
        if (count >= 8 * (int64_t)threads || (count % threads == 0 && even_columns)) return;
        int64_t rows = pieces->m / (pieces->row_pieces + 1), columns = pieces->n / (pieces->column_pieces + 1);
        if (rows >= LEAST_ROWS && rows >= columns)
            pieces->row_pieces++;
        else if (columns >= 2 * pieces->panel_width)
            pieces->column_pieces++;
        else
            return;
    }
}

bool pieces_run(Pieces *pieces, RangeTask task, const void *context, Error *error) {
    pieces->row_pieces = ceil_div(pieces->m, MOST_ROWS);
    pieces->column_pieces = ceil_div(pieces->n, pieces->most_columns);
    /* Packing `b` costs as much as multiplying by 8 more rows. */
    double work = (double)(pieces->count * pieces->n) * (double)pieces->k * (double)(pieces->m + 8);
    if (parallel_threads() > 1 && work >= 2 * WORK_OF_A_RANGE) cut_for_threads(pieces, parallel_threads());
    int64_t count = pieces->count * pieces->row_pieces * pieces->column_pieces;
    return parallel_for(count, 1 + (int64_t)(WORK_OF_A_RANGE * (double)count / work), task, context, error);
}
