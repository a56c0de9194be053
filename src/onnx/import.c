#include "onnx/import.h"

#include <string.h>

#include "base/interrupt.h"
#include "ir/ceiling.h"
#include "ir/edit.h"
#include "onnx/attributes.h"
#include "onnx/bindings.h"
#include "onnx/stored.h"
#include "onnx/types.h"

enum { NODE_OUTPUT_FIELD = 2, RECENT_OUTPUTS = 4 };

typedef struct {
    Unpacker unpacker;
    DataFiles files;
    Model *model;
    Bindings bindings;
    Map types;             /* by their packed form */
    Map unusual_types;     /* the packed forms that the IR would write differently */
    Map labels;            /* on the inputs of the model */
    VEC(Weight *) weights; /* held until the nodes and values have them */
} Importer;

typedef struct {
    Name name;
    ValueId value;
} Output;

typedef struct {
    int depth;
    GraphId graph;
    ValueId last_outer; /* the graph's own values have higher ids */
    size_t outer_bindings;
    VEC(Output) outputs; /* of all the graph's nodes, in order */
    size_t reached;      /* how many of those have their node */
    bool redefines;      /* some name is assigned twice */
    VEC(StrayInfo) strays;
} Scope;

static bool import_graph(Importer *importer, const Scope *outer, GraphId graph, Bytes bytes);

static void *scratch(Importer *importer, size_t count, size_t size) {
    return arena_alloc(&importer->unpacker.arena, count * size);
}

static Name or_empty(Name name) {
    return name ? name : NAME("");
}

Name domain_meant(Name spelling) {
    return spelling == NAME("ai.onnx") ? NAME("") : or_empty(spelling);
}

/* The default domain stays in the message, so that its spelling is kept. */
#define TAKE_DOMAIN(message) (*domain_meant(GET_NAME(message, domain)) ? TAKE_NAME(message, domain) : NAME(""))

/* ---- Notes and types ---- */

static Notes take_notes(Importer *importer, Name doc, EntryProto **entries, size_t *count) {
    Property *properties = *count ? scratch(importer, *count, sizeof *properties) : NULL;
    for (size_t i = 0; i < *count; i++) {
        properties[i].key = TAKE_NAME(entries[i], key);
        properties[i].value = TAKE_NAME(entries[i], value);
        properties[i].rest = wire_rest(entries[i]);
    }
    Notes notes = {.doc = doc, .properties = properties, .property_count = *count};
    *count = 0;
    return notes;
}

#define TAKE_NOTES(importer, message)                                                                                  \
    take_notes(importer, TAKE_NAME(message, doc_string), (message)->metadata_props, &(message)->n_metadata_props)

static const Notes *with_rest(Notes notes, const void *message) {
    notes.rest = wire_rest(message);
    return notes_intern(notes);
}

/* `usual` says whether the type alone is enough to write these bytes again. */
static const Type *import_type(Importer *importer, Bytes bytes, bool *usual) {
    Name packed = name_in(bytes);
    const Type *type = map_get_pointer(&importer->types, (uintptr_t)packed);
    if (!type) {
        if (!(type = type_unpack(&importer->unpacker, bytes, (TypePlace){false, &importer->labels}))) return NULL;
        map_put_pointer(&importer->types, (uintptr_t)packed, type);
        if (type_pack(type, NULL, false) != packed) map_add(&importer->unusual_types, (uintptr_t)packed);
    }
    *usual = !map_has(&importer->unusual_types, (uintptr_t)packed);
    return type;
}

static const Type *import_input_type(Importer *importer, Bytes bytes, bool *usual) {
    const Type *type = type_unpack(&importer->unpacker, bytes, (TypePlace){true, &importer->labels});
    *usual = type_pack(type, NULL, true) == name_in(bytes);
    return type;
}

/* Fills in all of the port but its value. */
static bool import_info(Importer *importer, Bytes bytes, bool of_input, Name *name, Port *port) {
    Arena mark = importer->unpacker.arena;
    ValueInfoProto *info = UNPACK(&importer->unpacker, value_info_proto, bytes);
    if (!info || !keep_going(importer->unpacker.error)) return false;
    *name = or_empty(TAKE_NAME(info, name));
    *port = (Port){0};
    bool usual = true;
    if (info->has_type && !(port->type = (of_input ? import_input_type : import_type)(importer, info->type, &usual)))
        return fail_at(importer->unpacker.error, "the type of \"%s\"", *name);
    info->has_type = !usual;
    port->notes = with_rest(TAKE_NOTES(importer, info), info);
    arena_rewind(&importer->unpacker.arena, mark);
    return true;
}

