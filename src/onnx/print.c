/* Nodes, graphs, functions and models in ONNX's text syntax. */
#include "onnx/print.h"

#include <inttypes.h>
#include <string.h>

#include "base/map.h"
#include "onnx/lexer.h"

static void print_graph(Printer *printer, GraphId id);

static void new_line(Printer *printer) {
    put(printer, "\n");
    for (int i = 0; i < printer->indent; i++) put(printer, "  ");
}

static void print_value(Printer *printer, ValueId value) {
    print_name(printer, value ? model_value(printer->model, value)->name : NULL);
}

static void print_declaration(Printer *printer, const Type *type, ValueId value) {
    if (type && type->kind != TYPE_UNKNOWN) {
        print_type(printer, type);
        put(printer, " ");
    }
    print_value(printer, value);
}

static void print_initializer(Printer *printer, ValueId value) {
    const Weight *weight = model_value(printer->model, value)->weight;
    print_declaration(printer, weight->type, value);
    put(printer, " = ");
    print_elements(printer, weight);
}

/* ---- Nodes ---- */

static void print_item(Printer *printer, const Attr *attr, size_t index) {
    switch (attr_item_kind(attr->kind)) {
    case ATTR_FLOAT: print_real(printer, attr->floats[index], DT_FLOAT); break;
    case ATTR_INT: fprintf(printer->out, "%" PRId64, attr->ints[index]); break;
    case ATTR_STRING: print_string(printer, attr->strings[index]); break;
    case ATTR_TYPE: print_type(printer, attr->types[index]); break;
    case ATTR_GRAPH: print_graph(printer, attr->graphs[index]); break;
    default:
        print_type(printer, attr->weights[index]->type);
        put(printer, " ");
        print_elements(printer, attr->weights[index]);
    }
}

static void print_attr(Printer *printer, const Attr *attr) {
    bool list = attr_item_kind(attr->kind) != attr->kind;
    /* The syntax has no sparse tensors, so a Constant gets the dense form. */
    print_name(printer, attr->name == NAME("sparse_value") && attr->count ? NAME("value") : attr->name);
    if (attr->kind == ATTR_UNDEFINED && !attr->reference) return;
    if (!attr->count && attr->kind != ATTR_UNDEFINED) fprintf(printer->out, ": %s", attr_kind_name(attr->kind));
    put(printer, attr->count && !attr_holds_graphs(attr) ? "=" : " = ");
    if (attr->reference) {
        put(printer, "@");
        print_name(printer, attr->reference);
        return;
    }
    if (list) put(printer, "[");
    for (size_t i = 0; i < attr->count; i++) {
        comma_after_first(printer, i);
        print_item(printer, attr, i);
    }
    if (list) put(printer, "]");
}

static void print_attrs(Printer *printer, const Attr *attrs, size_t count, bool on_own_lines) {
    if (!count) return;
    put(printer, "<");
    printer->indent++;
    for (size_t i = 0; i < count; i++) {
        if (i) put(printer, on_own_lines ? "," : ", ");
        if (on_own_lines) new_line(printer);
        print_attr(printer, &attrs[i]);
    }
    printer->indent--;
    if (on_own_lines) new_line(printer);
    put(printer, ">");
}

static void print_values(Printer *printer, const ValueId *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        comma_after_first(printer, i);
        print_value(printer, values[i]);
    }
}

static void print_word(Printer *printer, Name word) {
    (is_identifier(word, name_size(word)) ? put : print_string)(printer, word);
}

static bool is_dotted(Name domain) {
    const char *part = domain;
    for (const char *dot; (dot = strchr(part, '.')); part = dot + 1)
        if (!is_identifier(part, (size_t)(dot - part))) return false;
    return is_identifier(part, (size_t)(domain + name_size(domain) - part));
}

static void print_operator(Printer *printer, const Node *node) {
    if (name_size(node->domain)) {
        (is_dotted(node->domain) ? put : print_string)(printer, node->domain);
        put(printer, ".");
    }
    print_word(printer, node->op);
    if (!name_size(node->overload)) return;
    put(printer, ":");
    print_word(printer, node->overload);
}

static void print_node(Printer *printer, const Node *node) {
    if (name_size(node->name)) {
        put(printer, "[");
        print_name(printer, node->name);
        put(printer, "] ");
    }
    print_values(printer, node->outputs, node->output_count);
    put(printer, " = ");
    print_operator(printer, node);
    print_attrs(printer, node->attrs, node->attr_count, node_has_subgraphs(node));
    put(printer, "(");
    print_values(printer, node->inputs, node->input_count);
    put(printer, ")");
}

/* ---- Graphs ---- */

static void print_ports(Printer *printer, const Port *ports, size_t count) {
    put(printer, "(");
    for (size_t i = 0; i < count; i++) {
        comma_after_first(printer, i);
        print_declaration(printer, ports[i].type, ports[i].value);
    }
    put(printer, ")");
}

static void print_declarations(Printer *printer, GraphId graph) {
    Ids initializers = graph_initializers(printer->model, graph);
    size_t info_count = 0;
    const InfoEntry *infos = printer->infos.items ? infos_of(&printer->infos, graph, &info_count) : NULL;
    size_t count = initializers.count + info_count;
    if (count) {
        new_line(printer);
        put(printer, "<");
        printer->indent++;
    }
    for (size_t i = 0; i < count && going(printer); i++) {
        if (i) put(printer, ",");
        new_line(printer);
        if (i < initializers.count) {
            print_initializer(printer, initializers.items[i]);
        } else {
            const Value *value = model_value(printer->model, infos[i - initializers.count].value);
            print_declaration(printer, value->info_type, value->id);
        }
    }
    if (count) {
        printer->indent--;
        new_line(printer);
        put(printer, ">");
    }
    vec_free(&initializers);
}

