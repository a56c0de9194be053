#include "compare/region.h"

#include "infer/infer.h"
#include "prove/steps.h"

enum { NEAR_NODES = 8, CONTEXT_NODES = 160, OPAQUE_NODES = 2000, CONSTANT_DEPTH = 4, POSITION_NODES = 48 };

typedef struct {
    Pair pair;
    bool read[2];
    bool opened;  /* both sides go on through their own definitions of it */
    int products; /* how many lie between it and the roots */
} Edge;

typedef struct {
    const Kinship *kinship;
    VEC(Edge) edges;
    Map places[2]; /* from values to 1 + their place in `edges` */
    Map seen[2], known[2];
    Ids pending[2];
    size_t size;
    bool closed;
    bool amends; /* as in Question */
} Cut;

void kinship_start(Kinship *kinship) {
    const Comparison *comparison = kinship->comparison;
    for (const Leaf *leaf = comparison->inputs; leaf < comparison->inputs + comparison->input_count; leaf++)
        for (int side = 0; side < 2; side++)
            if (leaf->of[side]) map_put_pointer(&kinship->inputs[side], leaf->of[side], leaf);
}

Ranges *kinship_ranges(Kinship *kinship) {
    const Comparison *comparison = kinship->comparison;
    if (kinship->ranges) return kinship->ranges;
    kinship->ranges = ranges_new(comparison->models[SIDE_BEFORE], (RangeOptions){comparison->options.finite});
    for (const Leaf *leaf = comparison->inputs; leaf < comparison->inputs + comparison->input_count; leaf++)
        if (leaf->ranged && leaf->of[SIDE_BEFORE])
            ranges_assume(kinship->ranges, leaf->of[SIDE_BEFORE], range_between(leaf->low, leaf->high));
    return kinship->ranges;
}

void kinship_free(Kinship *kinship) {
    ranges_free(kinship->ranges);
    map_free(&kinship->inputs[SIDE_BEFORE]);
    map_free(&kinship->inputs[SIDE_AFTER]);
}

const Size *known_elements(const Model *model, ValueId value) {
    const Size *elements = infer_elements(model, value);
    Size count = elements ? type_element_count(infer_type(model, value)) : 0;
    for (Size i = 0; i < count; i++)
        if (elements[i] == SIZE_UNKNOWN) return NULL;
    return elements;
}

static const Model *model_of(const Cut *cut, Side side) {
    return cut->kinship->comparison->models[side];
}

/* `budget` is how many nodes may still be looked at. */
static bool comes_from_sizes(const Model *model, ValueId value, int *budget) {
    if (!value || value_is_constant(model, value) || known_elements(model, value)) return true;
    const Node *node = model_node(model, model_value(model, value)->producer);
    if (!node || --*budget < 0 || node_has_subgraphs(node) || node_has_trait(model, node, OP_RANDOM)) return false;
    for (size_t i = 0; i < node->input_count; i++)
        if (!comes_from_sizes(model, node->inputs[i], budget)) return false;
    return true;
}

/* Made-up data is no stand-in for a weight, for a shape that is partly known, or for positions that count. For a scale
 * of sizes it reaches more than sizes would, but cannot show that a difference is made up for. */
static bool must_be_computed(const Cut *cut, Side side, ValueId value) {
    const Model *model = model_of(cut, side);
    if (infer_elements(model, value)) return !known_elements(model, value);
    const Type *type = infer_type(model, value);
    Size count = type_element_count(type);
    bool counts = dtype_is_integer(type->dtype) || (cut->amends && size_is_const(count) && count <= MAX_RANK);
    return value_comes_from_constants(model, value, CONSTANT_DEPTH) ||
           (counts && comes_from_sizes(model, value, &(int){POSITION_NODES}));
}

/* It is asked for each result of the node. */
static bool is_known(Cut *cut, Side side, NodeId node) {
    enum { KNOWN = 1, UNKNOWN };
    uint64_t *found = map_slot(&cut->known[side], node);
    if (!*found) *found = node_unknown_part(model_of(cut, side), node) ? UNKNOWN : KNOWN;
    return *found == KNOWN;
}

static bool can_open(Cut *cut, Pair pair) {
    for (int side = 0; side < 2; side++) {
        const Model *model = model_of(cut, side);
        if (!pair.of[side] || map_has(&cut->kinship->inputs[side], pair.of[side])) return false;
        if (value_is_constant(model, pair.of[side])) continue;
        NodeId producer = model_value(model, pair.of[side])->producer;
        if (!producer || !is_known(cut, side, producer)) return false;
    }
    return true;
}

static void go_through(Cut *cut, Side side, ValueId value) {
    const Model *model = model_of(cut, side);
    if (value_is_constant(model, value)) return;
    const Node *node = model_node(model, model_value(model, value)->producer);
    cut->closed &= node != NULL;
    if (!node || !map_add(&cut->seen[side], (uint64_t)node->id << 32)) return;
    cut->size++;
    node_reads(model, node, &cut->pending[side]);
}

