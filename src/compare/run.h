/* The ways in which a check runs one side: as declared, widened to double, and with its roundings perturbed. */
#pragma once

#include "compare/cone.h"
#include "eval/eval.h"
#include "ir/pairing.h"

/* From there down, a float may be a mask's, which absorbs any score that is added to it. */
#define ABSORBING (-1e9)

typedef VEC(Feed) Feeds;

/* For a list that owns its data. */
void feeds_free(Feeds *feeds);

/* Everything is borrowed. */
typedef struct Task {
    const Model *model;
    Side side;
    const Feed *feeds;
    size_t feed_count;
    const ValueId *wanted;
    size_t count;
    uint64_t seed;
    const Map *streams; /* from random nodes to the identities that key their draws; may be NULL */
    double cost_limit;  /* past which a run is an ERROR_LIMIT; 0 for none */
    size_t memory;      /* as in EvalOptions */
    bool rounded_feeds; /* what it is fed was rounded to fit, which counts as noise */
    bool runs_unread;   /* as in EvalOptions */
    Map *reached;       /* if not NULL, gains the nodes that run */
    /* Optional: sees each node of a run as declared. */
    void (*observe)(void *observer, const struct Task *task, const EvalStep *step);
    void *observer;
} Task;

typedef struct {
    Datum *results; /* one for each wanted value; NULL if it failed */
    size_t count;
    NodeId failed;
    Error error;
    double cost;     /* in arithmetic operations, with allowances for moving data and for each node */
    double bytes;    /* of all that was computed */
    double coarsest; /* the largest rounding unit among the floats that were computed */
    bool floats;     /* some node read or gave floats */
    bool inexact;    /* some node did more to floats than select them, or do plain arithmetic on them */
    bool jumps;      /* some node turned floats into steps, where a rounding error can become a large one */
} Run;

Run run_declared(const Task *task);
void run_free(Run *run);

/* What makes a result no ground for comparison. */
typedef enum {
    HAZARD_OVERFLOW = 1 << 0,  /* a float left the range even of a double, at either end */
    HAZARD_UNDEFINED = 1 << 1, /* the spec leaves the result open */
    HAZARD_INFINITY = 1 << 2,  /* infinities met and gave NaN, which depends on the order of the arithmetic */
    /* A NaN or an infinity went into an attention. Whether a masked one spreads depends on how the mask is applied. */
    HAZARD_ATTENTION = 1 << 3,
} Hazard;

/* Sets `tainted[i]` where a wanted value depends on one of `hazards`, and leaves it otherwise. */
Run run_widened(const Task *task, unsigned hazards, bool *tainted);

/* Runs in the declared types, and moves each rounded result by a few roundings, at random. Samples 2n and 2n + 1 move
 * every element in opposite directions, so one of them crosses any step that lies near. */
Run run_perturbed(const Task *task, unsigned number);

/* Runs in the declared types, and puts `substitute` wherever one of these nodes casts what is out of range. */
Run run_substituted(const Task *task, const Map *casts, int64_t substitute);

/* Whether it follows from the model's inputs by a few nodes of plain arithmetic, and perhaps a last sum. Data that is
 * whole, equal or huge is then still so. */
bool value_is_plain(const Model *model, ValueId value);
/* Whether its results come of a saturated operator and are then compared. They tie in any runtime: that is no noise. */
bool node_gives_ties(const Model *model, const Node *node);
/* The same task, also fed the steps that fall alike in every runtime, so that no noise reaches them. `feeds` owns the
 * data. */
Task task_with_certain_steps(const Task *task, Feeds *feeds);

/* ---- Node by node ---- */

/* Owns the data of values. Starts as {0}. */
typedef struct {
    Map places;
    VEC(Datum) data;
} Trace;

/* Borrowed; absent if the trace lacks it. */
Datum trace_get(const Trace *trace, ValueId value);
/* Takes over the caller's reference. */
void trace_set(Trace *trace, ValueId value, Datum datum);
void trace_free(Trace *trace);

/* The nodes that the task needs, but for those that make large constants, which are computed where they are read.
 * Enters the feeds in the trace. The caller frees the list. */
Ids trace_start(Trace *trace, const Task *task);
/* Appends what the trace has of all that the node reads. */
void trace_reads(const Trace *trace, const Model *model, const Node *node, Feeds *feeds);
/* Runs one node on `feeds` and enters its outputs. */
bool trace_run(Trace *trace, const Task *task, const Node *node, const Feeds *feeds, Error *error);
/* The same, on what the trace has. */
bool trace_step(Trace *trace, const Task *task, const Node *node, Error *error);

/* Makes a run of the task's wanted values, computing those that the trace lacks. */
Run trace_finish(const Trace *trace, const Task *task);

/* For the files that implement the above: runs with an observer, which may be NULL, whose context starts with this. */
typedef struct {
    const Task *task;
    Run run;
} Watch;

void run_watched(Watch *watch, bool widened, bool (*observe)(void *, const EvalStep *, Error *));
