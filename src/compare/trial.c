#include "compare/trial.h"

#include "base/interrupt.h"
#include "infer/infer.h"
#include "ir/fingerprint.h"
#include "ir/label.h"

enum { MAX_ATTEMPTS = 600, MAX_LOCAL_ATTEMPTS = 120, MAX_ELEMENTS = 1 << 27, HEADROOM_BYTES = 1 << 28 };
/* Of an input whose sizes are a guess at what the model needs, after the plainest were rejected. */
enum { GUESSED_ELEMENTS = 1 << 23, GUESSED_LOCAL_ELEMENTS = 1 << 17 };
enum { LONG_AIM_ELEMENTS = 1 << 25 };
enum { SHORTEST_STRETCH = 8, LONGEST_SEQUENCE = 20, USUAL_RANK = 4 };
enum { FEWEST_TRIALS = 6, MOST_TRIALS = 12 * STYLE_COUNT, MOST_LOCAL_TRIALS = 5 * STYLE_COUNT };

/* In the units of Run.cost. */
#define SEARCH_BUDGET 2e10
#define MADE_UP_BYTE_COST 50
#define LOCAL_SEARCH_BUDGET 1e9
#define MODEL_BUDGET 4e9
#define HINTED_FACTOR 8 /* where a region is known to differ, and only the inputs that show it are lacking */
#define REGION_BUDGET 2e8
#define HEAVY_RUN 2e10
/* A model with more weights may need longer, and more memory, at the smallest sizes that it takes. */
#define MOST_SEARCH_BUDGET 4e11
enum { SEARCH_COST_PER_WEIGHT = 20000, SEARCH_BYTES_PER_WEIGHT = 32 };

typedef struct {
    SizeStrategy strategy;
    bool plainest; /* the sizes of trial 0 */
    Narrowing narrowing;
    bool overrides; /* defaults */
    uint64_t attempt;
    bool aimed, unmasked;
    double cost_limit; /* of a run at guessed sizes, and its memory; 0 for none */
    size_t memory;
} TrialPlan;

static Style style_of(const CheckOptions *options, size_t number) {
    static const Style ordinary[] = {STYLE_PLAIN, STYLE_POSITIVE, STYLE_PLAIN, STYLE_NEGATIVE};
    if (tolerance_is_given(&options->tolerance)) return ordinary[number % COUNT_OF(ordinary)];
    Style style = (Style)(number % STYLE_COUNT);
    return options->finite && (style == STYLE_NAN || style == STYLE_INFINITE) ? STYLE_PLAIN : style;
}

/* The count of strategies shares no factor with that of styles, so every style meets every strategy. */
static const SizeStrategy strategies[] = {SIZES_DISTINCT, SIZES_ONES,  SIZES_DISTINCT,      SIZES_SOME_ONES, SIZES_LONG,
                                          SIZES_DISTINCT, SIZES_EQUAL, SIZES_NEAR_CONSTANT, SIZES_SOME_ONES};

/* Nor does this count share one with either of those. */
static const HintUse hint_uses[] = {HINTS_FOLLOWED, HINTS_FOLLOWED, HINTS_STRETCHED, HINTS_FOLLOWED,
                                    HINTS_FOLLOWED, HINTS_IGNORED,  HINTS_FOLLOWED,  HINTS_LITERAL,
                                    HINTS_FOLLOWED, HINTS_IGNORED,  HINTS_FOLLOWED};

