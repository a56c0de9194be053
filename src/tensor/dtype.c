#include "tensor/dtype.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "tensor/minifloat.h"

static const DTypeTraits traits[DT_COUNT] = {
    [DT_UNDEFINED] = {"undefined", KIND_NONE, 0, 0},
    [DT_FLOAT] = {"float", KIND_FLOAT, 4, 32, 24, -FLT_MAX, FLT_MAX},
    [DT_DOUBLE] = {"double", KIND_FLOAT, 8, 64, 53, -DBL_MAX, DBL_MAX},
    [DT_FLOAT16] = {"float16", KIND_FLOAT, 2, 16, 11, -65504, 65504},
    [DT_BFLOAT16] = {"bfloat16", KIND_FLOAT, 2, 16, 8, -0x1.fep127, 0x1.fep127},
    [DT_FLOAT8E4M3FN] = {"float8e4m3fn", KIND_FLOAT, 1, 8, 4, -448, 448},
    [DT_FLOAT8E4M3FNUZ] = {"float8e4m3fnuz", KIND_FLOAT, 1, 8, 4, -240, 240},
    [DT_FLOAT8E5M2] = {"float8e5m2", KIND_FLOAT, 1, 8, 3, -57344, 57344},
    [DT_FLOAT8E5M2FNUZ] = {"float8e5m2fnuz", KIND_FLOAT, 1, 8, 3, -57344, 57344},
    [DT_FLOAT8E8M0] = {"float8e8m0", KIND_FLOAT, 1, 8, 1, 0x1p-127, 0x1p127},
    [DT_FLOAT6E2M3] = {"float6e2m3", KIND_FLOAT, 1, 6, 4, -7.5, 7.5},
    [DT_FLOAT6E3M2] = {"float6e3m2", KIND_FLOAT, 1, 6, 3, -28, 28},
    [DT_FLOAT4E2M1] = {"float4e2m1", KIND_FLOAT, 1, 4, 2, -6, 6},
    [DT_INT2] = {"int2", KIND_SIGNED, 1, 2, 0, -2, 1},
    [DT_INT4] = {"int4", KIND_SIGNED, 1, 4, 0, -8, 7},
    [DT_INT8] = {"int8", KIND_SIGNED, 1, 8, 0, INT8_MIN, INT8_MAX},
    [DT_INT16] = {"int16", KIND_SIGNED, 2, 16, 0, INT16_MIN, INT16_MAX},
    [DT_INT32] = {"int32", KIND_SIGNED, 4, 32, 0, INT32_MIN, INT32_MAX},
    [DT_INT64] = {"int64", KIND_SIGNED, 8, 64, 0, -0x1p63, 0x1p63},
    [DT_UINT2] = {"uint2", KIND_UNSIGNED, 1, 2, 0, 0, 3},
    [DT_UINT4] = {"uint4", KIND_UNSIGNED, 1, 4, 0, 0, 15},
    [DT_UINT8] = {"uint8", KIND_UNSIGNED, 1, 8, 0, 0, UINT8_MAX},
    [DT_UINT16] = {"uint16", KIND_UNSIGNED, 2, 16, 0, 0, UINT16_MAX},
    [DT_UINT32] = {"uint32", KIND_UNSIGNED, 4, 32, 0, 0, UINT32_MAX},
    [DT_UINT64] = {"uint64", KIND_UNSIGNED, 8, 64, 0, 0, 0x1p64},
    [DT_BOOL] = {"bool", KIND_BOOL, 1, 8, 0, 0, 1},
    [DT_STRING] = {"string", KIND_STRING, sizeof(const char *), 0},
    [DT_COMPLEX64] = {"complex64", KIND_COMPLEX, 8, 64},
    [DT_COMPLEX128] = {"complex128", KIND_COMPLEX, 16, 128},
};

const DTypeTraits *dtype_traits(DType dtype) {
    return &traits[(unsigned)dtype < DT_COUNT ? dtype : DT_UNDEFINED];
}

DType dtype_named(const char *name) {
    for (DType dtype = DT_FLOAT; dtype < DT_COUNT; dtype++)
        if (strcmp(traits[dtype].name, name) == 0) return dtype;
    return DT_UNDEFINED;
}

/* memcpy is how C reads and writes at any alignment; it compiles to a plain move. */
#define LOAD(Stored, into, expression)                                                                                 \
    for (size_t i = 0; i < count; i++) {                                                                               \
        Stored x;                                                                                                      \
        memcpy(&x, (const char *)elements + i * sizeof x, sizeof x);                                                   \
        (into)[i] = (expression);                                                                                      \
    }                                                                                                                  \
    break

#define STORE(Stored, expression)                                                                                      \
    for (size_t i = 0; i < count; i++) {                                                                               \
        Stored x = (Stored)(expression);                                                                               \
        memcpy((char *)elements + i * sizeof x, &x, sizeof x);                                                         \
    }                                                                                                                  \
    break

