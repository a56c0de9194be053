#include "compare/aim/solve.h"

#include <math.h>

#include "base/interrupt.h"
#include "compare/aim/line.h"

enum { LONGEST_SEARCH = 1 << 17, MOST_COLUMNS = 512, DIRECTIONS = 24, NEIGHBOURS = 6 };
#define LARGEST_ELEMENT 1e15

static bool can_go_on(const Steering *steering) {
    return steering->spent < steering->allowance && !interrupted();
}

/* ---- Reading a goal ---- */

typedef struct {
    const Goal *goal;
    Reading *reading;
} Reader;

static void read_step(void *context, const Task *task, const EvalStep *step) {
    (void)task;
    const Reader *reader = context;
    if (step->node->id == reader->goal->node->id) goal_read(reader->goal, step, reader->reading);
}

/* A result of the node, or of the one that holds it, among those that the task computes; 0 if it is in a function. */
static ValueId result_around(const Task *task, const Node *node) {
    const Model *model = task->model;
    for (GraphId graph = model_value(model, task->wanted[0])->graph; graph; graph = model_graph(model, graph)->parent) {
        const Node *outer = model_node(model, node_ancestor_in(model, node->id, graph));
        for (size_t port = 0; outer && port < outer->output_count; port++)
            if (outer->outputs[port]) return outer->outputs[port];
    }
    return 0;
}

static bool read_goal(Steering *steering, Reading *reading) {
    Task task = steering->trial->tasks[steering->aim->side];
    *reading = steering->followed;
    if (!task.model) return can_go_on(steering);
    ValueId result = result_around(&task, steering->goal.node);
    if (result) {
        task.wanted = &result;
        task.count = 1;
    }
    task.reached = NULL;
    task.observe = read_step;
    task.observer = &(Reader){&steering->goal, reading};
    trials_limit(steering->trials, &task, steering->longest);
    Run run = run_declared(&task);
    steering->spent += run.cost + trial_making_cost(steering->trial);
    run_free(&run);
    return reading->met || can_go_on(steering);
}

bool steering_is_met(Steering *steering) {
    Reading reading;
    read_goal(steering, &reading);
    return reading.met;
}

/* ---- Along a size ---- */

bool steering_refill(Steering *steering) {
    return trials_fill(steering->trials, steering->number, steering->number == steering->aim->first, steering->trial);
}

static bool read_at_size(void *context, double size, Reading *reading) {
    Steering *steering = context;
    symbol_at(steering, steering->place)->aimed = (int64_t)size;
    steering_refill(steering);
    return read_goal(steering, reading);
}

static bool solve_size(Steering *steering, size_t place) {
    Symbol *symbol = symbol_at(steering, place);
    int64_t aimed = symbol->aimed;
    double start = (double)symbol->value;
    /* A graph that branches on an empty size is meant to be given one. */
    bool empty = steering->aim->kind == AIM_CONDITION || sizer_may_be_empty(&steering->trials->sizer, symbol);
    steering->place = place;
    double longest =
        steering->goal.low <= LONGEST_SIZE ? MAX(LONGEST_SEARCH, 1.1 * steering->goal.low) : LONGEST_SEARCH;
    Line line = {read_at_size, steering, {start, 2 * start + 1}, !empty, floor(longest), true, 2};
    if (line_solve(&line, &steering->solution)) return true;
    /* A remainder is not found by its slope. */
    Reading reading = {0};
    bool periodic = steering->goal.kind == GOAL_FRACTION || steering->aim->kind == AIM_CONDITION;
    for (int step = 1; periodic && step <= NEIGHBOURS && read_at_size(steering, start + step, &reading); step++)
        if (reading.met) return true;
    symbol->aimed = aimed;
    steering_refill(steering);
    return false;
}

/* The batch is the least likely to matter, so it comes last. */
bool solve_sizes(Steering *steering) {
    for (int batch = 0; batch < 2; batch++)
        for (size_t i = 0; i < steering->trials->sizer.symbols.count && can_go_on(steering); i++) {
            const Symbol *symbol = symbol_at(steering, i);
            if (symbol_is_free(symbol) && (symbol->axis == 0) == batch && solve_size(steering, i)) return true;
        }
    return false;
}

/* ---- Along one number in a leaf ---- */

void steering_set_leaf(Steering *steering, size_t place, Datum datum) {
    if (datum.kind) trial_set_leaf(steering->trials, steering->trial, place, datum);
}

