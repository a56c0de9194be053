/* Finds inputs that the first model accepts, in many styles. Trial N follows from the seed alone. */
#pragma once

#include "compare/fill.h"
#include "compare/sizes.h"

typedef struct {
    size_t number; /* from 0 */
    Style style;
    Datum *data; /* for each leaf; absent where a default is left in force */
    size_t count;
    NamedSizes sizes;
    bool shrunk; /* some size was made 1, which can hide a fault */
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
    Error refusal;       /* why the plainest inputs were not accepted */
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
