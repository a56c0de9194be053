#include "ir/copy.h"

ValueId copied_value(const Copier *copier, ValueId value) {
    return map_has(&copier->values, value) ? (ValueId)map_get(&copier->values, value) : value;
}

static Name prefixed(const Copier *copier, Name name) {
    return copier->prefix ? name_format("%s%s", copier->prefix, name_or_empty(name)) : name;
}

static ValueId define_copy(Copier *copier, ValueId id, GraphId into) {
    if (!id) return 0;
    if (map_get(&copier->values, id)) return copied_value(copier, id);
    const Value *source = model_value(copier->from, id);
    ValueId copy = edit_add_value(copier->to, into, fresh_value_name(copier->to, prefixed(copier, source->name)));
    if (source->weight) edit_set_weight(copier->to, copy, source->weight);
    map_put(&copier->values, id, copy);
    return copy;
}

/* What stands for an attribute at the call being inlined; NULL if the caller gives nothing and there is no default. */
static const Attr *resolve(const Copier *copier, const Attr *attr) {
    if (!attr->reference || !copier->call) return attr;
    const Attr *given = node_attr(copier->call, attr->reference);
    if (given) return given;
    given = attrs_find(copier->callee->parameters.items, copier->callee->parameters.count, attr->reference);
    return given && given->kind != ATTR_UNDEFINED ? given : NULL;
}

static Attr copy_attr(Copier *copier, const Attr *attr, Name name, GraphId into) {
    Attr copy = *attr;
    copy.name = name;
    if (!attr_holds_graphs(attr) || !attr->count) return copy;
    GraphId *graphs = NEW_ARRAY(GraphId, attr->count);
    for (size_t i = 0; i < attr->count; i++) graphs[i] = copy_graph(copier, attr->graphs[i], into);
    copy.items = intern(graphs, attr->count * sizeof *graphs);
    free(graphs);
    return copy;
}

NodeId copy_node(Copier *copier, const Node *node, GraphId into) {
    Node spec = *node;
    spec.graph = into;
    spec.place = copier->place;
    spec.inputs = NEW_ARRAY(ValueId, node->input_count + node->output_count);
    spec.outputs = spec.inputs + node->input_count;
    spec.attrs = NEW_ARRAY(Attr, node->attr_count);
    spec.attr_count = 0;
    if (name_size(node->name)) spec.name = fresh_node_name(copier->to, prefixed(copier, node->name));
    for (size_t i = 0; i < node->attr_count; i++) {
        const Attr *attr = resolve(copier, &node->attrs[i]);
        if (attr) spec.attrs[spec.attr_count++] = copy_attr(copier, attr, node->attrs[i].name, into);
    }
    for (size_t i = 0; i < node->input_count; i++) {
        spec.inputs[i] = copied_value(copier, node->inputs[i]);
        /* A dangling input stays dangling, for `check` to report. */
        if (spec.inputs[i] && !model_value(copier->to, spec.inputs[i]))
            spec.inputs[i] = define_copy(copier, node->inputs[i], into);
    }
    for (size_t i = 0; i < node->output_count; i++) spec.outputs[i] = define_copy(copier, node->outputs[i], into);
    NodeId copy = edit_add_node(copier->to, &spec);
    free(spec.inputs);
    free(spec.attrs);
    return copy;
}

static void copy_initializer(Copier *copier, const Value *source, GraphId into) {
    if (model_graph(copier->to, into)->role != GRAPH_FUNCTION || map_get(&copier->values, source->id))
        define_copy(copier, source->id, into);
    else
        map_put(&copier->values, source->id,
                edit_add_constant(copier->to, into, prefixed(copier, source->name), source->weight));
}

void copy_body(Copier *copier, GraphId graph, GraphId into) {
    Ids initializers = graph_initializers(copier->from, graph), nodes = graph_nodes(copier->from, graph);
    for (size_t i = 0; i < initializers.count; i++)
        copy_initializer(copier, model_value(copier->from, initializers.items[i]), into);
    for (size_t i = 0; i < nodes.count; i++) copy_node(copier, model_node(copier->from, nodes.items[i]), into);
    vec_free(&initializers);
    vec_free(&nodes);
}

/* Each copy of a graph gets values of its own, also when the same graph is copied twice. */
static void forget_locals(Copier *copier, GraphId graph) {
    const KeySet *locals = table_get(&copier->from->locals, graph);
    EACH_KEY (id, locals) map_remove(&copier->values, id);
}

static Port *copy_ports(Copier *copier, const Port *ports, size_t count, GraphId source, GraphId copy) {
    Port *copies = mem_copy(ports, count * sizeof *ports);
    for (size_t i = 0; i < count; i++) {
        const Value *value = model_value(copier->from, ports[i].value);
        bool is_local = value && value->graph == source;
        copies[i].value = is_local ? define_copy(copier, value->id, copy) : copied_value(copier, ports[i].value);
    }
    return copies;
}

GraphId copy_graph(Copier *copier, GraphId graph, GraphId parent) {
    const Graph *source = model_graph(copier->from, graph);
    GraphId copy = edit_add_graph(copier->to, parent, source->name);
    uint32_t outer_place = copier->place;
    copier->place = 0;
    forget_locals(copier, graph);
    edit_describe_graph(copier->to, copy, source);
    if (!parent) edit_set_opsets(copier->to, copy, source->opsets.items, source->opsets.count);
    Port *inputs = copy_ports(copier, source->inputs.items, source->inputs.count, graph, copy);
    edit_set_inputs(copier->to, copy, inputs, source->inputs.count);
    copy_body(copier, graph, copy);
    Port *outputs = copy_ports(copier, source->outputs.items, source->outputs.count, graph, copy);
    edit_set_outputs(copier->to, copy, outputs, source->outputs.count);
    free(inputs);
    free(outputs);
    copier->place = outer_place;
    return copy;
}
