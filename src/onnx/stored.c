#include "onnx/stored.h"

#include <string.h>

#include "onnx/elements.h"
#include "onnx/onnx.h"
#include "onnx/types.h"

/* A sparse tensor of a few bytes can name any shape, and reading it makes it dense. */
#define LARGEST_SPARSE ((size_t)2 << 30)

/* ---- Reading the elements ---- */

static Tensor *read_flat(const StoredWeight *stored, Error *error) {
    const Type *type = stored->weight.type;
    if (stored->element_source && raw_is_native(type->dtype))
        return tensor_over(&stored->element_source->buffer, stored->elements.data, type->dtype, type->rank, type->dims,
                           error);
    Tensor *tensor = tensor_new(type->dtype, type->rank, type->dims, error);
    if (tensor) raw_decode(tensor, stored->elements.data);
    return tensor;
}

static Tensor *read_listed(const StoredWeight *stored, Error *error) {
    Unpacker unpacker = {.source = stored->source, .error = error};
    const TensorProto *proto = UNPACK(&unpacker, tensor_proto, stored->record);
    const Type *type = stored->weight.type;
    Tensor *tensor = proto && proto->n_dims == (size_t)type->rank
                         ? listing_decode(proto, type->dtype, weight_count(&stored->weight), error)
                         : NULL;
    arena_free(&unpacker.arena);
    return tensor;
}

/* Indices are flat, or one row of coordinates for each value. */
static bool scatter(Tensor *dense, const Tensor *values, const Tensor *indices, Error *error) {
    bool flat = indices->rank == 1;
    size_t axes = flat ? 1 : (size_t)dense->rank, size = dtype_size(dense->dtype);
    if (indices->dtype != DT_INT64 || indices->count != values->count * axes)
        return fail(error, "its indices do not fit its %zu values", values->count);
    for (size_t i = 0; i < values->count; i++) {
        size_t at = 0;
        for (size_t axis = 0; axis < axes; axis++) {
            size_t index = (size_t)tensor_int(indices, i * axes + axis);
            size_t limit = flat ? dense->count : (size_t)dense->dims[axis];
            if (index >= limit) return fail(error, "the index of its value %zu lies outside its shape", i);
            at = at * limit + index;
        }
        memcpy((char *)dense->data + at * size, (const char *)values->data + i * size, size);
    }
    return true;
}

static Tensor *read_sparse(const StoredWeight *stored, Error *error) {
    const Type *type = stored->weight.type;
    Tensor *values = weight_view(&stored->values->weight, error);
    Tensor *indices = values ? weight_load(&stored->indices->weight, error) : NULL;
    Tensor *dense = indices ? tensor_zeros(type->dtype, type->rank, type->dims, error) : NULL;
    if (dense && !scatter(dense, values, indices, error)) {
        tensor_release(dense);
        dense = NULL;
    }
    tensor_release(values);
    tensor_release(indices);
    return dense;
}

/* The fault is the file's, so that nobody looks for other inputs that might run. */
static bool readable(const StoredWeight *stored, Error *error) {
    if (stored->problem)
        return fail_as(error, stored->newer_type ? ERROR_UNSUPPORTED : ERROR_SYSTEM, "%s", stored->problem);
    Source *source = stored->external ? stored->element_source : stored->source;
    return !source || source_intact(source, error);
}

static void name_tensor(Error *error, Name name) {
    if (name && *name) fail_at(error, "tensor \"%s\"", name);
}

static Tensor *read_stored(const Weight *weight, Error *error) {
    StoredWeight *stored = (StoredWeight *)weight;
    if (stored->decoded) return tensor_retain(stored->decoded);
    if (!readable(stored, error)) return NULL;
    Tensor *tensor = stored->values ? read_sparse(stored, error)
                     : stored->flat ? read_flat(stored, error)
                                    : read_listed(stored, error);
    if (!tensor) name_tensor(error, stored->name);
    if (!stored->source && !stored->external && !stored->values) stored->decoded = tensor_retain(tensor);
    return tensor;
}

static void destroy_stored(Weight *weight) {
    StoredWeight *stored = (StoredWeight *)weight;
    source_release(stored->source);
    source_release(stored->element_source);
    tensor_release(stored->decoded);
    weight_release((Weight *)stored->values);
    weight_release((Weight *)stored->indices);
    free(stored);
}

static const WeightStorage IN_FILE = {read_stored, destroy_stored};

const StoredWeight *as_stored(const Weight *weight) {
    return weight->storage == &IN_FILE ? (const StoredWeight *)weight : NULL;
}

Name weight_problem(const Weight *weight) {
    const StoredWeight *stored = as_stored(weight);
    Error error = {0};
    if (!stored) return NULL;
    if (stored->flat) return readable(stored, &error) ? NULL : name_of(error.message);
    Tensor *tensor = weight_view(weight, &error);
    tensor_release(tensor);
    return tensor ? NULL : name_of(error.message);
}

bool weight_has_newer_type(const Weight *weight) {
    return as_stored(weight) && as_stored(weight)->newer_type;
}

Tensor *weight_raw(const Weight *weight, Error *error) {
    const StoredWeight *stored = as_stored(weight);
    if (stored && stored->flat && stored->element_source)
        return readable(stored, error) ? tensor_over(&stored->element_source->buffer, stored->elements.data, DT_UINT8,
                                                     1, &(int64_t){(int64_t)stored->elements.len}, error)
                                       : NULL;
    Tensor *tensor = weight_view(weight, error);
    Tensor *raw = tensor ? raw_encode(tensor, error) : NULL;
    tensor_release(tensor);
    return raw;
}

