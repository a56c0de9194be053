#include "ops/microsoft/cache_coding.h"

#include "ops/quantized/quantize.h"
#include "ops/wide.h"

/* `row` counts through [batch, heads, sequence]. */
static double scale_at(CacheCoding coding, const int64_t *dims, int64_t row, int64_t channel) {
    int64_t head = row / dims[2] % dims[1];
    return tensor_real(coding.scales, coding.scales->count == 1 ? 0 : (size_t)(head * dims[3] + channel));
}

const Tensor *cache_encode(OpCall *call, CacheCoding coding, const Tensor *heads) {
    if (!heads || !coding.bits) return heads;
    const int64_t *dims = heads->dims;
    int64_t width = coding.bits == 4 ? (dims[3] + 1) / 2 : dims[3];
    double half = 1 << (coding.bits - 1);
    Tensor *stored = op_temporary(call, DT_DOUBLE, SIZES(dims[0], dims[1], dims[2], width));
    for (int64_t at = 0; stored && at < (int64_t)heads->count; at++) {
        int64_t row = at / dims[3], channel = at % dims[3];
        double quotient = divide_as_float(((const double *)heads->data)[at], scale_at(coding, dims, row, channel));
        double level = fmin(fmax(nearbyint(quotient), -half), half - 1), *numbers = stored->data;
        if (coding.bits == 4)
            numbers[row * width + channel / 2] += (level + half) * (channel % 2 ? 16 : 1);
        else
            numbers[at] = level;
    }
    return stored;
}

const Tensor *cache_decode(OpCall *call, CacheCoding coding, const Tensor *stored, int64_t depth) {
    if (!stored || !coding.bits) return stored;
    Tensor *heads = op_temporary(call, DT_DOUBLE, SIZES(stored->dims[0], stored->dims[1], stored->dims[2], depth));
    const double *numbers = stored->data;
    for (int64_t at = 0; heads && at < (int64_t)heads->count; at++) {
        int64_t row = at / depth, channel = at % depth;
        int number = (int)numbers[coding.bits == 4 ? row * stored->dims[3] + channel / 2 : at];
        int level = coding.bits == 4 ? (number >> channel % 2 * 4 & 15) - 8 : number;
        ((double *)heads->data)[at] = level * scale_at(coding, heads->dims, row, channel);
    }
    return heads;
}
