#include "compare/answer.h"

#include "base/interrupt.h"
#include "base/progress.h"
#include "compare/aim/edits.h"
#include "compare/aim/steer.h"
#include "compare/doubts.h"
#include "compare/unseen.h"
#include "ir/fingerprint.h"

enum { ENOUGH_NOISIER = 4, MOST_GROWTH = 100, LEAST_MEMORY_LIMIT = 1 << 30 };
#define LEAST_COST_LIMIT 1e11
enum { MOST_FAILED_ROUNDS = 2 };

/* By Need: what all its aims may cost, in runs of trial 0 and besides. A region gets a share of the latter. */
static const struct { double runs, extra; } aim_budgets[] = {{600, 1e12}, {24, 4e10}, {12, 6e9}, {12, 6e9}};
#define REGION_SHARE 0.03

/* What the trials have shown of one pair of results. */
typedef struct {
    bool empty, all_nan, unjudged; /* what kept trials from counting */
    bool judged;
    uint64_t digest;
} Record;

typedef struct {
    const Question *question;
    Trials trials;
    Aims aims;
    Answer answer;
    Record *records;
    Judgement *judgements;
    size_t ordinary, noisier;
    bool varied;
    Error obstacle; /* what last kept the second side from running */
} Tally;

static void witness_free(Witness *witness) {
    for (int side = 0; side < 2; side++) {
        feeds_free(&witness->feeds[side]);
        datum_release(witness->results[side]);
    }
    vec_free(&witness->sizes);
    *witness = (Witness){0};
}

void answer_free(Answer *answer) {
    witness_free(&answer->witness);
    vec_free(&answer->idle[SIDE_BEFORE]);
    vec_free(&answer->idle[SIDE_AFTER]);
    *answer = (Answer){0};
}

void answer_conclude(Answer *answer, Verdict verdict, const char *format, ...) {
    Text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&text, format, arguments);
    va_end(arguments);
    answer->verdict = verdict;
    answer->reason = name_of(text_string(&text));
    text_free(&text);
}

void answer_witness(Answer *answer, const Question *question, const Trial *trial) {
    Witness *witness = &answer->witness;
    witness_free(witness);
    *witness = (Witness){trial->number + 1, trial->style, trial->aim, .local = question->local};
    for (size_t i = 0; i < trial->sizes.count; i++) vec_push(&witness->sizes, trial->sizes.items[i]);
    for (int side = 0; side < 2; side++) {
        const Feed *feeds = trial->feeds[side].items;
        for (size_t i = 0; i < trial->feeds[side].count; i++)
            vec_push(&witness->feeds[side], (Feed){feeds[i].value, datum_retain(feeds[i].datum)});
    }
}

static void witness_results(Tally *tally, const Trial *trial, size_t index) {
    Witness *witness = &tally->answer.witness;
    answer_witness(&tally->answer, tally->question, trial);
    witness->at = tally->question->pairs.items[index];
    witness->judgement = tally->judgements[index];
    for (int side = 0; side < 2; side++) witness->results[side] = datum_retain(trial->runs[side].results[index]);
}

static void witness_failure(Tally *tally, const Trial *trial, Side side, const Run *run) {
    answer_witness(&tally->answer, tally->question, trial);
    if (side == SIDE_AFTER) tally->answer.culprit = run->failed;
    answer_conclude(&tally->answer, VERDICT_DIFFERENT, "the %s model fails where the %s runs: %s",
                    side == SIDE_AFTER ? "second" : "first", side == SIDE_AFTER ? "first" : "second",
                    run->error.message);
}

/* Agreement on nothing but zeros, NaNs or sizes of 1 would be no ground for a verdict. */
static bool can_tell(const Trial *trial) {
    Style style = trial->style;
    return !trial->shrunk && style != STYLE_ZEROS && style != STYLE_TINY && style != STYLE_NAN &&
           style != STYLE_INFINITE;
}

static bool is_empty(Datum datum) {
    return datum.tensor ? !datum.tensor->count : datum.kind == DATUM_SEQUENCE && !datum.list->count;
}

static bool decides(const Question *question) {
    const Model *model = question->models[SIDE_BEFORE];
    EACH_IN (id, question->contents[SIDE_BEFORE])
        if (node_has_trait(model, model_node(model, *id), OP_COMPARES | OP_ORDERS)) return true;
    return false;
}

