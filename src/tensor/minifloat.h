/* The floats that C lacks: float16, bfloat16, and those of 8, 6 and 4 bits. */
#pragma once

#include "tensor/dtype.h"

double minifloat_decode(DType dtype, uint16_t bits);
/* Rounds to nearest even. With `saturate`, an 8-bit float too large becomes the largest finite one; without, infinity
 * or NaN. The 16-bit types never saturate, those under 8 bits always do, and float8e8m0 rounds up. */
uint16_t minifloat_encode(DType dtype, double real, bool saturate);
/* The same where no operator asks for either: it saturates, but an infinity that the type holds stays one. */
uint16_t minifloat_nearest(DType dtype, double real);

/* The same for many elements of float16 or bfloat16, which need not be aligned. */
void minifloat_decode_16(DType dtype, const void *codes, double *reals, size_t count);
void minifloat_encode_16(DType dtype, void *codes, const double *reals, size_t count);
