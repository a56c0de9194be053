/* Pairs grow outward from sure ones. Seeds are the interface and the nodes whose whole ancestry is unique in both
 * models. From each pair the search moves to the producers of its inputs, which ports make unambiguous, and to the
 * users of its outputs where only one on each side fits. Exact likeness is used up before mere sameness of operator is
 * tried. Values are paired last, from the nodes. */
#include "ir/pairing.h"

#include "base/interrupt.h"
#include "ir/fingerprint.h"
#include "ir/pairer.h"

/* Smaller constants, such as axes and scales, recur too often to tell one place from another. */
enum { TELLING_WEIGHT_SIZE = 16 };

typedef uint64_t (*NodeKey)(const Half *half, const Node *node);

static void note_place(Pairer *pairer, ValueId before, ValueId after) {
    if (before && after) vec_push(&pairer->places, (ValuePair){{before, after}});
}

/* ---- Interfaces ---- */

static void link_port(Pairer *pairer, ValueId before, ValueId after) {
    link_ids(pairer->pairing->values, before, after);
    note_place(pairer, before, after);
}

static void pair_ports_by_name(Pairer *pairer, const Port *const ports[2], const size_t counts[2]) {
    const Model *before = pairer->half[SIDE_BEFORE].model, *after = pairer->half[SIDE_AFTER].model;
    Map named = {0};
    for (size_t i = 0; i < counts[SIDE_AFTER]; i++) {
        const Value *value = model_value(after, ports[SIDE_AFTER][i].value);
        if (value && value->name) map_put(&named, name_index(value->name), value->id);
    }
    for (size_t i = 0; i < counts[SIDE_BEFORE]; i++) {
        const Value *value = model_value(before, ports[SIDE_BEFORE][i].value);
        if (value && value->name) link_port(pairer, value->id, (ValueId)map_get(&named, name_index(value->name)));
    }
    map_free(&named);
}

/* An input with a default is left to be paired like any weight, by its users. */
static bool awaits_position(const Pairer *pairer, Side side, ValueId id) {
    const Value *value = model_value(pairer->half[side].model, id);
    return value && !pairer->pairing->values[side][id] && !(value->is_input && value->weight);
}

static void pair_ports(Pairer *pairer, GraphRole role, const Port *const ports[2], const size_t counts[2]) {
    if (role != GRAPH_MAIN) {
        for (size_t i = 0; i < MIN(counts[0], counts[1]); i++) note_place(pairer, ports[0][i].value, ports[1][i].value);
        return;
    }
    pair_ports_by_name(pairer, ports, counts);
    for (size_t i = 0, k = 0; i < counts[SIDE_BEFORE] && k < counts[SIDE_AFTER];) {
        if (!awaits_position(pairer, SIDE_BEFORE, ports[SIDE_BEFORE][i].value))
            i++;
        else if (!awaits_position(pairer, SIDE_AFTER, ports[SIDE_AFTER][k].value))
            k++;
        else
            link_port(pairer, ports[SIDE_BEFORE][i++].value, ports[SIDE_AFTER][k++].value);
    }
}

static void pair_graphs(Pairer *pairer, GraphId before, GraphId after) {
    const Graph *a = model_graph(pairer->half[SIDE_BEFORE].model, before);
    const Graph *b = model_graph(pairer->half[SIDE_AFTER].model, after);
    link_ids(pairer->pairing->graphs, before, after);
    for (size_t i = 0; a->role != GRAPH_MAIN && i < MIN(a->inputs.count, b->inputs.count); i++)
        link_ids(pairer->pairing->values, a->inputs.items[i].value, b->inputs.items[i].value);
    pair_ports(pairer, a->role, (const Port *[]){a->inputs.items, b->inputs.items},
               (size_t[]){a->inputs.count, b->inputs.count});
    pair_ports(pairer, a->role, (const Port *[]){a->outputs.items, b->outputs.items},
               (size_t[]){a->outputs.count, b->outputs.count});
}

static uint64_t function_key(const Graph *function) {
    return hash_pointer(hash_pointer(hash_pointer(0, function->domain), function->name), function->overload) | 1;
}

static void pair_functions(Pairer *pairer) {
    const Model *before = pairer->half[SIDE_BEFORE].model, *after = pairer->half[SIDE_AFTER].model;
    Map functions = {0};
    EACH_GRAPH (id, after) {
        const Graph *graph = model_graph(after, id);
        if (graph->role == GRAPH_FUNCTION) map_put(&functions, function_key(graph), id);
    }
    EACH_GRAPH (id, before) {
        const Graph *graph = model_graph(before, id);
        GraphId other = graph->role == GRAPH_FUNCTION ? (GraphId)map_get(&functions, function_key(graph)) : 0;
        if (other) pair_graphs(pairer, id, other);
    }
    map_free(&functions);
}

