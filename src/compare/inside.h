/* The inner values of two models on one set of inputs: which stand for which, and how far apart they are. */
#pragma once

#include "compare/question.h"

typedef struct {
    Pair pair;
    Gap total;
    /* Between the reference and what the second side computes from the reference's own earlier values. */
    Judgement made;
    bool by_value; /* nothing but their elements says that they belong together */
    bool benign;   /* they differ, but for a sound reason */
    bool forced;   /* what follows it is computed from the reference's datum */
} InnerPair;

/* The first side is the reference. It may be data from another runtime: it then has no model, and its trace, which the
 * caller fills, goes by the second side's ids. */
typedef struct {
    Task tasks[2];
    Tolerance tolerance;
    Trace traces[2];
    Ids values[2];          /* those that were computed, in running order */
    VEC(InnerPair) matches; /* in the second side's order */
    Map places[2];          /* from values to 1 + their place in `matches` */
    NodeId failed;          /* the first node of the second side that could not run */
    Error failure;
} Inside;

/* Runs both sides and pairs their values: the outputs as given, and the rest by id within a lineage, or else by
 * structure, wherever their elements do not say otherwise. */
void inside_start(Inside *inside, const Pair *outputs, size_t output_count);
/* Its second half, for traces that are filled. */
void inside_pair(Inside *inside, const Pair *outputs, size_t output_count);
/* Works out `made`. Its outcome is only ever past OUTCOME_ROUNDING if `judged`. */
void inside_measure(const Inside *inside, InnerPair *match, bool judged);
/* NULL if the value is not paired. */
InnerPair *inside_match(const Inside *inside, Side side, ValueId value);
bool match_has_one_type(const Inside *inside, const InnerPair *match);
void inside_free(Inside *inside);

/* From 0 to 1: how much of the two results differs, on average. */
double gap_share(const Gap *gap);
/* Whether they are near enough to be taken for the same value. */
bool gap_is_close(const Gap *gap);
/* Whether it is so small that no noise need be measured. */
bool gap_is_plain_rounding(const Gap *gap);
