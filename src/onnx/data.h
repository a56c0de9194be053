/* Values in files of their own, as in ONNX's test data: a TensorProto, SequenceProto, OptionalProto or MapProto. */
#pragma once

#include "base/replace.h"
#include "tensor/datum.h"

/* Nothing in such a file says which message it is, so the caller does. The elements are copied, since a user may
 * write the file again while they are in use. */
bool data_load(const char *path, DatumKind kind, Datum *datum, Error *error);
/* The name that the file would have as that kind of message; NULL if it has none or cannot be read. */
Name data_name(const char *path, DatumKind kind);
/* `name` may be NULL. */
bool data_write(Datum datum, Name name, Replacement *file, Error *error);
