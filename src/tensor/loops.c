#include "tensor/loops.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

#define SIMD_BODY "tensor/loops_body.h"
#include "tensor/simd_each.h"

const FloatLoops *float_loops(void) {
    static const FloatLoops *const loops[] = SIMD_TABLE(loops);
    return loops[simd_level()];
}