static void print_body(Printer *printer, const Graph *graph) {
    print_ports(printer, graph->inputs.items, graph->inputs.count);
    put(printer, " => ");
    print_ports(printer, graph->outputs.items, graph->outputs.count);
    print_declarations(printer, graph->id);
    new_line(printer);
    put(printer, "{");
    printer->indent++;
    Ids nodes = graph_nodes(printer->model, graph->id);
    for (size_t i = 0; i < nodes.count && going(printer); i++) {
        new_line(printer);
        print_node(printer, model_node(printer->model, nodes.items[i]));
    }
    vec_free(&nodes);
    printer->indent--;
    new_line(printer);
    put(printer, "}");
}

static void print_graph(Printer *printer, GraphId id) {
    const Graph *graph = model_graph(printer->model, id);
    /* ONNX's parser would take a subgraph's quoted name for a string. */
    bool renamed = printer->options->portable && graph->role == GRAPH_SUB && !stands_bare(graph->name);
    print_name(printer, renamed ? NAME("subgraph") : graph->name);
    put(printer, " ");
    print_body(printer, graph);
}

/* ---- Functions and models ---- */

static void print_text_field(Printer *printer, const char *key, Name text) {
    if (!text) return;
    fprintf(printer->out, ", %s: ", key);
    print_string(printer, text);
}

static void print_opsets(Printer *printer, const Graph *root) {
    put(printer, "opset_import: [");
    for (size_t i = 0; i < root->opsets.count; i++) {
        comma_after_first(printer, i);
        print_string(printer, root->opsets.items[i].domain);
        fprintf(printer->out, " : %" PRId64, root->opsets.items[i].version);
    }
    put(printer, "]");
}

static void print_function(Printer *printer, const Graph *function) {
    const Notes *notes = printer->options->strip ? NULL : function->notes;
    put(printer, "\n\n<");
    print_opsets(printer, function);
    print_text_field(printer, "domain", function->domain);
    print_text_field(printer, "overload", function->overload);
    print_text_field(printer, "doc_string", notes ? notes->doc : NULL);
    put(printer, ">\n");
    print_name(printer, function->name);
    print_attrs(printer, function->parameters.items, function->parameters.count, false);
    put(printer, " ");
    print_body(printer, function);
}

static void print_header(Printer *printer, const ModelHeader *header) {
    const Notes *notes = printer->options->strip ? NULL : header->notes;
    fprintf(printer->out, "<ir_version: %" PRId64 ", ", header->ir_version);
    print_opsets(printer, model_graph(printer->model, printer->model->main));
    print_text_field(printer, "producer_name", header->producer_name);
    print_text_field(printer, "producer_version", header->producer_version);
    print_text_field(printer, "domain", header->domain);
    if (header->model_version) fprintf(printer->out, ", model_version: %" PRId64, header->model_version);
    print_text_field(printer, "doc_string", notes ? notes->doc : NULL);
    size_t count = notes ? notes->property_count : 0;
    for (size_t i = 0; i < count; i++) {
        put(printer, i ? ", " : ", metadata_props: [");
        print_string(printer, notes->properties[i].key);
        put(printer, " : ");
        print_string(printer, notes->properties[i].value);
    }
    put(printer, count ? "]>\n" : ">\n");
}

bool onnx_print(FILE *out, const Model *model, PrintOptions *options, Error *error) {
    Printer printer = {out, model, options, infos_index(model), .error = error};
    locale_t locale = uselocale(point_locale());
    print_header(&printer, &model->header);
    print_graph(&printer, model->main);
    EACH_GRAPH (id, model)
        if (model_graph(model, id)->role == GRAPH_FUNCTION) print_function(&printer, model_graph(model, id));
    put(&printer, "\n");
    uselocale(locale);
    vec_free(&printer.infos);
    return going(&printer);
}

static void print_weights_read(Printer *printer, const NodeId *nodes, size_t count) {
    Map shown = {0};
    for (size_t i = 0; i < count && going(printer); i++) {
        const Node *node = model_node(printer->model, nodes[i]);
        for (size_t port = 0; port < node->input_count; port++) {
            ValueId input = node->inputs[port];
            if (!input || !model_value(printer->model, input)->weight || !map_add(&shown, input)) continue;
            put(printer, shown.count == 1 ? "<\n  " : ",\n  ");
            print_initializer(printer, input);
        }
    }
    if (shown.count) put(printer, "\n>\n");
    map_free(&shown);
}

bool onnx_print_nodes(FILE *out, const Model *model, const NodeId *nodes, size_t count, PrintOptions *options,
                      Error *error) {
    Printer printer = {out, model, options, .error = error};
    locale_t locale = uselocale(point_locale());
    print_weights_read(&printer, nodes, count);
    for (size_t i = 0; i < count && going(&printer); i++) {
        print_node(&printer, model_node(model, nodes[i]));
        put(&printer, "\n");
    }
    uselocale(locale);
    return going(&printer);
}
