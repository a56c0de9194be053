#include "scene/skeleton.h"

#include <string.h>

#include "base/interrupt.h"
#include "infer/infer.h"
#include "ir/fingerprint.h"
#include "ops/schema.h"

typedef struct {
    const Model *model;
    Map listed;  /* node to its item, or to 0 until it has one */
    Map sources; /* value to its item */
    Map counted; /* constants whose bytes some item has */
    Skeleton skeleton;
} Builder;

/* ---- Scopes ---- */

/* PyTorch's exporter writes "['', 'model', 'model.encoder', 'linear_3']": each module by its whole path, then the node.
 */
static Name scope_from_metadata(Name list) {
    Text scope = {0};
    const char *outer = "", *start = strchr(list, '\''), *end;
    size_t outer_size = 0;
    while (start && (end = strchr(++start, '\'')) && strchr(end + 1, '\'')) {
        size_t size = (size_t)(end - start);
        bool extends = outer_size && size > outer_size && !memcmp(start, outer, outer_size) && start[outer_size] == '.';
        size_t skipped = extends ? outer_size + 1 : 0;
        /* An index alone says little, so "features.4" stays whole. */
        while (skipped && strspn(start + skipped, "0123456789.") >= size - skipped) {
            do skipped--;
            while (skipped && start[skipped - 1] != '.');
        }
        if (size && scope.size) text_add(&scope, "/");
        text_add_bytes(&scope, start + skipped, size - skipped);
        outer = start;
        outer_size = size;
        start = strchr(end + 1, '\'');
    }
    Name name = name_of(text_string(&scope));
    text_free(&scope);
    return name;
}

static Name scope_from_name(Name name) {
    const char *last = name ? strrchr(name, '/') : NULL;
    if (!last) return NULL;
    const char *first = name + (name[0] == '/' && last > name);
    return name_of_bytes(first, (size_t)(last - first));
}

static Name node_scope(const Model *model, const Node *node) {
    for (size_t i = 0; node->notes && i < node->notes->property_count; i++) {
        const Property *property = &node->notes->properties[i];
        if (property->key == NAME("pkg.torch.onnx.name_scopes") && property->value)
            return scope_from_metadata(property->value);
    }
    Name scope = scope_from_name(node->name);
    const Value *output = model_value(model, node_output(node, 0));
    return scope || !output ? scope : scope_from_name(output->name);
}

/* ---- Order ---- */

/* Its inputs, then the outputs of its subgraphs. */
static void list_reads(const Model *model, const Node *node, Ids *values) {
    Ids subgraphs = {0};
    values->count = 0;
    for (uint32_t port = 0; port < node->input_count; port++)
        if (node->inputs[port]) vec_push(values, node->inputs[port]);
    node_subgraph_ids(node, &subgraphs);
    for (size_t i = 0; i < subgraphs.count; i++) {
        const Graph *graph = model_graph(model, subgraphs.items[i]);
        for (size_t port = 0; port < graph->outputs.count; port++)
            if (graph->outputs.items[port].value) vec_push(values, graph->outputs.items[port].value);
    }
    vec_free(&subgraphs);
}

/* Keeps the given order as far as it can, moving each node's producers ahead of it. */
static Ids producers_first(const Builder *builder, const NodeId *nodes, size_t count) {
    enum { OPENED = 1, DONE };
    Ids order = {0}, stack = {0}, reads = {0};
    Map state = {0};
    for (size_t i = count; i-- > 0;) vec_push(&stack, nodes[i]);
    while (stack.count) {
        NodeId id = vec_last(&stack);
        uint64_t was = map_get(&state, id);
        map_put(&state, id, was ? DONE : OPENED);
        if (was == OPENED) vec_push(&order, id);
        if (was) {
            stack.count--;
            continue;
        }
        list_reads(builder->model, model_node(builder->model, id), &reads);
        for (size_t i = reads.count; i-- > 0;) {
            NodeId producer = model_value(builder->model, reads.items[i])->producer;
            if (producer && map_has(&builder->listed, producer) && !map_has(&state, producer))
                vec_push(&stack, producer);
        }
    }
    vec_free(&stack);
    vec_free(&reads);
    map_free(&state);
    return order;
}

/* ---- Items ---- */

static uint32_t add_item(Builder *builder, Item item) {
    vec_push(&builder->skeleton.items, item);
    return (uint32_t)builder->skeleton.items.count;
}

static bool is_listed(const Builder *builder, NodeId node) {
    return node && map_has(&builder->listed, node);
}

static void add_sources(Builder *builder, const Ids *reads) {
    for (size_t i = 0; i < reads->count; i++) {
        const Value *value = model_value(builder->model, reads->items[i]);
        if (is_listed(builder, value->producer) || value->weight || value_is_constant(builder->model, value->id))
            continue;
        if (!map_has(&builder->sources, value->id))
            map_put(&builder->sources, value->id, add_item(builder, (Item){ITEM_SOURCE, value->id, value->graph}));
    }
}

/* 0 for a weight, and for a producer that a cycle has put later. */
static uint32_t item_giving(const Builder *builder, const Value *value) {
    bool listed = is_listed(builder, value->producer);
    return (uint32_t)(listed ? map_get(&builder->listed, value->producer) : map_get(&builder->sources, value->id));
}

