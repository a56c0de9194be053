/* Judges two sides' results for one set of inputs, by the rounding noise that they themselves show. */
#pragma once

#include "compare/gap.h"
#include "compare/run.h"
#include "ir/pairing.h"

/* From best to worst. */
typedef enum {
    OUTCOME_IDENTICAL,
    OUTCOME_ROUNDING,
    OUTCOME_TOLERATED,    /* beyond rounding, within what the user allows */
    OUTCOME_INCONCLUSIVE, /* they differ, but overflow, an undefined result or sheer noise could be why */
    OUTCOME_NOISIER,      /* within one side's noise, which is far above what the original has */
    OUTCOME_DIFFERENT,
} Outcome;

typedef struct {
    double rtol, atol; /* allows an error of atol + rtol * the tensor's largest magnitude */
    bool approximate;  /* allows any error but a NaN or an infinity */
    bool any_width;    /* the two sides' element types may differ */
    /* Of two files, the second may be the original after all. So either's noise will do, unless it comes of a narrower
     * type. */
    bool either_first;
} Tolerance;

typedef struct {
    Outcome outcome;
    Gap gap, noise;
} Judgement;

typedef struct {
    const Task *tasks; /* by Side. A second side without a model is data from elsewhere. */
    const Run *runs;   /* as declared; both succeeded */
    Tolerance tolerance;
    bool infinite_inputs;
    bool stated_inputs; /* the user or the graph says that data is like them, so they are plausible at any size */
    bool cancelling;    /* they are made to cancel, so what the original loses on them it does not lose on purpose */
} RunPair;

/* Fills one judgement for each wanted value. Gives the cost of the further runs that it took. */
double judge_runs(const RunPair *sides, Judgement *judgements);
/* Whether real data might be as large and as small. If that is `stated`, it need only be finite. */
bool feed_is_plausible(const Model *model, const Feed *feed, bool stated);
/* Of one of the values that it wants. */
bool has_data_dependent_shape(const Task *task, size_t index);
/* Whether the task's result rests on something undefined or unstable, so that another side may fail on it. */
bool task_is_unstable(const Task *task, const Run *run);

static inline bool tolerance_is_given(const Tolerance *tolerance) {
    return tolerance->rtol > 0 || tolerance->atol > 0 || tolerance->approximate;
}
