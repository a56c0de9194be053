/* The floats that C lacks: float16, bfloat16, and those of 8 and 4 bits. */
#pragma once

#include "tensor/dtype.h"

double minifloat_decode(DType dtype, uint16_t bits);
/* Rounds to nearest even. With `saturate`, an 8-bit float too large becomes the largest finite one; without, infinity
 * or NaN. The 16-bit types never saturate, the 4-bit one always does, and float8e8m0 rounds up. */
uint16_t minifloat_encode(DType dtype, double real, bool saturate);
