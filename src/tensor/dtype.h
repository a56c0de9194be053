/* Element types, numbered as in ONNX's TensorProto.DataType. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    DT_UNDEFINED,
    DT_FLOAT,
    DT_UINT8,
    DT_INT8,
    DT_UINT16,
    DT_INT16,
    DT_INT32,
    DT_INT64,
    DT_STRING,
    DT_BOOL,
    DT_FLOAT16,
    DT_DOUBLE,
    DT_UINT32,
    DT_UINT64,
    DT_COMPLEX64,
    DT_COMPLEX128,
    DT_BFLOAT16,
    DT_FLOAT8E4M3FN,
    DT_FLOAT8E4M3FNUZ,
    DT_FLOAT8E5M2,
    DT_FLOAT8E5M2FNUZ,
    DT_UINT4,
    DT_INT4,
    DT_FLOAT4E2M1,
    DT_FLOAT8E8M0,
    DT_UINT2,
    DT_INT2,
    DT_FLOAT6E2M3,
    DT_FLOAT6E3M2,
    DT_COUNT
} DType;

typedef enum { KIND_NONE, KIND_FLOAT, KIND_SIGNED, KIND_UNSIGNED, KIND_BOOL, KIND_STRING, KIND_COMPLEX } DTypeKind;

/* In memory a type narrower than a byte takes a whole one (sign-extended if signed), a bool is 0 or 1, and a string is
 * a Name. So any tensor can be rearranged by copying `size` bytes per element. */
typedef struct {
    const char *name; /* as in ONNX's text syntax */
    DTypeKind kind;
    uint8_t size;           /* bytes in memory */
    uint8_t bits;           /* bits in a file */
    uint8_t precision;      /* of a float: significant bits, the hidden one included */
    double lowest, highest; /* finite range */
} DTypeTraits;

/* A number that is no type has the traits of DT_UNDEFINED. */
const DTypeTraits *dtype_traits(DType dtype);
/* DT_UNDEFINED if there is none. */
DType dtype_named(const char *name);

static inline const char *dtype_name(DType dtype) {
    return dtype_traits(dtype)->name;
}

static inline size_t dtype_size(DType dtype) {
    return dtype_traits(dtype)->size;
}

static inline bool dtype_is_float(DType dtype) {
    return dtype_traits(dtype)->kind == KIND_FLOAT;
}

static inline bool dtype_is_integer(DType dtype) {
    return dtype_traits(dtype)->kind == KIND_SIGNED || dtype_traits(dtype)->kind == KIND_UNSIGNED;
}

/* Runs of elements, at any alignment, to and from the two widest forms. Strings and complex numbers read as 0.
 * A real stored as a float rounds once, to nearest even, and a finite one saturates in 8 bits. A real stored as an
 * integer is truncated; NaN gives 0, and what is out of range wraps as it would through int64. An integer wraps to its
 * width, and a uint64 travels in an int64 with the same bits. */
void dtype_load_reals(DType dtype, const void *elements, double *reals, size_t count);
void dtype_store_reals(DType dtype, void *elements, const double *reals, size_t count);
void dtype_load_ints(DType dtype, const void *elements, int64_t *ints, size_t count);
void dtype_store_ints(DType dtype, void *elements, const int64_t *ints, size_t count);
/* The real as it reads back from this type. */
double dtype_round(DType dtype, double real);
