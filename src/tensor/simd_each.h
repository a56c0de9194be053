/* Includes the file that SIMD_BODY names once for each vector width, with these defined:
 *
 *     VECTOR_BYTES, VECTOR_REGISTERS
 *     TARGET              the attribute that lets a function use those instructions
 *     FOR_TARGET(name)    the name with a suffix for the width
 *     MULTIPLY_ADD(float, a, b, c), fused where the instructions allow, and UNROLLED to put before a short loop
 *
 * SIMD_TABLE(name) then lists the addresses of FOR_TARGET(name) by SimdLevel. */
#include "tensor/simd.h"

#define SIMD_JOIN_NOW(a, b) a##b
#define SIMD_JOIN(a, b) SIMD_JOIN_NOW(a, b)
#define FOR_TARGET(name) SIMD_JOIN(name, SIMD_JOIN(_, VECTOR_BYTES))
#define VECTOR_REGISTERS (VECTOR_BYTES == 64 ? 32 : 16)

#define UNROLLED _Pragma("GCC unroll 8")

/* The build forbids the compiler to fuse, so fused forms are asked for by name. The builtins spare it immintrin.h. */
#define MULTIPLY_ADD(Element, a, b, c) FOR_TARGET(SIMD_JOIN(MULTIPLY_ADD_, Element))(a, b, c)
#define UNFUSED(a, b, c) ((a) * (b) + (c))
#define CURRENT_ROUNDING 4
#define MULTIPLY_ADD_float_16 UNFUSED
#define MULTIPLY_ADD_float_32 __builtin_ia32_vfmaddps256
#define MULTIPLY_ADD_float_64(a, b, c) __builtin_ia32_vfmaddps512_mask(a, b, c, -1, CURRENT_ROUNDING)
#define MULTIPLY_ADD_double_16 UNFUSED
#define MULTIPLY_ADD_double_32 __builtin_ia32_vfmaddpd256
#define MULTIPLY_ADD_double_64(a, b, c) __builtin_ia32_vfmaddpd512_mask(a, b, c, -1, CURRENT_ROUNDING)
#define MULTIPLY_ADD_uint64_t_16 UNFUSED
#define MULTIPLY_ADD_uint64_t_32 UNFUSED
#define MULTIPLY_ADD_uint64_t_64 UNFUSED

#define VECTOR_BYTES 16
#define TARGET
#include SIMD_BODY
#undef VECTOR_BYTES
#undef TARGET

#ifdef __x86_64__

#define VECTOR_BYTES 32
#define TARGET __attribute__((target("avx2,fma,f16c")))
#include SIMD_BODY
#undef VECTOR_BYTES
#undef TARGET

#define VECTOR_BYTES 64
#define TARGET __attribute__((target("avx512f,avx512dq,avx512bw,avx2,fma")))
#include SIMD_BODY
#undef VECTOR_BYTES
#undef TARGET

#define SIMD_TABLE(name)                                                                                               \
    { &name##_16, &name##_16, &name##_32, &name##_32, &name##_64, &name##_64 }
#else
#define SIMD_TABLE(name)                                                                                               \
    { &name##_16, &name##_16 }
#endif

#undef SIMD_BODY
