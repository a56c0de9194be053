#include "tensor/datum.h"

#include "base/memory.h"

Datum datum_of_tensor(Tensor *tensor) {
    return (Datum){tensor ? DATUM_TENSOR : DATUM_ABSENT, tensor};
}

Datum datum_new_list(DatumKind kind, DType dtype, size_t count) {
    DatumList *list = mem_alloc(1, sizeof *list + count * sizeof list->items[0]);
    *list = (DatumList){1, dtype, count};
    return (Datum){kind, .list = list};
}

Datum datum_retain(Datum datum) {
    tensor_retain(datum.tensor);
    if (datum.list) datum.list->refs++;
    return datum;
}

void datum_release(Datum datum) {
    tensor_release(datum.tensor);
    if (!datum.list || --datum.list->refs) return;
    for (size_t i = 0; i < datum.list->count; i++) datum_release(datum.list->items[i]);
    free(datum.list);
}

size_t datum_bytes(Datum datum) {
    size_t bytes = datum.tensor ? tensor_bytes(datum.tensor) : 0;
    for (size_t i = 0; datum.list && i < datum.list->count; i++) bytes += datum_bytes(datum.list->items[i]);
    return bytes;
}
