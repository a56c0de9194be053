/* Products whose weights become floats one panel at a time: those of MatMulNBits, and 16-bit floats. */
#include <string.h>

#include "ops/microsoft/matmul_n_bits.h"
#include "ops/tuned/tuned.h"
#include "tensor/quantized_loops.h"
#include "tensor/tile.h"
#include "tensor/transpose.h"

/* ---- MatMulNBits ---- */

/* A panel may start and end within a word, and within a block. */
enum { MOST_WORDS = BLOCK_DEPTH / 4 + 2, MOST_BLOCKS = BLOCK_DEPTH / 16 + 2, CACHE_LINE = 64 };

/* Copies elements of 4 bytes that are stored column after column, `step` apart. `part` counts such elements. */
static void turn_columns(void *to, int64_t width, const Tensor *from, int64_t step, Block part) {
    const char *first = (const char *)from->data + (part.column * step + part.row) * 4;
    if (part.columns < width) memset(to, 0, (size_t)(part.rows * width) * 4);
    transpose_matrix(to, width, first, step, part.columns, part.rows, 4);
    /* There are more columns than a processor follows by itself. */
    for (int64_t j = 0; part.row + part.rows < step && j < part.columns; j++)
        for (int64_t at = part.rows * 4; at < part.rows * 8; at += CACHE_LINE)
            __builtin_prefetch(first + j * step * 4 + at, 0, 2);
}

static void turn_zero_points(const NBits *p, float *to, int64_t width, Block blocks) {
    const Tensor *given = op_in(p->call, NBITS_ZERO_POINTS);
    if (given && given->dtype == DT_FLOAT) {
        turn_columns(to, width, given, p->blocks, blocks);
        return;
    }
    for (int64_t i = 0; i < blocks.rows * width; i++) to[i] = (float)(1 << (p->bits - 1));
    for (int64_t j = 0; given && j < blocks.columns; j++) {
        const uint8_t *bytes = (const uint8_t *)given->data + (blocks.column + j) * p->zero_point_bytes;
        for (int64_t i = 0; i < blocks.rows; i++)
            to[i * width + j] = (float)nbits_unpack(bytes, blocks.row + i, p->bits);
    }
}

/* The units of `size` rows that a panel touches. */
static Block in_units(Block panel, int64_t size) {
    int64_t first = panel.row / size, last = (panel.row + panel.rows - 1) / size;
    return (Block){first, last - first + 1, panel.column, panel.columns};
}

static void unpack_panel(const void *context, Block panel, void *to, int64_t width) {
    const NBits *p = context;
    _Alignas(CACHE_LINE) uint32_t words[MOST_WORDS * WIDEST_PANEL];
    _Alignas(CACHE_LINE) float scales[MOST_BLOCKS * WIDEST_PANEL], zero_points[MOST_BLOCKS * WIDEST_PANEL];
    int64_t per_word = 32 / p->bits;
    turn_columns(words, width, op_in(p->call, NBITS_LEVELS), p->blocks * p->block / per_word,
                 in_units(panel, per_word));
    turn_columns(scales, width, op_in(p->call, NBITS_SCALES), p->blocks, in_units(panel, p->block));
    turn_zero_points(p, zero_points, width, in_units(panel, p->block));
    quantized_loops()->unpack(
        &(PackedLevels){words, zero_points, scales, width, p->bits, p->block, panel.row, panel.rows}, to);
}

static bool run_n_bits(OpCall *call, const TunedKernel *kernel) {
    (void)kernel;
    return tuned_output(call, 0) && nbits_multiply(call, (MatmulBatch){.fill_panel = unpack_panel});
}

/* ---- MatMul and Gemm ---- */

static bool has_half_weight(const OpCall *call) {
    return tuned_all_floats(call) && dtype_is_half(op_in(call, 1)->dtype);
}

static bool run_half_product(OpCall *call, const TunedKernel *kernel) {
    (void)kernel;
    return tuned_output(call, 0) && call->def->kernel(call);
}

const TunedKernel tuned_n_bits = {NULL, run_n_bits};
const TunedKernel tuned_half_product = {has_half_weight, run_half_product, .halves = PORT(1)};