/* A region's result may well be constant. But made-up text is no test of a pattern that it never matches, and a
 * decision that never varies does not show that a difference was made up for. */
static bool watches_variety(const Question *question) {
    bool watches = !question->local;
    for (size_t i = 0; i < question->leaves.count && !watches; i++)
        watches = question->leaves.items[i].type->dtype == DT_STRING;
    return watches || ((question->amends || question->hint) && decides(question));
}

static void record_result(Tally *tally, const Trial *trial, size_t index) {
    const Question *question = tally->question;
    Record *record = &tally->records[index];
    bool agreed = tally->judgements[index].outcome <= OUTCOME_TOLERATED;
    if (record->judged && (tally->varied || !watches_variety(question))) return;
    Datum result = trial->runs[SIDE_BEFORE].results[index];
    Contents contents = datum_contents(result);
    bool all_nan = contents.nan && !contents.finite;
    /* A test for NaN varies only on inputs that are otherwise no evidence. */
    bool is_test = result.tensor && !dtype_is_float(result.tensor->dtype) && agreed;
    if (watches_variety(question) && !all_nan && (can_tell(trial) || is_test)) {
        uint64_t digest = datum_digest(result);
        tally->varied |= record->digest && record->digest != digest;
        record->digest = digest;
    }
    if (!can_tell(trial) && !question->options->only) return;
    bool empty =
        is_empty(result) && has_data_dependent_shape(&trial->tasks[SIDE_BEFORE], index) && !question->options->only;
    record->empty |= empty;
    record->all_nan |= all_nan;
    record->unjudged |= !agreed && !all_nan;
    record->judged |= agreed && !empty && !all_nan;
}

static void note_agreement(Answer *answer, const Judgement *judgement, bool ordinary) {
    static const Verdict verdicts[] = {VERDICT_IDENTICAL, VERDICT_SAME, VERDICT_APPROXIMATE, VERDICT_SAME,
                                       VERDICT_SAME};
    answer->verdict = MAX(answer->verdict, verdicts[judgement->outcome]);
    if (!ordinary || judgement->outcome > OUTCOME_TOLERATED || judgement->gap.kind != GAP_NUMBERS) return;
    answer->error = MAX(answer->error, gap_relative(&judgement->gap));
    answer->absolute = MAX(answer->absolute, judgement->gap.absolute);
}

static bool floats_are_stated(const Question *question) {
    EACH_IN (leaf, question->leaves)
        if (dtype_is_float(leaf->type->dtype) && !leaf->ranged && !leaf->fixed.kind) return false;
    return true;
}

static void judge_results(Tally *tally, const Trial *trial) {
    const Question *question = tally->question;
    Answer *answer = &tally->answer;
    RunPair sides = {trial->tasks,
                     trial->runs,
                     question->options->tolerance,
                     trial->style == STYLE_INFINITE,
                     trial->plausible || floats_are_stated(question),
                     trial->plausible};
    answer->cost += judge_runs(&sides, tally->judgements);
    bool ordinary = style_is_ordinary(trial->style), noisier = false, inconclusive = false;
    for (size_t i = 0; i < question->pairs.count; i++) {
        Outcome outcome = tally->judgements[i].outcome;
        if (outcome == OUTCOME_DIFFERENT) {
            witness_results(tally, trial, i);
            answer->verdict = VERDICT_DIFFERENT;
            return;
        }
        if (outcome == OUTCOME_NOISIER && ordinary && !answer->witness.trial) witness_results(tally, trial, i);
        noisier |= outcome == OUTCOME_NOISIER, inconclusive |= outcome >= OUTCOME_INCONCLUSIVE;
        answer->findings |= findings_of(&tally->judgements[i], trial);
        note_agreement(answer, &tally->judgements[i], ordinary);
        record_result(tally, trial, i);
    }
    tally->ordinary += ordinary, tally->noisier += ordinary && noisier;
    answer->inconclusive += inconclusive || (question->local && trial->narrowed);
    aims_settle(&tally->aims, !inconclusive);
}

