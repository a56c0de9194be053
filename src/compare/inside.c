#include "compare/inside.h"

#include <math.h>

#include "base/interrupt.h"
#include "infer/infer.h"
#include "ir/fingerprint.h"

enum { SKETCH_SAMPLES = 32, NEIGHBOURS = 4, FEWEST_TELLING_ELEMENTS = 4, PLAIN_UNITS = 64, INHERITED_FACTOR = 8 };
#define CLOSE 1e-3

double gap_share(const Gap *gap) {
    if (gap->kind > GAP_NUMBERS) return 1;
    return gap->unit > 0 ? gap->mean : (double)gap->differing / (double)MAX(gap->count, 1);
}

bool gap_is_close(const Gap *gap) {
    return gap_share(gap) <= MAX(CLOSE, 16 * gap->unit);
}

static bool is_plain_rounding(const Gap *gap) {
    return gap_within(gap, &(Gap){0}, 0, gap->unit < 1e-6 ? PLAIN_UNITS : 2);
}

/* ---- Tracing ---- */

static bool has_reads(const Model *model, const Node *node, const Map *lost) {
    Ids reads = {0};
    bool all = true;
    if (lost->count) node_reads(model, node, &reads);
    for (size_t i = 0; i < reads.count; i++) all &= !map_has(lost, reads.items[i]);
    vec_free(&reads);
    return all;
}

/* A node that fails stops only what depends on it. */
static void trace_side(Inside *inside, Side side) {
    const Task *task = &inside->tasks[side];
    Trace *trace = &inside->traces[side];
    Ids nodes = trace_start(trace, task);
    Map lost = {0};
    for (size_t i = 0; i < nodes.count && !interrupted(); i++) {
        const Node *node = model_node(task->model, nodes.items[i]);
        Error error;
        bool ready = has_reads(task->model, node, &lost), ran = ready && trace_step(trace, task, node, &error);
        if (ready && !ran && side == SIDE_AFTER && !inside->failed) inside->failed = node->id, inside->failure = error;
        for (size_t port = 0; port < node->output_count; port++) {
            if (node->outputs[port] && ran) vec_push(&inside->values[side], node->outputs[port]);
            if (node->outputs[port] && !ran) map_add(&lost, node->outputs[port]);
        }
    }
    map_free(&lost);
    vec_free(&nodes);
}

/* ---- Pairing ---- */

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
        if (match ? !match->by_value || is_plain_rounding(&match->total) : !is_free(matcher, pair)) continue;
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
        if (!match || match->by_value || is_plain_rounding(&match->total)) continue;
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

