/* Offers the matches of a set of patterns one by one, in a stable order, while the caller edits the model. */
#pragma once

#include "base/map.h"
#include "ir/edit.h"
#include "rewrite/declines.h"
#include "rewrite/match.h"

/* A pattern may take this many steps, and this many more for each node at which it is tried. */
enum { SEARCH_STEPS = 2000000, SEARCH_STEPS_PER_ROOT = 500 };

/* A pattern is not tried at a root that lacks one of its landmarks within this height. */
enum { NEAR_HEIGHT = 3 };

typedef struct {
    const Pattern *pattern;
    bool is_pure;    /* what its rule does depends on the model alone */
    bool is_dormant; /* the pattern has nothing but landmarks, and stands for one that is yet to be compiled */
    double seconds;  /* includes what the caller did with its matches */
    int64_t steps_saved;
    NodeId exhausted_at; /* where it ran out of steps, after which it is not tried again */
    bool hopeless;       /* the model lacks one of its operators */
    NodeSet grown;       /* parts of the regions that it has been tried on in this sweep */
} Candidate;

/* Set the first group of fields and the matcher's; the rest start as zero. */
typedef struct {
    Matcher matcher;
    VEC(Candidate) candidates;
    bool once, backward;
    bool read_only; /* nothing will be edited, so each root of a match is kept out of later ones */
    bool only_asks; /* every rule will decline */
    bool limited;   /* to `within` and to new nodes */
    NodeSet within;
    Declines *declines; /* optional: of the pure candidates, from this and earlier worklists */

    size_t current; /* the candidate that was last offered */
    NodeId root;
    GraphId graph;

    Ids sweep, urgent, affected;
    size_t position, choice, sweeps;
    bool is_watching; /* the match that was last offered, for `declines` */
    size_t edits;     /* in this sweep */
    NodeId edited_root;
    NodeId last_original;
    NodeSet waiting;
    uint64_t
        near[NEAR_HEIGHT + 1]; /* by height, a bit for each operator that is no further above the root; 0 till asked */
    Map choices;               /* by operator, the Ids of the candidates that can be rooted there */
    Map op_counts;             /* no fewer than there are */
    double clock;
} Worklist;

/* True with the match in `matcher`; with `matcher.explain`, also with a miss. False at the end, or with its error. */
bool worklist_next(Worklist *list, bool *matched);
/* A dormant candidate is offered with no match once the model has its landmarks. This gives it its pattern. */
void worklist_wake(Worklist *list, Candidate awake);
/* To call before the match is acted on, and after, if the model has changed. */
void worklist_before_edit(Worklist *list);
void worklist_after_edit(Worklist *list, EditMark mark);
/* For an edit that the caller has taken back: goes on with the other patterns at the same root. */
void worklist_retract(Worklist *list);
void worklist_free(Worklist *list);
