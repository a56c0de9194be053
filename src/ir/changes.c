#include "ir/changes.h"

#include <string.h>

typedef struct {
    const Model *before, *after;
    Changes changes;
} Comparison;

static bool same_bytes(const void *a, size_t a_count, const void *b, size_t b_count, size_t size) {
    return a_count == b_count && (!a_count || memcmp(a, b, a_count * size) == 0);
}

static bool same_attrs(const Attr *a, size_t a_count, const Attr *b, size_t b_count) {
    for (size_t i = 0; i < a_count && a_count == b_count; i++)
        if (a[i].name != b[i].name || !attr_same_value(&a[i], &b[i])) return false;
    return a_count == b_count;
}

static bool same_computation(const Node *a, const Node *b) {
    return a->op == b->op && a->domain == b->domain && a->overload == b->overload &&
           same_bytes(a->inputs, a->input_count, b->inputs, b->input_count, sizeof(ValueId)) &&
           same_bytes(a->outputs, a->output_count, b->outputs, b->output_count, sizeof(ValueId)) &&
           same_attrs(a->attrs, a->attr_count, b->attrs, b->attr_count);
}

static bool same_node_notes(const Node *a, const Node *b) {
    for (size_t i = 0; i < a->attr_count; i++)
        if (a->attrs[i].notes != b->attrs[i].notes) return false;
    return a->name == b->name && a->notes == b->notes;
}

static void compare_node(void *context, NodeId id) {
    Comparison *comparison = context;
    Changes *changes = &comparison->changes;
    const Node *before = model_node(comparison->before, id), *after = model_node(comparison->after, id);
    if (!after)
        vec_push(&changes->removed, id);
    else if (!before)
        vec_push(&changes->added, id);
    else if (!same_computation(before, after))
        vec_push(&changes->changed, id);
    else
        changes->other |= !same_node_notes(before, after);
}

static void compare_value(void *context, ValueId id) {
    Comparison *comparison = context;
    Changes *changes = &comparison->changes;
    const Value *before = model_value(comparison->before, id), *after = model_value(comparison->after, id);
    if (!before || !after) {
        changes->other = true;
        return;
    }
    if (before->weight != after->weight) vec_push(&changes->weights, id);
    if (before->name != after->name) vec_push(&changes->renamed, id);
    changes->other |= before->info_type != after->info_type || before->info_notes != after->info_notes;
}

static bool same_ports(const Port *a, size_t a_count, const Port *b, size_t b_count) {
    for (size_t i = 0; i < a_count && a_count == b_count; i++)
        if (a[i].value != b[i].value || a[i].type != b[i].type || a[i].notes != b[i].notes) return false;
    return a_count == b_count;
}

static bool same_graph(const Graph *a, const Graph *b) {
    return a->name == b->name && a->domain == b->domain && a->overload == b->overload &&
           same_ports(a->inputs.items, a->inputs.count, b->inputs.items, b->inputs.count) &&
           same_ports(a->outputs.items, a->outputs.count, b->outputs.items, b->outputs.count) &&
           same_bytes(a->opsets.items, a->opsets.count, b->opsets.items, b->opsets.count, sizeof(Opset)) &&
           same_attrs(a->parameters.items, a->parameters.count, b->parameters.items, b->parameters.count);
}

static void compare_graph(void *context, GraphId id) {
    Comparison *comparison = context;
    const Graph *before = model_graph(comparison->before, id), *after = model_graph(comparison->after, id);
    if (!before || !after || !same_graph(before, after))
        vec_push(&comparison->changes.graphs, id);
    else
        comparison->changes.other |= before->notes != after->notes;
}

Changes model_changes(const Model *before, const Model *after) {
    Comparison comparison = {before, after};
    table_compare(&before->nodes, &after->nodes, compare_node, &comparison);
    table_compare(&before->values, &after->values, compare_value, &comparison);
    table_compare(&before->graphs, &after->graphs, compare_graph, &comparison);
    comparison.changes.other |= memcmp(&before->header, &after->header, sizeof before->header) != 0;
    return comparison.changes;
}

bool changes_are_empty(const Changes *changes) {
    return !changes->removed.count && !changes->added.count && !changes->changed.count && !changes->weights.count &&
           !changes->renamed.count && !changes->graphs.count && !changes->other;
}

void changes_free(Changes *changes) {
    vec_free(&changes->removed);
    vec_free(&changes->added);
    vec_free(&changes->changed);
    vec_free(&changes->weights);
    vec_free(&changes->renamed);
    vec_free(&changes->graphs);
}
