#include "tensor/simd.h"

static SimdLevel chosen = SIMD_LEVELS;

SimdLevel simd_best(void) {
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return SIMD_PORTABLE;
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") ? SIMD_AVX512 : SIMD_AVX2;
#else
    return SIMD_PORTABLE;
#endif
}

SimdLevel simd_level(void) {
    if (chosen == SIMD_LEVELS) chosen = simd_best();
    return chosen;
}

SimdLevel simd_set_level(SimdLevel level) {
    SimdLevel before = simd_level();
    chosen = level;
    return before;
}
