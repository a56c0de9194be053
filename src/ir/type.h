/* The type of a value, as far as it is known. Worked on by value, and interned to be kept. */
#pragma once

#include "ir/size.h"
#include "tensor/datum.h"

enum { RANK_UNKNOWN = -1 };

typedef enum { TYPE_UNKNOWN, TYPE_TENSOR, TYPE_SEQUENCE, TYPE_OPTIONAL, TYPE_MAP, TYPE_SPARSE } TypeKind;

typedef struct Type {
    TypeKind kind;
    DType dtype; /* of a tensor's elements or a map's keys; DT_UNDEFINED if unknown */
    int rank;
    const struct Type *element; /* interned: of a sequence, an optional or a map's values */
    Size dims[MAX_RANK];
} Type;

static inline Type type_unknown(void) {
    return (Type){.rank = RANK_UNKNOWN};
}

/* NULL `dims` leaves each size unknown. */
Type type_tensor(DType dtype, int rank, const Size *dims);
/* A sequence, an optional or, with a key type, a map. */
Type type_holding(TypeKind kind, DType key, const Type *element);
Type type_of_tensor(const Tensor *tensor);
/* The items of a sequence get a type without a shape. */
Type type_of_datum(Datum datum);
/* Equal types give equal pointers. */
const Type *type_intern(const Type *type);

/* A tensor whose every size is a number. */
bool type_is_concrete(const Type *type);
/* SIZE_UNKNOWN without a rank. */
Size type_element_count(const Type *type);

/* In ONNX's text syntax: float[batch,3], seq(int64[]), and ? where nothing is known. */
void type_print(Text *out, const Type *type);
Phrase type_text(const Type *type);
/* Whether every tensor type that was ever interned has an element type, which spares a search for one that has none. */
bool types_all_have_dtypes(void);
