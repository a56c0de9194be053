/* The functions of a Conversions. convert.c includes this once for each vector width. */
#include "tensor/vector_lanes.h"

#define SIGN_OF(floats) ((Words)(floats)&0x80000000)

/* A NaN keeps only its sign. */
INLINE Floats FOR_TARGET(plain_nan)(Floats x) {
    return PICK(FOR_TARGET(is_nan)(x), (Floats)(SIGN_OF(x) | 0x7fc00000), x);
}

INLINE Floats FOR_TARGET(decode_float16)(const void *from) {
#if VECTOR_BYTES == 64
    return (Floats)_mm512_cvtph_ps(_mm256_loadu_si256(from));
#elif VECTOR_BYTES == 32
    return (Floats)_mm256_cvtph_ps(_mm_loadu_si128(from));
#else
    Words code = FOR_TARGET(load_shorts)(from);
    Bits size = (Bits)code & 0x7fff;
    Floats normal = (Floats)((size << 13) + ((127 - 15) << 23)), special = (Floats)((size << 13) | 0x7f800000);
    Floats magnitude = PICK(size < 0x400, FOR_TARGET(floats_of)(size) * 0x1p-24F, PICK(size < 0x7c00, normal, special));
    return (Floats)((Words)magnitude | (code & 0x8000) << 16);
#endif
}

INLINE void FOR_TARGET(encode_float16)(void *to, Floats x) {
#if VECTOR_BYTES == 64
    _mm256_storeu_si256(to, _mm512_cvtps_ph((__m512)x, _MM_FROUND_TO_NEAREST_INT));
#elif VECTOR_BYTES == 32
    _mm_storeu_si128(to, _mm256_cvtps_ph((__m256)x, _MM_FROUND_TO_NEAREST_INT));
#else
    Floats size = FOR_TARGET(abs)(x);
    Words bits = (Words)size, normal = (bits - ((127 - 15) << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
    /* The last place of a float near one half is the smallest float16. */
    Words subnormal = (Words)(size + 0.5F) - (Words)ALL(0.5F),
          special = 0x7c00 | ((Words)FOR_TARGET(is_nan)(x) & 0x200);
    Words code = SELECT(size < 0x1p-14F, subnormal, SELECT(size < 0x1p16F, normal, special));
    FOR_TARGET(store_shorts)(to, code | SIGN_OF(x) >> 16);
#endif
}

INLINE void FOR_TARGET(encode_bfloat16)(void *to, Floats x) {
    Words bits = (Words)x;
    FOR_TARGET(store_shorts)(to, (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

/* Keeps 13 bits after the point, and sets the last if any that follow were. So the float is exact, and rounds to 16
 * bits as the double would have. */
INLINE Floats FOR_TARGET(round_to_odd)(const void *from) {
    typedef uint64_t Longs __attribute__((vector_size(VECTOR_BYTES * 2), aligned(1), may_alias));
    const uint64_t dropped = ((uint64_t)1 << (52 - 13)) - 1;
    Longs bits = *(const Longs *)from;
    return __builtin_convertvector((Reals)((bits | ((bits & dropped) + dropped)) & ~dropped), Floats);
}

/* A statement has the pointers `from` and `to`. The end of a run goes through the same instructions as the rest. */
#define CONVERSION(name, from_size, to_size, statement)                                                                \
    INLINE void FOR_TARGET(name##_vector)(const void *from, void *to) {                                                \
        statement;                                                                                                     \
    }                                                                                                                  \
    TARGET static void FOR_TARGET(name)(const char *from, char *to, int64_t count) {                                   \
        for (; count >= LANES; count -= LANES, from += LANES * (from_size), to += LANES * (to_size))                   \
            FOR_TARGET(name##_vector)(from, to);                                                                       \
        if (!count) return;                                                                                            \
        char few[LANES * (from_size)] = {0}, results[LANES * (to_size)];                                               \
        memcpy(few, from, (size_t)count *(from_size));                                                                 \
        FOR_TARGET(name##_vector)(few, results);                                                                       \
        memcpy(to, results, (size_t)count *(to_size));                                                                 \
    }
#define LOAD(name, size, floats) CONVERSION(name, size, 4, *(Floats *)to = (floats))
#define LOAD_INTEGERS(name, size, integers) LOAD(name, size, FOR_TARGET(floats_of)((Bits)(integers)))

LOAD(load_float16, 2, FOR_TARGET(plain_nan)(FOR_TARGET(decode_float16)(from)))
LOAD(load_bfloat16, 2, FOR_TARGET(plain_nan)((Floats)(FOR_TARGET(load_shorts)(from) << 16)))
LOAD(load_double, 8, __builtin_convertvector(*(const Reals *)from, Floats))
LOAD(load_double_to_odd, 8, FOR_TARGET(round_to_odd)(from))
LOAD_INTEGERS(load_uint8, 1, FOR_TARGET(load_bytes)(from))
LOAD_INTEGERS(load_int8, 1, (Bits)(FOR_TARGET(load_bytes)(from) << 24) >> 24)
LOAD_INTEGERS(load_uint16, 2, FOR_TARGET(load_shorts)(from))
LOAD_INTEGERS(load_int16, 2, (Bits)(FOR_TARGET(load_shorts)(from) << 16) >> 16)
LOAD_INTEGERS(load_int32, 4, *(const Words *)from)
CONVERSION(store_float16, 4, 2, FOR_TARGET(encode_float16)(to, FOR_TARGET(plain_nan)(*(const Floats *)from)))
CONVERSION(store_bfloat16, 4, 2, FOR_TARGET(encode_bfloat16)(to, FOR_TARGET(plain_nan)(*(const Floats *)from)))
CONVERSION(store_double, 4, 8, *(Reals *)to = __builtin_convertvector(*(const Floats *)from, Reals))

static const Conversions FOR_TARGET(conversions) = {
    .load = {[DT_FLOAT16] = FOR_TARGET(load_float16),
             [DT_BFLOAT16] = FOR_TARGET(load_bfloat16),
             [DT_DOUBLE] = FOR_TARGET(load_double),
             [DT_UINT2] = FOR_TARGET(load_uint8),
             [DT_UINT4] = FOR_TARGET(load_uint8),
             [DT_UINT8] = FOR_TARGET(load_uint8),
             [DT_INT2] = FOR_TARGET(load_int8),
             [DT_INT4] = FOR_TARGET(load_int8),
             [DT_INT8] = FOR_TARGET(load_int8),
             [DT_UINT16] = FOR_TARGET(load_uint16),
             [DT_INT16] = FOR_TARGET(load_int16),
             [DT_INT32] = FOR_TARGET(load_int32)},
    .store = {[DT_FLOAT16] = FOR_TARGET(store_float16),
              [DT_BFLOAT16] = FOR_TARGET(store_bfloat16),
              [DT_DOUBLE] = FOR_TARGET(store_double)},
    .load_double_to_odd = FOR_TARGET(load_double_to_odd),
};
