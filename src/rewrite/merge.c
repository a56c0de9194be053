/* Common subexpressions and equal constants. Graphs are walked in running order, so whatever is remembered from an
 * enclosing graph exists by the time a subgraph runs. */
#include <string.h>
#include <xxhash.h>

#include "base/interrupt.h"
#include "ir/fingerprint.h"
#include "ops/schema.h"
#include "rewrite/cleanup.h"

enum { SAMPLED_BYTES = 64 };

typedef struct {
    Model *draft;
    Map constants, nodes; /* the first of its kind, by hash */
    Map purity;
    size_t hits;
    Error *error;
} Merger;

/* Tells most weights apart without reading them through, which for a large model would be most of the time. */
static uint64_t sample_hash(const Weight *weight) {
    if (weight->type->dtype != DT_STRING && weight_bytes(weight) <= SAMPLED_BYTES) return weight_hash(weight);
    uint64_t hash = hash_pointer(0, weight->type);
    Tensor *view = weight_view(weight, NULL);
    size_t bytes = view ? tensor_bytes(view) : 0, sampled = MIN(bytes, SAMPLED_BYTES);
    if (sampled) hash = XXH3_64bits_withSeed((const char *)view->data + (bytes - sampled) / 2, sampled, hash);
    tensor_release(view);
    return hash | 1;
}

static bool is_in_reach(const Model *model, GraphId home, GraphId reader) {
    return home == reader || graph_encloses(model, home, reader);
}

/* The constant that is remembered under this hash, if `value`'s graph can read it; otherwise `value` is from now on. */
static ValueId first_constant(Merger *merger, uint64_t hash, const Value *value) {
    const Value *first = model_value(merger->draft, (ValueId)map_get(&merger->constants, hash));
    if (first && value_weight(merger->draft, first->id) && is_in_reach(merger->draft, first->graph, value->graph))
        return first->id;
    map_put(&merger->constants, hash, value->id);
    return value->id;
}

static void merge_constant(Merger *merger, ValueId id) {
    Model *draft = merger->draft;
    const Value *value = model_value(draft, id);
    const Weight *weight = value_weight(draft, id);
    /* An output needs a definition of its own, and an input stays whether it is used or not. */
    if (!weight || value_is_output(value) || value->is_input) return;
    ValueId first = first_constant(merger, sample_hash(weight), value);
    if (first != id && !weight_identical(weight, value_weight(draft, first)))
        first = first_constant(merger, weight_hash(weight), value);
    if (first == id || !weight_identical(weight, value_weight(draft, first))) return;
    merger->hits += edit_replace_all(draft, &id, &first, 1, edit_mark(draft));
}

static bool is_default(const OpSchema *schema, const Attr *attr) {
    const Attr *fallback = schema && !attr->reference ? schema_attr(schema, attr->name) : NULL;
    return fallback && fallback->items && attr_same_value(attr, fallback);
}

static bool is_commutative(const OpSchema *schema, const Node *node) {
    return schema && schema->traits & OP_COMMUTATIVE && node->input_count == 2;
}

static uint64_t node_hash(const OpSchema *schema, const Node *node) {
    uint64_t hash = hash_combine(fingerprint_operator(node), node->output_count);
    for (const Attr *attr = node->attrs; attr < node->attrs + node->attr_count; attr++) {
        if (is_default(schema, attr)) continue;
        bool has_weight = attr_holds_weights(attr) && attr->count;
        hash += hash_pointer(has_weight ? weight_hash(attr->weights[0]) : (uintptr_t)attr->items, attr->name);
    }
    for (uint32_t port = 0; port < node->input_count; port++)
        hash += hash_combine(is_commutative(schema, node) ? 0 : port, node->inputs[port]);
    return hash_mix(hash) | 1;
}

