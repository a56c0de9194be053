#include "onnx/wire.h"

#include <string.h>

#include "ir/model.h"

static Bytes take_bytes(Bytes *rest, size_t size) {
    Bytes taken = {size, rest->data};
    *rest = (Bytes){rest->len - size, rest->data + size};
    return taken;
}

static inline bool take_varint(Bytes *rest, uint64_t *value) {
    if (rest->len && rest->data[0] < 0x80) {
        *value = *take_bytes(rest, 1).data;
        return true;
    }
    *value = 0;
    for (size_t i = 0; i < MIN(rest->len, 10); i++) {
        *value |= (uint64_t)(rest->data[i] & 0x7f) << (7 * i);
        if (rest->data[i] < 0x80) {
            take_bytes(rest, i + 1);
            return true;
        }
    }
    return false;
}

/* Reads a field's tag and length, and leaves `rest` at its payload, which may be longer than what is left. */
static inline bool take_head(Bytes *rest, WireField *field) {
    uint64_t tag, size = 0;
    if (!take_varint(rest, &tag) || tag < 8 || tag > UINT32_MAX) return false;
    *field = (WireField){.number = (uint32_t)(tag >> 3), .type = (ProtobufCWireType)(tag & 7)};
    Bytes after = *rest;
    switch (field->type) {
    case PROTOBUF_C_WIRE_TYPE_32BIT: size = 4; break;
    case PROTOBUF_C_WIRE_TYPE_64BIT: size = 8; break;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        if (!take_varint(rest, &size)) return false;
        break;
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        if (!take_varint(&after, &size)) return false;
        size = rest->len - after.len;
        break;
    default: return false;
    }
    field->payload = (Bytes){size, rest->data};
    return true;
}

bool wire_next(Bytes *rest, WireField *field) {
    if (!take_head(rest, field) || field->payload.len > rest->len) return false;
    take_bytes(rest, field->payload.len);
    return true;
}

/* ---- The scan ---- */

static bool damaged(const Unpacker *unpacker, const uint8_t *at, Phrase what) {
    const Source *source = unpacker->source;
    size_t offset = source ? (uintptr_t)at - (uintptr_t)source->bytes : 0;
    if (source && offset <= source->size) return fail(unpacker->error, "damaged at byte %zu: %s", offset, what.text);
    return fail(unpacker->error, "damaged: %s", what.text);
}

static bool type_fits(const ProtobufCFieldDescriptor *known, ProtobufCWireType type) {
    if (known->type == PROTOBUF_C_TYPE_BYTES || known->type == PROTOBUF_C_TYPE_MESSAGE)
        return type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    if (type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) return known->label == PROTOBUF_C_LABEL_REPEATED;
    if (known->type == PROTOBUF_C_TYPE_FLOAT) return type == PROTOBUF_C_WIRE_TYPE_32BIT;
    return type == (known->type == PROTOBUF_C_TYPE_DOUBLE ? PROTOBUF_C_WIRE_TYPE_64BIT : PROTOBUF_C_WIRE_TYPE_VARINT);
}

static bool cut_short(const Unpacker *unpacker, const char *name, WireField field, Bytes rest) {
    const Source *source = unpacker->source;
    if (source && rest.data + rest.len == source->bytes + source->size)
        return fail(unpacker->error, "the file is cut short: `%s` takes %zu bytes from byte %zu, and only %zu follow",
                    name, field.payload.len, source->size - rest.len, rest.len);
    return damaged(unpacker, rest.data, phrase("`%s` is longer than the message that holds it", name));
}

static bool scan(const Unpacker *unpacker, const ProtobufCMessageDescriptor *descriptor, Bytes rest, int depth) {
    /* Each level of a type is two messages. */
    if (depth > 2 * MAX_NESTING + 4)
        return fail_as(unpacker->error, ERROR_LIMIT, "types nest more than %d deep", MAX_NESTING);
    uint32_t seen = 0;
    while (rest.len) {
        const uint8_t *start = rest.data;
        WireField field;
        if (!take_head(&rest, &field))
            return damaged(unpacker, start, phrase("expected a field of %s", descriptor->name));
        const ProtobufCFieldDescriptor *known = protobuf_c_message_descriptor_get_field(descriptor, field.number);
        if (known && !type_fits(known, field.type))
            return damaged(unpacker, start, phrase("`%s` of %s is wrongly encoded", known->name, descriptor->name));
        if (field.payload.len > rest.len) return cut_short(unpacker, known ? known->name : "a field", field, rest);
        take_bytes(&rest, field.payload.len);
        if (!known) continue;
        /* Protobuf would merge two copies of a message, which a field declared as bytes cannot do. */
        uint32_t bit = 1U << (known - descriptor->fields);
        if (seen & bit && known->type == PROTOBUF_C_TYPE_BYTES && known->label != PROTOBUF_C_LABEL_REPEATED)
            return damaged(unpacker, start, phrase("%s has `%s` twice", descriptor->name, known->name));
        seen |= bit;
        if (known->type == PROTOBUF_C_TYPE_MESSAGE && !scan(unpacker, known->descriptor, field.payload, depth + 1))
            return false;
    }
    return true;
}

