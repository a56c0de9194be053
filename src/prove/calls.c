/* The prover looks into a call of a function through a scope of its own, in which the function's inputs stand for the
 * caller's operands and its attributes are resolved. */
#include "prove/engine.h"

enum { FIRST_CALL_SCOPE = 2, MOST_CALLS = 1 << 20 };

static const CallScope *call_of(const Prover *prover, Scope scope) {
    return scope < FIRST_CALL_SCOPE ? NULL : &prover->calls.items[scope / 2 - 1];
}

static Scope scope_of_call(Prover *prover, Scope caller, const Node *node, const Graph *function) {
    uint64_t key = operand_in(caller, node->id);
    int depth = call_of(prover, caller) ? call_of(prover, caller)->depth + 1 : 0;
    if (!map_has(&prover->scopes, key) && depth < MAX_NESTING && prover->calls.count < MOST_CALLS) {
        vec_push(&prover->calls, (CallScope){caller, node, function, depth});
        map_put(&prover->scopes, key, 2 * prover->calls.count + caller % 2);
    }
    return (Scope)map_get(&prover->scopes, key);
}

Operand operand_inside_call(Prover *prover, Operand operand) {
    const Model *model = operand_model(prover, operand);
    const Node *node = operand_node(prover, operand);
    const Graph *function = node ? model_graph(model, node_callee(model, node)) : NULL;
    size_t port = function ? operand_value(prover, operand)->port : 0;
    if (!function || node_has_subgraphs(node) || port >= function->outputs.count) return 0;
    Scope scope = scope_of_call(prover, operand_scope(operand), node, function);
    return scope ? operand_of(prover, scope, function->outputs.items[port].value) : 0;
}

Operand operand_from_caller(const Prover *prover, Operand operand) {
    const CallScope *call = call_of(prover, operand_scope(operand));
    const Value *value = operand_value(prover, operand);
    if (!call || !value->is_input || value->graph != call->function->id) return 0;
    return operand_in(call->caller, node_input(call->node, value->input_place));
}

bool node_has_references(const Node *node) {
    for (size_t i = 0; i < node->attr_count; i++)
        if (node->attrs[i].reference) return true;
    return false;
}

static const Node *resolved_node(Prover *prover, const CallScope *call, const Node *node) {
    Node *copy = arena_alloc(&prover->arena, sizeof *copy);
    *copy = *node;
    copy->attrs = arena_alloc(&prover->arena, node->attr_count * sizeof(Attr));
    Attrs arguments = {call->node->attrs, call->node->attr_count};
    Attrs defaults = {call->function->parameters.items, call->function->parameters.count};
    copy->attr_count =
        (uint32_t)attrs_resolve((Attrs){node->attrs, node->attr_count}, arguments, defaults, copy->attrs);
    return copy;
}

const Node *operand_node(Prover *prover, Operand operand) {
    const Value *value = operand_value(prover, operand);
    const Node *node = value ? model_node(operand_model(prover, operand), value->producer) : NULL;
    const CallScope *call = call_of(prover, operand_scope(operand));
    if (!node || !call || !node_has_references(node)) return node;
    uint64_t key = operand_in(operand_scope(operand), node->id);
    if (!map_has(&prover->resolved, key)) map_put_pointer(&prover->resolved, key, resolved_node(prover, call, node));
    return map_get_pointer(&prover->resolved, key);
}
