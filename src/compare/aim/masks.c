/* An input that is named and used as a mask gets only 0 and 1, since other numbers would mostly raise false alarms. But
 * some models give them a meaning: Longformer marks global attention with 2, and its first version padding with -1. */
#include "compare/aim/solve.h"

static const int other_marks[] = {2, -1};

static bool is_taken_for_flags(const Leaf *leaf) {
    return leaf->role == ROLE_MASK && leaf->sure && !leaf->ranged && !leaf->fixed.kind;
}

const Leaf *question_mask(const Question *question) {
    EACH_IN (leaf, question->leaves)
        if (is_taken_for_flags(leaf) && leaf->of[SIDE_BEFORE]) return leaf;
    return NULL;
}

void aim_at_masks(Aims *aims) {
    if (!question_mask(aims->question) || tolerance_is_given(&aims->question->options->tolerance)) return;
    for (size_t i = 0; i < COUNT_OF(other_marks); i++)
        aims_add(aims, AIM_MASK, NEED_ASSUMED, SIDE_BEFORE, NULL, "a mask that holds %d", other_marks[i])->mark =
            other_marks[i];
}

/* The first position is where a class token is, and is never padding. */
bool steer_to_other_marks(Steering *steering) {
    for (size_t place = 0; place < steering->trial->count; place++) {
        const Tensor *old = steering_movable(steering, place);
        if (!old || !is_taken_for_flags(&question_of(steering)->leaves.items[place])) continue;
        Tensor *tensor = tensor_copy(old, NULL);
        for (size_t i = 0; tensor && i < tensor->count; i += row_length(tensor))
            tensor_set_int(tensor, i, steering->aim->mark);
        steering_set_leaf(steering, place, datum_of_tensor(tensor));
        steering->planted = true;
    }
    return steering->planted;
}
