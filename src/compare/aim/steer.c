#include "compare/aim/steer.h"

#include <math.h>

#include "compare/aim/formulas.h"
#include "compare/answer.h"
#include "ir/label.h"
#include "ops/ml/lists.h"

enum { MOST_PLANTED = 1 << 13, LOUDER = 8 };

/* By Need: what the search for one trial may cost, in runs of trial 0 and besides; and the most for one run. */
static const struct {
    double runs, extra, longest;
} allowances[] = {{150, 1e10, 4e11}, {16, 5e8, 4e10}, {8, 2e8, 1e10}, {8, 2e8, 1e10}};

static size_t round_of(const Steering *steering) {
    return steering->number - steering->aim->first;
}

/* A few elements more would be lost in a maximum, or in the noise of a long sum. */
static void amplify_end(Steering *steering, size_t place) {
    const Tensor *old = steering_movable(steering, place);
    Tensor *tensor = old && dtype_is_float(old->dtype) && old->rank ? tensor_copy(old, NULL) : NULL;
    if (!tensor) return;
    size_t length = 0, stride = 1, inner = 1;
    for (int axis = tensor->rank - 1; axis >= 0; inner *= (size_t)tensor->dims[axis--]) {
        if ((size_t)tensor->dims[axis] <= length) continue;
        length = (size_t)tensor->dims[axis];
        stride = inner;
    }
    double low = 0, high = 0;
    leaf_bounds(&question_of(steering)->leaves.items[place], tensor->dtype, &low, &high);
    for (size_t i = 0; i < tensor->count; i++)
        if (i / stride % length >= length - length / LOUDER)
            tensor_set_real(tensor, i, MAX(low, MIN(high, LOUDER * tensor_real(tensor, i))));
    steering_set_leaf(steering, place, datum_of_tensor(tensor));
    steering->planted = true;
}

/* The second round goes further, and makes what lies there stand out. */
static bool steer_past_length(Steering *steering, Goal goal) {
    goal.low = fmin(ceil(goal.low * LOUDER / (LOUDER - 1)), fmax(goal.low, LONGEST_SIZE));
    if (!solve_goal(steering, goal)) return false;
    Ids sources = steering_sources(steering, &goal);
    EACH_IN (source, sources) amplify_end(steering, *source);
    vec_free(&sources);
    return true;
}

static bool steer_to_goals(Steering *steering) {
    const Aim *aim = steering->aim;
    if (round_of(steering) && aim->goals.count == 1 && aim->goals.items[0].kind == GOAL_LENGTH)
        return steer_past_length(steering, aim->goals.items[0]);
    for (size_t i = 0; i < aim->goals.count; i++)
        if (!solve_goal(steering, aim->goals.items[i])) return false;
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
    return steering_is_met(steering);
}

/* Grows the leaf's first free size until it holds the keys, as far as the cost allows. */
static void make_room(Steering *steering, size_t place) {
    const Tensor *tensor = steering_movable(steering, place);
    const Type *type = &steering->trials->sizer.types[place];
    double wanted = (double)MIN(steering->aim->keys->count, MOST_PLANTED) / (double)tensor->count;
    double times = MIN(ceil(wanted), floor(steering->longest / 8 / (steering->trials->cost + 1)));
    for (int axis = 0; times > 1 && axis < MIN(type->rank, tensor->rank); axis++) {
        Symbol *symbol = sizer_symbol(&steering->trials->sizer, type->dims[axis]);
        if (!symbol || !symbol_is_free(symbol)) continue;
        symbol->aimed = symbol->value * (int64_t)times;
        steering_refill(steering);
        return;
    }
}

static void plant_keys(Steering *steering, size_t place, double shift) {
    const Tensor *keys = steering->aim->keys, *old = steering_movable(steering, place);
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
    steering_set_leaf(steering, place, datum_of_tensor(tensor));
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
    steering_set_leaf(steering, place, map);
    return true;
}

/* Strings and maps can only be passed on as they are. */
static bool plant_unchanged(Steering *steering) {
    Ids sources = steering_sources(steering, &steering->aim->goals.items[0]);
    bool any = false;
    for (size_t i = 0; i < sources.count && steering->trial->count; i++) {
        const Tensor *tensor = steering_movable(steering, sources.items[i]);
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
    Ids sources = steering_sources(steering, goal);
    bool planted = solve_numbers(steering, &sources);
    vec_free(&sources);
    if (!planted) return solve_sizes(steering);
    size_t place = steering->place;
    if (steering_movable(steering, place)->dtype == DT_STRING || keys->count == 1) return true;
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
        if (!symbol_is_free(symbol) || symbol->value % multiple == 0) continue;
        symbol->aimed = symbol->value + multiple - symbol->value % multiple;
        changed = true;
    }
    return changed && steering_refill(steering);
}

