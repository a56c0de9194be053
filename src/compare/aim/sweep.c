/* Inference has no formula for a size that passes through a float, as the start of a centre crop does. So both sides'
 * arithmetic on sizes is run alone, at thousands of sizes, until they part. */
#include <math.h>

#include "compare/aim/formulas.h"
#include "ir/fingerprint.h"

enum { MOST_NODES = 64, MOST_SWEPT = 8, FLOAT_DEPTH = 4, STEPS = 1100, LEAST_FAR = 64, FARTHEST_BITS = 24 };

/* The values that one side computes, and those that it starts from: sizes, and lengths that are fed. */
typedef struct {
    const Model *model;
    Side side;
    Ids wanted, edge;
    int64_t length; /* in every value of the edge that has no formula */
} Arithmetic;

static Size few_elements(const Model *model, ValueId value) {
    Size count = type_element_count(infer_type(model, value));
    return size_is_const(count) && count <= MAX_RANK ? count : 0;
}

static bool has_formula(const Sizer *sizer, const Model *model, ValueId value) {
    const Size *elements = dtype_is_integer(infer_type(model, value)->dtype) ? infer_elements(model, value) : NULL;
    for (Size i = 0; elements && i < few_elements(model, value); i++)
        if (!size_is_const(sizer_value(sizer, elements[i]))) return false;
    return elements != NULL;
}

/* The place of a leaf that holds a few integers of the caller's, such as a length; otherwise SIZE_MAX. */
static size_t length_leaf(const Question *question, Side side, ValueId value) {
    EACH_IN (leaf, question->leaves)
        if (leaf->of[side] == value && dtype_is_integer(leaf->type->dtype) && dtype_size(leaf->type->dtype) >= 4 &&
            !leaf->elements && !leaf->fixed.kind && !leaf->ranged && !leaf->limited)
            return (size_t)(leaf - question->leaves.items);
    return SIZE_MAX;
}

/* How a value follows from the edge. */
typedef struct {
    int nodes;       /* -1 if it rests on other data */
    uint64_t digest; /* of those nodes, and of what they start from */
} Derivation;

static uint64_t start_digest(const Sizer *sizer, const Arithmetic *arithmetic, ValueId value) {
    uint64_t digest = length_leaf(sizer->question, arithmetic->side, value);
    for (Size i = 0; has_formula(sizer, arithmetic->model, value) && i < few_elements(arithmetic->model, value); i++)
        digest = hash_combine(digest, (uint64_t)infer_elements(arithmetic->model, value)[i]);
    return digest;
}

/* Adds to the edge. */
static Derivation trace_sizes(const Sizer *sizer, Arithmetic *arithmetic, ValueId value) {
    const Model *model = arithmetic->model;
    Ids pending = {0};
    Derivation trace = {0};
    for (vec_push(&pending, value); pending.count && trace.nodes >= 0;) {
        ValueId next = vec_pop(&pending);
        if (value_is_constant(model, next)) continue;
        const Node *node = model_node(model, model_value(model, next)->producer);
        if (few_elements(model, next) &&
            (has_formula(sizer, model, next) || length_leaf(sizer->question, arithmetic->side, next) != SIZE_MAX)) {
            vec_push(&arithmetic->edge, next);
            trace.digest = hash_combine(trace.digest, start_digest(sizer, arithmetic, next));
        } else if (!few_elements(model, next) || !node || node_has_subgraphs(node) || ++trace.nodes > MOST_NODES) {
            trace.nodes = -1;
        } else {
            node_reads(model, node, &pending);
            trace.digest = hash_combine(trace.digest, fingerprint_node(model, node, WEIGHTS_BY_CONTENTS));
        }
    }
    vec_free(&pending);
    return trace;
}

static void add_pair(const Sizer *sizer, Arithmetic *sides, Pair pair) {
    size_t edges[] = {sides[0].edge.count, sides[1].edge.count};
    Derivation a = trace_sizes(sizer, &sides[0], pair.of[0]), b = trace_sizes(sizer, &sides[1], pair.of[1]);
    bool is_swept = MIN(a.nodes, b.nodes) >= 0 && MAX(a.nodes, b.nodes) > 0 && a.digest != b.digest &&
                    sides[0].wanted.count < MOST_SWEPT;
    for (int side = 0; side < 2; side++) {
        if (is_swept)
            vec_push(&sides[side].wanted, pair.of[side]);
        else
            sides[side].edge.count = edges[side];
    }
}