#define LOAD_INTEGER_CASES(into, Wide)                                                                                 \
    case DT_INT2:                                                                                                      \
    case DT_INT4:                                                                                                      \
    case DT_INT8: LOAD(int8_t, into, (Wide)x);                                                                         \
    case DT_INT16: LOAD(int16_t, into, (Wide)x);                                                                       \
    case DT_INT32: LOAD(int32_t, into, (Wide)x);                                                                       \
    case DT_INT64: LOAD(int64_t, into, (Wide)x);                                                                       \
    case DT_BOOL: LOAD(uint8_t, into, x != 0);                                                                         \
    case DT_UINT2:                                                                                                     \
    case DT_UINT4:                                                                                                     \
    case DT_UINT8: LOAD(uint8_t, into, (Wide)x);                                                                       \
    case DT_UINT16: LOAD(uint16_t, into, (Wide)x);                                                                     \
    case DT_UINT32: LOAD(uint32_t, into, (Wide)x);                                                                     \
    case DT_UINT64: LOAD(uint64_t, into, (Wide)x)

static int64_t truncate_real(double real) {
    if (real >= 0x1p63 && real < 0x1p64) return (int64_t)(uint64_t)real;
    if (fabs(real) < 0x1p63) return (int64_t)real;
    return isnan(real) ? 0 : INT64_MIN;
}

static int64_t sign_extend(int64_t integer, int bits) {
    int64_t sign = (int64_t)1 << (bits - 1);
    return ((integer & (2 * sign - 1)) ^ sign) - sign;
}

void dtype_load_reals(DType dtype, const void *restrict elements, double *restrict reals, size_t count) {
    switch (dtype) {
        LOAD_INTEGER_CASES(reals, double);
    case DT_FLOAT: LOAD(float, reals, x);
    case DT_DOUBLE: LOAD(double, reals, x);
    case DT_FLOAT16:
    case DT_BFLOAT16: minifloat_decode_16(dtype, elements, reals, count); break;
    default: LOAD(uint8_t, reals, dtype_is_float(dtype) ? minifloat_decode(dtype, x) : 0);
    }
}

void dtype_load_ints(DType dtype, const void *restrict elements, int64_t *restrict ints, size_t count) {
    switch (dtype) {
        LOAD_INTEGER_CASES(ints, int64_t);
    default:
        for (size_t i = 0; i < count; i++) {
            double real;
            dtype_load_reals(dtype, (const char *)elements + i * dtype_size(dtype), &real, 1);
            ints[i] = truncate_real(real);
        }
    }
}

static void store_floats(DType dtype, void *restrict elements, const double *restrict reals, size_t count) {
    switch (dtype_size(dtype)) {
    case 8: STORE(double, reals[i]);
    case 4: STORE(float, reals[i]);
    case 2: minifloat_encode_16(dtype, elements, reals, count); break;
    default: STORE(uint8_t, minifloat_nearest(dtype, reals[i]));
    }
}

void dtype_store_ints(DType dtype, void *restrict elements, const int64_t *restrict ints, size_t count) {
    switch (dtype) {
    case DT_BOOL: STORE(uint8_t, ints[i] != 0);
    case DT_INT2:
    case DT_INT4: STORE(int8_t, sign_extend(ints[i], traits[dtype].bits));
    case DT_UINT2:
    case DT_UINT4: STORE(uint8_t, ints[i] & ((1 << traits[dtype].bits) - 1));
    case DT_INT8:
    case DT_UINT8: STORE(uint8_t, ints[i]);
    case DT_INT16:
    case DT_UINT16: STORE(uint16_t, ints[i]);
    case DT_INT32:
    case DT_UINT32: STORE(uint32_t, ints[i]);
    case DT_INT64:
    case DT_UINT64: STORE(uint64_t, ints[i]);
    case DT_FLOAT: STORE(float, ints[i]); /* through a double it would round twice */
    default:
        for (size_t i = 0; i < count && dtype_is_float(dtype); i++)
            store_floats(dtype, (char *)elements + i * dtype_size(dtype), &(double){(double)ints[i]}, 1);
    }
}

void dtype_store_reals(DType dtype, void *restrict elements, const double *restrict reals, size_t count) {
    if (dtype_is_float(dtype)) {
        store_floats(dtype, elements, reals, count);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        int64_t integer = dtype == DT_BOOL ? reals[i] != 0 : truncate_real(reals[i]);
        dtype_store_ints(dtype, (char *)elements + i * dtype_size(dtype), &integer, 1);
    }
}

double dtype_round(DType dtype, double real) {
    uint64_t stored[2] = {0};
    double rounded;
    dtype_store_reals(dtype, stored, &real, 1);
    dtype_load_reals(dtype, stored, &rounded, 1);
    return rounded;
}
