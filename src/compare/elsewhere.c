#include "compare/elsewhere.h"

#include "base/interrupt.h"
#include "compare/aim/steer.h"

enum { USUAL_NUMBERS = 2 * STYLE_COUNT, MOST_AIMED = 16, UNINTERPRETED_TRIALS = 4, MOST_HELD_BYTES = 256 << 20 };
/* A runtime's Exp, Erf and Tanh are fits that lose more than a rounding, so it is allowed more than a second model. */
enum { NOISE_FACTOR = 16, LEAST_UNITS = 8, UNMEASURED_UNITS = 64 };
#define MOST_USEFUL_NOISE 0.1
/* Making a trial runs the interpreter once, and judging it several times more. */
enum { RUNS_PER_TRIAL = 4 };

/* ---- Making trials ---- */

static bool suits_runtimes(Style style) {
    return style_is_ordinary(style) || style == STYLE_TIES || style == STYLE_ZEROS || style == STYLE_WIDE ||
           style == STYLE_SMALL || style == STYLE_CONSTANTS || style == STYLE_AIMED;
}

static size_t held_bytes(const Rehearsal *rehearsal) {
    size_t bytes = 0;
    EACH_IN (trial, rehearsal->list) {
        const Run *run = &trial->runs[SIDE_BEFORE];
        for (size_t i = 0; i < trial->count; i++) bytes += datum_bytes(trial->data[i]);
        for (size_t i = 0; run->results && i < run->count; i++) bytes += datum_bytes(run->results[i]);
    }
    return bytes;
}

static void add_trial(Rehearsal *rehearsal, const Aims *aims, size_t number, bool any_style) {
    Trial trial;
    bool ran = trials_make_aimed(&rehearsal->trials, aims, number, &trial, &(double){0}) == TRIAL_RAN;
    if (ran && (any_style || suits_runtimes(trial.style)))
        vec_push(&rehearsal->list, trial);
    else
        trial_free(&trial);
}

static bool wants_more(const Rehearsal *rehearsal) {
    size_t count = rehearsal->list.count;
    double spent = RUNS_PER_TRIAL * rehearsal->trials.cost * (double)count;
    return !interrupted() && held_bytes(rehearsal) < MOST_HELD_BYTES && trials_afford(&rehearsal->trials, count, spent);
}

static void add_trials(Rehearsal *rehearsal) {
    const CheckOptions *options = rehearsal->question.options;
    Aims aims = {0};
    aims_find(&aims, &rehearsal->question);
    if (options->only > 1) {
        trial_free(&vec_pop(&rehearsal->list));
        add_trial(rehearsal, &aims, options->only - 1, true);
    }
    size_t last = options->only ? 0 : MIN(MAX(USUAL_NUMBERS, 2 * options->trials), FIRST_AIMED_TRIAL - 1);
    for (size_t number = 1; number <= last && wants_more(rehearsal); number++)
        if (suits_runtimes((Style)(number % STYLE_COUNT))) add_trial(rehearsal, &aims, number, false);
    for (size_t i = 0; last && i < MIN(aims.list.count, MOST_AIMED) && wants_more(rehearsal); i++)
        if (aims.list.items[i].need == NEED_REQUIRED || aims.list.items[i].kind == AIM_CONDITION)
            add_trial(rehearsal, &aims, aims.list.items[i].first, false);
    aims_free(&aims);
}

static bool add_uninterpreted(Rehearsal *rehearsal, Error *error) {
    for (size_t number = 0; number < UNINTERPRETED_TRIALS; number++) {
        Trial trial = {0};
        if (trials_fill(&rehearsal->trials, number, !number, &trial)) vec_push(&rehearsal->list, trial);
    }
    *error = rehearsal->trials.refusal;
    return rehearsal->list.count > 0;
}

bool rehearsal_start(Rehearsal *rehearsal, const Comparison *comparison, Error *error) {
    rehearsal->question = question_about(comparison, comparison->outputs, comparison->output_count);
    question_study(&rehearsal->question);
    trials_start(&rehearsal->trials, &rehearsal->question);
    Trial first;
    rehearsal->interpreted = trials_make(&rehearsal->trials, 0, &first) == TRIAL_RAN;
    if (rehearsal->interpreted) {
        vec_push(&rehearsal->list, first);
        add_trials(rehearsal);
    } else {
        trial_free(&first);
        *error = rehearsal->trials.refusal;
        if (error->kind != ERROR_UNSUPPORTED || !add_uninterpreted(rehearsal, error)) return false;
    }
    rehearsal->returned = NEW_ARRAY(Returned, rehearsal->list.count + 1);
    return true;
}

