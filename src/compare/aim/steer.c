#include "compare/aim/steer.h"

#include <math.h>

#include "base/interrupt.h"
#include "compare/aim/line.h"
#include "compare/answer.h"
#include "infer/empty.h"
#include "ir/label.h"
#include "ops/ml/lists.h"

enum { LONGEST_SIZE = 1 << 17, MOST_COLUMNS = 512, MOST_PLANTED = 1 << 13, DIRECTIONS = 24, NEIGHBOURS = 6 };
#define LARGEST_ELEMENT 1e15

/* By Need: what the search for one trial may cost, in runs of trial 0 and besides; and the most for one run. */
static const struct {
    double runs, extra, longest;
} allowances[] = {{150, 1e10, 4e11}, {16, 5e8, 4e10}, {8, 2e8, 1e10}};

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

static const Question *question_of(const Steering *steering) {
    return steering->trials->question;
}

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

static bool is_met(Steering *steering) {
    Reading reading;
    read_goal(steering, &reading);
    return reading.met;
}

/* ---- Along a size ---- */

static bool refill(Steering *steering) {
    return trials_fill(steering->trials, steering->number, steering->number == steering->aim->first, steering->trial);
}

static Symbol *symbol_at(const Steering *steering, size_t place) {
    return &steering->trials->sizer.symbols.items[place];
}

static bool is_free(const Symbol *symbol) {
    return !symbol->pinned && symbol->equals == SIZE_UNKNOWN;
}

static bool may_be_empty(const Steering *steering, const Symbol *symbol) {
    return sizer_may_be_empty(&steering->trials->sizer, symbol);
}

static bool read_at_size(void *context, double size, Reading *reading) {
    Steering *steering = context;
    symbol_at(steering, steering->place)->aimed = (int64_t)size;
    refill(steering);
    return read_goal(steering, reading);
}

static bool solve_size(Steering *steering, size_t place) {
    Symbol *symbol = symbol_at(steering, place);
    int64_t aimed = symbol->aimed;
    double start = (double)symbol->value;
    /* A graph that branches on an empty size is meant to be given one. */
    bool empty = steering->aim->kind == AIM_CONDITION || may_be_empty(steering, symbol);
    steering->place = place;
    Line line = {read_at_size, steering, {start, 2 * start + 1}, !empty, LONGEST_SIZE, true, 2};
    if (line_solve(&line, &steering->solution)) return true;
    /* A remainder is not found by its slope. */
    Reading reading = {0};
    bool periodic = steering->goal.kind == GOAL_FRACTION || steering->aim->kind == AIM_CONDITION;
    for (int step = 1; periodic && step <= NEIGHBOURS && read_at_size(steering, start + step, &reading); step++)
        if (reading.met) return true;
    symbol->aimed = aimed;
    refill(steering);
    return false;
}

/* The batch is the least likely to matter, so it comes last. */
static bool solve_sizes(Steering *steering) {
    for (int batch = 0; batch < 2; batch++)
        for (size_t i = 0; i < steering->trials->sizer.symbols.count && can_go_on(steering); i++) {
            const Symbol *symbol = symbol_at(steering, i);
            if (is_free(symbol) && (symbol->axis == 0) == batch && solve_size(steering, i)) return true;
        }
    return false;
}

/* ---- Along one number in a leaf ---- */

static size_t row_length(const Tensor *tensor) {
    return tensor->rank ? (size_t)tensor->dims[tensor->rank - 1] : 1;
}

static void set_leaf(Steering *steering, size_t place, Datum datum) {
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
    set_leaf(steering, steering->place, datum_of_tensor(tensor));
    return read_goal(steering, reading);
}

static void leaf_bounds(const Leaf *leaf, DType dtype, double *low, double *high) {
    bool flags = dtype == DT_BOOL || (leaf->role == ROLE_MASK && !dtype_is_float(dtype));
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
    if (!met) set_leaf(steering, place, datum_retain(old));
    datum_release(old);
    steering->planted |= met;
    return met;
}

static const Tensor *movable(const Steering *steering, size_t place) {
    if (place >= steering->trial->count || question_of(steering)->leaves.items[place].fixed.kind) return NULL;
    const Tensor *tensor = steering->trial->data[place].tensor;
    return tensor && tensor->count && dtype_traits(tensor->dtype)->kind != KIND_COMPLEX ? tensor : NULL;
}