static Edge *edge_at(Cut *cut, Side side, ValueId value, int products) {
    uint64_t place = map_get(&cut->places[side], value);
    if (place) return &cut->edges.items[place - 1];
    const Leaf *input = map_get_pointer(&cut->kinship->inputs[side], value);
    Pair pair = {0};
    pair.of[side] = value;
    pair.of[!side] = input ? input->of[!side] : cut->kinship->partner(cut->kinship->context, side, value);
    if (!input && !pair.of[!side]) return NULL;
    bool opened = can_open(cut, pair) && (must_be_computed(cut, SIDE_BEFORE, pair.of[SIDE_BEFORE]) ||
                                          must_be_computed(cut, SIDE_AFTER, pair.of[SIDE_AFTER]));
    vec_push(&cut->edges, (Edge){pair, .opened = opened, .products = products});
    for (int each = 0; each < 2; each++)
        if (pair.of[each]) map_put(&cut->places[each], pair.of[each], cut->edges.count);
    return &vec_last(&cut->edges);
}

static void walk(Cut *cut, int products) {
    for (int side = 0; side < 2; side++) {
        while (cut->pending[side].count) {
            ValueId value = vec_pop(&cut->pending[side]);
            if (value_is_constant(model_of(cut, side), value) || !map_add(&cut->seen[side], value)) continue;
            Edge *edge = edge_at(cut, side, value, products);
            if (edge) edge->read[side] = true;
            if (!edge || edge->opened) go_through(cut, side, value);
        }
    }
}

static void open_edge(Cut *cut, Edge *edge, int products) {
    edge->opened = true;
    for (int side = 0; side < 2; side++)
        if (edge->read[side]) go_through(cut, side, edge->pair.of[side]);
    walk(cut, products);
}

/* A pair of partners is what is in question, so it is computed. Any other root may be common to both sides. */
static void start_cut(Cut *cut, const Pair *pairs, size_t count) {
    for (size_t i = 0; i < count; i++) {
        for (int side = 0; side < 2; side++) vec_push(&cut->pending[side], pairs[i].of[side]);
        bool constant = value_is_constant(model_of(cut, SIDE_BEFORE), pairs[i].of[SIDE_BEFORE]);
        Side side = constant ? SIDE_AFTER : SIDE_BEFORE;
        Edge *edge =
            value_is_constant(model_of(cut, side), pairs[i].of[side]) ? NULL : edge_at(cut, side, pairs[i].of[side], 0);
        if (!edge || edge->pair.of[!side] != pairs[i].of[!side]) continue;
        edge->opened = !map_has(&cut->kinship->inputs[side], pairs[i].of[side]);
    }
    walk(cut, 0);
}

static bool is_product(const Model *model, ValueId value) {
    const Node *node = model_node(model, model_value(model, value)->producer);
    return node && node_is_product(model, node);
}

static bool is_opaque(Size size) {
    return size != SIZE_UNKNOWN && !size_is_const(size) && !size_is_named(size);
}

/* Such a size, like the count that a NonZero finds, is tied to data in ways that made-up values would not keep. */
static bool has_opaque_size(const Model *model, ValueId value) {
    const Type *type = infer_type(model, value);
    const Size *elements = known_elements(model, value);
    bool opaque = false;
    for (int axis = 0; axis < type->rank; axis++) opaque |= is_opaque(type->dims[axis]);
    for (Size i = 0; elements && i < type_element_count(type); i++) opaque |= is_opaque(elements[i]);
    return opaque;
}

static void open_opaque_edges(Cut *cut) {
    size_t limit = cut->size + OPAQUE_NODES;
    for (size_t i = 0; i < cut->edges.count && cut->size < limit; i++) {
        Edge *edge = &cut->edges.items[i];
        if (!edge->opened && can_open(cut, edge->pair) &&
            has_opaque_size(model_of(cut, SIDE_BEFORE), edge->pair.of[SIDE_BEFORE]))
            open_edge(cut, edge, edge->products);
    }
}

static void extend_cut(Cut *cut, Reach reach) {
    const Model *model = model_of(cut, SIDE_BEFORE);
    size_t limit = cut->size + (reach >= REACH_PRODUCTS ? 2 * CONTEXT_NODES : 2 * NEAR_NODES);
    if (reach == REACH_BALANCED) limit += cut->size;
    for (size_t i = 0; reach && i < cut->edges.count && cut->size < limit; i++) {
        Edge *edge = &cut->edges.items[i];
        if (edge->opened || !can_open(cut, edge->pair) || known_elements(model, edge->pair.of[SIDE_BEFORE])) continue;
        int products = edge->products + is_product(model, edge->pair.of[SIDE_BEFORE]);
        bool lopsided = edge->read[SIDE_BEFORE] != edge->read[SIDE_AFTER];
        if (lopsided || (reach > REACH_BALANCED && products <= (reach == REACH_BEYOND))) open_edge(cut, edge, products);
    }
}

static bool ports_share_type(const Model *model, const Node *node, size_t a, size_t b) {
    const OpSchema *schema = node_schema(model, node);
    const SchemaPort *first = schema ? schema_input(schema, a) : NULL, *second = first ? schema_input(schema, b) : NULL;
    return second && first->variable == second->variable && !first->mixed;
}