static Size edge_element(const Sizer *sizer, const Arithmetic *arithmetic, ValueId value, size_t index) {
    if (!has_formula(sizer, arithmetic->model, value)) return arithmetic->length;
    return sizer_value(sizer, infer_elements(arithmetic->model, value)[index]);
}

static Run run_arithmetic(const Sizer *sizer, const Arithmetic *arithmetic) {
    const Model *model = arithmetic->model;
    Feeds feeds = {0};
    Map fed = {0};
    EACH_IN (value, arithmetic->edge) {
        const Type *type = infer_type(model, *value);
        Tensor *tensor = map_add(&fed, *value) ? tensor_new(type->dtype, type->rank, type->dims, NULL) : NULL;
        for (size_t i = 0; tensor && i < tensor->count; i++)
            tensor_set_int(tensor, i, edge_element(sizer, arithmetic, *value, i));
        if (tensor) vec_push(&feeds, (Feed){*value, datum_of_tensor(tensor)});
    }
    Run run = run_declared(
        &(Task){model, .feeds = feeds.items, feeds.count, arithmetic->wanted.items, arithmetic->wanted.count});
    feeds_free(&feeds);
    map_free(&fed);
    return run;
}

/* A bit for each pair of values that differs at the present sizes. */
static unsigned differing_pairs(const Sizer *sizer, const Arithmetic *sides) {
    Run before = run_arithmetic(sizer, &sides[SIDE_BEFORE]), after = run_arithmetic(sizer, &sides[SIDE_AFTER]);
    unsigned differing = 0;
    for (size_t i = 0; before.results && after.results && i < before.count; i++)
        differing |= (unsigned)(gap_between(before.results[i], after.results[i], true).kind != GAP_NONE) << i;
    run_free(&before);
    run_free(&after);
    return differing;
}

static uint64_t edge_digest(const Sizer *sizer, const Arithmetic *sides) {
    uint64_t digest = 0;
    for (const Arithmetic *side = sides; side < sides + 2; side++)
        EACH_IN (value, side->edge)
            for (Size i = 0; i < few_elements(side->model, *value); i++)
                digest = hash_combine(digest, (uint64_t)edge_element(sizer, side, *value, (size_t)i));
    return digest;
}

/* The places of the free symbols that bear on the arithmetic. */
static Ids symbols_of(Sizer *sizer, const Arithmetic *sides) {
    Ids places = {0};
    uint64_t usual = edge_digest(sizer, sides);
    EACH_IN (symbol, sizer->symbols) {
        symbol->value += LONGEST_PLAIN_SIZE;
        if (symbol_is_free(symbol) && edge_digest(sizer, sides) != usual)
            vec_push(&places, (uint32_t)(symbol - sizer->symbols.items));
        symbol->value -= LONGEST_PLAIN_SIZE;
    }
    return places;
}

/* The first round counts up with all sizes equal, as in a square image. The second takes unrelated ones, and ever
 * larger, up to those that a float no longer holds. */
static int64_t size_at(const Steering *steering, int64_t least, size_t symbols, int step, Random *random) {
    if (steering->number == steering->aim->first) return least + step;
    double growth = exp2(FARTHEST_BITS / (double)symbols) / 2 / LEAST_FAR;
    return (int64_t)(LEAST_FAR * pow(growth, (double)step / STEPS) * (1 + random_unit(random)));
}

/* The places of the leaves that are lengths there. */
static Ids lengths_of(const Question *question, const Arithmetic *arithmetic) {
    Ids places = {0};
    EACH_IN (value, arithmetic->edge) {
        size_t place = length_leaf(question, arithmetic->side, *value);
        if (place != SIZE_MAX) vec_push(&places, (uint32_t)place);
    }
    return places;
}

