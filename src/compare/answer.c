#include "compare/answer.h"

#include "base/interrupt.h"
#include "base/progress.h"
#include "ir/fingerprint.h"

enum { ENOUGH_NOISIER = 4, MOST_GROWTH = 100, LEAST_MEMORY_LIMIT = 1 << 30 };
#define LEAST_COST_LIMIT 1e11

/* What the trials have shown of one pair of results. */
typedef struct {
    bool finite, judged;
    uint64_t digest;
} Record;

typedef struct {
    const Question *question;
    Trials trials;
    Answer answer;
    Record *records;
    Judgement *judgements;
    size_t ordinary, noisier;
    bool varied;
    Error obstacle; /* what last kept the second side from running */
} Inquiry;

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
    *witness = (Witness){trial->number + 1, trial->style, .local = question->local};
    for (size_t i = 0; i < trial->sizes.count; i++) vec_push(&witness->sizes, trial->sizes.items[i]);
    for (int side = 0; side < 2; side++) {
        const Feed *feeds = trial->feeds[side].items;
        for (size_t i = 0; i < trial->feeds[side].count; i++)
            vec_push(&witness->feeds[side], (Feed){feeds[i].value, datum_retain(feeds[i].datum)});
    }
}

static void witness_results(Inquiry *inquiry, const Trial *trial, size_t index) {
    Witness *witness = &inquiry->answer.witness;
    answer_witness(&inquiry->answer, inquiry->question, trial);
    witness->at = inquiry->question->pairs.items[index];
    witness->judgement = inquiry->judgements[index];
    for (int side = 0; side < 2; side++) witness->results[side] = datum_retain(trial->runs[side].results[index]);
}

static void witness_failure(Inquiry *inquiry, const Trial *trial, Side side) {
    answer_witness(&inquiry->answer, inquiry->question, trial);
    if (side == SIDE_AFTER) inquiry->answer.culprit = trial->runs[side].failed;
    answer_conclude(&inquiry->answer, VERDICT_DIFFERENT, "the %s model fails where the %s runs: %s",
                    side == SIDE_AFTER ? "second" : "first", side == SIDE_AFTER ? "first" : "second",
                    trial->runs[side].error.message);
}

/* Agreement on nothing but zeros, NaNs or sizes of 1 would be no ground for a verdict. */
static bool can_tell(const Trial *trial) {
    Style style = trial->style;
    return !trial->shrunk && style != STYLE_ZEROS && style != STYLE_TINY && style != STYLE_NAN &&
           style != STYLE_INFINITE;
}

static void record_result(Inquiry *inquiry, const Trial *trial, size_t index) {
    Record *record = &inquiry->records[index];
    bool agreed = inquiry->judgements[index].outcome <= OUTCOME_TOLERATED;
    bool settled = record->judged && (inquiry->varied || inquiry->question->local);
    if (settled || (!can_tell(trial) && !inquiry->question->options->only)) return;
    Datum result = trial->runs[SIDE_BEFORE].results[index];
    Census census = datum_census(result);
    if (census.nan && !census.finite) return;
    record->finite = true;
    record->judged |= agreed;
    if (inquiry->question->local) return;
    uint64_t digest = datum_digest(result);
    inquiry->varied |= record->digest && record->digest != digest;
    record->digest = digest;
}

static void note_agreement(Answer *answer, const Judgement *judgement, bool ordinary) {
    static const Verdict verdicts[] = {VERDICT_IDENTICAL, VERDICT_SAME, VERDICT_APPROXIMATE, VERDICT_SAME,
                                       VERDICT_SAME};
    answer->verdict = MAX(answer->verdict, verdicts[judgement->outcome]);
    if (!ordinary || judgement->outcome > OUTCOME_TOLERATED || judgement->gap.kind != GAP_NUMBERS) return;
    answer->error = MAX(answer->error, gap_relative(&judgement->gap));
    answer->absolute = MAX(answer->absolute, judgement->gap.absolute);
}

