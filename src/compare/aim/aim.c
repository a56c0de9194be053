#include "compare/aim/aim.h"

#include "base/interrupt.h"
#include "compare/answer.h"
#include "infer/infer.h"
#include "infer/range.h"
#include "ir/label.h"
#include "ops/ml/lists.h"

enum { MAX_OPTIONAL_AIMS = 4096, MAX_HINT_GOALS = 4, EMPTY_ROUNDS = 5, SINGLE_ROUNDS = 6 };

Aim *aims_add(Aims *aims, AimKind kind, Need need, Side side, const Node *node, const char *format, ...) {
    Text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&text, format, arguments);
    va_end(arguments);
    if (node) text_format(&text, " of %s", node_text(aims->question->models[side], node).text);
    vec_push(&aims->list,
             (Aim){kind, need, side, node, name_of(text_string(&text)), .rounds = need == NEED_REQUIRED ? 2 : 1});
    text_free(&text);
    return &vec_last(&aims->list);
}

static uint64_t key_at(const Tensor *tensor, size_t index) {
    return hash_mix(element_key(tensor, index) + 1) | 1;
}

/* ---- What a value can be ---- */

static void push_data_reads(const Model *model, const Node *node, Ids *stack) {
    if (!node_has_trait(model, node, OP_SHAPE_ONLY)) node_reads(model, node, stack);
}

Ids value_sources(const Question *question, Side side, ValueId value) {
    const Model *model = question->models[side];
    Ids stack = {0}, sources = {0};
    Map seen = {0}, leaves = {0};
    for (size_t i = 0; i < question->leaves.count; i++)
        if (question->leaves.items[i].of[side]) map_put(&leaves, question->leaves.items[i].of[side], i + 1);
    for (vec_push(&stack, value); stack.count;) {
        const Value *next = model_value(model, vec_pop(&stack));
        if (!next || !map_add(&seen, next->id)) continue;
        const Graph *graph = model_graph(model, next->graph);
        uint64_t place = map_get(&leaves, next->id);
        if (place && !question->leaves.items[place - 1].elements) vec_push(&sources, (uint32_t)place - 1);
        if (place) continue;
        if (next->producer) push_data_reads(model, model_node(model, next->producer), &stack);
        if (!next->is_input) continue;
        if (graph->role == GRAPH_SUB) push_data_reads(model, model_node(model, graph->owner), &stack);
        for (size_t i = 0; graph->role == GRAPH_FUNCTION && i < question->leaves.count; i++)
            vec_push(&stack, question->leaves.items[i].of[side]);
    }
    vec_free(&stack);
    map_free(&seen);
    map_free(&leaves);
    return sources;
}

bool value_may_lie_in(const Question *question, Side side, ValueId value, double low, double high) {
    const Model *model = question->models[side];
    const DTypeTraits *traits = dtype_traits(infer_type(model, value)->dtype);
    if (traits->highest > 0 && (low > traits->highest || high < traits->lowest)) return false;
    for (size_t i = 0; i < question->leaves.count; i++) {
        const Leaf *leaf = &question->leaves.items[i];
        if (leaf->of[side] == value && leaf->ranged) return low <= leaf->high && high >= leaf->low;
        if (leaf->of[side] == value && leaf->limited && range_is_finite(leaf->limits))
            return range_overlaps(leaf->limits, range_between(low, high));
    }
    return true;
}

/* What follows from given data alone takes just the values that any trial shows. */
static bool is_given(const Question *question, Side side, ValueId value) {
    Ids sources = value_sources(question, side, value);
    bool given = sources.count > 0 || question->options->size_count > 0 || !question_has_free_sizes(question);
    for (size_t i = 0; i < sources.count; i++)
        given &= question->leaves.items[sources.items[i]].fixed.kind != DATUM_ABSENT;
    vec_free(&sources);
    return given;
}

static Range range_within_question(const Question *question, Side side, ValueId value) {
    Ranges *ranges = ranges_new(question->models[side], (RangeOptions){0});
    for (size_t i = 0; i < question->leaves.count; i++) {
        const Leaf *leaf = &question->leaves.items[i];
        if (leaf->of[side] && leaf->ranged) ranges_assume(ranges, leaf->of[side], range_between(leaf->low, leaf->high));
        if (leaf->of[side] && leaf->limited) ranges_assume(ranges, leaf->of[side], leaf->limits);
    }
    Range range = ranges_of(ranges, value);
    ranges_free(ranges);
    return range;
}

static Size as_pinned(void *context, Size leaf) {
    const CheckOptions *options = context;
    for (size_t i = 0; i < options->size_count; i++)
        if (options->sizes[i].name == size_label(leaf)) return options->sizes[i].size;
    return leaf;
}

static bool length_is_open(const Question *question, Side side, const Goal *goal) {
    Size length = infer_type(question->models[side], goal->node->inputs[goal->port])->dims[goal->at];
    length = size_map_leaves(length, as_pinned, (void *)question->options);
    return question_has_free_sizes(question) && !size_surely_at_most(length, (Size)goal->low - 1);
}

