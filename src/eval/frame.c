/* Runs instructions, and the subgraphs and functions that they call. */
#include "eval/frame.h"

#include <string.h>

#include "base/child.h"
#include "base/interrupt.h"
#include "ir/fingerprint.h"
#include "ir/inlined.h"
#include "ops/call.h"

#include <math.h>

/* ---- Cells ---- */

static Datum captured(const Frame *frame, ValueId value) {
    for (const Frame *outer = frame->caller; outer; outer = outer->caller) {
        uint64_t slot = map_get(&outer->plan->slot_of_value, value);
        if (slot) return datum_retain(outer->cells[slot].datum);
    }
    return (Datum){0};
}

void frame_open(Frame *frame) {
    const Plan *plan = frame->plan;
    frame->cells = NEW_ARRAY(Cell, plan->slots.count);
    for (size_t index = 1; index < plan->slots.count; index++) {
        const Slot *slot = &plan->slots.items[index];
        Cell *cell = &frame->cells[index];
        cell->remaining = slot->uses;
        if (slot->source == SLOT_CAPTURED) cell->datum = captured(frame, slot->value->id);
        if (slot->source != SLOT_FED) continue;
        const Feed *feed = map_get_pointer(&frame->evaluation->fed, slot->value->id);
        cell->datum = datum_retain(feed->datum);
    }
}

void frame_close(Frame *frame) {
    for (size_t index = 1; index < frame->plan->slots.count; index++) datum_release(frame->cells[index].datum);
    free(frame->cells);
}

bool fail_missing(const Model *model, const Value *value, Error *error) {
    const char *name = name_or_empty(value->name);
    if (!value->is_input) return fail(error, "nothing defines the value \"%s\"; run `check`", name);
    if (value->graph == model->main) return fail(error, "the input \"%s\" was not given", name);
    return fail(error, "\"%s\" is an input of a %s, and has a value only while that runs", name,
                model_graph(model, value->graph)->role == GRAPH_FUNCTION ? "function" : "subgraph");
}

/* A weight is read when it is first needed. */
static bool load(Frame *frame, uint32_t index, Error *error) {
    const Slot *slot = &frame->plan->slots.items[index];
    Cell *cell = &frame->cells[index];
    if (slot->source == SLOT_MISSING) return fail_missing(frame->evaluation->model, slot->value, error);
    bool is_stored = slot->source == SLOT_WEIGHT || (slot->source == SLOT_PARAMETER && slot->value->weight);
    if (cell->datum.kind || !is_stored) return true;
    cell->datum = datum_of_tensor(weight_view(slot->value->weight, error));
    return cell->datum.kind || fail_at(error, "the weight \"%s\"", name_or_empty(slot->value->name));
}

static Datum take_loaded(Frame *frame, uint32_t slot) {
    Cell *cell = &frame->cells[slot];
    if (!slot || --cell->remaining) return datum_retain(cell->datum);
    Datum last = cell->datum;
    cell->datum = (Datum){0};
    return last;
}

bool frame_take(Frame *frame, uint32_t slot, Datum *datum, Error *error) {
    if (!load(frame, slot, error)) return false;
    *datum = take_loaded(frame, slot);
    return true;
}

static void put(Frame *frame, uint32_t slot, Datum datum) {
    Cell *cell = &frame->cells[slot];
    if (cell->remaining && !cell->datum.kind)
        cell->datum = datum;
    else
        datum_release(datum);
}

static void mark_failed(Frame *frame, const Instruction *instruction) {
    const uint32_t *writes = plan_writes(frame->plan, instruction);
    for (size_t port = 0; port < instruction->node->output_count; port++)
        frame->cells[writes[port]].failed = writes[port] && !frame->cells[writes[port]].datum.kind;
}

void frame_skip(Frame *frame, const Instruction *instruction) {
    for (size_t i = 0; i < instruction->read_count; i++)
        datum_release(take_loaded(frame, plan_reads(frame->plan, instruction)[i]));
    mark_failed(frame, instruction);
}

