/* Aims at what shows only on a long axis: counts, ends of slices, and the windows of attention. */
#include <math.h>

#include "compare/aim/numbers.h"
#include "compare/aim/site.h"
#include "infer/infer.h"

enum { SHORTEST_WINDOW = 8, SHIFT_DEPTH = 4, TABLE_DEPTH = 6 };
/* Exporters end a slice there, or later, to say "to the end". */
#define ENDLESS 1e9

static void add_length(Aims *aims, Need need, Side side, Goal goal) {
    Aim *aim =
        aims_add(aims, AIM_GOALS, need, side, goal.node, "a length above %.0f on axis %d", goal.low - 1, (int)goal.at);
    vec_push(&aim->goals, goal);
}

void aim_at_sequence(Aims *aims, Need need, Side side, const Node *node, double length) {
    for (size_t port = 0; port < node->input_count; port++) {
        const Type *type = node->inputs[port] ? infer_type(aims->question->models[side], node->inputs[port]) : NULL;
        for (int axis = 1; type && axis < type->rank; axis++) {
            if (size_is_const(type->dims[axis])) continue;
            add_length(aims, need, side, (Goal){GOAL_LENGTH, node, port, length + 1, INFINITY, axis});
            return;
        }
    }
}

/* ---- Counts and positions ---- */

/* Other trials need not be so long, so where only one side cuts an axis there, nothing can be said without this one. */
static void aim_past_lengths(Aims *aims, Side side, const Node *node, double position) {
    const Model *model = aims->question->models[side];
    const Type *type = infer_type(model, node->inputs[0]), *result = infer_type(model, node_output(node, 0));
    double count = fabs(position);
    bool at_position = node_input_in_role(model, node, PORT_POSITION);
    bool is_far =
        count > (at_position ? NEAR_LENGTH : LONGEST_PLAIN_SIZE) && !is_named_by_other_side(aims, side, position);
    /* A diagonal of Trilu cuts its last two axes, and leaves their lengths. It is kept itself, so the next must exist.
     */
    int first_masked = at_position && node_has_trait(model, node, OP_FILLS) ? type->rank - 2 : type->rank;
    for (int axis = 0; axis < type->rank; axis++) {
        bool cuts = axis >= first_masked || (result->rank == type->rank && result->dims[axis] != type->dims[axis]);
        Need need = is_far && cuts ? NEED_REQUIRED : NEED_COVERAGE;
        if (size_is_const(type->dims[axis]) || (need == NEED_COVERAGE && count > LONGEST_NAMED)) continue;
        add_length(aims, need, side,
                   (Goal){GOAL_LENGTH, node, 0, 1 + (axis >= first_masked ? 1 + ceil(well_past(count)) : count),
                          INFINITY, axis});
    }
}

static void aim_at_iterations(Aims *aims, Side side, const Node *node, double count) {
    const Model *model = aims->question->models[side];
    Ids graphs = {0};
    node_subgraph_ids(node, &graphs);
    Ids body = graphs.count ? graph_nodes(model, graphs.items[0]) : (Ids){0};
    if (body.count) {
        Aim *aim = aims_add(aims, AIM_GOALS, NEED_WANTED, side, node, "%.0f iterations", count);
        vec_push(&aim->goals, (Goal){GOAL_RUNS, model_node(model, vec_last(&body)), 0, count, INFINITY});
    }
    vec_free(&graphs);
    vec_free(&body);
}

void aim_at_counts(Aims *aims, Side side, const NodeChange *change) {
    const Model *model = aims->question->models[side];
    const Node *node = change->node;
    if (change->change < CHANGE_ALTERED || !node_input(node, 0) || !node_output(node, 0)) return;
    Numbers counts = {0};
    for (size_t port = 0; port < node->input_count; port++) {
        PortRole role = node_port_role(model, node, port);
        if (role == PORT_COUNT || role == PORT_POSITION) numbers_add_stored(&counts, model, node->inputs[port]);
    }
    for (size_t i = 0; i < counts.count; i++) {
        double count = fabs(counts.items[i]);
        if (count < 2 || count >= (node_has_subgraphs(node) ? LONGEST_NAMED : ENDLESS)) continue;
        if (node_has_subgraphs(node))
            aim_at_iterations(aims, side, node, count);
        else
            aim_past_lengths(aims, side, node, counts.items[i]);
    }
}