/* Features are often reordered on their way, so after the goal's own column each other is tried. */
static bool solve_columns(Steering *steering, const Ids *sources) {
    for (int own = 1; own >= 0; own--)
        for (size_t i = 0; i < sources->count; i++) {
            const Tensor *tensor = movable(steering, sources->items[i]);
            int64_t columns = tensor ? (int64_t)row_length(tensor) : 0;
            int64_t first = own ? steering->goal.at : 0, end = MIN(columns, own ? first + 1 : MOST_COLUMNS);
            for (int64_t column = first; column < end && can_go_on(steering); column++)
                if (solve_number(steering, sources->items[i], column, 0)) return true;
        }
    return false;
}

static bool solve_numbers(Steering *steering, const Ids *sources) {
    if (steering->goal.kind == GOAL_COLUMN) return solve_columns(steering, sources);
    for (size_t i = 0; i < sources->count && can_go_on(steering); i++)
        if (movable(steering, sources->items[i]) && solve_number(steering, sources->items[i], -1, 4)) return true;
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
        if (steering->origin[place].kind) set_leaf(steering, place, datum_of_tensor(moved(steering, place, distance)));
}

static bool read_at_distance(void *context, double distance, Reading *reading) {
    move_leaves(context, distance);
    return read_goal(context, reading);
}

