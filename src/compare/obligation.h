/* What is left of two models once all that is alike in them has been matched. Each piece is proved, or tested by trials
 * of its own, or stays open. Only the whole models can then tell whether an open one matters. */
#pragma once

#include "compare/answer.h"

typedef struct {
    Pair pair;     /* empty if the piece is not one value */
    Answer answer; /* undecided or different */
    Ids nodes[2];  /* by Side: those that compute it from what was matched */
} Obligation;

typedef struct {
    Answer settled; /* sums up the pieces that were proved or tested */
    VEC(Obligation) open;
    bool complete; /* every piece was looked at */
    bool doubted;  /* what the model really feeds some region may differ there, though made-up values agreed */
} Obligations;

/* Counts a piece if its answer is agreement, and gives the verdict. */
Verdict obligations_count(Obligations *obligations, const Answer *answer);
bool obligations_are_met(const Obligations *obligations);
bool obligations_are_proved(const Obligations *obligations);
void obligation_free(Obligation *obligation);
void obligations_free(Obligations *obligations);