/* ---- Values ---- */

static Scope begin_scope(const Importer *importer, GraphId graph, int depth) {
    return (Scope){depth, graph, importer->model->lineage->last_value, importer->bindings.made.count};
}

static void end_scope(Importer *importer, Scope *scope) {
    unbind_names(&importer->bindings, scope->outer_bindings);
    vec_free(&scope->outputs);
    vec_free(&scope->strays);
}

static ValueId own_value(const Importer *importer, const Scope *scope, Name name) {
    ValueId value = bound_value(&importer->bindings, name);
    return value > scope->last_outer ? value : 0;
}

/* A name that the scope has already gets a second value, for `check` to report. */
static ValueId define(Importer *importer, Scope *scope, Name name) {
    ValueId value = edit_add_value(importer->model, scope->graph, name);
    if (own_value(importer, scope, name))
        scope->redefines = true;
    else
        bind_name(&importer->bindings, name, value);
    return value;
}

/* A name that nothing defines gets a dangling value. */
static ValueId resolve(Importer *importer, Scope *scope, Name name) {
    ValueId value = bound_value(&importer->bindings, name);
    return value ? value : define(importer, scope, name);
}

static StoredWeight *import_weight(Importer *importer, Bytes record, bool sparse) {
    StoredWeight *stored = (sparse ? stored_sparse : stored_dense)(&importer->unpacker, &importer->files, record);
    if (stored) vec_push(&importer->weights, &stored->weight);
    return stored;
}

static bool import_initializers(Importer *importer, Scope *scope, const Bytes *records, size_t count, bool sparse) {
    for (size_t i = 0; i < count; i++) {
        Arena mark = importer->unpacker.arena;
        const StoredWeight *stored = import_weight(importer, records[i], sparse);
        if (!stored || !keep_going(importer->unpacker.error)) return false;
        ValueId value = define(importer, scope, or_empty(stored->name));
        edit_set_weight(importer->model, value, &stored->weight);
        /* Of two initializers of one name, onnxruntime reads the last. */
        if (scope->redefines) bind_name(&importer->bindings, or_empty(stored->name), value);
        arena_rewind(&importer->unpacker.arena, mark);
    }
    return true;
}

static bool import_inputs(Importer *importer, Scope *scope, const Bytes *infos, size_t count) {
    Port *ports = scratch(importer, count, sizeof *ports);
    Map listed = {0};
    size_t done = 0;
    bool of_model = scope->graph == importer->model->main;
    for (Name name; done < count && import_info(importer, infos[done], of_model, &name, &ports[done]); done++) {
        ValueId initializer = map_add(&listed, (uintptr_t)name) ? own_value(importer, scope, name) : 0;
        ports[done].value = initializer ? initializer : define(importer, scope, name);
    }
    map_free(&listed);
    edit_set_inputs(importer->model, scope->graph, ports, done);
    return done == count;
}

static bool import_outputs(Importer *importer, Scope *scope, const Bytes *infos, size_t count) {
    Port *ports = scratch(importer, count, sizeof *ports);
    for (size_t i = 0; i < count; i++) {
        Name name;
        if (!import_info(importer, infos[i], false, &name, &ports[i])) return false;
        ports[i].value = resolve(importer, scope, name);
    }
    edit_set_outputs(importer->model, scope->graph, ports, count);
    return true;
}

static bool import_value_info(Importer *importer, Scope *scope, const Bytes *infos, size_t count) {
    for (size_t i = 0; i < count; i++) {
        Name name;
        Port port;
        if (!import_info(importer, infos[i], false, &name, &port)) return false;
        const Value *value = model_value(importer->model, bound_value(&importer->bindings, name));
        if (value && value->graph == scope->graph && !value->info_place && (port.type || port.notes))
            edit_set_info(importer->model, value->id, port.type, port.notes);
        else
            vec_push(&scope->strays, (StrayInfo){name_in(infos[i]), (uint32_t)i, value != NULL});
    }
    return true;
}

/* ---- Attributes ---- */

/* Sets item `index` of an attribute of strings, weights, graphs or types. */
static bool import_item(Importer *importer, const Scope *scope, AttrKind kind, Bytes bytes, void *items, size_t index,
                        bool *usual) {
    if (kind == ATTR_STRING) return (((Name *)items)[index] = name_in(bytes));
    if (kind == ATTR_TYPE) return (((const Type **)items)[index] = import_type(importer, bytes, usual));
    if (kind != ATTR_GRAPH)
        return (((StoredWeight **)items)[index] = import_weight(importer, bytes, kind != ATTR_TENSOR));
    GraphId graph = ((GraphId *)items)[index] = edit_add_graph(importer->model, scope->graph, NULL);
    return import_graph(importer, scope, graph, bytes);
}

