#include <string.h>

#include "base/interrupt.h"
#include "ir/model.h"
#include "onnx/data.h"
#include "onnx/foreign.h"
#include "onnx/stored.h"
#include "onnx/types.h"

enum { TENSOR_NAME_FIELD = 8, LIST_NAME_FIELD = 1 };

typedef struct {
    Unpacker unpacker;
    DataFiles files;
    int depth;
} Reader;

static bool read_datum(Reader *reader, Bytes bytes, DatumKind kind, Datum *datum);

static bool read_tensor(Reader *reader, Bytes bytes, bool sparse, Datum *datum) {
    Error *error = reader->unpacker.error;
    Arena mark = reader->unpacker.arena;
    StoredWeight *stored = (sparse ? stored_sparse : stored_dense)(&reader->unpacker, &reader->files, bytes);
    if (!stored) return false;
    Tensor *view = weight_view(&stored->weight, error);
    *datum = datum_of_tensor(!view ? NULL : view->buffer->writable ? tensor_retain(view) : tensor_copy(view, error));
    tensor_release(view);
    weight_release(&stored->weight);
    arena_rewind(&reader->unpacker.arena, mark);
    return datum->tensor && keep_going(error);
}

static bool read_list(Reader *reader, Bytes bytes, DatumKind kind, Datum *datum) {
    const SequenceProto *proto = UNPACK(&reader->unpacker, sequence_proto, bytes);
    if (!proto) return false;
    const struct {
        DatumKind kind;
        const Bytes *items;
        size_t count;
    } fields[] = {
        {DATUM_TENSOR, proto->tensor_values, proto->n_tensor_values},
        {DATUM_ABSENT, proto->sparse_tensor_values, proto->n_sparse_tensor_values},
        {DATUM_SEQUENCE, proto->sequence_values, proto->n_sequence_values},
        {DATUM_MAP, proto->map_values, proto->n_map_values},
        {DATUM_OPTIONAL, proto->optional_values, proto->n_optional_values},
    };
    size_t used = 0;
    while (used + 1 < COUNT_OF(fields) && !fields[used].count) used++;
    if (proto->base.n_unknown_fields) return fail(reader->unpacker.error, "it holds no sequence or optional");
    if (kind == DATUM_OPTIONAL && fields[used].count > 1)
        return fail(reader->unpacker.error, "an optional holds at most one item, and it has %zu", fields[used].count);
    *datum = datum_new_list(kind, DT_UNDEFINED, fields[used].count);
    for (size_t i = 0; i < fields[used].count; i++) {
        Datum *item = &datum->list->items[i];
        bool sparse = fields[used].kind == DATUM_ABSENT;
        if (sparse ? !read_tensor(reader, fields[used].items[i], true, item)
                   : !read_datum(reader, fields[used].items[i], fields[used].kind, item))
            return false;
        DType dtype = item->tensor ? item->tensor->dtype : item->list->dtype;
        if (dtype && datum->list->dtype && dtype != datum->list->dtype)
            return fail(reader->unpacker.error, "its items are of different element types");
        if (dtype) datum->list->dtype = dtype;
    }
    return true;
}

static Tensor *map_keys(const MapProto *proto, Error *error) {
    if (proto->key_type != DT_STRING) return tensor_of_ints(DT_INT64, 1, proto->keys, proto->n_keys, error);
    Tensor *keys = tensor_new(DT_STRING, 1, &(int64_t){(int64_t)proto->n_string_keys}, error);
    for (size_t i = 0; keys && i < keys->count; i++) ((Name *)keys->data)[i] = name_in(proto->string_keys[i]);
    return keys;
}

/* The file has a tensor for each value, where govsh has one vector of them all. */
static Tensor *map_values(const DatumList *list, size_t count, Error *error) {
    if (list->count != count) return fail(error, "its map has %zu keys and %zu values", count, list->count), NULL;
    for (size_t i = 0; i < count; i++)
        if (!list->items[i].tensor || list->items[i].tensor->count != 1)
            return fail_as(error, ERROR_UNSUPPORTED, "the values of a map must be single elements"), NULL;
    Tensor *values = tensor_new(count ? list->dtype : DT_FLOAT, 1, &(int64_t){(int64_t)count}, error);
    size_t size = dtype_size(list->dtype);
    for (size_t i = 0; values && i < count; i++)
        memcpy((char *)values->data + i * size, list->items[i].tensor->data, size);
    return values;
}

static bool read_map(Reader *reader, Bytes bytes, Datum *datum) {
    Error *error = reader->unpacker.error;
    const MapProto *proto = UNPACK(&reader->unpacker, map_proto, bytes);
    Datum listed = {0};
    Tensor *keys = proto && read_list(reader, proto->values, DATUM_SEQUENCE, &listed) ? map_keys(proto, error) : NULL;
    Tensor *values = keys ? map_values(listed.list, keys->count, error) : NULL;
    datum_release(listed);
    *datum = datum_new_list(DATUM_MAP, values ? values->dtype : DT_UNDEFINED, 2);
    datum->list->items[0] = datum_of_tensor(keys);
    datum->list->items[1] = datum_of_tensor(values);
    return values;
}

/* After a failure, `datum` holds what was read so far. */
static bool read_datum(Reader *reader, Bytes bytes, DatumKind kind, Datum *datum) {
    if (kind == DATUM_TENSOR) return read_tensor(reader, bytes, false, datum);
    if (++reader->depth > MAX_NESTING)
        return fail_as(reader->unpacker.error, ERROR_LIMIT, "its lists nest more than %d deep", MAX_NESTING);
    bool ok = kind == DATUM_MAP ? read_map(reader, bytes, datum) : read_list(reader, bytes, kind, datum);
    reader->depth--;
    return ok;
}

static void explain(const Source *source, DatumKind kind, Error *error) {
    static const char *const MESSAGES[] = {[DATUM_TENSOR] = "a TensorProto",
                                           [DATUM_SEQUENCE] = "a SequenceProto",
                                           [DATUM_OPTIONAL] = "an OptionalProto",
                                           [DATUM_MAP] = "a MapProto"};
    const char *other = foreign_kind(source);
    if (other)
        fail(error, "%s is not %s: it %s %s", source->path, MESSAGES[kind], source->size ? "seems to be" : "is", other);
    else
        fail_at(error, "%s, read as %s", source->path, MESSAGES[kind]);
}

bool data_load(const char *path, DatumKind kind, Datum *datum, Error *error) {
    *datum = (Datum){0};
    Source *source = source_open(path, error);
    if (!source) return false;
    Reader reader = {.unpacker = {.source = source, .error = error}, .files.path = source->path};
    bool ok = read_datum(&reader, (Bytes){source->size, (uint8_t *)source->bytes}, kind, datum);
    if (!ok) explain(source, kind, error);
    ok = source_intact(source, error) && ok;
    if (!ok) datum_release(*datum), *datum = (Datum){0};
    data_files_free(&reader.files);
    arena_free(&reader.unpacker.arena);
    source_release(source);
    return ok;
}

Name data_name(const char *path, DatumKind kind) {
    Source *source = source_open(path, NULL);
    if (!source) return NULL;
    Name name = NULL;
    Bytes rest = {source->size, (uint8_t *)source->bytes};
    for (WireField field; wire_next(&rest, &field);)
        if (field.number == (kind == DATUM_TENSOR ? TENSOR_NAME_FIELD : LIST_NAME_FIELD) &&
            field.type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED && field.payload.len)
            name = name_in(field.payload);
    source_release(source);
    return name;
}