static Datum make_tensor(const Sizer *sizer, const Type *type, Filler *filler, Error *error) {
    int64_t dims[MAX_RANK];
    int rank = type->rank == RANK_UNKNOWN
                   ? 1 + (int)random_below(&filler->random,
                                           filler->round && !sizer->question->local ? GUESSED_RANK : USUAL_RANK)
                   : type->rank;
    size_t count = 0;
    for (int axis = 0; axis < rank; axis++) dims[axis] = sizer_value(sizer, type->dims[axis]);
    if (!dims_count(rank, dims, &count, error)) return (Datum){0};
    bool guessed = sizer->scheme && !type_is_concrete(type);
    if (count > (sizer->long_aim ? LONG_AIM_ELEMENTS : MAX_ELEMENTS) ||
        (guessed && count > (sizer->question->local ? GUESSED_LOCAL_ELEMENTS : GUESSED_ELEMENTS))) {
        fail_as(error, ERROR_LIMIT, "an input of shape %s is too large to make up", dims_text(rank, dims).text);
        return (Datum){0};
    }
    Tensor *tensor = tensor_new(type->dtype ? type->dtype : DT_FLOAT, rank, dims, error);
    if (!tensor) return (Datum){0};
    if (filler->around && !tensor_same_shape(filler->around, tensor)) filler->around = NULL;
    const Size *elements = filler->leaf->elements;
    for (size_t i = 0; elements && i < count; i++) tensor_set_int(tensor, i, sizer_value(sizer, elements[i]));
    if (!elements) fill_tensor(filler, tensor);
    return datum_of_tensor(tensor);
}

/* The items of one sequence are mostly of one shape, so where the type does not say which, one is drawn for all. */
static Type item_type(const Type *declared, Random *random) {
    Type type = *declared;
    if (type.element || type.rank != RANK_UNKNOWN) return type;
    type.rank = 1 + (int)random_below(random, 3);
    for (int axis = 0; axis < type.rank; axis++) type.dims[axis] = 1 + (Size)random_below(random, 4);
    return type;
}

/* In later rounds the items of a sequence also differ in their first length, if that is no number. */
static Type ragged(Type item, Filler *filler) {
    const Type *declared = filler->leaf->type->element;
    bool is_open = declared->rank == RANK_UNKNOWN || (declared->rank > 0 && !size_is_const(declared->dims[0]));
    if (is_open && !item.element && filler->round % 3 == 2 && !filler->narrowing)
        item.dims[0] = 1 + (Size)random_below(&filler->random, 4);
    return item;
}

static Datum make_datum(const Sizer *sizer, const Type *type, Filler *filler, Error *error) {
    if (!type->element) return make_tensor(sizer, type, filler, error);
    bool map = type->kind == TYPE_MAP, optional = type->kind == TYPE_OPTIONAL;
    size_t count =
        optional ? filler->style % 2 == 0 || filler->narrowing
                 : 1 + random_below(&filler->random, filler->round % 2 && !filler->narrowing ? LONGEST_SEQUENCE : 3);
    DatumKind kind = map ? DATUM_MAP : optional ? DATUM_OPTIONAL : DATUM_SEQUENCE;
    const Type *inner = type->element->element ? type->element->element : type->element;
    Datum datum = datum_new_list(kind, inner->dtype, map ? 2 : count);
    Type item = item_type(type->element, &filler->random);
    for (size_t i = 0; i < datum.list->count; i++) {
        Type column = type_tensor(i ? inner->dtype : type->dtype, 1, &(Size){1});
        Type own = map ? column : optional ? item : ragged(item, filler);
        datum.list->items[i] = make_datum(sizer, &own, filler, error);
        if (datum.list->items[i].kind) continue;
        datum_release(datum);
        return (Datum){0};
    }
    return datum;
}

static const Weight *default_of(const Question *question, const Leaf *leaf) {
    for (int side = 0; side < 2; side++)
        if (leaf->of[side] && !model_value(question->models[side], leaf->of[side])->weight) return NULL;
    Side side = leaf->of[SIDE_BEFORE] ? SIDE_BEFORE : SIDE_AFTER;
    return model_value(question->models[side], leaf->of[side])->weight;
}

/* Any float input may be a mask, whatever it is called, so in later rounds each in turn is all ones. */
static bool is_turn_for_ones(const Question *question, const Trial *trial, size_t index) {
    size_t round = trial->number / STYLE_COUNT, count = question->leaves.count;
    return round && count > 1 && round % count == index && !tolerance_is_given(&question->options->tolerance);
}

