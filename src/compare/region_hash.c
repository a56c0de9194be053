/* Hashes of what a region computes, so that a change that repeats is tried in full only once. */
#include "compare/region.h"
#include "ir/fingerprint.h"

enum { SMALL_WEIGHT = 16, HASHED_WEIGHT = 1 << 12 };

typedef enum { DETAIL_EXACT, DETAIL_KIND, DETAIL_FAMILY, DETAIL_NO_FLOATS, DETAIL_COUNT } Detail;

typedef struct {
    uint64_t by[DETAIL_COUNT];
} Hashes;

typedef struct {
    const Model *model;
    Side side;
    Map places; /* from values to 1 + their place in `hashes` */
    VEC(Hashes) hashes;
} Hasher;

static Hashes all_of(uint64_t hash) {
    return (Hashes){{hash, hash, hash, hash}};
}

static Hashes joined(Hashes hashes, Hashes next) {
    for (int detail = 0; detail < DETAIL_COUNT; detail++)
        hashes.by[detail] = hash_combine(hashes.by[detail], next.by[detail]);
    return hashes;
}

static void enter(Hasher *hasher, ValueId value, Hashes hashes) {
    if (!value || map_has(&hasher->places, value)) return;
    vec_push(&hasher->hashes, hashes);
    map_put(&hasher->places, value, hasher->hashes.count);
}

/* Reading a large weight costs as much as a trial does, so it is known by its address. */
static Hashes hash_constant(const Model *model, ValueId value) {
    const Weight *weight = value_weight(model, value);
    if (!weight) {
        const Node *node = model_node(model, model_value(model, value)->producer);
        uint64_t contents = fingerprint_node(model, node, WEIGHTS_BY_CONTENTS);
        return (Hashes){{contents, contents, 1, contents}};
    }
    uint64_t type = hash_pointer(0, weight->type);
    uint64_t contents = weight_count(weight) <= HASHED_WEIGHT ? weight_hash(weight) : (uintptr_t)weight;
    uint64_t exact = hash_combine(type, contents);
    return (Hashes){{exact, weight_count(weight) <= SMALL_WEIGHT ? exact : type, type,
                     dtype_is_float(weight->type->dtype) ? type : exact}};
}

static Hashes hash_value(const Hasher *hasher, ValueId value) {
    if (!value) return all_of(0);
    uint64_t place = map_get(&hasher->places, value);
    if (place) return hasher->hashes.items[place - 1];
    if (value_is_constant(hasher->model, value)) return hash_constant(hasher->model, value);
    return all_of(hash_combine(value, hasher->side));
}

/* Subgraphs, functions and references are not looked into, so such a node is like no other. */
static uint64_t hash_operation(const Hasher *hasher, const Node *node, bool with_floats) {
    const Model *model = hasher->model;
    const OpSchema *schema = node_callee(model, node) ? NULL : node_schema(model, node);
    if (!schema || node_has_subgraphs(node)) return hash_combine(node->id, hasher->side + 2);
    Node bare = *node;
    bare.input_count = 0;
    uint64_t hash = fingerprint_node(model, &bare, WEIGHTS_BY_CONTENTS);
    for (const Attr *attr = node->attrs; !with_floats && attr < node->attrs + node->attr_count; attr++)
        if (attr->kind == ATTR_FLOAT && !attr_is_annotation(attr)) hash -= fingerprint_attr(attr, WEIGHTS_BY_CONTENTS);
    hash = hash_pointer(hash, schema);
    for (size_t port = 0; port < node->output_count; port++) hash = hash_combine(hash, node->outputs[port] != 0);
    return schema->traits & OP_RANDOM ? hash_combine(hash, node->id) : hash;
}

static void hash_node(Hasher *hasher, const Node *node) {
    if (node_is(node, "Identity") && node_input(node, 0)) {
        enter(hasher, node_output(node, 0), hash_value(hasher, node->inputs[0]));
        return;
    }
    Hashes hashes = all_of(hash_operation(hasher, node, true));
    hashes.by[DETAIL_NO_FLOATS] = hash_operation(hasher, node, false);
    for (size_t port = 0; port < node->input_count; port++)
        hashes = joined(hashes, hash_value(hasher, node->inputs[port]));
    for (size_t port = 0; port < node->output_count; port++)
        enter(hasher, node->outputs[port], joined(hashes, all_of(port)));
}

static uint64_t hash_leaf(const Leaf *leaf, size_t index) {
    uint64_t hash = hash_pointer(hash_pointer(index + 1, leaf->type), leaf->elements);
    Range limits = leaf->limits;
    double facts[] = {limits.low,           limits.high,  limits.nan,      limits.minus_infinity,
                      limits.plus_infinity, limits.whole, limits.ends_only};
    if (leaf->limited) hash = hash_pointer(hash, intern(facts, sizeof facts));
    return leaf->fixed.kind || leaf->ranged ? hash_combine(hash, leaf->of[SIDE_BEFORE]) : hash;
}

static void hash_side(Hasher *hasher, const Question *question) {
    Ids roots = {0};
    for (size_t i = 0; i < question->pairs.count; i++) vec_push(&roots, question->pairs.items[i].of[hasher->side]);
    for (size_t i = 0; i < question->leaves.count; i++)
        enter(hasher, question->leaves.items[i].of[hasher->side], all_of(hash_leaf(&question->leaves.items[i], i)));
    Cone cone = cone_of(hasher->model, roots.items, roots.count, stop_at_keys, &hasher->places);
    for (size_t i = 0; i < cone.nodes.count; i++) hash_node(hasher, model_node(hasher->model, cone.nodes.items[i]));
    cone_free(&cone);
    vec_free(&roots);
}

void region_describe(Region *region) {
    const Question *question = &region->question;
    Hasher hashers[2] = {{question->models[SIDE_BEFORE], SIDE_BEFORE}, {question->models[SIDE_AFTER], SIDE_AFTER}};
    for (int side = 0; side < 2; side++) hash_side(&hashers[side], question);
    Hashes whole = all_of(1);
    bool alike = true, same = true;
    EACH_IN (pair, question->pairs) {
        Hashes before = hash_value(&hashers[SIDE_BEFORE], pair->of[SIDE_BEFORE]);
        Hashes after = hash_value(&hashers[SIDE_AFTER], pair->of[SIDE_AFTER]);
        alike &= before.by[DETAIL_NO_FLOATS] == after.by[DETAIL_NO_FLOATS];
        same &= before.by[DETAIL_EXACT] == after.by[DETAIL_EXACT];
        whole = joined(joined(whole, before), after);
    }
    region->retuned = alike && !same;
    region->exact = whole.by[DETAIL_EXACT] | 1;
    region->kind = whole.by[DETAIL_KIND] | 1;
    region->family = whole.by[DETAIL_FAMILY] | 1;
    for (int side = 0; side < 2; side++) {
        map_free(&hashers[side].places);
        vec_free(&hashers[side].hashes);
    }
}
