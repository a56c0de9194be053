/* Functions of each lane of a vector of floats, within three units of the last place. Like the file that includes it,
 * this is read once for each width. The polynomials are minimax fits. */

#define Floats FOR_TARGET(Floats)
#define Bits FOR_TARGET(Bits)
#define INLINE TARGET __attribute__((always_inline)) static inline
#define ALL(number) ((float)(number) - (Floats){0})
#define PICK(condition, yes, no) FOR_TARGET(pick)(condition, yes, no)
#define POLYNOMIAL(x, coefficients) FOR_TARGET(polynomial)(x, coefficients, COUNT_OF(coefficients))

typedef float Floats __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
typedef int32_t Bits __attribute__((vector_size(VECTOR_BYTES)));

INLINE Floats FOR_TARGET(pick)(Bits condition, Floats yes, Floats no) {
    return (Floats)((condition & (Bits)yes) | (~condition & (Bits)no));
}

INLINE Floats FOR_TARGET(max)(Floats a, Floats b) {
    return PICK((a < b) | (b != b), b, a);
}

INLINE Floats FOR_TARGET(min)(Floats a, Floats b) {
    return PICK((a > b) | (b != b), b, a);
}

/* Between two numbers that are no NaN. */
INLINE Floats FOR_TARGET(clamp)(Floats x, float least, float most) {
    return PICK(x < least, ALL(least), PICK(x > most, ALL(most), x));
}

INLINE Floats FOR_TARGET(abs)(Floats x) {
    return (Floats)((Bits)x & INT32_MAX);
}

INLINE Floats FOR_TARGET(signed_as)(Floats magnitude, Floats x) {
    return (Floats)((Bits)magnitude | ((Bits)x & INT32_MIN));
}

INLINE Floats FOR_TARGET(sqrt)(Floats x) {
    for (size_t lane = 0; lane < sizeof x / sizeof(float); lane++) x[lane] = sqrtf(x[lane]);
    return x;
}

/* The highest power comes first. */
INLINE Floats FOR_TARGET(polynomial)(Floats x, const float *coefficients, size_t count) {
    Floats sum = ALL(coefficients[0]);
    UNROLLED for (size_t i = 1; i < count; i++) sum = MULTIPLY_ADD(float, sum, x, ALL(coefficients[i]));
    return sum;
}

/* 2^n * exp(r), where r = x - n * log 2 is small. A result that would be 0 is not computed, since underflow is slow. */
INLINE Floats FOR_TARGET(exp)(Floats x) {
    static const float series[] = {0.00138146023F, 0.00836871564F, 0.041668389F, 0.166665211F, 0.49999994F, 1, 1};
    const float rounder = 0x1.8p23F, log2_high = 0x1.62e4p-1F, log2_low = 0x1.7f7d1cp-20F;
    Bits vanishes = x < -104;
    x = PICK(x > 89, ALL(89), PICK(vanishes, ALL(0), x));
    Floats rounded = MULTIPLY_ADD(float, x, ALL(M_LOG2E), ALL(rounder)), n = rounded - rounder;
    Floats r = MULTIPLY_ADD(float, n, ALL(-log2_low), MULTIPLY_ADD(float, n, ALL(-log2_high), x));
    /* Two factors, as 2^n itself may be no float. */
    Bits power = ((Bits)rounded & 0x3ff) ^ 0x200, half = power >> 1;
    Floats first = (Floats)(((half - 0x100 + 127) & 0xff) << 23);
    Floats second = (Floats)(((power - half - 0x100 + 127) & 0xff) << 23);
    return PICK(vanishes, ALL(0), POLYNOMIAL(r, series) * first * second);
}

INLINE Floats FOR_TARGET(sigmoid)(Floats x) {
    Floats small = FOR_TARGET(exp)(-FOR_TARGET(abs)(x));
    return PICK(x < 0, small, ALL(1)) / (1 + small);
}

INLINE Floats FOR_TARGET(tanh)(Floats x) {
    static const float near_zero[] = {-0.0057170447F, 0.0206505861F, -0.0537434965F, 0.133314908F, -0.333332837F, 1};
    Floats size = FOR_TARGET(abs)(x), far = 1 - 2 / (FOR_TARGET(exp)(size + size) + 1);
    return PICK(size < 0.625F, x * POLYNOMIAL(x * x, near_zero), FOR_TARGET(signed_as)(far, x));
}

INLINE Floats FOR_TARGET(erf)(Floats x) {
    static const float near_zero[] = {7.85386073e-05F, -0.000801019371F, 0.00518832775F, -0.0268538129F,
                                      0.112835854F,    -0.37612626F,     1.12837911F};
    /* Of |x| - 1. Past 4 the result is 1. */
    static const float log_of_rest[] = {-2.16867629e-05F, 0.000289527961F, -0.00201196643F, 0.0100464523F,
                                        -0.0415634811F,   -0.843107104F,   -2.63896751F,    -1.84960556F};
    Floats size = FOR_TARGET(abs)(x);
    Floats far = 1 - FOR_TARGET(exp)(POLYNOMIAL(PICK(size > 4, ALL(4), size) - 1, log_of_rest));
    return PICK(size < 1, x * POLYNOMIAL(x * x, near_zero), FOR_TARGET(signed_as)(far, x));
}
