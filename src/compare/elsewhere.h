/* Trials whose results another runtime computes. They are all made first, so that it need start only once, and are
 * judged by the noise that the interpreter measures. */
#pragma once

#include "compare/answer.h"

/* What the runtime made of one trial. */
typedef struct {
    Run runs[2];  /* by Side; owned. Without results for the first side, the second is held to the interpreter's. */
    Name failure; /* why it gave none where it should have; without this and without results, the trial is left out */
} Returned;

/* Starts as {0}. */
typedef struct {
    Question question;
    Trials trials;
    VEC(Trial) list;
    Returned *returned; /* one for each trial, for the caller to fill */
    bool interpreted;   /* the interpreter can run the first model, and so measure its noise */
} Rehearsal;

/* Makes trials of finite inputs of ordinary size, on which runtimes can be expected to agree. False if none is found.
 */
bool rehearsal_start(Rehearsal *rehearsal, const Comparison *comparison, Error *error);
Answer rehearsal_judge(const Rehearsal *rehearsal);
void rehearsal_free(Rehearsal *rehearsal);
