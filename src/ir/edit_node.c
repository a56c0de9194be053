/* Edits of nodes. */
#include <string.h>

#include "ir/records.h"

void edit_because(Model *draft, Name rule, const NodeId *sources, size_t source_count) {
    static Arena origins;
    Origin *origin = arena_alloc(&origins, sizeof *origin + source_count * sizeof *sources);
    *origin = (Origin){rule, (const NodeId *)(origin + 1), (uint32_t)source_count, ++draft->lineage->last_application};
    if (source_count) memcpy(origin + 1, sources, source_count * sizeof *sources);
    draft->origin = origin;
}

static uint32_t name_key(Name name) {
    return name_size(name) ? name_index(name) : 0;
}

static void index_node(Model *draft, const Node *node, void (*change)(Table *, uint32_t, uint64_t)) {
    change(&draft->node_names, name_key(node->name), node->id);
    if (node->domain[0]) change(&draft->callers, name_index(node->op), node->id);
}

static void set_producer(Model *draft, ValueId value, NodeId node, uint32_t port) {
    if (!value) return;
    Value *record = writable_value(draft, value);
    record->producer = node;
    record->port = port;
    value_redefined(draft, value);
}

static void set_owner_of_subgraphs(Model *draft, const Node *node, NodeId owner) {
    for (const Attr *attr = node->attrs; attr < node->attrs + node->attr_count; attr++)
        for (size_t i = 0; attr_holds_graphs(attr) && i < attr->count; i++) {
            Graph *graph = writable_graph(draft, attr->graphs[i]);
            graph->owner = owner;
            graph->parent = node->graph;
        }
}

static void link_node(Model *draft, const Node *node) {
    for (uint32_t port = 0; port < node->input_count; port++)
        add_use(draft, node->inputs[port], key_of(node->id, port));
    for (uint32_t port = 0; port < node->output_count; port++) set_producer(draft, node->outputs[port], node->id, port);
    set_owner_of_subgraphs(draft, node, node->id);
    index_node(draft, node, index_add);
    graph_redefined(draft, node->graph);
}

static void unlink_node(Model *draft, const Node *node) {
    for (uint32_t port = 0; port < node->input_count; port++)
        remove_use(draft, node->inputs[port], key_of(node->id, port));
    for (uint32_t port = 0; port < node->output_count; port++) set_producer(draft, node->outputs[port], 0, 0);
    set_owner_of_subgraphs(draft, node, 0);
    index_node(draft, node, index_remove);
    graph_redefined(draft, node->graph);
}

/* Removes the subgraphs and unused outputs of an unlinked record that nothing has taken up since. */
static void remove_orphans(Model *draft, const Node *node) {
    for (const Attr *attr = node->attrs; attr < node->attrs + node->attr_count; attr++)
        for (size_t i = 0; attr_holds_graphs(attr) && i < attr->count; i++) {
            const Graph *graph = model_graph(draft, attr->graphs[i]);
            if (graph && !graph->owner) edit_remove_graph(draft, graph->id);
        }
    for (size_t port = 0; port < node->output_count; port++) {
        const Value *value = model_value(draft, node->outputs[port]);
        if (value && !value->producer && !value->uses && !value->is_input) edit_remove_value(draft, value->id);
    }
}

NodeId edit_add_node(Model *draft, const Node *spec) {
    Node *node = node_record(spec);
    node->id = ++draft->lineage->last_node;
    node->origin = draft->origin;
    if (!node->place) node->place = (uint32_t)(keyset_last(table_get(&draft->members, node->graph)) >> 32) + 1;
    table_set(&draft->nodes, node->id, node);
    index_add(&draft->members, node->graph, member_key(node));
    draft->node_count++;
    link_node(draft, node);
    return node->id;
}

void edit_change_node(Model *draft, NodeId node, const Node *spec) {
    const Node *old = model_node(draft, node);
    Node *changed = node_record(spec);
    changed->id = node;
    changed->graph = old->graph;
    changed->place = old->place;
    changed->origin = draft->origin ? draft->origin : old->origin;
    unlink_node(draft, old);
    link_node(draft, changed);
    remove_orphans(draft, old);
    table_set(&draft->nodes, node, changed);
}

void edit_remove_node(Model *draft, NodeId node) {
    const Node *old = model_node(draft, node);
    unlink_node(draft, old);
    remove_orphans(draft, old);
    index_remove(&draft->members, old->graph, member_key(old));
    draft->node_count--;
    table_set(&draft->nodes, node, NULL);
}

/* Files refer to values by name, so an inner value of the same name would hide the outer one that is now read. */
static void rename_what_hides(Model *draft, ValueId value, GraphId reader) {
    GraphId home = model_value(draft, value)->graph;
    Name name = model_value(draft, value)->name;
    if (home == reader) return;
    EACH_KEY (id, model_values_named(draft, name)) {
        GraphId graph = model_value(draft, (ValueId)id)->graph;
        if (graph != home && graph_encloses(draft, graph, reader) && graph_encloses(draft, home, graph))
            edit_rename_value(draft, (ValueId)id, fresh_value_name(draft, name));
    }
}

void rewire_input(Model *draft, NodeId node, uint32_t port, ValueId value) {
    Node *record = writable_node(draft, node);
    remove_use(draft, record->inputs[port], key_of(node, port));
    add_use(draft, value, key_of(node, port));
    record->inputs[port] = value;
    for (size_t i = 0; i < record->output_count; i++) value_redefined(draft, record->outputs[i]);
    graph_redefined(draft, record->graph);
    if (value) rename_what_hides(draft, value, record->graph);
}

void edit_set_input(Model *draft, NodeId node, uint32_t port, ValueId value) {
    Node spec = *model_node(draft, node);
    if (port >= spec.input_count) {
        ValueId *inputs = NEW_ARRAY(ValueId, port + 1);
        for (size_t i = 0; i < spec.input_count; i++) inputs[i] = spec.inputs[i];
        spec.inputs = inputs;
        spec.input_count = port + 1;
        edit_change_node(draft, node, &spec);
        free(inputs);
    }
    rewire_input(draft, node, port, value);
    if (draft->origin) writable_node(draft, node)->origin = draft->origin;
}

/* With a NULL `attr`, removes the one of that name. */
static void put_attr(Model *draft, NodeId node, Name name, const Attr *attr) {
    Node spec = *model_node(draft, node);
    Attr *attrs = NEW_ARRAY(Attr, spec.attr_count + 1);
    uint32_t count = 0;
    for (size_t i = 0; i < spec.attr_count; i++) {
        if (spec.attrs[i].name != name) {
            attrs[count++] = spec.attrs[i];
        } else if (attr) {
            attrs[count++] = *attr;
            attr = NULL;
        }
    }
    if (attr) attrs[count++] = *attr;
    spec.attrs = attrs;
    spec.attr_count = count;
    edit_change_node(draft, node, &spec);
    free(attrs);
}

void edit_set_attr(Model *draft, NodeId node, Attr attr) {
    put_attr(draft, node, attr.name, &attr);
}

void edit_remove_attr(Model *draft, NodeId node, Name name) {
    if (node_attr(model_node(draft, node), name)) put_attr(draft, node, name, NULL);
}