static void judge_results(Inquiry *inquiry, const Trial *trial) {
    const Question *question = inquiry->question;
    Answer *answer = &inquiry->answer;
    Contest contest = {trial->tasks, trial->runs, question->options->tolerance, trial->style == STYLE_INFINITE};
    answer->cost += contest_judge(&contest, inquiry->judgements);
    bool ordinary = style_is_ordinary(trial->style), noisier = false, untold = false;
    for (size_t i = 0; i < question->pairs.count; i++) {
        Outcome outcome = inquiry->judgements[i].outcome;
        if (outcome == OUTCOME_DIFFERENT) {
            witness_results(inquiry, trial, i);
            answer->verdict = VERDICT_DIFFERENT;
            return;
        }
        if (outcome == OUTCOME_NOISIER && ordinary && !answer->witness.trial) witness_results(inquiry, trial, i);
        noisier |= outcome == OUTCOME_NOISIER, untold |= outcome >= OUTCOME_UNTOLD;
        note_agreement(answer, &inquiry->judgements[i], ordinary);
        record_result(inquiry, trial, i);
    }
    inquiry->ordinary += ordinary, inquiry->noisier += ordinary && noisier;
    answer->untold += untold;
}

/* An original that fails on extreme values says nothing of what its rewrite must do there. On ordinary ones the
 * failure still counts, since which side is the original is only a guess. */
static bool is_beyond_original(const Inquiry *inquiry, const Trial *trial) {
    return inquiry->question->options->tolerance.original == SIDE_AFTER && !style_is_ordinary(trial->style);
}

static void hold_trial(Inquiry *inquiry, Trial *trial) {
    const Run *first = &trial->runs[SIDE_BEFORE], *second = &trial->runs[SIDE_AFTER];
    /* A faulty shape can ask for gigabytes. */
    Task limited = trial->tasks[SIDE_AFTER];
    limited.cost_limit = MOST_GROWTH * first->cost + LEAST_COST_LIMIT;
    limited.memory = (size_t)MIN(MOST_GROWTH * first->bytes + first->cost + LEAST_MEMORY_LIMIT, (double)eval_memory());
    trial->runs[SIDE_AFTER] = run_declared(&limited);
    inquiry->answer.trials++;
    inquiry->answer.cost += first->cost + second->cost;
    if (second->results) {
        judge_results(inquiry, trial);
    } else if (second->error.kind == ERROR_UNSUPPORTED || second->error.kind == ERROR_SYSTEM) {
        answer_conclude(&inquiry->answer, VERDICT_UNDECIDED, "%s", second->error.message);
    } else if (second->error.kind == ERROR_INVALID && !is_beyond_original(inquiry, trial) &&
               !task_is_shaky(&trial->tasks[SIDE_BEFORE], first)) {
        witness_failure(inquiry, trial, SIDE_AFTER);
    } else {
        if (second->error.kind == ERROR_LIMIT && style_is_ordinary(trial->style)) inquiry->obstacle = second->error;
        inquiry->answer.untold++;
    }
}

static void explain_no_input(Inquiry *inquiry) {
    const Error *refusal = &inquiry->trials.refusal;
    if (refusal->kind == ERROR_INVALID)
        answer_conclude(&inquiry->answer, VERDICT_UNDECIDED,
                        "no inputs were found that the model accepts (%s); give sizes or data with `input`",
                        refusal->message);
    else
        answer_conclude(&inquiry->answer, VERDICT_UNDECIDED, "%s", refusal->message);
}

static void try_number(Inquiry *inquiry, size_t number, bool judged) {
    Trial trial;
    TrialStatus status = trials_make(&inquiry->trials, number, &trial);
    if (status == TRIAL_ONE_SIDED)
        witness_failure(inquiry, &trial, SIDE_BEFORE);
    else if (status == TRIAL_REJECTED && !number)
        explain_no_input(inquiry);
    else if (status == TRIAL_RAN && judged)
        hold_trial(inquiry, &trial);
    trial_free(&trial);
}

/* By chance a sound reordering cancels badly now and then. One that nearly always does has lost precision. */
static bool lost_precision(const Inquiry *inquiry) {
    return inquiry->noisier * 4 >= inquiry->ordinary * 3 && inquiry->noisier > 0;
}