static bool make_leaf(Trials *trials, Trial *trial, const TrialPlan *plan, size_t index, Error *error) {
    const Question *question = trials->question;
    const Leaf *leaf = &question->leaves.items[index];
    const Weight *preset = default_of(question, leaf);
    trial->data[index] = datum_retain(leaf->fixed);
    if (leaf->fixed.kind) return true;
    bool floats = dtype_is_float(leaf->type->dtype);
    if (preset && !leaf->ranged && (!plan->overrides || (plan->narrowing > NARROWING_SOME && !floats))) return true;
    Size bound = leaf->role == ROLE_INDEX ? sizer_value(&trials->sizer, leaf->bound) : 0;
    uint64_t seed = hash_combine(hash_combine(trial->tasks[0].seed, plan->attempt), index);
    Filler filler = {question, leaf, trial->style, plan->narrowing, size_is_const(bound) ? bound : 0, NULL, {seed}};
    filler.unmasked = plan->unmasked;
    filler.shared = (Random){hash_mix(trial->tasks[0].seed + 2)};
    filler.round = trial->number / STYLE_COUNT;
    filler.ones = is_turn_for_ones(question, trial, index);
    /* From the second round on, inputs also differ from one another in style. */
    if (trial->number >= STYLE_COUNT && !style_is_ordinary(trial->style) && trial->style != STYLE_NAN &&
        trial->style < STYLE_CLUSTERED && question->leaves.count > 1 && random_below(&filler.random, 3) == 0)
        filler.style = (Style)random_below(&filler.random, STYLE_NAN);
    Tensor *around = preset && floats && style_is_ordinary(trial->style) ? weight_load(preset, NULL) : NULL;
    filler.around = around;
    trial->data[index] = make_datum(&trials->sizer, &trials->sizer.types[index], &filler, error);
    tensor_release(around);
    return trial->data[index].kind != DATUM_ABSENT;
}

/* A new reference, in the element type that this side declares, since a conversion may have changed it. */
static Datum as_side_wants(const Question *question, Side side, ValueId value, Datum datum) {
    if (!question->options->tolerance.any_width || !datum.tensor) return datum_retain(datum);
    DType dtype = infer_type(question->models[side], value)->dtype;
    return dtype ? datum_of_tensor(tensor_cast(datum.tensor, dtype, NULL)) : datum_retain(datum);
}

static void set_task(Trials *trials, Trial *trial, Side side) {
    const Question *question = trials->question;
    Feeds *feeds = &trial->feeds[side];
    for (size_t i = 0; i < trial->count; i++) {
        ValueId value = question->leaves.items[i].of[side];
        if (value && trial->data[i].kind)
            vec_push(feeds, (Feed){value, as_side_wants(question, side, value, trial->data[i])});
    }
    Task *task = &trial->tasks[side];
    task->model = question->models[side];
    task->side = side;
    task->feeds = feeds->items, task->feed_count = feeds->count;
    task->wanted = question->wanted[side].items, task->count = question->wanted[side].count;
    task->streams = &question->streams[side];
    task->reached = &trials->reached[side];
    task->observe = trials->observe;
    task->observer = trials->observer;
}

static bool label_is_of_one_size(const Sizer *sizer, Name label) {
    int64_t value = -1;
    EACH_IN (symbol, sizer->symbols) {
        if (size_label(symbol->key) != label) continue;
        if (value >= 0 && value != symbol->value) return false;
        value = symbol->value;
    }
    return true;
}

static void note_sizes(const Sizer *sizer, Trial *trial) {
    Map noted = {0};
    for (size_t i = 0; i < sizer->symbols.count; i++) {
        const Symbol *symbol = &sizer->symbols.items[i];
        Name name = size_label(symbol->key);
        if (size_hint(symbol->key) && !label_is_of_one_size(sizer, name)) continue;
        if (name && map_add(&noted, (uintptr_t)name))
            vec_push(&trial->sizes, (NamedSize){name, sizer_value(sizer, symbol->key)});
    }
    map_free(&noted);
}

/* The cost may grow with a size, or with its square as attention does. */
static int64_t longest_size(const Trials *trials) {
    double times = MODEL_BUDGET / (trials->cost + 1);
    return (int64_t)MAX(SHORTEST_STRETCH, MIN(LONGEST_PLAIN_SIZE, MIN(times / 2, 24 * sqrt(times))));
}

