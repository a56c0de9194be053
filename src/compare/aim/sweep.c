/* Inference has no formula for a size that passes through a float, as the start of a centre crop does. So both sides'
 * arithmetic on sizes is run alone, at thousands of sizes, until they part. */
#include <math.h>

#include "compare/aim/formulas.h"
#include "ir/fingerprint.h"

enum { MOST_NODES = 64, MOST_SWEPT = 8, FLOAT_DEPTH = 4, STEPS = 1100, LEAST_FAR = 64, FARTHEST_BITS = 24 };

/* The values that one side computes, and those with a formula that it starts from. */
typedef struct {
    const Model *model;
    Ids wanted, edge;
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

/* The number of nodes between the value and those with a formula, which are added to `edge`; -1 if it rests on data. */
static int trace_sizes(const Sizer *sizer, const Model *model, ValueId value, Ids *edge) {
    Ids pending = {0};
    int nodes = 0;
    for (vec_push(&pending, value); pending.count && nodes >= 0;) {
        ValueId next = vec_pop(&pending);
        if (value_is_constant(model, next)) continue;
        const Node *node = model_node(model, model_value(model, next)->producer);
        if (few_elements(model, next) && has_formula(sizer, model, next))
            vec_push(edge, next);
        else if (!few_elements(model, next) || !node || node_has_subgraphs(node) || ++nodes > MOST_NODES)
            nodes = -1;
        else
            node_reads(model, node, &pending);
    }
    vec_free(&pending);
    return nodes;
}

static void add_pair(const Sizer *sizer, Arithmetic *sides, Pair pair) {
    size_t edges[] = {sides[0].edge.count, sides[1].edge.count};
    int nodes[2];
    for (int side = 0; side < 2; side++)
        nodes[side] = trace_sizes(sizer, sides[side].model, pair.of[side], &sides[side].edge);
    bool is_swept = MIN(nodes[0], nodes[1]) >= 0 && MAX(nodes[0], nodes[1]) > 0 && sides[0].wanted.count < MOST_SWEPT;
    for (int side = 0; side < 2; side++) {
        if (is_swept)
            vec_push(&sides[side].wanted, pair.of[side]);
        else
            sides[side].edge.count = edges[side];
    }
}

static Run run_arithmetic(const Sizer *sizer, const Arithmetic *arithmetic) {
    const Model *model = arithmetic->model;
    Feeds feeds = {0};
    Map fed = {0};
    EACH_IN (value, arithmetic->edge) {
        const Type *type = infer_type(model, *value);
        Tensor *tensor = map_add(&fed, *value) ? tensor_new(type->dtype, type->rank, type->dims, NULL) : NULL;
        for (size_t i = 0; tensor && i < tensor->count; i++)
            tensor_set_int(tensor, i, sizer_value(sizer, infer_elements(model, *value)[i]));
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
                digest = hash_combine(digest, (uint64_t)sizer_value(sizer, infer_elements(side->model, *value)[i]));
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

/* Pairs that differ at the usual sizes have been tried there already. */
static bool sweep(Steering *steering, const Arithmetic *sides) {
    Sizer *sizer = &steering->trials->sizer;
    Ids places = symbols_of(sizer, sides);
    unsigned known = differing_pairs(sizer, sides);
    Random random = {question_of(steering)->options->seed};
    int64_t least = 1;
    bool found = false;
    EACH_IN (place, places) least = MAX(least, symbol_at(steering, *place)->value);
    for (int step = 0; places.count && step < STEPS && !found; step++) {
        EACH_IN (place, places) {
            Symbol *symbol = symbol_at(steering, *place);
            symbol->value = symbol->aimed = size_at(steering, least, places.count, step, &random);
        }
        found = (differing_pairs(sizer, sides) & ~known) != 0;
    }
    vec_free(&places);
    return found;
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
    Arithmetic sides[] = {{question->models[SIDE_BEFORE]}, {question->models[SIDE_AFTER]}};
    EACH_IN (pair, steering->aim->pairs) add_pair_or_users(&steering->trials->sizer, sides, *pair, FLOAT_DEPTH);
    bool found = sides[SIDE_BEFORE].wanted.count && sweep(steering, sides);
    for (int side = 0; side < 2; side++) {
        vec_free(&sides[side].wanted);
        vec_free(&sides[side].edge);
    }
    return found && steering_refill(steering);
}
