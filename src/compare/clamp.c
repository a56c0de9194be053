/* Tells a result that the graph clamps to one number from one that the trials merely failed to move. */
#include <math.h>

#include "compare/question.h"
#include "infer/infer.h"

enum { MAX_CLAMPS = 8, FEW_ELEMENTS = 1 << 12 };

typedef struct {
    double low, high;
} Range;

static const Range everything = {-INFINITY, INFINITY};

static Range range_of_constant(const Model *model, ValueId value) {
    const Weight *weight = value_weight(model, value);
    Tensor *tensor = weight && weight_count(weight) > FEW_ELEMENTS ? NULL : value_constant(model, value, NULL);
    Range range = tensor && tensor->count ? (Range){INFINITY, -INFINITY} : everything;
    for (size_t i = 0; tensor && i < tensor->count; i++)
        range = (Range){fmin(range.low, tensor_real(tensor, i)), fmax(range.high, tensor_real(tensor, i))};
    tensor_release(tensor);
    return range;
}

static Range at_least(Range range, Range bound) {
    return (Range){fmax(range.low, bound.low), fmax(range.high, bound.high)};
}

static Range at_most(Range range, Range bound) {
    return (Range){fmin(range.low, bound.low), fmin(range.high, bound.high)};
}

static Range range_of(const Model *model, ValueId value, int depth);

/* An input, or in old opsets an attribute. */
static Range clip_bound(const Model *model, const Node *node, size_t port, double otherwise) {
    const Attr *attr = node_attr(node, port == 1 ? "min" : "max");
    if (attr && attr->kind == ATTR_FLOAT && attr->count) otherwise = attr->floats[0];
    return node_input(node, port) ? range_of(model, node->inputs[port], 0) : (Range){otherwise, otherwise};
}

static Range range_of(const Model *model, ValueId value, int depth) {
    if (value && value_is_constant(model, value)) return range_of_constant(model, value);
    const Node *node = value && depth ? model_node(model, model_value(model, value)->producer) : NULL;
    if (!node || node->domain[0]) return everything;
    if (node_is(node, "Sigmoid") || node_is(node, "HardSigmoid") || node_is(node, "Softmax") || node_is(node, "Tanh"))
        return (Range){node_is(node, "Tanh") ? -1 : 0, 1};
    Range range = range_of(model, node_input(node, 0), depth - 1);
    if (node_is(node, "Relu")) return at_least(range, (Range){0, 0});
    if (node_is(node, "Clip"))
        return at_most(at_least(range, clip_bound(model, node, 1, -INFINITY)), clip_bound(model, node, 2, INFINITY));
    if ((node_is(node, "Min") || node_is(node, "Max")) && node->input_count == 2)
        return (node_is(node, "Min") ? at_most : at_least)(range, range_of(model, node->inputs[1], depth - 1));
    return everything;
}

static bool is_clamped(const Model *model, ValueId value, int depth) {
    Range range = range_of(model, value, MAX_CLAMPS);
    if (range.low == range.high || value_is_constant(model, value)) return true;
    if (type_element_count(infer_type(model, value)) == 0) return true;
    const Node *node = depth ? model_node(model, model_value(model, value)->producer) : NULL;
    if (node && node_traits(model, node) & OP_SHAPE_ONLY) return true;
    if (!node || node_has_subgraphs(node) || node->input_count > 3) return false;
    bool clamped = true;
    for (size_t i = 0; clamped && i < node->input_count; i++)
        clamped = !node->inputs[i] || is_clamped(model, node->inputs[i], depth - 1);
    return clamped;
}

bool value_is_clamped(const Model *model, ValueId value) {
    return is_clamped(model, value, MAX_CLAMPS / 2);
}