static bool prepare(Trials *trials, size_t number, const TrialPlan *plan, Trial *trial) {
    const Question *question = trials->question;
    uint64_t seed = number ? hash_combine(question->options->seed, number) : question->options->seed;
    trial_free(trial);
    *trial = (Trial){number,
                     plan->aimed ? STYLE_PLAIN : style_of(question->options, number),
                     NULL,
                     NEW_ARRAY(Datum, question->leaves.count + 1),
                     question->leaves.count,
                     .tasks = {{.seed = seed}, {.seed = seed}}};
    Random random = {hash_mix(seed + 1)};

    sizer_choose(&trials->sizer, plan->strategy, number / COUNT_OF(strategies), plan->plainest ? NULL : &random,
                 longest_size(trials));
    note_sizes(&trials->sizer, trial);
    trial->narrowed = plan->narrowing == NARROWING_MOST;
    for (size_t i = 0; i < trials->sizer.symbols.count; i++)
        trial->shrunk |= !trials->sizer.symbols.items[i].pinned &&
                         (plan->strategy == SIZES_ONES || plan->strategy == SIZES_SOME_ONES);
    for (size_t i = 0; i < trial->count; i++)
        if (!make_leaf(trials, trial, plan, i, &trial->runs[SIDE_BEFORE].error)) return false;
    set_task(trials, trial, SIDE_BEFORE);
    if (question->models[SIDE_AFTER]) set_task(trials, trial, SIDE_AFTER);
    return true;
}

void trials_limit(const Trials *trials, Task *task, double extra) {
    double memory = 30 * trials->bytes + trials->cost / 4 + MAX(HEADROOM_BYTES, extra / 256);
    task->cost_limit = 30 * trials->cost + extra;
    task->memory = (size_t)MIN(memory, (double)eval_memory());
}

static bool attempt(Trials *trials, size_t number, const TrialPlan *plan, Trial *trial) {
    if (!prepare(trials, number, plan, trial)) return false;
    /* Data can dictate sizes, so a wild trial must not be left to run for hours. */
    Task limited = trial->tasks[SIDE_BEFORE];
    limited.cost_limit = plan->cost_limit;
    limited.memory = plan->memory;
    if (trials->settled) trials_limit(trials, &limited, 1e9);
    trial->runs[SIDE_BEFORE] = run_declared(&limited);
    return trial->runs[SIDE_BEFORE].results != NULL;
}

static bool only_second_runs(const Trials *trials, Trial *trial) {
    const Run *first = &trial->runs[SIDE_BEFORE];
    if (!trials->question->options->symmetric || !trial->tasks[SIDE_AFTER].model || !first->failed) return false;
    /* Extreme values count against a rewrite, and not against the original. */
    if (first->error.kind != ERROR_INVALID || !style_is_ordinary(trial->style)) return false;
    Run *second = &trial->runs[SIDE_AFTER];
    *second = run_declared(&trial->tasks[SIDE_AFTER]);
    return second->results != NULL;
}

static double weights_read(const Question *question) {
    const Model *model = question->models[SIDE_BEFORE];
    double count = 0;
    for (size_t i = 0; i < question->contents[SIDE_BEFORE].count; i++) {
        const Node *node = model_node(model, question->contents[SIDE_BEFORE].items[i]);
        for (size_t port = 0; port < node->input_count; port++) {
            const Weight *weight = node->inputs[port] ? value_weight(model, node->inputs[port]) : NULL;
            if (weight) count += (double)weight_count(weight);
        }
    }
    return count;
}

/* What all guesses together may cost, and what one of them may hold at once. */
typedef struct {
    double cost;
    size_t memory;
} Allowance;

static Allowance search_allowance(const Question *question) {
    if (question->local) return (Allowance){LOCAL_SEARCH_BUDGET, HEADROOM_BYTES / 8};
    double weights = weights_read(question);
    return (Allowance){MIN(MOST_SEARCH_BUDGET, SEARCH_BUDGET + SEARCH_COST_PER_WEIGHT * weights),
                       (size_t)MIN((double)eval_memory(), HEADROOM_BYTES + SEARCH_BYTES_PER_WEIGHT * weights)};
}

double trial_making_cost(const Trial *trial) {
    double cost = 0;
    for (size_t i = 0; i < trial->count; i++)
        if (trial->data[i].tensor) cost += MADE_UP_BYTE_COST * (double)tensor_bytes(trial->data[i].tensor);
    return cost;
}