static void release_all(Datum *datums, size_t count) {
    for (size_t i = 0; i < count; i++) {
        datum_release(datums[i]);
        datums[i] = (Datum){0};
    }
}

/* ---- Subgraphs and functions ---- */

static const Plan *plan_of_graph(Evaluation *evaluation, const Graph *graph, Error *error) {
    Plan *plan = map_get_pointer(&evaluation->plans, graph->id);
    if (plan) return plan;
    Ids wanted = {0};
    for (size_t i = 0; i < graph->outputs.count; i++) vec_push(&wanted, graph->outputs.items[i].value);
    if (evaluation->options->runs_unread) graph_unread_results(evaluation->model, graph->id, &wanted);
    plan = NEW(Plan);
    bool ok = plan_compile(plan, evaluation->model, graph->id, &evaluation->fed, wanted.items, wanted.count, error);
    vec_free(&wanted);
    if (ok) {
        map_put_pointer(&evaluation->plans, graph->id, plan);
        return plan;
    }
    plan_free(plan);
    free(plan);
    return NULL;
}

/* A loop may give its body the plain result of the last iteration where the body declares an optional one. */
static Datum as_declared(Datum datum, const Type *declared) {
    if (!declared || declared->kind != TYPE_OPTIONAL || !datum.kind || datum.kind == DATUM_OPTIONAL)
        return datum_retain(datum);
    Datum optional = datum_new_list(DATUM_OPTIONAL, datum.list ? datum.list->dtype : datum.tensor->dtype, 1);
    optional.list->items[0] = datum_retain(datum);
    return optional;
}

static bool run_to_end(Frame *frame, Datum *outputs, size_t output_count, Error *error) {
    const Plan *plan = frame->plan;
    for (size_t i = 0; i < plan->instructions.count; i++)
        if (!frame_execute(frame, &plan->instructions.items[i], NULL, error)) return false;
    for (size_t i = 0; i < output_count; i++) {
        Datum plain;
        bool widened = frame->evaluation->options->widened;
        if (!frame_take(frame, plan->results.items[i], widened ? &plain : &outputs[i], error)) return false;
        if (!widened) continue;
        bool ok = datum_widen(plain, &outputs[i], error);
        datum_release(plain);
        if (!ok) return false;
    }
    return true;
}

/* Loops in loops, and calls in calls, multiply. */
static bool count_inner_nodes(const Frame *frame, Error *error) {
    uint64_t limit = frame->evaluation->options->max_iterations * INNER_NODES_PER_ITERATION;
    frame->evaluation->inner_nodes += frame->plan->instructions.count + 1;
    return !limit || frame->evaluation->inner_nodes <= limit ||
           fail_as(error, ERROR_LIMIT, "has not ended after %llu nodes in loops and calls", (unsigned long long)limit);
}

/* `frame` has its caller and what it inherits. It borrows the inputs; on failure the outputs are absent. */
static bool run_graph(Frame *frame, const Graph *graph, const Datum *inputs, size_t input_count, Datum *outputs,
                      size_t output_count, Error *error) {
    for (size_t i = 0; i < output_count; i++) outputs[i] = (Datum){0};
    if (frame->depth > MAX_NESTING)
        return fail_as(error, ERROR_LIMIT, "subgraphs and calls nest more than %d deep; does a function call itself?",
                       MAX_NESTING);
    frame->plan = plan_of_graph(frame->evaluation, graph, error);
    if (!frame->plan || !keep_going(error) || !count_inner_nodes(frame, error)) return false;
    frame_open(frame);
    for (size_t i = 0; i < input_count; i++) {
        const Port *port = &graph->inputs.items[i];
        put(frame, (uint32_t)map_get(&frame->plan->slot_of_value, port->value), as_declared(inputs[i], port->type));
    }
    bool ok = run_to_end(frame, outputs, output_count, error);
    frame_close(frame);
    if (!ok) release_all(outputs, output_count);
    return ok;
}

