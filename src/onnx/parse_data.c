/* Types and tensors in the text syntax. */
#include <string.h>

#include "ir/model.h"
#include "onnx/elements.h"
#include "onnx/onnx.h"
#include "onnx/parse.h"
#include "onnx/stored.h"
#include "onnx/types.h"
#include "tensor/minifloat.h"

void *parser_grow(Parser *parser, void *items, size_t count, size_t size) {
    if (count & (count - 1)) return items; /* the room is the next power of two */
    void *grown = arena_alloc(&parser->packer.messages, MAX(2 * count, 1) * size);
    return count ? memcpy(grown, items, count * size) : grown;
}

bool parser_descend(Parser *parser) {
    if (parser->depth > MAX_NESTING) {
        lex_fail(&parser->lexer, "graphs and types nest more than %d deep", MAX_NESTING);
        return false;
    }
    parser->depth++;
    return true;
}

/* ---- Types ---- */

bool starts_type(Name word) {
    return word && (dtype_named(word) != DT_UNDEFINED || word == NAME("seq") || word == NAME("map") ||
                    word == NAME("optional") || word == NAME("sparse_tensor") || word == NAME("undefined"));
}

bool next_is_type(Parser *parser) {
    return starts_type(lex_peek_word(&parser->lexer));
}

/* ONNX wants an expression such as `past + sequence` in quotes. Here they may be left out, as `info` does. */
static Name bare_size(Lexer *lexer) {
    const char *start = lexer->at, *end = start;
    for (int depth = 0; lexer->at < lexer->end; lexer->at++) {
        char c = *lexer->at;
        if (strchr("[]{}<>=\"\r\n#", c) || (c == ',' && depth <= 0)) break;
        depth += (c == '(') - (c == ')');
        if (c != ' ' && c != '\t') end = lexer->at + 1;
    }
    if (end == start) lex_expected(lexer, "a size");
    return name_of_bytes(start, (size_t)(end - start));
}

static DimensionProto *parse_dim(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    DimensionProto *dim = BUILD(parser, dimension_proto);
    if (lex_accept(lexer, '?')) return dim;
    const char *start = lexer->at;
    if (lex_peek_number(lexer) == NUMBER_INTEGER) {
        SET(dim, dim_value, lex_int(lexer));
        char next = lex_peek(lexer);
        if (!next || !strchr("+-*/%", next)) return dim;
        dim->has_dim_value = false;
        lexer->at = start;
    }
    SET(dim, dim_param, bytes_of(lex_peek(lexer) == '"' ? lex_string(lexer) : bare_size(lexer)));
    return dim;
}

static int32_t parse_dtype(Parser *parser) {
    Name word = lex_peek_word(&parser->lexer);
    DType dtype = word ? dtype_named(word) : DT_UNDEFINED;
    if (dtype == DT_UNDEFINED && word != NAME("undefined"))
        lex_expected(&parser->lexer, "a type such as float or int64");
    lex_word(&parser->lexer);
    return (int32_t)dtype;
}

/* `float` is a scalar, and `float[]` has an unknown rank. */
static TensorTypeProto *parse_tensor_type(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    TensorTypeProto *type = BUILD(parser, tensor_type_proto);
    SET(type, elem_type, parse_dtype(parser));
    bool bracket = lex_accept(lexer, '[');
    if (bracket && lex_accept(lexer, ']')) return type;
    type->shape = BUILD(parser, shape_proto);
    if (!bracket) return type;
    do {
        if (type->shape->n_dim == MAX_RANK) lex_fail(lexer, "this rank is past the limit of %d", MAX_RANK);
        APPEND(parser, type->shape, dim, parse_dim(parser));
    } while (lex_accept(lexer, ','));
    lex_expect(lexer, ']');
    return type;
}

static void parse_container(Parser *parser, Name word, TypeProto *type) {
    if (word == NAME("sparse_tensor")) {
        type->sparse_tensor_type = parse_tensor_type(parser);
    } else if (word == NAME("map")) {
        type->map_type = BUILD(parser, map_type_proto);
        SET(type->map_type, key_type, parse_dtype(parser));
        lex_expect(&parser->lexer, ',');
        type->map_type->value_type = parse_type(parser);
    } else {
        HolderTypeProto *holder = BUILD(parser, holder_type_proto);
        holder->elem_type = parse_type(parser);
        *(word == NAME("seq") ? &type->sequence_type : &type->optional_type) = holder;
    }
}

TypeProto *parse_type(Parser *parser) {
    TypeProto *type = BUILD(parser, type_proto);
    Name word = lex_peek_word(&parser->lexer);
    if (lex_accept(&parser->lexer, '?')) return type;
    if (!starts_type(word) || dtype_named(word) != DT_UNDEFINED || word == NAME("undefined")) {
        type->tensor_type = parse_tensor_type(parser);
    } else if (parser_descend(parser)) {
        lex_word(&parser->lexer);
        lex_expect(&parser->lexer, '(');
        parse_container(parser, word, type);
        lex_expect(&parser->lexer, ')');
        parser->depth--;
    }
    return type;
}

/* ---- Tensors ---- */

