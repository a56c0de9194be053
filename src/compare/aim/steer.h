/* Carries each kind of aim back to a question's leaves. */
#pragma once

#include "compare/aim/aim.h"
#include "compare/trial.h"

/* Makes the trial of this number, aimed or not, once trial 0 has run. TRIAL_REJECTED if no inputs were found that meet
 * its aim. `*cost` gains what the search took. */
TrialStatus trials_make_aimed(Trials *trials, const Aims *aims, size_t number, Trial *trial, double *cost);
