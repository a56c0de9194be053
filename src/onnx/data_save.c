#include "onnx/data.h"
#include "onnx/export.h"

/* As in SequenceProto.DataType. */
static const int32_t ITEM_TYPES[] = {[DATUM_TENSOR] = 1, [DATUM_SEQUENCE] = 3, [DATUM_MAP] = 4, [DATUM_OPTIONAL] = 5};

typedef struct {
    Exporter exporter;
    VEC(Weight *) weights; /* which must last until the file is written */
} Writer;

static bool pack_datum(Writer *writer, Datum datum, Name name, Bytes *packed);

/* Takes over the reference, which may be NULL after a failure. */
static bool pack_tensor(Writer *writer, Tensor *tensor, Name name, Bytes *packed) {
    if (!tensor) return false;
    vec_push(&writer->weights, weight_of_tensor(tensor));
    return export_tensor(&writer->exporter, vec_last(&writer->weights), name, STAYS_INSIDE, packed);
}

static Bytes *reserve_items(Arena *arena, SequenceProto *proto, DatumKind kind, size_t count) {
    SET(proto, elem_type, ITEM_TYPES[kind]);
    if (kind == DATUM_SEQUENCE) return RESERVE(arena, proto, sequence_values, count);
    if (kind == DATUM_OPTIONAL) return RESERVE(arena, proto, optional_values, count);
    return kind == DATUM_MAP ? RESERVE(arena, proto, map_values, count) : RESERVE(arena, proto, tensor_values, count);
}

static bool pack_list(Writer *writer, Datum datum, Name name, Bytes *packed) {
    Arena *arena = &writer->exporter.packer.messages, mark = *arena;
    const DatumList *list = datum.list;
    SequenceProto *proto = START(arena, sequence_proto, NULL);
    SET_NAME(proto, name, name);
    DatumKind kind = list->count ? list->items[0].kind : DATUM_TENSOR;
    Bytes *items = reserve_items(arena, proto, kind, list->count);
    /* onnx knows an empty optional by its having no type. */
    if (datum.kind == DATUM_OPTIONAL && !list->count) proto->elem_type = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].kind != kind) return fail(writer->exporter.error, "its items are of different kinds");
        if (!pack_datum(writer, list->items[i], NULL, &items[i])) return false;
    }
    *packed = pack_message(&writer->exporter.packer, proto, mark);
    return true;
}

static bool pack_map_values(Writer *writer, const Tensor *values, Bytes *packed) {
    Arena *arena = &writer->exporter.packer.messages, mark = *arena;
    SequenceProto *proto = START(arena, sequence_proto, NULL);
    Bytes *items = reserve_items(arena, proto, DATUM_TENSOR, values->count);
    for (size_t i = 0; i < values->count; i++) {
        const char *element = (const char *)values->data + i * dtype_size(values->dtype);
        Tensor *scalar = tensor_over(values->buffer, element, values->dtype, 0, NULL, writer->exporter.error);
        if (!pack_tensor(writer, scalar, NULL, &items[i])) return false;
    }
    *packed = pack_message(&writer->exporter.packer, proto, mark);
    return true;
}

static bool pack_map(Writer *writer, Datum datum, Name name, Bytes *packed) {
    Arena *arena = &writer->exporter.packer.messages, mark = *arena;
    const Tensor *keys = datum.list->items[0].tensor;
    MapProto *proto = START(arena, map_proto, NULL);
    SET_NAME(proto, name, name);
    SET(proto, key_type, (int32_t)keys->dtype);
    if (keys->dtype == DT_STRING) {
        RESERVE(arena, proto, string_keys, keys->count);
        for (size_t i = 0; i < keys->count; i++) proto->string_keys[i] = bytes_of(((const Name *)keys->data)[i]);
    } else {
        dtype_load_ints(keys->dtype, keys->data, RESERVE(arena, proto, keys, keys->count), keys->count);
    }
    proto->has_values = true;
    if (!pack_map_values(writer, datum.list->items[1].tensor, &proto->values)) return false;
    *packed = pack_message(&writer->exporter.packer, proto, mark);
    return true;
}

static bool pack_datum(Writer *writer, Datum datum, Name name, Bytes *packed) {
    if (datum.tensor) return pack_tensor(writer, tensor_retain(datum.tensor), name, packed);
    if (!datum.list) return fail(writer->exporter.error, "there is no value");
    return (datum.kind == DATUM_MAP ? pack_map : pack_list)(writer, datum, name, packed);
}

bool data_write(Datum datum, Name name, Replacement *file, Error *error) {
    Writer writer = {.exporter = {.options.weights = WEIGHTS_INSIDE, .error = error}};
    Bytes packed = {0};
    bool ok = pack_datum(&writer, datum, name, &packed) &&
              (packed.len <= INT32_MAX || fail_as(error, ERROR_LIMIT, "a .pb file holds at most 2 GiB; use .npy"));
    ok = (ok || fail_at(error, "cannot write %s", file->path)) &&
         packer_write(&writer.exporter.packer, packed, file, error);
    exporter_free(&writer.exporter);
    for (size_t i = 0; i < writer.weights.count; i++) weight_release(writer.weights.items[i]);
    vec_free(&writer.weights);
    return ok;
}
