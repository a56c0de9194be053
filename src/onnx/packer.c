#include "onnx/packer.h"

#include <string.h>

#include "onnx/stored.h"

/* A message that holds a promise is at least this long, and so is a promise itself. */
enum { SHORTEST_PROMISE = 4096, PIECE = 8 << 20 };

typedef struct {
    const ProtobufCMessage *message;
    const Weight *weight;
} Promise;

static Bytes promise(Packer *packer, Promise content, size_t size) {
    Promise *kept = arena_alloc(&packer->packed, sizeof *kept);
    *kept = content;
    map_add(&packer->promises, (uintptr_t)kept);
    return (Bytes){size, (uint8_t *)kept};
}

Bytes pack_message(Packer *packer, const void *message, Arena mark) {
    size_t size = protobuf_c_message_get_packed_size(message);
    if (size >= SHORTEST_PROMISE) return promise(packer, (Promise){.message = message}, size);
    Bytes packed = {size, arena_alloc(&packer->packed, size)};
    protobuf_c_message_pack(message, packed.data);
    arena_rewind(&packer->messages, mark);
    return packed;
}

bool pack_elements(Packer *packer, const Weight *weight, Bytes *elements, Error *error) {
    size_t size = weight_bytes(weight);
    if (size >= SHORTEST_PROMISE) {
        *elements = promise(packer, (Promise){.weight = weight}, size);
        return true;
    }
    Tensor *raw = weight_raw(weight, error);
    if (!raw) return false;
    *elements = (Bytes){size, arena_alloc(&packer->packed, size)};
    if (size) memcpy(elements->data, raw->data, size);
    tensor_release(raw);
    return true;
}

/* Into a file, or else into memory at `next`. */
typedef struct {
    ProtobufCBuffer base;
    Packer *packer;
    Replacement *file;
    uint8_t *next;
    Error *error;
    bool failed;
} Sink;

static void put_bytes(Sink *sink, const uint8_t *bytes, size_t size) {
    if (!sink->file) {
        if (size) sink->next = mempcpy(sink->next, bytes, size);
        return;
    }
    for (size_t done = 0; done < size && !sink->failed; done += PIECE) {
        size_t piece = MIN(size - done, PIECE);
        sink->failed = !replace_write(sink->file, bytes + done, piece, sink->error);
        if (piece >= SHORTEST_PROMISE) source_forget(bytes + done, piece);
    }
}

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes) {
    Sink *sink = (Sink *)buffer;
    const Promise *promised = (const void *)bytes;
    if (sink->failed) return;
    if (size < SHORTEST_PROMISE || !map_has(&sink->packer->promises, (uintptr_t)bytes)) {
        put_bytes(sink, bytes, size);
    } else if (promised->message) {
        protobuf_c_message_pack_to_buffer(promised->message, buffer);
    } else {
        Tensor *raw = weight_raw(promised->weight, sink->error);
        sink->failed = !raw;
        if (raw) put_bytes(sink, raw->data, size);
        tensor_release(raw);
    }
}

bool packer_write(Packer *packer, Bytes bytes, Replacement *file, Error *error) {
    Sink sink = {.base = {append}, .packer = packer, .file = file, .error = error};
    append(&sink.base, bytes.len, bytes.data);
    return !sink.failed;
}

Source *packer_to_source(Packer *packer, Bytes bytes, Name path, Error *error) {
    uint8_t *block = mem_try_alloc(MAX(bytes.len, 1), 1, error);
    if (!block) return NULL;
    Sink sink = {.base = {append}, .packer = packer, .next = block, .error = error};
    append(&sink.base, bytes.len, bytes.data);
    if (!sink.failed) return source_of_block(block, bytes.len, path);
    free(block);
    return NULL;
}

void packer_free(Packer *packer) {
    arena_free(&packer->messages);
    arena_free(&packer->packed);
    map_free(&packer->promises);
}
