/* Where an evaluation spends its time and memory. */
#pragma once

#include "base/map.h"
#include "eval/eval.h"

/* Sums over every run of a node. The time of a node with subgraphs, or of a call, leaves out that of the nodes inside.
 */
typedef struct {
    NodeId node;
    size_t runs;
    double seconds, arithmetic;
    size_t bytes; /* of its outputs, in the run where they were largest */
} ProfileRow;

/* Starts as {0}. */
typedef struct {
    VEC(ProfileRow) rows; /* in the order in which the nodes first ended */
    size_t peak_bytes;    /* of computed tensors held at once, between two nodes */
    Map row_of_node;
    size_t bytes_before;
    double inner_seconds[MAX_NESTING + 2]; /* by depth: since the node around them began */
} Profile;

/* Makes these options fill the profile. */
void profile_attach(Profile *profile, EvalOptions *options);
void profile_free(Profile *profile);