static bool read_at_number(void *context, double real, Reading *reading) {
    Steering *steering = context;
    Tensor *tensor = tensor_copy(steering->trial->data[steering->place].tensor, NULL);
    size_t stride = tensor && steering->column >= 0 ? row_length(tensor) : 1;
    for (size_t i = (size_t)MAX(steering->column, 0); tensor && i < tensor->count; i += stride) {
        if (tensor->dtype == DT_STRING)
            ((Name *)tensor->data)[i] = question_of(steering)->strings.items[(size_t)real];
        else
            tensor_set_real(tensor, i, real);
    }
    steering_set_leaf(steering, steering->place, datum_of_tensor(tensor));
    return read_goal(steering, reading);
}

void leaf_bounds(const Leaf *leaf, DType dtype, double *low, double *high) {
    bool flags = dtype == DT_BOOL || (leaf->role == ROLE_MASK && leaf->sure && !dtype_is_float(dtype));
    *low = flags ? 0 : MAX(dtype_traits(dtype)->lowest, -LARGEST_ELEMENT);
    *high = flags ? 1 : MIN(dtype_traits(dtype)->highest, LARGEST_ELEMENT);
    if (leaf->limited) {
        *low = MAX(*low, leaf->limits.low);
        *high = MIN(*high, leaf->limits.high);
    }
    if (!leaf->ranged) return;
    *low = MAX(*low, dtype_is_float(dtype) ? leaf->low : ceil(leaf->low));
    *high = MIN(*high, dtype_is_float(dtype) ? leaf->high : floor(leaf->high));
}

static bool try_strings(Steering *steering) {
    Reading reading = {0};
    for (size_t i = 0; i < question_of(steering)->strings.count && read_at_number(steering, (double)i, &reading); i++)
        if (reading.met) return true;
    return false;
}

/* The target itself comes first, since most leaves arrive unchanged. */
static bool try_numbers(Steering *steering, const Tensor *tensor, int patience) {
    const Leaf *leaf = &question_of(steering)->leaves.items[steering->place];
    double target = goal_target(&steering->goal);
    Reading reading = {0};
    if (isnan(target))
        return !leaf->ranged && (!leaf->limited || leaf->limits.nan) && dtype_is_float(tensor->dtype) &&
               read_at_number(steering, NAN, &reading) && reading.met;
    Line line = {read_at_number,
                 steering,
                 {target, fabs(target) < 1 ? target + 1 : 0},
                 .whole = !dtype_is_float(tensor->dtype),
                 .patience = patience};
    leaf_bounds(leaf, tensor->dtype, &line.low, &line.high);
    return line_solve(&line, &steering->solution);
}

static bool solve_number(Steering *steering, size_t place, int64_t column, int patience) {
    Datum old = datum_retain(steering->trial->data[place]);
    steering->place = place;
    steering->column = column;
    bool met = old.tensor->dtype == DT_STRING ? try_strings(steering) : try_numbers(steering, old.tensor, patience);
    if (!met) steering_set_leaf(steering, place, datum_retain(old));
    datum_release(old);
    steering->planted |= met;
    return met;
}

const Tensor *steering_movable(const Steering *steering, size_t place) {
    if (place >= steering->trial->count || question_of(steering)->leaves.items[place].fixed.kind) return NULL;
    const Tensor *tensor = steering->trial->data[place].tensor;
    return tensor && tensor->count && dtype_traits(tensor->dtype)->kind != KIND_COMPLEX ? tensor : NULL;
}

/* Features are often reordered on their way, so after the goal's own column each other is tried. */
static bool solve_columns(Steering *steering, const Ids *sources) {
    for (int own = 1; own >= 0; own--)
        for (size_t i = 0; i < sources->count; i++) {
            const Tensor *tensor = steering_movable(steering, sources->items[i]);
            int64_t columns = tensor ? (int64_t)row_length(tensor) : 0;
            int64_t first = own ? steering->goal.at : 0, end = MIN(columns, own ? first + 1 : MOST_COLUMNS);
            for (int64_t column = first; column < end && can_go_on(steering); column++)
                if (solve_number(steering, sources->items[i], column, 0)) return true;
        }
    return false;
}

