/* Edits of values and of names. */
#include <inttypes.h>

#include "ir/records.h"

void add_use(Model *draft, ValueId value, uint64_t key) {
    if (value) keyset_add(&writable_value(draft, value)->uses, key);
}

void remove_use(Model *draft, ValueId value, uint64_t key) {
    if (value) keyset_remove(&writable_value(draft, value)->uses, key);
}

void value_redefined(Model *draft, ValueId value) {
    if (table_get(&draft->facts, value)) keyset_add(&draft->stale, value);
}

static bool is_taken(const Table *names, Text *candidate, size_t stem, uint64_t number) {
    candidate->size = stem;
    if (number) text_format(candidate, "_%" PRIu64, number);
    return table_get(names, name_index(name_find(candidate->bytes, candidate->size))) != NULL;
}

/* Doubling and then halving finds a free number in logarithmic time, however many share the hint. */
static Name fresh_name(const Table *names, const char *hint) {
    Text candidate = {0};
    text_add(&candidate, hint && hint[0] ? hint : "v");
    size_t stem = candidate.size;
    uint64_t taken = 0, vacant = 0;
    for (; is_taken(names, &candidate, stem, vacant); vacant = vacant ? 2 * vacant : 1) taken = vacant;
    while (vacant - taken > 1) {
        uint64_t middle = taken + (vacant - taken) / 2;
        *(is_taken(names, &candidate, stem, middle) ? &taken : &vacant) = middle;
    }
    if (vacant) is_taken(names, &candidate, stem, vacant);
    Name name = name_of_bytes(candidate.bytes, candidate.size);
    text_free(&candidate);
    return name;
}

Name fresh_value_name(const Model *model, const char *hint) {
    return fresh_name(&model->value_names, hint);
}

Name fresh_node_name(const Model *model, const char *hint) {
    return fresh_name(&model->node_names, hint);
}

void edit_rename_value(Model *draft, ValueId value, Name name) {
    Value *record = writable_value(draft, value);
    index_remove(&draft->value_names, name_index(record->name), value);
    index_add(&draft->value_names, name_index(name), value);
    record->name = name;
}

ValueId edit_add_value(Model *draft, GraphId graph, Name name) {
    Value value = {.refs = 1, .id = ++draft->lineage->last_value, .graph = graph, .name = name};
    table_set(&draft->values, value.id, mem_copy(&value, sizeof value));
    index_add(&draft->value_names, name_index(name), value.id);
    if (graph != draft->main) index_add(&draft->locals, graph, value.id);
    return value.id;
}

/* onnx's checker finds no type for an initializer that is an output of a subgraph, unless the output declares one. */
static void declare_if_untyped_output(Model *draft, const Value *value) {
    const Port *port = value->graph == draft->main ? NULL : value_output_port(draft, value);
    if (!port || (port->type && port->type->kind) || model_graph(draft, value->graph)->role != GRAPH_SUB) return;
    Graph *graph = writable_graph(draft, value->graph);
    for (size_t i = 0; i < graph->outputs.count; i++)
        if (graph->outputs.items[i].value == value->id) graph->outputs.items[i].type = value->weight->type;
}

void edit_set_weight(Model *draft, ValueId value, const Weight *weight) {
    Value *record = writable_value(draft, value);
    Weight *previous = record->weight;
    record->weight = weight_retain(weight);
    if (weight || previous) (weight ? index_add : index_remove)(&draft->initializers, record->graph, value);
    weight_release(previous);
    if (weight) declare_if_untyped_output(draft, record);
    value_redefined(draft, value);
    graph_redefined(draft, record->graph);
}

ValueId edit_add_constant(Model *draft, GraphId graph, const char *hint, const Weight *weight) {
    ValueId value = edit_add_value(draft, graph, fresh_value_name(draft, hint));
    if (model_graph(draft, graph)->role != GRAPH_FUNCTION && draft->header.ir_version >= 4) {
        edit_set_weight(draft, value, weight);
        return value;
    }
    Attr attr = attr_of_weight(NAME("value"), (Weight *)weight);
    edit_add_node(draft, &(Node){.graph = graph,
                                 .op = NAME("Constant"),
                                 .outputs = &value,
                                 .output_count = 1,
                                 .attrs = &attr,
                                 .attr_count = 1});
    return value;
}

void edit_set_info(Model *draft, ValueId value, const Type *type, const Notes *notes) {
    Value *record = writable_value(draft, value);
    if (!type && !notes) record->info_place = 0;
    if ((type || notes) && !record->info_place) record->info_place = ++draft->lineage->last_info;
    record->info_type = type ? type_intern(type) : NULL;
    record->info_notes = notes;
}

void edit_remove_value(Model *draft, ValueId value) {
    const Value *record = model_value(draft, value);
    if (record->weight) index_remove(&draft->initializers, record->graph, value);
    if (record->graph != draft->main) index_remove(&draft->locals, record->graph, value);
    index_remove(&draft->value_names, name_index(record->name), value);
    table_set(&draft->values, value, NULL);
    table_set(&draft->facts, value, NULL);
    keyset_remove(&draft->stale, value);
}
