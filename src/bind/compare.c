/* govsh.core.compare: whether two models give the same results, and where they part. */
#include "base/interrupt.h"
#include "bind/comparison.h"
#include "compare/elsewhere.h"
#include "compare/verify.h"
#include "compare/whole.h"

/* Every function takes the two models and then a request. */
enum { BEFORE_INDEX = 1, AFTER_INDEX, REQUEST_INDEX, EXTRA_INDEX };
enum { MAX_JUDGED_FAULTS = 20 };

static void set_number(lua_State *L, const char *key, double number) {
    lua_pushnumber(L, number);
    lua_setfield(L, -2, key);
}

static void set_count(lua_State *L, const char *key, size_t count) {
    lua_pushinteger(L, (lua_Integer)count);
    lua_setfield(L, -2, key);
}

static void set_flag(lua_State *L, const char *key, bool flag) {
    lua_pushboolean(L, flag);
    lua_setfield(L, -2, key);
}

static void set_text(lua_State *L, const char *key, const char *text) {
    lua_pushstring(L, text);
    lua_setfield(L, -2, key);
}

static void set_pair(lua_State *L, Pair pair) {
    push_value(L, BEFORE_INDEX, pair.of[SIDE_BEFORE]);
    lua_setfield(L, -2, "before");
    push_value(L, AFTER_INDEX, pair.of[SIDE_AFTER]);
    lua_setfield(L, -2, "after");
}

static void set_gap(lua_State *L, const char *key, const Gap *gap) {
    static const char *const kinds[] = {"none", "numbers", "non-finite", "shape", "type"};
    lua_createtable(L, 0, 9);
    set_text(L, "kind", kinds[gap->kind]);
    set_number(L, "absolute", gap->absolute);
    set_number(L, "relative", gap_relative(gap));
    set_flag(L, "exact", gap->unit == 0);
    set_count(L, "count", gap->count);
    set_count(L, "differing", gap->differing);
    set_count(L, "at", gap->at);
    set_number(L, "expected", gap->expected);
    set_number(L, "found", gap->found);
    lua_setfield(L, -2, key);
}

static void set_results(lua_State *L, Datum before, Datum after) {
    push_datum(L, before);
    lua_setfield(L, -2, "expected");
    push_datum(L, after);
    lua_setfield(L, -2, "found");
}

