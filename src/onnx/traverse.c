#include "onnx/traverse.h"

#include <string.h>

#include "ir/model.h"

/* A subgraph lies three messages below its parent, and a nested type two. */
enum { DEEPEST = 5 * MAX_NESTING + 16, MOST_FIELDS = 27, OP_TYPE_FIELD = 4 };

typedef struct {
    uint32_t last_field;
    uint8_t parts[MOST_FIELDS]; /* by field number, as in onnx.proto */
} Layout;

#define NODE_FIELDS [1] = PART_VALUE_NAME, [2] = PART_VALUE_NAME, [4] = PART_OPERATOR, [6] = PART_NOTE, [9] = PART_NOTE

/* clang-format off */
static const Layout LAYOUTS[] = {
    [PART_MODEL] = {26, {[6] = PART_OUTER_NOTE, [7] = PART_GRAPH, [8] = PART_OPSET, [14] = PART_OUTER_NOTE,
                         [20] = PART_TRAINING, [25] = PART_FUNCTION, [26] = PART_DEVICES}},
    [PART_OPSET] = {2, {0}},
    [PART_FUNCTION] = {14, {[7] = PART_NODE, [8] = PART_OUTER_NOTE, [9] = PART_OPSET, [11] = PART_ATTRIBUTE,
                            [12] = PART_VALUE_INFO, [14] = PART_NOTE}},
    [PART_GRAPH] = {16, {[1] = PART_NODE, [5] = PART_TENSOR, [10] = PART_NOTE, [11] = PART_VALUE_INFO,
                         [12] = PART_VALUE_INFO, [13] = PART_VALUE_INFO, [14] = PART_QUANTIZATION,
                         [15] = PART_SPARSE_TENSOR, [16] = PART_NOTE}},
    [PART_NODE] = {10, {NODE_FIELDS, [5] = PART_ATTRIBUTE, [10] = PART_NODE_DEVICES}},
    [PART_ATTRIBUTE] = {23, {[5] = PART_TENSOR, [6] = PART_GRAPH, [10] = PART_TENSOR, [11] = PART_GRAPH,
                             [13] = PART_NOTE, [14] = PART_TYPE, [15] = PART_TYPE, [22] = PART_SPARSE_TENSOR,
                             [23] = PART_SPARSE_TENSOR}},
    [PART_GRADIENT] = {10, {NODE_FIELDS, [5] = PART_GRADIENT_ATTRIBUTE, [10] = PART_NODE_DEVICES}},
    [PART_GRADIENT_ATTRIBUTE] = {23, {[4] = PART_VALUE_NAME, [9] = PART_VALUE_NAME, [13] = PART_NOTE}},
    [PART_VALUE_INFO] = {4, {[1] = PART_VALUE_NAME, [2] = PART_TYPE, [3] = PART_NOTE, [4] = PART_NOTE}},
    [PART_TYPE] = {9, {[1] = PART_TENSOR_TYPE, [4] = PART_HOLDER_TYPE, [5] = PART_MAP_TYPE, [6] = PART_DENOTATION,
                       [8] = PART_TENSOR_TYPE, [9] = PART_HOLDER_TYPE}},
    [PART_TENSOR_TYPE] = {2, {[2] = PART_SHAPE}},
    [PART_HOLDER_TYPE] = {1, {[1] = PART_TYPE}},
    [PART_MAP_TYPE] = {2, {[2] = PART_TYPE}},
    [PART_SHAPE] = {1, {[1] = PART_DIMENSION}},
    [PART_DIMENSION] = {3, {[3] = PART_DENOTATION}},
    [PART_TENSOR] = {16, {[8] = PART_VALUE_NAME, [12] = PART_NOTE, [13] = PART_EXTERNAL_ENTRY, [16] = PART_NOTE}},
    [PART_SPARSE_TENSOR] = {3, {[1] = PART_TENSOR, [2] = PART_TENSOR}},
    [PART_TRAINING] = {4, {[1] = PART_GRAPH, [2] = PART_GRAPH, [3] = PART_BINDING, [4] = PART_BINDING}},
    [PART_BINDING] = {2, {[1] = PART_VALUE_NAME, [2] = PART_VALUE_NAME}},
    [PART_QUANTIZATION] = {2, {[1] = PART_VALUE_NAME, [2] = PART_QUANTIZATION_PARAMETER}},
    [PART_QUANTIZATION_PARAMETER] = {2, {[2] = PART_VALUE_NAME}},
    [PART_NODE_DEVICES] = {3, {[2] = PART_SHARDING}},
    [PART_SHARDING] = {4, {[1] = PART_VALUE_NAME}},
};
/* clang-format on */

static bool is_message(Part part) {
    return part != PART_OTHER && part < COUNT_OF(LAYOUTS);
}

Bytes wire_field(Bytes message, uint32_t number) {
    Bytes found = {0};
    for (WireField field; wire_next(&message, &field);)
        if (field.number == number) found = field.payload;
    return found;
}

static bool is_gradient(Bytes node) {
    static const char GRADIENT[] = "Gradient";
    Bytes op = wire_field(node, OP_TYPE_FIELD);
    return op.len == strlen(GRADIENT) && memcmp(op.data, GRADIENT, op.len) == 0;
}

static Part part_of(Part kind, WireField field) {
    if (field.number > LAYOUTS[kind].last_field) return PART_UNKNOWN;
    if (field.type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) return PART_OTHER;
    Part part = LAYOUTS[kind].parts[field.number];
    return part == PART_NODE && is_gradient(field.payload) ? PART_GRADIENT : part;
}

static bool traverse_at(int depth, Part kind, Bytes message, PartVisitor *visit, void *context) {
    if (depth > DEEPEST) return false;
    for (WireField field; wire_next(&message, &field);) {
        Part part = part_of(kind, field);
        if (part != PART_OTHER) visit(context, part, field.payload);
        if (is_message(part) && !traverse_at(depth + 1, part, field.payload, visit, context)) return false;
    }
    return !message.len;
}

bool traverse(Part kind, Bytes message, PartVisitor *visit, void *context) {
    return traverse_at(0, kind, message, visit, context);
}

static void add_varint(Text *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7) text_add_bytes(out, &(uint8_t){(uint8_t)(value | 0x80)}, 1);
    text_add_bytes(out, &(uint8_t){(uint8_t)value}, 1);
}

static void add_field(Text *out, uint32_t number, const void *payload, size_t size) {
    add_varint(out, (uint64_t)number << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    add_varint(out, size);
    if (size) text_add_bytes(out, payload, size);
}

static void rewrite_at(int depth, Part kind, Bytes message, const Rewriting *rewriting, Text *out) {
    Bytes rest = message;
    for (WireField field; wire_next(&rest, &field); message = rest) {
        Part part = part_of(kind, field);
        if (part == PART_VALUE_NAME && field.payload.len) {
            Name name = rewriting->rename(rewriting->context, name_in(field.payload));
            add_field(out, field.number, name, name_size(name));
        } else if (is_message(part) && depth < DEEPEST) {
            Text inner = {0};
            rewrite_at(depth + 1, part, field.payload, rewriting, &inner);
            add_field(out, field.number, inner.bytes, inner.size);
            text_free(&inner);
        } else if (part != PART_NOTE || !rewriting->strip) {
            text_add_bytes(out, message.data, message.len - rest.len);
        }
    }
    if (message.len) text_add_bytes(out, message.data, message.len);
}

void traverse_rewrite(Part kind, Bytes message, const Rewriting *rewriting, Text *out) {
    rewrite_at(0, kind, message, rewriting, out);
}