void rehearsal_free(Rehearsal *rehearsal) {
    for (size_t i = 0; i < rehearsal->list.count; i++) {
        for (int side = 0; rehearsal->returned && side < 2; side++) run_free(&rehearsal->returned[i].runs[side]);
        trial_free(&rehearsal->list.items[i]);
    }
    free(rehearsal->returned);
    vec_free(&rehearsal->list);
    trials_free(&rehearsal->trials);
    question_free(&rehearsal->question);
    *rehearsal = (Rehearsal){0};
}

/* ---- Judging them ---- */

static bool noise_explains(const Gap *noise, const Gap *gap) {
    return gap->kind == GAP_NUMBERS && gap->unit > 0 && noise->kind <= GAP_NUMBERS &&
           NOISE_FACTOR * gap_relative(noise) <= MOST_USEFUL_NOISE && gap_within(gap, noise, NOISE_FACTOR, LEAST_UNITS);
}

/* Those fits hold to a rounding of 1, so the far tail of a Sigmoid may be 0. Small inputs get no such allowance. */
static bool is_lost_in_tail(const Trial *trial, const Gap *gap) {
    double largest = 0;
    for (size_t i = 0; i < trial->count; i++)
        if (trial->data[i].kind) largest = MAX(largest, datum_contents(trial->data[i]).largest);
    return gap->kind == GAP_NUMBERS && gap->absolute <= LEAST_UNITS * gap->unit * MIN(largest, 1);
}

static void hold_to_interpreter(const Rehearsal *rehearsal, const Trial *trial, const Run *run, Judgement *judgements) {
    Task tasks[2] = {trial->tasks[SIDE_BEFORE]};
    Run runs[2] = {trial->runs[SIDE_BEFORE], *run};
    RunPair sides = {tasks, runs, rehearsal->question.options->tolerance};
    sides.tolerance.either_first = false;
    judge_runs(&sides, judgements);
    for (Judgement *judgement = judgements; judgement < judgements + run->count; judgement++) {
        if (judgement->outcome < OUTCOME_NOISIER) continue;
        if (noise_explains(&judgement->noise, &judgement->gap))
            judgement->outcome = OUTCOME_ROUNDING;
        else if (is_lost_in_tail(trial, &judgement->gap))
            judgement->outcome = OUTCOME_INCONCLUSIVE;
    }
}

static bool is_tolerated(const Gap *gap, const Tolerance *tolerance) {
    if (gap->kind == GAP_NUMBERS && tolerance->approximate) return true;
    return gap->kind == GAP_NUMBERS && gap->unit > 0 &&
           gap->absolute <= tolerance->atol + tolerance->rtol * gap->largest;
}

/* `apart` is the worse of what each side was found to be against the interpreter, or NULL. Both may be equally wrong.
 */
static Judgement judge_pair(Datum first, Datum second, const Judgement *apart, const Tolerance *tolerance) {
    Judgement judgement = {OUTCOME_ROUNDING, gap_between(first, second, tolerance->any_width)};
    const Gap *gap = &judgement.gap;
    if (apart) judgement.noise = apart->noise;
    if (gap->kind == GAP_NONE)
        judgement.outcome = OUTCOME_IDENTICAL;
    else if (apart ? apart->outcome <= OUTCOME_ROUNDING || noise_explains(&apart->noise, gap)
                   : gap_within(gap, &(Gap){0}, 0, UNMEASURED_UNITS))
        judgement.outcome = OUTCOME_ROUNDING;
    else if (is_tolerated(gap, tolerance))
        judgement.outcome = OUTCOME_TOLERATED;
    else if (apart)
        judgement.outcome = apart->outcome == OUTCOME_INCONCLUSIVE ? OUTCOME_INCONCLUSIVE : OUTCOME_DIFFERENT;
    else
        judgement.outcome =
            gap->kind >= GAP_SHAPE || tolerance_is_given(tolerance) ? OUTCOME_DIFFERENT : OUTCOME_INCONCLUSIVE;
    return judgement;
}

static void judge_trial(const Rehearsal *rehearsal, const Trial *trial, const Run *runs, Judgement *judgements) {
    size_t count = rehearsal->question.pairs.count;
    if (rehearsal->interpreted) hold_to_interpreter(rehearsal, trial, &runs[SIDE_AFTER], judgements);
    if (!runs[SIDE_BEFORE].results) return;
    Judgement *firsts = NEW_ARRAY(Judgement, count + 1);
    if (rehearsal->interpreted) hold_to_interpreter(rehearsal, trial, &runs[SIDE_BEFORE], firsts);
    for (size_t i = 0; i < count; i++) {
        Judgement worse = firsts[i].outcome > judgements[i].outcome ? firsts[i] : judgements[i];
        judgements[i] = judge_pair(runs[SIDE_BEFORE].results[i], runs[SIDE_AFTER].results[i],
                                   rehearsal->interpreted ? &worse : NULL, &rehearsal->question.options->tolerance);
    }
    free(firsts);
}

