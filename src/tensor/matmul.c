#include "tensor/matmul.h"

#include "base/interrupt.h"
#include "base/memory.h"
#include "tensor/convert.h"
#include "tensor/matmul_pieces.h"
#include "tensor/simd.h"
#include "tensor/sum.h"
#include "tensor/tile.h"

enum {
    GATHERED_ROWS = 16, /* at a time, so that they are packed while still in the first-level cache */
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

/* ---- The packed product ---- */

typedef struct {
    const MatmulBatch *batch;
    const TileKernel *kernel;
    int64_t size; /* of an element */
    Pieces pieces;
} Packing;

static Matrix matrix_from(Matrix matrix, int64_t row, int64_t column, int64_t size) {
    matrix.data = (const char *)matrix.data + (row * matrix.row_step + column * matrix.column_step) * size;
    return matrix;
}

static void gather_halves(const void *context, const Matmul *product, Block block, void *to, int64_t step) {
    (void)context;
    for (int64_t i = 0; i < block.rows; i++)
        convert_run(product->b_dtype, matrix_from(product->b, block.row + i, block.column, sizeof(uint16_t)).data,
                    DT_FLOAT, (float *)to + i * step, block.columns);
}

static void pack_gathered(const Packing *packing, const Matmul *product, Block block, void *packed) {
    const MatmulBatch *batch = packing->batch;
    _Alignas(CACHE_LINE) char gathered[GATHERED_ROWS * BLOCK_BYTES];
    Matrix from = {gathered, BLOCK_BYTES / packing->size, 1};
    for (int64_t row = 0; row < block.rows; row += GATHERED_ROWS) {
        Block some = {block.row + row, MIN(GATHERED_ROWS, block.rows - row), block.column, block.columns};
        (batch->gather ? batch->gather : gather_halves)(batch->context, product, some, gathered, from.row_step);
        packing->kernel->pack(packed, block.rows, from, (Block){row, some.rows, 0, block.columns});
    }
}

/* One panel of 16-bit floats that are stored column after column. */
static void pack_half_columns(const Packing *packing, const Matmul *product, Block panel, void *packed) {
    _Alignas(CACHE_LINE) float columns[WIDEST_PANEL][BLOCK_DEPTH];
    for (int64_t j = 0; j < panel.columns; j++)
        convert_run(product->b_dtype, matrix_from(product->b, panel.row, panel.column + j, sizeof(uint16_t)).data,
                    DT_FLOAT, columns[j], panel.rows);
    packing->kernel->pack(packed, panel.rows, (Matrix){columns, 1, BLOCK_DEPTH},
                          (Block){0, panel.rows, 0, panel.columns});
}

static void pack_by_panels(const Packing *packing, const Matmul *product, Block block, char *packed) {
    const MatmulBatch *batch = packing->batch;
    int64_t width = packing->kernel->panel_width;
    for (int64_t j = 0; j < block.columns; j += width, packed += width * block.rows * packing->size) {
        Block panel = {block.row, block.rows, block.column + j, MIN(width, block.columns - j)};
        if (batch->fill_panel)
            batch->fill_panel(batch->context, panel, packed, width);
        else
            pack_half_columns(packing, product, panel, packed);
    }
}

static void pack_block(const Packing *packing, const Matmul *product, Block block, void *packed) {
    if (packing->batch->fill_panel || (product->b_dtype && product->b.column_step != 1))
        pack_by_panels(packing, product, block, packed);
    else if (packing->batch->gather || product->b_dtype)
        pack_gathered(packing, product, block, packed);
    else
        packing->kernel->pack(packed, block.rows, matrix_from(product->b, block.row, block.column, packing->size),
                              (Block){0, block.rows, 0, block.columns});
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

static void multiply_pieces(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const Packing *packing = context;
    _Alignas(CACHE_LINE) char packed[BLOCK_DEPTH * BLOCK_BYTES];
    for (int64_t index = begin; index < end; index++) {
        int64_t which;
        Block piece = piece_at(&packing->pieces, index, &which);
        Matmul product = product_at(packing->batch, which);
        int64_t depth = ceil_div(product.k, ceil_div(product.k, BLOCK_DEPTH));
        for (int64_t k = 0; k < product.k && !interrupted(); k += depth) {
            Block block = {k, MIN(depth, product.k - k), piece.column, piece.columns};
            pack_block(packing, &product, block, packed);
            multiply_block(packing, &product, piece, block, packed);
        }
    }
}

bool matmul_batch(const MatmulBatch *batch, Error *error) {
    const Matmul *product = &batch->first;
    int64_t elements = batch->count * product->m * product->n;
    if (elements == 0) return true;
    if (product->k == 0 || (simd_level() == SIMD_GENERIC && !batch->gather))
        return parallel_for(elements, parallel_grain(product->k), generic_elements, batch, error);

    Packing packing = {batch, tile_kernel(product->dtype), (int64_t)dtype_size(product->dtype)};
    packing.pieces = (Pieces){
        batch->count, product->m, product->n, product->k, packing.kernel->panel_width, BLOCK_BYTES / packing.size};
    return pieces_run(&packing.pieces, multiply_pieces, &packing, error);
}

bool matmul(const Matmul *product, Error *error) {
    return matmul_batch(&(MatmulBatch){.first = *product, .count = 1}, error);
}