/* ---- Growing from a pair ---- */

static void pair_subgraphs(Pairer *pairer, const Node *a, const Node *b) {
    for (uint32_t i = 0; i < a->attr_count; i++) {
        const Attr *attr = &a->attrs[i], *other = attr_holds_graphs(attr) ? node_attr(b, attr->name) : NULL;
        for (uint32_t k = 0; other && attr_holds_graphs(other) && k < MIN(attr->count, other->count); k++)
            pair_graphs(pairer, attr->graphs[k], other->graphs[k]);
    }
}

static void pair_nodes(Pairer *pairer, NodeId before, NodeId after) {
    if (partner(pairer, SIDE_BEFORE, before) || partner(pairer, SIDE_AFTER, after)) return;
    const Node *a = model_node(pairer->half[SIDE_BEFORE].model, before);
    const Node *b = model_node(pairer->half[SIDE_AFTER].model, after);
    if (a->op != b->op || a->domain != b->domain) return;
    link_ids(pairer->pairing->nodes, before, after);
    for (uint32_t i = 0; i < MIN(a->input_count, b->input_count); i++) note_place(pairer, a->inputs[i], b->inputs[i]);
    for (uint32_t i = 0; i < MIN(a->output_count, b->output_count); i++)
        note_place(pairer, a->outputs[i], b->outputs[i]);
    pair_subgraphs(pairer, a, b);
}

static uint64_t likeness_key(const Half *half, NodeId node, Likeness likeness) {
    return likeness == LIKE_EXACTLY ? half->labels[node] : fingerprint_operator(model_node(half->model, node));
}

/* Keys that one node has on each side. A map's value is that node, or AMBIGUOUS. */
typedef struct {
    Map nodes[2];
    VEC(uint64_t) keys; /* in the order met, so that the result does not depend on addresses */
} Census;

static const uint64_t AMBIGUOUS = UINT64_MAX;

static void census_add(Census *census, Side side, uint64_t key, NodeId node) {
    uint64_t *slot = map_slot(&census->nodes[side], key | 1);
    if (!*slot && side == SIDE_BEFORE) vec_push(&census->keys, key | 1);
    *slot = *slot ? AMBIGUOUS : node;
}

static void census_settle(Census *census, Pairer *pairer) {
    for (size_t i = 0; i < census->keys.count; i++) {
        uint64_t before = map_get(&census->nodes[SIDE_BEFORE], census->keys.items[i]);
        uint64_t after = map_get(&census->nodes[SIDE_AFTER], census->keys.items[i]);
        if (after && before != AMBIGUOUS && after != AMBIGUOUS) pair_nodes(pairer, (NodeId)before, (NodeId)after);
    }
    map_free(&census->nodes[SIDE_BEFORE]);
    map_free(&census->nodes[SIDE_AFTER]);
    vec_free(&census->keys);
}

static void try_producers(Pairer *pairer, ValuePair place, Likeness likeness) {
    const Half *before = &pairer->half[SIDE_BEFORE], *after = &pairer->half[SIDE_AFTER];
    const Value *a = model_value(before->model, place.ids[0]), *b = model_value(after->model, place.ids[1]);
    if (!a->producer || !b->producer || a->port != b->port) return;
    if (likeness_key(before, a->producer, likeness) == likeness_key(after, b->producer, likeness))
        pair_nodes(pairer, a->producer, b->producer);
}

/* Each value's users are looked through once for each likeness, which keeps a value with many of them linear. Constants
 * are shared and split too freely to say anything about their users. */
static void try_users(Pairer *pairer, ValuePair place, Likeness likeness) {
    const Model *before = pairer->half[SIDE_BEFORE].model, *after = pairer->half[SIDE_AFTER].model;
    uint8_t *tried = &pairer->users_tried[place.ids[SIDE_BEFORE]];
    NodeId producer = model_value(before, place.ids[SIDE_BEFORE])->producer;
    NodeId other = model_value(after, place.ids[SIDE_AFTER])->producer;
    bool linked = pairer->pairing->values[SIDE_BEFORE][place.ids[SIDE_BEFORE]] == place.ids[SIDE_AFTER];
    if (!linked && !(other && partner(pairer, SIDE_BEFORE, producer) == other)) return;
    if (*tried & (1U << likeness) || value_is_constant(before, place.ids[SIDE_BEFORE])) return;
    *tried |= 1U << likeness;
    Census census = {0};
    for (Side side = SIDE_BEFORE; side <= SIDE_AFTER; side++) {
        const Half *half = &pairer->half[side];
        EACH_USE (use, half->model, place.ids[side]) {
            if (use.node && !partner(pairer, side, use.node))
                census_add(&census, side, hash_combine(likeness_key(half, use.node, likeness), use.port), use.node);
        }
    }
    census_settle(&census, pairer);
}

