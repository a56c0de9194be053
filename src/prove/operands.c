/* What is known of an operand: which value stands for it, its type, its operation, and whether it is a constant. */
#include "eval/eval.h"
#include "infer/follow.h"
#include "infer/infer.h"
#include "prove/engine.h"

/* A constant that would be larger than this, and than what it is made of, is left as terms. */
enum { LARGEST_GROWN_CONSTANT = 1 << 22 };
enum { MANY_OUTPUTS = 64 };

/* ---- Which value stands for it ---- */

static ValueId result_of_taken_arm(const Model *model, const Node *node, size_t port) {
    const Size *condition = node_input(node, 0) ? infer_elements(model, node->inputs[0]) : NULL;
    if (!condition || type_element_count(infer_type(model, node->inputs[0])) != 1 || !size_is_const(*condition))
        return 0;
    const Attr *arm = node_attr(node, *condition ? "then_branch" : "else_branch");
    const Graph *graph = arm && attr_holds_graphs(arm) && arm->count ? model_graph(model, arm->graphs[0]) : NULL;
    return graph && port < graph->outputs.count ? graph->outputs.items[port].value : 0;
}

/* The value that a node merely passes on as this one, or 0. */
static ValueId passed_on(Prover *prover, Operand operand) {
    const Model *model = operand_model(prover, operand);
    const Node *node = operand_node(prover, operand);
    size_t port = operand_value(prover, operand)->port;
    if (!node) return 0;
    if (port == 0 && node_has_trait(model, node, OP_IDENTITY)) return node_input(node, 0);
    return operand_scope(operand) == SIDE_BEFORE && node_is(node, "If") ? result_of_taken_arm(model, node, port) : 0;
}

static Operand next_stand_in(Prover *prover, Operand operand) {
    const Value *value = operand_value(prover, operand);
    Scope scope = operand_scope(operand);
    if (!value) return 0;
    if (scope == SIDE_AFTER && value->id != prover->root &&
        !value_is_constant(operand_model(prover, operand), value->id)) {
        ValueId partner = prover->given.partner(prover->given.context, value->id);
        if (partner) return operand_in(SIDE_BEFORE, partner);
    }
    Operand equal = map_get(&prover->equals, operand);
    if (equal) prover->weakest = MIN(prover->weakest, (Proof)map_get(&prover->proofs, operand));
    if (equal) return equal;
    return value->is_input ? operand_from_caller(prover, operand) : operand_in(scope, passed_on(prover, operand));
}

Operand operand_of(Prover *prover, Scope scope, ValueId value) {
    Operand operand = operand_in(scope, value);
    for (int hops = 0; operand && hops < MAX_PROOF_DEPTH; hops++) {
        Operand next = next_stand_in(prover, operand);
        if (!next) break;
        operand = next;
    }
    return operand;
}

/* ---- Types and operations ---- */

Fact operand_fact(Prover *prover, Operand operand) {
    const Model *model = operand_model(prover, operand);
    if (operand_scope(operand) == SIDE_BEFORE || value_is_constant(model, (ValueId)operand))
        return infer_fact(model, (ValueId)operand);
    Operand inside = operand_inside_call(prover, operand);
    if (inside) return operand_fact(prover, inside);
    const Operation *operation = operand_operation(prover, operand);
    const Fact *fact =
        operation && operation->outputs ? &operation->outputs[operand_value(prover, operand)->port] : NULL;
    return fact && fact->type ? *fact : fact_of_type(NULL);
}

const Size *operand_sizes(Prover *prover, Operand operand) {
    Fact fact = operand_fact(prover, operand);
    if (!fact.elements || dtype_is_float(fact.type->dtype)) return NULL;
    for (int64_t i = followed_count(fact.type); i-- > 0;)
        if (fact.elements[i] == SIZE_UNKNOWN) return NULL;
    return fact.elements;
}

static bool holds_numbers(const Type *type) {
    DTypeKind kind = dtype_traits(type->dtype)->kind;
    return type->kind == TYPE_TENSOR && type->rank != RANK_UNKNOWN && kind && kind != KIND_STRING &&
           kind != KIND_COMPLEX;
}

static bool ports_hold_numbers(const OpCall *call) {
    for (size_t port = 0; port < call->input_count; port++)
        if (op_has(call, port) && !holds_numbers(call->in[port].type)) return false;
    for (size_t port = 0; port < call->output_count; port++)
        if (call->out[port].present && !holds_numbers(&call->out[port].type)) return false;
    return true;
}

static void need_operands_broadcast(const Model *model, Operation *operation) {
    const OpCall *call = operation->call;
    const Type *result = &call->out[0].type;
    Type shape = type_tensor(result->dtype, 0, NULL);
    for (size_t port = 0; port < call->input_count; port++) {
        PortRole role = node_port_role(model, operation->node, port);
        if (!op_has(call, port) || role == PORT_LIKE) continue;
        if (role == PORT_BOUND)
            need(&operation->needs, NEED_EQUAL, type_element_count(call->in[port].type), 1);
        else
            need_broadcast(&operation->needs, &shape, call->in[port].type->rank, call->in[port].type->dims);
    }
    for (int axis = 0; axis < result->rank; axis++)
        need(&operation->needs, NEED_EQUAL, shape.rank == result->rank ? shape.dims[axis] : SIZE_UNKNOWN,
             result->dims[axis]);
}

