#include "onnx/attributes.h"

#include <string.h>

static const ProtobufCFieldDescriptor *field_of(AttrKind kind) {
    static const uint8_t NUMBERS[ATTR_KIND_COUNT] = {
        [ATTR_FLOAT] = 2,    [ATTR_INT] = 3,     [ATTR_STRING] = 4,         [ATTR_TENSOR] = 5,
        [ATTR_GRAPH] = 6,    [ATTR_FLOATS] = 7,  [ATTR_INTS] = 8,           [ATTR_STRINGS] = 9,
        [ATTR_TENSORS] = 10, [ATTR_GRAPHS] = 11, [ATTR_SPARSE_TENSOR] = 22, [ATTR_SPARSE_TENSORS] = 23,
        [ATTR_TYPE] = 14,    [ATTR_TYPES] = 15,
    };
    return protobuf_c_message_descriptor_get_field(&attribute_proto__descriptor, NUMBERS[kind]);
}

AttrItems attribute_items(AttributeProto *proto, AttrKind kind) {
    const ProtobufCFieldDescriptor *field = field_of(kind);
    if (!field) return (AttrItems){0};
    void *member = (char *)proto + field->offset, *quantifier = (char *)proto + field->quantifier_offset;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) return (AttrItems){*(void **)member, *(size_t *)quantifier};
    return (AttrItems){member, *(protobuf_c_boolean *)quantifier != 0};
}

void attribute_set_items(AttributeProto *proto, AttrKind kind, AttrItems items) {
    const ProtobufCFieldDescriptor *field = field_of(kind);
    if (!field) return;
    void *member = (char *)proto + field->offset, *quantifier = (char *)proto + field->quantifier_offset;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        *(void **)member = items.items;
        *(size_t *)quantifier = items.count;
        return;
    }
    size_t size = kind == ATTR_FLOAT ? sizeof(float) : kind == ATTR_INT ? sizeof(int64_t) : sizeof(Bytes);
    if (items.count) memcpy(member, items.items, size);
    *(protobuf_c_boolean *)quantifier = items.count != 0;
}

AttrKind attribute_kind(AttributeProto *proto) {
    if (proto->type) return proto->type > 0 && proto->type < ATTR_KIND_COUNT ? (AttrKind)proto->type : ATTR_UNDEFINED;
    for (AttrKind kind = ATTR_FLOAT; kind < ATTR_KIND_COUNT; kind++)
        if (attribute_items(proto, kind).count) return kind;
    return ATTR_UNDEFINED;
}