/* A failure may be the sizes' fault or the data's, so each guess at the sizes gets ever tamer data. */
static TrialStatus search(Trials *trials, Trial *trial) {
    TrialPlan plan = {SIZES_DISTINCT, true};
    Allowance left = search_allowance(trials->question);
    bool integers = false;
    for (size_t i = 0; i < trials->question->leaves.count; i++)
        integers |= !dtype_is_float(trials->question->leaves.items[i].type->dtype);
    uint64_t attempts = trials->question->local ? MAX_LOCAL_ATTEMPTS : MAX_ATTEMPTS;
    for (; plan.attempt < attempts && left.cost > 0; plan.attempt++) {
        const Run *run = &trial->runs[SIDE_BEFORE];
        plan.cost_limit = trials->sizer.scheme ? left.cost : 0;
        plan.memory = trials->sizer.scheme ? left.memory : 0;
        if (attempt(trials, 0, &plan, trial)) {
            trials->settled = true, trials->narrowing = plan.narrowing;
            trials->cost = run->cost, trials->bytes = run->bytes;
            return TRIAL_RAN;
        }
        if (!plan.attempt) trials->refusal = run->error;
        if (run->error.kind == ERROR_UNSUPPORTED || run->error.kind == ERROR_SYSTEM || interrupted())
            return TRIAL_REJECTED;
        if (only_second_runs(trials, trial)) return TRIAL_ONE_SIDED;
        left.cost -= run->cost + trial_making_cost(trial);
        const Node *failed = model_node(trials->question->models[SIDE_BEFORE], run->failed);
        if (failed && !trials->sizer.scheme && sizer_learn(&trials->sizer, failed)) continue;
        bool blames_sizes =
            !sizer_meets_demands(&trials->sizer) || (trials->sizer.scheme && run->error.kind == ERROR_LIMIT);
        plan.narrowing =
            integers && !blames_sizes && plan.narrowing < NARROWING_MOST ? plan.narrowing + 1 : NARROWING_NONE;
        if (plan.narrowing || sizer_next_scheme(&trials->sizer)) continue;
        /* With the sizes all tried, only luck with the data is left. */
        trials->sizer.scheme = 0;
        if (!integers || plan.attempt > 100) return TRIAL_REJECTED;
    }
    return TRIAL_REJECTED;
}

TrialStatus trials_make(Trials *trials, size_t number, Trial *trial) {
    *trial = (Trial){0};
    if (!number) {
        TrialStatus status = search(trials, trial);
        if (status != TRIAL_RAN) trials->sizer.scheme = 0;
        return status;
    }
    TrialPlan plan = {strategies[number % COUNT_OF(strategies)], false, NARROWING_NONE,
                      (number + number / STYLE_COUNT) % 2};
    /* What the search gave up is tried again now and then, since the model may take more than was found. */
    size_t scheme = trials->sizer.scheme;
    if (number % STYLE_COUNT <= STYLE_POSITIVE) trials->sizer.scheme = 0;
    if (trials->sizer.hinted) trials->sizer.hints = hint_uses[number % COUNT_OF(hint_uses)];
    bool ran = attempt(trials, number, &plan, trial);
    bool retry = trials->sizer.scheme != scheme || trials->sizer.hints != HINTS_FOLLOWED;
    trials->sizer.scheme = scheme;
    trials->sizer.hints = HINTS_FOLLOWED;
    if (!ran && only_second_runs(trials, trial)) return TRIAL_ONE_SIDED;
    if (!ran && retry) ran = attempt(trials, number, &plan, trial);
    plan.strategy = SIZES_DISTINCT, plan.plainest = true;
    for (; !ran && plan.narrowing <= NARROWING_MOST && !interrupted(); plan.narrowing++) {
        if (plan.narrowing && trial->runs[SIDE_BEFORE].error.kind == ERROR_LIMIT) break;
        plan.attempt++;
        ran = attempt(trials, number, &plan, trial);
    }
    return ran ? TRIAL_RAN : TRIAL_REJECTED;
}

bool trials_fill(Trials *trials, size_t number, bool unmasked, Trial *trial) {
    TrialPlan plan = {SIZES_DISTINCT, true, trials->narrowing, .aimed = true, .unmasked = unmasked};
    if (prepare(trials, number, &plan, trial)) return true;
    trial_free(trial);
    return false;
}