typedef struct {
    const Rehearsal *rehearsal;
    Answer answer;
    Judgement *judgements;
    bool *judged; /* for each pair of results: they agreed in some trial */
} Tally;

static void take_difference(Tally *tally, const Trial *trial, const Run *runs, size_t index) {
    const Question *question = &tally->rehearsal->question;
    const Run *first = runs[SIDE_BEFORE].results ? &runs[SIDE_BEFORE] : &trial->runs[SIDE_BEFORE];
    Witness *witness = &tally->answer.witness;
    answer_witness(&tally->answer, question, trial);
    tally->answer.verdict = VERDICT_DIFFERENT;
    witness->at = question->pairs.items[index];
    witness->judgement = tally->judgements[index];
    witness->results[SIDE_BEFORE] = datum_retain(first->results[index]);
    witness->results[SIDE_AFTER] = datum_retain(runs[SIDE_AFTER].results[index]);
}

static void take_results(Tally *tally, const Trial *trial, const Run *runs) {
    static const Verdict verdicts[] = {VERDICT_IDENTICAL, VERDICT_SAME, VERDICT_APPROXIMATE, VERDICT_SAME};
    Answer *answer = &tally->answer;
    bool inconclusive = false;
    judge_trial(tally->rehearsal, trial, runs, tally->judgements);
    answer->trials++;
    for (size_t i = 0; i < tally->rehearsal->question.pairs.count; i++) {
        const Judgement *judgement = &tally->judgements[i];
        if (judgement->outcome >= OUTCOME_NOISIER) return take_difference(tally, trial, runs, i);
        bool agreed = judgement->outcome <= OUTCOME_TOLERATED;
        answer->verdict = MAX(answer->verdict, verdicts[judgement->outcome]);
        inconclusive |= !agreed;
        tally->judged[i] |=
            agreed && (trial->style != STYLE_ZEROS || tally->rehearsal->list.count == 1) &&
            (!datum_contents(runs[SIDE_AFTER].results[i]).nan || datum_contents(runs[SIDE_AFTER].results[i]).finite);
        if (agreed && judgement->gap.kind == GAP_NUMBERS && style_is_ordinary(trial->style))
            answer->error = MAX(answer->error, gap_relative(&judgement->gap));
    }
    answer->inconclusive += inconclusive;
}

/* A runtime may fail where the standard leaves the result open. */
static void take_failure(Tally *tally, const Trial *trial, Name failure) {
    const Rehearsal *rehearsal = tally->rehearsal;
    if (rehearsal->interpreted && task_is_unstable(&trial->tasks[SIDE_BEFORE], &trial->runs[SIDE_BEFORE])) return;
    tally->answer.trials++;
    answer_witness(&tally->answer, &rehearsal->question, trial);
    answer_conclude(&tally->answer, VERDICT_DIFFERENT, "%s", failure);
}

static void require_evidence(Tally *tally) {
    const Question *question = &tally->rehearsal->question;
    for (size_t i = 0; i < question->pairs.count; i++) {
        if (tally->judged[i] && (tally->rehearsal->interpreted || !tally->answer.inconclusive)) continue;
        Name name = model_value(question->models[SIDE_AFTER], question->pairs.items[i].of[SIDE_AFTER])->name;
        if (tally->rehearsal->interpreted)
            answer_conclude(&tally->answer, VERDICT_UNDECIDED,
                            "\"%s\" could be judged in no trial; give real data or a range with `input`",
                            name_or_empty(name));
        else
            answer_conclude(&tally->answer, VERDICT_UNDECIDED,
                            "the noise is not known, since %s; rtol= can stand in for it",
                            tally->rehearsal->trials.refusal.message);
        return;
    }
}

Answer rehearsal_judge(const Rehearsal *rehearsal) {
    size_t count = rehearsal->question.pairs.count + 1;
    Tally tally = {rehearsal, .judgements = NEW_ARRAY(Judgement, count), .judged = NEW_ARRAY(bool, count)};
    for (size_t i = 0; i < rehearsal->list.count && tally.answer.verdict != VERDICT_DIFFERENT && !interrupted(); i++) {
        const Returned *returned = &rehearsal->returned[i];
        bool comparable = rehearsal->interpreted || returned->runs[SIDE_BEFORE].results;
        if (returned->failure)
            take_failure(&tally, &rehearsal->list.items[i], returned->failure);
        else if (returned->runs[SIDE_AFTER].results && comparable)
            take_results(&tally, &rehearsal->list.items[i], returned->runs);
    }
    if (tally.answer.verdict != VERDICT_DIFFERENT) require_evidence(&tally);
    free(tally.judgements);
    free(tally.judged);
    return tally.answer;
}
