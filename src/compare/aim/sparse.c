/* Among made-up flags some are always set and some clear, so "any", "all" and "the first" hardly vary. These trials set
 * one element apart from all the others. */
#include <math.h>

#include "compare/aim/solve.h"

/* The odd one is set or clear, and comes last, first or not at all. */
enum { ROUNDS = 6, MOST_LENGTHS = 4 };

const Node *question_ordering_node(const Question *question, Side side) {
    const Model *model = question->models[side];
    EACH_IN (id, question->contents[side]) {
        const Node *node = model_node(model, *id);
        if ((node_traits(model, node) & (OP_ORDERS | OP_ELEMENTWISE)) == OP_ORDERS) return node;
    }
    return NULL;
}

static void add_sparse(Aims *aims, Side side, const Goal *length) {
    Aim *aim = aims_add(aims, AIM_SPARSE, NEED_WANTED, side, NULL, "one element apart from the rest");
    aim->rounds = ROUNDS;
    if (length) vec_push(&aim->goals, *length);
}

void aim_at_odd_elements(Aims *aims) {
    const Question *question = aims->question;
    if (!question_ordering_node(question, SIDE_BEFORE) && !question_ordering_node(question, SIDE_AFTER)) return;
    size_t earlier = aims->list.count, lengths = 0;
    add_sparse(aims, SIDE_BEFORE, NULL);
    for (size_t i = 0; i < earlier && lengths < MOST_LENGTHS; i++) {
        const Aim *aim = &aims->list.items[i];
        if (aim->need == NEED_COVERAGE || aim->goals.count != 1 || aim->goals.items[0].kind != GOAL_LENGTH) continue;
        add_sparse(aims, aim->side, aim->goals.items);
        lengths++;
    }
}

static bool may_hold_flags(const Leaf *leaf, DType dtype) {
    if (leaf->role == ROLE_MASK || (leaf->limited && (leaf->limits.ends_only || leaf->limits.whole))) return true;
    return !leaf->sure && (dtype == DT_BOOL || dtype_is_integer(dtype));
}

static void plant_odd_element(Steering *steering, size_t place) {
    const Leaf *leaf = &question_of(steering)->leaves.items[place];
    const Tensor *old = steering_movable(steering, place);
    Tensor *tensor = old && !leaf->elements && may_hold_flags(leaf, old->dtype) ? tensor_copy(old, NULL) : NULL;
    if (!tensor) return;
    double low = 0, high = 0;
    leaf_bounds(leaf, tensor->dtype, &low, &high);
    bool is_two_valued = leaf->limited && leaf->limits.ends_only;
    double ends[] = {is_two_valued ? low : fmin(fmax(low, 0), high), is_two_valued ? high : fmax(fmin(high, 1), low)};
    size_t round = steering->number - steering->aim->first, odd = (size_t[]){tensor->count - 1, 0, SIZE_MAX}[round / 2];
    for (size_t i = 0; i < tensor->count; i++) tensor_set_real(tensor, i, ends[(i == odd) != round % 2]);
    steering_set_leaf(steering, place, datum_of_tensor(tensor));
    steering->planted = true;
}

bool steer_to_odd_elements(Steering *steering) {
    if (steering->aim->goals.count && !solve_goal(steering, steering->aim->goals.items[0])) return false;
    for (size_t place = 0; place < steering->trial->count; place++) plant_odd_element(steering, place);
    return steering->planted;
}
