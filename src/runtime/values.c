#include "runtime/values.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* Both number the element types as ONNX does, up to the 8-bit floats. The later ones are packed in the runtime. */
static bool is_shared(int dtype, Error *error) {
    if (dtype > DT_UNDEFINED && dtype < DT_UINT4) return true;
    return fail_as(error, ERROR_UNSUPPORTED, "elements of fewer than 8 bits cannot pass to or from onnxruntime");
}

static bool value_of_tensor(const Tensor *tensor, OrtValue **value, Error *error) {
    if (!is_shared((int)tensor->dtype, error)) return false;
    size_t rank = (size_t)tensor->rank;
    if (!ort_ok(ort.create_tensor_as_ort_value(ort.allocator, tensor->dims, rank, (int)tensor->dtype, value), error))
        return false;
    if (tensor->dtype == DT_STRING) {
        const Name *strings = tensor->data;
        for (size_t i = 0; i < tensor->count; i++)
            if (!ort_ok(ort.fill_string_tensor_element(*value, name_or_empty(strings[i]), i), error)) return false;
        return true;
    }
    void *elements = NULL;
    if (!ort_ok(ort.get_tensor_mutable_data(*value, &elements), error)) return false;
    if (tensor->count) memcpy(elements, tensor->data, tensor_bytes(tensor));
    return true;
}

static bool value_of_list(Datum datum, OrtValue **value, Error *error) {
    size_t count = datum.list->count;
    if (!count) return fail_as(error, ERROR_UNSUPPORTED, "onnxruntime's C API cannot take an empty sequence");
    OrtValue **items = NEW_ARRAY(OrtValue *, count);
    bool made = true;
    for (size_t i = 0; made && i < count; i++) made = value_of_datum(datum.list->items[i], &items[i], error);
    int kind = datum.kind == DATUM_MAP ? VALUE_MAP : VALUE_SEQUENCE;
    made = made && ort_ok(ort.create_value((const OrtValue *const *)items, count, kind, value), error);
    for (size_t i = 0; i < count; i++) ort.release_value(items[i]);
    free((void *)items);
    return made;
}

bool value_of_datum(Datum datum, OrtValue **value, Error *error) {
    if (datum.kind == DATUM_TENSOR) return value_of_tensor(datum.tensor, value, error);
    if (datum.kind != DATUM_OPTIONAL) return value_of_list(datum, value, error);
    return !datum.list->count || value_of_datum(datum.list->items[0], value, error);
}

static Tensor *tensor_like(const OrtValue *value, Error *error) {
    Layout *layout = NULL;
    int dtype = 0;
    size_t rank = 0;
    int64_t dims[MAX_RANK];
    bool known = ort_ok(ort.get_tensor_type_and_shape(value, &layout), error) &&
                 ort_ok(ort.get_tensor_element_type(layout, &dtype), error) && is_shared(dtype, error) &&
                 ort_ok(ort.get_dimensions_count(layout, &rank), error) &&
                 (rank <= MAX_RANK || fail_as(error, ERROR_UNSUPPORTED, "a result has over %d axes", MAX_RANK)) &&
                 ort_ok(ort.get_dimensions(layout, dims, rank), error);
    ort.release_tensor_type_and_shape_info(layout);
    return known ? tensor_new((DType)dtype, (int)rank, dims, error) : NULL;
}

static bool read_string(const OrtValue *value, size_t index, Name *string, Error *error) {
    size_t size = 0;
    if (!ort_ok(ort.get_string_tensor_element_length(value, index, &size), error)) return false;
    char *bytes = NEW_ARRAY(char, size + 1);
    bool read = ort_ok(ort.get_string_tensor_element(value, size, index, bytes), error);
    *string = name_of_bytes(bytes, size);
    free(bytes);
    return read;
}

static bool read_tensor(OrtValue *value, Datum *datum, Error *error) {
    Tensor *tensor = tensor_like(value, error);
    *datum = datum_of_tensor(tensor);
    if (!tensor) return false;
    if (tensor->dtype == DT_STRING) {
        for (size_t i = 0; i < tensor->count; i++)
            if (!read_string(value, i, (Name *)tensor->data + i, error)) return false;
        return true;
    }
    void *elements = NULL;
    if (!ort_ok(ort.get_tensor_mutable_data(value, &elements), error)) return false;
    if (tensor->count) memcpy(tensor->data, elements, tensor_bytes(tensor));
    return true;
}

static bool read_list(const OrtValue *value, DatumKind kind, Datum *datum, Error *error) {
    size_t count = 0;
    if (!ort_ok(ort.get_value_count(value, &count), error)) return false;
    *datum = datum_new_list(kind, DT_UNDEFINED, count);
    for (size_t i = 0; i < count; i++) {
        OrtValue *item = NULL;
        Datum *slot = &datum->list->items[i];
        bool read =
            ort_ok(ort.get_value(value, (int)i, ort.allocator, &item), error) && datum_of_value(item, slot, error);
        ort.release_value(item);
        if (!read) return false;
        datum->list->dtype = slot->tensor ? slot->tensor->dtype : slot->list->dtype;
    }
    return true;
}

bool datum_of_value(OrtValue *value, Datum *datum, Error *error) {
    int present = 0, kind = 0;
    if (value && !ort_ok(ort.has_value(value, &present), error)) return false;
    if (!present) {
        *datum = datum_new_list(DATUM_OPTIONAL, DT_UNDEFINED, 0);
        return true;
    }
    if (!ort_ok(ort.get_value_type(value, &kind), error)) return false;
    if (kind == VALUE_TENSOR) return read_tensor(value, datum, error);
    if (kind == VALUE_SEQUENCE || kind == VALUE_MAP)
        return read_list(value, kind == VALUE_MAP ? DATUM_MAP : DATUM_SEQUENCE, datum, error);
    return fail_as(error, ERROR_UNSUPPORTED, "a result is sparse or opaque");
}