/* Runs a side with the nodes that nothing reads. Only its error is kept. */
static Run run_with_unread(Tally *tally, const Trial *trial, Side side) {
    const Question *question = tally->question;
    if (!question->has_unread[side]) return (Run){0};
    Task task = trial->tasks[side];
    Ids wanted = {0};
    for (size_t i = 0; i < task.count; i++) vec_push(&wanted, task.wanted[i]);
    for (size_t i = 0; i < question->unread[side].count; i++) vec_push(&wanted, question->unread[side].items[i]);
    task.wanted = wanted.items;
    task.count = wanted.count;
    task.runs_unread = true;
    task.observe = NULL;
    trials_limit(&tally->trials, &task, LEAST_COST_LIMIT);
    Run run = run_declared(&task);
    tally->answer.cost += run.cost;
    run_free(&run);
    vec_free(&wanted);
    return run;
}

/* A runtime runs every node, so one that nothing reads can still stop it. */
static void try_unread(Tally *tally, const Trial *trial) {
    Run run = run_with_unread(tally, trial, SIDE_AFTER);
    if (run.error.kind == ERROR_INVALID && !run_with_unread(tally, trial, SIDE_BEFORE).error.kind)
        witness_failure(tally, trial, SIDE_AFTER, &run);
}

static void run_second_side(Tally *tally, Trial *trial) {
    const Run *first = &trial->runs[SIDE_BEFORE], *second = &trial->runs[SIDE_AFTER];
    /* A faulty shape can ask for gigabytes. */
    Task limited = trial->tasks[SIDE_AFTER];
    limited.cost_limit = MOST_GROWTH * first->cost + LEAST_COST_LIMIT;
    limited.memory = (size_t)MIN(MOST_GROWTH * first->bytes + first->cost + LEAST_MEMORY_LIMIT, (double)eval_memory());
    trial->runs[SIDE_AFTER] = run_declared(&limited);
    tally->answer.trials++;
    tally->answer.inexact |= first->inexact;
    tally->answer.cost += first->cost + second->cost;
    if (second->results) {
        judge_results(tally, trial);
        if (tally->answer.verdict != VERDICT_DIFFERENT) try_unread(tally, trial);
    } else if (second->error.kind == ERROR_UNSUPPORTED || second->error.kind == ERROR_SYSTEM) {
        answer_conclude(&tally->answer, VERDICT_UNDECIDED, "%s", second->error.message);
    } else if (second->error.kind == ERROR_INVALID && !task_is_unstable(&trial->tasks[SIDE_BEFORE], first)) {
        witness_failure(tally, trial, SIDE_AFTER, second);
    } else {
        if (second->error.kind == ERROR_LIMIT && style_is_ordinary(trial->style)) tally->obstacle = second->error;
        tally->answer.inconclusive++;
    }
}

static void explain_no_input(Tally *tally) {
    const Error *refusal = &tally->trials.refusal;
    if (refusal->kind == ERROR_INVALID)
        answer_conclude(&tally->answer, VERDICT_UNDECIDED,
                        "no inputs were found that the model accepts (%s); give sizes or data with `input`",
                        refusal->message);
    else
        answer_conclude(&tally->answer, VERDICT_UNDECIDED, "%s", refusal->message);
}

bool feeds_have_empty(const Feeds *feeds) {
    for (size_t i = 0; i < feeds->count; i++)
        if (feeds->items[i].datum.tensor && !feeds->items[i].datum.tensor->count) return true;
    return false;
}

static void take_trial(Tally *tally, Trial *trial, TrialStatus status) {
    if (tally->question->options->filled && feeds_have_empty(&trial->feeds[SIDE_BEFORE])) status = TRIAL_REJECTED;
    if (status == TRIAL_ONE_SIDED) witness_failure(tally, trial, SIDE_BEFORE, &trial->runs[SIDE_BEFORE]);
    if (status == TRIAL_RAN) run_second_side(tally, trial);
    aims_settle(&tally->aims, false);
    trial_free(trial);
}

/* It finds inputs that the model accepts, so it is made even where another is replayed. */
static void try_first(Tally *tally, bool judged) {
    Trial trial;
    TrialStatus status = trials_make(&tally->trials, 0, &trial);
    if (status == TRIAL_REJECTED) explain_no_input(tally);
    take_trial(tally, &trial, status == TRIAL_RAN && !judged ? TRIAL_REJECTED : status);
}

static TrialStatus try_number(Tally *tally, size_t number) {
    Trial trial;
    TrialStatus status = trials_make_aimed(&tally->trials, &tally->aims, number, &trial, &tally->answer.cost);
    take_trial(tally, &trial, status);
    return status;
}

/* By chance a sound reordering cancels badly now and then. One that nearly always does has lost precision. */
static bool lost_precision(const Tally *tally) {
    return tally->noisier * 4 >= tally->ordinary * 3 && tally->noisier > 0;
}

