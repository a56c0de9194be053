#include "tensor/matmul.h"

#include "base/interrupt.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "tensor/simd.h"
#include "tensor/sum.h"
#include "tensor/tile.h"

enum {
    GATHERED_ROWS = 16,        /* at a time, so that they are packed while still in the first-level cache */
    MOST_ROWS = 2048,          /* in one piece, which bounds the time between two polls for an interrupt */
    LEAST_ROWS = 96,           /* in a piece that is cut to occupy threads, since each piece packs `b` anew */
    WORK_OF_A_RANGE = 1 << 19, /* multiplications that are worth handing to another thread */
    CACHE_LINE = 64,
};

static Matmul product_at(const MatmulBatch *batch, int64_t index) {
    Matmul product = batch->first;
    if (batch->locate) batch->locate(batch->context, index, &product);
    return product;
}

/* ---- The definition ---- */

static void generic_elements(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const MatmulBatch *batch = context;
    for (int64_t at = begin; at < end; at++) {
        Matmul p = product_at(batch, at / batch->first.n / batch->first.m);
        int64_t i = at / p.n % p.m, j = at % p.n;
        Sum sum = p.accumulate ? sum_load(p.dtype, p.c, i * p.c_step + j) : (Sum){0};
        if (p.row_bias) sum = sum_add(sum, sum_load(p.dtype, p.row_bias, i));
        for (int64_t k = 0; k < p.k; k++)
            sum = sum_add_product(sum, sum_load(p.dtype, p.a.data, i * p.a.row_step + k * p.a.column_step),
                                  sum_load(p.dtype, p.b.data, k * p.b.row_step + j * p.b.column_step));
        sum_store(p.dtype, p.c, i * p.c_step + j, sum);
    }
}

/* ---- The packed product: each `c` is cut into pieces, and a piece is one thread's from start to end ---- */

typedef struct {
    const MatmulBatch *batch;
    const TileKernel *kernel;
    int64_t size;                      /* of an element */
    int64_t row_pieces, column_pieces; /* in each product */
} Packing;