static bool import_items(Importer *importer, const Scope *scope, AttributeProto *proto, Attr *attr) {
    AttrKind item_kind = attr_item_kind(attr->kind);
    AttrItems packed = attribute_items(proto, attr->kind);
    /* Writers that follow proto3 leave out a zero or an empty string. The `type` then stays in the message. */
    bool omitted = !packed.count && attr->kind == item_kind && attr->kind <= ATTR_STRING;
    size_t count = omitted ? 1 : packed.count;
    if (!count && attr->kind == item_kind) return fail(importer->unpacker.error, "it has no value");
    bool numbers = item_kind == ATTR_FLOAT || item_kind == ATTR_INT, all_usual = true;
    void *items = numbers ? packed.items : scratch(importer, count, sizeof(void *));
    for (size_t i = 0; i < count && !numbers; i++) {
        bool usual = true;
        if (!import_item(importer, scope, item_kind, ((Bytes *)packed.items)[i], items, i, &usual)) return false;
        all_usual &= usual;
    }
    *attr = attr_new(attr->name, attr->kind, items, count);
    if (all_usual) attribute_set_items(proto, attr->kind, (AttrItems){0});
    proto->has_type &= omitted;
    return true;
}

static bool import_attr(Importer *importer, const Scope *scope, Bytes bytes, Attr *attr) {
    AttributeProto *proto = UNPACK(&importer->unpacker, attribute_proto, bytes);
    if (!proto) return false;
    *attr = (Attr){.name = or_empty(TAKE_NAME(proto, name)), .kind = attribute_kind(proto)};
    if (proto->ref_attr_name.len) {
        attr->reference = TAKE_NAME(proto, ref_attr_name);
        proto->has_type &= attr->kind == ATTR_UNDEFINED;
    } else if (attr->kind != ATTR_UNDEFINED && !import_items(importer, scope, proto, attr)) {
        return scope->depth ? false : fail_at(importer->unpacker.error, "attribute %s", attr->name);
    }
    attr->notes = with_rest((Notes){.doc = TAKE_NAME(proto, doc_string)}, proto);
    return true;
}

/* ---- Nodes ---- */

/* All outputs are defined before any input is resolved, since a file may list its nodes out of order. */
static void define_outputs(Importer *importer, Scope *scope, Bytes node) {
    for (WireField field; wire_next(&node, &field);) {
        if (field.number != NODE_OUTPUT_FIELD) continue;
        Name name = field.payload.len ? name_in(field.payload) : NULL;
        vec_push(&scope->outputs, (Output){name, name ? define(importer, scope, name) : 0});
    }
}

/* Most inputs were made just before, and comparing with those is quicker than a look in the table of all names. */
static Name input_name(const Scope *scope, Bytes spelled) {
    for (size_t back = 1; back <= MIN(scope->reached, RECENT_OUTPUTS); back++) {
        Name name = scope->outputs.items[scope->reached - back].name;
        if (name_size(name) == spelled.len && memcmp(name, spelled.data, spelled.len) == 0) return name;
    }
    return name_in(spelled);
}

static bool import_ports(Importer *importer, Scope *scope, NodeProto *proto, Node *node) {
    if (proto->n_output > scope->outputs.count - scope->reached)
        return fail(importer->unpacker.error, "the file changed while it was being read");
    node->input_count = (uint32_t)proto->n_input;
    node->inputs = scratch(importer, proto->n_input, sizeof(ValueId));
    for (size_t i = 0; i < proto->n_input; i++)
        node->inputs[i] = proto->input[i].len ? resolve(importer, scope, input_name(scope, proto->input[i])) : 0;
    node->output_count = (uint32_t)proto->n_output;
    node->outputs = scratch(importer, proto->n_output, sizeof(ValueId));
    for (size_t i = 0; i < proto->n_output; i++) node->outputs[i] = scope->outputs.items[scope->reached++].value;
    return true;
}