void trial_set_leaf(Trials *trials, Trial *trial, size_t place, Datum datum) {
    datum_release(trial->data[place]);
    trial->data[place] = datum;
    for (int side = 0; side < 2; side++) {
        feeds_free(&trial->feeds[side]);
        set_task(trials, trial, side);
    }
}

TrialStatus trials_run(Trials *trials, Trial *trial, double extra) {
    Task limited = trial->tasks[SIDE_BEFORE];
    trials_limit(trials, &limited, extra);
    trial->runs[SIDE_BEFORE] = run_declared(&limited);
    if (trial->runs[SIDE_BEFORE].results) return TRIAL_RAN;
    return only_second_runs(trials, trial) ? TRIAL_ONE_SIDED : TRIAL_REJECTED;
}

static bool could_be_rejected(const Trials *trials) {
    for (size_t i = 0; i < trials->sizer.symbols.count; i++)
        if (!trials->sizer.symbols.items[i].pinned) return true;
    for (size_t i = 0; i < trials->question->leaves.count; i++) {
        const Leaf *leaf = &trials->question->leaves.items[i];
        bool indexes = leaf->role == ROLE_INDEX && !leaf->shifted && size_is_const(leaf->bound);
        bool plain = dtype_is_float(leaf->type->dtype) || leaf->role == ROLE_MASK || indexes;
        if (!leaf->fixed.kind && !default_of(trials->question, leaf) && (!plain || leaf->type->rank == RANK_UNKNOWN))
            return true;
    }
    return false;
}

bool trials_suggest(Trials *trials, size_t number, Trial *trial, Error *error) {
    *trial = (Trial){0};
    bool found = (number || could_be_rejected(trials)) && trials_make(trials, 0, trial) == TRIAL_RAN;
    /* A passing shortage of memory is no fault of the first inputs, and must not change what a seed gives. */
    if (found && trials->refusal.kind == ERROR_LIMIT) {
        trial_free(trial);
        const Question *question = trials->question;
        trials_free(trials);
        trials_start(trials, question);
        found = trials_make(trials, 0, trial) == TRIAL_RAN;
    }
    if (found) {
        if (!number) return true;
        trial_free(trial);
        if (trials_make(trials, number, trial) == TRIAL_RAN) return true;
    }
    if (!keep_going(error)) return false;
    if (prepare(trials, 0, &(TrialPlan){SIZES_DISTINCT, true}, trial)) return true;
    *error = trial->runs[SIDE_BEFORE].error;
    return false;
}

bool trials_afford(const Trials *trials, size_t number, double spent) {
    const Question *question = trials->question;
    bool varies = question->streams[SIDE_AFTER].count > 0;
    for (size_t i = 0; i < question->leaves.count; i++) varies |= !question->leaves.items[i].fixed.kind;
    if (!varies) return false;
    if (question->options->trials) return number < question->options->trials;
    if (number < FEWEST_TRIALS) return true;
    /* Under a tolerance there are only the ordinary styles to go through. */
    if (number < STYLE_COUNT && !tolerance_is_given(&question->options->tolerance)) return trials->cost < HEAVY_RUN;
    if (question->local) return number < MOST_LOCAL_TRIALS && spent < REGION_BUDGET;
    return number < MOST_TRIALS && spent < MODEL_BUDGET * (question->hint ? HINTED_FACTOR : 1);
}

void trials_start(Trials *trials, const Question *question) {
    *trials = (Trials){question};
    sizer_start(&trials->sizer, question);
}

void trials_free(Trials *trials) {
    sizer_free(&trials->sizer);
    map_free(&trials->reached[SIDE_BEFORE]);
    map_free(&trials->reached[SIDE_AFTER]);
}

void trial_free(Trial *trial) {
    for (size_t i = 0; i < trial->count; i++) datum_release(trial->data[i]);
    for (int side = 0; side < 2; side++) {
        feeds_free(&trial->feeds[side]);
        run_free(&trial->runs[side]);
    }
    free(trial->data);
    vec_free(&trial->sizes);
    *trial = (Trial){0};
}
