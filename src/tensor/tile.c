#include "tensor/tile.h"

#include <string.h>

#include "base/memory.h"

#define UNROLLED _Pragma("GCC unroll 8")

/* The build forbids the compiler to fuse, so fused forms are asked for by name. The builtins spare it immintrin.h. */
#define MULTIPLY_ADD(a, b, c) FOR_TARGET(SIMD_JOIN(MULTIPLY_ADD_, ELEMENT))(a, b, c)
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

#define ELEMENT float
#define SIMD_BODY "tensor/tile_body.h"
#include "tensor/simd_each.h"
#undef ELEMENT

#define ELEMENT double
#define SIMD_BODY "tensor/tile_body.h"
#include "tensor/simd_each.h"
#undef ELEMENT

#define ELEMENT uint64_t
#define SIMD_BODY "tensor/tile_body.h"
#include "tensor/simd_each.h"

const TileKernel *tile_kernel(DType dtype) {
    static const TileKernel *const floats[] = SIMD_TABLE(kernel_float);
    static const TileKernel *const doubles[] = SIMD_TABLE(kernel_double);
    static const TileKernel *const integers[] = SIMD_TABLE(kernel_uint64_t);
    return (dtype == DT_FLOAT ? floats : dtype == DT_DOUBLE ? doubles : integers)[simd_level()];
}
