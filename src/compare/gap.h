/* How far apart two results are. */
#pragma once

#include "tensor/datum.h"

typedef enum {
    GAP_NONE,       /* the same bits */
    GAP_NUMBERS,    /* as the figures say */
    GAP_NON_FINITE, /* a NaN or an infinity on one side that the other lacks */
    GAP_SHAPE,      /* the shapes, or the lengths of sequences */
    GAP_TYPE,
} GapKind;

/* Three measures, since each is blind somewhere. `absolute` misses an error beside a huge element, such as a mask's.
 * `worst` weighs each error against its own element plus a typical one, and tops out at a zero. Both are swamped by one
 * flipped rounding, which `mean` is not. For integers, booleans and strings nothing is weighed. */
typedef struct {
    GapKind kind;
    double absolute, worst, mean;
    double largest; /* finite magnitude in the first result */
    double typical; /* the magnitude that `worst` and `mean` add to each element's */
    double unit;    /* relative rounding error of the coarser type; 0 where nothing rounds */
    size_t count, differing;
    size_t lost_zeros;    /* of the first result, where the second has another number */
    size_t non_finite[2]; /* by side: its NaNs and infinities where the other has a number */
    /* The flat index of the element with the largest error, which is `expected` in the first and `found` in the second.
     * An error that is a mere rounding of a huge element is quoted only if there is no other. */
    size_t at;
    double expected, found;
    double severity; /* of that element */
} Gap;

/* With `any_width`, two float types may differ, or two integer types. */
Gap gap_between(Datum expected, Datum found, bool any_width);
/* The same, weighed as another gap was, so that the two can be compared. */
Gap gap_weighed_like(const Gap *other, Datum expected, Datum found);
/* The largest error over the largest magnitude. Infinite where numbers cannot say it. */
double gap_relative(const Gap *gap);
/* Widens `noise` to cover `sample`. */
void gap_cover(Gap *noise, const Gap *sample);
/* Whether the gap is at most `factor` times the noise plus `units` roundings, by every measure. */
bool gap_within(const Gap *gap, const Gap *noise, double factor, double units);

double rounding_unit(DType dtype);

typedef struct {
    bool nan, infinite, zero, finite; /* whether it has such an element */
    double largest;                   /* finite magnitude */
    double largest_unmasked;          /* the same, without the very low numbers that a mask holds */
} Contents;

Contents datum_contents(Datum datum);
/* Never 0. Tensors that hold one number throughout have the same digest at any shape. */
uint64_t datum_digest(Datum datum);

/* Reads a tensor as doubles, a block at a time: `for (Block b = {tensor}; block_next(&b);) use(b.reals, b.count);` */
typedef struct {
    const Tensor *tensor;
    size_t start, count;
    double reals[256];
} Block;

bool block_next(Block *block);