/* ---- Unpacking ---- */

static void *allocate_in_arena(void *arena, size_t size) {
    return arena_alloc(arena, size);
}

static void leave_to_arena(void *arena, void *block) {
    (void)arena, (void)block;
}

static ProtobufCMessage *unpack_copying(Arena *arena, const ProtobufCMessageDescriptor *descriptor, Bytes bytes) {
    ProtobufCAllocator allocator = {allocate_in_arena, leave_to_arena, arena};
    return protobuf_c_message_unpack(descriptor, &allocator, bytes.len, bytes.data);
}

static const ProtobufCFieldDescriptor *bytes_field(const ProtobufCMessageDescriptor *descriptor, uint32_t number) {
    const ProtobufCFieldDescriptor *known = protobuf_c_message_descriptor_get_field(descriptor, number);
    return known && known->type == PROTOBUF_C_TYPE_BYTES ? known : NULL;
}

static bool is_skipped(WireField field, uint32_t skipped) {
    return field.number < 32 && skipped >> field.number & 1;
}

static void point_at_payloads(ProtobufCMessage *message, Bytes rest, uint32_t skipped) {
    size_t filled[32] = {0};
    for (WireField field; wire_next(&rest, &field);) {
        const ProtobufCFieldDescriptor *known = bytes_field(message->descriptor, field.number);
        if (!known || is_skipped(field, skipped)) continue;
        void *member = (char *)message + known->offset;
        size_t *index = &filled[known - message->descriptor->fields];
        if (known->label != PROTOBUF_C_LABEL_REPEATED)
            *(Bytes *)member = field.payload;
        else if (*index < *(size_t *)((char *)message + known->quantifier_offset))
            (*(Bytes **)member)[(*index)++] = field.payload;
    }
}

/* protobuf-c is given a hollow copy in which each `bytes` field is empty. */
static ProtobufCMessage *unpack_in_place(Arena *arena, const ProtobufCMessageDescriptor *descriptor, Bytes bytes,
                                         uint32_t skipped) {
    Text hollow = {0};
    Bytes rest = bytes;
    WireField field;
    for (Bytes from = rest; wire_next(&rest, &field); from = rest) {
        if (is_skipped(field, skipped)) continue;
        const uint8_t *start = from.data;
        uint64_t tag;
        bool emptied = bytes_field(descriptor, field.number) && take_varint(&from, &tag);
        text_add_bytes(&hollow, start, (size_t)((emptied ? from.data : rest.data) - start));
        if (emptied) text_add_bytes(&hollow, "", 1);
    }
    ProtobufCMessage *message = unpack_copying(arena, descriptor, (Bytes){hollow.size, (uint8_t *)hollow.bytes});
    text_free(&hollow);
    if (message) point_at_payloads(message, bytes, skipped);
    return message;
}

void *wire_unpack(Unpacker *unpacker, const ProtobufCMessageDescriptor *descriptor, Bytes bytes, uint32_t skipped) {
    if (!scan(unpacker, descriptor, bytes, 0)) return NULL;
    ProtobufCMessage *message = bytes.len > LONGEST_COPIED || skipped
                                    ? unpack_in_place(&unpacker->arena, descriptor, bytes, skipped)
                                    : unpack_copying(&unpacker->arena, descriptor, bytes);
    if (!message) damaged(unpacker, bytes.data, phrase("a malformed %s", descriptor->name));
    return message;
}

Name wire_rest(const void *message) {
    size_t size = protobuf_c_message_get_packed_size(message);
    if (!size) return NULL;
    uint8_t small[64], *packed = size <= sizeof small ? small : mem_alloc(size, 1);
    protobuf_c_message_pack(message, packed);
    Name rest = name_of_bytes(packed, size);
    if (packed != small) free(packed);
    return rest;
}

void *wire_start(Arena *arena, const ProtobufCMessageDescriptor *descriptor, Name rest) {
    ProtobufCMessage *message = rest ? unpack_copying(arena, descriptor, bytes_of(rest)) : NULL;
    if (message) return message;
    message = arena_alloc(arena, descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    return message;
}