static bool is_open(const Tally *tally) {
    bool noisy = tally->noisier >= ENOUGH_NOISIER && lost_precision(tally);
    return tally->answer.verdict < VERDICT_UNDECIDED && !noisy && !interrupted();
}

static void try_plain(Tally *tally) {
    Progress progress = progress_start("checking trials");
    for (size_t count = 1; is_open(tally) && trials_afford(&tally->trials, count, tally->answer.cost); count++) {
        progress_update(&progress, count, MAX(count + 1, STYLE_COUNT));
        try_number(tally, count < FIRST_AIMED_TRIAL ? count : count + AIMED_TRIAL_NUMBERS);
    }
    progress_end(&progress);
}

/* Where a plain trial reached a difference, a mask or a saturated layer may have hidden it, or other
 * elements have made its inputs implausible. */
static bool wants_round(const Aim *aim, size_t round) {
    return !aim->reached || aim->plausible || (aim->need == NEED_REQUIRED && round < 2 && aim->kind != AIM_CONDITION);
}

static void try_aim(Tally *tally, const Aim *aim, double limit) {
    size_t failed = 0;
    /* The search for what must be reached goes far, so it is spared where that cannot be. */
    if (aim->need == NEED_REQUIRED && !aim->reached && !aim_is_possible(tally->question, aim)) return;
    for (size_t round = 0; round < aim->rounds && wants_round(aim, round); round++) {
        if (!is_open(tally) || tally->answer.cost > limit || failed == MOST_FAILED_ROUNDS) return;
        failed += try_number(tally, aim->first + round) == TRIAL_REJECTED && aim->kind == AIM_KEYS;
    }
}

static void try_aims(Tally *tally) {
    Progress progress = progress_start("aiming trials");
    const Aims *aims = &tally->aims;
    double limit = 0;
    for (size_t i = 0; i < aims->list.count && is_open(tally); i++) {
        Need need = aims->list.items[i].need;
        double share = question_is_brief(tally->question) ? REGION_SHARE : 1;
        if (!i || need != aims->list.items[i - 1].need)
            limit = tally->answer.cost + aim_budgets[need].runs * tally->trials.cost + share * aim_budgets[need].extra;
        progress_update(&progress, i, aims->list.count);
        Verdict earlier = tally->answer.verdict;
        try_aim(tally, &aims->list.items[i], limit);
        if (need == NEED_ASSUMED && tally->answer.verdict == VERDICT_DIFFERENT)
            judge_other_marks(tally->question, earlier, &tally->answer);
    }
    progress_end(&progress);
}

static void require_aims(Tally *tally) {
    for (size_t i = 0; i < tally->aims.list.count; i++) {
        const Aim *aim = &tally->aims.list.items[i];
        if (aim->need != NEED_REQUIRED || aim->reached || !aim_is_possible(tally->question, aim)) continue;
        tally->answer.unreached[aim->side] = aim->node->id;
        if (aim->side == SIDE_AFTER) tally->answer.culprit = aim->node->id;
        answer_conclude(&tally->answer, VERDICT_UNDECIDED,
                        "no trial reached %s, where the models differ; give data that does with `input`", aim->text);
        return;
    }
}

/* What the user has ruled out may be all that would show an edit. */
static bool has_given_leaf(const Question *question) {
    for (size_t i = 0; i < question->leaves.count; i++)
        if (question->leaves.items[i].ranged || question->leaves.items[i].fixed.kind) return true;
    return false;
}

static void require_effect(Tally *tally) {
    const Question *question = tally->question;
    Side side = SIDE_AFTER;
    const Node *node = has_given_leaf(question) ? NULL : question_edited_node(question, &tally->aims.changes, &side);
    if (!node) return;
    if (side == SIDE_AFTER) tally->answer.culprit = node->id;
    tally->answer.unused = true;
    answer_conclude(&tally->answer, VERDICT_UNDECIDED,
                    "no trial's results depend on what differs in %s; give data that uses it with `input`",
                    node_text(question->models[side], node).text);
}

static void observe_step(void *context, const Task *task, const EvalStep *step) {
    Tally *tally = context;
    aims_observe(&tally->aims, task->side, step);
}

