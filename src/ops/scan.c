/* Scan. In opset 8 every input and output has a batch in front, and each member of the batch is scanned on its own. */
#include <inttypes.h>

#include "ops/body.h"
#include "ops/range_rule.h"

typedef struct {
    bool batched;
    size_t first; /* the port of the body's first input */
    size_t states, scanned;
    OpInts input_axes, input_directions, output_axes, output_directions;
    Size batch, length;
} Scan;

static int64_t item_or_zero(OpInts list, size_t index) {
    return list.count > 0 ? list.items[index] : 0;
}

static bool read_list(OpCall *call, const char *name, size_t count, OpInts *list) {
    *list = op_ints(call, SIZE_MAX, name);
    return !list->count || (size_t)list->count == count ||
           op_fail(call, "the attribute %s has %" PRId64 " items, but must have %zu", name, list->count, count);
}

static bool read_attributes(OpCall *call, Scan *scan) {
    scan->batched = call->opset < 9;
    scan->first = scan->batched;
    size_t inputs = call->input_count - scan->first;
    int64_t scanned = op_int(call, "num_scan_inputs", 0);
    if (scanned < 1 || (uint64_t)scanned > inputs)
        return op_fail(call, "the attribute num_scan_inputs is %" PRId64 ", but must lie in 1 to %zu", scanned, inputs);
    scan->scanned = (size_t)scanned;
    scan->states = inputs - scan->scanned;
    if (call->output_count < scan->states)
        return op_fail(call, "carries %zu states, but has only %zu outputs", scan->states, call->output_count);
    size_t stacked = call->output_count - scan->states;
    return read_list(call, scan->batched ? "directions" : "scan_input_directions", scan->scanned,
                     &scan->input_directions) &&
           read_list(call, "scan_input_axes", scan->scanned, &scan->input_axes) &&
           read_list(call, "scan_output_axes", stacked, &scan->output_axes) &&
           read_list(call, "scan_output_directions", stacked, &scan->output_directions) &&
           body_check(call, "body", inputs, call->output_count);
}

/* The axis along which the body's input `index` is scanned, in a tensor of this rank without a batch. */
static int scanned_axis(const Scan *scan, size_t index, int rank) {
    int64_t axis = item_or_zero(scan->input_axes, index - scan->states);
    return (int)(axis < 0 ? axis + rank : axis);
}

static bool agree_on(OpCall *call, size_t port, int axis, Size *size) {
    if (!op_expect_dim(call, port, axis, *size)) return false;
    if (*size == SIZE_UNKNOWN) *size = op_dim(call, port, axis);
    return true;
}

static bool read_sizes(OpCall *call, Scan *scan) {
    scan->batch = scan->length = SIZE_UNKNOWN;
    for (size_t i = 0; i < scan->states + scan->scanned; i++) {
        size_t port = scan->first + i;
        int rank = op_rank(call, port), axis;
        bool is_scanned = i >= scan->states;
        if (rank == RANK_UNKNOWN) continue;
        if (!op_expect_rank(call, port, scan->batched + is_scanned, MAX_RANK)) return false;
        if (scan->batched && !agree_on(call, port, 0, &scan->batch)) return false;
        if (is_scanned && (!op_axis(call, item_or_zero(scan->input_axes, i - scan->states), rank, &axis) ||
                           !agree_on(call, port, axis + scan->batched, &scan->length)))
            return false;
    }
    return !scan->batched || (op_expect_rank(call, 0, 1, 1) && op_expect_dim(call, 0, 0, scan->batch));
}

static bool infer_output(OpCall *call, const Body *body, size_t port) {
    const Scan *scan = call->params;
    Type *type = &call->out[port].type;
    *type = port < scan->states ? body->types[port] : body->out[port].type;
    if (type->rank == RANK_UNKNOWN) return true;
    int axis;
    if (port >= scan->states &&
        (!op_axis(call, item_or_zero(scan->output_axes, port - scan->states), type->rank + 1, &axis) ||
         !type_add_axis(type, axis, scan->length, call->error)))
        return false;
    return !scan->batched || type_add_axis(type, 0, scan->batch, call->error);
}

