#include "ir/difference.h"

#include <math.h>

#include "base/interrupt.h"

typedef struct {
    const Model *before, *after;
    const ModelPair *pair;
    Difference found;
} Comparison;

NodeId partner_node(const ModelPair *pair, Side side, NodeId node) {
    if (pair->pairing) return pair->pairing->nodes[side][node];
    return model_node(pair->models[!side], node) ? node : 0;
}

ValueId partner_value(const ModelPair *pair, Side side, ValueId value) {
    if (pair->pairing) return pair->pairing->values[side][value];
    return model_value(pair->models[!side], value) ? value : 0;
}

GraphId partner_graph(const ModelPair *pair, Side side, GraphId graph) {
    if (pair->pairing) return pair->pairing->graphs[side][graph];
    return model_graph(pair->models[!side], graph) ? graph : 0;
}

static bool same_name(Name a, Name b) {
    return a == b || (!name_size(a) && !name_size(b));
}

bool reads_same(const ModelPair *pair, ValueId before, ValueId after) {
    if (!before || !after) return before == after;
    if (partner_value(pair, SIDE_BEFORE, before) == after) return true;
    const Weight *a = value_weight(pair->models[SIDE_BEFORE], before),
                 *b = value_weight(pair->models[SIDE_AFTER], after);
    return a && b && weight_identical(a, b);
}

bool attrs_correspond(const ModelPair *pair, const Attr *a, const Attr *b) {
    if (!b || a->kind != b->kind || a->count != b->count || a->reference != b->reference) return false;
    if (!attr_holds_graphs(a)) return attr_same_value(a, b);
    for (uint32_t i = 0; i < a->count; i++)
        if (partner_graph(pair, SIDE_BEFORE, a->graphs[i]) != b->graphs[i]) return false;
    return true;
}

static bool same_attrs(const ModelPair *pair, const Attr *a, size_t a_count, const Attr *b, size_t b_count) {
    for (size_t i = 0; i < a_count && a_count == b_count; i++) {
        const Attr *other = b[i].name == a[i].name ? &b[i] : attrs_find(b, b_count, name_or_empty(a[i].name));
        if (!attrs_correspond(pair, &a[i], other)) return false;
    }
    return a_count == b_count;
}

static bool same_node(const ModelPair *pair, const Node *a, const Node *b) {
    if (a->op != b->op || a->domain != b->domain || !same_name(a->overload, b->overload)) return false;
    if (a->output_count != b->output_count || partner_graph(pair, SIDE_BEFORE, a->graph) != b->graph) return false;
    for (size_t port = 0; port < MAX(a->input_count, b->input_count); port++)
        if (!reads_same(pair, node_input(a, port), node_input(b, port))) return false;
    for (size_t port = 0; port < a->output_count; port++) {
        ValueId old = a->outputs[port], now = b->outputs[port];
        if (old ? !now || partner_value(pair, SIDE_BEFORE, old) != now : now) return false;
    }
    return same_attrs(pair, a->attrs, a->attr_count, b->attrs, b->attr_count);
}

/* ---- Versions ---- */

static void visit_value(void *context, uint32_t id) {
    Comparison *comparison = context;
    const Value *a = model_value(comparison->before, id), *b = model_value(comparison->after, id);
    if (a && !b && a->weight) vec_push(&comparison->found.weights_removed, id);
    if (b && !a && b->weight) vec_push(&comparison->found.weights_added, id);
}

static void visit_node(void *context, uint32_t id) {
    Comparison *comparison = context;
    const Node *a = model_node(comparison->before, id), *b = model_node(comparison->after, id);
    if (a && b && !same_name(a->name, b->name)) vec_push(&comparison->found.renamed_nodes, id);
}

