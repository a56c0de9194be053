/* The state of a pairing in progress, which pairing.c and pairing_values.c share. */
#pragma once

#include "ir/pairing.h"

typedef enum { LIKE_EXACTLY, LIKE_IN_OPERATOR, LIKENESS_COUNT } Likeness;

typedef struct {
    const Model *model;
    Ids order;          /* every node, producers first */
    uint64_t *labels;   /* by node: its fingerprint */
    uint64_t *ancestry; /* by node: its label and those of all that it depends on */
} Half;

typedef struct {
    ValueId ids[2];
} ValuePair;

typedef struct {
    Half half[2];
    Pairing *pairing;
    VEC(ValuePair) places;           /* values that seem to lie at the same place, to search around */
    size_t searched[LIKENESS_COUNT]; /* how many of the places */
    uint8_t *users_tried;            /* by earlier value: a bit for each likeness */
} Pairer;

static inline NodeId partner(const Pairer *pairer, Side side, NodeId node) {
    return pairer->pairing->nodes[side][node];
}

static inline void link_ids(uint32_t *const partners[2], uint32_t before, uint32_t after) {
    if (!before || !after || partners[SIDE_BEFORE][before] || partners[SIDE_AFTER][after]) return;
    partners[SIDE_BEFORE][before] = after;
    partners[SIDE_AFTER][after] = before;
}

/* Once the nodes are paired. */
void pair_all_values(Pairer *pairer);
