#include "onnx/export.h"

#include <string.h>

#include "base/interrupt.h"
#include "onnx/attributes.h"
#include "onnx/import.h"
#include "onnx/stored.h"
#include "onnx/types.h"

static bool export_graph(Exporter *exporter, GraphId id, Bytes *packed);

static Arena *arena_of(Exporter *exporter) {
    return &exporter->packer.messages;
}

static Bytes value_name(const Exporter *exporter, ValueId value) {
    return value ? bytes_of(model_value(exporter->model, value)->name) : (Bytes){0};
}

/* ---- Notes and types ---- */

static Name rest_in(const Notes *notes) {
    return notes ? notes->rest : NULL;
}

static Name doc_in(const Exporter *exporter, const Notes *notes) {
    return notes && !exporter->options.strip ? notes->doc : NULL;
}

static EntryProto **export_properties(Exporter *exporter, const Notes *notes, size_t *count) {
    *count = notes && !exporter->options.strip ? notes->property_count : 0;
    if (!*count) return NULL;
    EntryProto **entries = arena_alloc(arena_of(exporter), *count * sizeof(EntryProto *));
    for (size_t i = 0; i < *count; i++) {
        entries[i] = START(arena_of(exporter), entry_proto, notes->properties[i].rest);
        SET_NAME(entries[i], key, notes->properties[i].key);
        SET_NAME(entries[i], value, notes->properties[i].value);
    }
    return entries;
}

#define PUT_NOTES(exporter, message, notes)                                                                            \
    (SET_NAME(message, doc_string, doc_in(exporter, notes)),                                                           \
     (message)->metadata_props = export_properties(exporter, notes, &(message)->n_metadata_props))

/* The default domain keeps the spelling that the message started with. */
#define PUT_DOMAIN(message, name) SET_NAME(message, domain, (name) && *(name) ? (name) : NULL)

static Name export_type(Exporter *exporter, const Type *type, Name original, bool of_input) {
    if (!type) return NULL;
    if (original || of_input) {
        Name packed = type_pack(type, original, of_input);
        return packed ? packed : NAME("");
    }
    Name packed = map_get_pointer(&exporter->types, (uintptr_t)type);
    if (!packed) map_put_pointer(&exporter->types, (uintptr_t)type, packed = type_pack(type, NULL, false));
    return packed;
}

static Bytes export_info(Exporter *exporter, Port port, bool of_input) {
    Arena mark = *arena_of(exporter);
    ValueInfoProto *info = START(arena_of(exporter), value_info_proto, rest_in(port.notes));
    Name type = export_type(exporter, port.type, TAKE_NAME(info, type), of_input);
    SET(info, name, value_name(exporter, port.value));
    SET_NAME(info, type, type);
    PUT_NOTES(exporter, info, port.notes);
    return pack_message(&exporter->packer, info, mark);
}

/* ---- value_info ---- */

static const Type *declared_type(const Model *model, const Value *value) {
    const Port *input = value_input_port(model, value);
    return value->info_type ? value->info_type : input ? input->type : NULL;
}

/* Edits do not reach a stray entry, so it is dropped once they may have made it wrong. */
static bool stray_holds(const Model *model, GraphId graph, StrayInfo stray) {
    Unpacker unpacker = {0};
    const ValueInfoProto *info = UNPACK(&unpacker, value_info_proto, bytes_of(stray.entry));
    const Value *value = visible_value(model, graph, name_in(info->name));
    const Type *declared = value ? declared_type(model, value) : NULL;
    bool agrees = !declared || !info->has_type || type_unpack(&unpacker, info->type, (TypePlace){0}) == declared ||
                  type_unpack(&unpacker, info->type, (TypePlace){.of_input = true}) == declared;
    arena_free(&unpacker.arena);
    return stray.resolved ? value && agrees : !value;
}

static Bytes export_stray(Exporter *exporter, StrayInfo stray) {
    if (!exporter->options.strip) return bytes_of(stray.entry);
    Arena mark = *arena_of(exporter);
    ValueInfoProto *info = START(arena_of(exporter), value_info_proto, stray.entry);
    info->has_doc_string = false;
    info->n_metadata_props = 0;
    return pack_message(&exporter->packer, info, mark);
}

