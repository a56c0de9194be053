#include "compare/doubts.h"

#include "compare/aim/aim.h"
#include "infer/infer.h"

/* ---- Thresholds ---- */

/* Such an operator holds its threshold against something that it computes, as an overlap is, so no aim leads there. */
static void note_moved_thresholds(Examiner *examiner, const Question *question) {
    const Model *model = question->models[SIDE_AFTER];
    EACH_IN (pair, question->pairs) {
        const Node *node = model_node(model, model_value(model, pair->of[SIDE_AFTER])->producer);
        if (node && (node_traits(model, node) & (OP_STEPS | OP_ELEMENTWISE)) == OP_STEPS)
            map_add(&examiner->moved, node->id);
    }
}

/* Plain data often lies just on a step, and users rely on which way it falls, as in Floor(x / 7). A last digit that
 * changes ahead of the step moves it for some input, whether or not a trial finds one. */
static void note_moved_steps(Examiner *examiner, const Question *question) {
    const Model *model = question->models[SIDE_AFTER];
    EACH_IN (pair, question->pairs) {
        ValueId value = pair->of[SIDE_AFTER];
        if (value_is_plain(question->models[SIDE_BEFORE], pair->of[SIDE_BEFORE]) &&
            examiner_sensitivity(examiner, value, SENSITIVE_STEP) && model_value(model, value)->producer)
            map_add(&examiner->moved, model_value(model, value)->producer);
    }
}

static bool has_threshold(const Model *model, const Node *node) {
    if (!node_has_trait(model, node, OP_STEPS)) return false;
    return node_has_trait(model, node, OP_ELEMENTWISE) ? node_has_trait(model, node, OP_COMPARES)
                                                       : node_input_in_role(model, node, PORT_BOUND) != 0;
}

/* Nothing makes up for the one node that has changed, so only a threshold after it hides the change; or an "any" or an
 * "all", if it is itself a comparison. A dictionary hides other keys behind its default. */
static bool hides_change(const Question *question, const Node *node) {
    const Model *model = question->models[SIDE_AFTER];
    if (question->amends && node_input_in_role(model, node, PORT_KEY)) return true;
    bool thresholds = has_threshold(model, node);
    if (!thresholds && !(question->amends && node_has_trait(model, node, OP_ORDERS))) return false;
    NodeChange change = question_only_change(question);
    return change.node && change.partner != node && (thresholds || node_has_trait(model, change.partner, OP_COMPARES));
}

static void note_hiding_thresholds(Examiner *examiner, const Question *question) {
    const Model *model = question->models[SIDE_AFTER];
    EACH_IN (pair, question->pairs) {
        const Node *node = model_node(model, model_value(model, pair->of[SIDE_AFTER])->producer);
        if (!node || !hides_change(question, node)) continue;
        map_add(&examiner->moved, node->id);
        examiner->hidden = true;
    }
}

static bool has_moved_threshold(const Examiner *examiner, const Question *question) {
    for (size_t i = 0; i < question->contents[SIDE_AFTER].count; i++)
        if (map_has(&examiner->moved, question->contents[SIDE_AFTER].items[i])) return true;
    return false;
}

void judge_thresholds(Examiner *examiner, const Region *region, Answer *answer) {
    if (region->retuned && answer->verdict != VERDICT_SAME) note_moved_thresholds(examiner, &region->question);
    if (answer->findings & FOUND_ROUNDING) note_moved_steps(examiner, &region->question);
    if (answer->verdict < VERDICT_UNDECIDED) note_hiding_thresholds(examiner, &region->question);
    answer->moved = has_moved_threshold(examiner, &region->question);
    if (answer->verdict < VERDICT_UNDECIDED && answer->moved)
        answer_conclude(answer, VERDICT_DIFFERENT, THRESHOLD_MOVED);
}

/* ---- Masks ---- */

void judge_other_marks(const Question *question, Verdict earlier, Answer *answer) {
    const Witness *witness = &answer->witness;
    bool has_meaning =
        witness->at.of[SIDE_BEFORE] ? !witness->judgement.gap.non_finite[SIDE_BEFORE] : answer->culprit != 0;
    answer->verdict = earlier;
    answer->reason = NULL;
    answer->culprit = 0;
    if (!has_meaning) return;
    Name name = model_value(question->models[SIDE_BEFORE], question_mask(question)->of[SIDE_BEFORE])->name;
    answer->unused = answer->doubted = true;
    answer_conclude(answer, VERDICT_UNDECIDED,
                    "the models agree only where \"%s\" holds 0 and 1; if it always does, state that with `input` and "
                    "range=0,1",
                    name_or_empty(name));
}

/* ---- Differences that few inputs bring about ---- */

static bool is_elementwise(const Question *question, Side side) {
    const Model *model = question->models[side];
    EACH_IN (id, question->contents[side]) {
        const Node *node = model_node(model, *id);
        if (node->input_count && !node_has_trait(model, node, OP_ELEMENTWISE | OP_IDENTITY)) return false;
    }
    return true;
}

/* It selects among floats, or reads at coordinates, so it follows one formula here and another there. */
static bool has_pieces(const Question *question, Side side) {
    const Model *model = question->models[side];
    EACH_IN (id, question->contents[side]) {
        const Node *node = model_node(model, *id);
        unsigned traits = node_traits(model, node);
        bool selects = traits & (OP_EXACT | OP_STEPS) && !(traits & OP_MOVES_ELEMENTS);
        if (!selects && !node_input_in_role(model, node, PORT_GEOMETRY)) continue;
        if (dtype_is_float(value_dtype_or_float(model, node_input(node, 0)))) return true;
    }
    return false;
}

Name source_of_rare_difference(const Question *question, const Answer *answer) {
    const Model *model = question->models[SIDE_BEFORE];
    const Gap *gap = &answer->witness.judgement.gap;
    const Feed *source = NULL;
    size_t floats = 0;
    bool orders = question_ordering_node(question, SIDE_BEFORE) || question_ordering_node(question, SIDE_AFTER);
    EACH_IN (feed, answer->witness.feeds[SIDE_BEFORE]) {
        if (answer->verdict != VERDICT_DIFFERENT || !feed_is_plausible(model, feed, false)) return NULL;
        /* Other integers are mostly sizes and positions, which are related in ways that no range holds. */
        if (!feed->datum.tensor || (!dtype_is_float(feed->datum.tensor->dtype) && !orders)) continue;
        source = feed;
        floats++;
    }
    /* As where a cast to float16 is gone. */
    if (!source || (gap->kind == GAP_NUMBERS && gap->worst <= 2 * rounding_unit(source->datum.tensor->dtype)))
        return NULL;
    bool by_element = floats == 1 && is_elementwise(question, SIDE_BEFORE) && is_elementwise(question, SIDE_AFTER);
    bool is_local = question->amends || orders || by_element || has_pieces(question, SIDE_BEFORE) ||
                    has_pieces(question, SIDE_AFTER) || question_only_change(question).node;
    bool is_rare = gap->kind == GAP_NUMBERS ? is_local : gap->non_finite[SIDE_AFTER] > 0;
    return is_rare ? name_or_empty(model_value(model, source->value)->name) : NULL;
}
