/* The state of an evaluation, shared by the files of src/eval. */
#pragma once

#include "base/progress.h"
#include "eval/eval.h"
#include "eval/plan.h"

typedef struct {
    const Model *model;
    const EvalOptions *options;
    Map fed;              /* from values to their Feeds */
    Map plans;            /* from subgraphs and functions to their Plans */
    Map sizes;            /* for inlined_size */
    uint64_t inner_nodes; /* run so far in subgraphs and functions */
    Progress progress;
    size_t done, total; /* instructions of the outermost plan */
    bool stopped;       /* by the observer */
} Evaluation;

/* What a slot holds during one run. */
typedef struct {
    Datum datum;
    uint32_t remaining; /* uses; the last takes the datum with it */
    bool failed;
} Cell;

/* One run of a plan. */
typedef struct Frame {
    Evaluation *evaluation;
    const Plan *plan;
    Cell *cells;
    const struct Frame *caller;
    int depth;
    uint64_t occurrence;
    /* Inside a function: its definition, and the attributes of the call. */
    const Graph *function;
    const Attr *arguments;
    size_t argument_count;
} Frame;

/* Makes the cells, and fills those that are fed or captured. */
void frame_open(Frame *frame);
void frame_close(Frame *frame);
/* Gives one use of a slot a reference of its own. */
bool frame_take(Frame *frame, uint32_t slot, Datum *datum, Error *error);
/* Runs one instruction, and tells its arithmetic if that is asked for. The error names the node. */
bool frame_execute(Frame *frame, const Instruction *instruction, double *arithmetic, Error *error);
/* Lets go of what an instruction would have read, and marks its outputs as failed. */
void frame_skip(Frame *frame, const Instruction *instruction);
/* Says that nothing gives this value. */
bool fail_missing(const Model *model, const Value *value, Error *error);
