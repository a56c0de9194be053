/* The innermost loops of the product of bytes, for one set of instructions.
 *
 * They work on cells: 32 bits that hold consecutive elements along the depth, which one lane multiplies and adds up.
 * With VNNI a cell is four bytes. Elsewhere it is two 16-bit integers, since the instruction of AVX2 that multiplies
 * bytes saturates. Either way `a` is packed as uint8 and `b` as int8, so 128 is added to a signed `a` and taken from an
 * unsigned `b`. Their zero points must move with them. */
#pragma once

#include "tensor/tile.h"

/* A packed block of `b` stays in the second-level cache. */
enum { BLOCK_CELLS = 256, BLOCK_COLUMNS = 256 };

/* Panels, each as wide as a tile and stored row after row. */
typedef struct {
    _Alignas(64) uint32_t panels[BLOCK_CELLS * BLOCK_COLUMNS];
    uint32_t sums[BLOCK_COLUMNS], zero_points[BLOCK_COLUMNS]; /* of each column */
    int64_t cells, columns;
} ByteBlock;

typedef struct {
    uint32_t zero_point;
    uint32_t sum; /* of the elements less the zero point, over the whole depth */
} ByteRow;

/* Up to TILE_ROWS rows of `c`, from as many packed rows of `a` and a block. */
typedef struct {
    int64_t rows;
    const uint32_t *a;
    int64_t a_step;
    const ByteRow *about_rows;
    const ByteBlock *block;
    int32_t *c;
    int64_t c_step;
    bool accumulate; /* for each block but the first along the depth */
} ByteStrip;

typedef struct {
    int64_t panel_width, cell_depth;
    /* Fills the last cell up with 0, and gives the sum of what it has packed. */
    uint32_t (*pack_row)(uint32_t *cells, const uint8_t *row, int64_t depth, bool is_signed);
    /* Packs the rows `first` and on of a block, and adds them to its sums. `first` starts a cell. */
    void (*pack_rows)(ByteBlock *block, int64_t first, int64_t rows, const uint8_t *from, int64_t step, bool is_signed);
    void (*multiply)(const ByteStrip *strip);
} ByteKernel;

/* At the current SimdLevel. */
const ByteKernel *byte_kernel(void);
