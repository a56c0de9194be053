#include "compare/run.h"

#include "compare/gap.h"
#include "infer/infer.h"

/* What running a node and touching an element cost, in the time of one arithmetic operation in a matrix product. */
enum { NODE_COST = 50000, ELEMENT_COST = 30 };
enum { MAX_ITERATIONS = 20000, LARGE_CONSTANT = 1 << 20 };

void feeds_free(Feeds *feeds) {
    for (size_t i = 0; i < feeds->count; i++) datum_release(feeds->items[i].datum);
    vec_free(feeds);
}

static uint64_t stream_of(void *context, const Node *node) {
    const Task *task = ((Watch *)context)->task;
    uint64_t identity = task->streams ? map_get(task->streams, node->id) : 0;
    return identity ? identity : node->id;
}

void run_watched(Watch *watch, bool widened, bool (*observe)(void *, const EvalStep *, Error *)) {
    const Task *task = watch->task;
    Run *run = &watch->run;
    EvalOptions options = {.seed = task->seed,
                           .widened = widened,
                           .memory = task->memory,
                           .max_iterations = MAX_ITERATIONS,
                           .observe = observe,
                           .random_identity = stream_of,
                           .context = watch,
                           .runs_unread = task->runs_unread};
    run->results = NEW_ARRAY(Datum, task->count + 1);
    run->count = task->count;
    if (eval_values(task->model, task->feeds, task->feed_count, task->wanted, task->count, &options, run->results,
                    &run->failed, &run->error))
        return;
    free(run->results);
    run->results = NULL;
}

static bool makes_steps(const EvalStep *step, const Model *model) {
    const Node *node = step->node;
    const Tensor *in = node->input_count ? step->inputs[0].tensor : NULL;
    const Tensor *out = node->output_count ? step->outputs[0].tensor : NULL;
    if (!in || !out || !dtype_is_float(in->dtype)) return false;
    if (out->dtype != in->dtype) return !(node_traits(model, node) & OP_SHAPE_ONLY);
    return node_has_trait(model, node, OP_STEPS);
}

static bool has_floats(const Datum *data, size_t count) {
    for (size_t i = 0; i < count; i++) {
        DType dtype = data[i].tensor ? data[i].tensor->dtype : data[i].list ? data[i].list->dtype : DT_UNDEFINED;
        if (dtype_is_float(dtype)) return true;
    }
    return false;
}

static bool is_inexact(const EvalStep *step, const Model *model) {
    const Node *node = step->node;
    if (!has_floats(step->inputs, node->input_count) || node_has_subgraphs(node) || node_callee(model, node))
        return false;
    return !node_has_trait(model, node,
                           OP_EXACT | OP_ARITHMETIC | OP_MOVES_ELEMENTS | OP_SHAPE_ONLY | OP_CASTS | OP_STEPS);
}

static bool count_step(void *context, const EvalStep *step, Error *error) {
    Watch *watch = context;
    const Task *task = watch->task;
    Run *run = &watch->run;
    const Node *node = step->node;
    run->cost += step->arithmetic + NODE_COST;
    /* A look-up does not read its whole table. */
    bool looks_up = node->input_count == 2 && node_port_role(task->model, node, 1) == PORT_INDEX;
    for (size_t i = 0; i < node->input_count; i++)
        if (step->inputs[i].tensor && !(i == 0 && looks_up))
            run->cost += ELEMENT_COST * (double)step->inputs[i].tensor->count;
    for (const Datum *output = step->outputs; output < step->outputs + node->output_count; output++) {
        if (!output->tensor) continue;
        run->bytes += (double)tensor_bytes(output->tensor);
        if (dtype_size(output->tensor->dtype) > 1)
            run->coarsest = MAX(run->coarsest, rounding_unit(output->tensor->dtype));
    }
    run->floats =
        run->floats || has_floats(step->inputs, node->input_count) || has_floats(step->outputs, node->output_count);
    run->inexact = run->inexact || is_inexact(step, task->model);
    run->jumps = run->jumps || makes_steps(step, task->model);
    if (task->reached) map_add(task->reached, node->id);
    if (task->observe) task->observe(task->observer, task, step);
    if (task->cost_limit > 0 && run->cost > task->cost_limit)
        return fail_as(error, ERROR_LIMIT, "these inputs make the model run too long");
    return true;
}