static bool infer_scan(OpCall *call, Body *body) {
    const Scan *scan = call->params;
    for (size_t i = 0; i < body->input_count; i++) {
        Type *type = &body->types[i];
        *type = *call->in[scan->first + i].type;
        if (op_rank(call, scan->first + i) == RANK_UNKNOWN) continue;
        if (scan->batched) *type = type_without_axis(type, 0);
        if (i >= scan->states) *type = type_without_axis(type, scanned_axis(scan, i, type->rank));
    }
    bool ok = body_infer_carried(call, body, 0, 0, scan->states);
    for (size_t port = 0; ok && port < call->output_count; port++) ok = infer_output(call, body, port);
    return ok;
}

static bool scan_shape(OpCall *call) {
    return read_attributes(call, call->params) && read_sizes(call, call->params) &&
           (call->evaluating || with_body(call, "body", infer_scan));
}

/* ---- Evaluation ---- */

/* Scans the first `length` slices of the tensors. The states end in the body's inputs, and the rest in its lists. */
static bool scan_slices(OpCall *call, Body *body, const Tensor *const *tensors, int64_t length,
                        uint64_t first_iteration) {
    const Scan *scan = call->params;
    for (size_t i = 0; i < scan->states; i++) body_set(body, i, datum_of_tensor(tensor_retain(tensors[i])));
    for (int64_t step = 0; step < length; step++) {
        for (size_t i = scan->states; i < body->input_count; i++) {
            int64_t at = item_or_zero(scan->input_directions, i - scan->states) ? length - 1 - step : step;
            body_set(body, i,
                     datum_of_tensor(
                         tensor_piece(tensors[i], scanned_axis(scan, i, tensors[i]->rank), at, 1, true, call->error)));
            if (!body->inputs[i].tensor) return false;
        }
        if (!body_run(call, body, first_iteration + (uint64_t)step)) return false;
        body_carry(body, 0, 0, scan->states);
    }
    return true;
}

static Datum scan_result(OpCall *call, Body *body, size_t port) {
    const Scan *scan = call->params;
    if (port < scan->states) return datum_retain(body->inputs[port]);
    size_t index = port - scan->states;
    return datum_of_tensor(body_stack(call, body, port, item_or_zero(scan->output_axes, index),
                                      item_or_zero(scan->output_directions, index)));
}

/* A member that is shorter than the longest has zeros for its remaining results. */
static bool pad_results(OpCall *call, Body *body) {
    const Scan *scan = call->params;
    for (size_t port = scan->states; port < call->output_count; port++) {
        Datums *list = &body->gathered[port];
        const Tensor *first = list->count ? list->items[0].tensor : NULL;
        while (first && (int64_t)list->count < scan->length) {
            vec_push(list, datum_of_tensor(tensor_zeros(first->dtype, first->rank, first->dims, call->error)));
            if (!vec_last(list).tensor) return false;
        }
    }
    return true;
}

/* `results` has a row of `batch` datums for each output, which the call keeps. */
static bool scan_member(OpCall *call, Body *body, const Tensor **tensors, int64_t member, Datum *results) {
    const Scan *scan = call->params;
    int64_t length = op_has(call, 0) ? tensor_int(op_in(call, 0), (size_t)member) : scan->length;
    if (op_has(call, 0) && (length < 1 || length > scan->length))
        return op_fail_input(call, 0, "holds %" PRId64 ", but lengths must lie in 1 to %" PRId64, length, scan->length);
    for (size_t i = 0; i < body->input_count; i++) {
        tensors[i] = op_keep(call, tensor_piece(op_in(call, i + 1), 0, member, 1, true, call->error));
        if (!tensors[i]) return false;
    }
    if (!scan_slices(call, body, tensors, length, (uint64_t)(member * scan->length)) || !pad_results(call, body))
        return false;
    for (size_t port = 0; port < call->output_count; port++) {
        Datum result = scan_result(call, body, port);
        if (result.list) {
            datum_release(result);
            return op_fail(call, "output %zu of its body must be a tensor", port);
        }
        results[(int64_t)port * scan->batch + member] = result;
        if (!op_keep(call, result.tensor)) return false;
    }
    return true;
}

