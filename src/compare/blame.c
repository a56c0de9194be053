/* A node that makes an error need not be at fault: a sound rewrite may move a scale from one layer to the next, or drop
 * a shift before a Softmax. Nor is a node innocent because its error fades, as it does in a saturated Softmax. So the
 * error is followed to where it fades, and that stretch is tried alone, on inputs of every size. */
#include "compare/blame.h"

#include "base/interrupt.h"
#include "compare/examine.h"

enum { FADED = 30, MAX_TRAIL = 96, MAX_REMEASURED = 12, MAX_SUSPECTS = 400, LATER_SUSPECTS = 20 };

typedef struct {
    Inside *inside;
    double faint; /* an error that counts as faded */
    VEC(InnerPair *) trail;
    VEC(Pair) ends;
    bool persists; /* to an output, or past the longest trail */
} ErrorPath;

static bool is_suspect(const InnerPair *match) {
    return match->made.outcome >= OUTCOME_NOISIER;
}

/* Error that came from elsewhere does not count, so the value is computed again with the trail's error alone. */
static bool has_faded(const ErrorPath *path, const InnerPair *match) {
    if (gap_share(&match->total) <= path->faint) return true;
    if (path->trail.count > MAX_REMEASURED) return false;
    InnerPair again = *match;
    inside_measure(path->inside, &again, true);
    return again.made.outcome <= OUTCOME_TOLERATED;
}

static void join_trail(ErrorPath *path, InnerPair *match) {
    vec_push(&path->trail, match);
    match->forced = false;
}

static void reach_users(const Model *model, ValueId value, Map *reached, bool *is_output) {
    EACH_USE (use, model, value) {
        *is_output |= use.graph == model->main;
        NodeId node = use.node ? use.node : model_graph(model, use.graph)->owner;
        const Node *user = node ? model_node(model, node_ancestor_in(model, node, model->main)) : NULL;
        for (size_t i = 0; user && i < user->output_count; i++)
            if (user->outputs[i]) map_add(reached, user->outputs[i]);
    }
}

/* In running order, so that all of the trail that leads to a value is known before it is judged. */
static void follow_error(ErrorPath *path, InnerPair *start, size_t position) {
    const Ids *values = &path->inside->values[SIDE_AFTER];
    const Model *model = path->inside->tasks[SIDE_AFTER].model;
    Map reached = {0};
    map_add(&reached, start->pair.of[SIDE_AFTER]);
    for (size_t i = position; reached.count && i < values->count && !path->persists; i++) {
        if (!map_has(&reached, values->items[i])) continue;
        map_remove(&reached, values->items[i]);
        InnerPair *match = inside_match(path->inside, SIDE_AFTER, values->items[i]);
        if (match && match != start && has_faded(path, match)) {
            vec_push(&path->ends, match->pair);
            continue;
        }
        if (match) join_trail(path, match);
        reach_users(model, values->items[i], &reached, &path->persists);
        path->persists |= path->trail.count > MAX_TRAIL;
    }
    map_free(&reached);
}

static ValueId trusted_partner(void *context, Side side, ValueId value) {
    const ErrorPath *path = context;
    const InnerPair *match = inside_match(path->inside, side, value);
    if (!match || !match->forced || is_suspect(match) || !match_has_one_type(path->inside, match)) return 0;
    return gap_is_close(&match->total) || gap_share(&match->total) <= path->faint ? match->pair.of[!side] : 0;
}

static bool outputs_feel(const ErrorPath *path, const Comparison *comparison) {
    for (size_t i = 0; i < comparison->output_count; i++) {
        const InnerPair *match = inside_match(path->inside, SIDE_AFTER, comparison->outputs[i].of[SIDE_AFTER]);
        if (match && gap_share(&match->total) > path->faint) return true;
    }
    return false;
}