/* Pairs that differ at the usual sizes have been tried there already. */
static bool sweep(Steering *steering, Arithmetic *sides, bool has_lengths) {
    Sizer *sizer = &steering->trials->sizer;
    Ids places = symbols_of(sizer, sides);
    unsigned known = differing_pairs(sizer, sides);
    Random random = {question_of(steering)->options->seed};
    size_t count = places.count + has_lengths;
    int64_t least = 1;
    bool found = false;
    EACH_IN (place, places) least = MAX(least, symbol_at(steering, *place)->value);
    for (int step = 0; count && step < STEPS && !found; step++) {
        EACH_IN (place, places) {
            Symbol *symbol = symbol_at(steering, *place);
            symbol->value = symbol->aimed = size_at(steering, least, count, step, &random);
        }
        sides[SIDE_BEFORE].length = sides[SIDE_AFTER].length = size_at(steering, least, count, step, &random);
        found = (differing_pairs(sizer, sides) & ~known) != 0;
    }
    vec_free(&places);
    return found;
}

/* A slice would cut both sides' lengths to a short axis alike. The batch is the least likely to be meant. */
static void make_room(Steering *steering, int64_t length) {
    Symbol *chosen = NULL;
    EACH_IN (symbol, steering->trials->sizer.symbols)
        if (symbol_is_free(symbol) && symbol->aimed < 0 && (!chosen || !chosen->axis)) chosen = symbol;
    if (chosen && length <= LONGEST_PLAIN_SIZE) chosen->aimed = length;
}

static void plant_length(Steering *steering, size_t place, int64_t length) {
    const Tensor *old = steering_movable(steering, place);
    Tensor *tensor = old ? tensor_copy(old, NULL) : NULL;
    for (size_t i = 0; tensor && i < tensor->count; i++) tensor_set_int(tensor, i, length);
    steering_set_leaf(steering, place, datum_of_tensor(tensor));
}

static const Node *user_like(const Model *model, ValueId value, const Node *like) {
    EACH_USE (use, model, value)
        if (use.node && model_node(model, use.node)->op == like->op) return model_node(model, use.node);
    return NULL;
}

/* Floats may differ at every size, and still be cast to the same integers. */
static void add_pair_or_users(const Sizer *sizer, Arithmetic *sides, Pair pair, int depth) {
    const Model *before = sides[SIDE_BEFORE].model, *after = sides[SIDE_AFTER].model;
    if (!dtype_is_float(infer_type(before, pair.of[SIDE_BEFORE])->dtype)) {
        add_pair(sizer, sides, pair);
        return;
    }
    if (!depth || !few_elements(before, pair.of[SIDE_BEFORE]) || value_is_constant(before, pair.of[SIDE_BEFORE]))
        return;
    EACH_USE (use, before, pair.of[SIDE_BEFORE]) {
        const Node *user = model_node(before, use.node),
                   *other = user ? user_like(after, pair.of[SIDE_AFTER], user) : NULL;
        if (other && node_output(user, 0) && node_output(other, 0))
            add_pair_or_users(sizer, sides, (Pair){{user->outputs[0], other->outputs[0]}}, depth - 1);
    }
}

bool steer_by_sweep(Steering *steering) {
    const Question *question = question_of(steering);
    Arithmetic sides[] = {{question->models[SIDE_BEFORE], SIDE_BEFORE, .length = 1},
                          {question->models[SIDE_AFTER], SIDE_AFTER, .length = 1}};
    EACH_IN (pair, steering->aim->pairs) add_pair_or_users(&steering->trials->sizer, sides, *pair, FLOAT_DEPTH);
    Ids lengths = lengths_of(question, &sides[SIDE_BEFORE]);
    bool found = sides[SIDE_BEFORE].wanted.count && sweep(steering, sides, lengths.count > 0);
    if (found && lengths.count) make_room(steering, sides[SIDE_BEFORE].length);
    found = found && steering_refill(steering);
    for (size_t i = 0; found && i < lengths.count; i++)
        plant_length(steering, lengths.items[i], sides[SIDE_BEFORE].length);
    vec_free(&lengths);
    for (int side = 0; side < 2; side++) {
        vec_free(&sides[side].wanted);
        vec_free(&sides[side].edge);
    }
    return found;
}
