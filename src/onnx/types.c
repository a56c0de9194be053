#include "onnx/types.h"

#include "ir/label.h"

DType dtype_numbered(int32_t number) {
    return number > 0 && number < DT_COUNT ? (DType)number : DT_UNDEFINED;
}

static TypeKind kind_of(const TypeProto *proto) {
    if (!proto) return TYPE_UNKNOWN;
    if (proto->tensor_type) return TYPE_TENSOR;
    if (proto->sparse_tensor_type) return TYPE_SPARSE;
    if (proto->sequence_type) return TYPE_SEQUENCE;
    if (proto->optional_type) return TYPE_OPTIONAL;
    return proto->map_type ? TYPE_MAP : TYPE_UNKNOWN;
}

/* It repeats the expression, and so lapses if another tool relabels the axis. */
static Name statement_of(Name expression) {
    return name_format("STATED_SIZE %s", expression);
}

static bool is_stated(const DimensionProto *dim) {
    return dim->has_denotation && name_in(dim->denotation) == statement_of(name_in(dim->dim_param));
}

/* Some exporters write -1 or an empty name for a size that they do not know. */
static Size size_in(const DimensionProto *dim, TypePlace place) {
    if (dim->has_dim_value) return dim->dim_value >= 0 ? dim->dim_value : SIZE_UNKNOWN;
    if (!dim->has_dim_param || !dim->dim_param.len) return SIZE_UNKNOWN;
    Name text = name_in(dim->dim_param);
    bool is_label = place.of_input ? !is_stated(dim) : place.labels && map_has(place.labels, (uintptr_t)text);
    if (is_label && place.labels) map_add(place.labels, (uintptr_t)text);
    return is_label ? size_symbol(text) : size_parse(text);
}

static const Type *read_tensor_type(const TensorTypeProto *proto, TypeKind kind, TypePlace place, Error *error) {
    const ShapeProto *shape = proto->shape;
    if (shape && shape->n_dim > MAX_RANK) {
        fail_as(error, ERROR_LIMIT, "a rank of %zu is past the limit of %d", shape->n_dim, MAX_RANK);
        return NULL;
    }
    Type type = type_tensor(dtype_numbered(proto->elem_type), shape ? (int)shape->n_dim : RANK_UNKNOWN, NULL);
    type.kind = kind;
    for (size_t i = 0; shape && i < shape->n_dim; i++) type.dims[i] = size_in(shape->dim[i], place);
    return type_intern(&type);
}

static const Type *read_type(const TypeProto *proto, TypePlace place, Error *error) {
    TypeKind kind = kind_of(proto);
    Type type = type_unknown();
    const Type *element = NULL;
    switch (kind) {
    case TYPE_UNKNOWN: return type_intern(&type);
    case TYPE_TENSOR: return read_tensor_type(proto->tensor_type, kind, place, error);
    case TYPE_SPARSE: return read_tensor_type(proto->sparse_tensor_type, kind, place, error);
    case TYPE_SEQUENCE: element = read_type(proto->sequence_type->elem_type, place, error); break;
    case TYPE_OPTIONAL: element = read_type(proto->optional_type->elem_type, place, error); break;
    case TYPE_MAP: element = read_type(proto->map_type->value_type, place, error); break;
    }
    if (!element) return NULL;
    type = type_holding(kind, kind == TYPE_MAP ? dtype_numbered(proto->map_type->key_type) : DT_UNDEFINED, element);
    return type_intern(&type);
}

const Type *type_unpack(Unpacker *unpacker, Bytes bytes, TypePlace place) {
    const TypeProto *proto = UNPACK(unpacker, type_proto, bytes);
    return proto ? read_type(proto, place, unpacker->error) : NULL;
}

Name size_spelling(Size size) {
    Name symbol = size_symbol_name(size);
    if (symbol) return symbol;
    Text text = {0};
    size_print(&text, size);
    Name spelling = name_of_bytes(text.bytes, text.size);
    text_free(&text);
    return spelling;
}

