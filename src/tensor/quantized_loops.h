/* The loops that quantized operators have beside their products, in the vector instructions of the current SimdLevel.
 */
#pragma once

#include "tensor/dtype.h"
#include "tensor/loops.h"

/* A step of 0 repeats one element. */
typedef struct {
    const double *data;
    int64_t step; /* 0 or 1 */
} DoubleRun;

/* Rows of a matrix whose columns are packed into 32-bit words, the first level in the lowest bits. Each of the three
 * arrays has `width` columns, which is a multiple of any vector's length. */
typedef struct {
    const uint32_t *words;
    const float *zero_points, *scales; /* a row for each block */
    int64_t width, bits, block;        /* the last two are powers of 2 */
    int64_t first, rows;               /* the arrays start with the word and the block of the row `first` */
} PackedLevels;

typedef struct {
    /* Rounds to even, adds the zero points, and saturates to an integer type of up to 16 bits. A NaN gives 0, and makes
     * the result false. */
    bool (*quantize)(const LooseFloat *quotients, FloatRun zero_points, DType dtype, void *to, int64_t count);
    /* Widens the range, which is the least and the most so far. A NaN makes both NaN. */
    void (*widen_range)(const LooseFloat *x, int64_t count, float range[2]);
    /* (sum + bias) * factor, in double. */
    void (*scale_sums)(const int32_t *sums, DoubleRun bias, DoubleRun factor, float *y, int64_t count);
    /* (a + b) / divisor for ZIP_ADD, and otherwise a * b / divisor, in double. */
    void (*combine)(FloatZip zip, FloatRun a, FloatRun b, double divisor, float *y, int64_t count);
    /* Makes floats that are whole numbers into int32, in place. */
    void (*to_integers)(void *elements, int64_t count);
    /* (level - zero point) * scale, row after row. */
    void (*unpack)(const PackedLevels *levels, float *y);
} QuantizedLoops;

const QuantizedLoops *quantized_loops(void);
