/* Models, functions, graphs and nodes in the text syntax. A text gives the very fields that onnx.parser gives. */
#include "onnx/parse.h"

#include <string.h>

#include "base/interrupt.h"
#include "onnx/attributes.h"

static Bytes parse_graph(Parser *parser);

bool path_is_text(const char *path) {
    return path_has_suffix(path, ".onnxtxt") || path_has_suffix(path, ".onnxtext");
}

/* Loops over the items between two symbols, which commas part. */
#define EACH_ITEM(lexer, open, close)                                                                                  \
    for (bool more_ = list_opens(lexer, open, close); more_; more_ = list_goes_on(lexer, close))

static bool list_opens(Lexer *lexer, char open, char close) {
    lex_expect(lexer, open);
    return !lex_accept(lexer, close) && !lexer->failed;
}

static bool list_goes_on(Lexer *lexer, char close) {
    if (lex_accept(lexer, ',')) return true;
    if (!lex_accept(lexer, close)) lex_expected(lexer, phrase("`,` or `%c`", close).text);
    return false;
}

static void expect_arrow(Lexer *lexer) {
    if (!lex_accept(lexer, '=') || !lex_accept(lexer, '>')) lex_expected(lexer, "`=>`");
}

/* ---- Attributes ---- */

typedef struct {
    AttrKind kind; /* of one item */
    union {
        float real;
        int64_t integer;
        Bytes bytes;
    };
} Item;

static Item parse_tensor_or_type(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    TypeProto *type = parse_type(parser);
    Name name = lex_optional_name(lexer);
    if (!lex_accept(lexer, '=') && !name && lex_peek(lexer) != '{')
        return (Item){ATTR_TYPE, .bytes = bytes_of(wire_rest(type))};
    return (Item){ATTR_TENSOR, .bytes = parse_tensor(parser, type, name ? name : NAME(""))};
}

static Item parse_item(Parser *parser, AttrKind wanted) {
    Lexer *lexer = &parser->lexer;
    NumberKind number = lex_peek_number(lexer);
    if (number == NUMBER_INTEGER && wanted != ATTR_FLOAT) return (Item){ATTR_INT, .integer = lex_int(lexer)};
    if (number != NUMBER_NONE) return (Item){ATTR_FLOAT, .real = lex_float(lexer)};
    if (next_is_type(parser) || lex_peek(lexer) == '?') return parse_tensor_or_type(parser);
    const char *start = lexer->at;
    bool quoted = lex_peek(lexer) == '"';
    Name name = lex_name(lexer, "a number, a string, a tensor, a type or a graph");
    if (lex_peek(lexer) != '(' && lex_peek(lexer) != '=') {
        if (!quoted) lex_fail(lexer, "a string needs double quotes: \"%s\"", name);
        return (Item){ATTR_STRING, .bytes = bytes_of(name)};
    }
    lexer->at = start;
    return (Item){ATTR_GRAPH, .bytes = parse_graph(parser)};
}

static AttrKind list_kind(AttrKind item_kind) {
    AttrKind kind = ATTR_KIND_COUNT - 1;
    while (attr_item_kind(kind) != item_kind) kind--; /* each list is numbered after its item */
    return kind;
}

static void add_item(Parser *parser, AttributeProto *attr, Item item) {
    if (item.kind == ATTR_FLOAT && attr->n_ints) { /* [1, 2.5] */
        for (size_t i = 0; i < attr->n_ints; i++) APPEND(parser, attr, floats, (float)attr->ints[i]);
        attr->n_ints = 0;
        attr->type = ATTR_FLOATS;
    }
    AttrKind kind = list_kind(item.kind);
    if (attr->has_type && attr->type != (int32_t)kind)
        lex_fail(&parser->lexer, "this %s does not fit among %s", attr_kind_name(item.kind),
                 attr_kind_name(attr->type));
    SET(attr, type, (int32_t)kind);
    if (kind == ATTR_INTS) {
        APPEND(parser, attr, ints, item.integer);
    } else if (kind == ATTR_FLOATS) {
        APPEND(parser, attr, floats, item.real);
    } else {
        AttrItems list = attribute_items(attr, kind);
        list.items = parser_grow(parser, list.items, list.count, sizeof(Bytes));
        ((Bytes *)list.items)[list.count++] = item.bytes;
        attribute_set_items(attr, kind, list);
    }
}