static int64_t ceil_div(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

/* Where piece `index` starts, when `length` is cut as evenly as multiples of `unit` allow. */
static int64_t piece_start(int64_t length, int64_t unit, int64_t pieces, int64_t index) {
    return MIN(ceil_div(length, unit) * index / pieces * unit, length);
}

static Matrix matrix_from(Matrix matrix, int64_t row, int64_t column, int64_t size) {
    matrix.data = (const char *)matrix.data + (row * matrix.row_step + column * matrix.column_step) * size;
    return matrix;
}

static void pack_block(const Packing *packing, const Matmul *product, Block block, void *packed) {
    const MatmulBatch *batch = packing->batch;
    if (!batch->gather) {
        Matrix from = matrix_from(product->b, block.row, block.column, packing->size);
        packing->kernel->pack(packed, block.rows, from, (Block){0, block.rows, 0, block.columns});
        return;
    }
    _Alignas(CACHE_LINE) char gathered[GATHERED_ROWS * BLOCK_BYTES];
    Matrix from = {gathered, BLOCK_BYTES / packing->size, 1};
    for (int64_t row = 0; row < block.rows; row += GATHERED_ROWS) {
        int64_t rows = MIN(GATHERED_ROWS, block.rows - row);
        batch->gather(batch->context, product, (Block){block.row + row, rows, block.column, block.columns}, gathered,
                      from.row_step);
        packing->kernel->pack(packed, block.rows, from, (Block){row, rows, 0, block.columns});
    }
}

static void multiply_block(const Packing *packing, const Matmul *product, Block piece, Block block,
                           const void *packed) {
    int64_t size = packing->size;
    Strip strip = {.columns = piece.columns,
                   .depth = block.rows,
                   .packed = packed,
                   .c_step = product->c_step,
                   .accumulate = product->accumulate || block.row > 0};
    for (int64_t row = piece.row; row < piece.row + piece.rows; row += TILE_ROWS) {
        strip.rows = MIN(TILE_ROWS, piece.row + piece.rows - row);
        strip.a = matrix_from(product->a, row, block.row, size);
        strip.c = (char *)product->c + (row * product->c_step + piece.column) * size;
        strip.row_bias = product->row_bias && block.row == 0 ? (const char *)product->row_bias + row * size : NULL;
        packing->kernel->multiply(&strip);
    }
}

static Block piece_at(const Packing *packing, int64_t index) {
    const Matmul *product = &packing->batch->first;
    int64_t i = index % packing->row_pieces, j = index / packing->row_pieces % packing->column_pieces;
    int64_t width = packing->kernel->panel_width;
    Block piece = {.row = piece_start(product->m, TILE_ROWS, packing->row_pieces, i),
                   .column = piece_start(product->n, width, packing->column_pieces, j)};
    piece.rows = piece_start(product->m, TILE_ROWS, packing->row_pieces, i + 1) - piece.row;
    piece.columns = piece_start(product->n, width, packing->column_pieces, j + 1) - piece.column;
    return piece;
}

static void multiply_pieces(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const Packing *packing = context;
    _Alignas(CACHE_LINE) char packed[BLOCK_DEPTH * BLOCK_BYTES];
    for (int64_t index = begin; index < end; index++) {
        Matmul product = product_at(packing->batch, index / (packing->row_pieces * packing->column_pieces));
        Block piece = piece_at(packing, index);
        int64_t depth = ceil_div(product.k, ceil_div(product.k, BLOCK_DEPTH));
        for (int64_t k = 0; k < product.k && !interrupted(); k += depth) {
            Block block = {k, MIN(depth, product.k - k), piece.column, piece.columns};
            pack_block(packing, &product, block, packed);
            multiply_block(packing, &product, piece, block, packed);
        }
    }
}

/* Cuts further, until the threads can have nearly equal shares. */
static void cut_for_threads(Packing *packing, int threads) {
    const Matmul *product = &packing->batch->first;
    int64_t panels = ceil_div(product->n, packing->kernel->panel_width);
    for (;;) {
        int64_t pieces = packing->batch->count * packing->row_pieces * packing->column_pieces;
        bool even_columns = panels % packing->column_pieces == 0 || panels >= 8 * packing->column_pieces;
        if (pieces >= 8 * (int64_t)threads || (pieces % threads == 0 && even_columns)) return;
        int64_t rows = product->m / (packing->row_pieces + 1), columns = product->n / (packing->column_pieces + 1);
        if (rows >= LEAST_ROWS && rows >= columns)
            packing->row_pieces++;
        else if (columns >= 2 * packing->kernel->panel_width)
            packing->column_pieces++;
        else
            return;
    }
}

bool matmul_batch(const MatmulBatch *batch, Error *error) {
    const Matmul *product = &batch->first;
    int64_t elements = batch->count * product->m * product->n;
    if (elements == 0) return true;
    if (product->k == 0 || (simd_level() == SIMD_GENERIC && !batch->gather))
        return parallel_for(elements, parallel_grain(product->k), generic_elements, batch, error);

    Packing packing = {batch, tile_kernel(product->dtype), (int64_t)dtype_size(product->dtype)};
    packing.row_pieces = ceil_div(product->m, MOST_ROWS);
    packing.column_pieces = ceil_div(product->n, BLOCK_BYTES / packing.size);
    double work = (double)elements * (double)product->k * (1 + 8.0 / (double)product->m);
    if (parallel_threads() > 1 && work >= 2 * WORK_OF_A_RANGE) cut_for_threads(&packing, parallel_threads());
    int64_t pieces = batch->count * packing.row_pieces * packing.column_pieces;
    return parallel_for(pieces, 1 + (int64_t)(WORK_OF_A_RANGE * (double)pieces / work), multiply_pieces, &packing,
                        error);
}

bool matmul(const Matmul *product, Error *error) {
    return matmul_batch(&(MatmulBatch){.first = *product, .count = 1}, error);
}
