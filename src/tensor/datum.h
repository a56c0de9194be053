/* What a value holds at run time. */
#pragma once

#include "tensor/tensor.h"

typedef enum {
    DATUM_ABSENT,
    DATUM_TENSOR,
    DATUM_SEQUENCE, /* any number of items */
    DATUM_OPTIONAL, /* no item or one */
    DATUM_MAP,      /* two items: a vector of keys and a vector of values */
} DatumKind;

/* Passed by value; {0} is absent. It owns one reference to its tensor or list. */
typedef struct {
    DatumKind kind;
    Tensor *tensor;
    struct DatumList *list;
} Datum;

typedef struct DatumList {
    uint32_t refs;
    DType dtype; /* of the tensors inside, which an empty list could not tell otherwise */
    size_t count;
    Datum items[];
} DatumList;

/* Takes over the caller's reference. NULL gives an absent datum. */
Datum datum_of_tensor(Tensor *tensor);
/* The items are absent until the caller sets them. */
Datum datum_new_list(DatumKind kind, DType dtype, size_t count);
Datum datum_retain(Datum datum);
void datum_release(Datum datum);
/* Of the elements of all its tensors. */
size_t datum_bytes(Datum datum);
