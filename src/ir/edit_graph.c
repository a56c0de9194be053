/* Edits of graphs, their interfaces and the model's header. */
#include "ir/records.h"

/* Copies before it frees, since the new items may be the old ones. */
#define REPLACE_ITEMS(vec, new_items, new_count)                                                                       \
    do {                                                                                                               \
        void *copy = mem_copy(new_items, (new_count) * sizeof *(vec)->items);                                          \
        (vec)->count = (vec)->capacity = (new_count);                                                                  \
        free((vec)->items);                                                                                            \
        (vec)->items = copy;                                                                                           \
    } while (0)

static void forget_facts(Model *draft) {
    table_clear(&draft->facts);
    keyset_release(draft->stale);
    draft->stale = NULL;
}

static bool may_be_called(const Model *model, const Graph *function) {
    return function->name && (!name_size(function->domain) || table_get(&model->callers, name_index(function->name)));
}

void graph_redefined(Model *draft, GraphId graph) {
    if (graph == draft->main || !draft->facts.root) return;
    const Graph *record = model_graph(draft, graph);
    const Node *owner = model_node(draft, record->owner);
    for (size_t port = 0; owner && port < owner->output_count; port++) value_redefined(draft, owner->outputs[port]);
    if (record->parent) graph_redefined(draft, record->parent);
    if (record->role == GRAPH_FUNCTION && may_be_called(draft, record)) forget_facts(draft);
}

GraphId edit_add_graph(Model *draft, GraphId parent, Name name) {
    Graph graph = {1, ++draft->lineage->last_graph, parent ? GRAPH_SUB : GRAPH_FUNCTION, parent, .name = name};
    table_set(&draft->graphs, graph.id, mem_copy(&graph, sizeof graph));
    if (!parent) index_add(&draft->function_names, name_index(name), graph.id);
    return graph.id;
}

void edit_remove_graph(Model *draft, GraphId graph) {
    edit_set_outputs(draft, graph, NULL, 0);
    edit_set_inputs(draft, graph, NULL, 0);
    for (uint64_t key; (key = keyset_last(table_get(&draft->members, graph)));) edit_remove_node(draft, (NodeId)key);
    for (uint64_t id; (id = keyset_last(table_get(&draft->locals, graph)));) edit_remove_value(draft, (ValueId)id);
    const Graph *record = model_graph(draft, graph);
    if (record->role == GRAPH_FUNCTION) index_remove(&draft->function_names, name_index(record->name), graph);
    table_set(&draft->graphs, graph, NULL);
}

void edit_describe_graph(Model *draft, GraphId graph, const Graph *spec) {
    Graph wanted = *spec;
    graph_redefined(draft, graph);
    Graph *record = writable_graph(draft, graph);
    if (record->role == GRAPH_FUNCTION) {
        index_remove(&draft->function_names, name_index(record->name), graph);
        index_add(&draft->function_names, name_index(wanted.name), graph);
    }
    record->name = wanted.name;
    record->notes = wanted.notes;
    record->domain = wanted.domain;
    record->overload = wanted.overload;
    attrs_retain(wanted.parameters.items, wanted.parameters.count);
    attrs_release(record->parameters.items, record->parameters.count);
    REPLACE_ITEMS(&record->parameters, wanted.parameters.items, wanted.parameters.count);
    graph_redefined(draft, graph);
}

static void mark_inputs(Model *draft, const Graph *graph, bool is_input) {
    for (size_t i = graph->inputs.count; i-- > 0;) {
        if (!graph->inputs.items[i].value) continue;
        Value *value = writable_value(draft, graph->inputs.items[i].value);
        value->is_input = is_input;
        value->input_place = is_input ? (uint32_t)i : 0;
        value_redefined(draft, value->id);
    }
}

void edit_set_inputs(Model *draft, GraphId graph, const Port *ports, size_t count) {
    Graph *record = writable_graph(draft, graph);
    mark_inputs(draft, record, false);
    REPLACE_ITEMS(&record->inputs, ports, count);
    mark_inputs(draft, record, true);
    graph_redefined(draft, graph);
}

static void link_outputs(Model *draft, const Graph *graph, void (*change)(Model *, ValueId, uint64_t)) {
    for (uint32_t i = 0; i < graph->outputs.count; i++)
        change(draft, graph->outputs.items[i].value, key_of(OUTPUT_USE | graph->id, i));
}

void edit_set_outputs(Model *draft, GraphId graph, const Port *ports, size_t count) {
    Graph *record = writable_graph(draft, graph);
    link_outputs(draft, record, remove_use);
    REPLACE_ITEMS(&record->outputs, ports, count);
    link_outputs(draft, record, add_use);
    graph_redefined(draft, graph);
}

void edit_set_opsets(Model *draft, GraphId root, const Opset *opsets, size_t count) {
    Graph *record = writable_graph(draft, root);
    REPLACE_ITEMS(&record->opsets, opsets, count);
    if (root == draft->main || graph_node_count(draft, root)) forget_facts(draft);
}

void edit_set_opset(Model *draft, GraphId graph, Name domain, int64_t version) {
    if (graph_opset(draft, graph, domain) == version) return;
    Graph *root = writable_graph(draft, graph_root(draft, graph)->id);
    bool imported = false;
    for (size_t i = 0; i < root->opsets.count; i++) {
        if (root->opsets.items[i].domain != domain) continue;
        root->opsets.items[i].version = version;
        imported = true;
    }
    if (!imported) vec_push(&root->opsets, ((Opset){domain, version}));
    if (root->id == draft->main || graph_node_count(draft, root->id)) forget_facts(draft);
}

void edit_set_header(Model *draft, ModelHeader header) {
    /* The IR version decides whether an input's default is a constant. */
    if (header.ir_version != draft->header.ir_version) forget_facts(draft);
    draft->header = header;
}