static DType dtype_of_neighbours(const Model *model, ValueId value) {
    Use use = value_next_use(model, value, 0);
    const Node *user = model_node(model, use.node);
    for (size_t i = 0; user && i < user->input_count; i++) {
        DType dtype = user->inputs[i] ? infer_type(model, user->inputs[i])->dtype : DT_UNDEFINED;
        if (dtype_is_float(dtype) || (dtype && ports_share_type(model, user, i, use.port))) return dtype;
    }
    return DT_FLOAT;
}

/* After an unknown operator, what the file claims is all there is to go by. */
static const Type *edge_type(const Model *model, ValueId value) {
    const Type *inferred = infer_type(model, value), *claimed = model_value(model, value)->info_type;
    if (inferred->element || (inferred->dtype && inferred->rank != RANK_UNKNOWN)) return inferred;
    Type type = claimed && claimed->kind && !types_contradict(claimed, inferred) ? *claimed : *inferred;
    if (!type.kind) type.kind = TYPE_TENSOR;
    if (!type.dtype && !type.element) type.dtype = dtype_of_neighbours(model, value);
    return type_intern(&type);
}

static void add_leaf(const Cut *cut, const Edge *edge, Region *region) {
    Side side = edge->pair.of[SIDE_AFTER] ? SIDE_AFTER : SIDE_BEFORE;
    const Model *model = model_of(cut, side);
    ValueId value = edge->pair.of[side];
    const Leaf *input = map_get_pointer(&cut->kinship->inputs[side], value);
    Leaf leaf = {{edge->pair.of[SIDE_BEFORE], edge->pair.of[SIDE_AFTER]}};
    if (input) {
        leaf = *input;
        datum_retain(leaf.fixed);
        /* The rest of the model may refuse an integer, as it does an index that is out of range. */
        region->unconstrained &= !dtype_is_integer(leaf.type->dtype);
    } else {
        leaf.type = edge_type(model, value), leaf.elements = known_elements(model, value);
        bool in_main = model_value(model, value)->graph == model->main;
        region->unconstrained &= leaf.elements || (in_main && dtype_is_float(leaf.type->dtype));
        region->opaque |= has_opaque_size(model, value);
    }
    vec_push(&region->question.leaves, leaf);
}

Region region_find(const Kinship *kinship, const Pair *pairs, size_t count, Reach reach, bool amends) {
    Cut cut = {kinship, .closed = true, amends};
    start_cut(&cut, pairs, count);
    extend_cut(&cut, reach);
    if (reach >= REACH_NEAR) open_opaque_edges(&cut);
    const Comparison *comparison = kinship->comparison;
    Region region = {{{model_of(&cut, SIDE_BEFORE), model_of(&cut, SIDE_AFTER)},
                      &comparison->options,
                      .local = true,
                      .amends = amends},
                     cut.size,
                     cut.closed,
                     true};
    for (size_t i = 0; i < count; i++) vec_push(&region.question.pairs, pairs[i]);
    for (size_t i = 0; i < cut.edges.count; i++)
        if (!cut.edges.items[i].opened) add_leaf(&cut, &cut.edges.items[i], &region);

    for (int side = 0; side < 2; side++) {
        map_free(&cut.places[side]);
        map_free(&cut.seen[side]);
        map_free(&cut.known[side]);
        vec_free(&cut.pending[side]);
    }
    vec_free(&cut.edges);
    return region;
}

/* Bounds move out to a power of 16, so that the layers of a model ask one question and not one each. */
static double rounded_out(double bound, bool upward) {
    enum { STEP = 4, PLAIN_BOUND = 8 };
    if (fabs(bound) <= PLAIN_BOUND && bound == floor(bound)) return bound;
    double steps = log2(fabs(bound)) / STEP;
    return copysign(exp2(STEP * (upward == (bound > 0) ? ceil(steps) : floor(steps))), bound);
}

void region_limit(Region *region, Kinship *kinship, bool exactly) {
    EACH_IN (leaf, region->question.leaves) {
        DType dtype = leaf->type->dtype;
        ValueId value = leaf->of[SIDE_BEFORE];
        bool is_number = dtype_is_float(dtype) || dtype_is_integer(dtype) || dtype == DT_BOOL;
        if (!value || !is_number || leaf->type->element || leaf->elements ||
            map_has(&kinship->inputs[SIDE_BEFORE], value))
            continue;
        Range range = ranges_of(kinship_ranges(kinship), value);
        if (!exactly && range_has_numbers(range) && !range.whole && !range.ends_only) {
            range.low = fmax(rounded_out(range.low, false), dtype_traits(dtype)->lowest);
            range.high = fmin(rounded_out(range.high, true), dtype_traits(dtype)->highest);
        }
        leaf->limits = range;
        leaf->limited =
            !range_covers(range, range_of_dtype(dtype)) && (range_has_numbers(range) || !range_is_finite(range));
    }
}
