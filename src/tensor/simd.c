#include "tensor/simd.h"

static SimdLevel chosen = SIMD_LEVELS;

#ifdef __x86_64__
#include <cpuid.h>

/* Not every compiler's __builtin_cpu_supports knows these two. They use the registers of AVX2, so the system has
 * enabled them if it has enabled that. */
static bool has_f16c(void) {
    unsigned a, b, c, d;
    return __get_cpuid(1, &a, &b, &c, &d) && c & bit_F16C;
}

static bool has_avx_vnni(void) {
    enum { AVX_VNNI = 1 << 4 };
    unsigned a, b, c, d;
    return __get_cpuid_count(7, 1, &a, &b, &c, &d) && a & AVX_VNNI;
}

bool simd_has(SimdLevel level) {
    switch (level) {
    case SIMD_AVX2: return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && has_f16c();
    case SIMD_AVX2_VNNI: return simd_has(SIMD_AVX2) && has_avx_vnni();
    case SIMD_AVX512:
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512bw");
    case SIMD_AVX512_VNNI: return simd_has(SIMD_AVX512) && __builtin_cpu_supports("avx512vnni");
    default: return level <= SIMD_PORTABLE;
    }
}
#else
bool simd_has(SimdLevel level) {
    return level <= SIMD_PORTABLE;
}
#endif

static SimdLevel best_level(void) {
    SimdLevel level = SIMD_LEVELS - 1;
    while (!simd_has(level)) level--;
    return level;
}

SimdLevel simd_level(void) {
    if (chosen == SIMD_LEVELS) chosen = best_level();
    return chosen;
}

SimdLevel simd_set_level(SimdLevel level) {
    SimdLevel before = simd_level();
    chosen = level;
    return before;
}