static Bytes *export_value_info(Exporter *exporter, const Graph *graph, size_t *count) {
    GraphRest rest = graph_rest(graph);
    size_t own, next_own = 0, next_stray = 0;
    const InfoEntry *entries = infos_of(&exporter->infos, graph->id, &own);
    Bytes *list = arena_alloc(arena_of(exporter), (own + rest.stray_count) * sizeof *list);
    *count = 0;
    for (size_t position = 0; position < own + rest.stray_count; position++) {
        if (next_stray < rest.stray_count && (rest.strays[next_stray].position <= position || next_own == own)) {
            StrayInfo stray = rest.strays[next_stray++];
            if (stray_holds(exporter->model, graph->id, stray)) list[(*count)++] = export_stray(exporter, stray);
        } else {
            const Value *value = model_value(exporter->model, entries[next_own++].value);
            list[(*count)++] = export_info(exporter, (Port){value->id, value->info_type, value->info_notes}, false);
        }
    }
    return list;
}

/* ---- Attributes and nodes ---- */

static bool export_item(Exporter *exporter, const Attr *attr, size_t index, Mobility mobility, AttrItems original,
                        Bytes *packed) {
    switch (attr_item_kind(attr->kind)) {
    case ATTR_TENSOR: return export_tensor(exporter, attr->weights[index], NULL, mobility, packed);
    case ATTR_SPARSE_TENSOR: return export_sparse_tensor(exporter, attr->weights[index], NULL, packed);
    case ATTR_GRAPH: return export_graph(exporter, attr->graphs[index], packed);
    case ATTR_TYPE:
        *packed =
            bytes_of(export_type(exporter, attr->types[index],
                                 index < original.count ? name_in(((Bytes *)original.items)[index]) : NULL, false));
        return true;
    default: *packed = bytes_of(attr->strings[index]); return true;
    }
}

static bool is_zero(const Attr *attr) {
    if (attr->kind == ATTR_FLOAT) return memcmp(attr->items, &(uint32_t){0}, sizeof(float)) == 0;
    return attr->kind == ATTR_INT ? !attr->ints[0] : attr->kind == ATTR_STRING && !name_size(attr->strings[0]);
}

static bool export_items(Exporter *exporter, const Attr *attr, Mobility mobility, AttributeProto *proto) {
    AttrKind item_kind = attr_item_kind(attr->kind);
    AttrItems items = {(void *)attr->items, attr->count};
    if (proto->has_type && is_zero(attr)) return true; /* the file left it out too */
    if (item_kind != ATTR_FLOAT && item_kind != ATTR_INT) {
        Bytes *packed = items.items = arena_alloc(arena_of(exporter), attr->count * sizeof(Bytes));
        for (size_t i = 0; i < attr->count; i++)
            if (!export_item(exporter, attr, i, mobility, attribute_items(proto, attr->kind), &packed[i])) return false;
    }
    attribute_set_items(proto, attr->kind, items);
    return true;
}

static bool export_attr(Exporter *exporter, const Attr *attr, Mobility mobility, Bytes *packed) {
    Arena mark = *arena_of(exporter);
    AttributeProto *proto = START(arena_of(exporter), attribute_proto, rest_in(attr->notes));
    if (attr->count && !export_items(exporter, attr, mobility, proto)) return false;
    if (attr->kind != ATTR_UNDEFINED) SET(proto, type, (int32_t)attr->kind);
    SET_NAME(proto, name, attr->name);
    SET_NAME(proto, ref_attr_name, attr->reference);
    SET_NAME(proto, doc_string, doc_in(exporter, attr->notes));
    *packed = pack_message(&exporter->packer, proto, mark);
    return true;
}

/* onnx loads no external data for the initializers inside a function. */
static Mobility mobility_in(const Exporter *exporter, GraphId graph) {
    return graph_root(exporter->model, graph)->role == GRAPH_FUNCTION ? STAYS_INSIDE : MAY_GO_OUTSIDE;
}

/* onnxruntime makes a Constant an initializer. Other operators read their attributes in place. */
static Mobility mobility_of_attrs(const Node *node) {
    return node_is(node, "Constant") ? MAY_GO_OUTSIDE : STAYS_INSIDE;
}

