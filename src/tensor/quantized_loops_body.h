/* The functions of a QuantizedLoops. quantized_loops.c includes this once for each vector width. */
#include "tensor/vector_lanes.h"

#define AT(pointer) (*(const Floats *)(pointer))
#define Doubles FOR_TARGET(Doubles)
#define HalfFloats FOR_TARGET(HalfFloats)

/* Both have LANES / 2 elements. */
typedef double Doubles __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
typedef float HalfFloats __attribute__((vector_size(VECTOR_BYTES / 2), aligned(1), may_alias));

INLINE bool FOR_TARGET(any)(Bits condition) {
    int32_t found = 0;
    for (int lane = 0; lane < LANES; lane++) found |= condition[lane];
    return found;
}

/* Gives the lanes that are NaN. Adding `rounder` leaves no place after the point. */
INLINE Bits FOR_TARGET(quantize_vector)(Floats x, Floats zero, Floats lowest, Floats highest, size_t size, void *to) {
    const float rounder = 0x1.8p23F;
    Floats least = lowest - zero, most = highest - zero, inside = PICK(x > least, x, least);
    inside = PICK(inside < most, inside, most);
    Bits nan = FOR_TARGET(is_nan)(x);
    Words levels = (Words)(__builtin_convertvector((inside + rounder) - rounder + zero, Bits) & ~nan);
    if (size == 1)
        FOR_TARGET(store_bytes)(to, levels);
    else
        FOR_TARGET(store_shorts)(to, levels);
    return nan;
}

TARGET static bool FOR_TARGET(quantize)(const LooseFloat *x, FloatRun zeros, DType dtype, void *to, int64_t count) {
    const DTypeTraits *traits = dtype_traits(dtype);
    Floats lowest = ALL(traits->lowest), highest = ALL(traits->highest), zero = ALL(*zeros.data);
    size_t size = traits->size, i = 0;
    Bits nan = {0};
    for (; (int64_t)i + LANES <= count; i += LANES) {
        if (zeros.step) zero = AT(zeros.data + i);
        nan |= FOR_TARGET(quantize_vector)(AT(x + i), zero, lowest, highest, size, (char *)to + i * size);
    }
    size_t left = (size_t)count - i;
    if (left) {
        float few[LANES] = {0}, few_zeros[LANES] = {0};
        uint16_t levels[LANES];
        memcpy(few, x + i, left * sizeof *few);
        if (zeros.step) memcpy(few_zeros, zeros.data + i, left * sizeof *few);
        nan |= FOR_TARGET(quantize_vector)(AT(few), zeros.step ? AT(few_zeros) : zero, lowest, highest, size, levels);
        memcpy((char *)to + i * size, levels, left * size);
    }
    return !FOR_TARGET(any)(nan);
}

TARGET static void FOR_TARGET(widen_range)(const LooseFloat *x, int64_t count, float range[2]) {
    enum { CHAINS = 4 };
    Floats least[CHAINS], most[CHAINS];
    Bits nan = {0};
    UNROLLED for (int chain = 0; chain < CHAINS; chain++) {
        least[chain] = ALL(range[0]);
        most[chain] = ALL(range[1]);
    }
    for (; count >= CHAINS * LANES; count -= CHAINS * LANES)
        UNROLLED for (int chain = 0; chain < CHAINS; chain++, x += LANES) {
            least[chain] = PICK(AT(x) < least[chain], AT(x), least[chain]);
            most[chain] = PICK(AT(x) > most[chain], AT(x), most[chain]);
            nan |= FOR_TARGET(is_nan)(AT(x));
        }
    Floats low = FOR_TARGET(min)(FOR_TARGET(min)(least[0], least[1]), FOR_TARGET(min)(least[2], least[3]));
    Floats high = FOR_TARGET(max)(FOR_TARGET(max)(most[0], most[1]), FOR_TARGET(max)(most[2], most[3]));
    for (int64_t i = 0; i < LANES + count; i++) {
        float lower = i < LANES ? low[i] : x[i - LANES], higher = i < LANES ? high[i] : lower;
        if (lower < range[0] || isnan(lower)) range[0] = lower;
        if (higher > range[1] || isnan(higher)) range[1] = higher;
    }
    if (FOR_TARGET(any)(nan)) range[0] = range[1] = NAN;
}

