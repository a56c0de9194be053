#include "ops/body.h"

#include <float.h>

#include "ops/range_rule.h"

#include <inttypes.h>

#include "base/interrupt.h"

const Graph *body_graph(const OpCall *call, const char *name) {
    return model_graph(call->model, op_attr(call, name)->graphs[0]);
}

bool body_check(OpCall *call, const char *name, size_t input_count, size_t output_count) {
    const Graph *graph = call->model && call->context ? body_graph(call, name) : NULL;
    if (!graph) return fail_as(call->error, ERROR_UNSUPPORTED, "%s can be used only inside a model", call->def->name);
    if (graph->inputs.count != input_count)
        return op_fail(call, "its %s has %zu inputs, but the node calls for %zu", name, graph->inputs.count,
                       input_count);
    if (graph->outputs.count != output_count)
        return op_fail(call, "its %s has %zu outputs, but the node calls for %zu", name, graph->outputs.count,
                       output_count);
    return true;
}

static void empty_list(Datums *list) {
    for (size_t i = 0; i < list->count; i++) datum_release(list->items[i]);
    vec_free(list);
}

static bool work_evaluating(OpCall *call, Body *body, bool (*work)(OpCall *, Body *)) {
    size_t count = body->input_count + body->output_count;
    Datums ports = {NEW_ARRAY(Datum, count + 1), count};
    body->inputs = ports.items;
    body->outputs = ports.items + body->input_count;
    body->gathered = NEW_ARRAY(Datums, body->output_count + 1);
    bool ok = work(call, body);
    for (size_t i = 0; i < body->output_count; i++) empty_list(&body->gathered[i]);
    free(body->gathered);
    empty_list(&ports);
    return ok;
}

static bool work_inferring(OpCall *call, Body *body, bool (*work)(OpCall *, Body *)) {
    body->types = NEW_ARRAY(Type, body->input_count + 1);
    body->in = NEW_ARRAY(OpInput, body->input_count + 1);
    body->out = NEW_ARRAY(OpOutput, body->output_count + 1);
    for (size_t i = 0; i < body->input_count; i++) {
        body->types[i] = type_unknown();
        body->in[i].type = &body->types[i];
    }
    bool ok = work(call, body);
    free(body->types);
    free(body->in);
    free(body->out);
    return ok;
}

bool with_body(OpCall *call, const char *name, bool (*work)(OpCall *call, Body *body)) {
    const Graph *graph = body_graph(call, name);
    Body body = {graph, name, graph->inputs.count, graph->outputs.count};
    return call->evaluating ? work_evaluating(call, &body, work) : work_inferring(call, &body, work);
}

/* ---- Inference ---- */

bool body_infer(OpCall *call, Body *body) {
    for (size_t i = 0; i < body->output_count; i++) body->out[i] = (OpOutput){.present = true, .type = type_unknown()};
    return keep_going(call->error) && call->context->infer_graph(call, body->graph->id, body->in, body->out);
}

/* A loop may start with an optional value and go on with the plain one. */
static bool carried_type(const Type *before, const Type *after, Type *either) {
    Type wrapped = before->kind == TYPE_OPTIONAL && after->kind != TYPE_OPTIONAL
                       ? type_holding(TYPE_OPTIONAL, DT_UNDEFINED, after)
                       : *after;
    return type_either(before, &wrapped, either);
}

bool body_infer_carried(OpCall *call, Body *body, size_t first_input, size_t first_output, size_t count) {
    /* Each round can only forget sizes, so this ends. */
    for (bool changed = true; changed;) {
        if (!body_infer(call, body)) return false;
        changed = false;
        for (size_t i = 0; i < count; i++) {
            Type *before = &body->types[first_input + i], either;
            const Type *after = &body->out[first_output + i].type;
            if (!carried_type(before, after, &either))
                return op_fail(call, "carried value %zu goes into the body as %s, but comes out as %s", i,
                               type_text(before).text, type_text(after).text);
            changed = changed || type_intern(before) != type_intern(&either);
            *before = either;
        }
    }
    return true;
}

/* ---- Evaluation ---- */