/* Only numbers count: that the stretch fails, or gives another shape, may just show that it was paired amiss. */
static Certainty try_alone(Examiner *examiner, const ErrorPath *path) {
    if (!path->ends.count) return FAULT_NONE;
    Answer answer = examine(examiner, path->ends.items, path->ends.count, EXAMINE_AMENDS);
    bool differs = answer.verdict == VERDICT_DIFFERENT && answer.witness.judgement.gap.kind == GAP_NUMBERS;
    Certainty certainty = !differs ? FAULT_NONE : answer.unconstrained ? FAULT_CERTAIN : FAULT_LIKELY;
    answer_free(&answer);
    return certainty;
}

static Certainty try_suspect(Examiner *examiner, ErrorPath *path, InnerPair *match, size_t position,
                             bool outputs_differ) {
    path->faint = MIN(gap_share(&match->made.gap), gap_share(&match->total)) / FADED;
    follow_error(path, match, position);
    Certainty certainty = path->persists ? FAULT_NONE : try_alone(examiner, path);
    if (path->persists && (outputs_differ || outputs_feel(path, examiner->kinship.comparison)))
        certainty = FAULT_CERTAIN;
    /* The values of an innocent trail mean something else on each side, so they stay unforced and are not suspects. */
    for (size_t i = 0; i < path->trail.count; i++) {
        InnerPair *on_trail = path->trail.items[i];
        if (certainty) on_trail->forced = on_trail->total.kind <= GAP_NON_FINITE;
        on_trail->benign = !certainty;
    }
    vec_free(&path->trail);
    vec_free(&path->ends);
    path->persists = false;
    return certainty;
}

static bool is_forced(void *inside, ValueId value) {
    const InnerPair *match = inside_match(inside, SIDE_AFTER, value);
    return match && match->forced;
}

/* Values that pair only by their elements raise no suspicion, since they may be near by chance. But once what follows
 * is at fault, the first of them that makes such an error is where it starts. */
static InnerPair *earliest_cause(Inside *inside, InnerPair *blamed) {
    const Model *model = inside->tasks[SIDE_AFTER].model;
    InnerPair *cause = NULL;
    Ids reads = {0};
    node_reads(model, model_node(model, model_value(model, blamed->pair.of[SIDE_AFTER])->producer), &reads);
    Cone cone = cone_of(model, reads.items, reads.count, is_forced, inside);
    for (size_t i = 0; i < cone.nodes.count && !cause; i++) {
        InnerPair *match = inside_match(inside, SIDE_AFTER, node_output(model_node(model, cone.nodes.items[i]), 0));
        if (!match || !match->by_value || !is_suspect(match)) continue;
        double ratio = gap_share(&match->made.gap) / gap_share(&blamed->made.gap);
        if (ratio > 1.0 / FADED && ratio < FADED) cause = match;
    }
    cone_free(&cone);
    vec_free(&reads);
    if (!cause) return blamed;
    cause->benign = false;
    cause->forced = true;
    return cause;
}

Blame blame_inside(Inside *inside, const Comparison *comparison, bool outputs_differ) {
    ErrorPath path = {inside};
    Examiner examiner = {{comparison, trusted_partner, &path}};
    kinship_start(&examiner.kinship);
    Blame blame = {0};
    InnerPair *first = NULL;
    const Ids *values = &inside->values[SIDE_AFTER];
    for (size_t i = 0, left = MAX_SUSPECTS; i < values->count && left; i++) {
        InnerPair *match = inside_match(inside, SIDE_AFTER, values->items[i]);
        if (!match || match->benign || interrupted()) continue;
        inside_measure(inside, match, true);
        if (!is_suspect(match)) continue;
        if (match->by_value) {
            match->forced = false;
            match->benign = true;
            continue;
        }
        left--;
        if (!first) first = match;
        Certainty certainty = try_suspect(&examiner, &path, match, i, outputs_differ);
        if (!certainty || blame.match) continue;
        blame = (Blame){earliest_cause(inside, match), certainty};
        /* Where the outputs differ, later faults are listed too, so those that are none must be told. */
        left = outputs_differ ? LATER_SUSPECTS : 0;
    }
    examiner_free(&examiner);
    if (blame.match || !outputs_differ || !first) return blame;
    first->benign = false;
    return (Blame){first, FAULT_LIKELY};
}