Run run_declared(const Task *task) {
    Watch watch = {task};
    run_watched(&watch, false, count_step);
    return watch.run;
}

void run_free(Run *run) {
    for (size_t i = 0; run->results && i < run->count; i++) datum_release(run->results[i]);
    free(run->results);
    run->results = NULL;
}

Datum trace_get(const Trace *trace, ValueId value) {
    uint64_t place = value ? map_get(&trace->places, value) : 0;
    return place ? trace->data.items[place - 1] : (Datum){0};
}

void trace_set(Trace *trace, ValueId value, Datum datum) {
    uint64_t *place = map_slot(&trace->places, value);
    if (!*place) {
        vec_push(&trace->data, (Datum){0});
        *place = trace->data.count;
    }
    datum_release(trace->data.items[*place - 1]);
    trace->data.items[*place - 1] = datum;
}

void trace_free(Trace *trace) {
    for (size_t i = 0; i < trace->data.count; i++) datum_release(trace->data.items[i]);
    vec_free(&trace->data);
    map_free(&trace->places);
}

static bool makes_large_constant(const Model *model, const Node *node, const Map *deferred) {
    if (node->output_count != 1 || node_has_subgraphs(node) || node_traits(model, node) & OP_RANDOM) return false;
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !value_is_constant(model, node->inputs[i]) && !map_has(deferred, node->inputs[i]))
            return false;
    Size count = node->outputs[0] ? type_element_count(infer_type(model, node->outputs[0])) : 0;
    return size_is_const(count) && count > LARGE_CONSTANT;
}

Ids trace_start(Trace *trace, const Task *task) {
    for (size_t i = 0; i < task->feed_count; i++)
        trace_set(trace, task->feeds[i].value, datum_retain(task->feeds[i].datum));
    Cone cone = cone_of(task->model, task->wanted, task->count, stop_at_keys, &trace->places);
    Ids nodes = {0};
    Map deferred = {0};
    for (size_t i = 0; i < cone.nodes.count; i++) {
        const Node *node = model_node(task->model, cone.nodes.items[i]);
        if (makes_large_constant(task->model, node, &deferred))
            map_add(&deferred, node->outputs[0]);
        else
            vec_push(&nodes, node->id);
    }
    map_free(&deferred);
    cone_free(&cone);
    return nodes;
}

void trace_reads(const Trace *trace, const Model *model, const Node *node, Feeds *feeds) {
    Ids reads = {0};
    Map seen = {0};
    node_reads(model, node, &reads);
    for (size_t i = 0; i < reads.count; i++) {
        Datum datum = trace_get(trace, reads.items[i]);
        if (datum.kind && map_add(&seen, reads.items[i])) vec_push(feeds, (Feed){reads.items[i], datum});
    }
    map_free(&seen);
    vec_free(&reads);
}

bool trace_run(Trace *trace, const Task *task, const Node *node, const Feeds *feeds, Error *error) {
    Ids outputs = {0};
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && !map_has(&trace->places, node->outputs[i])) vec_push(&outputs, node->outputs[i]);
    Task step = *task;
    step.feeds = feeds->items, step.feed_count = feeds->count;
    step.wanted = outputs.items, step.count = outputs.count;
    Watch watch = {&step};
    run_watched(&watch, false, NULL);
    bool ran = watch.run.results != NULL;
    for (size_t i = 0; ran && i < outputs.count; i++) trace_set(trace, outputs.items[i], watch.run.results[i]);
    if (!ran) *error = watch.run.error;
    free(watch.run.results);
    vec_free(&outputs);
    return ran;
}

bool trace_step(Trace *trace, const Task *task, const Node *node, Error *error) {
    Feeds feeds = {0};
    trace_reads(trace, task->model, node, &feeds);
    bool ran = trace_run(trace, task, node, &feeds, error);
    vec_free(&feeds);
    return ran;
}

Run trace_finish(const Trace *trace, const Task *task) {
    Feeds feeds = {0};
    for (size_t i = 0; i < trace->places.capacity; i++) {
        ValueId value = (ValueId)trace->places.entries[i].key;
        if (trace_get(trace, value).kind) vec_push(&feeds, (Feed){value, trace_get(trace, value)});
    }
    Task rest = *task;
    rest.feeds = feeds.items, rest.feed_count = feeds.count;
    Watch watch = {&rest};
    run_watched(&watch, false, NULL);
    vec_free(&feeds);
    return watch.run;
}
