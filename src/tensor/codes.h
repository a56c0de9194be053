/* Rounding a matrix to small integers, with a scale and a zero point for each block of a row. The result has the same
 * bits on every processor, and for any number of threads. */
#pragma once

#include "tensor/tensor.h"

typedef struct {
    DType dtype;             /* of the codes and the zero points: an integer type of at most 8 bits */
    int low, high;           /* the codes that may be used */
    bool symmetric;          /* zero lies halfway between those */
    bool clips;              /* a range is narrowed for as long as that lessens the error */
    int64_t block;           /* the last of a row may be shorter */
    const float *factors;    /* NULL, or what each column is multiplied by first */
    const float *importance; /* NULL, or the weight of each column's squared error */
} Coding;

typedef struct {
    Tensor *codes;                /* [rows, columns] */
    Tensor *scales, *zero_points; /* [rows, blocks] */
    double error;                 /* the weighted sum of squares */
} Coded;

/* `matrix` holds finite floats. The caller releases the tensors, after a failure too. */
bool codes_encode(const Tensor *matrix, const Coding *coding, Coded *coded, Error *error);
/* Each row of a matrix of 4-bit or 8-bit codes as `bytes` uint8, the lowest bits first, filled up with zeros. */
Tensor *codes_pack(const Tensor *codes, int64_t bytes, Error *error);
