// The quick conversions of 16-bit floats against the general ones, at every code and on each side of every tie.
#include "tap.h"
#include "tensor/convert.h"
#include "tensor/minifloat.h"
#include "tensor/simd.h"

static bool encodes_alike(DType dtype, double real) {
    uint16_t code;
    minifloat_encode_16(dtype, &code, &real, 1);
    return code == minifloat_encode(dtype, real, true);
}

static void test_all_codes(DType dtype, const char *name) {
    int wrong_reals = 0, wrong_codes = 0;
    for (unsigned i = 0; i <= UINT16_MAX; i++) {
        uint16_t code = (uint16_t)i;
        double real, expected = minifloat_decode(dtype, code);
        minifloat_decode_16(dtype, &code, &real, 1);
        wrong_reals += isnan(expected) ? !isnan(real) : real != expected || !signbit(real) != !signbit(expected);
        double half_step = (expected - minifloat_decode(dtype, (uint16_t)(code - 1))) / 2;
        double points[] = {expected, expected - half_step, expected + half_step, expected * 4, expected / 4};
        for (size_t k = 0; k < sizeof points / sizeof *points; k++)
            wrong_codes += !encodes_alike(dtype, points[k]) + !encodes_alike(dtype, nextafter(points[k], INFINITY)) +
                           !encodes_alike(dtype, nextafter(points[k], -INFINITY));
    }
    EQUAL_INT(wrong_reals, 0, "every %s is decoded alike", name);
    EQUAL_INT(wrong_codes, 0, "reals round alike to %s", name);
}

// Every code; or numbers at each, and on each side of the tie above it.
static Tensor *critical_points(DType half, DType dtype) {
    enum { CODES = 1 << 16, POINTS = 6 };
    Tensor *points = tensor_new(dtype, 1, &(int64_t){dtype == half ? CODES : CODES * POINTS}, NULL);
    for (size_t code = 0; dtype == half && code < CODES; code++) ((uint16_t *)points->data)[code] = (uint16_t)code;
    for (size_t code = 0; dtype != half && code < CODES; code++) {
        double real = minifloat_decode(half, (uint16_t)code), next = minifloat_decode(half, (uint16_t)(code + 1));
        double tie = isinf(next) ? real + (real - minifloat_decode(half, (uint16_t)(code - 1))) / 2 : (real + next) / 2;
        double above = dtype == DT_FLOAT ? nextafterf((float)tie, INFINITY) : nextafter(tie, INFINITY);
        double reals[POINTS] = {real, tie, above, tie - (above - tie), real * 0x1.00001p9, real * 0x1.fffffp-9};
        for (size_t i = 0; i < POINTS; i++) tensor_set_real(points, code * POINTS + i, reals[i]);
    }
    return points;
}

static void test_vectors(DType half, DType from, DType to) {
    simd_set_level(SIMD_GENERIC);
    Tensor *x = critical_points(half, from), *want = tensor_cast(x, to, NULL);
    for (SimdLevel level = SIMD_PORTABLE; level < SIMD_LEVELS; level++) {
        if (!simd_has(level)) continue;
        simd_set_level(level);
        Tensor *got = tensor_cast(x, to, NULL);
        OK(convert_applies(from, to) && tensor_identical(got, want), "%s to %s at level %d", dtype_name(from),
           dtype_name(to), level);
        tensor_release(got);
    }
    tensor_release(want);
    tensor_release(x);
}

static void test_vectors_of(DType half, DType other_half) {
    test_vectors(half, half, DT_FLOAT);
    test_vectors(half, half, DT_DOUBLE);
    test_vectors(half, half, other_half);
    test_vectors(half, DT_FLOAT, half);
    test_vectors(half, DT_DOUBLE, half);
}

int main(void) {
    test_vectors_of(DT_FLOAT16, DT_BFLOAT16);
    test_vectors_of(DT_BFLOAT16, DT_FLOAT16);
    test_all_codes(DT_FLOAT16, "float16");
    test_all_codes(DT_BFLOAT16, "bfloat16");
    return tap_done();
}