/* ---- Opening ---- */

static StoredWeight *new_stored(const Unpacker *unpacker, Bytes record, Name name, DType dtype, size_t rank,
                                const int64_t *dims) {
    size_t count;
    bool counted = rank <= MAX_RANK
                       ? dims_count((int)rank, dims, &count, unpacker->error)
                       : fail_as(unpacker->error, ERROR_LIMIT, "a rank of %zu is past the limit of %d", rank, MAX_RANK);
    if (!counted) {
        name_tensor(unpacker->error, name);
        return NULL;
    }
    bool copied = record.len <= LONGEST_COPIED;
    StoredWeight *stored = mem_alloc(1, sizeof *stored + (copied ? record.len : 0));
    Type type = type_tensor(dtype, (int)rank, dims);
    stored->weight = (Weight){.refs = 1, .type = type_intern(&type), .storage = &IN_FILE};
    stored->name = name;
    stored->record = record;
    if (!copied) stored->source = source_retain(unpacker->source);
    if (copied && record.len) stored->record.data = memcpy(stored->copy, record.data, record.len);
    return stored;
}

/* raw_data, or else floats that are listed in one packed run, which is laid out in the same way. */
static bool find_run(const StoredWeight *stored, Bytes *run) {
    uint32_t listing = listing_field(stored->weight.type->dtype);
    size_t runs = 0;
    bool packed = false;
    Bytes rest = stored->record;
    for (WireField field; wire_next(&rest, &field);) {
        if (field.number == RAW_DATA && field.payload.len) {
            *run = field.payload;
            return true;
        }
        if (field.number != listing) continue;
        *run = field.payload;
        packed = ++runs == 1 && field.type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    }
    return packed && (listing == FLOAT_DATA || listing == DOUBLE_DATA);
}

static bool find_elements(StoredWeight *stored, const TensorProto *head, DataFiles *files, Error *error) {
    DType dtype = stored->weight.type->dtype;
    size_t size = raw_size(dtype, weight_count(&stored->weight));
    Bytes run = {0};
    stored->external = head->data_location == LOCATION_EXTERNAL;
    stored->newer_type = head->data_type >= DT_COUNT;
    if (dtype == DT_UNDEFINED) return fail(error, "its element type, number %d, is unknown", head->data_type);
    if (head->has_segment) return fail(error, "it is only a segment of a tensor");
    if (!stored->external && !find_run(stored, &run)) return true;
    if (dtype == DT_STRING) return fail(error, "strings cannot be stored as raw or external data");
    Source *source = stored->external ? data_files_locate(files, head, size, &run, error) : stored->source;
    if (stored->external && !source) return false;
    if (run.len != size) return fail(error, "its shape needs %zu bytes, and it has %zu", size, run.len);
    stored->flat = true;
    stored->elements = run;
    stored->element_source = source_retain(source);
    return true;
}

static bool problem_seen;

bool any_stored_problem(void) {
    return problem_seen;
}

static void note_problem(StoredWeight *stored, Error *problem) {
    problem_seen = true;
    name_tensor(problem, stored->name);
    stored->problem = name_of(problem->message);
}

static bool has_several_lists(Bytes record) {
    uint32_t seen = 0;
    for (WireField field; wire_next(&record, &field);)
        if (field.number < 32 && ELEMENT_FIELDS >> field.number & 1) seen |= 1U << field.number;
    return seen & (seen - 1);
}

StoredWeight *stored_dense(Unpacker *unpacker, DataFiles *files, Bytes record) {
    /* Only one list is ever read, so damage to another would not show before saving. */
    uint32_t skipped = has_several_lists(record) ? 0 : ELEMENT_FIELDS;
    const TensorProto *head = wire_unpack(unpacker, &tensor_proto__descriptor, record, skipped);
    if (!head) return NULL;
    StoredWeight *stored =
        new_stored(unpacker, record, GET_NAME(head, name), dtype_numbered(head->data_type), head->n_dims, head->dims);
    Error problem;
    if (stored && !find_elements(stored, head, files, &problem)) note_problem(stored, &problem);
    return stored;
}

StoredWeight *stored_sparse(Unpacker *unpacker, DataFiles *files, Bytes record) {
    const SparseTensorProto *proto = UNPACK(unpacker, sparse_tensor_proto, record);
    StoredWeight *values = proto ? stored_dense(unpacker, files, proto->values) : NULL;
    StoredWeight *indices = values ? stored_dense(unpacker, files, proto->indices) : NULL;
    StoredWeight *stored =
        indices ? new_stored(unpacker, record, values->name, values->weight.type->dtype, proto->n_dims, proto->dims)
                : NULL;
    if (!stored) {
        weight_release((Weight *)values);
        weight_release((Weight *)indices);
        return NULL;
    }
    stored->values = values;
    stored->indices = indices;
    stored->problem = values->problem ? values->problem : indices->problem;
    Error problem;
    if (weight_bytes(&stored->weight) > LARGEST_SPARSE) {
        fail(&problem, "it is sparse, and as a dense tensor past the limit of 2 GiB");
        note_problem(stored, &problem);
    }
    return stored;
}
