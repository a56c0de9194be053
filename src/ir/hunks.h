/* Sorts the nodes of a difference into hunks, each one local change, and the hunks into groups that are alike. Costs
 * what changed. */
#pragma once

#include "ir/difference.h"

typedef enum {
    MARK_REMOVED,
    MARK_ADDED,
    MARK_CHANGED,
    MARK_REWEIGHTED, /* the node is as it was, but a weight that it reads has other elements */
} Mark;

/* Lists are linked by positions that count from 1, with 0 for the end. */
typedef struct {
    Mark mark;
    NodeId node; /* the earlier model's if it was removed, otherwise the later's */
    uint32_t next;
} HunkEntry;

typedef struct {
    uint32_t first_entry, size;
    uint32_t next; /* in its group */
} Hunk;

/* Its hunks have the same operators, wiring, rules and changes of attributes. */
typedef struct {
    uint32_t first_hunk, count;
    bool exact;        /* they also agree in all other attributes, and in the types of their weights */
    bool only_weights; /* every entry is MARK_REWEIGHTED */
} HunkGroup;

typedef struct {
    VEC(HunkEntry) entries;
    VEC(Hunk) hunks;
    VEC(HunkGroup) groups;
} Hunks;

Hunks hunks_of(const ModelPair *pair, const Difference *difference);
void hunks_free(Hunks *hunks);
