/* The lifetime of models and of the records that their versions share. */
#include "ir/records.h"

#include <string.h>

static void *copy_into(char **space, const void *items, size_t size) {
    void *start = *space;
    if (size) memcpy(start, items, size);
    *space += size;
    return start;
}

Node *node_record(const Node *spec) {
    size_t attr_bytes = spec->attr_count * sizeof(Attr);
    size_t input_bytes = spec->input_count * sizeof(ValueId), output_bytes = spec->output_count * sizeof(ValueId);
    Node *node = mem_resize(NULL, 1, sizeof *node + attr_bytes + input_bytes + output_bytes);
    char *space = (char *)(node + 1);
    *node = *spec;
    node->refs = 1;
    node->attrs = copy_into(&space, spec->attrs, attr_bytes);
    node->inputs = copy_into(&space, spec->inputs, input_bytes);
    node->outputs = copy_into(&space, spec->outputs, output_bytes);
    if (!node->domain) node->domain = NAME("");
    attrs_retain(node->attrs, node->attr_count);
    return node;
}

static void destroy_node(void *record) {
    Node *node = record;
    attrs_release(node->attrs, node->attr_count);
    free(node);
}

static void destroy_value(void *record) {
    Value *value = record;
    keyset_release(value->uses);
    weight_release(value->weight);
    free(value);
}

static void destroy_graph(void *record) {
    Graph *graph = record;
    attrs_release(graph->parameters.items, graph->parameters.count);
    vec_free(&graph->inputs);
    vec_free(&graph->outputs);
    vec_free(&graph->opsets);
    vec_free(&graph->parameters);
    free(graph);
}

Node *writable_node(Model *draft, NodeId id) {
    void **slot = table_slot(&draft->nodes, id);
    Node *node = *slot;
    if (node->refs == 1) return node;
    node->refs--;
    return *slot = node_record(node);
}

Value *writable_value(Model *draft, ValueId id) {
    void **slot = table_slot(&draft->values, id);
    Value *value = *slot;
    if (value->refs == 1) return value;
    value->refs--;
    *slot = value = mem_copy(value, sizeof *value);
    value->refs = 1;
    keyset_share(value->uses);
    weight_retain(value->weight);
    return value;
}

Graph *writable_graph(Model *draft, GraphId id) {
    void **slot = table_slot(&draft->graphs, id);
    Graph *shared = *slot;
    if (shared->refs == 1) return shared;
    shared->refs--;
    Graph *graph = *slot = mem_copy(shared, sizeof *shared);
    graph->refs = 1;
    graph->inputs.items = mem_copy(shared->inputs.items, shared->inputs.capacity * sizeof(Port));
    graph->outputs.items = mem_copy(shared->outputs.items, shared->outputs.capacity * sizeof(Port));
    graph->opsets.items = mem_copy(shared->opsets.items, shared->opsets.capacity * sizeof(Opset));
    graph->parameters.items = mem_copy(shared->parameters.items, shared->parameters.capacity * sizeof(Attr));
    attrs_retain(graph->parameters.items, graph->parameters.count);
    return graph;
}

static void index_change(Table *table, uint32_t index, uint64_t key, void (*change)(KeySet **, uint64_t)) {
    if (!index) return;
    void **slot = table_slot(table, index);
    KeySet *set = *slot;
    change(&set, key);
    *slot = set;
}

void index_add(Table *table, uint32_t index, uint64_t key) {
    index_change(table, index, key, keyset_add);
}

void index_remove(Table *table, uint32_t index, uint64_t key) {
    index_change(table, index, key, keyset_remove);
}

static void for_each_table(Model *model, void (*act)(Table *)) {
    Table *tables[] = {&model->nodes,        &model->values,      &model->graphs,     &model->members,
                       &model->initializers, &model->value_names, &model->node_names, &model->function_names,
                       &model->callers,      &model->locals,      &model->facts};
    for (size_t i = 0; i < COUNT_OF(tables); i++) act(tables[i]);
}

static void share_table(Table *table) {
    table_share(table);
}

Model *model_new(void) {
    Model *model = NEW(Model);
    Table sets = {.destroy = keyset_destroy};
    *model = (Model){.refs = 1,
                     .lineage = NEW(Lineage),
                     .nodes.destroy = destroy_node,
                     .values.destroy = destroy_value,
                     .graphs.destroy = destroy_graph};
    model->members = model->initializers = model->locals = model->callers = sets;
    model->value_names = model->node_names = model->function_names = sets;
    model->lineage->refs = 1;
    model->main = edit_add_graph(model, 0, NULL);
    writable_graph(model, model->main)->role = GRAPH_MAIN;
    return model;
}

Model *model_fork(const Model *model) {
    Model *fork = mem_copy(model, sizeof *model);
    fork->refs = 1;
    fork->lineage->refs++;
    keyset_share(fork->stale);
    for_each_table(fork, share_table);
    return fork;
}

void model_restore(Model *draft, const Model *savepoint) {
    Model *other = model_fork(savepoint), discarded = *draft;
    *draft = *other;
    draft->refs = discarded.refs;
    *other = discarded;
    other->refs = 1;
    model_release(other);
}

Model *model_retain(const Model *model) {
    Model *counted = (Model *)model;
    if (counted) counted->refs++;
    return counted;
}

void model_release(const Model *model) {
    Model *counted = (Model *)model;
    if (!counted || --counted->refs) return;
    for_each_table(counted, table_clear);
    keyset_release(counted->stale);
    if (--counted->lineage->refs == 0) free(counted->lineage);
    free(counted);
}
