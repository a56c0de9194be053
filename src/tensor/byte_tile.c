#include "tensor/byte_tile.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

#define SIMD_BODY "tensor/vector_lanes.h"
#include "tensor/simd_each.h"

#define CELL_DEPTH 2
#define SIMD_BODY "tensor/byte_tile_body.h"
#include "tensor/simd_each.h"
#undef CELL_DEPTH

#define CELL_DEPTH 4
#define SIMD_BODY "tensor/byte_tile_body.h"
#include "tensor/simd_each.h"

const ByteKernel *byte_kernel(void) {
#ifdef __x86_64__
    if (simd_level() == SIMD_AVX512_VNNI) return &kernel_4_64;
    if (simd_level() == SIMD_AVX2_VNNI) return &kernel_4_32;
#endif
    static const ByteKernel *const without_vnni[] = SIMD_TABLE(kernel_2);
    return without_vnni[simd_level()];
}
