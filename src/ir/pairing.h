/* Which nodes and values of one model stand for which of another, found from structure, in linear time. Names only
 * settle what structure leaves open, so two models that differ in names and order alone pair completely.
 *
 * A pair is a best guess at "the same place", not a promise of equal results: paired nodes have the same operator, but
 * may differ in attributes and inputs, and a value may pair with one that quite other nodes compute. */
#pragma once

#include "ir/model.h"

typedef enum { SIDE_BEFORE, SIDE_AFTER } Side;

/* By side and then by id, the partner's id on the other side; 0 where there is none. One to one. */
typedef struct {
    NodeId *nodes[2];
    ValueId *values[2];
    GraphId *graphs[2];
} Pairing;

/* Hashes every weight. False only when interrupted. Either way, the pairing is the caller's to free. */
bool pair_by_structure(const Model *before, const Model *after, Pairing *pairing, Error *error);
void pairing_free(Pairing *pairing);