/* A resampling to a fixed size only enlarges what plain trials give it. */
void aim_at_shrinking(Aims *aims, Side side, const NodeChange *change) {
    const Model *model = aims->question->models[side];
    const Node *node = change->node;
    if (change->change < CHANGE_ALTERED || !node_input(node, 0) || !node_output(node, 0)) return;
    if (!node_input_in_role(model, node, PORT_SHAPE) || node_has_trait(model, node, OP_MOVES_ELEMENTS)) return;
    const Type *type = infer_type(model, node->inputs[0]), *result = infer_type(model, node->outputs[0]);
    for (int axis = 0; result->rank == type->rank && axis < type->rank; axis++)
        if (!size_is_const(type->dims[axis]) && size_is_const(result->dims[axis]))
            add_length(aims, NEED_WANTED, side,
                       (Goal){GOAL_LENGTH, node, 0, 2 * (double)result->dims[axis], INFINITY, axis});
}

/* ---- Tables of positions ---- */

/* The one axis along which they differ, if the first is longer there; or -1. */
static int longer_axis(const Type *own, const Type *other) {
    int longer = -1;
    for (int axis = 0; own->rank == other->rank && axis < own->rank; axis++) {
        if (own->dims[axis] == other->dims[axis]) continue;
        if (longer >= 0 || !size_is_const(other->dims[axis]) || own->dims[axis] < other->dims[axis]) return -1;
        longer = axis;
    }
    return longer;
}

static bool has_length(const Type *type, Size length) {
    for (int axis = 0; axis < type->rank; axis++)
        if (type->dims[axis] == length) return true;
    return false;
}

static Use first_reading(const Model *model, ValueId value) {
    EACH_USE (use, model, value)
        if (use.node && !node_has_trait(model, model_node(model, use.node), OP_SHAPE_ONLY)) return use;
    return (Use){0};
}

/* The first node from this one on that no longer only repeats or rearranges a table of so many rows. */
static const Node *reader_of_table(const Model *model, const Node *node, Size rows) {
    for (int depth = 0; node && depth < TABLE_DEPTH && node_output(node, 0); depth++) {
        if (!node_has_trait(model, node, OP_MOVES_ELEMENTS | OP_CASTS)) break;
        if (!has_length(infer_type(model, node->outputs[0]), rows)) return node;
        node = model_node(model, first_reading(model, node->outputs[0]).node);
    }
    return NULL;
}

/* However a table is tiled, cut or indexed, a result that is longer than the other side's whole table shows that. */
void aim_past_shorter_table(Aims *aims, Side side, const NodeChange *change) {
    const Model *model = aims->question->models[side], *other = aims->question->models[!side];
    if (!change->partner || !value_is_stored(model, node_input(change->node, 0))) return;
    if (!value_is_stored(other, node_input(change->partner, 0))) return;
    const Type *table = infer_type(model, change->node->inputs[0]),
               *shorter = infer_type(other, change->partner->inputs[0]);
    int longer = longer_axis(table, shorter);
    const Node *reader = longer >= 0 ? reader_of_table(model, change->node, table->dims[longer]) : NULL;
    Use use = reader ? first_reading(model, reader->outputs[0]) : (Use){0};
    /* The rows that an index picks from the table itself have aims of their own. */
    if (!use.node || (reader == change->node && node_input_in_role(model, reader, PORT_INDEX))) return;
    const Type *result = infer_type(model, reader->outputs[0]);
    for (int axis = result->rank - 1; axis >= 0; axis--) {
        if (size_is_const(result->dims[axis])) continue;
        Goal goal = {GOAL_LENGTH, model_node(model, use.node), use.port, (double)shorter->dims[longer] + 1, INFINITY,
                     axis};
        add_length(aims, NEED_REQUIRED, side, goal);
        return;
    }
}

/* ---- Windows ---- */

static bool has_count(const Node *node, int64_t count) {
    for (size_t i = 0; node && i < node->attr_count; i++)
        if (node->attrs[i].kind == ATTR_INT && node->attrs[i].count && node->attrs[i].ints[0] == count) return true;
    return false;
}

/* A mask that is written out may count the query's own position, or leave it out. */
static bool is_written_out(const Aims *aims, Side side, double window) {
    for (int beside = -1; beside <= 1; beside++)
        if (is_named_by_other_side(aims, side, window + beside) || is_named_by_other_side(aims, side, beside - window))
            return true;
    return false;
}

