/* If, Loop and SequenceMap. */
#include <string.h>

#include "ops/body.h"
#include "ops/range_rule.h"

static bool expect_one_element(OpCall *call, size_t port) {
    Size count = op_rank(call, port) == RANK_UNKNOWN ? SIZE_UNKNOWN : type_element_count(call->in[port].type);
    return !size_surely_differ(count, 1) ||
           op_fail_input(call, port, "is %s, but must have one element", type_text(call->in[port].type).text);
}

/* ---- If ---- */

static void copy_knowledge(OpOutput *to, const OpOutput *from) {
    to->type = from->type;
    to->followed = from->followed;
    memcpy(to->elements, from->elements, sizeof to->elements);
}

static bool merge_knowledge(OpCall *call, size_t port, const OpOutput *other) {
    OpOutput *out = &call->out[port];
    if (!type_either(&out->type, &other->type, &out->type))
        return op_fail(call, "output %zu is %s in then_branch, but %s in else_branch", port, type_text(&out->type).text,
                       type_text(&other->type).text);
    out->followed = out->followed && other->followed && type_is_concrete(&out->type);
    for (int64_t i = 0; out->followed && i < type_element_count(&out->type); i++)
        if (!size_surely_equal(out->elements[i], other->elements[i])) out->elements[i] = SIZE_UNKNOWN;
    return true;
}

/* A branch that is not taken is still inferred, for what lies inside it, but it need not suit the shapes. */
static bool infer_branch(OpCall *call, Body *body) {
    bool is_then = strcmp(body->name, "then_branch") == 0;
    double condition;
    bool decided = op_scalar(call, 0, &condition), inferred = body_infer(call, body);
    if (decided && (condition != 0) != is_then) return true;
    for (size_t port = 0; inferred && port < call->output_count; port++) {
        if (decided || is_then)
            copy_knowledge(&call->out[port], &body->out[port]);
        else if (!merge_knowledge(call, port, &body->out[port]))
            return false;
    }
    return inferred;
}

static bool if_shape(OpCall *call) {
    if (!expect_one_element(call, 0) || !body_check(call, "then_branch", 0, call->output_count) ||
        !body_check(call, "else_branch", 0, call->output_count))
        return false;
    return call->evaluating ||
           (with_body(call, "then_branch", infer_branch) && with_body(call, "else_branch", infer_branch));
}

static bool run_branch(OpCall *call, Body *body) {
    if (!body_run(call, body, 0)) return false;
    for (size_t port = 0; port < call->output_count; port++) call->out[port].datum = datum_retain(body->outputs[port]);
    return true;
}

static bool if_kernel(OpCall *call) {
    return with_body(call, tensor_int(op_in(call, 0), 0) ? "then_branch" : "else_branch", run_branch);
}

/* ---- Loop: its body takes the iteration, the condition and the carried values, and gives the condition, the carried
 * values and the values to stack ---- */

static size_t carried_count(const OpCall *call) {
    return MAX(call->input_count, 2) - 2;
}

/* The iteration and the condition are scalars, or vectors of one element where the body declares them so. */
static int counter_rank(const Body *body, size_t input) {
    const Type *declared = body->graph->inputs.items[input].type;
    return declared && declared->rank == 1;
}

static Size trip_count(OpCall *call, const Body *body) {
    double condition = 1;
    if (op_has(call, 1) && !op_scalar(call, 1, &condition)) return SIZE_UNKNOWN;
    if (condition == 0) return 0;
    OpInts limit = op_ints(call, 0, NULL);
    bool never_breaks =
        body->out[0].followed && type_element_count(&body->out[0].type) == 1 && body->out[0].elements[0] == 1;
    return never_breaks && limit.count == 1 ? size_max(limit.items[0], 0) : SIZE_UNKNOWN;
}