static void drop_unchanged(const ModelPair *pair, Changes *changes) {
    size_t kept = 0;
    for (size_t i = 0; i < changes->changed.count; i++) {
        NodeId id = changes->changed.items[i];
        if (!same_node(pair, model_node(pair->models[SIDE_BEFORE], id), model_node(pair->models[SIDE_AFTER], id)))
            changes->changed.items[kept++] = id;
    }
    changes->other |= kept < changes->changed.count;
    changes->changed.count = kept;
}

static Difference difference_of_versions(const ModelPair *pair) {
    const Model *before = pair->models[SIDE_BEFORE], *after = pair->models[SIDE_AFTER];
    Comparison comparison = {before, after, pair, {model_changes(before, after)}};
    drop_unchanged(pair, &comparison.found.changes);
    table_compare(&before->values, &after->values, visit_value, &comparison);
    table_compare(&before->nodes, &after->nodes, visit_node, &comparison);
    Ids *graphs = &comparison.found.changes.graphs;
    size_t kept = 0;
    for (size_t i = 0; i < graphs->count; i++) {
        if (model_graph(after, graphs->items[i]))
            graphs->items[kept++] = graphs->items[i];
        else
            vec_push(&comparison.found.graphs_removed, graphs->items[i]);
    }
    graphs->count = kept;
    return comparison.found;
}

/* ---- Paired models ---- */

static bool stands_for(const uint32_t *later_of, uint32_t before, uint32_t after) {
    return before ? after && later_of[before] == after : !after;
}

static void compare_nodes(Comparison *comparison) {
    Difference *found = &comparison->found;
    EACH_NODE (id, comparison->before) {
        if (!comparison->pair->pairing->nodes[SIDE_BEFORE][id]) vec_push(&found->changes.removed, id);
    }
    EACH_NODE (id, comparison->after) {
        const Node *b = model_node(comparison->after, id);
        const Node *a = model_node(comparison->before, comparison->pair->pairing->nodes[SIDE_AFTER][id]);
        if (!a)
            vec_push(&found->changes.added, id);
        else if (!same_node(comparison->pair, a, b))
            vec_push(&found->changes.changed, id);
        if (a && !same_name(a->name, b->name)) vec_push(&found->renamed_nodes, id);
        found->changes.other |= a && a->notes != b->notes;
    }
}

static bool same_weight(const Weight *a, const Weight *b) {
    return a && b ? weight_identical(a, b) : a == b;
}

static void compare_values(Comparison *comparison) {
    Difference *found = &comparison->found;
    EACH_VALUE (id, comparison->before) {
        if (model_value(comparison->before, id)->weight && !comparison->pair->pairing->values[SIDE_BEFORE][id])
            vec_push(&found->weights_removed, id);
    }
    EACH_VALUE (id, comparison->after) {
        if (interrupted()) return;
        const Value *b = model_value(comparison->after, id);
        const Value *a = model_value(comparison->before, comparison->pair->pairing->values[SIDE_AFTER][id]);
        if (!a && b->weight) vec_push(&found->weights_added, id);
        if (!a) continue;
        if (!same_weight(a->weight, b->weight)) vec_push(&found->changes.weights, id);
        if (a->name != b->name) vec_push(&found->changes.renamed, id);
        found->changes.other |= a->info_type != b->info_type;
    }
}

static bool same_ports(const Comparison *comparison, const Port *a, const Port *b, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (a[i].type != b[i].type ||
            !stands_for(comparison->pair->pairing->values[SIDE_BEFORE], a[i].value, b[i].value))
            return false;
    }
    return true;
}

static bool same_graph(const Comparison *comparison, const Graph *a, const Graph *b) {
    if (a->inputs.count != b->inputs.count || a->outputs.count != b->outputs.count) return false;
    if (a->opsets.count != b->opsets.count) return false;
    for (size_t i = 0; i < a->opsets.count; i++)
        if (graph_opset(comparison->after, b->id, a->opsets.items[i].domain) != a->opsets.items[i].version)
            return false;
    return same_ports(comparison, a->inputs.items, b->inputs.items, a->inputs.count) &&
           same_ports(comparison, a->outputs.items, b->outputs.items, a->outputs.count) &&
           same_attrs(comparison->pair, a->parameters.items, a->parameters.count, b->parameters.items,
                      b->parameters.count);
}

