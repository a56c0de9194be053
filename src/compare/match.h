/* Matches two models that share no ids, value by value from the inputs on, into subgraphs and functions.
 *
 * Names, structure and the values of a trial only suggest which value of the first model one of the second may be. The
 * two count as matched once that is proved, or tested. A value that finds no partner becomes part of the piece that
 * ends at the next one which does. */
#pragma once

#include "compare/inside.h"
#include "compare/obligation.h"

typedef struct {
    const Pairing *structure; /* optional */
    const Inside *inside;     /* optional */
    bool by_trials;           /* what is not proved is tested */
} MatchOptions;

Obligations match_models(const Comparison *comparison, MatchOptions options);