static bool infer_loop(OpCall *call, Body *body) {
    static const Size one[] = {1};
    size_t carried = carried_count(call);
    body->types[0] = type_tensor(DT_INT64, counter_rank(body, 0), one);
    body->types[1] = type_tensor(DT_BOOL, counter_rank(body, 1), one);
    body->in[1].elements = one;
    for (size_t i = 2; i < 2 + carried; i++) body->types[i] = *call->in[i].type;
    if (!body_infer_carried(call, body, 2, 1, carried)) return false;
    const Type *condition = &body->out[0].type;
    if (condition->kind && (condition->kind != TYPE_TENSOR || (condition->dtype && condition->dtype != DT_BOOL)))
        return op_fail(call, "output 0 of its body is the condition and must be bool, but is %s",
                       type_text(condition).text);

    Size trips = trip_count(call, body);
    for (size_t port = 0; port < call->output_count; port++) {
        Type *type = &call->out[port].type;
        const Type *last = &body->out[port + 1].type;
        *type = port < carried ? body->types[port + 2] : *last;
        if (port < carried && type->kind == TYPE_OPTIONAL && last->kind != TYPE_OPTIONAL) *type = *type_item(type);
        if (port >= carried && type->rank != RANK_UNKNOWN && !type_add_axis(type, 0, trips, call->error)) return false;
    }
    return true;
}

static bool loop_shape(OpCall *call) {
    size_t carried = carried_count(call);
    if (call->output_count < carried)
        return op_fail(call, "carries %zu values, but has only %zu outputs", carried, call->output_count);
    return expect_one_element(call, 0) && expect_one_element(call, 1) &&
           body_check(call, "body", carried + 2, call->output_count + 1) &&
           (call->evaluating || with_body(call, "body", infer_loop));
}

static bool set_counter(OpCall *call, Body *body, size_t input, DType dtype, int64_t number) {
    body_set(body, input, datum_of_tensor(tensor_of_ints(dtype, counter_rank(body, input), &number, 1, call->error)));
    return body->inputs[input].tensor != NULL;
}

/* The body's condition ends the loop even where the node has none of its own, as in onnxruntime. */
static bool iterate(OpCall *call, Body *body) {
    int64_t limit = op_has(call, 0) ? tensor_int(op_in(call, 0), 0) : INT64_MAX;
    bool going = !op_has(call, 1) || tensor_int(op_in(call, 1), 0);
    for (int64_t i = 0; going && i < limit; i++) {
        if (!set_counter(call, body, 0, DT_INT64, i) || !body_run(call, body, (uint64_t)i)) return false;
        const Tensor *condition = body->outputs[0].tensor;
        if (!condition || condition->dtype != DT_BOOL || condition->count != 1)
            return op_fail(call, "output 0 of its body is the condition, and must be one bool");
        going = tensor_int(condition, 0);
        body_carry(body, 2, 1, carried_count(call));
    }
    return true;
}

static bool run_loop(OpCall *call, Body *body) {
    size_t carried = carried_count(call);
    for (size_t i = 2; i < 2 + carried; i++) body_set(body, i, datum_retain(call->in[i].datum));
    if (!set_counter(call, body, 1, DT_BOOL, 1) || !iterate(call, body)) return false;
    for (size_t port = 0; port < call->output_count; port++) {
        Datum *result = &call->out[port].datum;
        *result = port < carried ? datum_retain(body->inputs[port + 2])
                                 : datum_of_tensor(body_stack(call, body, port + 1, 0, false));
        if (!result->kind) return false;
    }
    return true;
}

static bool loop_kernel(OpCall *call) {
    return with_body(call, "body", run_loop);
}

/* ---- SequenceMap ---- */

/* A size that the data decides may be another for each item. */
static Type for_any_item(Type type) {
    for (int axis = 0; axis < type.rank; axis++)
        if (!size_is_named(type.dims[axis])) type.dims[axis] = SIZE_UNKNOWN;
    return type;
}

