#include "ops/pieces.h"

#include <inttypes.h>
#include <string.h>

Type type_without_axis(const Type *type, int axis) {
    Type result = *type;
    result.rank--;
    memmove(result.dims + axis, result.dims + axis + 1, (size_t)(result.rank - axis) * sizeof(Size));
    return result;
}

bool type_add_axis(Type *type, int axis, Size size, Error *error) {
    if (type->rank == MAX_RANK)
        return fail_as(error, ERROR_LIMIT, "a further axis would pass the limit of %d", MAX_RANK);
    memmove(type->dims + axis + 1, type->dims + axis, (size_t)(type->rank - axis) * sizeof(Size));
    type->dims[axis] = size;
    type->rank++;
    return true;
}

const Type *type_item(const Type *type) {
    static const Type unknown = {.rank = RANK_UNKNOWN};
    return type->element ? type->element : &unknown;
}

bool type_either(const Type *a, const Type *b, Type *either) {
    Type result = a->kind ? *a : *b, item;
    bool both = a->kind && b->kind;
    if (both && (a->kind != b->kind || (a->dtype && b->dtype && a->dtype != b->dtype))) return false;
    /* A valid model gives both the same kind and element type, so one that is known tells those. */
    if (!result.dtype) result.dtype = b->dtype;
    if (!both || a->rank != b->rank) result.rank = RANK_UNKNOWN;
    for (int axis = 0; axis < result.rank; axis++)
        if (!size_surely_equal(a->dims[axis], b->dims[axis])) result.dims[axis] = SIZE_UNKNOWN;
    if (result.element) {
        if (!type_either(type_item(a), type_item(b), &item)) return false;
        result.element = type_intern(&item);
    }
    *either = result;
    return true;
}

Tensor *tensor_piece(const Tensor *tensor, int axis, int64_t start, int64_t length, bool drop_axis, Error *error) {
    Type shape = type_of_tensor(tensor);
    shape.dims[axis] = length;
    if (drop_axis) shape = type_without_axis(&shape, axis);
    Tensor *piece = tensor_new(tensor->dtype, shape.rank, shape.dims, error);
    if (!piece) return NULL;
    piece->stands_for = tensor->stands_for;
    int64_t inner =
        piece->count ? dims_product(tensor->dims, axis + 1, tensor->rank) * (int64_t)dtype_size(tensor->dtype) : 0;
    for (int64_t i = 0, outer = inner ? dims_product(tensor->dims, 0, axis) : 0; i < outer; i++)
        memcpy((char *)piece->data + i * length * inner,
               (const char *)tensor->data + (i * tensor->dims[axis] + start) * inner, (size_t)(length * inner));
    return piece;
}

static bool pieces_match(const Tensor *first, const Tensor *other, int free_axis) {
    bool match = other->dtype == first->dtype && other->rank == first->rank;
    for (int axis = 0; match && axis < first->rank; axis++)
        match = axis == free_axis || first->dims[axis] == other->dims[axis];
    return match;
}

static bool joined_shape(const Datum *pieces, size_t count, int axis, bool new_axis, Type *shape, Error *error) {
    int64_t length = 0;
    for (size_t i = 0; i < count; i++) {
        Type found = type_of_datum(pieces[i]);
        if (!pieces[i].tensor || !pieces_match(pieces[0].tensor, pieces[i].tensor, new_axis ? -1 : axis))
            return fail(error, "item %zu is %s, which cannot be joined to item 0, which is %s", i,
                        type_text(&found).text, type_text(shape).text);
        if (__builtin_add_overflow(length, new_axis ? 1 : found.dims[axis], &length))
            return fail(error, "the result is too long");
    }
    if (new_axis) return type_add_axis(shape, axis, length, error);
    shape->dims[axis] = length;
    return true;
}

Tensor *tensors_join(const Datum *pieces, size_t count, int64_t axis, bool new_axis, Error *error) {
    Type shape = type_of_datum(pieces[0]);
    int rank = shape.rank + new_axis;
    if (!pieces[0].tensor || axis < -rank || axis >= rank) {
        fail(error, "items of type %s cannot be joined along axis %" PRId64, type_text(&shape).text, axis);
        return NULL;
    }
    int at = (int)(axis < 0 ? axis + rank : axis);
    if (!joined_shape(pieces, count, at, new_axis, &shape, error)) return NULL;
    Tensor *joined = tensor_new(shape.dtype, shape.rank, shape.dims, error);
    if (!joined) return NULL;
    joined->stands_for = pieces[0].tensor->stands_for;
    size_t outer = joined->count ? (size_t)dims_product(shape.dims, 0, at) : 0;
    char *to = joined->data;
    for (size_t row = 0; row < outer; row++) {
        for (size_t i = 0; i < count; i++) {
            size_t bytes = tensor_bytes(pieces[i].tensor) / outer;
            if (bytes) to = mempcpy(to, (const char *)pieces[i].tensor->data + row * bytes, bytes);
        }
    }
    return joined;
}
