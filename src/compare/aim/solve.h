/* Meets one goal by changing a trial. It needs no inverse of any operator: it moves a size or elements along a line,
 * runs the graph as far as the goal's node, and solves for the point at which the goal is met. */
#pragma once

#include "compare/aim/aim.h"
#include "compare/trial.h"

typedef struct {
    Trials *trials;
    const Aim *aim;
    size_t number;
    Trial *trial;
    double spent, allowance, longest;
    Goal goal; /* the one that is being sought */
    bool planted;
    /* The line that is being searched: a symbol or a leaf, with one column or -1 for all. */
    size_t place;
    int64_t column;
    Datum *origin; /* the leaves' data where it starts */
    uint64_t direction;
    Reading followed;
    double solution;
} Steering;

static inline const Question *question_of(const Steering *steering) {
    return steering->trials->question;
}

static inline Symbol *symbol_at(const Steering *steering, size_t place) {
    return &steering->trials->sizer.symbols.items[place];
}

static inline bool symbol_is_free(const Symbol *symbol) {
    return !symbol->pinned && symbol->equals == SIZE_UNKNOWN;
}

/* By whatever means. On failure the trial may have changed. */
bool solve_goal(Steering *steering, Goal goal);
/* For `steering->goal`, by one size; or by one number in one of these leaves, which sets `place` and `solution`. */
bool solve_sizes(Steering *steering);
bool solve_numbers(Steering *steering, const Ids *sources);
bool steering_is_met(Steering *steering);
/* The leaves whose elements bear on the goal. The caller frees the list. */
Ids steering_sources(const Steering *steering, const Goal *goal);

/* For an AIM_CANCELLING, an AIM_SPARSE and an AIM_MASK. */
bool steer_to_cancellation(Steering *steering);
bool steer_to_odd_elements(Steering *steering);
bool steer_to_other_marks(Steering *steering);

/* Makes the trial's data anew, at the sizes that are aimed at. */
bool steering_refill(Steering *steering);
/* The leaf's tensor, or NULL if it has no elements that may be changed. */
const Tensor *steering_movable(const Steering *steering, size_t place);
/* Takes over the datum. An absent one changes nothing. */
void steering_set_leaf(Steering *steering, size_t place, Datum datum);
/* What may be put in a leaf of this element type. */
void leaf_bounds(const Leaf *leaf, DType dtype, double *low, double *high);
