#include "tensor/minifloat.h"

#include <math.h>
#include <string.h>

typedef struct {
    int mantissa_bits, bias;
    uint16_t sign, largest; /* the sign bit, and the code of the largest finite number */
    uint16_t infinity, nan; /* 0 where there is none; a NaN equal to `sign` takes the place of negative zero */
} Format;

static const Format formats[DT_COUNT] = {
    [DT_FLOAT16] = {10, 15, 0x8000, 0x7bff, 0x7c00, 0x7e00},
    [DT_BFLOAT16] = {7, 127, 0x8000, 0x7f7f, 0x7f80, 0x7fc0},
    [DT_FLOAT8E4M3FN] = {3, 7, 0x80, 0x7e, 0, 0x7f},
    [DT_FLOAT8E4M3FNUZ] = {3, 8, 0x80, 0x7f, 0, 0x80},
    [DT_FLOAT8E5M2] = {2, 15, 0x80, 0x7b, 0x7c, 0x7e},
    [DT_FLOAT8E5M2FNUZ] = {2, 16, 0x80, 0x7f, 0, 0x80},
    [DT_FLOAT6E2M3] = {3, 1, 0x20, 0x1f, 0, 0},
    [DT_FLOAT6E3M2] = {2, 3, 0x20, 0x1f, 0, 0},
    [DT_FLOAT4E2M1] = {1, 1, 0x8, 0x7, 0, 0},
};

enum { E8M0_BIAS = 127, E8M0_LARGEST = 0xfe, E8M0_NAN = 0xff, DOUBLE_BIAS = 1023, DOUBLE_MANTISSA_BITS = 52 };

/* These two stand in for ldexp and ilogb, which would take most of a conversion's time. */
static double power_of_two(int exponent) {
    uint64_t bits = (uint64_t)(exponent + DOUBLE_BIAS) << DOUBLE_MANTISSA_BITS;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

static int exponent_of(double magnitude) {
    uint64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    return (int)(bits >> DOUBLE_MANTISSA_BITS) - DOUBLE_BIAS;
}

static double decode_magnitude(const Format *format, int code) {
    if (code > format->largest) return code == format->infinity ? INFINITY : NAN;
    int exponent = code >> format->mantissa_bits;
    if (exponent == 0) exponent = 1;
    int significand = code - ((exponent - 1) << format->mantissa_bits);
    return significand * power_of_two(exponent - format->bias - format->mantissa_bits);
}

double minifloat_decode(DType dtype, uint16_t bits) {
    if (dtype == DT_FLOAT8E8M0) return bits == E8M0_NAN ? NAN : power_of_two(bits - E8M0_BIAS);
    const Format *format = &formats[dtype];
    if (format->nan && bits == format->nan) return NAN;
    double magnitude = decode_magnitude(format, bits & (format->sign - 1));
    return bits & format->sign ? -magnitude : magnitude;
}

static uint16_t encode_e8m0(double magnitude, bool saturate) {
    if (isnan(magnitude)) return E8M0_NAN;
    if (magnitude > power_of_two(E8M0_LARGEST - E8M0_BIAS)) return saturate ? E8M0_LARGEST : E8M0_NAN;
    if (magnitude < power_of_two(-E8M0_BIAS)) return saturate ? 0 : E8M0_NAN;
    int exponent = exponent_of(magnitude);
    return (uint16_t)(exponent + E8M0_BIAS + (magnitude > power_of_two(exponent)));
}

/* May be above the largest code. A significand that rounds up to the next power carries into the exponent by itself. */
static int encode_magnitude(const Format *format, double magnitude) {
    int exponent = exponent_of(magnitude);
    if (exponent > format->bias + 1) return format->largest + 1;
    if (exponent < 1 - format->bias) exponent = 1 - format->bias;
    double significand = magnitude * power_of_two(format->mantissa_bits - exponent);
    double nearest_even = (significand + 0x1p52) - 0x1p52;
    return ((exponent + format->bias - 1) << format->mantissa_bits) + (int)nearest_even;
}

uint16_t minifloat_encode(DType dtype, double real, bool saturate) {
    if (dtype == DT_FLOAT8E8M0) return encode_e8m0(fabs(real), saturate);
    const Format *format = &formats[dtype];
    uint16_t sign = signbit(real) ? format->sign : 0;
    if (isnan(real)) return format->nan ? format->nan | sign : sign ^ format->sign;
    int code = encode_magnitude(format, fabs(real));
    if (code == 0 && format->nan == format->sign) return 0;
    if (code <= format->largest) return (uint16_t)(sign | code);
    if (!format->nan || (saturate && dtype_size(dtype) == 1)) return sign | format->largest;
    return sign | (format->infinity ? format->infinity : format->nan);
}

uint16_t minifloat_nearest(DType dtype, double real) {
    return minifloat_encode(dtype, real, !isinf(real) || !formats[dtype].infinity);
}

/* The code of a normal number is the top of its double, with another bias. The rest go the long way. */
typedef struct {
    int shift;
    uint64_t rebias, least, span;
} Normals;

enum { SIGN_16 = 0x8000, SIGN_SHIFT_16 = 48 };

static Normals normals_of(DType dtype) {
    const Format *format = &formats[dtype];
    uint64_t least = (uint64_t)1 << format->mantissa_bits;
    return (Normals){DOUBLE_MANTISSA_BITS - format->mantissa_bits, (uint64_t)(DOUBLE_BIAS - format->bias) * least,
                     least, format->largest - least};
}

void minifloat_decode_16(DType dtype, const void *codes, double *reals, size_t count) {
    Normals normals = normals_of(dtype);
    for (size_t i = 0; i < count; i++) {
        uint16_t stored;
        memcpy(&stored, (const char *)codes + i * sizeof stored, sizeof stored);
        uint64_t sign = stored & SIGN_16, code = stored ^ sign;
        uint64_t bits = sign << SIGN_SHIFT_16 | (code + normals.rebias) << normals.shift;
        memcpy(&reals[i], &bits, sizeof bits);
        if (code - normals.least > normals.span) reals[i] = minifloat_decode(dtype, stored);
    }
}

void minifloat_encode_16(DType dtype, void *codes, const double *reals, size_t count) {
    Normals normals = normals_of(dtype);
    uint64_t below_half = ((uint64_t)1 << (normals.shift - 1)) - 1;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits;
        memcpy(&bits, &reals[i], sizeof bits);
        uint64_t magnitude = bits & INT64_MAX, odd = magnitude >> normals.shift & 1;
        uint64_t code = ((magnitude + below_half + odd) >> normals.shift) - normals.rebias;
        uint16_t stored = (uint16_t)((bits >> SIGN_SHIFT_16 & SIGN_16) | code);
        if (code - normals.least > normals.span) stored = minifloat_encode(dtype, reals[i], true);
        memcpy((char *)codes + i * sizeof stored, &stored, sizeof stored);
    }
}
