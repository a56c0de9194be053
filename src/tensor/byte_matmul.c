#include "tensor/byte_matmul.h"

#include <string.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "tensor/byte_tile.h"
#include "tensor/matmul_pieces.h"

/* At a time, so that they are packed while still in the first-level cache. */
enum { GATHERED_ROWS = 64 };

typedef struct {
    const ByteMatmul *product;
    const ByteKernel *kernel;
    Pieces pieces;
    int64_t cells; /* in a packed row of `a` */
    uint32_t *a;
    ByteRow *about_rows;
} Packing;

static uint32_t zero_point_at(const ByteMatrices *matrices, int64_t index) {
    return (uint32_t)matrices->zero_points[index * matrices->zero_point_step];
}

static void pack_a(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const Packing *packing = context;
    const ByteMatrices *a = &packing->product->a;
    int64_t k = packing->product->k;
    bool is_signed = a->dtype == DT_INT8;
    for (int64_t row = begin; row < end; row++) {
        uint32_t sum = packing->kernel->pack_row(packing->a + row * packing->cells, a->data + row * k, k, is_signed);
        uint32_t zero_point = zero_point_at(a, row) + (is_signed ? 128 : 0);
        packing->about_rows[row] = (ByteRow){zero_point, sum - (uint32_t)k * zero_point};
    }
}

static void pack_b(const Packing *packing, int64_t index, Block part, ByteBlock *block) {
    const ByteMatmul *product = packing->product;
    bool is_signed = product->b.dtype == DT_INT8;
    block->cells = ceil_div(part.rows, packing->kernel->cell_depth);
    block->columns = part.columns;
    memset(block->sums, 0, sizeof block->sums);
    for (int64_t j = 0; j < part.columns; j++)
        block->zero_points[j] =
            zero_point_at(&product->b, index * product->n + part.column + j) - (is_signed ? 0 : 128);
    if (!product->gather) {
        const uint8_t *from = product->b.data + (index * product->k + part.row) * product->n + part.column;
        packing->kernel->pack_rows(block, 0, part.rows, from, product->n, is_signed);
        return;
    }
    uint8_t gathered[GATHERED_ROWS * BLOCK_COLUMNS];
    for (int64_t row = 0; row < part.rows; row += GATHERED_ROWS) {
        Block some = {part.row + row, MIN(GATHERED_ROWS, part.rows - row), part.column, part.columns};
        product->gather(product->context, index, some, gathered, part.columns);
        packing->kernel->pack_rows(block, row, some.rows, gathered, part.columns, is_signed);
    }
}

static void multiply_piece(const Packing *packing, int64_t index, Block piece, ByteBlock *block) {
    const ByteMatmul *product = packing->product;
    int64_t a, b, cell_depth = packing->kernel->cell_depth;
    int64_t depth = ceil_div(packing->cells, ceil_div(packing->cells, BLOCK_CELLS)) * cell_depth;
    product->locate(product->context, index, &a, &b);
    for (int64_t k = 0; k < product->k && !interrupted(); k += depth) {
        pack_b(packing, b, (Block){k, MIN(depth, product->k - k), piece.column, piece.columns}, block);
        ByteStrip strip = {.a_step = packing->cells, .block = block, .c_step = product->n, .accumulate = k > 0};
        for (int64_t row = piece.row; row < piece.row + piece.rows; row += TILE_ROWS) {
            strip.rows = MIN(TILE_ROWS, piece.row + piece.rows - row);
            strip.a = packing->a + (a * product->m + row) * packing->cells + k / cell_depth;
            strip.about_rows = packing->about_rows + a * product->m + row;
            strip.c = product->c + (index * product->m + row) * product->n + piece.column;
            packing->kernel->multiply(&strip);
        }
    }
}

static void multiply_pieces(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const Packing *packing = context;
    ByteBlock block;
    for (int64_t index = begin; index < end; index++) {
        int64_t product;
        Block piece = piece_at(&packing->pieces, index, &product);
        multiply_piece(packing, product, piece, &block);
    }
}

bool byte_matmul(const ByteMatmul *product, Error *error) {
    const ByteKernel *kernel = byte_kernel();
    Pieces pieces = {product->count, product->m, product->n, product->k, kernel->panel_width, BLOCK_COLUMNS};
    int64_t rows = product->a_rows, cells = ceil_div(product->k, kernel->cell_depth);
    int64_t about_cells = sizeof(ByteRow) / sizeof(uint32_t);
    Tensor *room = tensor_new(DT_UINT32, 2, (int64_t[]){rows, cells + about_cells}, error);
    if (!room) return false;
    uint32_t *a = room->data;
    Packing packing = {product, kernel, pieces, cells, a, (ByteRow *)(a + rows * cells)};
    bool ok = parallel_for(rows, parallel_grain(cells), pack_a, &packing, error) &&
              pieces_run(&packing.pieces, multiply_pieces, &packing, error);
    tensor_release(room);
    return ok;
}
