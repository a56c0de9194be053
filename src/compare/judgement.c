#include "compare/judgement.h"

#include "base/interrupt.h"
#include "infer/empty.h"
#include "infer/infer.h"

/* A gap passes at up to NOISE_FACTOR times the noise, plus LEAST_UNITS roundings. Measuring noise takes several runs,
 * so a costly float32 side passes at COSTLY_UNITS roundings without it, as its long sums would anyway. */
enum { NOISE_FACTOR = 4, LEAST_UNITS = 2, COSTLY_UNITS = 64, NOISIER_FACTOR = 32 };
enum { SMOOTH_SAMPLES = 4, STEPPED_SAMPLES = 16, SAMPLE_COST = 3, EDGE_SHARE = 16 };
#define COSTLY 3e6
#define GROSS_ERROR 0x1p-7
#define MOST_USEFUL_NOISE 0.1 /* noise, relative to the result, past which agreement says nothing */

typedef struct {
    const RunPair *sides;
    Judgement *judgements;
    size_t count;
    Task tasks[2]; /* for the runs that measure noise */
    Feeds feeds[2];
    Gap *noises[2];
    bool *tainted[2];
    bool plausible; /* real data might be as large and as small as the inputs */
    unsigned samples;
} NoiseEstimate;

bool has_data_dependent_shape(const Task *task, size_t index) {
    const Type *type = infer_type(task->model, task->wanted[index]);
    if (type->kind != TYPE_TENSOR || type->rank == RANK_UNKNOWN) return true;
    for (int axis = 0; axis < type->rank; axis++)
        if (size_depends_on_data(task->model, type->dims[axis])) return true;
    return false;
}

static bool is_tolerated(const Gap *gap, const Tolerance *tolerance) {
    if (gap->kind != GAP_NUMBERS) return false;
    return tolerance->approximate ||
           (gap->unit > 0 && gap->absolute <= tolerance->atol + tolerance->rtol * gap->largest);
}

/* An approximation may find another number of boxes. It also moves the edge of a function's domain a little, so on
 * inputs that straddle that edge a few elements change sides. */
static Outcome approximate_outcome(const RunPair *sides, const Gap *gap, size_t index) {
    if (gap->kind == GAP_SHAPE)
        return has_data_dependent_shape(&sides->tasks[SIDE_BEFORE], index) ? OUTCOME_TOLERATED : OUTCOME_DIFFERENT;
    if (gap->kind != GAP_NON_FINITE) return OUTCOME_DIFFERENT;
    bool outside_domain = datum_contents(sides->runs[SIDE_BEFORE].results[index]).nan;
    bool at_edge = gap->non_finite[SIDE_AFTER] * EDGE_SHARE <= gap->count;
    return !gap->non_finite[SIDE_AFTER] || (outside_domain && at_edge) ? OUTCOME_INCONCLUSIVE : OUTCOME_DIFFERENT;
}

static Outcome first_outcome(const RunPair *sides, const Gap *gap, size_t index) {
    if (gap->kind == GAP_NONE) return OUTCOME_IDENTICAL;
    bool costly = sides->runs[SIDE_BEFORE].cost > COSTLY && gap->unit < 1e-6;
    if (gap_within(gap, &(Gap){0}, 0, costly ? COSTLY_UNITS : LEAST_UNITS)) return OUTCOME_ROUNDING;
    if (is_tolerated(gap, &sides->tolerance)) return OUTCOME_TOLERATED;
    return sides->tolerance.approximate ? approximate_outcome(sides, gap, index) : OUTCOME_DIFFERENT;
}

/* Noise that gives a NaN could explain any number, but only noise that changes a shape explains another shape. */
static bool explains(const Gap *noise, const Gap *gap, double factor) {
    if (noise->kind > GAP_NUMBERS) return noise->kind >= gap->kind;
    return gap_within(gap, noise, factor, factor / NOISE_FACTOR * LEAST_UNITS);
}

/* The second side's own overflow is no excuse where the original is steadily finite, as plain arithmetic is in every
 * runtime if it is in one. */
static bool loses_numbers(const NoiseEstimate *estimate, size_t i) {
    const Tolerance *tolerance = &estimate->sides->tolerance;
    bool is_steady = estimate->noises[SIDE_BEFORE][i].kind <= GAP_NUMBERS ||
                     (!estimate->sides->runs[SIDE_BEFORE].inexact && estimate->judgements[i].gap.unit < 1e-6);
    return estimate->plausible && !tolerance->any_width && estimate->judgements[i].gap.non_finite[SIDE_AFTER] &&
           !estimate->tainted[SIDE_BEFORE][i] && is_steady;
}

static bool is_gross(const NoiseEstimate *estimate, const Gap *gap) {
    if (!estimate->plausible || estimate->sides->tolerance.any_width || gap->kind != GAP_NUMBERS) return false;
    return gap->unit < 1e-6 && gap->absolute >= GROSS_ERROR && gap->worst >= GROSS_ERROR;
}

/* Where both sides only select and do plain arithmetic, every runtime gives just these results. */
static bool is_gross_and_certain(const NoiseEstimate *estimate, const Gap *gap) {
    const Run *runs = estimate->sides->runs;
    return !runs[SIDE_BEFORE].inexact && !runs[SIDE_AFTER].inexact && is_gross(estimate, gap);
}

static bool has_jumps(const RunPair *sides) {
    return sides->runs[SIDE_BEFORE].jumps || sides->runs[SIDE_AFTER].jumps;
}