static bool stays_small(const Model *model, const Node *node) {
    if (!node_output(node, 0)) return false;
    Size count = type_element_count(infer_type(model, node->outputs[0]));
    if (size_is_const(count)) return count <= MAX_FOLLOWED_ELEMENTS;
    /* A shape or a count may make the result large, but a slice's step along its axes cannot. */
    bool sized = node_input_in_role(model, node, PORT_SHAPE) || node_input_in_role(model, node, PORT_COUNT);
    return !sized || node_input_in_role(model, node, PORT_AXES);
}

static bool is_whole_number_type(DType dtype) {
    return dtype == DT_UNDEFINED || dtype == DT_BOOL || dtype_is_integer(dtype);
}

/* Sizes make a scalar or a vector; a matrix that is only shaped like its input is data. */
static bool stays_flat(const Model *model, const Node *node) {
    return !node_output(node, 0) || infer_type(model, node->outputs[0])->rank <= 1;
}

static ItemRole role_of(const Builder *builder, const Node *node, size_t first_read) {
    const Model *model = builder->model;
    if (node_has_subgraphs(node) || node_has_trait(model, node, OP_RANDOM)) return ITEM_NODE;
    if (node_has_trait(model, node, OP_SHAPE_ONLY) && stays_flat(model, node)) return ITEM_SHAPE;
    bool reads_shapes = false;
    for (size_t i = first_read; i < builder->skeleton.reads.count; i++) {
        ItemRead read = builder->skeleton.reads.items[i];
        ItemRole role = builder->skeleton.items.items[read.item - 1].role;
        if (role == ITEM_SOURCE && infer_elements(model, read.value)) role = ITEM_SHAPE;
        if (role != ITEM_SHAPE && role != ITEM_CONSTANT) return ITEM_NODE;
        reads_shapes |= role == ITEM_SHAPE;
    }
    if (!reads_shapes) return node->input_count || node_is(node, "Constant") ? ITEM_CONSTANT : ITEM_NODE;
    if (!stays_small(model, node)) return ITEM_NODE;
    const Type *type = infer_type(model, node->outputs[0]);
    return type->rank <= 1 || is_whole_number_type(type->dtype) ? ITEM_SHAPE : ITEM_NODE;
}

static void add_node(Builder *builder, const Node *node, const Ids *reads) {
    const Model *model = builder->model;
    const OpSchema *schema = node_callee(model, node) ? NULL : node_schema(model, node);
    Item item = {.id = node->id, .graph = node->graph, .op = node->op, .first_read = builder->skeleton.reads.count};
    for (size_t i = 0; i < reads->count; i++) {
        const Value *value = model_value(model, reads->items[i]);
        const Weight *weight = stored_weight(model, value->id);
        uint32_t giver = item_giving(builder, value);
        if (giver) vec_push(&builder->skeleton.reads, (ItemRead){giver, value->id});
        if (weight && map_add(&builder->counted, value->id)) item.weight_bytes += weight_bytes(weight);
    }
    item.role = role_of(builder, node, item.first_read);
    item.op_class = schema ? schema->def->op_class : CLASS_OTHER;
    item.scope = node_scope(model, node);
    item.signature = fingerprint_node(model, node, WEIGHTS_BY_TYPE);
    map_put(&builder->listed, node->id, add_item(builder, item));
}

static bool is_wanted_outside(const Builder *builder, ValueId value) {
    EACH_USE (use, builder->model, value) {
        if (!is_listed(builder, use.node ? use.node : model_graph(builder->model, use.graph)->owner)) return true;
    }
    return false;
}

static void add_sinks(Builder *builder, const Node *node) {
    for (uint32_t port = 0; port < node->output_count; port++) {
        ValueId value = node->outputs[port];
        if (!value || !is_wanted_outside(builder, value)) continue;
        add_item(builder, (Item){ITEM_SINK, value, node->graph, .first_read = builder->skeleton.reads.count});
        vec_push(&builder->skeleton.reads, (ItemRead){(uint32_t)map_get(&builder->listed, node->id), value});
    }
}

Skeleton skeleton_of(const Model *model, const NodeId *nodes, size_t count) {
    Builder builder = {model};
    for (size_t i = 0; i < count; i++) map_put(&builder.listed, nodes[i], 0);
    Ids order = producers_first(&builder, nodes, count), reads = {0};
    for (size_t i = 0; i < order.count; i++) {
        list_reads(model, model_node(model, order.items[i]), &reads);
        add_sources(&builder, &reads);
    }
    for (size_t i = 0; i < order.count && !interrupted(); i++) {
        list_reads(model, model_node(model, order.items[i]), &reads);
        add_node(&builder, model_node(model, order.items[i]), &reads);
    }
    for (size_t i = 0; i < order.count && !interrupted(); i++) add_sinks(&builder, model_node(model, order.items[i]));
    vec_free(&order);
    vec_free(&reads);
    map_free(&builder.listed);
    map_free(&builder.sources);
    map_free(&builder.counted);
    return builder.skeleton;
}

void skeleton_free(Skeleton *skeleton) {
    vec_free(&skeleton->items);
    vec_free(&skeleton->reads);
}
