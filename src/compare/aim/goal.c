#include "compare/aim/goal.h"

#include <math.h>

#include "tensor/extent.h"

/* Counts are met exactly. A float is kept clear of its bound, where rounding would decide. */
static double margin(double bound) {
    return bound == floor(bound) && fabs(bound) < 1e5 ? 0 : fabs(bound) / 64 + 1e-3;
}

double goal_target(const Goal *goal) {
    if (isinf(goal->high)) return goal->low + margin(goal->low);
    if (isinf(goal->low)) return goal->high - margin(goal->high);
    return goal->low / 2 + goal->high / 2;
}

const Tensor *step_elements(const EvalStep *step, size_t port) {
    if (port >= step->node->input_count) return NULL;
    Datum datum = step->inputs[port];
    return datum.kind == DATUM_MAP ? datum.list->items[0].tensor : datum.tensor;
}

double next_number(DType dtype, double real, int direction) {
    if (!dtype_is_float(dtype)) return direction > 0 ? floor(real) + 1 : ceil(real) - 1;
    if (dtype == DT_DOUBLE) return nextafter(real, direction * (double)INFINITY);
    double next = dtype_round(dtype, real), step = MAX(fabs(real) * rounding_unit(dtype), 0x1p-126);
    for (; (next - real) * direction <= 0 && isfinite(step); step *= 2)
        next = dtype_round(dtype, real + direction * step);
    return next;
}

static bool is_within(const Goal *goal, double real) {
    return isnan(goal->low) ? isnan(real) : real >= goal->low && real <= goal->high;
}

static void read_number(const Goal *goal, double target, double real, size_t element, Reading *reading) {
    if (goal->kind == GOAL_FRACTION) real -= floor(real);
    reading->met |= is_within(goal, real);
    double offset = real - target;
    if (!isfinite(offset) || (reading->follows && element != reading->element)) return;
    if (reading->seen && fabs(offset) >= fabs(reading->offset)) return;
    reading->seen = true;
    reading->offset = offset;
    reading->element = element;
}

/* Whether broadcasting puts each element of one beside each of the other, as it does a row and a column. */
static bool cross(const Tensor *a, const Tensor *b) {
    for (int back = 1; back <= MIN(a->rank, b->rank); back++)
        if (a->dims[a->rank - back] > 1 && b->dims[b->rank - back] > 1) return false;
    return true;
}

/* The farthest that they lie apart is where a goal without an end is met first. */
static void read_extreme_differences(const Goal *goal, const Tensor *a, const Tensor *b, Reading *reading) {
    Extent x = tensor_extent(a), y = tensor_extent(b);
    read_number(goal, goal_target(goal), isinf(goal->low) ? x.low - y.high : x.high - y.low, 0, reading);
}

static void read_differences(const Goal *goal, const Tensor *a, const Tensor *b, Reading *reading) {
    if (!b || !a->count || !b->count) return;
    if (dtype_is_integer(a->dtype) && (isinf(goal->low) || isinf(goal->high)) && cross(a, b)) {
        read_extreme_differences(goal, a, b, reading);
        return;
    }
    /* Repeating the shorter one is broadcasting only along the first axes, which is near enough to steer by. */
    double target = goal_target(goal);
    for (size_t i = 0; i < MAX(a->count, b->count); i++)
        read_number(goal, target, tensor_real(a, i % a->count) - tensor_real(b, i % b->count), i, reading);
}

size_t row_length(const Tensor *tensor) {
    return tensor->rank ? (size_t)tensor->dims[tensor->rank - 1] : 1;
}

void goal_read(const Goal *goal, const EvalStep *step, Reading *reading) {
    double target = goal_target(goal);
    const Tensor *tensor = step_elements(step, goal->port);
    if (goal->kind == GOAL_RUNS) {
        read_number(goal, target, (double)++reading->runs, 0, reading);
    } else if (!tensor) {
        return;
    } else if (goal->kind == GOAL_LENGTH) {
        if (goal->at < tensor->rank) read_number(goal, target, (double)tensor->dims[goal->at], 0, reading);
    } else if (goal->kind == GOAL_DIFFERENCE) {
        read_differences(goal, tensor, step_elements(step, 1), reading);
    } else if (goal->kind == GOAL_COLUMN) {
        for (size_t i = (size_t)goal->at; (size_t)goal->at < row_length(tensor) && i < tensor->count;
             i += row_length(tensor))
            read_number(goal, target, tensor_real(tensor, i), i, reading);
    } else {
        for (Block block = {tensor}; !reading->met && block_next(&block);)
            for (size_t i = 0; i < block.count; i++)
                read_number(goal, target, block.reals[i], block.start + i, reading);
    }
}

bool goals_met_in_one_row(const Goal *goals, size_t count, const EvalStep *step) {
    const Tensor *tensor = step_elements(step, goals[0].port);
    for (size_t row = 0; tensor && row < tensor->count; row += row_length(tensor)) {
        size_t met = 0;
        while (met < count && (size_t)goals[met].at < row_length(tensor) &&
               is_within(&goals[met], tensor_real(tensor, row + (size_t)goals[met].at)))
            met++;
        if (met == count) return true;
    }
    return false;
}
