/* What a trial is to bring about at one input of one node, and how near a run came. */
#pragma once

#include "compare/question.h"

typedef enum {
    GOAL_ELEMENT,    /* some element lies from `low` to `high`, or is a NaN if they are */
    GOAL_DIFFERENCE, /* the same for input 0 less input 1 */
    GOAL_FRACTION,   /* the same for what an element has beyond a whole number */
    GOAL_COLUMN,     /* the same at position `at` of the last axis */
    GOAL_LENGTH,     /* axis `at` is that long */
    GOAL_RUNS,       /* the node runs that many times */
} GoalKind;

typedef struct {
    GoalKind kind;
    const Node *node;
    size_t port;
    double low, high;
    int64_t at;
} Goal;

/* Starts as {0}, and takes in each time that the node runs. */
typedef struct {
    bool seen, met;
    double offset;  /* of the nearest element from goal_target */
    size_t element; /* which that is */
    bool follows;   /* `offset` is to be that of `element`, nearest or not */
    size_t runs;
} Reading;

void goal_read(const Goal *goal, const EvalStep *step, Reading *reading);
/* Whether one row of the step's input meets all these goals, which are GOAL_COLUMN. */
bool goals_met_in_one_row(const Goal *goals, size_t count, const EvalStep *step);
/* A number well within the goal. */
double goal_target(const Goal *goal);
/* The tensor at a port, or a map's keys; otherwise NULL. */
const Tensor *step_elements(const EvalStep *step, size_t port);
/* Of the last axis. */
size_t row_length(const Tensor *tensor);
/* The nearest number of this type above `real`, or for a negative `direction` below. */
double next_number(DType dtype, double real, int direction);