TARGET static void FOR_TARGET(scale_sums)(const int32_t *sums, DoubleRun bias, DoubleRun factor, float *y,
                                          int64_t count) {
    Doubles added = *bias.data - (Doubles){0}, times = *factor.data - (Doubles){0};
    int64_t i = 0;
    for (; i + LANES / 2 <= count; i += LANES / 2) {
        Doubles terms;
        UNROLLED for (int lane = 0; lane < LANES / 2; lane++) terms[lane] = sums[i + lane];
        if (bias.step) added = *(const Doubles *)(bias.data + i);
        if (factor.step) times = *(const Doubles *)(factor.data + i);
        *(HalfFloats *)(y + i) = __builtin_convertvector((terms + added) * times, HalfFloats);
    }
    for (; i < count; i++) y[i] = (float)((sums[i] + bias.data[i * bias.step]) * factor.data[i * factor.step]);
}

INLINE Doubles FOR_TARGET(doubles_at)(const LooseFloat *x) {
    Doubles doubles;
    UNROLLED for (int lane = 0; lane < LANES / 2; lane++) doubles[lane] = (*(const HalfFloats *)x)[lane];
    return doubles;
}

TARGET static void FOR_TARGET(combine)(FloatZip zip, FloatRun a, FloatRun b, double divisor, float *y, int64_t count) {
    Doubles left = (double)*a.data - (Doubles){0}, right = (double)*b.data - (Doubles){0};
    int64_t i = 0;
    for (; i + LANES / 2 <= count; i += LANES / 2) {
        if (a.step) left = FOR_TARGET(doubles_at)(a.data + i);
        if (b.step) right = FOR_TARGET(doubles_at)(b.data + i);
        Doubles result = left * right;
        if (zip == ZIP_ADD) result = left + right;
        *(HalfFloats *)(y + i) = __builtin_convertvector(result / divisor, HalfFloats);
    }
    for (; i < count; i++) {
        double first = a.data[i * a.step], second = b.data[i * b.step];
        y[i] = (float)((zip == ZIP_ADD ? first + second : first * second) / divisor);
    }
}

TARGET static void FOR_TARGET(to_integers)(void *elements, int64_t count) {
    typedef int32_t Integer __attribute__((may_alias));
    LooseFloat *x = elements;
    for (; count >= LANES; count -= LANES, x += LANES) *(Words *)x = (Words) __builtin_convertvector(AT(x), Bits);
    for (; count > 0; count--, x++) *(Integer *)x = (int32_t)*x;
}

TARGET static void FOR_TARGET(unpack)(const PackedLevels *given, float *y) {
    PackedLevels levels = *given;
    int64_t per_word = 32 / levels.bits, end = levels.first + levels.rows;
    uint32_t mask = (1U << levels.bits) - 1;
    for (int64_t column = 0; column < levels.width; column += LANES) {
        int64_t word = column, block = column;
        float *to = y + column;
        for (int64_t row = levels.first; row < end; word += levels.width) {
            int64_t skipped = row & (per_word - 1), stop = MIN(row - skipped + per_word, end);
            Words rest = *(const Words *)(levels.words + word) >> (skipped * levels.bits);
            Floats zero = AT(levels.zero_points + block), scale = AT(levels.scales + block);
            for (; row < stop; row++, to += levels.width, rest >>= levels.bits)
                *(Floats *)to = (FOR_TARGET(floats_of)((Bits)(rest & mask)) - zero) * scale;
            if ((row & (levels.block - 1)) == 0) block += levels.width;
        }
    }
}

static const QuantizedLoops FOR_TARGET(loops) = {FOR_TARGET(quantize), FOR_TARGET(widen_range), FOR_TARGET(scale_sums),
                                                 FOR_TARGET(combine),  FOR_TARGET(to_integers), FOR_TARGET(unpack)};