static void parse_attr_value(Parser *parser, AttributeProto *attr) {
    Lexer *lexer = &parser->lexer;
    if (lex_accept(lexer, '@')) {
        SET(attr, ref_attr_name, bytes_of(lex_name(lexer, "the name of the function's attribute")));
    } else if (lex_peek(lexer) == '[') {
        EACH_ITEM (lexer, '[', ']') add_item(parser, attr, parse_item(parser, attr_item_kind(attr->type)));
        if (attr_item_kind(attr->type) == (AttrKind)attr->type)
            lex_fail(lexer, "an empty list needs its type, as in `axes: ints = []`");
    } else {
        Item item = parse_item(parser, attr->type);
        if (attr->has_type && attr->type != (int32_t)item.kind)
            lex_fail(lexer, "the type is %s, and the value is %s", attr_kind_name(attr->type),
                     attr_kind_name(item.kind));
        SET(attr, type, (int32_t)item.kind);
        attribute_set_items(attr, item.kind, (AttrItems){&item.bytes, 1});
    }
}

static AttrKind parse_attr_kind(Lexer *lexer) {
    Name word = lex_peek_word(lexer);
    for (AttrKind kind = ATTR_FLOAT; word && kind < ATTR_KIND_COUNT; kind++)
        if (word == name_of(attr_kind_name(kind)) && lex_word(lexer)) return kind;
    lex_expected(lexer, "the type of an attribute, such as int or floats");
    return ATTR_UNDEFINED;
}

/* What follows the attribute's name. */
static Bytes parse_attr(Parser *parser, Name name) {
    Arena mark = parser->packer.messages;
    AttributeProto *attr = BUILD(parser, attribute_proto);
    SET(attr, name, bytes_of(name));
    if (lex_accept(&parser->lexer, ':')) SET(attr, type, (int32_t)parse_attr_kind(&parser->lexer));
    lex_expect(&parser->lexer, '=');
    parse_attr_value(parser, attr);
    return pack_message(&parser->packer, attr, mark);
}

/* ---- Nodes ---- */

static void parse_attrs(Parser *parser, NodeProto *node) {
    Lexer *lexer = &parser->lexer;
    if (lex_peek(lexer) != '<') return;
    EACH_ITEM (lexer, '<', '>') APPEND(parser, node, attribute, parse_attr(parser, lex_name(lexer, "an attribute")));
}

/* An absent port is "" or nothing before a comma. */
static Bytes *parse_ports(Parser *parser, size_t *count) {
    Lexer *lexer = &parser->lexer;
    Bytes *ports = NULL;
    for (bool more = true; more; more = lex_accept(lexer, ',')) {
        Name name = lex_optional_name(lexer);
        if (!name && lex_peek(lexer) != ',') break;
        ports = parser_grow(parser, ports, *count, sizeof *ports);
        ports[(*count)++] = bytes_of(name);
    }
    return ports;
}

static void parse_operator(Lexer *lexer, NodeProto *node) {
    Text domain = {0};
    Name op = lex_name(lexer, "an operator");
    while (lex_accept(lexer, '.')) {
        if (domain.size) text_add(&domain, ".");
        text_add_bytes(&domain, op, name_size(op));
        op = lex_name(lexer, "an operator");
    }
    SET(node, domain, bytes_of(name_of_bytes(text_string(&domain), domain.size)));
    SET(node, op_type, bytes_of(op));
    text_free(&domain);
    if (lex_accept(lexer, ':')) SET(node, overload, bytes_of(lex_name(lexer, "an overload")));
}