/* First all that may be empty, then each alone. One that a rule ties to another size comes last, since a node may take
 * it at 0 as well. */
static bool steer_to_empty(Steering *steering) {
    size_t candidates = 0, free_ones = 0, round = round_of(steering);
    for (int tied = 0; tied <= (round > 0); tied++) {
        for (size_t i = 0; i < steering->trials->sizer.symbols.count; i++) {
            Symbol *symbol = symbol_at(steering, i);
            if (symbol->pinned || symbol_is_free(symbol) == tied) continue;
            if (!sizer_may_be_empty(&steering->trials->sizer, symbol)) continue;
            free_ones += !tied;
            if (++candidates == round || !round) symbol->aimed = 0;
        }
    }
    steering->planted = true;
    steering->trials->sizer.empties_alone = round == 1 && free_ones == 1; /* or it would repeat the first */
    return candidates >= MAX(round, 1) && steering_refill(steering);
}

/* Each alone, and then all sizes together, since others may be tied to them. */
static bool steer_to_single(Steering *steering) {
    Sizer *sizer = &steering->trials->sizer;
    size_t passed = 0;
    for (size_t i = 0; i < sizer->symbols.count; i++)
        if (sizer->symbols.items[i].stretches && passed++ == round_of(steering))
            sizer->single = sizer->symbols.items[i].key;
    if (passed && passed == round_of(steering)) sizer->single = SIZE_UNKNOWN;
    return sizer->single && steering_refill(steering);
}

static void take_hinted_sizes(Steering *steering, const NamedSizes *sizes) {
    for (size_t i = 0; i < steering->trials->sizer.symbols.count; i++)
        for (size_t s = 0; s < sizes->count; s++) {
            Symbol *symbol = symbol_at(steering, i);
            if (symbol_is_free(symbol) && size_label(symbol->key) == sizes->items[s].name)
                symbol->aimed = sizes->items[s].size;
        }
}

static void take_hinted_input(Steering *steering, const Feed *feed) {
    for (size_t place = 0; place < steering->trial->count; place++) {
        const Tensor *tensor = steering_movable(steering, place), *given = feed->datum.tensor;
        if (question_of(steering)->leaves.items[place].of[SIDE_BEFORE] != feed->value || !tensor || !given) continue;
        if (tensor->dtype == given->dtype && tensor_same_shape(tensor, given))
            steering_set_leaf(steering, place, datum_retain(feed->datum));
    }
}

/* A region may run at sizes that the whole model rejects, so the second round does without them. */
static bool steer_to_hint(Steering *steering) {
    const Witness *hint = question_of(steering)->hint;
    if (!round_of(steering)) take_hinted_sizes(steering, &hint->sizes);
    if (!steering_refill(steering)) return false;
    for (size_t i = 0; i < hint->feeds[SIDE_BEFORE].count; i++)
        take_hinted_input(steering, &hint->feeds[SIDE_BEFORE].items[i]);
    steering->planted = true;
    return steer_to_goals(steering) || !round_of(steering);
}

static TrialStatus steer(Trials *trials, const Aim *aim, size_t number, Trial *trial, double *cost) {
    static bool (*const steerers[])(Steering *) = {
        steer_to_goals,       steer_to_condition, steer_to_keys,  steer_to_cancellation, steer_to_odd_elements,
        steer_to_other_marks, steer_to_even,      steer_to_empty, steer_to_single,       steer_to_formulas,
        steer_by_sweep,       steer_to_shortest,  steer_to_hint};
    double share = question_is_brief(trials->question) && aim->need != NEED_REQUIRED ? 0.05 : 1;
    Steering steering = {trials, aim, number, trial};
    steering.allowance = allowances[aim->need].runs * trials->cost + share * allowances[aim->need].extra;
    steering.longest = share * allowances[aim->need].longest;
    *trial = (Trial){0};
    sizer_forget_aims(&trials->sizer);
    sizer_choose(&trials->sizer, SIZES_DISTINCT, 0, NULL, 0);
    bool by_sizes = aim->kind >= AIM_EVEN;
    bool steered =
        (by_sizes || steering_refill(&steering)) && steerers[aim->kind](&steering) && trial->tasks[SIDE_BEFORE].model;
    sizer_forget_aims(&trials->sizer);
    *cost += steering.spent;
    if (!steered) return TRIAL_REJECTED;
    trial->aim = aim->text;
    trial->plausible = aim->plausible;
    if (steering.planted) trial->style = STYLE_AIMED;
    return trials_run(trials, trial, steering.longest);
}

TrialStatus trials_make_aimed(Trials *trials, const Aims *aims, size_t number, Trial *trial, double *cost) {
    const Aim *aim = aims_of_trial(aims, number);
    return aim ? steer(trials, aim, number, trial, cost) : trials_make(trials, number, trial);
}