/* Adding a large number and taking it off again is how some models round. */
static bool rounds_by_arithmetic(const NoiseEstimate *estimate, const Gap *gap) {
    return !has_jumps(estimate->sides) && !estimate->sides->cancelling && gap->mean >= GROSS_ERROR &&
           is_gross_and_certain(estimate, gap);
}

/* The second side's own cancellation is no excuse for a gross error where the original is steady. */
static bool loses_digits(const NoiseEstimate *estimate, size_t i) {
    const Gap *gap = &estimate->judgements[i].gap;
    return !has_jumps(estimate->sides) && is_gross(estimate, gap) &&
           !explains(&estimate->noises[SIDE_BEFORE][i], gap, NOISIER_FACTOR);
}

static bool is_beyond_noise(const NoiseEstimate *estimate, size_t i) {
    const Gap *gap = &estimate->judgements[i].gap;
    if (gap->kind == GAP_SHAPE) return !has_data_dependent_shape(&estimate->sides->tasks[SIDE_BEFORE], i);
    return gap->kind == GAP_TYPE || loses_numbers(estimate, i) || rounds_by_arithmetic(estimate, gap);
}

static Outcome outcome_by_noise(const NoiseEstimate *estimate, size_t i) {
    Judgement *judgement = &estimate->judgements[i];
    const Run *runs = estimate->sides->runs;
    bool either = estimate->sides->tolerance.either_first;
    Side standard = either && runs[SIDE_AFTER].coarsest < runs[SIDE_BEFORE].coarsest ? SIDE_AFTER : SIDE_BEFORE;
    const Gap *gap = &judgement->gap, *own = &estimate->noises[standard][i];
    judgement->noise = *own;
    if (is_beyond_noise(estimate, i)) return OUTCOME_DIFFERENT;
    if (estimate->tainted[SIDE_BEFORE][i] || estimate->tainted[SIDE_AFTER][i]) return OUTCOME_INCONCLUSIVE;
    /* What one side computes in integers alone is exact, however the other rounds. */
    if (gap->unit == 0 && !runs[standard].floats && estimate->sides->tasks[SIDE_AFTER].model) return OUTCOME_DIFFERENT;
    if (!explains(own, gap, NOISE_FACTOR)) {
        /* Floor(x / 7) is exact on whole numbers, and the other side's own noise is no excuse for a flip there. */
        if (is_gross_and_certain(estimate, gap) || loses_digits(estimate, i)) return OUTCOME_DIFFERENT;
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

/* Sets `plausible`, and gives the hazards that hold for both sides. */
static unsigned survey_inputs(NoiseEstimate *estimate) {
    const Task *task = &estimate->sides->tasks[SIDE_BEFORE];
    unsigned hazards = HAZARD_OVERFLOW | HAZARD_ATTENTION;
    estimate->plausible = estimate->sides->tasks[SIDE_AFTER].model != NULL;
    for (size_t i = 0; i < task->feed_count; i++) {
        estimate->plausible &= feed_is_plausible(task->model, &task->feeds[i], estimate->sides->stated_inputs);
        if (estimate->sides->infinite_inputs) hazards |= HAZARD_INFINITY;
    }
    return hazards;
}

static bool add_widened_sample(NoiseEstimate *estimate, Side side, unsigned hazards) {
    if (side == SIDE_BEFORE) hazards |= HAZARD_UNDEFINED;
    return add_sample(estimate, side, run_widened(&estimate->tasks[side], hazards, estimate->tainted[side]));
}

static void measure_noise(NoiseEstimate *estimate) {
    const RunPair *sides = estimate->sides;
    const Task *before = &estimate->tasks[SIDE_BEFORE], *after = &estimate->tasks[SIDE_AFTER];
    unsigned hazards = survey_inputs(estimate);
    bool jumps = has_jumps(sides);
    bool open = add_widened_sample(estimate, SIDE_BEFORE, hazards);
    for (unsigned number = 0; open && number < (jumps ? STEPPED_SAMPLES : SMOOTH_SAMPLES); number++) {
        open = add_sample(estimate, SIDE_BEFORE, run_perturbed(before, number));
        if (!open || !after->model || !number) continue;
        open = number == 1 ? add_widened_sample(estimate, SIDE_AFTER, hazards)
                           : add_sample(estimate, SIDE_AFTER, run_perturbed(after, number - 2));
    }
}

double judge_runs(const RunPair *sides, Judgement *judgements) {
    size_t count = sides->tasks[SIDE_BEFORE].count;
    bool open = false;
    for (size_t i = 0; i < count; i++) {
        Gap gap = gap_between(sides->runs[SIDE_BEFORE].results[i], sides->runs[SIDE_AFTER].results[i],
                              sides->tolerance.any_width);
        judgements[i] = (Judgement){first_outcome(sides, &gap, i), gap};
        open |= judgements[i].outcome == OUTCOME_DIFFERENT;
    }
    if (!open) return 0;
    NoiseEstimate estimate = {sides, judgements, count};
    for (int side = 0; side < 2; side++) {
        const Task *task = &sides->tasks[side];
        estimate.tasks[side] = task->model ? task_with_certain_steps(task, &estimate.feeds[side]) : *task;
        estimate.noises[side] = NEW_ARRAY(Gap, count);
        estimate.tainted[side] = NEW_ARRAY(bool, count);
    }
    measure_noise(&estimate);
    for (int side = 0; side < 2; side++) {
        feeds_free(&estimate.feeds[side]);
        free(estimate.noises[side]);
        free(estimate.tainted[side]);
    }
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