bool aim_is_possible(const Question *question, const Aim *aim) {
    const Goal *goal = &aim->goals.items[aim->goals.count - 1];
    ValueId value = node_input(goal->node, goal->port);
    if (goal->kind == GOAL_LENGTH) return length_is_open(question, aim->side, goal);
    if (is_given(question, aim->side, goal->kind == GOAL_DIFFERENCE ? goal->node->outputs[0] : value)) return false;
    if (aim->keys && aim->keys->dtype == DT_STRING) return true;
    Range range = range_within_question(question, aim->side, value);
    if (goal->kind == GOAL_DIFFERENCE)
        range = range_subtract(range, range_within_question(question, aim->side, goal->node->inputs[1]));
    double low = range.minus_infinity ? -INFINITY : range.low, high = range.plus_infinity ? INFINITY : range.high;
    for (size_t i = 0; aim->keys && i < aim->keys->count; i++) {
        double key = tensor_real(aim->keys, i);
        if (!(key < low || key > high) && !map_has(&aim->keys_reached, key_at(aim->keys, i))) return true;
    }
    return !aim->keys && goal->low <= high && goal->high >= low;
}

/* ---- Finding them ---- */

/* The element of an inner value at which the region went wrong, if that can be told. */
static void add_hint_goal(const Question *question, const Feed *feed, Aim *aim) {
    const Model *model = question->models[SIDE_BEFORE];
    const Witness *hint = question->hint;
    const Tensor *tensor = feed->datum.tensor, *result = hint->results[SIDE_BEFORE].tensor;
    const Value *value = model_value(model, feed->value);
    Use use = value && value->producer ? value_next_use(model, feed->value, 0) : (Use){0};
    if (!use.node || !tensor || !tensor->count || tensor->dtype == DT_STRING || infer_elements(model, feed->value))
        return;
    if (tensor->count > 1 && (!result || result->count != tensor->count)) return;
    double real = tensor_real(tensor, tensor->count > 1 ? hint->judgement.gap.at : 0);
    double slack = dtype_is_float(tensor->dtype) ? fabs(real) / 1024 : 0;
    if (isfinite(real))
        vec_push(&aim->goals, (Goal){GOAL_ELEMENT, model_node(model, use.node), use.port, real - slack, real + slack});
}

static void aim_at_hint(Aims *aims) {
    const Witness *hint = aims->question->hint;
    if (!hint || !hint->trial) return;
    /* A tolerance is a promise about ordinary inputs. */
    bool is_ordinary = style_is_ordinary(hint->style) || hint->style == STYLE_AIMED;
    if (tolerance_is_given(&aims->question->options->tolerance) && !is_ordinary) return;
    Aim *aim = aims_add(aims, AIM_HINT, NEED_WANTED, SIDE_BEFORE, NULL, "the values on which a changed region differs");
    for (size_t i = 0; i < hint->feeds[SIDE_BEFORE].count && aim->goals.count < MAX_HINT_GOALS; i++)
        add_hint_goal(aims->question, &hint->feeds[SIDE_BEFORE].items[i], aim);
    aim->rounds = 2;
}

static void aim_at_sizes(Aims *aims) {
    if (!question_has_free_sizes(aims->question)) return;
    aims_add(aims, AIM_EVEN, NEED_WANTED, SIDE_BEFORE, NULL, "even sizes")->rounds = 2;
    aims_add(aims, AIM_EMPTY, NEED_WANTED, SIDE_BEFORE, NULL, "an empty size")->rounds = EMPTY_ROUNDS;
    aims_add(aims, AIM_SINGLE, NEED_WANTED, SIDE_BEFORE, NULL, "a size of 1 that is broadcast")->rounds = SINGLE_ROUNDS;
    aims_add(aims, AIM_SHORTEST, NEED_WANTED, SIDE_BEFORE, NULL, "the shortest result");
}

static void aim_at_nodes(Aims *aims, bool changed) {
    static void (*const finders[])(Aims *, Side, const NodeChange *) = {
        aim_at_table,     aim_at_further_tables, aim_at_dictionary,      aim_at_thresholds,        aim_at_narrowing,
        aim_at_condition, aim_at_counts,         aim_at_windows,         aim_at_shifted_positions, aim_at_divisor,
        aim_at_sentinels, aim_at_shrinking,      aim_past_shorter_table, aim_at_kernels,           aim_at_cancellation,
        aim_at_exponents};
    for (int side = 0; side < 2; side++) {
        for (size_t i = 0; i < aims->changes.of[side].count && !interrupted(); i++) {
            const NodeChange *change = &aims->changes.of[side].items[i];
            /* What is unchanged is on both sides, so one will do. */
            if ((change->change != CHANGE_NONE) != changed || (!changed && side == SIDE_AFTER)) continue;
            if (!changed && aims->list.count > MAX_OPTIONAL_AIMS) return;
            for (size_t f = 0; f < COUNT_OF(finders); f++) finders[f](aims, side, change);
        }
    }
}

