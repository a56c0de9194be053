/* Writing weights: as they were read where possible, otherwise as raw or external data. */
#include "onnx/export.h"
#include "onnx/stored.h"

/* Shape inference in other tools cannot read external data, so small tensors stay inside, as onnx leaves them. Large
 * ones start on a page, where a runtime can map them. */
enum { SMALLEST_OUTSIDE = 1024, ALIGNMENT = 64, PAGE = 4096, SMALLEST_PAGED = 1 << 20 };

/* Shape inference reads lists of integers of any length, such as the sizes of a Split, and fails at external ones. */
static bool may_be_sizes(const Weight *weight) {
    DType dtype = weight->type->dtype;
    return (dtype == DT_INT64 || dtype == DT_INT32) && weight->type->rank <= 1 && weight_bytes(weight) < SMALLEST_PAGED;
}

static bool goes_outside(const Exporter *exporter, const Weight *weight, const StoredWeight *stored) {
    if (exporter->options.weights == WEIGHTS_INSIDE || weight->type->dtype == DT_STRING || may_be_sizes(weight))
        return false;
    bool large = weight_bytes(weight) >= SMALLEST_OUTSIDE;
    if (exporter->options.weights == WEIGHTS_OUTSIDE) return large;
    return stored ? stored->external : large && exporter->opened_outside;
}

Name data_file_name(const SaveOptions *options, Name stem, size_t part) {
    return options->shard ? name_format("%s.part%zu.data", stem, part + 1) : name_format("%s.data", stem);
}

static Placement place(Exporter *exporter, const Weight *weight) {
    uint64_t *known = map_slot(&exporter->placed, (uintptr_t)weight);
    if (*known) return exporter->placements.items[*known - 1];
    size_t size = weight_bytes(weight), alignment = size >= SMALLEST_PAGED ? PAGE : ALIGNMENT;
    size_t end = exporter->part_sizes.count ? vec_last(&exporter->part_sizes) : 0, shard = exporter->options.shard;
    size_t offset = (end + alignment - 1) / alignment * alignment;
    if (!exporter->part_sizes.count || (shard && offset + size > shard)) {
        vec_push(&exporter->part_sizes, 0);
        offset = 0;
    }
    vec_last(&exporter->part_sizes) = offset + size;
    vec_push(&exporter->placements, (Placement){weight, exporter->part_sizes.count - 1, offset});
    *known = exporter->placements.count;
    return vec_last(&exporter->placements);
}

static void point_outside(Exporter *exporter, const Weight *weight, TensorProto *proto) {
    Arena *arena = &exporter->packer.messages;
    Placement placement = place(exporter, weight);
    Name entries[][2] = {
        {NAME("location"), data_file_name(&exporter->options, exporter->stem, placement.part)},
        {NAME("offset"), name_format("%zu", placement.offset)},
        {NAME("length"), name_format("%zu", weight_bytes(weight))},
    };
    RESERVE(arena, proto, external_data, COUNT_OF(entries));
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        EntryProto *entry = proto->external_data[i] = START(arena, entry_proto, NULL);
        SET(entry, key, bytes_of(entries[i][0]));
        SET(entry, value, bytes_of(entries[i][1]));
    }
    SET(proto, data_location, LOCATION_EXTERNAL);
}

static bool put_inside(Exporter *exporter, const Weight *weight, TensorProto *proto) {
    proto->n_external_data = 0;
    proto->has_data_location = false;
    if (weight->type->dtype != DT_STRING) {
        proto->has_raw_data = true;
        return pack_elements(&exporter->packer, weight, &proto->raw_data, exporter->error);
    }
    Tensor *strings = weight_load(weight, exporter->error);
    if (!strings) return false;
    RESERVE(&exporter->packer.messages, proto, string_data, strings->count);
    for (size_t i = 0; i < strings->count; i++) proto->string_data[i] = bytes_of(((Name *)strings->data)[i]);
    tensor_release(strings);
    return true;
}

static bool copy_from(Exporter *exporter, Source *source) {
    return !source || !map_add(&exporter->sources, (uintptr_t)source) || source_intact(source, exporter->error);
}

static void *unpack_record(Exporter *exporter, const StoredWeight *stored, uint32_t skipped) {
    Unpacker unpacker = {exporter->packer.messages, stored->source, exporter->error};
    const ProtobufCMessageDescriptor *kind =
        stored->values ? &sparse_tensor_proto__descriptor : &tensor_proto__descriptor;
    void *message = copy_from(exporter, stored->source) ? wire_unpack(&unpacker, kind, stored->record, skipped) : NULL;
    exporter->packer.messages = unpacker.arena;
    return message;
}

static TensorProto *new_tensor(Exporter *exporter, const Type *type) {
    TensorProto *proto = START(&exporter->packer.messages, tensor_proto, NULL);
    proto->n_dims = (size_t)type->rank;
    proto->dims = (int64_t *)type->dims;
    SET(proto, data_type, (int32_t)type->dtype);
    return proto;
}

bool export_tensor(Exporter *exporter, const Weight *weight, Name name, Mobility mobility, Bytes *packed) {
    const StoredWeight *stored = weight_is_sparse(weight) ? NULL : as_stored(weight);
    bool outside = mobility == MAY_GO_OUTSIDE && goes_outside(exporter, weight, stored);
    bool keeps_elements = stored && !stored->external && !outside;
    if (keeps_elements && (!name || name == stored->name) && !exporter->options.strip) {
        *packed = stored->record;
        return copy_from(exporter, stored->source);
    }
    if (stored && stored->problem && !keeps_elements) return fail(exporter->error, "%s", stored->problem);
    if (stored && !copy_from(exporter, stored->element_source)) return false;
    Arena mark = exporter->packer.messages;
    TensorProto *proto = stored ? unpack_record(exporter, stored, keeps_elements ? 0 : ELEMENT_FIELDS)
                                : new_tensor(exporter, weight->type);
    if (!proto) return false;
    SET_NAME(proto, name, name);
    if (exporter->options.strip) proto->has_doc_string = false, proto->n_metadata_props = 0;
    if (outside) point_outside(exporter, weight, proto);
    if (!outside && !keeps_elements && !put_inside(exporter, weight, proto)) return false;
    *packed = pack_message(&exporter->packer, proto, mark);
    return true;
}

bool weight_is_sparse(const Weight *weight) {
    const StoredWeight *stored = as_stored(weight);
    return stored && stored->values;
}

/* onnx looks for no external data in a sparse tensor. */
bool export_sparse_tensor(Exporter *exporter, const Weight *weight, Name name, Bytes *packed) {
    if (!weight_is_sparse(weight)) return fail(exporter->error, "a sparse_tensor attribute holds a dense tensor");
    const StoredWeight *stored = as_stored(weight);
    Arena mark = exporter->packer.messages;
    SparseTensorProto *proto = unpack_record(exporter, stored, 0);
    if (!proto || !export_tensor(exporter, &stored->values->weight, name, STAYS_INSIDE, &proto->values) ||
        !export_tensor(exporter, &stored->indices->weight, NULL, STAYS_INSIDE, &proto->indices))
        return false;
    *packed = pack_message(&exporter->packer, proto, mark);
    return true;
}

bool exporter_sources_intact(const Exporter *exporter) {
    for (size_t i = 0; i < exporter->sources.capacity; i++) {
        Source *source = (Source *)(uintptr_t)exporter->sources.entries[i].key;
        if (source && !source_intact(source, exporter->error)) return false;
    }
    return true;
}