static bool find_needs(const Model *model, Operation *operation) {
    const ElementRule *rule = operation->call->def->element;
    if (operation->traits & OP_RANDOM || !ports_hold_numbers(operation->call)) return false;
    if (operation->traits & OP_ELEMENTWISE) need_operands_broadcast(model, operation);
    if (!rule) return operation->traits & OP_ELEMENTWISE;
    return !rule->needs || rule->needs(operation->call, &operation->needs);
}

static void take_outputs(Operation *operation, const Fact *inputs) {
    OpCall *call = operation->call;
    const Fact **present = NEW_ARRAY(const Fact *, call->input_count);
    for (size_t port = 0; port < call->input_count; port++) present[port] = inputs[port].type ? &inputs[port] : NULL;
    operation->outputs = NEW_ARRAY(Fact, call->output_count);
    bool followed = false;
    for (size_t port = 0; port < call->output_count; port++) {
        operation->outputs[port] = fact_of_type(&call->out[port].type);
        if (call->out[port].followed) fact_set_elements(&operation->outputs[port], call->out[port].elements, 1);
        followed |= call->out[port].followed;
    }
    if (!followed && !follow_elements(call, present, operation->outputs, call->error)) operation->has_terms = false;
    free((void *)present);
}

static void apply_shape_rule(Prover *prover, Operation *operation, Fact *inputs) {
    const Model *model = operation->model;
    const Node *node = operation->node;
    OpCall *call = call_for_node(model, node, &prover->error);
    for (size_t port = 0; call && port < node->input_count; port++) {
        if (!node->inputs[port]) continue;
        inputs[port] = operand_fact(prover, operand_of(prover, operation->scope, node->inputs[port]));
        call->in[port] = (OpInput){inputs[port].type, datum_of_tensor(tensor_retain(inputs[port].constant)),
                                   inputs[port].denominator == 1 ? inputs[port].elements : NULL};
    }
    if (!call || !call_infer(call)) {
        call_free(call);
        return;
    }
    operation->call = call;
    for (size_t port = 0; operation->scope == SIDE_BEFORE && port < node->output_count; port++)
        if (node->outputs[port]) call->out[port].type = *infer_type(model, node->outputs[port]);
    operation->has_terms = find_needs(model, operation);
    if (operation->scope != SIDE_BEFORE) take_outputs(operation, inputs);
}

const Operation *operand_operation(Prover *prover, Operand operand) {
    const Model *model = operand_model(prover, operand);
    const Node *node = operand_node(prover, operand);
    if (!node) return NULL;
    Scope scope = operand_scope(operand);
    Operation *operation = map_get_pointer(&prover->operations, operand_in(scope, node->id));
    if (!operation) operation = map_get_pointer(&prover->wide_operations, operand_in(scope, node->id));
    if (operation) return operation;
    operation = mem_copy(&(Operation){model, node, scope, .traits = node_traits(model, node)}, sizeof *operation);
    map_put_pointer(&prover->operations, operand_in(scope, node->id), operation);
    if (node_callee(model, node) || node_has_subgraphs(node) || node_has_references(node)) return operation;
    Fact *inputs = NEW_ARRAY(Fact, node->input_count);
    prover->budget--;
    if (++prover->depth < MAX_PROOF_DEPTH) apply_shape_rule(prover, operation, inputs);
    prover->depth--;
    free(inputs);
    return operation;
}

/* ---- Constants ---- */

static const Tensor *fixed_data(Prover *prover, Operand operand) {
    const Correspondence *given = &prover->given;
    return given->fixed && operand_scope(operand) <= SIDE_AFTER
               ? given->fixed(given->context, operand_side(operand), (ValueId)operand)
               : NULL;
}

static bool reads_only_constants(Prover *prover, Operand operand, int depth, bool *cut_off);

static bool is_constant(Prover *prover, Operand operand, int depth, bool *cut_off) {
    enum { CONSTANT = 1, VARIABLE };
    uint64_t known = map_get(&prover->variable, operand);
    if (known) return known == CONSTANT;
    bool constant = value_is_constant(operand_model(prover, operand), (ValueId)operand) ||
                    fixed_data(prover, operand) || operand_fact(prover, operand).constant ||
                    reads_only_constants(prover, operand, depth, cut_off);
    if (constant || !*cut_off || !depth) map_put(&prover->variable, operand, constant ? CONSTANT : VARIABLE);
    return constant;
}