bool solve_numbers(Steering *steering, const Ids *sources) {
    if (steering->goal.kind == GOAL_COLUMN) return solve_columns(steering, sources);
    for (size_t i = 0; i < sources->count && can_go_on(steering); i++)
        if (steering_movable(steering, sources->items[i]) && solve_number(steering, sources->items[i], -1, 4))
            return true;
    return false;
}

/* ---- Along a direction in all float leaves ---- */

/* Direction 0 scales the data, and the others are random. */
static Tensor *moved(const Steering *steering, size_t place, double distance) {
    const Tensor *origin = steering->origin[place].tensor;
    Tensor *tensor = tensor_copy(origin, NULL);
    Random random = {hash_mix(steering->trial->tasks[0].seed + place) + hash_mix(steering->direction)};
    double low, high;
    leaf_bounds(&question_of(steering)->leaves.items[place], origin->dtype, &low, &high);
    for (size_t i = 0; tensor && i < tensor->count; i++) {
        double real = tensor_real(origin, i);
        real += distance * (steering->direction ? 2 * random_unit(&random) - 1 : real);
        tensor_set_real(tensor, i, MAX(low, MIN(high, real)));
    }
    return tensor;
}

static void move_leaves(Steering *steering, double distance) {
    for (size_t place = 0; place < steering->trial->count; place++)
        if (steering->origin[place].kind)
            steering_set_leaf(steering, place, datum_of_tensor(moved(steering, place, distance)));
}

static bool read_at_distance(void *context, double distance, Reading *reading) {
    move_leaves(context, distance);
    return read_goal(context, reading);
}

static size_t set_origin(Steering *steering, const Ids *sources) {
    size_t count = 0;
    for (size_t i = 0; i < sources->count; i++) {
        size_t place = sources->items[i];
        const Tensor *tensor = steering_movable(steering, place);
        if (!tensor || !dtype_is_float(tensor->dtype)) continue;
        datum_release(steering->origin[place]);
        steering->origin[place] = datum_retain(steering->trial->data[place]);
        count++;
    }
    return count;
}

/* One element is followed along each line, since the nearest may change from one side of the goal to the other. Each
 * line starts from the best point of the last. */
static bool solve_directions(Steering *steering, const Ids *sources) {
    size_t count = steering->trial->count;
    steering->origin = NEW_ARRAY(Datum, count + 1);
    bool met = false;
    for (uint64_t direction = 0; !met && direction < DIRECTIONS && set_origin(steering, sources); direction++) {
        Reading start;
        if (!read_goal(steering, &start) || !start.seen) break;
        steering->direction = direction;
        steering->followed = (Reading){.element = start.element, .follows = true};
        Line line = {read_at_distance, steering, {0, 1}, direction ? -8 : -1000, direction ? 8 : 1000, false, 4};
        double best = NAN;
        met = line_solve(&line, &best);
        steering->followed = (Reading){0};
        if (!met) move_leaves(steering, isnan(best) ? 0 : best);
        steering->planted = true;
    }
    for (size_t place = 0; place < count; place++) datum_release(steering->origin[place]);
    free(steering->origin);
    return met;
}

/* ---- One goal ---- */

Ids steering_sources(const Steering *steering, const Goal *goal) {
    const Question *question = question_of(steering);
    const Model *model = question->models[steering->aim->side];
    if (goal->kind == GOAL_DIFFERENCE) return value_sources(question, steering->aim->side, node_output(goal->node, 0));
    if (goal->kind != GOAL_RUNS)
        return value_sources(question, steering->aim->side, node_input(goal->node, goal->port));
    const Node *owner = model_node(model, model_graph(model, goal->node->graph)->owner);
    return value_sources(question, steering->aim->side, node_output(owner, 0));
}

/* New sizes mean new data, so they are no longer moved once something is planted. */
bool solve_goal(Steering *steering, Goal goal) {
    steering->goal = goal;
    if (goal.kind != GOAL_COLUMN && steering_is_met(steering)) return true;
    Ids sources = steering_sources(steering, &goal);
    bool by_length = goal.kind == GOAL_LENGTH, point = goal.low == goal.high && steering->aim->need != NEED_REQUIRED;
    bool met = (!by_length && solve_numbers(steering, &sources)) ||
               (!steering->planted && goal.kind != GOAL_COLUMN && solve_sizes(steering)) ||
               (goal.kind == GOAL_COLUMN ? steering_is_met(steering) : !point && solve_directions(steering, &sources));
    vec_free(&sources);
    return met;
}
