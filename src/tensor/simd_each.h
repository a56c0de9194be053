/* Includes the file that SIMD_BODY names once for each vector width, with these defined:
 *
 *     VECTOR_BYTES, VECTOR_REGISTERS
 *     TARGET              the attribute that lets a function use those instructions
 *     FOR_TARGET(name)    the name with a suffix for the width
 *
 * SIMD_TABLE(name) then lists the addresses of FOR_TARGET(name) by SimdLevel. */
#include "tensor/simd.h"

#define SIMD_JOIN_NOW(a, b) a##b
#define SIMD_JOIN(a, b) SIMD_JOIN_NOW(a, b)
#define FOR_TARGET(name) SIMD_JOIN(name, SIMD_JOIN(_, VECTOR_BYTES))
#define VECTOR_REGISTERS (VECTOR_BYTES == 64 ? 32 : 16)

#define VECTOR_BYTES 16
#define TARGET
#include SIMD_BODY
#undef VECTOR_BYTES
#undef TARGET

#ifdef __x86_64__

#define VECTOR_BYTES 32
#define TARGET __attribute__((target("avx2,fma")))
#include SIMD_BODY
#undef VECTOR_BYTES
#undef TARGET

#define VECTOR_BYTES 64
#define TARGET __attribute__((target("avx512f,avx512dq,avx2,fma")))
#include SIMD_BODY
#undef VECTOR_BYTES
#undef TARGET

#define SIMD_TABLE(name)                                                                                               \
    { &name##_16, &name##_16, &name##_32, &name##_64 }
#else
#define SIMD_TABLE(name)                                                                                               \
    { &name##_16, &name##_16, &name##_16, &name##_16 }
#endif

#undef SIMD_BODY