/* Annotations count too: nodes that are placed on different devices are not the same. */
static bool has_attrs_of(const OpSchema *schema, const Node *node, const Node *other) {
    for (const Attr *attr = other->attrs; attr < other->attrs + other->attr_count; attr++) {
        const Attr *own = node_attr(node, attr->name);
        if (own ? own->reference != attr->reference || !attr_same_value(own, attr) : !is_default(schema, attr))
            return false;
    }
    return true;
}

static bool has_same_ports(const OpSchema *schema, const Node *a, const Node *b) {
    if (a->input_count != b->input_count || a->output_count != b->output_count) return false;
    for (size_t port = 0; port < a->output_count; port++)
        if (!a->outputs[port] != !b->outputs[port]) return false;
    if (is_commutative(schema, a) && a->inputs[0] == b->inputs[1] && a->inputs[1] == b->inputs[0]) return true;
    return !a->input_count || !memcmp(a->inputs, b->inputs, a->input_count * sizeof *a->inputs);
}

static bool computes_the_same(const OpSchema *schema, const Node *a, const Node *b) {
    return a->op == b->op && a->domain == b->domain && a->overload == b->overload && has_same_ports(schema, a, b) &&
           has_attrs_of(schema, a, b) && has_attrs_of(schema, b, a);
}

static void take_results_from(Merger *merger, const Node *node, const Node *first) {
    size_t count = node->output_count;
    ValueId *olds = mem_copy(node->outputs, count * sizeof *olds);
    ValueId *replacements = mem_copy(first->outputs, count * sizeof *replacements);
    edit_because(merger->draft, NAME("merge"), &node->id, 1);
    merger->hits += edit_replace_all(merger->draft, olds, replacements, count, edit_mark(merger->draft));
    free(olds);
    free(replacements);
}

static void merge_node(Merger *merger, const Node *node) {
    const Model *model = merger->draft;
    /* An Identity is what merging leaves at an output, so merging those would never end. */
    if (node_is(node, "Identity") || !node->output_count) return;
    const OpSchema *schema = node_callee(model, node) ? NULL : node_schema(model, node);
    uint64_t *slot = map_slot(&merger->nodes, node_hash(schema, node));
    const Node *first = model_node(model, (NodeId)*slot);
    if (first && is_in_reach(model, first->graph, node->graph) && computes_the_same(schema, node, first) &&
        node_is_pure(model, node, &merger->purity))
        take_results_from(merger, node, first);
    else
        *slot = node->id;
}

static bool merge_graph(Merger *merger, GraphId graph);

static bool visit_node(Merger *merger, const Node *node) {
    if (node_is(node, "Constant")) return merge_constant(merger, node_output(node, 0)), true;
    if (!node_has_subgraphs(node)) return merge_node(merger, node), true;
    Ids subgraphs = {0};
    node_subgraph_ids(node, &subgraphs);
    bool ok = true;
    for (size_t i = 0; ok && i < subgraphs.count; i++) ok = merge_graph(merger, subgraphs.items[i]);
    vec_free(&subgraphs);
    return ok;
}

static bool merge_graph(Merger *merger, GraphId graph) {
    Ids initializers = graph_initializers(merger->draft, graph), nodes = graph_nodes(merger->draft, graph);
    bool ok = true;
    for (size_t i = 0; ok && i < initializers.count; i++) {
        merge_constant(merger, initializers.items[i]);
        ok = keep_going(merger->error);
    }
    for (size_t i = 0; ok && i < nodes.count; i++) {
        const Node *node = model_node(merger->draft, nodes.items[i]);
        ok = keep_going(merger->error) && (!node || visit_node(merger, node));
    }
    vec_free(&initializers);
    vec_free(&nodes);
    return ok;
}

bool merge_equals(Model *draft, size_t *hits, Error *error) {
    Merger merger = {.draft = draft, .error = error};
    bool ok = true;
    EACH_GRAPH (id, draft)
        if (ok && model_graph(draft, id)->role != GRAPH_SUB) ok = merge_graph(&merger, id);
    *hits += merger.hits;
    map_free(&merger.constants);
    map_free(&merger.nodes);
    map_free(&merger.purity);
    return ok;
}