static bool should_vary(const Question *question) {
    if (!watches_variety(question) || !question->reads_elements || question->streams[SIDE_AFTER].count) return false;
    EACH_IN (pair, question->pairs)
        if (!value_is_clamped(question->models[SIDE_BEFORE], pair->of[SIDE_BEFORE]) &&
            !value_is_clamped(question->models[SIDE_AFTER], pair->of[SIDE_AFTER]))
            return true;
    return false;
}

static void require_evidence(Tally *tally) {
    const Question *question = tally->question;
    Answer *answer = &tally->answer;
    if (tally->obstacle.kind) {
        answer_conclude(answer, VERDICT_UNDECIDED, "only the first model ran to its end: %s", tally->obstacle.message);
        return;
    }
    for (size_t i = 0; i < question->pairs.count; i++) {
        const Record *record = &tally->records[i];
        if (record->judged) continue;
        Name name = model_value(question->models[SIDE_AFTER], question->pairs.items[i].of[SIDE_AFTER])->name;
        answer_conclude(answer, VERDICT_UNDECIDED, "\"%s\" %s in every trial; give real data or a range with `input`",
                        name_or_empty(name),
                        record->unjudged || (!record->empty && !record->all_nan)
                            ? "is swamped by rounding noise, overflow or undefined results"
                        : record->all_nan ? "is all NaN"
                                          : "is empty");
        return;
    }
    if (tally->varied || answer->trials <= 1 || !should_vary(question)) return;
    answer->unused = question->local;
    answer_conclude(answer, VERDICT_UNDECIDED,
                    "%s are the same in every trial, so nothing was tested; give real data with `input`",
                    question->local ? "the results of a changed region" : "the outputs");
}

static bool has_idle_arm(const Model *model, const Node *node, const Map *reached) {
    bool idle = false;
    for (const Attr *attr = node->attrs; attr < node->attrs + node->attr_count; attr++) {
        if (attr->kind != ATTR_GRAPH || !attr->count) continue;
        const Graph *arm = model_graph(model, attr->graphs[0]);
        bool has_nodes = false, ran = false;
        for (size_t i = 0; i < arm->outputs.count; i++) {
            const Node *last = model_node(model, model_value(model, arm->outputs.items[i].value)->producer);
            has_nodes |= last && last->graph == arm->id;
            ran |= last && last->graph == arm->id && map_has(reached, last->id);
        }
        idle |= has_nodes && !ran;
    }
    return idle;
}

static void note_coverage(Tally *tally, Side side) {
    const Model *model = tally->question->models[side];
    const Ids *contents = &tally->question->contents[side];
    const Map *reached = &tally->trials.reached[side];
    Answer *answer = &tally->answer;
    for (size_t i = 0; i < contents->count; i++) {
        const Node *node = model_node(model, contents->items[i]);
        bool ran = map_has(reached, node->id);
        if (ran && node_is(node, "If") && has_idle_arm(model, node, reached)) vec_push(&answer->idle[side], node->id);
        if (side == SIDE_AFTER && !node_is(node, "Constant")) answer->nodes++, answer->exercised += ran;
    }
}

Answer question_answer(const Question *question) {
    size_t count = question->pairs.count + 1, only = question->options->only;
    Tally tally = {question, .records = NEW_ARRAY(Record, count), .judgements = NEW_ARRAY(Judgement, count)};
    trials_start(&tally.trials, question);
    tally.trials.observe = observe_step;
    tally.trials.observer = &tally;
    aims_find(&tally.aims, question);
    try_first(&tally, only <= 1);
    if (only > 1 && is_open(&tally)) try_number(&tally, only - 1);
    if (!only) {
        try_plain(&tally);
        try_aims(&tally);
    }
    if (tally.answer.verdict < VERDICT_UNDECIDED && lost_precision(&tally)) tally.answer.verdict = VERDICT_DIFFERENT;
    if (tally.answer.verdict < VERDICT_UNDECIDED && !only) require_aims(&tally);
    if (tally.answer.verdict < VERDICT_UNDECIDED) require_evidence(&tally);
    if (tally.answer.verdict == VERDICT_IDENTICAL && !only) require_effect(&tally);
    if (tally.answer.verdict != VERDICT_DIFFERENT) witness_free(&tally.answer.witness);
    note_coverage(&tally, SIDE_BEFORE);
    note_coverage(&tally, SIDE_AFTER);
    aims_free(&tally.aims);
    trials_free(&tally.trials);
    free(tally.records);
    free(tally.judgements);
    return tally.answer;
}
