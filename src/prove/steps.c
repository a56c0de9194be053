#include "prove/steps.h"

#include "infer/infer.h"
#include "ops/traits.h"

enum { MOST_VALUES = 64 };

bool node_steps(const Model *model, const Node *node, DType from, DType to) {
    unsigned traits = node_traits(model, node);
    return dtype_is_float(from) && (traits & OP_STEPS || (traits & OP_CASTS && !dtype_is_float(to)));
}

static bool is_natural_power(const Model *model, ValueId exponent) {
    const Size count = type_element_count(infer_type(model, exponent));
    Tensor *tensor = count == 1 && value_is_constant(model, exponent) ? value_constant(model, exponent, NULL) : NULL;
    bool natural = tensor && tensor_real(tensor, 0) >= 0;
    tensor_release(tensor);
    return natural;
}

bool node_divides_by(const Model *model, const Node *node, size_t port) {
    if (!node_has_trait(model, node, OP_HAS_POLE) || !node_has_trait(model, node, OP_ELEMENTWISE)) return false;
    ValueId exponent = node_input_in_role(model, node, PORT_EXPONENT);
    return exponent ? port == 0 && !is_natural_power(model, exponent) : port == node->input_count - 1;
}

/* The values that a result of a graph becomes outside it, and in the next round of a loop. */
static void push_beyond_graph(const Model *model, GraphId id, Ids *values) {
    const Graph *graph = model_graph(model, id);
    const Node *owner = graph->role == GRAPH_SUB ? model_node(model, graph->owner) : NULL;
    for (size_t port = 0; owner && port < owner->output_count; port++) vec_push(values, owner->outputs[port]);
    for (size_t i = 0; owner && i < graph->inputs.count; i++) vec_push(values, graph->inputs.items[i].value);
}

/* Whether this use makes a step of a rounding in the value. Adds the values that carry the rounding on. */
static bool use_steps(const Model *model, ValueId value, Use use, Ids *values) {
    const Node *user = model_node(model, use.node);
    if (use.graph) push_beyond_graph(model, use.graph, values);
    const Graph *function = user ? model_graph(model, node_callee(model, user)) : NULL;
    if (function && use.port < function->inputs.count) vec_push(values, function->inputs.items[use.port].value);
    for (size_t port = 0; function && port < user->output_count; port++) vec_push(values, user->outputs[port]);
    unsigned traits = user ? node_traits(model, user) : 0;
    if (!user || function || traits & OP_SHAPE_ONLY || !node_output(user, 0)) return false;
    if (traits & (OP_ELEMENTWISE | OP_EXACT)) vec_push(values, user->outputs[0]);
    PortRole role = node_port_role(model, user, use.port);
    /* A value in a function has no type of its own. */
    DType from = infer_type(model, value)->dtype, to = infer_type(model, user->outputs[0])->dtype;
    return role == PORT_GEOMETRY || (role == PORT_COUNT && dtype_is_float(from)) ||
           node_steps(model, user, from ? from : DT_FLOAT, to ? to : DT_FLOAT);
}

Sensitivity value_sensitivity(const Model *model, ValueId value) {
    Sensitivity found = {0};
    Ids values = {0};
    vec_push(&values, value);
    for (size_t i = 0; i < values.count && i < MOST_VALUES && !found.step; i++) {
        if (!values.items[i]) continue;
        EACH_USE (use, model, values.items[i]) {
            found.step |= use_steps(model, values.items[i], use, &values);
            found.divisor |= use.node && node_divides_by(model, model_node(model, use.node), use.port);
        }
    }
    vec_free(&values);
    return found;
}