static bool run_batched(OpCall *call, Body *body, const Tensor **tensors) {
    const Scan *scan = call->params;
    size_t batch = (size_t)scan->batch;
    if (!batch) return op_fail_input(call, 1, "has an empty batch");
    Datum *results = op_scratch(call, batch, call->output_count * sizeof *results);
    bool ok = results != NULL;
    for (int64_t member = 0; ok && member < scan->batch; member++)
        ok = scan_member(call, body, tensors, member, results);
    for (size_t port = 0; ok && port < call->output_count; port++) {
        call->out[port].datum = datum_of_tensor(tensors_join(results + port * batch, batch, 0, true, call->error));
        ok = op_out(call, port) != NULL;
    }
    return ok;
}

static bool run_scan(OpCall *call, Body *body) {
    const Scan *scan = call->params;
    const Tensor **tensors = (const Tensor **)op_scratch(call, body->input_count, sizeof(Tensor *));
    if (!tensors) return false;
    if (scan->batched) return run_batched(call, body, tensors);
    for (size_t i = 0; i < body->input_count; i++) tensors[i] = op_in(call, i);
    bool ok = scan_slices(call, body, tensors, scan->length, 0);
    for (size_t port = 0; ok && port < call->output_count; port++) {
        call->out[port].datum = scan_result(call, body, port);
        ok = call->out[port].datum.kind != DATUM_ABSENT;
    }
    return ok;
}

static bool scan_kernel(OpCall *call) {
    return with_body(call, "body", run_scan);
}

/* ---- Ranges ---- */

static void range_scan(RangeCall *rule) {
    OpCall *call = rule->call;
    const Scan *scan = call->params;
    Range *inputs = op_scratch(call, call->input_count, sizeof *inputs),
          *outputs = op_scratch(call, call->output_count, sizeof *outputs);
    if (!inputs || !outputs) return;
    for (size_t port = scan->first; port < call->input_count; port++) inputs[port - scan->first] = range_in(rule, port);
    body_range_carried(rule, inputs, outputs, 0, 0, scan->states);
    /* In a batch, ONNX leaves open what follows a shorter sequence. */
    size_t known = scan->batched ? scan->states : call->output_count;
    for (size_t port = 0; port < known; port++)
        range_out_kept(rule, port,
                       port < scan->states ? range_union(range_in(rule, scan->first + port), outputs[port])
                                           : outputs[port]);
}

static const OpDef ops[] = {
    {.name = "Scan",
     .summary = "Runs a subgraph on each slice of some inputs, carrying states and stacking its other results.",
     .signature = "versions 8 9 11 16 19 21 23 24 25; in sequence_lens?:I@8-8, initial_state_and_scan_inputs+~:V@9, "
                  "initial_state_and_scan_inputs+~:V@8-8; out final_state_and_scan_outputs+~:V; attr body:graph, "
                  "directions?:ints@8-8, num_scan_inputs:int, scan_input_axes?:ints@9, "
                  "scan_input_directions?:ints@9, scan_output_axes?:ints@9, scan_output_directions?:ints@9; I = "
                  "int64; V = basic, bfloat16@16, float8s@19, int4@21, uint4@21, float4e2m1@23, float8e8m0@24, "
                  "int2@25, uint2@25;"
                  "role sequence_lens:count;",
     .op_class = CLASS_CONTROL,
     .kernel_flags = OP_MAKES_OUTPUTS,
     .shape = scan_shape,
     .kernel = scan_kernel,
     .params_size = sizeof(Scan),
     .range = range_scan},
};

OP_FAMILY(scan, "", ops);