EntryProto **parse_entries(Parser *parser, size_t *count) {
    Lexer *lexer = &parser->lexer;
    struct {
        size_t n_entries;
        EntryProto **entries;
    } list = {0};
    lex_expect(lexer, '[');
    for (bool more = lex_peek(lexer) != ']'; more; more = lex_accept(lexer, ',')) {
        EntryProto *entry = BUILD(parser, entry_proto);
        SET(entry, key, bytes_of(lex_string(lexer)));
        lex_expect(lexer, ':');
        SET(entry, value, bytes_of(lex_string(lexer)));
        APPEND(parser, &list, entries, entry);
    }
    lex_expect(lexer, ']');
    *count = list.n_entries;
    return list.entries;
}

/* For a small float ONNX takes only an integer, which gives its bits. A number with a point gives its value. */
static int32_t parse_narrow_element(Lexer *lexer, DType dtype) {
    if (dtype_is_float(dtype) && lex_peek_number(lexer) == NUMBER_REAL)
        return minifloat_nearest(dtype, lex_double(lexer));
    const char *start = lexer->at;
    int64_t integer = lex_int(lexer), span = (int64_t)1 << (8 * dtype_size(dtype));
    if (integer < -span / 2 || integer >= span) {
        lexer->at = start;
        lex_fail(lexer, "%lld does not fit in %s", (long long)integer, dtype_name(dtype));
    }
    return (int32_t)integer;
}

static void parse_element(Parser *parser, TensorProto *tensor, DType dtype) {
    Lexer *lexer = &parser->lexer;
    switch (listing_field(dtype)) {
    case FLOAT_DATA: APPEND(parser, tensor, float_data, lex_float(lexer)); break;
    case DOUBLE_DATA: APPEND(parser, tensor, double_data, lex_double(lexer)); break;
    case STRING_DATA: APPEND(parser, tensor, string_data, bytes_of(lex_string(lexer))); break;
    case INT64_DATA: APPEND(parser, tensor, int64_data, lex_int(lexer)); break;
    case UINT64_DATA: APPEND(parser, tensor, uint64_data, lex_uint(lexer)); break;
    default: APPEND(parser, tensor, int32_data, parse_narrow_element(lexer, dtype));
    }
}

/* ONNX lists types narrower than a byte as whole bytes. One entry for each element is taken too. */
static void pack_narrow_elements(TensorProto *tensor, unsigned bits) {
    size_t count = tensor->n_int32_data;
    for (size_t i = 0; i < count; i++) {
        int32_t field = (tensor->int32_data[i] & ((1 << bits) - 1)) << (i * bits % 8);
        tensor->int32_data[i] = 0;
        tensor->int32_data[i * bits / 8] |= field;
    }
    tensor->n_int32_data = (count * bits + 7) / 8;
}

static void parse_elements(Parser *parser, TensorProto *tensor, DType dtype, size_t count) {
    Lexer *lexer = &parser->lexer;
    size_t listed = 0, wanted = listing_size(dtype, count);
    lex_expect(lexer, '{');
    if (lex_peek(lexer) == '.') lex_fail(lexer, "the elements were left out; `save FILE.onnxtxt` writes them all");
    for (bool more = lex_peek(lexer) != '}'; more; more = lex_accept(lexer, ','), listed++)
        parse_element(parser, tensor, dtype);
    if (lex_peek(lexer) != '}') lex_expected(lexer, "`,` or `}`");
    if (listed == count && wanted < count)
        pack_narrow_elements(tensor, dtype_traits(dtype)->bits);
    else if (listed != wanted)
        lex_fail(lexer, "the shape needs %zu elements, not %zu", wanted, listed);
    lex_expect(lexer, '}');
}

static bool take_dims(Parser *parser, const TypeProto *type, TensorProto *tensor, size_t *count) {
    const ShapeProto *shape = type && type->tensor_type ? type->tensor_type->shape : NULL;
    bool concrete = shape && type->tensor_type->elem_type;
    for (size_t i = 0; concrete && i < shape->n_dim; i++) {
        concrete = shape->dim[i]->has_dim_value;
        APPEND(parser, tensor, dims, shape->dim[i]->dim_value);
    }
    Error error;
    if (!concrete)
        lex_fail(&parser->lexer, "a tensor needs a type whose sizes are numbers, such as float[2,3]");
    else if (!parser->lexer.failed && !dims_count((int)tensor->n_dims, tensor->dims, count, &error))
        lex_fail(&parser->lexer, "%s", error.message);
    return concrete && !parser->lexer.failed;
}

Bytes parse_tensor(Parser *parser, const TypeProto *type, Name name) {
    Arena mark = parser->packer.messages;
    TensorProto *tensor = BUILD(parser, tensor_proto);
    size_t count = 0;
    if (!take_dims(parser, type, tensor, &count)) return (Bytes){0};
    SET(tensor, data_type, type->tensor_type->elem_type);
    SET(tensor, name, bytes_of(name));
    if (lex_peek(&parser->lexer) == '[') {
        SET(tensor, data_location, LOCATION_EXTERNAL);
        tensor->external_data = parse_entries(parser, &tensor->n_external_data);
    } else {
        parse_elements(parser, tensor, (DType)tensor->data_type, count);
    }
    return pack_message(&parser->packer, tensor, mark);
}