void aim_at_windows(Aims *aims, Side side, const NodeChange *change) {
    const Node *node = change->node;
    if (change->change < CHANGE_ALTERED || !node_has_trait(aims->question->models[side], node, OP_SOFTMAX)) return;
    for (const Attr *attr = node->attrs; attr && attr < node->attrs + node->attr_count; attr++) {
        double window = attr->kind == ATTR_INT && attr->count && !attr_is_annotation(attr) ? (double)attr->ints[0] : 0;
        if (window < SHORTEST_WINDOW || window >= ENDLESS || has_count(change->partner, attr->ints[0])) continue;
        bool differs = change->partner || (window > NEAR_WINDOW && !is_written_out(aims, side, window));
        aim_at_sequence(aims, differs ? NEED_REQUIRED : NEED_WANTED, side, node, ceil(well_past(window)));
    }
}

/* Two long kernels both cover all of a short signal. */
void aim_at_kernels(Aims *aims, Side side, const NodeChange *change) {
    const Attr *kernel = change->partner ? node_attr(change->node, "kernel_shape") : NULL;
    int64_t longest = 0;
    for (size_t i = 0; kernel && kernel->kind == ATTR_INTS && i < kernel->count; i++)
        longest = MAX(longest, kernel->ints[i]);
    if (longest > SHORTEST_WINDOW) aim_at_sequence(aims, NEED_WANTED, side, change->node, 2 * (double)longest);
}

static Change change_of(const Aims *aims, Side side, const Node *node) {
    for (size_t i = 0; i < aims->changes.of[side].count; i++)
        if (aims->changes.of[side].items[i].node == node) return aims->changes.of[side].items[i].change;
    return CHANGE_NONE;
}

/* The node that adds a large number to make this value, or NULL. */
static const Node *shift_before(const Model *model, ValueId value) {
    for (int depth = 0; value && depth < SHIFT_DEPTH; depth++) {
        const Node *node = model_node(model, model_value(model, value)->producer);
        if (!node || !node_has_trait(model, node, OP_ADDS | OP_MOVES_ELEMENTS | OP_CASTS)) break;
        Numbers numbers = node_has_trait(model, node, OP_ADDS) ? named_numbers(model, node) : (Numbers){0};
        if (numbers.count == 1 && fabs(numbers.items[0]) > NEAR_WINDOW && fabs(numbers.items[0]) < ENDLESS) return node;
        value = node_input(node, value_is_stored(model, node_input(node, 0)));
    }
    return NULL;
}

/* It may hold the window in any form. */
static bool other_side_fuses(const Aims *aims, Side side) {
    for (size_t i = 0; i < aims->changes.of[!side].count; i++) {
        const NodeChange *other = &aims->changes.of[!side].items[i];
        if (other->change == CHANGE_ALONE && node_has_trait(aims->question->models[!side], other->node, OP_SOFTMAX))
            return true;
    }
    return false;
}

/* As in key > query - 4096, which has one outcome at every length that plain trials have. */
void aim_at_shifted_positions(Aims *aims, Side side, const NodeChange *change) {
    const Model *model = aims->question->models[side];
    const Node *node = change->node;
    if (!node_has_trait(model, node, OP_COMPARES) || !node_input(node, 0) || !node_input(node, 1)) return;
    if (value_is_stored(model, node->inputs[0]) || value_is_stored(model, node->inputs[1])) return;
    const Node *shift = shift_before(model, node->inputs[0]);
    if (!shift) shift = shift_before(model, node->inputs[1]);
    if (!shift || !dtype_is_integer(infer_type(model, node->inputs[0])->dtype)) return;
    if (MAX(change->change, change_of(aims, side, shift)) < CHANGE_ALTERED) return;
    Need need = other_side_fuses(aims, side) ? NEED_WANTED : NEED_REQUIRED;
    double window = fabs(named_numbers(model, shift).items[0]), margin = ceil(well_past(window) - window);
    Aim *below = aims_add(aims, AIM_GOALS, need, side, node, "a first input well below the second");
    vec_push(&below->goals, (Goal){GOAL_DIFFERENCE, node, 0, -INFINITY, -margin});
    Aim *above = aims_add(aims, AIM_GOALS, need, side, node, "a first input well above the second");
    vec_push(&above->goals, (Goal){GOAL_DIFFERENCE, node, 0, margin, INFINITY});
}