static bool import_node(Importer *importer, Scope *scope, Bytes bytes) {
    NodeProto *proto = UNPACK(&importer->unpacker, node_proto, bytes);
    Node node = {.graph = scope->graph};
    if (!proto || !import_ports(importer, scope, proto, &node)) return false;
    node.attr_count = (uint32_t)proto->n_attribute;
    node.attrs = scratch(importer, proto->n_attribute, sizeof(Attr));
    for (size_t i = 0; i < proto->n_attribute; i++)
        if (!import_attr(importer, scope, proto->attribute[i], &node.attrs[i])) return false;
    for (size_t i = 0; i < proto->n_output && scope->redefines; i++)
        if (node.outputs[i]) bind_name(&importer->bindings, name_in(proto->output[i]), node.outputs[i]);
    node.op = or_empty(TAKE_NAME(proto, op_type));
    node.name = TAKE_NAME(proto, name);
    node.domain = TAKE_DOMAIN(proto);
    if (proto->overload.len) node.overload = TAKE_NAME(proto, overload);
    proto->n_input = proto->n_output = proto->n_attribute = 0;
    node.notes = with_rest(TAKE_NOTES(importer, proto), proto);
    edit_add_node(importer->model, &node);
    return true;
}

static bool import_nodes(Importer *importer, Scope *scope, const Bytes *nodes, size_t count) {
    Error *error = importer->unpacker.error;
    for (size_t i = 0; i < count && !interrupted(); i++) define_outputs(importer, scope, nodes[i]);
    for (size_t i = 0; i < count; i++) {
        Arena mark = importer->unpacker.arena;
        if (!keep_going(error)) return false;
        if (!import_node(importer, scope, nodes[i])) return scope->depth ? false : fail_at(error, "node %zu", i + 1);
        arena_rewind(&importer->unpacker.arena, mark);
    }
    return true;
}

/* ---- Graphs and functions ---- */

static void describe(Importer *importer, const Scope *scope, Graph *spec, Notes notes, const void *message) {
    GraphRest rest = {.fields = wire_rest(message), .stray_count = scope->strays.count};
    if (rest.stray_count) rest.strays = intern(scope->strays.items, rest.stray_count * sizeof(StrayInfo));
    notes.rest = rest.fields || rest.strays ? intern(&rest, sizeof rest) : NULL;
    spec->notes = notes_intern(notes);
    edit_describe_graph(importer->model, scope->graph, spec);
}

static bool import_graph(Importer *importer, const Scope *outer, GraphId graph, Bytes bytes) {
    Scope scope = begin_scope(importer, graph, outer ? outer->depth + 1 : 0);
    if (scope.depth > MAX_NESTING)
        return fail_as(importer->unpacker.error, ERROR_LIMIT, "subgraphs nest more than %d deep", MAX_NESTING);
    GraphProto *proto = UNPACK(&importer->unpacker, graph_proto, bytes);
    bool ok = proto && import_initializers(importer, &scope, proto->initializer, proto->n_initializer, false) &&
              import_initializers(importer, &scope, proto->sparse_initializer, proto->n_sparse_initializer, true) &&
              import_inputs(importer, &scope, proto->input, proto->n_input) &&
              import_nodes(importer, &scope, proto->node, proto->n_node) &&
              import_outputs(importer, &scope, proto->output, proto->n_output) &&
              import_value_info(importer, &scope, proto->value_info, proto->n_value_info);
    if (ok) {
        proto->n_initializer = proto->n_sparse_initializer = proto->n_node = 0;
        proto->n_input = proto->n_output = proto->n_value_info = 0;
        Graph spec = {.name = TAKE_NAME(proto, name)};
        describe(importer, &scope, &spec, TAKE_NOTES(importer, proto), proto);
    }
    end_scope(importer, &scope);
    return ok;
}

static void take_opsets(Importer *importer, GraphId root, OpsetProto **protos, size_t *count) {
    Opset *opsets = scratch(importer, *count, sizeof *opsets);
    for (size_t i = 0; i < *count; i++) {
        opsets[i] = (Opset){.domain = TAKE_DOMAIN(protos[i]), .version = protos[i]->version};
        protos[i]->has_version &= !protos[i]->version;
        opsets[i].notes = with_rest((Notes){0}, protos[i]);
    }
    edit_set_opsets(importer->model, root, opsets, *count);
    *count = 0;
}

static Port *function_ports(Importer *importer, Scope *scope, const Bytes *names, size_t count,
                            ValueId (*value_named)(Importer *, Scope *, Name)) {
    Port *ports = scratch(importer, count, sizeof *ports);
    for (size_t i = 0; i < count; i++) ports[i].value = value_named(importer, scope, name_in(names[i]));
    return ports;
}

