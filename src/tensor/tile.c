#include "tensor/tile.h"

#include <string.h>

#include "base/memory.h"
#include "tensor/transpose.h"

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