static bool infer_map(OpCall *call, Body *body) {
    for (size_t port = 0; port < call->input_count; port++) {
        const Type *type = call->in[port].type;
        body->types[port] = type->kind == TYPE_SEQUENCE ? *type_item(type) : *type;
    }
    if (!body_infer(call, body)) return false;
    for (size_t port = 0; port < call->output_count; port++) {
        Type item = for_any_item(body->out[port].type);
        call->out[port].type = type_holding(TYPE_SEQUENCE, DT_UNDEFINED, &item);
    }
    return true;
}

static bool map_shape(OpCall *call) {
    return body_check(call, "body", call->input_count, call->output_count) &&
           (call->evaluating || with_body(call, "body", infer_map));
}

static bool map_item(OpCall *call, Body *body, size_t index) {
    for (size_t port = 0; port < call->input_count; port++) {
        Datum input = call->in[port].datum;
        body_set(body, port, datum_retain(input.list ? input.list->items[index] : input));
    }
    if (!body_run(call, body, index)) return false;
    for (size_t port = 0; port < call->output_count; port++) {
        DatumList *list = call->out[port].datum.list;
        const Tensor *item = body->outputs[port].tensor;
        if (!item) return op_fail(call, "output %zu of its body must be a tensor", port);
        list->items[index] = datum_retain(body->outputs[port]);
        list->dtype = item->stands_for ? item->stands_for : item->dtype;
    }
    return true;
}

static bool run_map(OpCall *call, Body *body) {
    size_t length = call->in[0].datum.list->count;
    for (size_t port = 1; port < call->input_count; port++) {
        const DatumList *list = call->in[port].datum.list;
        if (list && list->count != length)
            return op_fail_input(call, port, "has %zu items, but input 0 has %zu", list->count, length);
    }
    for (size_t port = 0; port < call->output_count; port++) {
        const Type *declared = body->graph->outputs.items[port].type;
        call->out[port].datum = datum_new_list(DATUM_SEQUENCE, declared ? declared->dtype : DT_UNDEFINED, length);
    }
    for (size_t index = 0; index < length; index++)
        if (!map_item(call, body, index)) return false;
    return true;
}

static bool map_kernel(OpCall *call) {
    return with_body(call, "body", run_map);
}

/* ---- Ranges ---- */

static Range *new_ranges(RangeCall *rule, size_t count) {
    return op_scratch(rule->call, count, sizeof(Range));
}

static void range_if(RangeCall *rule) {
    size_t count = rule->call->output_count;
    Range condition = range_in(rule, 0), *taken = new_ranges(rule, count), *other = new_ranges(rule, count);
    if (!taken || !other) return;
    rule->graph_ranges(rule, body_graph(rule->call, "then_branch")->id, NULL, taken);
    rule->graph_ranges(rule, body_graph(rule->call, "else_branch")->id, NULL, other);
    for (size_t port = 0; port < count; port++)
        range_out_kept(
            rule, port,
            range_union(condition.high ? taken[port] : range_nothing(), condition.low ? range_nothing() : other[port]));
}

static void range_loop(RangeCall *rule) {
    OpCall *call = rule->call;
    size_t carried = carried_count(call);
    Range *inputs = new_ranges(rule, carried + 2), *outputs = new_ranges(rule, call->output_count + 1);
    if (!inputs || !outputs) return;
    /* No run lasts for more iterations than an axis can have elements. */
    double most = fmin(range_of_count(rule, SIZE_UNKNOWN).high, op_has(call, 0) ? range_in(rule, 0).high : INFINITY);
    inputs[0] = range_whole(0, fmax(most - 1, 0));
    inputs[1] = range_whole(0, 1);
    for (size_t port = 2; port < carried + 2; port++) inputs[port] = range_in(rule, port);
    body_range_carried(rule, inputs, outputs, 2, 1, carried);
    for (size_t port = 0; port < call->output_count; port++)
        range_out_kept(rule, port,
                       port < carried ? range_union(range_in(rule, port + 2), outputs[port + 1]) : outputs[port + 1]);
}

