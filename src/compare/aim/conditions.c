/* Aims at each outcome of a choice, through the comparisons that decide it. */
#include <math.h>

#include "compare/aim/numbers.h"
#include "compare/aim/site.h"
#include "infer/infer.h"

enum { MAX_COMPARISONS = 3, CONDITION_NODES = 24 };
enum { THEN_PORT = 1 << 1, ELSE_PORT = 1 << 2 };

static void add_comparisons(const Model *model, ValueId condition, Aim *aim) {
    Ids queue = {0};
    Map seen = {0};
    vec_push(&queue, condition);
    for (size_t i = 0; i < MIN(queue.count, CONDITION_NODES) && aim->goals.count < MAX_COMPARISONS; i++) {
        const Node *node = queue.items[i] ? model_node(model, model_value(model, queue.items[i])->producer) : NULL;
        if (!node || !node_input(node, 0) || !map_add(&seen, node->id) || value_is_decided(model, queue.items[i]))
            continue;
        unsigned traits = node_traits(model, node);
        bool tests = infer_type(model, queue.items[i])->dtype == DT_BOOL && input_dtype(model, node, 0) != DT_BOOL;
        if (tests && traits & (OP_COMPARES | OP_CASTS))
            vec_push(&aim->goals, (Goal){traits & OP_COMPARES ? GOAL_DIFFERENCE : GOAL_ELEMENT, node});
        else if (!(traits & OP_SHAPE_ONLY))
            node_reads(model, node, &queue);
    }
    vec_free(&queue);
    map_free(&seen);
}

static void aim_at_outcome(Aims *aims, Side side, const Node *node, size_t port, Need need, int truth) {
    const Model *model = aims->question->models[side];
    bool branches = node_is(node, "If");
    if (value_is_decided(model, node->inputs[port]) ||
        !value_may_lie_in(aims->question, side, node->inputs[port], truth, truth))
        return;
    const char *text = branches ? (truth ? "the then arm" : "the else arm")
                       : truth  ? "a true condition"
                                : "a false condition";
    Aim *aim = aims_add(aims, AIM_CONDITION, need, side, node, "%s", text);
    add_comparisons(model, node->inputs[port], aim);
    aim->rounds = (size_t)pow(3, (double)aim->goals.count);
    vec_push(&aim->goals, (Goal){GOAL_ELEMENT, node, port, truth, truth});
}

static void aim_at_outcomes(Aims *aims, Side side, const Node *node, size_t port, Need need) {
    for (int truth = 1; truth >= 0; truth--) aim_at_outcome(aims, side, node, port, need, truth);
}

/* Two arms mostly meet where the choice turns, as buckets of near and far positions do. */
static void aim_into_arm(Aims *aims, Side side, const Node *node, bool truth) {
    const Model *model = aims->question->models[side];
    const Node *test = model_node(model, model_value(model, node->inputs[0])->producer);
    size_t port = test && node_has_trait(model, test, OP_COMPARES) ? first_live_port(model, test) : SIZE_MAX;
    aim_at_outcome(aims, side, node, 0, NEED_REQUIRED, truth);
    if (port == SIZE_MAX) return;
    Site site = {aims, side, test, port, input_dtype(model, test, port)};
    Numbers numbers = named_numbers(model, test);
    if (numbers.count == 1 && is_far_position(&site, numbers.items[0]))
        aim_well_past(&site, NEED_REQUIRED, numbers.items[0]);
}

/* A Clip or a Max is a choice in another form. */
static bool other_side_may_choose(const Aims *aims, Side side) {
    const Model *model = aims->question->models[!side];
    EACH_IN (other, aims->changes.of[!side]) {
        const Node *node = other->node;
        if (other->change == CHANGE_ALONE && node_output(node, 0) &&
            infer_type(model, node->outputs[0])->dtype != DT_BOOL &&
            !node_has_trait(model, node, OP_MOVES_ELEMENTS | OP_CASTS | OP_SHAPE_ONLY))
            return true;
    }
    return false;
}

static bool joins_conditions(const Model *model, const Node *node) {
    return node->input_count == 2 && node_has_trait(model, node, OP_ELEMENTWISE) && node->inputs[0] &&
           input_dtype(model, node, 0) == DT_BOOL;
}

/* A choice that is gone, or that chooses another constant, shows only under one outcome. */
void aim_at_condition(Aims *aims, Side side, const NodeChange *change) {
    const Model *model = aims->question->models[side];
    const Node *node = change->node;
    if (!node_input(node, 0)) return;
    bool chooses = node_port_role(model, node, 0) == PORT_CONDITION, joins = joins_conditions(model, node);
    bool is_lone = (chooses || joins) && change->change >= CHANGE_ALTERED && !other_side_may_choose(aims, side);
    if (node_is(node, "If"))
        aim_at_outcomes(aims, side, node, 0, change->change == CHANGE_ALONE ? NEED_REQUIRED : NEED_COVERAGE);
    else if (chooses && !is_lone && (change->reached_ports == THEN_PORT || change->reached_ports == ELSE_PORT))
        aim_into_arm(aims, side, node, change->reached_ports == THEN_PORT);
    else if (change->change && chooses)
        aim_at_outcomes(aims, side, node, 0, is_lone ? NEED_REQUIRED : NEED_COVERAGE);
    for (size_t port = 0; is_lone && joins && port < 2; port++) aim_at_outcomes(aims, side, node, port, NEED_REQUIRED);
}