static bool is_reordered(const Comparison *comparison, GraphId before, GraphId after) {
    Ids a = graph_nodes(comparison->before, before), b = graph_nodes(comparison->after, after);
    bool reordered = false;
    for (size_t i = 0, k = 0; i < a.count && k < b.count && !reordered;) {
        NodeId later = comparison->pair->pairing->nodes[SIDE_BEFORE][a.items[i]];
        if (!later)
            i++;
        else if (!comparison->pair->pairing->nodes[SIDE_AFTER][b.items[k]])
            k++;
        else
            reordered = later != b.items[k], i++, k++;
    }
    vec_free(&a);
    vec_free(&b);
    return reordered;
}

static void compare_graphs(Comparison *comparison) {
    Difference *found = &comparison->found;
    EACH_GRAPH (id, comparison->before) {
        if (!comparison->pair->pairing->graphs[SIDE_BEFORE][id]) vec_push(&found->graphs_removed, id);
    }
    EACH_GRAPH (id, comparison->after) {
        const Graph *b = model_graph(comparison->after, id);
        const Graph *a = model_graph(comparison->before, comparison->pair->pairing->graphs[SIDE_AFTER][id]);
        if (!a || !same_graph(comparison, a, b)) vec_push(&found->changes.graphs, id);
        found->reordered = found->reordered || (a && is_reordered(comparison, a->id, id));
        found->changes.other |= a && (a->notes != b->notes || !same_name(a->name, b->name));
    }
}

Difference difference_of(const ModelPair *pair) {
    if (!pair->pairing) return difference_of_versions(pair);
    Comparison comparison = {pair->models[SIDE_BEFORE], pair->models[SIDE_AFTER], pair};
    compare_nodes(&comparison);
    compare_values(&comparison);
    compare_graphs(&comparison);
    return comparison.found;
}

void difference_free(Difference *difference) {
    changes_free(&difference->changes);
    vec_free(&difference->graphs_removed);
    vec_free(&difference->weights_removed);
    vec_free(&difference->weights_added);
    vec_free(&difference->renamed_nodes);
}

/* ---- Weights ---- */

static void load_run(const Tensor *tensor, size_t start, double *reals, size_t count) {
    dtype_load_reals(tensor->dtype, (const char *)tensor->data + start * dtype_size(tensor->dtype), reals, count);
}

static WeightChange measure_tensors(const Tensor *before, const Tensor *after) {
    enum { RUN = 1024 };
    double a[RUN], b[RUN], change_squared = 0, size_squared = 0;
    WeightChange change = {0};
    for (size_t start = 0; start < before->count && !interrupted(); start += RUN) {
        size_t count = MIN(RUN, before->count - start);
        load_run(before, start, a, count);
        load_run(after, start, b, count);
        for (size_t i = 0; i < count; i++) {
            size_squared += isfinite(a[i]) ? a[i] * a[i] : 0;
            if (a[i] == b[i] || (isnan(a[i]) && isnan(b[i]))) continue;
            double gap = isfinite(a[i]) && isfinite(b[i]) ? fabs(a[i] - b[i]) : INFINITY;
            change.differing++;
            change.largest = MAX(change.largest, gap);
            change_squared += gap * gap;
        }
    }
    change.relative = change.differing ? sqrt(change_squared) / sqrt(size_squared) : 0;
    return change;
}

bool measure_weight_change(const Weight *before, const Weight *after, WeightChange *change, Error *error) {
    Tensor *a = weight_view(before, error), *b = a ? weight_view(after, error) : NULL;
    bool ok = b && (tensor_same_shape(a, b) || fail(error, "the two weights differ in shape"));
    if (ok) *change = measure_tensors(a, b);
    tensor_release(a);
    tensor_release(b);
    return ok && keep_going(error);
}
