/* Which vector instructions the specialised kernels use. */
#pragma once

#include <stdbool.h>

/* From the slowest to the fastest. A processor may have a level and lack an earlier one. */
typedef enum {
    SIMD_GENERIC, /* no specialised kernel at all: the definitions run */
    SIMD_PORTABLE,
    SIMD_AVX2,
    SIMD_AVX2_VNNI, /* VNNI changes only the products of bytes */
    SIMD_AVX512,
    SIMD_AVX512_VNNI,
    SIMD_LEVELS
} SimdLevel;

bool simd_has(SimdLevel level);
/* At first, the best that this processor has. */
SimdLevel simd_level(void);
/* Returns the level before. The processor must have the new one. */
SimdLevel simd_set_level(SimdLevel level);
