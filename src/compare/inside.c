#include "compare/inside.h"

#include <math.h>

#include "base/interrupt.h"

enum { PLAIN_UNITS = 64 };
#define CLOSE 1e-3

double gap_share(const Gap *gap) {
    if (gap->kind > GAP_NUMBERS) return 1;
    return gap->unit > 0 ? gap->mean : (double)gap->differing / (double)MAX(gap->count, 1);
}

bool gap_is_close(const Gap *gap) {
    return gap_share(gap) <= MAX(CLOSE, 16 * gap->unit);
}

bool gap_is_plain_rounding(const Gap *gap) {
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

void inside_start(Inside *inside, const Pair *outputs, size_t output_count) {
    if (inside->tasks[SIDE_BEFORE].model) trace_side(inside, SIDE_BEFORE);
    trace_side(inside, SIDE_AFTER);
    inside_pair(inside, outputs, output_count);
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
    if (judged && !gap_is_plain_rounding(&gap)) {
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