static bool reads_only_constants(Prover *prover, Operand operand, int depth, bool *cut_off) {
    const Model *model = operand_model(prover, operand);
    const Node *node = operand_node(prover, operand);
    if (!node || !type_is_concrete(operand_fact(prover, operand).type)) return false;
    if (node_callee(model, node) || !node_schema(model, node) || node_has_subgraphs(node) ||
        node_has_references(model_node(model, node->id)) || node_has_trait(model, node, OP_RANDOM))
        return false;
    *cut_off |= depth >= MAX_PROOF_DEPTH;
    for (size_t port = 0; port < node->input_count; port++) {
        Operand input = operand_of(prover, operand_scope(operand), node->inputs[port]);
        if (*cut_off || (input && !is_constant(prover, input, depth + 1, cut_off))) return false;
    }
    return true;
}

bool operand_is_constant(Prover *prover, Operand operand) {
    return is_constant(prover, operand, 0, &(bool){false});
}

static Tensor *evaluate(Prover *prover, Operand operand) {
    const Node *node = operand_node(prover, operand);
    Feed *feeds = NEW_ARRAY(Feed, node->input_count);
    size_t count = 0, elements = LARGEST_GROWN_CONSTANT;
    bool complete = true;
    for (size_t port = 0; complete && port < node->input_count; port++) {
        if (!node->inputs[port]) continue;
        const Tensor *input = operand_constant(prover, operand_of(prover, operand_scope(operand), node->inputs[port]));
        Tensor *aligned = !input ? NULL : tensor_is_aligned(input) ? tensor_retain(input) : tensor_copy(input, NULL);
        feeds[count++] = (Feed){node->inputs[port], datum_of_tensor(aligned)};
        complete = aligned != NULL;
        elements += complete ? input->count : 0;
    }
    Datum result = {0};
    if (complete && (size_t)type_element_count(operand_fact(prover, operand).type) <= elements)
        eval_values(operand_model(prover, operand), feeds, count, &(ValueId){(ValueId)operand}, 1, &(EvalOptions){0},
                    &result, NULL, &prover->error);
    while (count) datum_release(feeds[--count].datum);
    free(feeds);
    Tensor *tensor = tensor_retain(result.tensor);
    datum_release(result);
    return tensor;
}

static Tensor *load_constant(Prover *prover, Operand operand) {
    const Model *model = operand_model(prover, operand);
    const Tensor *small = operand_fact(prover, operand).constant, *fixed = fixed_data(prover, operand);
    const Weight *weight = value_weight(model, (ValueId)operand);
    if (small || fixed) return tensor_retain(small ? small : fixed);
    if (weight) return weight_view(weight, NULL);
    return value_is_constant(model, (ValueId)operand) ? value_constant(model, (ValueId)operand, NULL)
                                                      : evaluate(prover, operand);
}

const Tensor *operand_constant(Prover *prover, Operand operand) {
    if (!operand_is_constant(prover, operand)) return NULL;
    if (!map_has(&prover->constants, operand)) {
        Tensor *tensor = ++prover->depth < 2 * MAX_PROOF_DEPTH ? load_constant(prover, operand) : NULL;
        prover->depth--;
        map_put_pointer(&prover->constants, operand, tensor);
    }
    return map_get_pointer(&prover->constants, operand);
}

Range operand_range(Prover *prover, Operand operand) {
    if (operand_scope(operand) == SIDE_BEFORE)
        return ranges_of(prover->given.ranges(prover->given.context), (ValueId)operand);
    Fact fact = operand_fact(prover, operand);
    Range range = fact.constant ? range_nothing() : range_of_dtype(fact.type->dtype);
    for (size_t i = 0; fact.constant && i < fact.constant->count; i++)
        range = range_union(range, range_point(tensor_real(fact.constant, i)));
    return range;
}

static void operation_free(Operation *operation) {
    for (size_t port = 0; operation->outputs && port < operation->node->output_count; port++)
        fact_clear(&operation->outputs[port]);
    free(operation->outputs);
    call_free(operation->call);
    vec_free(&operation->needs);
    free(operation);
}

void operands_forget_wide(Prover *prover) {
    for (size_t i = 0; i < prover->wide_operations.capacity; i++)
        if (prover->wide_operations.entries[i].key)
            operation_free(map_get_pointer(&prover->wide_operations, prover->wide_operations.entries[i].key));
    map_free(&prover->wide_operations);
}

static void retire(Prover *prover, Operand key) {
    Operation *operation = map_get_pointer(&prover->operations, key);
    if (operation->call && operation->scope <= SIDE_AFTER && operation->node->output_count > MANY_OUTPUTS)
        map_put_pointer(&prover->wide_operations, key, operation);
    else
        operation_free(operation);
}

void operands_forget(Prover *prover) {
    for (size_t i = 0; i < prover->operations.capacity; i++)
        if (prover->operations.entries[i].key) retire(prover, prover->operations.entries[i].key);
    for (size_t i = 0; i < prover->constants.capacity; i++)
        if (prover->constants.entries[i].key)
            tensor_release(map_get_pointer(&prover->constants, prover->constants.entries[i].key));
    map_free(&prover->operations);
    map_free(&prover->constants);
    map_free(&prover->variable);
    map_free(&prover->unequal);
    map_free(&prover->runs);
    vec_free(&prover->functions);
}
