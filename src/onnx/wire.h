/* Reading protobuf messages. A scan of the wire format goes before protobuf-c, which by itself has no limit on
 * nesting, does not say what is wrong, and copies every weight. */
#pragma once

#include "base/memory.h"
#include "base/text.h"
#include "onnx/onnx.pb-c.h"
#include "tensor/source.h"

typedef ProtobufCBinaryData Bytes;

/* The `bytes` fields of a longer message point into it. Those of a shorter one are copies, in the arena. */
enum { LONGEST_COPIED = 1024 };

typedef struct {
    uint32_t number;
    ProtobufCWireType type;
    Bytes payload; /* without its length */
} WireField;

/* Takes the first field off `rest`. False at the end, and at a field that is malformed or cut. */
bool wire_next(Bytes *rest, WireField *field);

typedef struct {
    Arena arena;
    const Source *source; /* to give offsets in messages; may be NULL */
    Error *error;
} Unpacker;

/* The message lives in the arena. Fields whose number is a set bit of `skipped` are left out. */
void *wire_unpack(Unpacker *unpacker, const ProtobufCMessageDescriptor *descriptor, Bytes bytes, uint32_t skipped);
#define UNPACK(unpacker, message, bytes) wire_unpack(unpacker, &message##__descriptor, bytes, 0)

/* What is still set in a message, packed and interned; NULL if nothing is. */
Name wire_rest(const void *message);
/* The way back: a message with the fields of `rest`, which may be NULL. */
void *wire_start(Arena *arena, const ProtobufCMessageDescriptor *descriptor, Name rest);
#define START(arena, message, rest) wire_start(arena, &message##__descriptor, rest)

static inline Name name_in(Bytes bytes) {
    return name_of_bytes(bytes.len ? (const char *)bytes.data : "", bytes.len);
}

static inline Bytes bytes_of(Name name) {
    return (Bytes){name_size(name), (uint8_t *)name};
}

#define SET(message, field, value) ((message)->has_##field = true, (message)->field = (value))
/* A NULL name leaves the field as it is. */
#define SET_NAME(message, field, name) ((name) ? (void)SET(message, field, bytes_of(name)) : (void)0)
/* A field as a Name, or NULL. Taking it clears it, so that wire_rest does not keep it too. */
#define GET_NAME(message, field) ((message)->has_##field ? name_in((message)->field) : NULL)
#define TAKE_NAME(message, field)                                                                                      \
    ((message)->has_##field ? ((message)->has_##field = false, name_in((message)->field)) : NULL)
/* Gives a repeated field room for `count` items, which the caller sets. */
#define RESERVE(arena, message, field, count)                                                                          \
    ((message)->n_##field = (count),                                                                                   \
     (message)->field = arena_alloc(arena, (message)->n_##field * sizeof(__typeof__(*(message)->field))))