/* One node as it runs. It is also the context through which its operator reaches subgraphs. */
typedef struct {
    OpContext context;
    Frame *frame;
    const Instruction *instruction;
    const Attr *attrs;
    size_t attr_count;
    Attr *resolved;
    Datum *inputs, *outputs;
    double arithmetic;
    const char *undefined;
} Running;

static uint64_t identity_of(const Running *running) {
    const EvalOptions *options = running->frame->evaluation->options;
    const Node *node = running->instruction->node;
    return options->random_identity ? options->random_identity(options->context, node) : node->id;
}

static Frame frame_below(const Running *running, uint64_t iteration) {
    Frame frame = *running->frame;
    frame.caller = running->frame;
    frame.depth++;
    if (!node_is(running->instruction->node, "If"))
        frame.occurrence = hash_combine(hash_combine(frame.occurrence, identity_of(running)), iteration);
    return frame;
}

static bool run_subgraph(OpCall *call, GraphId id, const Datum *inputs, Datum *outputs, uint64_t iteration) {
    const Graph *graph = model_graph(call->model, id);
    Frame frame = frame_below((const Running *)call->context, iteration);
    uint64_t limit = frame.evaluation->options->max_iterations;
    if (limit && iteration >= limit && call->schema->name == NAME("Loop"))
        return fail_as(call->error, ERROR_LIMIT, "has not ended after %llu iterations", (unsigned long long)limit);
    return run_graph(&frame, graph, inputs, graph->inputs.count, outputs, graph->outputs.count, call->error);
}

static bool call_function(Running *running, Error *error) {
    const Node *node = running->instruction->node;
    Evaluation *evaluation = running->frame->evaluation;
    if (!running->frame->function && inlined_size(evaluation->model, node, &evaluation->sizes) > MAX_INLINED_NODES)
        return fail_as(error, ERROR_LIMIT,
                       "stands for more than %d nodes, or nests more than %d deep; does a function call itself?",
                       MAX_INLINED_NODES, MAX_NESTING);
    Frame frame = frame_below(running, 0);
    frame.function = model_graph(frame.evaluation->model, running->instruction->callee);
    frame.arguments = running->attrs;
    frame.argument_count = running->attr_count;
    if (node->input_count > frame.function->inputs.count || node->output_count > frame.function->outputs.count)
        return fail(error, "has %u inputs and %u outputs, but the function has only %zu and %zu", node->input_count,
                    node->output_count, frame.function->inputs.count, frame.function->outputs.count);
    return run_graph(&frame, frame.function, running->inputs, node->input_count, running->outputs, node->output_count,
                     error);
}

/* A reference takes the caller's attribute, or else the function's default; with neither it is left out. */
static bool resolve_attributes(Running *running, Error *error) {
    const Frame *frame = running->frame;
    const Node *node = running->instruction->node;
    size_t first = 0;
    while (first < node->attr_count && !node->attrs[first].reference) first++;
    if (first == node->attr_count) return true;
    if (!frame->function)
        return fail_as(error, ERROR_UNSUPPORTED, "the attribute %s has a value only in a call of its function",
                       node->attrs[first].name);
    running->attrs = running->resolved = NEW_ARRAY(Attr, node->attr_count);
    Attrs defaults = {frame->function->parameters.items, frame->function->parameters.count};
    running->attr_count = attrs_resolve((Attrs){node->attrs, node->attr_count},
                                        (Attrs){frame->arguments, frame->argument_count}, defaults, running->resolved);
    return true;
}

/* ---- Instructions ---- */

