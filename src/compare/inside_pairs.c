/* Which inner values of two models stand for which, going by ids, structure and the elements that they hold. */
#include <math.h>

#include "base/interrupt.h"
#include "compare/inside.h"
#include "infer/infer.h"
#include "ir/fingerprint.h"

enum { SKETCH_SAMPLES = 32, NEIGHBOURS = 4, FEWEST_TELLING_ELEMENTS = 4, INHERITED_FACTOR = 8 };

typedef struct {
    Inside *inside;
    Pairing structure;
    Map chosen; /* from the second side's values to 1 + their place in `matches` */
    Map taken;  /* the first side's */
    VEC(InnerPair) matches;
} Matcher;

static Gap gap_of(const Inside *inside, Pair pair) {
    return gap_between(trace_get(&inside->traces[SIDE_BEFORE], pair.of[SIDE_BEFORE]),
                       trace_get(&inside->traces[SIDE_AFTER], pair.of[SIDE_AFTER]), true);
}

static bool is_free(const Matcher *matcher, Pair pair) {
    for (int side = 0; side < 2; side++)
        if (!trace_get(&matcher->inside->traces[side], pair.of[side]).kind) return false;
    return !map_has(&matcher->taken, pair.of[SIDE_BEFORE]) && !map_has(&matcher->chosen, pair.of[SIDE_AFTER]);
}

static void choose(Matcher *matcher, Pair pair, Gap total, bool by_value) {
    vec_push(&matcher->matches, (InnerPair){pair, total, .by_value = by_value, .forced = total.kind <= GAP_NON_FINITE});
    map_put(&matcher->chosen, pair.of[SIDE_AFTER], matcher->matches.count);
    map_add(&matcher->taken, pair.of[SIDE_BEFORE]);
}

static void pair_by_place(Matcher *matcher, bool only_close) {
    const Ids *values = &matcher->inside->values[SIDE_AFTER];
    const ValueId *places = matcher->structure.values[SIDE_AFTER];
    for (size_t i = 0; i < values->count && !interrupted(); i++) {
        Pair pair = {{places ? places[values->items[i]] : values->items[i], values->items[i]}};
        if (!is_free(matcher, pair)) continue;
        Gap total = gap_of(matcher->inside, pair);
        if (!only_close || gap_is_close(&total)) choose(matcher, pair, total, false);
    }
}

/* Sorting by these brings near tensors together. */
typedef struct {
    uint64_t shape;
    double sum;
    ValueId value;
} Sketch;

static Sketch sketch_of(const Trace *trace, ValueId value) {
    const Tensor *tensor = trace_get(trace, value).tensor;
    if (!tensor || !dtype_is_float(tensor->dtype) || tensor->count < FEWEST_TELLING_ELEMENTS) return (Sketch){0};
    Sketch sketch = {1, 0, value};
    for (int axis = 0; axis < tensor->rank; axis++) sketch.shape = hash_combine(sketch.shape, tensor->dims[axis]);
    for (size_t i = 0; i < SKETCH_SAMPLES; i++) {
        double real = tensor_real(tensor, hash_mix(i + 1) % tensor->count);
        if (isfinite(real)) sketch.sum += (double)(i + 1) * real / (1 + fabs(real));
    }
    return sketch;
}

static int compare_sketches(const void *first, const void *second) {
    const Sketch *a = first, *b = second;
    if (a->shape != b->shape) return a->shape < b->shape ? -1 : 1;
    if (a->sum != b->sum) return a->sum < b->sum ? -1 : 1;
    return (a->value > b->value) - (a->value < b->value);
}

static void pair_with_nearest(Matcher *matcher, const Sketch *sorted, size_t count, Sketch own) {
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare_sketches(&sorted[middle], &(Sketch){own.shape, own.sum}) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    InnerPair best = {0};
    for (size_t i = low - MIN(low, NEIGHBOURS); i < MIN(count, low + NEIGHBOURS); i++) {
        Pair pair = {{sorted[i].value, own.value}};
        if (sorted[i].shape != own.shape || !is_free(matcher, pair)) continue;
        Gap gap = gap_of(matcher->inside, pair);
        if (gap_is_close(&gap) && (!best.by_value || gap.mean < best.total.mean))
            best = (InnerPair){pair, gap, .by_value = true};
    }
    if (best.by_value) choose(matcher, best.pair, best.total, true);
}

