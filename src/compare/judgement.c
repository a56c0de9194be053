#include "compare/judgement.h"

#include "base/interrupt.h"

/* A gap passes at up to NOISE_FACTOR times the noise, plus LEAST_UNITS roundings. Measuring noise takes several runs,
 * so a costly float32 side passes at COSTLY_UNITS roundings without it, as its long sums would anyway. */
enum { NOISE_FACTOR = 4, LEAST_UNITS = 2, COSTLY_UNITS = 64, NOISIER_FACTOR = 32 };
enum { SMOOTH_SAMPLES = 4, STEPPED_SAMPLES = 16, SAMPLE_COST = 3 };
#define COSTLY 3e6
#define MOST_USEFUL_NOISE 0.1 /* noise, relative to the result, past which agreement says nothing */

typedef struct {
    const RunPair *sides;
    Judgement *judgements;
    size_t count;
    Gap *noises[2];
    bool *tainted;
    unsigned samples;
} NoiseEstimate;

static bool is_tolerated(const Gap *gap, const Tolerance *tolerance) {
    if (tolerance->approximate) return gap->kind == GAP_NUMBERS || gap->kind == GAP_SHAPE;
    return gap->kind == GAP_NUMBERS && gap->unit > 0 &&
           gap->absolute <= tolerance->atol + tolerance->rtol * gap->largest;
}

static Outcome first_outcome(const RunPair *sides, const Gap *gap) {
    if (gap->kind == GAP_NONE) return OUTCOME_IDENTICAL;
    bool costly = sides->runs[SIDE_BEFORE].cost > COSTLY && gap->unit < 1e-6;
    if (gap_within(gap, &(Gap){0}, 0, costly ? COSTLY_UNITS : LEAST_UNITS)) return OUTCOME_ROUNDING;
    return is_tolerated(gap, &sides->tolerance) ? OUTCOME_TOLERATED : OUTCOME_DIFFERENT;
}

static bool explains(const Gap *noise, const Gap *gap, double factor) {
    return noise->kind > GAP_NUMBERS || gap_within(gap, noise, factor, factor / NOISE_FACTOR * LEAST_UNITS);
}

static Outcome outcome_by_noise(const NoiseEstimate *estimate, size_t i) {
    Judgement *judgement = &estimate->judgements[i];
    const Run *runs = estimate->sides->runs;
    bool either = estimate->sides->tolerance.either_first;
    Side standard = either && runs[SIDE_AFTER].coarsest < runs[SIDE_BEFORE].coarsest ? SIDE_AFTER : SIDE_BEFORE;
    const Gap *gap = &judgement->gap, *own = &estimate->noises[standard][i];
    judgement->noise = *own;
    if (gap->kind == GAP_TYPE) return OUTCOME_DIFFERENT;
    if (estimate->tainted[i]) return OUTCOME_INCONCLUSIVE;
    if (!explains(own, gap, NOISE_FACTOR)) {
        gap_cover(&judgement->noise, &estimate->noises[!standard][i]);
        if (!explains(&judgement->noise, gap, NOISE_FACTOR)) return OUTCOME_DIFFERENT;
        bool flipped = gap->kind == GAP_NUMBERS && gap->differing * 8 <= gap->count;
        bool alike = either && runs[SIDE_AFTER].coarsest == runs[SIDE_BEFORE].coarsest &&
                     gap_relative(&judgement->noise) <= MOST_USEFUL_NOISE;
        if (!flipped && !alike && !explains(own, gap, NOISIER_FACTOR)) return OUTCOME_NOISIER;
    }
    return gap_relative(&judgement->noise) > MOST_USEFUL_NOISE ? OUTCOME_INCONCLUSIVE : OUTCOME_ROUNDING;
}

/* Takes in one more run of a side, and frees it. True while some difference is still unexplained. */
static bool add_sample(NoiseEstimate *estimate, Side side, Run sample) {
    bool open = false;
    for (size_t i = 0; i < estimate->count; i++) {
        Judgement *judgement = &estimate->judgements[i];
        if (judgement->outcome < OUTCOME_NOISIER) continue;
        Gap gap = {sample.error.kind == ERROR_INVALID ? GAP_SHAPE : GAP_NONE};
        if (sample.results)
            gap = gap_weighed_like(&judgement->gap, estimate->sides->runs[side].results[i], sample.results[i]);
        gap_cover(&estimate->noises[side][i], &gap);
        judgement->outcome = outcome_by_noise(estimate, i);
        open |= judgement->outcome >= OUTCOME_NOISIER;
    }
    run_free(&sample);
    estimate->samples++;
    return open && !interrupted();
}

static void measure_noise(NoiseEstimate *estimate) {
    const RunPair *sides = estimate->sides;
    const Task *before = &sides->tasks[SIDE_BEFORE], *after = &sides->tasks[SIDE_AFTER];
    unsigned common = HAZARD_OVERFLOW | (sides->infinite_inputs ? HAZARD_INFINITY : 0), hazards[2] = {common, common};
    hazards[sides->tolerance.original] |= HAZARD_UNDEFINED;
    bool jumps = sides->runs[SIDE_BEFORE].jumps || sides->runs[SIDE_AFTER].jumps;
    bool open = add_sample(estimate, SIDE_BEFORE, run_widened(before, hazards[SIDE_BEFORE], estimate->tainted));
    for (unsigned number = 0; open && number < (jumps ? STEPPED_SAMPLES : SMOOTH_SAMPLES); number++) {
        open = add_sample(estimate, SIDE_BEFORE, run_perturbed(before, number));
        if (!open || !after->model || !number) continue;
        Run sample =
            number == 1 ? run_widened(after, hazards[SIDE_AFTER], estimate->tainted) : run_perturbed(after, number - 2);
        open = add_sample(estimate, SIDE_AFTER, sample);
    }
}

double judge_runs(const RunPair *sides, Judgement *judgements) {
    size_t count = sides->tasks[SIDE_BEFORE].count;
    bool open = false;
    for (size_t i = 0; i < count; i++) {
        Gap gap = gap_between(sides->runs[SIDE_BEFORE].results[i], sides->runs[SIDE_AFTER].results[i],
                              sides->tolerance.any_width);
        judgements[i] = (Judgement){first_outcome(sides, &gap), gap};
        open |= judgements[i].outcome == OUTCOME_DIFFERENT;
    }
    if (!open) return 0;
    NoiseEstimate estimate = {
        sides, judgements, count, {NEW_ARRAY(Gap, count), NEW_ARRAY(Gap, count)}, NEW_ARRAY(bool, count)};
    measure_noise(&estimate);
    free(estimate.noises[SIDE_BEFORE]);
    free(estimate.noises[SIDE_AFTER]);
    free(estimate.tainted);
    return SAMPLE_COST * estimate.samples * sides->runs[SIDE_BEFORE].cost;
}

bool task_is_unstable(const Task *task, const Run *run) {
    bool *tainted = NEW_ARRAY(bool, task->count + 1), unstable = false;
    Run wide = run_widened(task, HAZARD_OVERFLOW | HAZARD_UNDEFINED, tainted);
    for (size_t i = 0; i < task->count; i++)
        unstable |=
            tainted[i] || (wide.results && gap_between(run->results[i], wide.results[i], true).kind > GAP_NUMBERS);
    run_free(&wide);
    free(tainted);
    return unstable;
}