static void aim_free(Aim *aim) {
    vec_free(&aim->goals);
    vec_free(&aim->pairs);
    vec_free(&aim->keys_read);
    map_free(&aim->keys_reached);
    tensor_release(aim->keys);
}

/* An approximation moves floats, so it is bound to differ at a threshold. */
static bool suits_tolerance(const Question *question, const Aim *aim) {
    if (!tolerance_is_given(&question->options->tolerance) || aim->need == NEED_REQUIRED) return true;
    if (!aim->goals.count) return aim->kind != AIM_CANCELLING;
    const Goal *goal = &aim->goals.items[0];
    ValueId value = node_input(goal->node, goal->port);
    return goal->kind >= GOAL_LENGTH || !dtype_is_float(infer_type(question->models[aim->side], value)->dtype);
}

static void put_in_order(Aims *aims) {
    Aim *found = aims->list.items;
    size_t count = aims->list.count, number = FIRST_AIMED_TRIAL;
    aims->list = (__typeof__(aims->list)){0};
    for (Need need = NEED_REQUIRED; need <= NEED_ASSUMED; need++) {
        for (size_t i = 0; i < count; i++) {
            if (found[i].need != need) continue;
            found[i].first = number;
            number += found[i].rounds;
            if (suits_tolerance(aims->question, &found[i]))
                vec_push(&aims->list, found[i]);
            else
                aim_free(&found[i]);
        }
    }
    free(found);
}

static const Node *watched_node(const Aim *aim) {
    return aim->node && aim->goals.count ? aim->goals.items[aim->goals.count - 1].node : NULL;
}

void aims_find(Aims *aims, const Question *question) {
    *aims = (Aims){question};
    if (question->options->tolerance.approximate) return;
    aims->changes = question_changes(question);
    aim_at_hint(aims);
    aim_at_sizes(aims);
    aim_at_formulas(aims);
    aim_at_trees(aims);
    aim_at_nodes(aims, true);
    aim_at_odd_elements(aims);
    aim_at_nodes(aims, false);
    aim_at_masks(aims);
    put_in_order(aims);
    aims->next = NEW_ARRAY(size_t, aims->list.count + 1);
    for (size_t i = 0; i < aims->list.count; i++) {
        const Aim *aim = &aims->list.items[i];
        if (!watched_node(aim)) continue;
        uint64_t *slot = map_slot(&aims->by_node[aim->side], watched_node(aim)->id);
        aims->next[i] = *slot;
        *slot = i + 1;
    }
}

void aims_free(Aims *aims) {
    for (size_t i = 0; i < aims->list.count; i++) aim_free(&aims->list.items[i]);
    vec_free(&aims->list);
    node_changes_free(&aims->changes);
    map_free(&aims->by_node[SIDE_BEFORE]);
    map_free(&aims->by_node[SIDE_AFTER]);
    free(aims->next);
}

Aim *aims_of_trial(const Aims *aims, size_t number) {
    for (size_t i = 0; i < aims->list.count; i++) {
        Aim *aim = &aims->list.items[i];
        if (number >= aim->first && number < aim->first + aim->rounds) return aim;
    }
    return NULL;
}

/* ---- Seeing them reached ---- */

static void observe_aim(Aim *aim, const EvalStep *step) {
    const Goal *last = &aim->goals.items[aim->goals.count - 1];
    const Tensor *tensor = step_elements(step, last->port);
    if (aim->kind == AIM_KEYS) {
        for (size_t i = 0; tensor && i < tensor->count; i++) vec_push(&aim->keys_read, key_at(tensor, i));
    } else if (last->kind == GOAL_COLUMN) {
        aim->reading.met |= goals_met_in_one_row(aim->goals.items, aim->goals.count, step);
    } else {
        goal_read(last, step, &aim->reading);
    }
}

void aims_observe(Aims *aims, Side side, const EvalStep *step) {
    for (size_t place = map_get(&aims->by_node[side], step->node->id); place; place = aims->next[place - 1]) {
        Aim *aim = &aims->list.items[place - 1];
        if (!aim->reached && !aim->reading.met) observe_aim(aim, step);
    }
}

static void settle_keys(Aim *aim) {
    for (size_t i = 0; i < aim->keys_read.count; i++) map_add(&aim->keys_reached, aim->keys_read.items[i]);
    aim->reached = aim->keys_reached.count >= aim->keys->count;
    for (size_t i = 0; aim->reached && i < aim->keys->count; i++)
        aim->reached = map_has(&aim->keys_reached, key_at(aim->keys, i));
}

void aims_settle(Aims *aims, bool judged) {
    for (size_t i = 0; i < aims->list.count; i++) {
        Aim *aim = &aims->list.items[i];
        if (judged && aim->keys_read.count) settle_keys(aim);
        aim->reached |= judged && aim->reading.met;
        aim->reading = (Reading){0};
        aim->keys_read.count = 0;
    }
}