static bool import_function_parts(Importer *importer, Scope *scope, FunctionProto *proto, Graph *spec) {
    Model *model = importer->model;
    take_opsets(importer, scope->graph, proto->opset_import, &proto->n_opset_import);
    edit_set_inputs(model, scope->graph, function_ports(importer, scope, proto->input, proto->n_input, define),
                    proto->n_input);
    if (!import_nodes(importer, scope, proto->node, proto->n_node)) return false;
    edit_set_outputs(model, scope->graph, function_ports(importer, scope, proto->output, proto->n_output, resolve),
                     proto->n_output);
    spec->parameters.count = proto->n_attribute + proto->n_attribute_proto;
    Attr *parameters = spec->parameters.items = scratch(importer, spec->parameters.count, sizeof(Attr));
    for (size_t i = 0; i < proto->n_attribute; i++) parameters[i].name = name_in(proto->attribute[i]);
    for (size_t i = 0; i < proto->n_attribute_proto; i++)
        if (!import_attr(importer, scope, proto->attribute_proto[i], &parameters[proto->n_attribute + i])) return false;
    return import_value_info(importer, scope, proto->value_info, proto->n_value_info);
}

static bool import_function(Importer *importer, Bytes bytes) {
    FunctionProto *proto = UNPACK(&importer->unpacker, function_proto, bytes);
    if (!proto) return false;
    Graph spec = {.name = or_empty(TAKE_NAME(proto, name)), .domain = TAKE_DOMAIN(proto)};
    if (proto->overload.len) spec.overload = TAKE_NAME(proto, overload);
    Scope scope = begin_scope(importer, edit_add_graph(importer->model, 0, spec.name), 0);
    bool ok = import_function_parts(importer, &scope, proto, &spec);
    if (ok) {
        proto->n_input = proto->n_output = proto->n_node = proto->n_value_info = 0;
        proto->n_attribute = proto->n_attribute_proto = 0;
        describe(importer, &scope, &spec, TAKE_NOTES(importer, proto), proto);
    }
    end_scope(importer, &scope);
    return ok || fail_at(importer->unpacker.error, "function %s", spec.name);
}

/* ---- The model ---- */

static void take_header(Importer *importer, ModelProto *proto) {
    ModelHeader header = {.ir_version = proto->ir_version, .model_version = proto->model_version};
    header.producer_name = TAKE_NAME(proto, producer_name);
    header.producer_version = TAKE_NAME(proto, producer_version);
    header.domain = TAKE_NAME(proto, domain);
    /* A zero that was written out stays in the message. */
    proto->has_ir_version &= !proto->ir_version;
    proto->has_model_version &= !proto->model_version;
    header.notes = with_rest(TAKE_NOTES(importer, proto), proto);
    edit_set_header(importer->model, header);
}

/* onnxruntime takes the newest opset of a domain that the model uses and forgets to import. */
static void assume_opsets(Model *model) {
    EACH_NODE (id, model) {
        const Node *node = model_node(model, id);
        if (!name_size(node->domain) || graph_opset(model, node->graph, node->domain)) continue;
        if (domain_ceiling(node->domain) == INT64_MAX) continue;
        const Graph *main = model_graph(model, model->main);
        VEC(Opset) opsets = {0};
        EACH_IN (opset, main->opsets) vec_push(&opsets, *opset);
        vec_push(&opsets, ((Opset){node->domain, domain_ceiling(node->domain), .assumed = true}));
        edit_set_opsets(model, model->main, opsets.items, opsets.count);
        vec_free(&opsets);
    }
}

static bool import_parts(Importer *importer, Bytes bytes) {
    ModelProto *proto = UNPACK(&importer->unpacker, model_proto, bytes);
    if (!proto) return false;
    if (!proto->has_graph)
        return fail(importer->unpacker.error, "it has no graph, so it is no ONNX model or is cut short");
    size_t function_count = proto->n_functions;
    proto->has_graph = false;
    proto->n_functions = 0;
    take_opsets(importer, importer->model->main, proto->opset_import, &proto->n_opset_import);
    take_header(importer, proto);
    if (!import_graph(importer, NULL, importer->model->main, proto->graph)) return false;
    assume_opsets(importer->model);
    for (size_t i = 0; i < function_count; i++)
        if (!import_function(importer, proto->functions[i])) return false;
    return keep_going(importer->unpacker.error);
}

Model *import_model(const Source *source, Name path, Error *error) {
    Importer importer = {.unpacker = {.source = source, .error = error}, .files.path = path, .model = model_new()};
    if (!import_parts(&importer, (Bytes){source->size, (uint8_t *)source->bytes})) {
        model_release(importer.model);
        importer.model = NULL;
    }
    for (size_t i = 0; i < importer.weights.count; i++) weight_release(importer.weights.items[i]);
    vec_free(&importer.weights);
    bindings_free(&importer.bindings);
    map_free(&importer.types);
    map_free(&importer.labels);
    map_free(&importer.unusual_types);
    data_files_free(&importer.files);
    arena_free(&importer.unpacker.arena);
    return importer.model;
}
