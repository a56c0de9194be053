#include "rewrite/structure.h"

#include <xxhash.h>

#include "ir/fingerprint.h"
#include "ops/schema.h"

typedef struct {
    const Model *model;
    Map values;
} Hasher;

static uint64_t hash_graph(Hasher *hasher, const Graph *graph, uint64_t depth);

static uint64_t hash_name(uint64_t hash, Name name) {
    return XXH3_64bits_withSeed(name_or_empty(name), name_size(name), hash);
}

static uint64_t hash_type(uint64_t hash, const Type *type) {
    if (!type) return hash;
    Text text = {0};
    type_print(&text, type);
    hash = XXH3_64bits_withSeed(text_string(&text), text.size, hash);
    text_free(&text);
    return hash;
}

static uint64_t hash_value(const Hasher *hasher, ValueId id) {
    if (!id) return 0;
    const Weight *weight = model_value(hasher->model, id)->weight;
    return hash_combine(map_get(&hasher->values, id), weight ? weight_hash(weight) : 0);
}

static uint64_t hash_item(Hasher *hasher, const Attr *attr, uint32_t i, uint64_t depth) {
    if (attr_holds_graphs(attr)) return hash_graph(hasher, model_graph(hasher->model, attr->graphs[i]), depth + 1);
    if (attr_holds_weights(attr)) return weight_hash(attr->weights[i]);
    switch (attr_item_kind(attr->kind)) {
    case ATTR_FLOAT: return XXH3_64bits(&attr->floats[i], sizeof(float));
    case ATTR_INT: return (uint64_t)attr->ints[i];
    case ATTR_STRING: return hash_name(0, attr->strings[i]);
    default: return hash_type(0, attr->types[i]);
    }
}

static uint64_t hash_attr(Hasher *hasher, const Attr *attr, uint64_t depth) {
    uint64_t hash = hash_name(hash_name(attr->kind, attr->name), attr->reference);
    for (uint32_t i = 0; i < attr->count; i++) hash = hash_combine(hash, hash_item(hasher, attr, i, depth));
    return hash;
}

static bool is_default(const OpSchema *schema, const Attr *attr) {
    const Attr *declared = schema && !attr->reference ? schema_attr(schema, attr->name) : NULL;
    return declared && declared->items && attr_same_value(attr, declared);
}

static uint64_t hash_node(Hasher *hasher, const Node *node, uint64_t depth) {
    const OpSchema *schema = node_callee(hasher->model, node) ? NULL : node_schema(hasher->model, node);
    uint64_t hash = hash_name(hash_name(hash_name(node->output_count, node->op), node->domain), node->overload);
    for (const Attr *attr = node->attrs; attr && attr < node->attrs + node->attr_count; attr++)
        if (!attr_is_annotation(attr) && !is_default(schema, attr)) hash += hash_attr(hasher, attr, depth);
    bool commutes = schema && schema->traits & OP_COMMUTATIVE;
    for (uint32_t port = 0; port < node->input_count; port++)
        if (node->inputs[port]) hash += hash_combine(hash_value(hasher, node->inputs[port]), commutes ? 0 : port + 1);
    for (uint32_t port = 0; port < node->output_count; port++)
        if (node->outputs[port]) map_put(&hasher->values, node->outputs[port], hash_combine(hash, port));
    return hash_mix(hash);
}

/* The outputs alone would not tell a value that is shared from one that is computed twice, so every node counts. */
static uint64_t hash_graph(Hasher *hasher, const Graph *graph, uint64_t depth) {
    uint64_t hash = 0;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        uint64_t own = hash_type(hash_combine(depth, i), graph->inputs.items[i].type);
        map_put(&hasher->values, graph->inputs.items[i].value, own);
        hash += own;
    }
    for (size_t i = 0; i < graph->opsets.count; i++)
        hash += hash_name((uint64_t)graph->opsets.items[i].version, graph->opsets.items[i].domain);
    for (size_t i = 0; i < graph->parameters.count; i++) hash += hash_attr(hasher, &graph->parameters.items[i], depth);
    Ids nodes = graph_nodes(hasher->model, graph->id);
    for (size_t i = 0; i < nodes.count; i++)
        hash += hash_node(hasher, model_node(hasher->model, nodes.items[i]), depth);
    vec_free(&nodes);
    for (size_t i = 0; i < graph->outputs.count; i++)
        hash = hash_combine(hash, hash_value(hasher, graph->outputs.items[i].value));
    return hash;
}

uint64_t structure_hash(const Model *model) {
    Hasher hasher = {model};
    uint64_t hash = hash_graph(&hasher, model_graph(model, model->main), 0);
    EACH_GRAPH (id, model) {
        const Graph *graph = model_graph(model, id);
        if (graph->role != GRAPH_FUNCTION) continue;
        uint64_t body = hash_graph(&hasher, graph, 0);
        hash += hash_name(hash_name(hash_name(body, graph->name), graph->domain), graph->overload);
    }
    map_free(&hasher.values);
    return hash;
}
