/* A node that makes an error need not be at fault: a sound rewrite may move a scale from one layer to the next, or drop
 * a shift before a Softmax. Nor is a node innocent because its error fades, as it does in a saturated Softmax. So the
 * error is followed to where it fades, and that stretch is tried alone, on inputs of every size. */
#include "compare/blame.h"

#include "base/interrupt.h"
#include "compare/examine.h"

enum { FADED = 30, MAX_TRAIL = 96, MAX_REMEASURED = 12, MAX_SUSPECTS = 400 };

typedef struct {
    Inside *inside;
    double faint; /* an error that counts as faded */
    VEC(Match *) trail;
    VEC(Pair) ends;
    bool persists; /* to an output, or past the longest trail */
} Pursuit;

static bool is_suspect(const Match *match) {
    return match->made.outcome >= OUTCOME_NOISIER;
}

/* Error that came from elsewhere does not count, so the value is computed again with the trail's error alone. */
static bool has_faded(const Pursuit *pursuit, const Match *match) {
    if (gap_share(&match->total) <= pursuit->faint) return true;
    if (pursuit->trail.count > MAX_REMEASURED) return false;
    Match again = *match;
    inside_measure(pursuit->inside, &again, true);
    return again.made.outcome <= OUTCOME_TOLERATED;
}

static void join_trail(Pursuit *pursuit, Match *match) {
    vec_push(&pursuit->trail, match);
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
static void pursue(Pursuit *pursuit, Match *start, size_t position) {
    const Ids *values = &pursuit->inside->values[SIDE_AFTER];
    const Model *model = pursuit->inside->tasks[SIDE_AFTER].model;
    Map reached = {0};
    map_add(&reached, start->pair.of[SIDE_AFTER]);
    for (size_t i = position; reached.count && i < values->count && !pursuit->persists; i++) {
        if (!map_has(&reached, values->items[i])) continue;
        map_remove(&reached, values->items[i]);
        Match *match = inside_match(pursuit->inside, SIDE_AFTER, values->items[i]);
        if (match && match != start && has_faded(pursuit, match)) {
            vec_push(&pursuit->ends, match->pair);
            continue;
        }
        if (match) join_trail(pursuit, match);
        reach_users(model, values->items[i], &reached, &pursuit->persists);
        pursuit->persists |= pursuit->trail.count > MAX_TRAIL;
    }
    map_free(&reached);
}

static ValueId trusted_partner(void *context, Side side, ValueId value) {
    const Pursuit *pursuit = context;
    const Match *match = inside_match(pursuit->inside, side, value);
    if (!match || !match->forced || is_suspect(match) || !match_has_one_type(pursuit->inside, match)) return 0;
    return gap_is_close(&match->total) || gap_share(&match->total) <= pursuit->faint ? match->pair.of[!side] : 0;
}

static bool outputs_feel(const Pursuit *pursuit, const Comparison *comparison) {
    for (size_t i = 0; i < comparison->output_count; i++) {
        const Match *match = inside_match(pursuit->inside, SIDE_AFTER, comparison->outputs[i].of[SIDE_AFTER]);
        if (match && gap_share(&match->total) > pursuit->faint) return true;
    }
    return false;
}

/* Only numbers count: that the stretch fails, or gives another shape, may just show that it was paired amiss. */
static Guilt try_alone(Examiner *examiner, const Pursuit *pursuit) {
    if (!pursuit->ends.count) return GUILT_NONE;
    Answer answer = examine(examiner, pursuit->ends.items, pursuit->ends.count, EXAMINE_AMENDS);
    bool differs = answer.verdict == VERDICT_DIFFERENT && answer.witness.judgement.gap.kind == GAP_NUMBERS;
    Guilt guilt = !differs ? GUILT_NONE : answer.unconstrained ? GUILT_SURE : GUILT_LIKELY;
    answer_free(&answer);
    return guilt;
}

static Guilt try_suspect(Examiner *examiner, Pursuit *pursuit, Match *match, size_t position, bool outputs_differ) {
    pursuit->faint = MIN(gap_share(&match->made.gap), gap_share(&match->total)) / FADED;
    pursue(pursuit, match, position);
    Guilt guilt = pursuit->persists ? GUILT_NONE : try_alone(examiner, pursuit);
    if (pursuit->persists && (outputs_differ || outputs_feel(pursuit, examiner->kinship.comparison)))
        guilt = GUILT_SURE;
    /* The values of an innocent trail mean something else on each side, so they stay unforced and are not suspects. */
    for (size_t i = 0; i < pursuit->trail.count; i++) {
        Match *on_trail = pursuit->trail.items[i];
        if (guilt) on_trail->forced = on_trail->total.kind <= GAP_NON_FINITE;
        on_trail->excused = !guilt;
    }
    vec_free(&pursuit->trail);
    vec_free(&pursuit->ends);
    pursuit->persists = false;
    return guilt;
}

Blame blame_inside(Inside *inside, const Comparison *comparison, bool outputs_differ) {
    Pursuit pursuit = {inside};
    Examiner examiner = {{comparison, trusted_partner, &pursuit}};
    kinship_start(&examiner.kinship);
    Blame blame = {0};
    Match *first = NULL;
    const Ids *values = &inside->values[SIDE_AFTER];
    for (size_t i = 0, suspects = 0; i < values->count && !blame.match && suspects < MAX_SUSPECTS; i++) {
        Match *match = inside_match(inside, SIDE_AFTER, values->items[i]);
        if (!match || match->excused || interrupted()) continue;
        inside_measure(inside, match, true);
        if (!is_suspect(match)) continue;
        if (match->by_value) {
            match->forced = false, match->excused = true;
            continue;
        }
        suspects++;
        if (!first) first = match;
        blame.guilt = try_suspect(&examiner, &pursuit, match, i, outputs_differ);
        if (blame.guilt) blame.match = match;
    }
    examiner_free(&examiner);
    if (blame.match || !outputs_differ || !first) return blame;
    first->excused = false;
    return (Blame){first, GUILT_LIKELY};
}
