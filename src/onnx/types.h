/* TypeProto, to and from the IR's types. */
#pragma once

#include "base/map.h"
#include "ir/type.h"
#include "onnx/wire.h"

/* Where a type is declared decides what a dim_param such as "past + 1" is. On an input of the model it is a label,
 * unless its denotation says that a user stated it. Elsewhere it is a claim that nothing rests on, and is read as an
 * expression unless an input bears it as a label. */
typedef struct {
    bool of_input;
    Map *labels; /* those of the inputs, which reading an input adds to; may be NULL */
} TypePlace;

/* Interned. NULL for a type that is malformed or past a limit. */
const Type *type_unpack(Unpacker *unpacker, Bytes bytes, TypePlace place);
/* Interned. Whatever still holds of `original`, which may be NULL, keeps its spelling, denotations and unknown fields.
 */
Name type_pack(const Type *type, Name original, bool of_input);
/* DT_UNDEFINED for a number that this version of govsh does not know. */
DType dtype_numbered(int32_t number);
/* The dim_param of a named size. */
Name size_spelling(Size size);
