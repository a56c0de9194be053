#include "compare/contest.h"

#include "base/interrupt.h"

/* A gap passes at up to NOISE_FACTOR times the noise, plus LEAST_UNITS roundings. Measuring noise takes several runs,
 * so a costly float32 side passes at COSTLY_UNITS roundings without it, as its long sums would anyway. */
enum { NOISE_FACTOR = 4, LEAST_UNITS = 2, COSTLY_UNITS = 64, NOISIER_FACTOR = 32 };
enum { SMOOTH_SHAKES = 4, JUMPY_SHAKES = 16, SAMPLE_COST = 3 };
#define COSTLY 3e6
#define DROWNED 0.1 /* noise, relative to the result, past which agreement says nothing */

typedef struct {
    const Contest *contest;
    Judgement *judgements;
    size_t count;
    Gap *noises[2];
    bool *spoiled;
    unsigned samples;
} Bout;

static bool is_tolerated(const Gap *gap, const Tolerance *tolerance) {
    if (tolerance->approximate) return gap->kind == GAP_NUMBERS || gap->kind == GAP_SHAPE;
    return gap->kind == GAP_NUMBERS && gap->unit > 0 &&
           gap->absolute <= tolerance->atol + tolerance->rtol * gap->largest;
}

static Outcome first_outcome(const Contest *contest, const Gap *gap) {
    if (gap->kind == GAP_NONE) return OUTCOME_IDENTICAL;
    bool costly = contest->runs[SIDE_BEFORE].cost > COSTLY && gap->unit < 1e-6;
    if (gap_within(gap, &(Gap){0}, 0, costly ? COSTLY_UNITS : LEAST_UNITS)) return OUTCOME_ROUNDING;
    return is_tolerated(gap, &contest->tolerance) ? OUTCOME_TOLERATED : OUTCOME_DIFFERENT;
}

static bool explains(const Gap *noise, const Gap *gap, double factor) {
    return noise->kind > GAP_NUMBERS || gap_within(gap, noise, factor, factor / NOISE_FACTOR * LEAST_UNITS);
}

static Outcome outcome_by_noise(const Bout *bout, size_t i) {
    Judgement *judgement = &bout->judgements[i];
    const Run *runs = bout->contest->runs;
    bool either = bout->contest->tolerance.either_first;
    Side standard = either && runs[SIDE_AFTER].coarsest < runs[SIDE_BEFORE].coarsest ? SIDE_AFTER : SIDE_BEFORE;
    const Gap *gap = &judgement->gap, *own = &bout->noises[standard][i];
    judgement->noise = *own;
    if (gap->kind == GAP_TYPE) return OUTCOME_DIFFERENT;
    if (bout->spoiled[i]) return OUTCOME_UNTOLD;
    if (!explains(own, gap, NOISE_FACTOR)) {
        gap_cover(&judgement->noise, &bout->noises[!standard][i]);
        if (!explains(&judgement->noise, gap, NOISE_FACTOR)) return OUTCOME_DIFFERENT;
        bool flipped = gap->kind == GAP_NUMBERS && gap->differing * 8 <= gap->count;
        bool alike = either && runs[SIDE_AFTER].coarsest == runs[SIDE_BEFORE].coarsest &&
                     gap_relative(&judgement->noise) <= DROWNED;
        if (!flipped && !alike && !explains(own, gap, NOISIER_FACTOR)) return OUTCOME_NOISIER;
    }
    return gap_relative(&judgement->noise) > DROWNED ? OUTCOME_UNTOLD : OUTCOME_ROUNDING;
}

/* Takes in one more run of a side, and frees it. True while some difference is still unexplained. */
static bool add_sample(Bout *bout, Side side, Run sample) {
    bool open = false;
    for (size_t i = 0; i < bout->count; i++) {
        Judgement *judgement = &bout->judgements[i];
        if (judgement->outcome < OUTCOME_NOISIER) continue;
        Gap gap = {sample.error.kind == ERROR_INVALID ? GAP_SHAPE : GAP_NONE};
        if (sample.results)
            gap = gap_weighed_like(&judgement->gap, bout->contest->runs[side].results[i], sample.results[i]);
        gap_cover(&bout->noises[side][i], &gap);
        judgement->outcome = outcome_by_noise(bout, i);
        open |= judgement->outcome >= OUTCOME_NOISIER;
    }
    run_free(&sample);
    bout->samples++;
    return open && !interrupted();
}

static void measure_noise(Bout *bout) {
    const Contest *contest = bout->contest;
    const Task *before = &contest->tasks[SIDE_BEFORE], *after = &contest->tasks[SIDE_AFTER];
    unsigned common = HAZARD_OVERFLOW | (contest->infinite_inputs ? HAZARD_INFINITY : 0), hazards[2] = {common, common};
    hazards[contest->tolerance.original] |= HAZARD_UNDEFINED;
    bool jumps = contest->runs[SIDE_BEFORE].jumps || contest->runs[SIDE_AFTER].jumps;
    bool open = add_sample(bout, SIDE_BEFORE, run_widened(before, hazards[SIDE_BEFORE], bout->spoiled));
    for (unsigned shake = 0; open && shake < (jumps ? JUMPY_SHAKES : SMOOTH_SHAKES); shake++) {
        open = add_sample(bout, SIDE_BEFORE, run_shaken(before, shake));
        if (!open || !after->model || !shake) continue;
        Run sample = shake == 1 ? run_widened(after, hazards[SIDE_AFTER], bout->spoiled) : run_shaken(after, shake - 2);
        open = add_sample(bout, SIDE_AFTER, sample);
    }
}

double contest_judge(const Contest *contest, Judgement *judgements) {
    size_t count = contest->tasks[SIDE_BEFORE].count;
    bool open = false;
    for (size_t i = 0; i < count; i++) {
        Gap gap = gap_between(contest->runs[SIDE_BEFORE].results[i], contest->runs[SIDE_AFTER].results[i],
                              contest->tolerance.any_width);
        judgements[i] = (Judgement){first_outcome(contest, &gap), gap};
        open |= judgements[i].outcome == OUTCOME_DIFFERENT;
    }
    if (!open) return 0;
    Bout bout = {contest, judgements, count, {NEW_ARRAY(Gap, count), NEW_ARRAY(Gap, count)}, NEW_ARRAY(bool, count)};
    measure_noise(&bout);
    free(bout.noises[SIDE_BEFORE]);
    free(bout.noises[SIDE_AFTER]);
    free(bout.spoiled);
    return SAMPLE_COST * bout.samples * contest->runs[SIDE_BEFORE].cost;
}

bool task_is_shaky(const Task *task, const Run *run) {
    bool *spoiled = NEW_ARRAY(bool, task->count + 1), shaky = false;
    Run wide = run_widened(task, HAZARD_OVERFLOW | HAZARD_UNDEFINED, spoiled);
    for (size_t i = 0; i < task->count; i++)
        shaky |= spoiled[i] || (wide.results && gap_between(run->results[i], wide.results[i], true).kind > GAP_NUMBERS);
    run_free(&wide);
    free(spoiled);
    return shaky;
}