static Bytes parse_node(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    Arena mark = parser->packer.messages;
    NodeProto *node = BUILD(parser, node_proto);
    if (lex_accept(lexer, '[')) {
        SET(node, name, bytes_of(lex_optional_name(lexer)));
        lex_expect(lexer, ']');
    }
    node->output = parse_ports(parser, &node->n_output);
    if (!lex_accept(lexer, '=')) lex_expected(lexer, node->n_output ? "`=`" : "a node or `}`");
    parse_operator(lexer, node);
    parse_attrs(parser, node);
    lex_expect(lexer, '(');
    node->input = parse_ports(parser, &node->n_input);
    if (!lex_accept(lexer, ')')) lex_expected(lexer, "the name of an input, `,` or `)`");
    if (!node->n_attribute) parse_attrs(parser, node);
    return pack_message(&parser->packer, node, mark);
}

static Bytes *parse_nodes(Parser *parser, size_t *count) {
    Lexer *lexer = &parser->lexer;
    Bytes *nodes = NULL;
    lex_expect(lexer, '{');
    while (!lex_accept(lexer, '}') && !lexer->failed) {
        nodes = parser_grow(parser, nodes, *count, sizeof *nodes);
        nodes[(*count)++] = parse_node(parser);
        if (interrupted()) lex_fail(lexer, "%s", interrupt_reason());
    }
    return nodes;
}

/* ---- Graphs ---- */

typedef struct {
    TypeProto *type;
    Name name;
} Declaration;

static Declaration parse_declaration(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    TypeProto *type = next_is_type(parser) ? parse_type(parser) : NULL;
    const char *start = lexer->at;
    Name name = lex_name(lexer, "a name");
    if (!type && lex_peek(lexer) == '[') {
        lexer->at = start;
        lex_expected(lexer, "a type such as float or int64");
    }
    return (Declaration){type, name};
}

static Bytes pack_declaration(Parser *parser, Declaration declared) {
    Arena mark = parser->packer.messages;
    ValueInfoProto *info = BUILD(parser, value_info_proto);
    SET(info, name, bytes_of(declared.name));
    if (declared.type) SET(info, type, bytes_of(wire_rest(declared.type)));
    return pack_message(&parser->packer, info, mark);
}

static bool parse_initializer(Parser *parser, GraphProto *graph, Declaration declared) {
    if (!lex_accept(&parser->lexer, '=')) return false;
    APPEND(parser, graph, initializer, parse_tensor(parser, declared.type, declared.name));
    return true;
}

static void parse_inputs(Parser *parser, GraphProto *graph) {
    EACH_ITEM (&parser->lexer, '(', ')') {
        Declaration input = parse_declaration(parser);
        APPEND(parser, graph, input, pack_declaration(parser, input));
        parse_initializer(parser, graph, input);
    }
}

static void parse_graph_head(Parser *parser, GraphProto *graph) {
    Lexer *lexer = &parser->lexer;
    if (lex_peek(lexer) != '=') parse_inputs(parser, graph);
    expect_arrow(lexer);
    EACH_ITEM (lexer, '(', ')') APPEND(parser, graph, output, pack_declaration(parser, parse_declaration(parser)));
    if (lex_peek(lexer) != '<') return;
    EACH_ITEM (lexer, '<', '>') {
        Declaration value = parse_declaration(parser);
        if (!parse_initializer(parser, graph, value))
            APPEND(parser, graph, value_info, pack_declaration(parser, value));
    }
}

static Bytes parse_graph(Parser *parser) {
    if (!parser_descend(parser)) return (Bytes){0};
    Arena mark = parser->packer.messages;
    GraphProto *graph = BUILD(parser, graph_proto);
    SET(graph, name, bytes_of(lex_name(&parser->lexer, "the name of a graph")));
    parse_graph_head(parser, graph);
    graph->node = parse_nodes(parser, &graph->n_node);
    parser->depth--;
    return pack_message(&parser->packer, graph, mark);
}

/* ---- Functions and models ---- */

static OpsetProto **parse_opsets(Parser *parser, size_t *count) {
    Lexer *lexer = &parser->lexer;
    OpsetProto **opsets = NULL;
    *count = 0;
    EACH_ITEM (lexer, '[', ']') {
        opsets = parser_grow(parser, opsets, *count, sizeof(OpsetProto *));
        OpsetProto *opset = opsets[(*count)++] = BUILD(parser, opset_proto);
        SET(opset, domain, bytes_of(lex_string(lexer)));
        lex_expect(lexer, ':');
        SET(opset, version, lex_int(lexer));
    }
    return opsets;
}

