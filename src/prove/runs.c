/* That the second model's new nodes do not fail. Equal terms say nothing of it: a Reshape to pairs and back keeps every
 * element, and refuses an odd length. */
#include "prove/engine.h"

static bool holds(Prover *prover, NeedKind kind, Size a, Size b) {
    return assumptions_give(prover, (Need){kind, a, b});
}

/* ---- Indices ---- */

static IndexBounds constant_bounds(const Tensor *tensor, Size coordinate) {
    size_t step = coordinate < 0 ? 1 : (size_t)tensor->dims[tensor->rank - 1], size = dtype_size(tensor->dtype);
    Size least = 0, most = -1;
    for (size_t i = (size_t)MAX(coordinate, 0); i < tensor->count; i += step) {
        int64_t index = 0;
        dtype_load_ints(tensor->dtype, (const char *)tensor->data + i * size, &index, 1);
        least = MIN(least, index);
        most = MAX(most, index);
    }
    return (IndexBounds){size_is_const(least) && size_is_const(most), true, least, most};
}

static IndexBounds find_bounds(Prover *prover, Operand indices, Size coordinate) {
    const Tensor *constant = operand_constant(prover, indices);
    return constant ? constant_bounds(constant, coordinate) : elements_bounds(prover, indices, coordinate);
}

static bool has_elements(Prover *prover, Operand operand) {
    return holds(prover, NEED_NONZERO, type_element_count(operand_fact(prover, operand).type), 0);
}

/* The indices that the first model uses say how long the axis is at least. */
static void assume_index_bounds(Prover *prover) {
    for (size_t i = 0; i < prover->assumptions.indices.count; i++) {
        IndexUse use = prover->assumptions.indices.items[i];
        if (use.bounded || !has_elements(prover, use.indices)) continue;
        prover->assumptions.indices.items[i].bounded = true;
        IndexBounds bounds = find_bounds(prover, use.indices, use.coordinate);
        if (!bounds.known || !bounds.reached) continue;
        assume(prover, (Need){NEED_AT_MOST, size_add(bounds.most, 1), use.length});
        assume(prover, (Need){NEED_AT_MOST, size_sub(0, bounds.least), use.length});
    }
}

static bool lie_on_axis(Prover *prover, IndexBounds bounds, Size length) {
    return bounds.known && holds(prover, NEED_AT_MOST, size_add(bounds.most, 1), length) &&
           holds(prover, NEED_AT_MOST, size_sub(0, bounds.least), length);
}

static bool indices_fit(Prover *prover, Operand indices, Need need) {
    IndexBounds bounds = find_bounds(prover, indices, need.b);
    if (lie_on_axis(prover, bounds, need.a)) return true;
    for (size_t i = prover->assumptions.indices.count; i-- > 0;) {
        IndexUse use = prover->assumptions.indices.items[i];
        if (use.coordinate == need.b && holds(prover, NEED_AT_MOST, use.length, need.a) &&
            operands_equal(prover, indices, use.indices))
            return true;
    }
    if (bounds.known) assume_index_bounds(prover);
    return lie_on_axis(prover, bounds, need.a);
}

/* ---- Nodes ---- */

/* A division of integers by 0 stops a run. */
static bool avoids_pole(Prover *prover, const Operation *operation) {
    const OpCall *call = operation->call;
    bool divides = operation->traits & (OP_HAS_POLE | OP_STEPS) && !(operation->traits & OP_COMPARES);
    if (!divides || call->input_count != 2 || !dtype_is_integer(call->out[0].type.dtype)) return true;
    const Size *sizes = operand_sizes(prover, operand_of(prover, operation->scope, operation->node->inputs[1]));
    for (int64_t i = sizes ? followed_count(call->in[1].type) : 0; i-- > 0;)
        if (!holds(prover, NEED_AT_MOST, 1, sizes[i])) return false;
    return sizes != NULL;
}

static bool needs_hold(Prover *prover, const Operation *operation) {
    for (size_t i = 0; i < operation->needs.count; i++) {
        Need need = operation->needs.items[i];
        Operand indices = operand_of(prover, operation->scope, node_input(operation->node, need.port));
        if (!(need.kind == NEED_INDICES ? indices_fit(prover, indices, need) : assumptions_give(prover, need)))
            return false;
    }
    return avoids_pole(prover, operation);
}

/* Inference has followed each element through it, from inputs whose shapes are numbers. */
static bool is_size_arithmetic(Prover *prover, Operand operand, const OpCall *call) {
    for (size_t port = 0; port < call->input_count; port++)
        if (op_has(call, port) && !type_is_concrete(call->in[port].type)) return false;
    return operand_sizes(prover, operand) != NULL;
}

static bool has_unread_nodes(const Model *model, GraphId graph) {
    Ids unread = {0};
    graph_unread_results(model, graph, &unread);
    bool any = unread.count > 0;
    vec_free(&unread);
    return any;
}

static bool call_runs(Prover *prover, const Operation *operation) {
    if (has_unread_nodes(operation->model, node_callee(operation->model, operation->node))) return false;
    for (size_t port = 0; port < operation->node->output_count; port++) {
        Operand output = operand_in(operation->scope, operation->node->outputs[port]);
        Operand inside = output ? operand_inside_call(prover, output) : 0;
        if (output && (!inside || !operand_runs(prover, inside))) return false;
    }
    return true;
}

static bool node_runs(Prover *prover, Operand operand) {
    const Operation *operation = operand_operation(prover, operand);
    for (size_t port = 0; port < operation->node->input_count; port++) {
        Operand input = operand_of(prover, operation->scope, operation->node->inputs[port]);
        if (input && !operand_runs(prover, input)) return false;
    }
    if (node_callee(operation->model, operation->node)) return call_runs(prover, operation);
    if (!operation->call) return false;
    if (operation->has_terms && needs_hold(prover, operation)) return true;
    if (operation->traits & OP_SHAPE_ONLY && operand_sizes(prover, operand)) return true;
    if (!operation->has_terms && is_size_arithmetic(prover, operand, operation->call)) return true;
    return operand_constant(prover, operand) != NULL && !operation->has_terms;
}

bool operand_runs(Prover *prover, Operand operand) {
    if (operand_side(operand) == SIDE_BEFORE || map_has(&prover->runs, operand)) return true;
    if (!operand_node(prover, operand) || value_is_constant(operand_model(prover, operand), (ValueId)operand))
        return operand_is_constant(prover, operand);
    bool runs = ++prover->depth < MAX_PROOF_DEPTH && --prover->budget > 0 && node_runs(prover, operand);
    prover->depth--;
    if (runs) map_add(&prover->runs, operand);
    return runs;
}
