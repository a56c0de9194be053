#include "ir/type.h"

#include <string.h>

Type type_tensor(DType dtype, int rank, const Size *dims) {
    Type type = {TYPE_TENSOR, dtype, rank};
    for (int axis = 0; axis < rank; axis++) type.dims[axis] = dims ? dims[axis] : SIZE_UNKNOWN;
    return type;
}

Type type_holding(TypeKind kind, DType key, const Type *element) {
    Type unknown = type_unknown();
    return (Type){kind, key, RANK_UNKNOWN, type_intern(element ? element : &unknown)};
}

Type type_of_tensor(const Tensor *tensor) {
    return type_tensor(tensor->dtype, tensor->rank, tensor->dims);
}

static Type type_of_map(const DatumList *list) {
    Type value = type_tensor(list->items[1].tensor->dtype, 0, NULL);
    return type_holding(TYPE_MAP, list->items[0].tensor->dtype, &value);
}

static Type type_of_items(const DatumList *list) {
    if (list->count) return type_of_datum(list->items[0]);
    return list->dtype ? type_tensor(list->dtype, RANK_UNKNOWN, NULL) : type_unknown();
}

Type type_of_datum(Datum datum) {
    if (datum.kind == DATUM_ABSENT) return type_unknown();
    if (datum.kind == DATUM_TENSOR) return type_of_tensor(datum.tensor);
    if (datum.kind == DATUM_MAP) return type_of_map(datum.list);
    Type item = type_of_items(datum.list);
    if (datum.kind == DATUM_SEQUENCE) item.rank = RANK_UNKNOWN;
    return type_holding(datum.kind == DATUM_SEQUENCE ? TYPE_SEQUENCE : TYPE_OPTIONAL, DT_UNDEFINED, &item);
}

static bool any_lacks_dtype;

bool types_all_have_dtypes(void) {
    return !any_lacks_dtype;
}

const Type *type_intern(const Type *type) {
    any_lacks_dtype |= (type->kind == TYPE_TENSOR || type->kind == TYPE_SPARSE) && !type->dtype;
    Type clean;
    memset(&clean, 0, sizeof clean); /* padding and unused dims are compared too */
    clean.kind = type->kind;
    clean.dtype = type->dtype;
    clean.rank = type->kind == TYPE_TENSOR || type->kind == TYPE_SPARSE ? type->rank : RANK_UNKNOWN;
    clean.element = type->element;
    for (int axis = 0; axis < clean.rank; axis++) clean.dims[axis] = type->dims[axis];
    return intern(&clean, sizeof clean);
}

bool type_is_concrete(const Type *type) {
    for (int axis = 0; axis < type->rank; axis++)
        if (!size_is_const(type->dims[axis])) return false;
    return type->kind == TYPE_TENSOR && type->rank != RANK_UNKNOWN;
}

Size type_element_count(const Type *type) {
    Size count = type->rank == RANK_UNKNOWN ? SIZE_UNKNOWN : 1;
    for (int axis = 0; axis < type->rank; axis++) count = size_mul(count, type->dims[axis]);
    return count;
}

static void print_tensor(Text *out, const Type *type) {
    text_add(out, type->dtype ? dtype_name(type->dtype) : "?");
    if (type->rank == 0) return;
    text_add(out, "[");
    for (int axis = 0; axis < type->rank; axis++) {
        if (axis) text_add(out, ",");
        size_print(out, type->dims[axis]);
    }
    text_add(out, "]");
}

void type_print(Text *out, const Type *type) {
    switch (type ? type->kind : TYPE_UNKNOWN) {
    case TYPE_UNKNOWN: text_add(out, "?"); return;
    case TYPE_TENSOR: print_tensor(out, type); return;
    case TYPE_SPARSE: text_add(out, "sparse_tensor("); break;
    case TYPE_SEQUENCE: text_add(out, "seq("); break;
    case TYPE_OPTIONAL: text_add(out, "optional("); break;
    case TYPE_MAP: text_format(out, "map(%s, ", dtype_name(type->dtype)); break;
    }
    if (type->kind == TYPE_SPARSE)
        print_tensor(out, type);
    else
        type_print(out, type->element);
    text_add(out, ")");
}

Phrase type_text(const Type *type) {
    Text text = {0};
    type_print(&text, type);
    return phrase_take(&text);
}
