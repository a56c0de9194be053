/* Finds inputs that the first model accepts, in many styles. Trial N follows from the seed alone. */
#pragma once

#include "compare/fill.h"
#include "compare/sizes.h"

typedef struct {
    size_t number; /* from 0 */
    Style style;
    Name aim;    /* what it is aimed at, or NULL */
    Datum *data; /* for each leaf; absent where a default is left in force */
    size_t count;
    NamedSizes sizes;
    bool shrunk;    /* some size was made 1, which can hide a fault */
    bool plausible; /* as its aim is */
    bool narrowed;  /* its integers were all but forced to 0, which can hide one too */
    Feeds feeds[2];
    Task tasks[2];
    Run runs[2]; /* the second is for the caller to make, unless only it succeeded */
} Trial;

typedef struct {
    const Question *question;
    Sizer sizer;
    bool settled;        /* some inputs were accepted */
    Narrowing narrowing; /* what that took */
    double cost, bytes;  /* of that run */
    Map reached[2];      /* the nodes that have run */
    /* Optional, for the tasks of both sides. */
    void (*observe)(void *observer, const Task *task, const EvalStep *step);
    void *observer;
    Error refusal; /* why the plainest inputs were not accepted */
} Trials;

typedef enum {
    TRIAL_RAN,
    TRIAL_ONE_SIDED, /* in a symmetric check: the first model failed where the second ran */
    TRIAL_REJECTED,
} TrialStatus;

void trials_start(Trials *trials, const Question *question);
void trials_free(Trials *trials);
/* Trial 0 must come first. If it is rejected, no input was found. Whatever the status, the trial is to be freed. */
TrialStatus trials_make(Trials *trials, size_t number, Trial *trial);
/* Inputs for a caller that will run the model itself, so it is run here only if it might reject them. Where it rejects
 * all, these are the plainest. False if not even those could be made. The trial is to be freed. */
bool trials_suggest(Trials *trials, size_t number, Trial *trial, Error *error);
/* Whether the trial of this number is worth making, when those before it have cost so much. */
bool trials_afford(const Trials *trials, size_t number, double spent);
void trial_free(Trial *trial);

/* ---- For steering a trial, once trial 0 has run ---- */

/* Makes plain inputs at the sizes that are aimed at, and runs nothing. On failure the trial has no data and no tasks.
 */
bool trials_fill(Trials *trials, size_t number, bool unmasked, Trial *trial);
/* Takes over the datum. */
void trial_set_leaf(Trials *trials, Trial *trial, size_t place, Datum datum);
/* Keeps a run from costing much more than `extra` beyond what trial 0 did. */
void trials_limit(const Trials *trials, Task *task, double extra);
/* Runs the first side on the trial's data. */
TrialStatus trials_run(Trials *trials, Trial *trial, double extra);
/* What making up its data cost. */
double trial_making_cost(const Trial *trial);