/* A bound that moved jumps to the next of 0, 1, -1 and no bound, so that a few rounds settle it. */
static Range widened(Range before, Range after) {
    Range all = range_union(before, after);
    if (!range_has_numbers(before)) return all;
    if (all.low < before.low) all.low = all.low >= 0 ? 0 : all.low >= -1 ? -1 : -DBL_MAX;
    if (all.high > before.high) all.high = all.high <= 0 ? 0 : all.high <= 1 ? 1 : DBL_MAX;
    all.ends_only &= all.low == before.low && all.high == before.high;
    return all;
}

void body_range_carried(RangeCall *rule, Range *inputs, Range *outputs, size_t first_input, size_t first_output,
                        size_t count) {
    enum { EXACT_ROUNDS = 2, MAX_ROUNDS = 10 };
    GraphId graph = body_graph(rule->call, "body")->id;
    for (int round = 0;; round++) {
        for (size_t i = 0; round == MAX_ROUNDS && i < count; i++)
            inputs[first_input + i] = range_of_dtype(DT_UNDEFINED);
        rule->graph_ranges(rule, graph, inputs, outputs);
        bool settled = true;
        for (size_t i = 0; i < count; i++) {
            Range *carried = &inputs[first_input + i], next = outputs[first_output + i];
            settled &= range_covers(*carried, next);
            *carried = round < EXACT_ROUNDS ? range_union(*carried, next) : widened(*carried, next);
        }
        if (settled || round == MAX_ROUNDS) return;
    }
}

void body_set(Body *body, size_t input, Datum datum) {
    datum_release(body->inputs[input]);
    body->inputs[input] = datum;
}

bool body_run(OpCall *call, Body *body, uint64_t iteration) {
    /* A run that the limit on iterations refuses sets no output. */
    for (size_t i = 0; i < body->output_count; i++) {
        datum_release(body->outputs[i]);
        body->outputs[i] = (Datum){0};
    }
    if (!call->context->run_graph(call, body->graph->id, body->inputs, body->outputs, iteration)) {
        if (call->error->kind == ERROR_INTERRUPTED) return false;
        return body->input_count ? fail_at(call->error, "iteration %" PRIu64, iteration)
                                 : fail_at(call->error, "%s", body->name);
    }
    for (size_t i = 0; i < body->output_count; i++)
        if (!body->outputs[i].kind) return op_fail(call, "output %zu of its %s is absent", i, body->name);
    return true;
}

void body_carry(Body *body, size_t first_input, size_t first_output, size_t count) {
    for (size_t i = 0; first_output + i < body->output_count; i++) {
        Datum *output = &body->outputs[first_output + i];
        if (i < count)
            body_set(body, first_input + i, *output);
        else
            vec_push(&body->gathered[first_output + i], *output);
        *output = (Datum){0};
    }
}

static Tensor *stack_of_nothing(OpCall *call, const Type *declared, int64_t axis) {
    Type shape = type_tensor(declared && declared->dtype ? declared->dtype : DT_FLOAT, 0, NULL);
    for (; declared && shape.rank < declared->rank; shape.rank++)
        shape.dims[shape.rank] = size_is_const(declared->dims[shape.rank]) ? declared->dims[shape.rank] : 0;
    int at = 0;
    if (shape.rank && !op_axis(call, axis, shape.rank + 1, &at)) return NULL;
    return type_add_axis(&shape, at, 0, call->error) ? tensor_new(shape.dtype, shape.rank, shape.dims, call->error)
                                                     : NULL;
}

Tensor *body_stack(OpCall *call, Body *body, size_t output, int64_t axis, bool reversed) {
    Datums *list = &body->gathered[output];
    if (!list->count) return stack_of_nothing(call, body->graph->outputs.items[output].type, axis);
    for (size_t i = 0; reversed && i < list->count / 2; i++) {
        Datum first = list->items[i];
        list->items[i] = list->items[list->count - 1 - i];
        list->items[list->count - 1 - i] = first;
    }
    Tensor *stack = tensors_join(list->items, list->count, axis, true, call->error);
    if (!stack) fail_at(call->error, "the iterations' results for output %zu of its body", output);
    empty_list(list);
    return stack;
}
