#include "tensor/quantized_loops.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

#define SIMD_BODY "tensor/quantized_loops_body.h"
#include "tensor/simd_each.h"

const QuantizedLoops *quantized_loops(void) {
    static const QuantizedLoops *const loops[] = SIMD_TABLE(loops);
    return loops[simd_level()];
}