static bool is_open(const Inquiry *inquiry) {
    bool noisy = inquiry->noisier >= ENOUGH_NOISIER && lost_precision(inquiry);
    return inquiry->answer.verdict < VERDICT_UNDECIDED && !noisy && !interrupted();
}

static bool should_vary(const Question *question) {
    if (question->local || !question->reads_elements || question->streams[SIDE_AFTER].count) return false;
    for (const Pair *pair = question->pairs.items; pair < question->pairs.items + question->pairs.count; pair++)
        if (!value_is_clamped(question->models[SIDE_BEFORE], pair->of[SIDE_BEFORE]) &&
            !value_is_clamped(question->models[SIDE_AFTER], pair->of[SIDE_AFTER]))
            return true;
    return false;
}

static void require_evidence(Inquiry *inquiry) {
    const Question *question = inquiry->question;
    Answer *answer = &inquiry->answer;
    if (inquiry->obstacle.kind) {
        answer_conclude(answer, VERDICT_UNDECIDED, "only the first model ran to its end: %s",
                        inquiry->obstacle.message);
        return;
    }
    for (size_t i = 0; i < question->pairs.count; i++) {
        const Record *record = &inquiry->records[i];
        if (record->judged) continue;
        Name name = model_value(question->models[SIDE_AFTER], question->pairs.items[i].of[SIDE_AFTER])->name;
        answer_conclude(answer, VERDICT_UNDECIDED, "\"%s\" %s in every trial; give real data or a range with `input`",
                        name_or_empty(name),
                        record->finite ? "is swamped by rounding noise, overflow or undefined results" : "is all NaN");
        return;
    }
    if (!inquiry->varied && answer->trials > 1 && should_vary(question))
        answer_conclude(answer, VERDICT_UNDECIDED,
                        "the outputs are the same in every trial, so nothing was tested; give real data with `input`");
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

static void note_coverage(Inquiry *inquiry, Side side) {
    const Model *model = inquiry->question->models[side];
    const Ids *contents = &inquiry->question->contents[side];
    const Map *reached = &inquiry->trials.reached[side];
    Answer *answer = &inquiry->answer;
    for (size_t i = 0; i < contents->count; i++) {
        const Node *node = model_node(model, contents->items[i]);
        bool ran = map_has(reached, node->id);
        if (ran && node_is(node, "If") && has_idle_arm(model, node, reached)) vec_push(&answer->idle[side], node->id);
        if (side == SIDE_AFTER && !node_is(node, "Constant")) answer->nodes++, answer->exercised += ran;
    }
}

Answer question_answer(const Question *question) {
    size_t count = question->pairs.count + 1, only = question->options->only;
    Inquiry inquiry = {question, .records = NEW_ARRAY(Record, count), .judgements = NEW_ARRAY(Judgement, count)};
    Progress progress = progress_start("checking trials");
    trials_start(&inquiry.trials, question);
    try_number(&inquiry, 0, only <= 1);
    if (only > 1 && is_open(&inquiry)) try_number(&inquiry, only - 1, true);
    for (size_t number = 1; !only && is_open(&inquiry); number++) {
        if (!trials_afford(&inquiry.trials, number, inquiry.answer.cost)) break;
        progress_update(&progress, number, MAX(number + 1, STYLE_COUNT));
        try_number(&inquiry, number, true);
    }
    progress_end(&progress);
    if (inquiry.answer.verdict < VERDICT_UNDECIDED && lost_precision(&inquiry))
        inquiry.answer.verdict = VERDICT_DIFFERENT;
    if (inquiry.answer.verdict < VERDICT_UNDECIDED) require_evidence(&inquiry);
    if (inquiry.answer.verdict != VERDICT_DIFFERENT) witness_free(&inquiry.answer.witness);
    note_coverage(&inquiry, SIDE_BEFORE);
    note_coverage(&inquiry, SIDE_AFTER);
    trials_free(&inquiry.trials);
    free(inquiry.records);
    free(inquiry.judgements);
    return inquiry.answer;
}
