// The quick conversions of 16-bit floats against the general ones, at every code and on each side of every tie.
#include "tap.h"
#include "tensor/minifloat.h"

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

int main(void) {
    test_all_codes(DT_FLOAT16, "float16");
    test_all_codes(DT_BFLOAT16, "bfloat16");
    return tap_done();
}
