#include "prove/steps.h"

#include <math.h>

#include "infer/infer.h"
#include "ops/schema.h"

enum { HOLDS = 1, DOES_NOT_HOLD };
enum { MOST_ELEMENTS = 1 << 20, FINEST_FRACTION = 64, SIMPLE_DEPTH = 6 };
/* Below these, an addend does not drown a rounding error of 1e-7, nor a variance's epsilon the square of one. */
#define FAINT 1e-4
#define FAINT_VARIANCE 2e-6

DType value_dtype_or_float(const Model *model, ValueId value) {
    DType dtype = value ? infer_type(model, value)->dtype : DT_BOOL;
    return dtype ? dtype : DT_FLOAT;
}

bool node_steps(const Model *model, const Node *node, DType from, DType to) {
    unsigned traits = node_traits(model, node);
    return dtype_is_float(from) && (traits & OP_STEPS || (traits & OP_CASTS && !dtype_is_float(to)) ||
                                    node_port_role(model, node, 0) == PORT_KEY);
}

bool value_comes_from_constants(const Model *model, ValueId value, int depth) {
    if (!value || value_is_constant(model, value)) return true;
    const Node *node = model_node(model, model_value(model, value)->producer);
    if (!node || !depth || node->input_count > 3 || node_has_subgraphs(node)) return false;
    for (size_t i = 0; i < node->input_count; i++)
        if (!value_comes_from_constants(model, node->inputs[i], depth - 1)) return false;
    return true;
}

static bool is_natural_power(const Model *model, ValueId exponent) {
    const Size count = type_element_count(infer_type(model, exponent));
    Tensor *tensor = count == 1 && value_is_constant(model, exponent) ? value_constant(model, exponent, NULL) : NULL;
    bool natural = tensor && tensor_real(tensor, 0) == floor(fabs(tensor_real(tensor, 0)));
    tensor_release(tensor);
    return natural;
}

static OpClass class_of(const Model *model, const Node *node) {
    const OpSchema *schema = node_callee(model, node) ? NULL : node_schema(model, node);
    return schema ? schema->def->op_class : CLASS_OTHER;
}

unsigned port_sensitivity(const Model *model, const Node *node, size_t port) {
    unsigned traits = node_traits(model, node);
    if (traits & OP_SOFTMAX) return node->input_count == 1 ? SENSITIVE_MASK : 0;
    if (!(traits & (OP_HAS_POLE | OP_HAS_DOMAIN | OP_DIVIDES_BY_NORM))) return 0;
    ValueId exponent = node_input_in_role(model, node, PORT_EXPONENT);
    bool singular = exponent ? port == 0 && !is_natural_power(model, exponent)
                             : port == (traits & OP_ELEMENTWISE ? node->input_count - 1 : 0);
    return singular ? SENSITIVE_ZERO : 0;
}

/* It divides by its input's own deviation, to which it adds next to nothing. */
static bool has_faint_epsilon(const Model *model, const Node *node) {
    if (class_of(model, node) != CLASS_NORMALIZATION) return false;
    const Attr *epsilon = node_attr(node, "epsilon");
    return epsilon && epsilon->kind == ATTR_FLOAT && epsilon->count && epsilon->floats[0] < FAINT_VARIANCE;
}

static bool shows(const Model *model, ValueId value, const Node *user, size_t port, Sensitivity kind) {
    if (kind == SENSITIVE_FLAT)
        return port_sensitivity(model, user, port) & SENSITIVE_ZERO || (!port && has_faint_epsilon(model, user));
    if (kind != SENSITIVE_STEP) return port_sensitivity(model, user, port) & kind;
    PortRole role = node_port_role(model, user, port);
    return role == PORT_GEOMETRY || role == PORT_COUNT || role == PORT_POSITION ||
           node_steps(model, user, value_dtype_or_float(model, value),
                      value_dtype_or_float(model, node_output(user, 0)));
}

bool node_is_product(const Model *model, const Node *node) {
    return class_of(model, node) == CLASS_LINEAR || node_input_in_role(model, node, PORT_WEIGHT);
}

/* Whether it is a small constant, and all its elements pass. */
static bool all_elements(const Model *model, ValueId value, bool (*test)(double)) {
    Size count = value ? type_element_count(infer_type(model, value)) : SIZE_UNKNOWN;
    bool is_small = size_is_const(count) && count <= MOST_ELEMENTS && value_is_constant(model, value);
    Tensor *tensor = is_small ? value_constant(model, value, NULL) : NULL;
    bool all = tensor != NULL;
    for (size_t i = 0; all && i < tensor->count; i++) all = test(tensor_real(tensor, i));
    tensor_release(tensor);
    return all;
}

static bool is_simple_fraction(double real) {
    return real * FINEST_FRACTION == floor(real * FINEST_FRACTION);
}

/* A mask or a triangle of ones is often made while the model runs. */
static bool is_simple(const Model *model, ValueId value, int depth) {
    if (!dtype_is_float(value_dtype_or_float(model, value))) return true;
    if (value_is_constant(model, value)) return all_elements(model, value, is_simple_fraction);
    const Node *node = depth ? model_node(model, model_value(model, value)->producer) : NULL;
    bool selects = node && (node_has_trait(model, node, OP_EXACT | OP_CASTS) || class_of(model, node) == CLASS_SHAPE);
    for (size_t port = 0; selects && port < node->input_count; port++)
        selects = is_simple(model, node->inputs[port], depth - 1);
    return selects;
}