static bool export_node(Exporter *exporter, const Node *node, Bytes *packed) {
    Arena *arena = arena_of(exporter), mark = *arena;
    NodeProto *proto = START(arena, node_proto, rest_in(node->notes));
    RESERVE(arena, proto, input, node->input_count);
    for (size_t i = 0; i < node->input_count; i++) proto->input[i] = value_name(exporter, node->inputs[i]);
    RESERVE(arena, proto, output, node->output_count);
    for (size_t i = 0; i < node->output_count; i++) proto->output[i] = value_name(exporter, node->outputs[i]);
    RESERVE(arena, proto, attribute, node->attr_count);
    for (size_t i = 0; i < node->attr_count; i++)
        if (!export_attr(exporter, &node->attrs[i], mobility_of_attrs(node), &proto->attribute[i])) return false;
    spell_node(&exporter->speller, node, proto);
    SET_NAME(proto, name, node->name);
    SET_NAME(proto, op_type, node->op);
    SET_NAME(proto, overload, node->overload);
    PUT_DOMAIN(proto, node->domain);
    PUT_NOTES(exporter, proto, node->notes);
    *packed = pack_message(&exporter->packer, proto, mark);
    return true;
}

static bool export_nodes(Exporter *exporter, GraphId graph, Bytes **list, size_t *count) {
    Ids nodes = graph_nodes(exporter->model, graph);
    *list = arena_alloc(arena_of(exporter), nodes.count * sizeof(Bytes));
    *count = nodes.count;
    bool ok = true;
    for (size_t i = 0; i < nodes.count && ok; i++)
        ok = keep_going(exporter->error) &&
             export_node(exporter, model_node(exporter->model, nodes.items[i]), &(*list)[i]);
    vec_free(&nodes);
    return ok;
}

/* ---- Graphs and functions ---- */

static bool export_initializers(Exporter *exporter, GraphId graph, GraphProto *proto) {
    Ids values = graph_initializers(exporter->model, graph);
    proto->initializer = arena_alloc(arena_of(exporter), values.count * sizeof(Bytes));
    proto->sparse_initializer = arena_alloc(arena_of(exporter), values.count * sizeof(Bytes));
    bool ok = true;
    for (size_t i = 0; i < values.count && ok; i++) {
        const Value *value = model_value(exporter->model, values.items[i]);
        ok = weight_is_sparse(value->weight)
                 ? export_sparse_tensor(exporter, value->weight, value->name,
                                        &proto->sparse_initializer[proto->n_sparse_initializer++])
                 : export_tensor(exporter, value->weight, value->name, mobility_in(exporter, graph),
                                 &proto->initializer[proto->n_initializer++]);
    }
    vec_free(&values);
    return ok;
}

static bool export_graph(Exporter *exporter, GraphId id, Bytes *packed) {
    const Graph *graph = model_graph(exporter->model, id);
    Arena *arena = arena_of(exporter), mark = *arena;
    GraphProto *proto = START(arena, graph_proto, graph_rest(graph).fields);
    if (!export_initializers(exporter, id, proto) || !export_nodes(exporter, id, &proto->node, &proto->n_node))
        return false;
    RESERVE(arena, proto, input, graph->inputs.count);
    for (size_t i = 0; i < graph->inputs.count; i++)
        proto->input[i] = export_info(exporter, graph->inputs.items[i], graph->role == GRAPH_MAIN);
    RESERVE(arena, proto, output, graph->outputs.count);
    for (size_t i = 0; i < graph->outputs.count; i++)
        proto->output[i] = export_info(exporter, graph->outputs.items[i], false);
    proto->value_info = export_value_info(exporter, graph, &proto->n_value_info);
    spell_graph(&exporter->speller, id, proto);
    SET_NAME(proto, name, graph->name);
    PUT_NOTES(exporter, proto, graph->notes);
    *packed = pack_message(&exporter->packer, proto, mark);
    return true;
}

static OpsetProto **export_opsets(Exporter *exporter, const Graph *root, size_t *count) {
    *count = root->opsets.count;
    OpsetProto **protos = arena_alloc(arena_of(exporter), *count * sizeof(OpsetProto *));
    for (size_t i = 0; i < *count; i++) {
        const Opset *opset = &root->opsets.items[i];
        protos[i] = START(arena_of(exporter), opset_proto, rest_in(opset->notes));
        PUT_DOMAIN(protos[i], opset->domain);
        if (opset->version) SET(protos[i], version, opset->version);
    }
    return protos;
}