/* Searches around every place, and takes a step at a looser likeness only when none is left at a stricter one. */
static void grow(Pairer *pairer, Likeness loosest) {
    for (Likeness likeness = LIKE_EXACTLY; likeness <= loosest && !interrupted();) {
        if (pairer->searched[likeness] == pairer->places.count) {
            likeness++;
            continue;
        }
        ValuePair place = pairer->places.items[pairer->searched[likeness]++];
        try_producers(pairer, place, likeness);
        try_users(pairer, place, likeness);
        likeness = LIKE_EXACTLY;
    }
}

/* ---- Seeds. A key of 0 keeps a node out. ---- */

static uint64_t value_ancestry(const Pairer *pairer, Side side, ValueId id) {
    const Half *half = &pairer->half[side];
    const Value *value = model_value(half->model, id);
    if (!value || stored_weight(half->model, id)) return 0; /* the user's label covers it */
    if (value->producer) return hash_combine(half->ancestry[value->producer], value->port);
    ValueId other = pairer->pairing->values[side][id];
    return other && side == SIDE_BEFORE ? id : other;
}

/* A node that is already paired starts a fresh ancestry, so that what follows a change can be recognized again. */
static void trace_ancestry(Pairer *pairer, Side side) {
    Half *half = &pairer->half[side];
    for (size_t i = 0; i < half->order.count; i++) {
        const Node *node = model_node(half->model, half->order.items[i]);
        NodeId other = partner(pairer, side, node->id);
        uint64_t hash = other ? hash_mix(side == SIDE_BEFORE ? node->id : other) : half->labels[node->id];
        for (uint32_t port = 0; !other && port < node->input_count; port++)
            hash = hash_combine(hash, value_ancestry(pairer, side, node->inputs[port]));
        half->ancestry[node->id] = hash;
    }
}

static uint64_t by_ancestry(const Half *half, const Node *node) {
    return half->ancestry[node->id];
}

/* What reads nothing, or lies in a subgraph, has too short an ancestry to be placed by it. */
static uint64_t by_long_ancestry(const Half *half, const Node *node) {
    bool in_main = node->graph == half->model->main;
    return in_main && node->input_count && !node_has_subgraphs(node) ? by_ancestry(half, node) : 0;
}

static bool has_telling_weight(const Half *half, const Node *node) {
    for (uint32_t port = 0; port < node->input_count; port++) {
        const Weight *weight = stored_weight(half->model, node->inputs[port]);
        if (weight && weight_count(weight) >= TELLING_WEIGHT_SIZE) return true;
    }
    return false;
}

static uint64_t by_weights(const Half *half, const Node *node) {
    return has_telling_weight(half, node) ? half->labels[node->id] : 0;
}

static uint64_t by_weight_types(const Half *half, const Node *node) {
    return has_telling_weight(half, node) ? fingerprint_node(half->model, node, WEIGHTS_BY_TYPE) : 0;
}

static uint64_t by_name(const Half *half, const Node *node) {
    const Value *output = model_value(half->model, node_output(node, 0));
    Name name = name_size(node->name) ? node->name : output ? output->name : NULL;
    return name && node->input_count ? hash_pointer(fingerprint_operator(node), name) : 0;
}

static uint64_t unpaired_key(const Pairer *pairer, Side side, size_t position, NodeKey key_of) {
    const Half *half = &pairer->half[side];
    NodeId node = half->order.items[position];
    return partner(pairer, side, node) ? 0 : key_of(half, model_node(half->model, node));
}

static void seed_unique(Pairer *pairer, NodeKey key_of) {
    Census census = {0};
    for (Side side = SIDE_BEFORE; side <= SIDE_AFTER; side++) {
        for (size_t i = 0; i < pairer->half[side].order.count && !interrupted(); i++) {
            uint64_t key = unpaired_key(pairer, side, i, key_of);
            if (key) census_add(&census, side, key, pairer->half[side].order.items[i]);
        }
    }
    census_settle(&census, pairer);
}

/* Among nodes that nothing tells apart, pairs the last with the last. Growing after each keeps the choices consistent.
 */