static void pair_by_value(Matcher *matcher) {
    const Inside *inside = matcher->inside;
    VEC(Sketch) sorted = {0};
    for (size_t i = 0; i < inside->values[SIDE_BEFORE].count; i++) {
        ValueId value = inside->values[SIDE_BEFORE].items[i];
        Sketch sketch = map_has(&matcher->taken, value) ? (Sketch){0} : sketch_of(&inside->traces[SIDE_BEFORE], value);
        if (sketch.value) vec_push(&sorted, sketch);
    }
    if (sorted.count) qsort(sorted.items, sorted.count, sizeof *sorted.items, compare_sketches);
    for (size_t i = 0; sorted.count && i < inside->values[SIDE_AFTER].count && !interrupted(); i++) {
        ValueId value = inside->values[SIDE_AFTER].items[i];
        Sketch own = map_has(&matcher->chosen, value) ? (Sketch){0} : sketch_of(&inside->traces[SIDE_AFTER], value);
        if (own.value) pair_with_nearest(matcher, sorted.items, sorted.count, own);
    }
    vec_free(&sorted);
}

static bool has_same_operation(const Inside *inside, const Node *before, const Node *after) {
    return before && after && before->input_count == after->input_count && !node_has_subgraphs(after) &&
           fingerprint_node(inside->tasks[SIDE_BEFORE].model, before, WEIGHTS_BY_TYPE) ==
               fingerprint_node(inside->tasks[SIDE_AFTER].model, after, WEIGHTS_BY_TYPE);
}

static InnerPair *chosen_for(const Matcher *matcher, ValueId after) {
    uint64_t place = after ? map_get(&matcher->chosen, after) : 0;
    return place ? &matcher->matches.items[place - 1] : NULL;
}

/* The one pair of computed inputs that nothing but, at most, their elements has paired; empty if there is no such one,
 * or if another input could account for an error of this share. */
static Pair loose_inputs(const Matcher *matcher, const Node *before, const Node *after, double share) {
    Pair loose = {0};
    for (size_t port = 0; port < after->input_count; port++) {
        Pair pair = {{before->inputs[port], after->inputs[port]}};
        const InnerPair *match = chosen_for(matcher, pair.of[SIDE_AFTER]);
        if (match && match->pair.of[SIDE_BEFORE] != pair.of[SIDE_BEFORE]) return (Pair){0};
        if (match && !match->by_value && gap_share(&match->total) * INHERITED_FACTOR > share) return (Pair){0};
        if (match ? !match->by_value || gap_is_plain_rounding(&match->total) : !is_free(matcher, pair)) continue;
        if (!model_value(matcher->inside->tasks[SIDE_AFTER].model, pair.of[SIDE_AFTER])->producer) continue;
        if (loose.of[SIDE_AFTER]) return (Pair){0};
        loose = pair;
    }
    return loose;
}

/* Where one operation gives two results that differ, its inputs stand for each other, however unlike their own nodes
 * are. Otherwise the first node that both sides have would be blamed for what comes before it. */
static void pair_backwards(Matcher *matcher) {
    const Inside *inside = matcher->inside;
    const Model *before = inside->tasks[SIDE_BEFORE].model, *after = inside->tasks[SIDE_AFTER].model;
    for (size_t i = inside->values[SIDE_AFTER].count; i-- > 0 && !interrupted();) {
        const InnerPair *match = chosen_for(matcher, inside->values[SIDE_AFTER].items[i]);
        if (!match || match->by_value || gap_is_plain_rounding(&match->total)) continue;
        const Node *old = model_node(before, model_value(before, match->pair.of[SIDE_BEFORE])->producer);
        const Node *now = model_node(after, model_value(after, match->pair.of[SIDE_AFTER])->producer);
        Pair inputs = has_same_operation(inside, old, now) ? loose_inputs(matcher, old, now, gap_share(&match->total))
                                                           : (Pair){0};
        InnerPair *known = chosen_for(matcher, inputs.of[SIDE_AFTER]);
        if (known) known->by_value = false;
        if (known || !inputs.of[SIDE_AFTER]) continue;
        Gap total = gap_of(inside, inputs);
        if (total.kind <= GAP_NON_FINITE) choose(matcher, inputs, total, false);
    }
}