static bool export_parameters(Exporter *exporter, const Graph *function, FunctionProto *proto) {
    proto->attribute = arena_alloc(arena_of(exporter), function->parameters.count * sizeof(Bytes));
    proto->attribute_proto = arena_alloc(arena_of(exporter), function->parameters.count * sizeof(Bytes));
    for (size_t i = 0; i < function->parameters.count; i++) {
        const Attr *parameter = &function->parameters.items[i];
        if (parameter->kind == ATTR_UNDEFINED && !parameter->notes)
            proto->attribute[proto->n_attribute++] = bytes_of(parameter->name);
        else if (!export_attr(exporter, parameter, STAYS_INSIDE, &proto->attribute_proto[proto->n_attribute_proto++]))
            return false;
    }
    return true;
}

static Bytes *port_names(Exporter *exporter, const Port *ports, size_t count) {
    Bytes *names = arena_alloc(arena_of(exporter), count * sizeof *names);
    for (size_t i = 0; i < count; i++) names[i] = value_name(exporter, ports[i].value);
    return names;
}

static bool export_function(Exporter *exporter, const Graph *function, Bytes *packed) {
    Arena mark = *arena_of(exporter);
    FunctionProto *proto = START(arena_of(exporter), function_proto, graph_rest(function).fields);
    if (!export_nodes(exporter, function->id, &proto->node, &proto->n_node) ||
        !export_parameters(exporter, function, proto))
        return false;
    proto->input = port_names(exporter, function->inputs.items, proto->n_input = function->inputs.count);
    proto->output = port_names(exporter, function->outputs.items, proto->n_output = function->outputs.count);
    proto->value_info = export_value_info(exporter, function, &proto->n_value_info);
    proto->opset_import = export_opsets(exporter, function, &proto->n_opset_import);
    SET_NAME(proto, name, function->name);
    SET_NAME(proto, overload, function->overload);
    PUT_DOMAIN(proto, function->domain);
    PUT_NOTES(exporter, proto, function->notes);
    *packed = pack_message(&exporter->packer, proto, mark);
    return true;
}

/* ---- The model ---- */

static bool export_functions(Exporter *exporter, ModelProto *proto) {
    const Model *model = exporter->model;
    size_t count = 0;
    EACH_GRAPH (id, model) count++;
    proto->functions = arena_alloc(arena_of(exporter), count * sizeof(Bytes));
    EACH_GRAPH (id, model) {
        const Graph *graph = model_graph(model, id);
        if (graph->role == GRAPH_FUNCTION && !export_function(exporter, graph, &proto->functions[proto->n_functions++]))
            return false;
    }
    return true;
}

static bool has_external_weight(const Model *model) {
    EACH_VALUE (id, model) {
        const Weight *weight = model_value(model, id)->weight;
        if (weight && as_stored(weight) && as_stored(weight)->external) return true;
    }
    return false;
}

static bool export_training(Exporter *exporter, ModelProto *proto) {
    Error misfit;
    if (spell_training(&exporter->speller, proto, &misfit)) return true;
    proto->n_training_info = 0;
    exporter->dropped_training = true;
    return exporter->options.force ||
           fail(exporter->error, "the training information cannot be kept: %s. force=true saves without it",
                misfit.message);
}

bool export_model(Exporter *exporter, Bytes *packed) {
    const Model *model = exporter->model;
    const ModelHeader *header = &model->header;
    Arena mark = *arena_of(exporter);
    ModelProto *proto = START(arena_of(exporter), model_proto, rest_in(header->notes));
    exporter->infos = infos_index(model);
    exporter->opened_outside = has_external_weight(model);
    exporter->speller = (Speller){model, &exporter->packer.packed, exporter->options.strip};
    proto->has_graph = true;
    if (!export_training(exporter, proto)) return false;
    if (!export_graph(exporter, model->main, &proto->graph) || !export_functions(exporter, proto)) return false;
    if (header->ir_version) SET(proto, ir_version, header->ir_version);
    if (header->model_version) SET(proto, model_version, header->model_version);
    SET_NAME(proto, producer_name, header->producer_name);
    SET_NAME(proto, producer_version, header->producer_version);
    SET_NAME(proto, domain, header->domain);
    proto->opset_import = export_opsets(exporter, model_graph(model, model->main), &proto->n_opset_import);
    PUT_NOTES(exporter, proto, header->notes);
    *packed = pack_message(&exporter->packer, proto, mark);
    return true;
}

void exporter_free(Exporter *exporter) {
    packer_free(&exporter->packer);
    vec_free(&exporter->placements);
    vec_free(&exporter->infos);
    vec_free(&exporter->part_sizes);
    speller_free(&exporter->speller);
    map_free(&exporter->placed);
    map_free(&exporter->sources);
    map_free(&exporter->types);
}
