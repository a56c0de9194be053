/* The ways in which ONNX encodes a tensor's elements. */
#pragma once

#include "onnx/wire.h"

/* Bytes that this many elements take in raw_data. */
size_t raw_size(DType dtype, size_t count);
/* Whether raw_data holds them just as memory does. */
bool raw_is_native(DType dtype);
/* Fills `tensor` from raw_size bytes. */
void raw_decode(Tensor *tensor, const uint8_t *raw);
/* A new reference to a tensor whose data are the raw form. */
Tensor *raw_encode(const Tensor *tensor, Error *error);

/* The number of the field of TensorProto that lists elements of this type. */
uint32_t listing_field(DType dtype);
/* How many entries that field has for this many elements. */
size_t listing_size(DType dtype, size_t count);
/* A new reference to a tensor whose bytes are the entries of the listing. */
Tensor *listing_encode(const Tensor *tensor, Error *error);
/* From that field. The message's dims must be within the limits. */
Tensor *listing_decode(const TensorProto *proto, DType dtype, size_t count, Error *error);
enum { FLOAT_DATA = 4, INT32_DATA, STRING_DATA, INT64_DATA, RAW_DATA = 9, DOUBLE_DATA, UINT64_DATA };
