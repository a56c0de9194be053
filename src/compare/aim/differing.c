#include "compare/aim/differing.h"

#include <math.h>

#include "infer/infer.h"
#include "ir/fingerprint.h"
#include "ops/schema.h"

enum { STORED_DEPTH = 3, FEW_ELEMENTS = 64, FOLLOWED_PORTS = 3 };

/* 0 unless it is stored. Every trial reads all of a large weight that is no table, so its type will do. */
static uint64_t stored_digest(const Model *model, ValueId value, bool in_full, int depth) {
    const Weight *weight = stored_weight(model, value);
    if (weight)
        return (in_full || weight_count(weight) <= FEW_ELEMENTS ? weight_hash(weight) : hash_pointer(1, weight->type)) |
               1;
    const Node *node = model_node(model, model_value(model, value)->producer);
    if (!node || !depth || node_has_subgraphs(node) || node_has_trait(model, node, OP_RANDOM) || node->input_count > 3)
        return 0;
    if (node_is(node, "Identity") && node_input(node, 0))
        return stored_digest(model, node->inputs[0], in_full, depth - 1);
    uint64_t digest = fingerprint_node(model, node, node->input_count ? WEIGHTS_BY_TYPE : WEIGHTS_BY_CONTENTS);
    for (size_t port = 0; port < node->input_count; port++) {
        uint64_t part = node->inputs[port] ? stored_digest(model, node->inputs[port], in_full, depth - 1) : 1;
        if (!part) return 0;
        digest = hash_combine(digest, part);
    }
    return digest | 1;
}

static bool is_stored(const Model *model, ValueId value, int depth) {
    if (!value || stored_weight(model, value) || value_is_constant(model, value)) return true;
    const Node *node = model_node(model, model_value(model, value)->producer);
    if (!node || !depth || node_has_subgraphs(node) || node_has_trait(model, node, OP_RANDOM) || node->input_count > 3)
        return false;
    for (size_t port = 0; port < node->input_count; port++)
        if (!is_stored(model, node->inputs[port], depth - 1)) return false;
    return true;
}

bool value_is_stored(const Model *model, ValueId value) {
    return value && is_stored(model, value, STORED_DEPTH);
}

Tensor *stored_tensor(const Model *model, ValueId value) {
    if (!value_is_stored(model, value)) return NULL;
    Error error;
    if (stored_weight(model, value)) return weight_load(stored_weight(model, value), &error);
    Datum datum = {0};
    if (!eval_values(model, NULL, 0, &value, 1, &(EvalOptions){0}, &datum, NULL, &error)) return NULL;
    Tensor *tensor = tensor_retain(datum.tensor);
    datum_release(datum);
    return tensor;
}

bool value_is_filled(const Model *model, ValueId value, double *fill) {
    const Node *node = value ? model_node(model, model_value(model, value)->producer) : NULL;
    const Attr *attr = node && node->input_count == 1 && node_port_role(model, node, 0) == PORT_SHAPE
                           ? node_attr(node, "value")
                           : NULL;
    Tensor *tensor = attr && attr->kind == ATTR_TENSOR && attr->count ? weight_load(attr->weights[0], NULL) : NULL;
    bool filled = tensor && tensor->count == 1;
    if (filled) *fill = tensor_real(tensor, 0);
    tensor_release(tensor);
    return filled;
}

size_t node_table_port(const Model *model, const Node *node) {
    for (size_t port = 0; port < node->input_count; port++) {
        PortUse use = node_port_use(model, node, port);
        if (!node->inputs[port] || (use.role != PORT_INDEX && use.role != PORT_POSITION)) continue;
        size_t table = use.role == PORT_INDEX ? use.table : 0;
        if (value_is_stored(model, node_input(node, table)) && !value_is_stored(model, node->inputs[port]))
            return table;
    }
    return SIZE_MAX;
}

static size_t index_port_into(const Model *model, const Node *node, size_t table) {
    const OpSchema *schema = node_callee(model, node) ? NULL : node_schema(model, node);
    for (size_t port = 0; schema && port < schema->inputs.count; port++) {
        PortUse use = node_port_use(model, node, port);
        bool indexes = use.role == PORT_INDEX || use.role == PORT_COORDINATES;
        if (indexes ? use.table == table && use.axis == 0 : use.role == PORT_POSITION && table == 0 && port == 1)
            return value_is_stored(model, node_input(node, port)) ? SIZE_MAX : port;
    }
    return SIZE_MAX;
}

static Size stored_rows(const Model *model, ValueId value) {
    const Type *type = value_is_stored(model, value) ? infer_type(model, value) : NULL;
    return type && type->rank > 0 && size_is_const(type->dims[0]) ? type->dims[0] : 0;
}