static size_t set_origin(Steering *steering, const Ids *sources) {
    size_t count = 0;
    for (size_t i = 0; i < sources->count; i++) {
        size_t place = sources->items[i];
        const Tensor *tensor = movable(steering, place);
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

static Ids sources_of(const Steering *steering, const Goal *goal) {
    const Question *question = question_of(steering);
    const Model *model = question->models[steering->aim->side];
    if (goal->kind == GOAL_DIFFERENCE) return value_sources(question, steering->aim->side, node_output(goal->node, 0));
    if (goal->kind != GOAL_RUNS)
        return value_sources(question, steering->aim->side, node_input(goal->node, goal->port));
    const Node *owner = model_node(model, model_graph(model, goal->node->graph)->owner);
    return value_sources(question, steering->aim->side, node_output(owner, 0));
}

/* New sizes mean new data, so they are no longer moved once something is planted. */
static bool solve_goal(Steering *steering, Goal goal) {
    steering->goal = goal;
    if (goal.kind != GOAL_COLUMN && is_met(steering)) return true;
    Ids sources = sources_of(steering, &goal);
    bool by_length = goal.kind == GOAL_LENGTH, point = goal.low == goal.high && steering->aim->need != NEED_REQUIRED;
    bool met = (!by_length && solve_numbers(steering, &sources)) ||
               (!steering->planted && goal.kind != GOAL_COLUMN && solve_sizes(steering)) ||
               (goal.kind == GOAL_COLUMN ? is_met(steering) : !point && solve_directions(steering, &sources));
    vec_free(&sources);
    return met;
}

/* ---- Each kind of aim ---- */

static size_t round_of(const Steering *steering) {
    return steering->number - steering->aim->first;
}

static bool steer_to_goals(Steering *steering) {
    for (size_t i = 0; i < steering->aim->goals.count; i++)
        if (!solve_goal(steering, steering->aim->goals.items[i])) return false;
    return true;
}

static bool steer_to_condition(Steering *steering) {
    static const double outcomes[][2] = {{0, 0}, {1e-3, INFINITY}, {-INFINITY, -1e-3}};
    const Aim *aim = steering->aim;
    size_t digits = round_of(steering);
    for (size_t i = 0; i + 1 < aim->goals.count; i++, digits /= 3) {
        Goal goal = aim->goals.items[i];
        goal.low = outcomes[digits % 3][0];
        goal.high = outcomes[digits % 3][1];
        if (!solve_goal(steering, goal)) return false;
    }
    if (aim->goals.count == 1) return solve_goal(steering, aim->goals.items[0]);
    steering->goal = vec_last(&aim->goals);
    return is_met(steering);
}

/* Grows the leaf's first free size until it holds the keys, as far as the cost allows. */
static void make_room(Steering *steering, size_t place) {
    const Tensor *tensor = movable(steering, place);
    const Type *type = &steering->trials->sizer.types[place];
    double wanted = (double)MIN(steering->aim->keys->count, MOST_PLANTED) / (double)tensor->count;
    double times = MIN(ceil(wanted), floor(steering->longest / 8 / (steering->trials->cost + 1)));
    for (int axis = 0; times > 1 && axis < MIN(type->rank, tensor->rank); axis++) {
        Symbol *symbol = sizer_symbol(&steering->trials->sizer, type->dims[axis]);
        if (!symbol || !is_free(symbol)) continue;
        symbol->aimed = symbol->value * (int64_t)times;
        refill(steering);
        return;
    }
}

static void plant_keys(Steering *steering, size_t place, double shift) {
    const Tensor *keys = steering->aim->keys, *old = movable(steering, place);
    Tensor *tensor = old ? tensor_copy(old, NULL) : NULL;
    double low = 0, high = 0;
    if (tensor) leaf_bounds(&question_of(steering)->leaves.items[place], tensor->dtype, &low, &high);
    for (size_t i = 0; tensor && i < tensor->count; i++) {
        size_t key = (round_of(steering) * tensor->count + i) % keys->count;
        double real = tensor_real(keys, key) + shift;
        if (keys->dtype == DT_STRING || (shift == 0 && !question_of(steering)->leaves.items[place].ranged))
            element_copy(tensor, i, keys, key);
        else
            tensor_set_real(tensor, i, MAX(low, MIN(high, real)));
    }
    set_leaf(steering, place, datum_of_tensor(tensor));
    steering->planted = true;
}

static bool plant_map(Steering *steering, size_t place) {
    const Tensor *keys = steering->aim->keys;
    Datum old = steering->trial->data[place];
    if (old.kind != DATUM_MAP || question_of(steering)->leaves.items[place].fixed.kind) return false;
    const Tensor *old_values = old.list->items[1].tensor;
    Tensor *values =
        old.list->items[0].tensor->dtype == keys->dtype ? tensor_new(old_values->dtype, 1, keys->dims, NULL) : NULL;
    if (!values) return false;
    for (size_t i = 0; i < values->count; i++) {
        if (values->dtype == DT_STRING)
            ((Name *)values->data)[i] = name_format("%zu", i + 1);
        else
            tensor_set_real(values, i, (double)(i + 1));
    }
    Datum map = datum_new_list(DATUM_MAP, old.list->dtype, 2);
    map.list->items[0] = datum_of_tensor(tensor_retain(keys));
    map.list->items[1] = datum_of_tensor(values);
    set_leaf(steering, place, map);
    return true;
}

/* Strings and maps can only be passed on as they are. */
static bool plant_unchanged(Steering *steering) {
    Ids sources = sources_of(steering, &steering->aim->goals.items[0]);
    bool any = false;
    for (size_t i = 0; i < sources.count && steering->trial->count; i++) {
        const Tensor *tensor = movable(steering, sources.items[i]);
        bool strings = tensor && tensor->dtype == DT_STRING && steering->aim->keys->dtype == DT_STRING;
        if (strings && !any) make_room(steering, sources.items[i]);
        if (strings) plant_keys(steering, sources.items[i], 0);
        any |= strings || (steering->trial->count && plant_map(steering, sources.items[i]));
    }
    vec_free(&sources);
    return any;
}

/* One key shows which leaf leads there, and by what it is shifted on the way. */
static bool steer_to_keys(Steering *steering) {
    const Tensor *keys = steering->aim->keys;
    if (plant_unchanged(steering)) return true;
    if (keys->dtype == DT_STRING) return false;
    Goal *goal = &steering->goal;
    *goal = steering->aim->goals.items[0];
    goal->low = goal->high = tensor_real(keys, keys->count - 1 - round_of(steering) % keys->count);
    Ids sources = sources_of(steering, goal);
    bool planted = solve_numbers(steering, &sources);
    vec_free(&sources);
    if (!planted) return solve_sizes(steering);
    size_t place = steering->place;
    if (movable(steering, place)->dtype == DT_STRING || keys->count == 1) return true;
    make_room(steering, place);
    plant_keys(steering, place, steering->solution - goal->low);
    return true;
}

/* The second round takes images to a multiple of the strides that networks have. */
static bool steer_to_even(Steering *steering) {
    bool changed = false;
    for (size_t i = 0; i < steering->trials->sizer.symbols.count; i++) {
        Symbol *symbol = symbol_at(steering, i);
        int64_t multiple = round_of(steering) && symbol->value > 16 ? 32 : round_of(steering) && symbol->axis ? 4 : 2;
        if (!is_free(symbol) || symbol->value % multiple == 0) continue;
        symbol->aimed = symbol->value + multiple - symbol->value % multiple;
        changed = true;
    }
    return changed && refill(steering);
}

/* First all that may be empty, then each alone. */
static bool steer_to_empty(Steering *steering) {
    size_t candidates = 0, round = round_of(steering);
    for (size_t i = 0; i < steering->trials->sizer.symbols.count; i++) {
        Symbol *symbol = symbol_at(steering, i);
        if (!is_free(symbol) || !may_be_empty(steering, symbol)) continue;
        if (++candidates == round || !round) symbol->aimed = 0;
    }
    steering->planted = true;
    return candidates >= (round ? MAX(round, 2) : 1) && refill(steering);
}

static void take_hinted_sizes(Steering *steering, const NamedSizes *sizes) {
    for (size_t i = 0; i < steering->trials->sizer.symbols.count; i++)
        for (size_t s = 0; s < sizes->count; s++) {
            Symbol *symbol = symbol_at(steering, i);
            if (is_free(symbol) && size_label(symbol->key) == sizes->items[s].name)
                symbol->aimed = sizes->items[s].size;
        }
}

static void take_hinted_input(Steering *steering, const Feed *feed) {
    for (size_t place = 0; place < steering->trial->count; place++) {
        const Tensor *tensor = movable(steering, place), *given = feed->datum.tensor;
        if (question_of(steering)->leaves.items[place].of[SIDE_BEFORE] != feed->value || !tensor || !given) continue;
        if (tensor->dtype == given->dtype && tensor_same_shape(tensor, given))
            set_leaf(steering, place, datum_retain(feed->datum));
    }
}

/* A region may run at sizes that the whole model rejects, so the second round does without them. */
static bool steer_to_hint(Steering *steering) {
    const Witness *hint = question_of(steering)->hint;
    if (!round_of(steering)) take_hinted_sizes(steering, &hint->sizes);
    if (!refill(steering)) return false;
    for (size_t i = 0; i < hint->feeds[SIDE_BEFORE].count; i++)
        take_hinted_input(steering, &hint->feeds[SIDE_BEFORE].items[i]);
    steering->planted = true;
    return steer_to_goals(steering) || !round_of(steering);
}

static TrialStatus steer(Trials *trials, const Aim *aim, size_t number, Trial *trial, double *cost) {
    static bool (*const steerers[])(Steering *) = {steer_to_goals, steer_to_condition, steer_to_keys,
                                                   steer_to_even,  steer_to_empty,     steer_to_hint};
    double share = trials->question->local && aim->need != NEED_REQUIRED ? 0.05 : 1;
    Steering steering = {trials, aim, number, trial};
    steering.allowance = allowances[aim->need].runs * trials->cost + share * allowances[aim->need].extra;
    steering.longest = share * allowances[aim->need].longest;
    *trial = (Trial){0};
    sizer_forget_aims(&trials->sizer);
    sizer_choose(&trials->sizer, SIZES_DISTINCT, 0, NULL, 0);
    bool by_sizes = aim->kind >= AIM_EVEN;
    bool steered = (by_sizes || refill(&steering)) && steerers[aim->kind](&steering) && trial->tasks[SIDE_BEFORE].model;
    sizer_forget_aims(&trials->sizer);
    *cost += steering.spent;
    if (!steered) return TRIAL_REJECTED;
    trial->aim = aim->text;
    if (steering.planted) trial->style = STYLE_AIMED;
    return trials_run(trials, trial, steering.longest);
}

TrialStatus trials_make_aimed(Trials *trials, const Aims *aims, size_t number, Trial *trial, double *cost) {
    const Aim *aim = aims_of_trial(aims, number);
    return aim ? steer(trials, aim, number, trial, cost) : trials_make(trials, number, trial);
}
