/* What the operators with subgraphs share. */
#pragma once

#include "ops/interval.h"
#include "ops/pieces.h"

typedef VEC(Datum) Datums;

/* A subgraph, with room for what goes in and comes out of one pass over it. */
typedef struct {
    const Graph *graph;
    const char *name; /* of its attribute */
    size_t input_count, output_count;
    /* In inference. The inputs' types point into `types`, and start unknown. */
    Type *types;
    OpInput *in;
    OpOutput *out;
    /* When evaluating. Both own their datums. `gathered` has a list for each output. */
    Datum *inputs, *outputs;
    Datums *gathered;
} Body;

/* Checks that the subgraph has these numbers of inputs and outputs. */
bool body_check(OpCall *call, const char *name, size_t input_count, size_t output_count);
const Graph *body_graph(const OpCall *call, const char *name);

/* Opens the subgraph, lets `work` use it, and frees it. */
bool with_body(OpCall *call, const char *name, bool (*work)(OpCall *call, Body *body));

bool body_infer(OpCall *call, Body *body);
/* Infers until the types of `count` carried values hold for every iteration. They are the inputs from `first_input` on,
 * whose types start as those before the loop, and the outputs from `first_output` on. */
bool body_infer_carried(OpCall *call, Body *body, size_t first_input, size_t first_output, size_t count);

/* For a range rule. `inputs` has a range for each input of the body, and `outputs` gets one for each output. Those of
 * the carried values are widened until they hold for every iteration. */
void body_range_carried(RangeCall *rule, Range *inputs, Range *outputs, size_t first_input, size_t first_output,
                        size_t count);

/* Takes over the reference. */
void body_set(Body *body, size_t input, Datum datum);
bool body_run(OpCall *call, Body *body, uint64_t iteration);
/* After a run: makes `count` outputs the next run's inputs, and appends those after them to `gathered`. */
void body_carry(Body *body, size_t first_input, size_t first_output, size_t count);
/* Stacks what an output has gathered along a new axis, and empties its list. With nothing gathered, the shape comes
 * from the output's declared type. */
Tensor *body_stack(OpCall *call, Body *body, size_t output, int64_t axis, bool reversed);