static void set_feeds(lua_State *L, const char *key, int model_index, const Feeds *feeds) {
    lua_createtable(L, (int)feeds->count, 0);
    for (size_t i = 0; i < feeds->count; i++) {
        lua_createtable(L, 0, 2);
        push_value(L, model_index, feeds->items[i].value);
        lua_setfield(L, -2, "value");
        push_datum(L, feeds->items[i].datum);
        lua_setfield(L, -2, "datum");
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    lua_setfield(L, -2, key);
}

static void set_witness(lua_State *L, const Witness *witness) {
    lua_createtable(L, 0, 14);
    set_count(L, "trial", witness->trial);
    set_text(L, "style", witness->aim ? name_format("inputs aimed at %s", witness->aim) : style_text(witness->style));
    set_flag(L, "in_region", witness->local);
    push_named_sizes(L, &witness->sizes);
    lua_setfield(L, -2, "sizes");
    set_feeds(L, "before_feeds", BEFORE_INDEX, &witness->feeds[SIDE_BEFORE]);
    set_feeds(L, "after_feeds", AFTER_INDEX, &witness->feeds[SIDE_AFTER]);
    set_pair(L, witness->at);
    set_gap(L, "gap", &witness->judgement.gap);
    set_gap(L, "noise", &witness->judgement.noise);
    set_flag(L, "noisier", witness->judgement.outcome == OUTCOME_NOISIER);
    set_results(L, witness->results[SIDE_BEFORE], witness->results[SIDE_AFTER]);
    lua_setfield(L, -2, "witness");
}

static void push_answer(lua_State *L, const Answer *answer) {
    static const char *const verdicts[] = {"identical", "same", "approximate", "undecided", "different"};
    lua_createtable(L, 0, 16);
    set_text(L, "verdict", verdicts[answer->verdict]);
    set_text(L, "reason", answer->reason);
    push_node(L, AFTER_INDEX, answer->culprit);
    lua_setfield(L, -2, "culprit");
    push_node(L, BEFORE_INDEX, answer->replaced);
    lua_setfield(L, -2, "replaced");
    set_count(L, "trials", answer->trials);
    set_count(L, "unjudged", answer->inconclusive);
    set_number(L, "error", answer->error);
    set_number(L, "absolute", answer->absolute);
    set_count(L, "nodes", answer->nodes);
    set_count(L, "exercised", answer->exercised);
    set_count(L, "values", answer->values);
    set_count(L, "paired", answer->paired);
    set_count(L, "regions", answer->regions);
    set_count(L, "proved", answer->proved);
    set_flag(L, "hidden", answer->hidden);
    set_flag(L, "doubted", answer->doubted);
    if (answer->witness.trial) set_witness(L, &answer->witness);
}

static const Comparison *check_arguments(lua_State *L) {
    lua_settop(L, EXTRA_INDEX);
    return check_comparison(L, REQUEST_INDEX, check_model_handle(L, BEFORE_INDEX), check_model_handle(L, AFTER_INDEX));
}

static void raise_if_interrupted(lua_State *L) {
    Error error;
    if (!keep_going(&error)) bind_raise(L, &error);
}

static void free_answer(void *owned) {
    answer_free(owned);
}

static int answer_with(lua_State *L, const Comparison *comparison, Answer (*verify)(const Comparison *)) {
    Answer *answer = bind_owner(L, sizeof *answer, free_answer);
    *answer = verify(comparison);
    raise_if_interrupted(L);
    push_answer(L, answer);
    answer_free(answer);
    return 1;
}

static int compare_models(lua_State *L) {
    return answer_with(L, check_arguments(L), verify_models);
}

static int compare_step(lua_State *L) {
    const Comparison *comparison = check_arguments(L);
    bool related = comparison->models[SIDE_BEFORE]->lineage == comparison->models[SIDE_AFTER]->lineage;
    return answer_with(L, comparison, related ? verify_step : verify_models);
}

static Answer ask_all_outputs(const Comparison *comparison) {
    return whole_ask(comparison, comparison->outputs, comparison->output_count, false);
}

static int compare_outputs(lua_State *L) {
    return answer_with(L, check_arguments(L), ask_all_outputs);
}

typedef struct {
    Probe probe;
    Feeds reference;
} Tracing;

static void free_tracing(void *owned) {
    Tracing *tracing = owned;
    probe_free(&tracing->probe);
    feeds_free(&tracing->reference);
}

static void read_reference(lua_State *L, int index, const Model *model, Feeds *reference) {
    int top = lua_gettop(L);
    for (lua_pushnil(L); lua_next(L, index); lua_settop(L, top + 1)) {
        Feed feed = {check_value(L, top + 1, model)->id, check_datum(L, top + 2)};
        datum_retain(feed.datum);
        vec_push(reference, feed);
    }
}

static void push_match(lua_State *L, const Inside *inside, const InnerPair *match, bool blamed) {
    lua_createtable(L, 0, 8);
    set_pair(L, match->pair);
    set_gap(L, "total", &match->total);
    set_gap(L, "made", &match->made.gap);
    set_gap(L, "noise", &match->made.noise);
    set_flag(L, "faulty", match->made.outcome >= OUTCOME_NOISIER);
    if (blamed)
        set_results(L, trace_get(&inside->traces[SIDE_BEFORE], match->pair.of[SIDE_BEFORE]),
                    trace_get(&inside->traces[SIDE_AFTER], match->pair.of[SIDE_AFTER]));
}

/* Blame goes to the first faulty match, unless it is given. */
static void set_matches(lua_State *L, Inside *inside, const InnerPair *blamed, bool judged, bool first_is_blamed) {
    size_t faults = 0;
    lua_createtable(L, (int)inside->matches.count, 0);
    EACH_IN (match, inside->matches) {
        if (match->benign) continue;
        if (!judged || first_is_blamed || (blamed && match > blamed))
            inside_measure(inside, match, judged && faults < MAX_JUDGED_FAULTS);
        raise_if_interrupted(L);
        faults += match->made.outcome >= OUTCOME_NOISIER;
        if (first_is_blamed && faults && !blamed) blamed = match;
        push_match(L, inside, match, match == blamed);
        if (match == blamed) lua_pushvalue(L, -1), lua_setfield(L, -4, "blamed");
        lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
    }
    lua_setfield(L, -2, "matches");
}

static int compare_inside(lua_State *L) {
    static const char *const modes[] = {"measure", "agreeing", "differing", NULL};
    enum { MEASURE, AGREEING, DIFFERING };
    const Comparison *comparison = check_arguments(L);
    Tracing *tracing = bind_owner(L, sizeof *tracing, free_tracing);
    bool dumped = lua_istable(L, EXTRA_INDEX);
    int mode = dumped ? DIFFERING : luaL_checkoption(L, EXTRA_INDEX, "measure", modes);
    if (dumped) read_reference(L, EXTRA_INDEX, comparison->models[SIDE_AFTER], &tracing->reference);
    Error error;
    if (!probe_start(&tracing->probe, comparison, dumped ? &tracing->reference : NULL, &error)) {
        raise_if_interrupted(L);
        lua_pushnil(L);
        lua_pushstring(L, error.message);
        return 2;
    }
    Inside *inside = &tracing->probe.inside;
    Blame blame = dumped || mode == MEASURE ? (Blame){0} : blame_inside(inside, comparison, mode == DIFFERING);
    raise_if_interrupted(L);
    lua_createtable(L, 0, 6);
    set_matches(L, inside, blame.match, mode != MEASURE, dumped);
    set_count(L, "values", inside->values[SIDE_AFTER].count);
    push_node(L, AFTER_INDEX, inside->failed);
    lua_setfield(L, -2, "failed");
    set_text(L, "failure", inside->failed ? inside->failure.message : NULL);
    free_tracing(tracing);
    return 1;
}

/* ---- In another runtime ---- */

static void free_rehearsal(void *owned) {
    rehearsal_free(owned);
}

static void push_trials(lua_State *L, const Rehearsal *rehearsal) {
    lua_createtable(L, (int)rehearsal->list.count, 0);
    for (size_t i = 0; i < rehearsal->list.count; i++) {
        lua_createtable(L, 0, 2);
        set_feeds(L, "before", BEFORE_INDEX, &rehearsal->list.items[i].feeds[SIDE_BEFORE]);
        set_feeds(L, "after", AFTER_INDEX, &rehearsal->list.items[i].feeds[SIDE_AFTER]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
}

static void read_results(lua_State *L, int index, const char *key, size_t count, Run *run) {
    if (lua_getfield(L, index, key) != LUA_TTABLE) return;
    int list = lua_gettop(L);
    *run = (Run){NEW_ARRAY(Datum, count + 1), count};
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, list, (lua_Integer)i + 1);
        run->results[i] = datum_retain(check_datum(L, list + 1));
        lua_settop(L, list);
    }
}

static void read_returned(lua_State *L, Rehearsal *rehearsal) {
    int list = lua_gettop(L);
    luaL_checktype(L, list, LUA_TTABLE);
    for (size_t i = 0; i < rehearsal->list.count && lua_rawgeti(L, list, (lua_Integer)i + 1) == LUA_TTABLE; i++) {
        Returned *returned = &rehearsal->returned[i];
        read_results(L, list + 1, "before", rehearsal->question.pairs.count, &returned->runs[SIDE_BEFORE]);
        read_results(L, list + 1, "after", rehearsal->question.pairs.count, &returned->runs[SIDE_AFTER]);
        if (lua_getfield(L, list + 1, "failure") == LUA_TSTRING) returned->failure = name_of(lua_tostring(L, -1));
        lua_settop(L, list);
    }
}

static int compare_elsewhere(lua_State *L) {
    const Comparison *comparison = check_arguments(L);
    Rehearsal *rehearsal = bind_owner(L, sizeof *rehearsal, free_rehearsal);
    Answer *answer = bind_owner(L, sizeof *answer, free_answer);
    Error error;
    bool started = rehearsal_start(rehearsal, comparison, &error);
    raise_if_interrupted(L);
    if (started) {
        lua_pushvalue(L, EXTRA_INDEX);
        push_trials(L, rehearsal);
        lua_call(L, 1, 1);
        read_returned(L, rehearsal);
        *answer = rehearsal_judge(rehearsal);
    } else {
        answer_conclude(answer, VERDICT_UNDECIDED,
                        "no inputs were found that the model accepts (%s); give some with `input`", error.message);
    }
    raise_if_interrupted(L);
    push_answer(L, answer);
    answer_free(answer);
    rehearsal_free(rehearsal);
    return 1;
}

int open_compare(lua_State *L) {
    static const luaL_Reg functions[] = {{"models", compare_models},       {"step", compare_step},
                                         {"outputs", compare_outputs},     {"inside", compare_inside},
                                         {"elsewhere", compare_elsewhere}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