static void range_sequence_map(RangeCall *rule) {
    OpCall *call = rule->call;
    Range *inputs = new_ranges(rule, call->input_count), *outputs = new_ranges(rule, call->output_count);
    if (!inputs || !outputs) return;
    for (size_t port = 0; port < call->input_count; port++) inputs[port] = range_in(rule, port);
    rule->graph_ranges(rule, body_graph(call, "body")->id, inputs, outputs);
    for (size_t port = 0; port < call->output_count; port++) range_out_kept(rule, port, outputs[port]);
}

static const OpDef ops[] = {
    {.name = "If",
     .summary = "Runs one of two subgraphs, as the condition says.",
     .signature = "versions 1 11 13 16 19 21 23 24 25; in cond:B; out outputs+~:V; attr else_branch:graph, "
                  "then_branch:graph; V = basic, seq(basic)@13, bfloat16@16, optional(basic)@16, "
                  "optional(bfloat16)@16, optional(seq(basic))@16, optional(seq(bfloat16))@16, seq(bfloat16)@16, "
                  "float8s@19, optional(float8s)@19, seq(float8s)@19, int4@21, uint4@21, optional(int4)@21, "
                  "optional(uint4)@21, seq(int4)@21, seq(uint4)@21, float4e2m1@23, optional(float4e2m1)@23, "
                  "seq(float4e2m1)@23, float8e8m0@24, optional(float8e8m0)@24, seq(float8e8m0)@24, int2@25, "
                  "uint2@25, optional(int2)@25, optional(uint2)@25, seq(int2)@25, seq(uint2)@25; B = bool;"
                  "role cond:condition;",
     .op_class = CLASS_CONTROL,
     .kernel_flags = OP_MAKES_OUTPUTS,
     .shape = if_shape,
     .kernel = if_kernel,
     .range = range_if},
    {.name = "Loop",
     .summary = "Runs a subgraph up to M times or while a condition holds, carrying some values and stacking others.",
     .signature = "versions 1 11 13 16 19 21 23 24 25; in M?:I, cond?:B, v_initial+~:V@1-10, v_initial*~:V@11; out "
                  "v_final_and_scan_outputs+~:V; attr body:graph; V = basic, seq(basic)@13, bfloat16@16, "
                  "optional(basic)@16, optional(bfloat16)@16, optional(seq(basic))@16, optional(seq(bfloat16))@16, "
                  "seq(bfloat16)@16, float8s@19, optional(float8s)@19, seq(float8s)@19, int4@21, uint4@21, "
                  "optional(int4)@21, optional(uint4)@21, seq(int4)@21, seq(uint4)@21, float4e2m1@23, "
                  "optional(float4e2m1)@23, seq(float4e2m1)@23, float8e8m0@24, optional(float8e8m0)@24, "
                  "seq(float8e8m0)@24, int2@25, uint2@25, optional(int2)@25, optional(uint2)@25, seq(int2)@25, "
                  "seq(uint2)@25; I = int64; B = bool;"
                  "role M:count, cond:condition;",
     .op_class = CLASS_CONTROL,
     .kernel_flags = OP_MAKES_OUTPUTS,
     .shape = loop_shape,
     .kernel = loop_kernel,
     .range = range_loop},
    {.name = "SequenceMap",
     .summary = "Runs a subgraph on each item of one or more sequences.",
     .signature = "versions 17; in input_sequence:S, additional_inputs*~:V; out out_sequence+~:S; attr body:graph; "
                  "S = seq(basic); V = basic, seq(basic);",
     .op_class = CLASS_CONTROL,
     .kernel_flags = OP_MAKES_OUTPUTS,
     .shape = map_shape,
     .kernel = map_kernel,
     .range = range_sequence_map},
};

OP_FAMILY(control, "", ops);