size_t node_row_port(const Model *model, const Node *node, size_t table) {
    Size rows = stored_rows(model, node_input(node, table));
    size_t port = rows > 1 ? index_port_into(model, node, table) : SIZE_MAX;
    for (size_t other = 0; rows > 1 && port == SIZE_MAX && other < table; other++)
        if (stored_rows(model, node->inputs[other]) == rows) port = index_port_into(model, node, other);
    return port;
}

/* ---- Hashes ---- */

typedef struct {
    uint64_t own;   /* the operator, its attributes and its constants */
    uint64_t place; /* the operators on every way to it from the leaves, with its own */
    bool paired;
} Key;

static uint64_t own_hash(const Model *model, const Node *node, bool in_full) {
    uint64_t hash = fingerprint_operator(node);
    for (const Attr *attr = node->attrs; attr && attr < node->attrs + node->attr_count; attr++)
        if (!attr_holds_graphs(attr) && !attr_is_annotation(attr)) hash += fingerprint_attr(attr, WEIGHTS_BY_CONTENTS);
    size_t table = node_table_port(model, node);
    for (size_t port = 0; port < node->input_count; port++) {
        double fill = 0;
        if (value_is_filled(model, node->inputs[port], &fill))
            hash = hash_combine(hash, (uint64_t)(int64_t)fmax(-1e15, fmin(1e15, fill * 1024)));
        if (!value_is_stored(model, node->inputs[port])) continue;
        bool whole = in_full || port == table || node_row_port(model, node, port) != SIZE_MAX;
        hash = hash_combine(hash + port, stored_digest(model, node->inputs[port], whole, STORED_DEPTH + 1));
    }
    return hash | 1;
}

typedef struct {
    const Question *question;
    bool in_full; /* every weight is read */
    NodeChanges changes;
    Key *keys[2];
    Map places[2]; /* by value */
    Map known[2];  /* the places that each side has */
} Differ;

static void hash_side(Differ *differ, Side side) {
    const Question *question = differ->question;
    const Model *model = question->models[side];
    Map *places = &differ->places[side];
    for (size_t i = 0; i < question->leaves.count; i++) {
        ValueId value = question->leaves.items[i].of[side];
        if (value && !value_is_stored(model, value)) map_put(places, value, hash_mix(i + 1) | 1);
        map_add(&differ->known[side], hash_mix(i + 1) | 1);
    }
    differ->keys[side] = NEW_ARRAY(Key, question->contents[side].count + 1);
    for (size_t i = 0; i < question->contents[side].count; i++) {
        const Node *node = model_node(model, question->contents[side].items[i]);
        uint64_t place = fingerprint_operator(node);
        bool stored = value_is_stored(model, node_output(node, 0));
        for (size_t port = 0; port < node->input_count; port++)
            place = hash_combine(place, node->inputs[port] ? map_get(places, node->inputs[port]) : 0);
        place |= 1;
        for (size_t port = 0; !stored && port < node->output_count; port++)
            if (node->outputs[port]) map_put(places, node->outputs[port], place + 2 * port);
        for (size_t port = 0; port < node->output_count; port++) map_add(&differ->known[side], place + 2 * port);
        differ->keys[side][i] = (Key){stored ? 0 : own_hash(model, node, differ->in_full), place, .paired = stored};
        vec_push(&differ->changes.of[side], (NodeChange){node});
    }
}

static bool is_first_misplaced(const Differ *differ, Side side, size_t index) {
    const Node *node = differ->changes.of[side].items[index].node;
    for (size_t port = 0; port < node->input_count; port++) {
        uint64_t place = node->inputs[port] ? map_get(&differ->places[side], node->inputs[port]) : 0;
        if (place && !map_has(&differ->known[!side], place)) return false;
    }
    return !map_has(&differ->known[!side], differ->keys[side][index].place);
}

/* ---- Pairing ---- */

typedef enum { BY_BOTH, BY_PLACE, BY_OWN, BY_OPERATOR } Likeness;

static uint64_t likeness_key(const Differ *differ, Side side, size_t index, Likeness likeness) {
    const Key *key = &differ->keys[side][index];
    if (likeness == BY_OPERATOR) return fingerprint_operator(differ->changes.of[side].items[index].node) | 1;
    return likeness == BY_BOTH ? hash_combine(key->own, key->place) | 1 : likeness == BY_PLACE ? key->place : key->own;
}

static void join(Differ *differ, const size_t *indices, Likeness likeness) {
    for (int side = 0; side < 2; side++) {
        NodeChange *change = &differ->changes.of[side].items[indices[side]];
        differ->keys[side][indices[side]].paired = true;
        if (likeness == BY_OWN && is_first_misplaced(differ, side, indices[side])) change->change = CHANGE_REWIRED;
        if (likeness != BY_PLACE && likeness != BY_OPERATOR) continue;
        change->change = CHANGE_ALTERED;
        change->same_place = likeness == BY_PLACE;
        change->partner = differ->changes.of[!side].items[indices[!side]].node;
    }
}