void inside_start(Inside *inside, const Pair *outputs, size_t output_count) {
    const Model *before = inside->tasks[SIDE_BEFORE].model, *after = inside->tasks[SIDE_AFTER].model;
    Matcher matcher = {inside};
    if (before) trace_side(inside, SIDE_BEFORE);
    trace_side(inside, SIDE_AFTER);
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

InnerPair *inside_match(const Inside *inside, Side side, ValueId value) {
    uint64_t place = value ? map_get(&inside->places[side], value) : 0;
    return place ? &inside->matches.items[place - 1] : NULL;
}

bool match_has_one_type(const Inside *inside, const InnerPair *match) {
    const Tensor *before = trace_get(&inside->traces[SIDE_BEFORE], match->pair.of[SIDE_BEFORE]).tensor;
    const Tensor *after = trace_get(&inside->traces[SIDE_AFTER], match->pair.of[SIDE_AFTER]).tensor;
    return !before || !after || before->dtype == after->dtype;
}

/* ---- The error that a node makes ---- */

typedef struct {
    const Inside *inside;
    Side side;
    ValueId root;
    Map fed;
} Stretch;

static bool ends_stretch(void *context, ValueId value) {
    const Stretch *stretch = context;
    const InnerPair *match = inside_match(stretch->inside, stretch->side, value);
    return (value != stretch->root && match && match->forced) || map_has(&stretch->fed, value);
}

/* A new reference to the reference's datum, in the type that this side has there. */
static Datum forced_datum(const Inside *inside, Side side, ValueId value) {
    Datum own = trace_get(&inside->traces[side], value);
    const InnerPair *match = side == SIDE_AFTER ? inside_match(inside, side, value) : NULL;
    if (!match || !match->forced) return datum_retain(own);
    Datum reference = trace_get(&inside->traces[SIDE_BEFORE], match->pair.of[SIDE_BEFORE]);
    return own.tensor ? datum_of_tensor(tensor_cast(reference.tensor, own.tensor->dtype, NULL))
                      : datum_retain(reference);
}

/* The task of computing a value from the nearest paired ones. `feeds` owns what it is fed. */
static Task stretch_task(const Inside *inside, Side side, const ValueId *value, Feeds *feeds) {
    Task task = inside->tasks[side];
    Stretch stretch = {inside, side, *value};
    for (size_t i = 0; i < task.feed_count; i++)
        if (model_value(task.model, task.feeds[i].value)->producer) map_add(&stretch.fed, task.feeds[i].value);
    Cone cone = cone_of(task.model, value, 1, ends_stretch, &stretch);
    for (size_t i = 0; i < cone.edge.count; i++) {
        vec_push(feeds, (Feed){cone.edge.items[i], forced_datum(inside, side, cone.edge.items[i])});
        const InnerPair *match = inside_match(inside, side, cone.edge.items[i]);
        task.rounded_feeds |= side == SIDE_AFTER && match && match->forced && !match_has_one_type(inside, match);
    }
    cone_free(&cone);
    map_free(&stretch.fed);
    task.feeds = feeds->items, task.feed_count = feeds->count, task.wanted = value, task.count = 1;
    task.reached = NULL;
    return task;
}

static Judgement judge_stretch(const Inside *inside, const InnerPair *match, const Task *own, const Run *run) {
    Datum reference = trace_get(&inside->traces[SIDE_BEFORE], match->pair.of[SIDE_BEFORE]);
    Feeds feeds = {0};
    Task tasks[2] = {*own};
    Run runs[2] = {*run, {&reference, 1}};
    Run first = {0};
    if (inside->tasks[SIDE_BEFORE].model) {
        tasks[SIDE_BEFORE] = stretch_task(inside, SIDE_BEFORE, &match->pair.of[SIDE_BEFORE], &feeds);
        tasks[SIDE_AFTER] = *own;
        first = run_declared(&tasks[SIDE_BEFORE]);
        runs[SIDE_BEFORE] = first, runs[SIDE_AFTER] = *run;
        runs[SIDE_BEFORE].results = &reference;
    }
    RunPair sides = {tasks, runs, inside->tolerance};
    sides.tolerance.any_width = true;
    Judgement judgement;
    judge_runs(&sides, &judgement);
    if (own->rounded_feeds && judgement.outcome == OUTCOME_NOISIER && judgement.gap.kind == GAP_NUMBERS)
        judgement.outcome = OUTCOME_ROUNDING;
    run_free(&first);
    feeds_free(&feeds);
    return judgement;
}

void inside_measure(const Inside *inside, InnerPair *match, bool judged) {
    match->made = (Judgement){OUTCOME_IDENTICAL};
    if (match->total.kind == GAP_NONE) return;
    Feeds feeds = {0};
    Task task = stretch_task(inside, SIDE_AFTER, &match->pair.of[SIDE_AFTER], &feeds);
    Run run = run_declared(&task);
    Datum reference = trace_get(&inside->traces[SIDE_BEFORE], match->pair.of[SIDE_BEFORE]);
    Gap gap = run.results ? gap_between(reference, run.results[0], true) : match->total;
    Outcome outcome = gap.kind ? OUTCOME_ROUNDING : OUTCOME_IDENTICAL;
    if (judged && !is_plain_rounding(&gap)) {
        match->made = run.results ? judge_stretch(inside, match, &task, &run) : (Judgement){OUTCOME_DIFFERENT};
        outcome = match->made.outcome;
    }
    match->made.outcome = outcome, match->made.gap = gap;
    run_free(&run);
    feeds_free(&feeds);
}

void inside_free(Inside *inside) {
    for (int side = 0; side < 2; side++) {
        trace_free(&inside->traces[side]);
        vec_free(&inside->values[side]);
        map_free(&inside->places[side]);
    }
    vec_free(&inside->matches);
}