static void seed_ties(Pairer *pairer, NodeKey key_of) {
    const Ids *before = &pairer->half[SIDE_BEFORE].order, *after = &pairer->half[SIDE_AFTER].order;
    NodeId *previous = NEW_ARRAY(NodeId, (size_t)pairer->half[SIDE_AFTER].model->lineage->last_node + 1);
    Map last = {0};
    for (size_t i = 0; i < after->count; i++) {
        uint64_t key = unpaired_key(pairer, SIDE_AFTER, i, key_of);
        if (!key) continue;
        previous[after->items[i]] = (NodeId)map_get(&last, key);
        map_put(&last, key, after->items[i]);
    }
    for (size_t i = before->count; i-- > 0 && !interrupted();) {
        uint64_t key = unpaired_key(pairer, SIDE_BEFORE, i, key_of);
        if (!key || !map_has(&last, key)) continue;
        uint64_t *candidate = map_slot(&last, key);
        while (*candidate && partner(pairer, SIDE_AFTER, (NodeId)*candidate)) *candidate = previous[*candidate];
        if (*candidate) pair_nodes(pairer, before->items[i], (NodeId)*candidate);
        grow(pairer, LIKE_IN_OPERATOR);
    }
    map_free(&last);
    free(previous);
}

static void retrace(Pairer *pairer) {
    trace_ancestry(pairer, SIDE_BEFORE);
    trace_ancestry(pairer, SIDE_AFTER);
}

static uint64_t by_inputs_and_label(const Half *half, const Node *node) {
    bool is_used = node_output(node, 0) && value_use_count(model_value(half->model, node_output(node, 0)));
    return node->input_count || !is_used ? by_ancestry(half, node) : 0;
}

static void pair_all_nodes(Pairer *pairer) {
    retrace(pairer);
    seed_unique(pairer, by_long_ancestry);
    seed_unique(pairer, by_weights);
    grow(pairer, LIKE_IN_OPERATOR);
    retrace(pairer);
    seed_unique(pairer, by_inputs_and_label);
    grow(pairer, LIKE_IN_OPERATOR);
    seed_ties(pairer, by_inputs_and_label);
    seed_unique(pairer, by_name);
    grow(pairer, LIKE_IN_OPERATOR);
    seed_ties(pairer, by_weight_types);
}

/* ---- The whole ---- */

static void begin_half(Pairer *pairer, Side side, const Model *model) {
    Half *half = &pairer->half[side];
    size_t node_limit = (size_t)model->lineage->last_node + 1;
    pairer->pairing->nodes[side] = NEW_ARRAY(NodeId, node_limit);
    pairer->pairing->values[side] = NEW_ARRAY(ValueId, (size_t)model->lineage->last_value + 1);
    pairer->pairing->graphs[side] = NEW_ARRAY(GraphId, (size_t)model->lineage->last_graph + 1);
    *half = (Half){model, .labels = NEW_ARRAY(uint64_t, node_limit), .ancestry = NEW_ARRAY(uint64_t, node_limit)};
    EACH_GRAPH (id, model) {
        if (model_graph(model, id)->role != GRAPH_SUB) graph_nodes_deep(model, id, OWNER_LAST, &half->order);
    }
    for (size_t i = 0; i < half->order.count && !interrupted(); i++) {
        const Node *node = model_node(model, half->order.items[i]);
        half->labels[node->id] = fingerprint_node(model, node, WEIGHTS_BY_CONTENTS);
    }
}

bool pair_by_structure(const Model *before, const Model *after, Pairing *pairing, Error *error) {
    Pairer pairer = {.pairing = pairing, .users_tried = NEW_ARRAY(uint8_t, (size_t)before->lineage->last_value + 1)};
    begin_half(&pairer, SIDE_BEFORE, before);
    begin_half(&pairer, SIDE_AFTER, after);
    pair_graphs(&pairer, before->main, after->main);
    pair_functions(&pairer);
    pair_all_nodes(&pairer);
    if (!interrupted()) pair_all_values(&pairer);
    for (Side side = SIDE_BEFORE; side <= SIDE_AFTER; side++) {
        vec_free(&pairer.half[side].order);
        free(pairer.half[side].labels);
        free(pairer.half[side].ancestry);
    }
    vec_free(&pairer.places);
    free(pairer.users_tried);
    return keep_going(error);
}

void pairing_free(Pairing *pairing) {
    for (Side side = SIDE_BEFORE; side <= SIDE_AFTER; side++) {
        free(pairing->nodes[side]);
        free(pairing->values[side]);
        free(pairing->graphs[side]);
    }
    *pairing = (Pairing){0};
}