/* Two sizes that differ, though all that follows from them agrees, are two of an exporter's many alike nodes that a
 * guess has mixed up. */
static bool is_mistaken(const Matcher *matcher, Pair pair) {
    const Model *after = matcher->inside->tasks[SIDE_AFTER].model;
    if (!infer_elements(after, pair.of[SIDE_AFTER])) return false;
    EACH_USE (use, after, pair.of[SIDE_AFTER]) {
        const Node *user = model_node(after, use.node);
        const InnerPair *result = user ? chosen_for(matcher, node_output(user, 0)) : NULL;
        if (!user) return false;
        bool shapes = node_port_role(after, user, use.port) == PORT_SHAPE;
        if (result && (shapes ? result->total.kind >= GAP_SHAPE : !gap_is_close(&result->total))) return false;
    }
    return true;
}

/* Values that differ, and that no like nodes read, are more likely steps of two different formulas. */
static bool has_like_users(const Inside *inside, Pair pair) {
    const Model *before = inside->tasks[SIDE_BEFORE].model, *after = inside->tasks[SIDE_AFTER].model;
    Map operators = {0};
    bool alike = false;
    EACH_USE (use, before, pair.of[SIDE_BEFORE])
        map_add(&operators, use.node ? fingerprint_operator(model_node(before, use.node)) | 1 : 2);
    EACH_USE (use, after, pair.of[SIDE_AFTER])
        alike |= map_has(&operators, use.node ? fingerprint_operator(model_node(after, use.node)) | 1 : 2);
    map_free(&operators);
    return alike;
}

/* From the last value back, so that the results of a value's users are settled first. */
static void pair_unlike(Matcher *matcher) {
    const Ids *values = &matcher->inside->values[SIDE_AFTER];
    for (size_t i = values->count; i-- > 0 && !interrupted();) {
        Pair pair = {{matcher->structure.values[SIDE_AFTER][values->items[i]], values->items[i]}};
        if (is_free(matcher, pair) && has_like_users(matcher->inside, pair) && !is_mistaken(matcher, pair))
            choose(matcher, pair, gap_of(matcher->inside, pair), false);
    }
}

static void list_matches(Inside *inside, const Matcher *matcher) {
    for (size_t i = 0; i < inside->values[SIDE_AFTER].count; i++) {
        uint64_t place = map_get(&matcher->chosen, inside->values[SIDE_AFTER].items[i]);
        if (!place) continue;
        vec_push(&inside->matches, matcher->matches.items[place - 1]);
        for (int side = 0; side < 2; side++)
            map_put(&inside->places[side], vec_last(&inside->matches).pair.of[side], inside->matches.count);
    }
}

void inside_pair(Inside *inside, const Pair *outputs, size_t output_count) {
    const Model *before = inside->tasks[SIDE_BEFORE].model, *after = inside->tasks[SIDE_AFTER].model;
    Matcher matcher = {inside};
    for (size_t i = 0; i < output_count; i++)
        if (is_free(&matcher, outputs[i])) choose(&matcher, outputs[i], gap_of(inside, outputs[i]), false);
    Error error;
    if (!before || before->lineage == after->lineage || pair_by_structure(before, after, &matcher.structure, &error)) {
        /* An id is a claim, which elements cannot overrule. Structure is a guess, which they can. */
        bool guessed = matcher.structure.values[SIDE_AFTER] != NULL;
        pair_by_place(&matcher, guessed);
        if (before) pair_by_value(&matcher);
        if (guessed) pair_unlike(&matcher);
        if (before) pair_backwards(&matcher);
    }
    list_matches(inside, &matcher);
    pairing_free(&matcher.structure);
    map_free(&matcher.chosen);
    map_free(&matcher.taken);
    vec_free(&matcher.matches);
}
