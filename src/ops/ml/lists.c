#include "ops/ml/lists.h"

#include <inttypes.h>
#include <string.h>

static const Attr *first_written(const OpCall *call, const char *names) {
    for (size_t size; *names; names += size + (names[size] == ' ')) {
        size = strcspn(names, " ");
        const Attr *attr = op_attr(call, phrase("%.*s", (int)size, names).text);
        if (attr && attr->count) return attr;
    }
    return NULL;
}

const Tensor *list_of(OpCall *call, const char *names, DType otherwise) {
    const Attr *attr = first_written(call, names);
    if (!attr) return op_temporary(call, otherwise, SIZES(0));
    AttrKind kind = attr_item_kind(attr->kind);
    if (kind == ATTR_TENSOR) return op_keep(call, weight_load(attr->weights[0], call->error));
    DType dtype = kind == ATTR_FLOAT ? DT_FLOAT : kind == ATTR_INT ? DT_INT64 : DT_STRING;
    Tensor *list = op_keep(call, tensor_new(dtype, SIZES(attr->count), call->error));
    if (list) memcpy(list->data, attr->items, tensor_bytes(list));
    return list;
}

const Tensor *list_needed(OpCall *call, const char *names) {
    if (first_written(call, names)) return list_of(call, names, DT_FLOAT);
    op_fail(call, strchr(names, ' ') ? "needs one of the attributes: %s" : "needs the attribute %s", names);
    return NULL;
}

const Tensor *list_sized(OpCall *call, const char *names, int64_t count, bool optional) {
    const Tensor *list = list_of(call, names, DT_FLOAT);
    if (!list || (int64_t)list->count == count || (optional && !list->count)) return list;
    const Attr *attr = first_written(call, names);
    op_fail(call, "attribute %.*s has %zu items, but must have %" PRId64, (int)strcspn(attr ? attr->name : names, " "),
            attr ? attr->name : names, list->count, count);
    return NULL;
}

void element_copy(Tensor *to, size_t at, const Tensor *from, size_t index) {
    size_t size = dtype_size(to->dtype);
    if (to->dtype == from->dtype)
        memcpy((char *)to->data + at * size, (const char *)from->data + index * size, size);
    else if (dtype_is_float(from->dtype))
        tensor_set_real(to, at, tensor_real(from, index));
    else
        tensor_set_int(to, at, tensor_int(from, index));
}

uint64_t element_key(const Tensor *tensor, size_t index) {
    if (tensor->dtype == DT_STRING) {
        Name name = ((const Name *)tensor->data)[index];
        return name_size(name) ? (uintptr_t)name : 0;
    }
    if (!dtype_is_float(tensor->dtype)) return (uint64_t)tensor_int(tensor, index);
    double real = tensor_real(tensor, index);
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return real == 0 ? 0 : isnan(real) ? UINT64_MAX : bits;
}

static int compare_entries(const void *left, const void *right) {
    const IndexEntry *a = left, *b = right;
    return a->key != b->key ? (a->key < b->key ? -1 : 1) : (a->index > b->index) - (a->index < b->index);
}

Index index_of_list(OpCall *call, const Tensor *list) {
    IndexEntry *entries = list ? op_scratch(call, list->count, sizeof *entries) : NULL;
    if (!entries) return (Index){0};
    for (size_t i = 0; i < list->count; i++) entries[i] = (IndexEntry){element_key(list, i), (int64_t)i};
    qsort(entries, list->count, sizeof *entries, compare_entries);
    return (Index){entries, list->count};
}

void index_prefer_first(Index index) {
    for (size_t i = 1; i < index.count; i++)
        if (index.entries[i].key == index.entries[i - 1].key) index.entries[i].index = index.entries[i - 1].index;
}

int64_t index_find(Index index, uint64_t key) {
    size_t low = 0, high = index.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (index.entries[middle].key <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low && index.entries[low - 1].key == key ? index.entries[low - 1].index : -1;
}