/* From the last node back: all that follows a change is misplaced, so the earliest of a kind is the one left over. */
static void pair_alike(Differ *differ, Likeness likeness) {
    size_t count = differ->changes.of[SIDE_BEFORE].count;
    size_t *earlier = NEW_ARRAY(size_t, count + 1);
    Map latest = {0};
    for (size_t i = 0; i < count; i++) {
        if (differ->keys[SIDE_BEFORE][i].paired) continue;
        uint64_t *slot = map_slot(&latest, likeness_key(differ, SIDE_BEFORE, i, likeness));
        earlier[i] = *slot;
        *slot = i + 1;
    }
    for (size_t i = differ->changes.of[SIDE_AFTER].count; i-- > 0;) {
        if (differ->keys[SIDE_AFTER][i].paired) continue;
        uint64_t *slot = map_slot(&latest, likeness_key(differ, SIDE_AFTER, i, likeness));
        if (!*slot) continue;
        join(differ, (size_t[]){*slot - 1, i}, likeness);
        *slot = earlier[*slot - 1];
    }
    map_free(&latest);
    free(earlier);
}

static void apply_focus(Differ *differ, Side side) {
    const Question *question = differ->question;
    Map focus = {0}, functions = {0};
    Ids nodes = {0};
    for (size_t i = 0; i < question->focus[side].count; i++)
        node_contents(question->models[side], question->focus[side].items[i], &functions, &nodes);
    for (size_t i = 0; i < nodes.count; i++) map_add(&focus, nodes.items[i]);
    for (size_t i = 0; i < differ->changes.of[side].count; i++) {
        NodeChange *change = &differ->changes.of[side].items[i];
        change->change = map_has(&focus, change->node->id) ? MAX(change->change, CHANGE_REWIRED) : CHANGE_NONE;
    }
    vec_free(&nodes);
    map_free(&focus);
    map_free(&functions);
}

static void follow_changes(Differ *differ, Side side) {
    Map reached = {0};
    EACH_IN (change, differ->changes.of[side]) {
        const Node *node = change->node;
        bool bears = change->change >= CHANGE_ALTERED;
        for (size_t port = 0; port < node->input_count; port++) {
            if (!node->inputs[port] || !map_has(&reached, node->inputs[port])) continue;
            bears = true;
            change->reached_ports |= port < FOLLOWED_PORTS ? 1U << port : 0;
        }
        bears &= !node_has_trait(differ->question->models[side], node, OP_SHAPE_ONLY);
        for (size_t port = 0; bears && port < node->output_count; port++)
            if (node->outputs[port]) map_add(&reached, node->outputs[port]);
    }
    map_free(&reached);
}

static NodeChanges find_changes(const Question *question, bool in_full, bool focused) {
    Differ differ = {question, in_full};
    hash_side(&differ, SIDE_BEFORE);
    hash_side(&differ, SIDE_AFTER);
    for (Likeness likeness = BY_BOTH; likeness <= BY_OPERATOR; likeness++) pair_alike(&differ, likeness);
    for (int side = 0; side < 2; side++) {
        for (size_t i = 0; i < differ.changes.of[side].count; i++)
            if (!differ.keys[side][i].paired) differ.changes.of[side].items[i].change = CHANGE_ALONE;
        if (focused) apply_focus(&differ, side);
        follow_changes(&differ, side);
        free(differ.keys[side]);
        map_free(&differ.places[side]);
        map_free(&differ.known[side]);
    }
    return differ.changes;
}

NodeChanges question_changes(const Question *question) {
    return find_changes(question, false, question->focus[SIDE_BEFORE].count + question->focus[SIDE_AFTER].count > 0);
}

/* How many nodes differ, on both sides together; and the first model's last of them. */
static size_t count_changes(const Question *question, bool in_full, NodeChange *last) {
    NodeChanges changes = find_changes(question, in_full, false);
    size_t count = 0;
    for (int side = 0; side < 2; side++)
        for (size_t i = 0; i < changes.of[side].count; i++) {
            if (!changes.of[side].items[i].change) continue;
            if (side == SIDE_BEFORE) *last = changes.of[side].items[i];
            count++;
        }
    node_changes_free(&changes);
    return count;
}

NodeChange question_only_change(const Question *question) {
    NodeChange change = {0};
    /* The first count spares most questions the reading of their weights. */
    bool only = count_changes(question, false, &change) <= 2 && count_changes(question, true, &change) == 2;
    return only && change.same_place ? change : (NodeChange){0};
}

void node_changes_free(NodeChanges *changes) {
    vec_free(&changes->of[SIDE_BEFORE]);
    vec_free(&changes->of[SIDE_AFTER]);
}