/* One `key: value` between the angle brackets that start a model or a function, found among the message's fields. */
static void parse_header_field(Parser *parser, ProtobufCMessage *message, const char *keys) {
    Lexer *lexer = &parser->lexer;
    Name key = lex_peek_word(lexer);
    const ProtobufCFieldDescriptor *field =
        key && strstr(keys, key) ? protobuf_c_message_descriptor_get_field_by_name(message->descriptor, key) : NULL;
    if (!field) {
        lex_expected(lexer, keys);
        return;
    }
    void *member = (char *)message + field->offset, *quantifier = (char *)message + field->quantifier_offset;
    lex_word(lexer);
    lex_expect(lexer, ':');
    if (field->type != PROTOBUF_C_TYPE_MESSAGE) *(protobuf_c_boolean *)quantifier = true;
    if (field->type == PROTOBUF_C_TYPE_INT64)
        *(int64_t *)member = lex_int(lexer);
    else if (field->type == PROTOBUF_C_TYPE_BYTES)
        *(Bytes *)member = bytes_of(lex_string(lexer));
    else if (field->descriptor == &opset_proto__descriptor)
        *(OpsetProto ***)member = parse_opsets(parser, quantifier);
    else
        *(EntryProto ***)member = parse_entries(parser, quantifier);
}

static void parse_header(Parser *parser, ProtobufCMessage *message, const char *keys) {
    if (lex_peek(&parser->lexer) != '<') return;
    EACH_ITEM (&parser->lexer, '<', '>') parse_header_field(parser, message, keys);
}

/* The type of a function's input or output goes to its value_info. */
static Bytes parse_function_port(Parser *parser, FunctionProto *function) {
    Declaration port = parse_declaration(parser);
    if (port.type) APPEND(parser, function, value_info, pack_declaration(parser, port));
    return bytes_of(port.name);
}

static void parse_parameter(Parser *parser, FunctionProto *function) {
    Name name = lex_name(&parser->lexer, "an attribute");
    char next = lex_peek(&parser->lexer);
    if (next == ':' || next == '=')
        APPEND(parser, function, attribute_proto, parse_attr(parser, name));
    else
        APPEND(parser, function, attribute, bytes_of(name));
}

static Bytes parse_function(Parser *parser) {
    Lexer *lexer = &parser->lexer;
    Arena mark = parser->packer.messages;
    FunctionProto *function = BUILD(parser, function_proto);
    parse_header(parser, &function->base, "domain, opset_import, overload or doc_string");
    SET(function, name, bytes_of(lex_name(lexer, "a function or the end of the text")));
    if (lex_peek(lexer) == '<')
        EACH_ITEM (lexer, '<', '>') parse_parameter(parser, function);
    EACH_ITEM (lexer, '(', ')') APPEND(parser, function, input, parse_function_port(parser, function));
    expect_arrow(lexer);
    EACH_ITEM (lexer, '(', ')') APPEND(parser, function, output, parse_function_port(parser, function));
    if (lex_peek(lexer) == '<')
        EACH_ITEM (lexer, '<', '>')
            APPEND(parser, function, value_info, pack_declaration(parser, parse_declaration(parser)));
    function->node = parse_nodes(parser, &function->n_node);
    return pack_message(&parser->packer, function, mark);
}

Source *parse_model(const char *text, size_t size, Error *error) {
    Parser parser = {lexer_start(text, size, error)};
    ModelProto *model = BUILD(&parser, model_proto);
    Arena mark = parser.packer.messages;
    parse_header(&parser, &model->base,
                 "ir_version, opset_import, producer_name, producer_version, domain, model_version, doc_string or "
                 "metadata_props");
    SET(model, graph, parse_graph(&parser));
    while (!lex_at_end(&parser.lexer)) APPEND(&parser, model, functions, parse_function(&parser));
    Source *packed = NULL;
    if (!parser.lexer.failed)
        packed = packer_to_source(&parser.packer, pack_message(&parser.packer, model, mark), NAME("the text"), error);
    packer_free(&parser.packer);
    return packed;
}