static bool call_operator(Running *running, bool count_arithmetic, Error *error) {
    const Instruction *instruction = running->instruction;
    const Node *node = instruction->node;
    const Evaluation *evaluation = running->frame->evaluation;
    const EvalOptions *options = evaluation->options;
    if (!instruction->schema) return node_explain_missing(evaluation->model, node, error);

    OpCall *call = call_new(instruction->schema, instruction->opset, node->input_count, node->output_count, error);
    call->model = evaluation->model;
    call->attrs = running->attrs;
    call->attr_count = running->attr_count;
    call->context = &running->context;
    if (call->schema->traits & OP_RANDOM)
        call->random.state =
            hash_combine(hash_combine(hash_mix(options->seed), identity_of(running)), running->frame->occurrence);
    for (size_t port = 0; port < node->output_count; port++) call->out[port].present = node->outputs[port] != 0;
    for (size_t port = 0; port < node->input_count; port++) call_give(call, port, datum_retain(running->inputs[port]));
    /* With no other holder left, the kernel may overwrite them. */
    if (!options->observe || options->observes_no_inputs) release_all(running->inputs, node->input_count);

    bool ok = call_run(call, options->widened ? CALL_WIDENED : 0);
    if (ok && count_arithmetic) running->arithmetic = fmax(call_arithmetic(call), 0); /* 0 if unknown */
    running->undefined = call->undefined;
    for (size_t port = 0; ok && port < node->output_count; port++) running->outputs[port] = call_take(call, port);
    call_free(call);
    return ok;
}

static bool run_node(Running *running, bool count_arithmetic, Error *error) {
    Evaluation *evaluation = running->frame->evaluation;
    const EvalOptions *options = evaluation->options;
    const Node *node = running->instruction->node;
    double start = options->observe ? clock_seconds() : 0;
    bool ok = resolve_attributes(running, error) &&
              (running->instruction->callee ? call_function(running, error)
                                            : call_operator(running, count_arithmetic || options->observe, error));
    if (!ok || !options->observe) return ok;
    EvalStep step = {node,
                     running->inputs,
                     running->outputs,
                     running->frame->depth,
                     running->frame->occurrence,
                     clock_seconds() - start,
                     running->arithmetic,
                     running->undefined};
    evaluation->stopped = !options->observe(options->context, &step, error);
    return !evaluation->stopped;
}

static bool execute_loaded(Frame *frame, const Instruction *instruction, double *arithmetic, Error *error) {
    const Node *node = instruction->node;
    const uint32_t *reads = plan_reads(frame->plan, instruction), *writes = plan_writes(frame->plan, instruction);
    Datum few[8] = {0};
    size_t count = (size_t)node->input_count + node->output_count;
    Datum *ports = count <= COUNT_OF(few) ? few : NEW_ARRAY(Datum, count);
    Running running = {
        {.run_graph = run_subgraph},         frame, instruction, node->attrs, node->attr_count, .inputs = ports,
        .outputs = ports + node->input_count};
    for (size_t port = 0; port < node->input_count; port++) ports[port] = take_loaded(frame, reads[port]);
    bool ok = run_node(&running, arithmetic != NULL, error);
    for (size_t i = node->input_count; i < instruction->read_count; i++) datum_release(take_loaded(frame, reads[i]));
    for (size_t port = 0; port < node->output_count; port++) put(frame, writes[port], running.outputs[port]);
    release_all(ports, node->input_count);
    if (arithmetic) *arithmetic = running.arithmetic;
    if (!ok) mark_failed(frame, instruction);
    if (ports != few) free(ports);
    free(running.resolved);
    return ok;
}

bool frame_execute(Frame *frame, const Instruction *instruction, double *arithmetic, Error *error) {
    Evaluation *evaluation = frame->evaluation;
    progress_update(&evaluation->progress, evaluation->done, evaluation->total);
    bool ok = keep_going(error);
    for (size_t i = 0; ok && i < instruction->read_count; i++)
        ok = load(frame, plan_reads(frame->plan, instruction)[i], error);
    if (!ok)
        frame_skip(frame, instruction);
    else if (execute_loaded(frame, instruction, arithmetic, error))
        return true;
    if (evaluation->stopped || error->kind == ERROR_INTERRUPTED) return false;
    /* Of a deep chain of callers only the ends are named, so that the cause still fits in the message. */
    bool is_named = frame->depth < 3 || strlen(error->message) < sizeof error->message / 2;
    return is_named && fail_at(error, "%s", node_text(evaluation->model, instruction->node).text);
}
