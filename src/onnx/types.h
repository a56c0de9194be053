/* TypeProto, to and from the IR's types. */
#pragma once

#include "ir/type.h"
#include "onnx/wire.h"

/* Interned. NULL for a type that is malformed or past a limit. */
const Type *type_unpack(Unpacker *unpacker, Bytes bytes);
/* Interned. Whatever still holds of `original`, which may be NULL, keeps its spelling, denotations and unknown fields.
 */
Name type_pack(const Type *type, Name original);
/* DT_UNDEFINED for a number that this version of govsh does not know. */
DType dtype_numbered(int32_t number);
/* The dim_param of a named size. */
Name size_spelling(Size size);