static bool says_already(const DimensionProto *dim, Size size, bool of_input) {
    if (dim->has_dim_param && !dim->has_dim_value && size_label(size) == name_in(dim->dim_param))
        return !is_stated(dim);
    bool savable = size_is_const(size) || size_is_named(size);
    return size_in(dim, (TypePlace){of_input}) == (savable ? size : SIZE_UNKNOWN);
}

static void write_size(DimensionProto *dim, Size size, bool of_input) {
    if (says_already(dim, size, of_input)) return;
    if (is_stated(dim)) dim->has_denotation = false;
    dim->has_dim_value = dim->has_dim_param = false;
    if (size_is_const(size)) {
        SET(dim, dim_value, size);
        return;
    }
    Name spelling = size_is_named(size) ? size_spelling(size) : of_input ? size_hint(size) : NULL;
    if (spelling) SET(dim, dim_param, bytes_of(spelling));
    if (spelling && of_input && !size_label(size) && !dim->has_denotation)
        SET(dim, denotation, bytes_of(statement_of(spelling)));
}

static void write_tensor_type(Arena *arena, TensorTypeProto **place, const Type *type, bool of_input) {
    TensorTypeProto *proto = *place = *place ? *place : START(arena, tensor_type_proto, NULL);
    if (dtype_numbered(proto->elem_type) != type->dtype) SET(proto, elem_type, (int32_t)type->dtype);
    if (type->rank == RANK_UNKNOWN) {
        proto->shape = NULL;
        return;
    }
    if (!proto->shape || proto->shape->n_dim != (size_t)type->rank) {
        proto->shape = START(arena, shape_proto, NULL);
        RESERVE(arena, proto->shape, dim, (size_t)type->rank);
        for (int i = 0; i < type->rank; i++) proto->shape->dim[i] = START(arena, dimension_proto, NULL);
    }
    for (int i = 0; i < type->rank; i++) write_size(proto->shape->dim[i], type->dims[i], of_input);
}

static TypeProto *write_type(Arena *arena, TypeProto *proto, const Type *type, bool of_input);

static void write_holder(Arena *arena, HolderTypeProto **place, const Type *element, bool of_input) {
    if (!*place) *place = START(arena, holder_type_proto, NULL);
    (*place)->elem_type = write_type(arena, (*place)->elem_type, element, of_input);
}

static void write_map(Arena *arena, MapTypeProto **place, const Type *type, bool of_input) {
    MapTypeProto *map = *place = *place ? *place : START(arena, map_type_proto, NULL);
    if (dtype_numbered(map->key_type) != type->dtype) SET(map, key_type, (int32_t)type->dtype);
    map->value_type = write_type(arena, map->value_type, type->element, of_input);
}

static TypeProto *write_type(Arena *arena, TypeProto *proto, const Type *type, bool of_input) {
    if (!type) return NULL;
    if (kind_of(proto) != type->kind) proto = START(arena, type_proto, NULL);
    switch (type->kind) {
    case TYPE_UNKNOWN: break;
    case TYPE_TENSOR: write_tensor_type(arena, &proto->tensor_type, type, of_input); break;
    case TYPE_SPARSE: write_tensor_type(arena, &proto->sparse_tensor_type, type, of_input); break;
    case TYPE_SEQUENCE: write_holder(arena, &proto->sequence_type, type->element, of_input); break;
    case TYPE_OPTIONAL: write_holder(arena, &proto->optional_type, type->element, of_input); break;
    case TYPE_MAP: write_map(arena, &proto->map_type, type, of_input); break;
    }
    return proto;
}

Name type_pack(const Type *type, Name original, bool of_input) {
    Arena arena = {0};
    TypeProto *proto = write_type(&arena, START(&arena, type_proto, original), type, of_input);
    Name packed = proto ? wire_rest(proto) : NULL;
    arena_free(&arena);
    return packed;
}
