/* Which vector instructions the specialised kernels use. */
#pragma once

#include <stdbool.h>

typedef enum {
    SIMD_GENERIC, /* no specialised kernel at all: the definitions run */
    SIMD_PORTABLE,
    SIMD_AVX2,
    SIMD_AVX512,
    SIMD_LEVELS
} SimdLevel;

/* The best that this processor has, which is also the level at first. */
SimdLevel simd_best(void);
SimdLevel simd_level(void);
/* Returns the level before. `level` may not be above simd_best(). */
SimdLevel simd_set_level(SimdLevel level);
