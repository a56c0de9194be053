/* The innermost loops of the matrix product, for one element type and one vector width. */
#pragma once

#include "tensor/matmul.h"

/* A block of `b` is packed into panels, each as wide as a tile and stored row after row. These sizes keep the packed
 * block in the second-level cache, and the rows of `a` that sweep over it in the first. */
enum { TILE_ROWS = 6, BLOCK_DEPTH = 256, BLOCK_BYTES = 768, WIDEST_PANEL = 64 };

/* Up to TILE_ROWS rows of `c`, from as many rows of `a` and a packed block. */
typedef struct {
    int64_t rows, columns, depth;
    Matrix a;
    const void *packed;
    void *c;
    int64_t c_step;
    bool accumulate;
    const void *row_bias;
} Strip;

typedef struct {
    int64_t panel_width;
    /* Packs `from`, which holds the rows `block.row` and on of a block with `depth` rows in all. */
    void (*pack)(void *packed, int64_t depth, Matrix from, Block block);
    void (*multiply)(const Strip *strip);
} TileKernel;

/* For DT_FLOAT, DT_DOUBLE or DT_INT64, at the current SimdLevel. */
const TileKernel *tile_kernel(DType dtype);
