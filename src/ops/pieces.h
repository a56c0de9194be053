/* Cutting tensors into pieces along an axis and joining them, for sequences and loops. */
#pragma once

#include "ops/op.h"

/* Positions [start, start + length) along an axis. With `drop_axis` the length is 1 and the axis goes. */
Tensor *tensor_piece(const Tensor *tensor, int axis, int64_t start, int64_t length, bool drop_axis, Error *error);
/* Joins one or more tensors along an axis that they have or, with `new_axis`, along one that is put in there. */
Tensor *tensors_join(const Datum *pieces, size_t count, int64_t axis, bool new_axis, Error *error);

/* What is known of a value that has either type. False if they are of different kinds or element types. */
bool type_either(const Type *a, const Type *b, Type *either);
/* These take and give a tensor type of known rank. Adding an axis fails at MAX_RANK. */
Type type_without_axis(const Type *type, int axis);
bool type_add_axis(Type *type, int axis, Size size, Error *error);
/* What a sequence or an optional holds; never NULL. */
const Type *type_item(const Type *type);