bool node_has_simple_weights(const Model *model, const Node *node) {
    return node_is_product(model, node) && node_input(node, 1) &&
           (is_simple(model, node->inputs[0], SIMPLE_DEPTH) || is_simple(model, node->inputs[1], SIMPLE_DEPTH));
}

static bool is_faint(double real) {
    return fabs(real) < FAINT;
}

static bool keeps_flat(const Model *model, const Node *user) {
    if (node_is_product(model, user)) return !node_input(user, 2) || all_elements(model, user->inputs[2], is_faint);
    for (size_t port = 0; node_has_trait(model, user, OP_ADDS) && port < user->input_count; port++)
        if (value_is_constant(model, user->inputs[port])) return all_elements(model, user->inputs[port], is_faint);
    return class_of(model, user) != CLASS_NORMALIZATION && !node_has_trait(model, user, OP_UNDERFLOWS);
}

static bool carries(const Model *model, const Node *user, Sensitivity kind) {
    OpClass op_class = class_of(model, user);
    if (kind == SENSITIVE_FLAT) return keeps_flat(model, user);
    if (node_has_trait(model, user, OP_ELEMENTWISE | OP_EXACT) || node_callee(model, user)) return true;
    if (op_class == CLASS_CONTROL || op_class == CLASS_SEQUENCE) return true;
    if (kind != SENSITIVE_STEP || op_class == CLASS_NORMALIZATION) return false;
    return !node_is_product(model, user) || node_has_simple_weights(model, user);
}

static void push_inputs(const Model *model, GraphId id, Ids *values) {
    EACH_IN (input, model_graph(model, id)->inputs) vec_push(values, input->value);
}

/* The values that a result of a graph becomes outside it, and in the next round of a loop. */
static void push_beyond_graph(const Model *model, GraphId id, Ids *values) {
    const Graph *graph = model_graph(model, id);
    const Node *owner = graph->role == GRAPH_SUB ? model_node(model, graph->owner) : NULL;
    for (size_t port = 0; owner && port < owner->output_count; port++) vec_push(values, owner->outputs[port]);
    if (owner) push_inputs(model, id, values);
}

static void push_results(const Model *model, const Node *user, size_t port, Ids *values) {
    const Graph *function = model_graph(model, node_callee(model, user));
    Ids graphs = {0};
    if (function && port < function->inputs.count) vec_push(values, function->inputs.items[port].value);
    for (node_subgraph_ids(user, &graphs); graphs.count;) push_inputs(model, vec_pop(&graphs), values);
    for (size_t i = 0; i < user->output_count; i++) vec_push(values, user->outputs[i]);
    vec_free(&graphs);
}

/* Whether a use of the value shows it. Otherwise this adds the values that carry it on. */
static bool follow_uses(const Model *model, ValueId value, Sensitivity kind, Ids *values) {
    EACH_USE (use, model, value) {
        const Node *user = model_node(model, use.node);
        if (use.graph) push_beyond_graph(model, use.graph, values);
        if (!user || node_has_trait(model, user, OP_SHAPE_ONLY) || node_port_role(model, user, use.port) == PORT_LIKE)
            continue;
        if (shows(model, value, user, use.port, kind)) return true;
        if (carries(model, user, kind)) push_results(model, user, use.port, values);
    }
    return false;
}

static bool holds_floats(const Model *model, ValueId value) {
    const Type *type = value ? infer_type(model, value) : NULL;
    return type && (type->element || dtype_is_float(value_dtype_or_float(model, value)));
}

/* Notes the answer for the way that it found, or else for all that it looked at. */
static bool reaches(const Model *model, ValueId start, Sensitivity kind, Map *known) {
    Ids queue = {0}, next = {0};
    Map sources = {0};
    ValueId found = 0;
    vec_push(&queue, start);
    map_put(&sources, start, 0);
    for (size_t i = 0; i < queue.count && !found; i++) {
        ValueId value = queue.items[i];
        uint64_t answer = map_get(known, value);
        if (answer == HOLDS || (!answer && follow_uses(model, value, kind, &next))) found = value;
        while (next.count) {
            ValueId result = vec_pop(&next);
            if (!holds_floats(model, result) || map_has(&sources, result)) continue;
            map_put(&sources, result, value);
            vec_push(&queue, result);
        }
    }
    for (size_t i = 0; !found && i < queue.count; i++) map_put(known, queue.items[i], DOES_NOT_HOLD);
    for (ValueId on = found; on; on = (ValueId)map_get(&sources, on)) map_put(known, on, HOLDS);
    vec_free(&queue);
    vec_free(&next);
    map_free(&sources);
    return found != 0;
}

unsigned value_sensitivity(Sensitivities *sensitivities, ValueId value, unsigned wanted) {
    unsigned found = 0;
    for (int bit = 0; bit < SENSITIVITY_COUNT; bit++)
        if (wanted >> bit & 1 && reaches(sensitivities->model, value, 1U << bit, &sensitivities->known[bit]))
            found |= 1U << bit;
    return found;
}

void sensitivities_free(Sensitivities *sensitivities) {
    for (int bit = 0; bit < SENSITIVITY_COUNT; bit++) map_free(&sensitivities->known[bit]);
}
