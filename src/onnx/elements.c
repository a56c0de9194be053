#include "onnx/elements.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "weights are read in place, and ONNX's are little-endian");

/* In raw data, elements narrower than a byte form one stream of bits, the least significant first. */
static bool is_packed(DType dtype) {
    unsigned bits = dtype_traits(dtype)->bits;
    return bits > 0 && bits < 8;
}

size_t raw_size(DType dtype, size_t count) {
    size_t bits = dtype_traits(dtype)->bits;
    return is_packed(dtype) ? count / 8 * bits + (count % 8 * bits + 7) / 8 : count * dtype_size(dtype);
}

bool raw_is_native(DType dtype) {
    return !is_packed(dtype) && dtype != DT_BOOL;
}

/* Takes whole vectors of 4-bit elements, which most packed weights have. Returns how many elements that was. */
static size_t unpack_nibbles(uint8_t *elements, size_t count, const uint8_t *raw, uint8_t sign) {
    typedef uint8_t Packed __attribute__((vector_size(8), aligned(1), may_alias));
    typedef uint16_t Pairs __attribute__((vector_size(16)));
    typedef uint8_t Elements __attribute__((vector_size(16), aligned(1), may_alias));
    size_t i = 0;
    for (; i + sizeof(Elements) <= count; i += sizeof(Elements)) {
        Pairs pairs = __builtin_convertvector(*(const Packed *)(raw + i / 2), Pairs);
        *(Elements *)(elements + i) = ((Elements)((pairs | pairs << 4) & 0x0f0f) ^ sign) - sign;
    }
    return i;
}

/* Each element starts `step` bits after the one before. */
static void unpack_fields(Tensor *tensor, const uint8_t *raw, unsigned step) {
    const DTypeTraits *traits = dtype_traits(tensor->dtype);
    unsigned bits = traits->bits, sign = traits->kind == KIND_SIGNED ? 1U << (bits - 1) : 0;
    size_t done = step == 4 && bits == 4 ? unpack_nibbles(tensor->data, tensor->count, raw, (uint8_t)sign) : 0;
    for (size_t i = done; i < tensor->count; i++) {
        size_t at = i * step / 8;
        unsigned shift = i * step % 8, field = raw[at] >> shift;
        if (shift + bits > 8) field |= (unsigned)raw[at + 1] << (8 - shift);
        field &= (1U << bits) - 1;
        ((uint8_t *)tensor->data)[i] = (uint8_t)((field ^ sign) - sign);
    }
}

void raw_decode(Tensor *tensor, const uint8_t *raw) {
    uint8_t *elements = tensor->data;
    if (raw_is_native(tensor->dtype)) {
        if (tensor->count) memcpy(elements, raw, tensor_bytes(tensor));
    } else if (tensor->dtype == DT_BOOL) {
        for (size_t i = 0; i < tensor->count; i++) elements[i] = raw[i] != 0;
    } else {
        unpack_fields(tensor, raw, dtype_traits(tensor->dtype)->bits);
    }
}

Tensor *raw_encode(const Tensor *tensor, Error *error) {
    if (!is_packed(tensor->dtype)) return tensor_retain(tensor);
    Tensor *raw = tensor_zeros(DT_UINT8, 1, &(int64_t){(int64_t)raw_size(tensor->dtype, tensor->count)}, error);
    if (!raw) return NULL;
    const uint8_t *elements = tensor->data;
    uint8_t *bytes = raw->data;
    unsigned bits = dtype_traits(tensor->dtype)->bits;
    for (size_t i = 0; i < tensor->count; i++) {
        unsigned field = (elements[i] & ((1U << bits) - 1)) << (i * bits % 8);
        bytes[i * bits / 8] |= (uint8_t)field;
        if (field >> 8) bytes[i * bits / 8 + 1] |= (uint8_t)(field >> 8);
    }
    return raw;
}

/* An entry of a listing holds as many whole elements as fit in a byte. */
static unsigned per_byte(DType dtype) {
    return is_packed(dtype) ? 8 / dtype_traits(dtype)->bits : 1;
}

Tensor *listing_encode(const Tensor *tensor, Error *error) {
    return per_byte(tensor->dtype) == 1 ? tensor_retain(tensor) : raw_encode(tensor, error);
}

uint32_t listing_field(DType dtype) {
    switch (dtype) {
    case DT_FLOAT:
    case DT_COMPLEX64: return FLOAT_DATA;
    case DT_DOUBLE:
    case DT_COMPLEX128: return DOUBLE_DATA;
    case DT_STRING: return STRING_DATA;
    case DT_INT64: return INT64_DATA;
    case DT_UINT32:
    case DT_UINT64: return UINT64_DATA;
    default: return INT32_DATA;
    }
}

size_t listing_size(DType dtype, size_t count) {
    return dtype_traits(dtype)->kind == KIND_COMPLEX ? 2 * count : (count + per_byte(dtype) - 1) / per_byte(dtype);
}

/* Entries may be wider than the elements, whose bytes then come first in each. Closes the gaps in place. */
static void narrow(uint8_t *entries, size_t count, size_t width, size_t wanted) {
    for (size_t i = 0; i < count && width != wanted; i++) memmove(entries + i * wanted, entries + i * width, wanted);
}

Tensor *listing_decode(const TensorProto *proto, DType dtype, size_t count, Error *error) {
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(&tensor_proto__descriptor, listing_field(dtype));
    size_t listed = *(const size_t *)((const char *)proto + field->quantifier_offset);
    uint8_t *entries = *(uint8_t *const *)((const char *)proto + field->offset);
    if (listed != listing_size(dtype, count)) {
        fail(error, "its shape needs %zu entries of %s, and it has %zu", listing_size(dtype, count), field->name,
             listed);
        return NULL;
    }
    Tensor *tensor = tensor_new(dtype, (int)proto->n_dims, proto->dims, error);
    if (!tensor || !count) return tensor;
    if (field->id == STRING_DATA) {
        for (size_t i = 0; i < count; i++) ((Name *)tensor->data)[i] = name_in(proto->string_data[i]);
        return tensor;
    }
    if (field->id == INT32_DATA) narrow(entries, listed, sizeof(int32_t), dtype_size(dtype));
    if (field->id == UINT64_DATA) narrow(entries, listed, sizeof(uint64_t), dtype_size(dtype));
    if (is_packed(dtype))
        unpack_fields(tensor, entries, 8 / per_byte(dtype));
    else
        raw_decode(tensor, entries);
    return tensor;
}
