/* Looking things up in a version. */
#include <string.h>

#include "ir/records.h"

const Node *model_node(const Model *model, NodeId id) {
    return table_get(&model->nodes, id);
}

const Value *model_value(const Model *model, ValueId id) {
    return table_get(&model->values, id);
}

const Graph *model_graph(const Model *model, GraphId id) {
    return table_get(&model->graphs, id);
}

const KeySet *model_values_named(const Model *model, Name name) {
    return table_get(&model->value_names, name_index(name));
}

const KeySet *model_nodes_named(const Model *model, Name name) {
    return table_get(&model->node_names, name_index(name));
}

ValueId model_find_value(const Model *model, Name name) {
    const KeySet *named = model_values_named(model, name);
    EACH_KEY (id, named)
        if (model_value(model, (ValueId)id)->graph == model->main) return (ValueId)id;
    return (ValueId)keyset_next(named, 0);
}

NodeId model_find_node(const Model *model, Name name) {
    const KeySet *named = model_nodes_named(model, name);
    EACH_KEY (id, named)
        if (model_node(model, (NodeId)id)->graph == model->main) return (NodeId)id;
    return (NodeId)keyset_next(named, 0);
}

size_t graph_node_count(const Model *model, GraphId graph) {
    return keyset_count(table_get(&model->members, graph));
}

const Graph *graph_root(const Model *model, GraphId graph) {
    const Graph *root = model_graph(model, graph);
    while (root->parent) root = model_graph(model, root->parent);
    return root;
}

bool graph_encloses(const Model *model, GraphId outer, GraphId inner) {
    while (inner && inner != outer) inner = model_graph(model, inner)->parent;
    return inner != 0;
}

int64_t graph_opset(const Model *model, GraphId graph, Name domain) {
    const Graph *root = graph_root(model, graph);
    /* Of two imports of one domain, onnx's checker and onnxruntime go by the later. */
    for (size_t i = root->opsets.count; i-- > 0;)
        if (root->opsets.items[i].domain == domain) return root->opsets.items[i].version;
    return 0;
}

const Attr *node_attr(const Node *node, const char *name) {
    return attrs_find(node->attrs, node->attr_count, name);
}

bool node_is(const Node *node, const char *op) {
    return node && node->op && node->op[0] == op[0] && !node->domain[0] && strcmp(node->op, op) == 0;
}

bool node_has_subgraphs(const Node *node) {
    for (size_t i = 0; i < node->attr_count; i++)
        if (attr_holds_graphs(&node->attrs[i]) && node->attrs[i].count) return true;
    return false;
}

static bool same_or_both_empty(Name a, Name b) {
    return a == b || (!name_size(a) && !name_size(b));
}

GraphId node_callee(const Model *model, const Node *node) {
    const KeySet *named = table_get(&model->function_names, name_index(node->op));
    if (!named) return 0;
    EACH_KEY (id, named) {
        const Graph *function = model_graph(model, (GraphId)id);
        if (same_or_both_empty(function->domain, node->domain) &&
            same_or_both_empty(function->overload, node->overload))
            return function->id;
    }
    return 0;
}

Ids function_calls(const Model *model, const Graph *function) {
    Ids calls = {0};
    if (name_size(function->domain)) {
        EACH_KEY (id, (const KeySet *)table_get(&model->callers, name_index(function->name)))
            if (node_callee(model, model_node(model, (NodeId)id)) == function->id) vec_push(&calls, (NodeId)id);
        return calls;
    }
    EACH_NODE (id, model)
        if (node_callee(model, model_node(model, id)) == function->id) vec_push(&calls, id);
    return calls;
}

NodeId node_ancestor_in(const Model *model, NodeId node, GraphId graph) {
    while (node && model_node(model, node)->graph != graph)
        node = model_graph(model, model_node(model, node)->graph)->owner;
    return node;
}

static Phrase name_node(const Model *model, const Node *node) {
    const char *op = name_or_empty(node->op), *dot = node->domain[0] ? "." : "";
    if (name_size(node->name)) return phrase("%s%s%s \"%s\"", node->domain, dot, op, node->name);
    for (size_t port = 0; port < node->output_count; port++) {
        const Value *output = model_value(model, node->outputs[port]);
        if (output) return phrase("%s%s%s -> \"%s\"", node->domain, dot, op, name_or_empty(output->name));
    }
    return phrase("%s%s%s", node->domain, dot, op);
}

Phrase node_text(const Model *model, const Node *node) {
    Phrase text;
    copy_on_one_line(text.text, sizeof text.text, name_node(model, node).text);
    return text;
}

Use value_next_use(const Model *model, ValueId value, uint64_t key) {
    const Value *record = model_value(model, value);
    key = record ? keyset_next(record->uses, key) : 0;
    uint32_t user = (uint32_t)(key >> 32);
    if (user & OUTPUT_USE) return (Use){.graph = user & ~OUTPUT_USE, .port = (uint32_t)key, .key = key};
    return (Use){.node = user, .port = (uint32_t)key, .key = key};
}

size_t value_use_count(const Value *value) {
    return keyset_count(value->uses);
}

ValueId node_unread_result(const Model *model, const Node *node) {
    ValueId first = 0;
    for (size_t port = node->output_count; port-- > 0;) {
        if (!node->outputs[port]) continue;
        if (value_use_count(model_value(model, node->outputs[port]))) return 0;
        first = node->outputs[port];
    }
    return first && !value_is_constant(model, first) ? first : 0;
}

bool value_is_output(const Value *value) {
    return keyset_last(value->uses) >= key_of(OUTPUT_USE, 0);
}

const Port *value_input_port(const Model *model, const Value *value) {
    return value->is_input ? &model_graph(model, value->graph)->inputs.items[value->input_place] : NULL;
}

const Port *value_output_port(const Model *model, const Value *value) {
    Use use = value_next_use(model, value->id, key_of(OUTPUT_USE, 0));
    return use.key ? &model_graph(model, use.graph)->outputs.items[use.port] : NULL;
}
