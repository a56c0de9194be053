#include "infer/empty.h"

#include <float.h>

#include "infer/infer.h"
#include "ir/origin.h"
#include "ops/traits.h"

static bool mentions(Size size, Size leaf) {
    return size_replace(size, leaf, 1) != size;
}

static int64_t int_attr(const Node *node, const char *name) {
    const Attr *attr = node_attr(node, name);
    return attr && attr->kind == ATTR_INT && attr->count ? attr->ints[0] : 0;
}

static Size forget_data(void *model, Size leaf) {
    return leaf_depends_on_data(model, leaf) ? SIZE_UNKNOWN : leaf;
}

bool size_depends_on_data(const Model *model, Size size) {
    if (size_is_const(size) || size == SIZE_UNKNOWN) return size == SIZE_UNKNOWN;
    return size_map_leaves(size, forget_data, (void *)model) == SIZE_UNKNOWN;
}

static Size joined_length(const Model *model, const Node *node, size_t port) {
    if (!node_input(node, port)) return SIZE_UNKNOWN;
    const Type *type = infer_type(model, node->inputs[port]);
    int64_t axis = int_attr(node, "axis");
    if (axis < 0) axis += type->rank;
    return axis >= 0 && axis < type->rank ? type->dims[axis] : SIZE_UNKNOWN;
}

/* Whether it appends something of another length to what has this one, as a step does to a cache. */
static bool appends_to(const Model *model, const Node *node, Size leaf) {
    if (node->input_count != 2 || joined_length(model, node, 0) != leaf) return false;
    return !mentions(joined_length(model, node, 1), leaf);
}

/* It may have been cast to a float. */
static bool holds_size(const Model *model, ValueId value, Size size) {
    const Node *cast = value ? model_node(model, model_value(model, value)->producer) : NULL;
    if (cast && node_has_trait(model, cast, OP_CASTS)) value = cast->inputs[0];
    const Size *elements = value ? infer_elements(model, value) : NULL;
    return elements && type_element_count(infer_type(model, value)) == 1 && elements[0] == size;
}

static bool holds_number(const Model *model, ValueId value, double low, double high) {
    if (holds_size(model, value, (Size)high)) return true;
    bool is_single = value && value_is_constant(model, value) && type_element_count(infer_type(model, value)) == 1;
    Tensor *tensor = is_single ? value_constant(model, value, NULL) : NULL;
    bool holds =
        tensor && tensor->dtype != DT_STRING && tensor_real(tensor, 0) >= low && tensor_real(tensor, 0) <= high;
    tensor_release(tensor);
    return holds;
}

static bool holds_against(const Model *model, const Node *node, Size leaf, double low, double high) {
    for (size_t port = 0; port < 2; port++)
        if (holds_size(model, node_input(node, port), leaf) && holds_number(model, node_input(node, !port), low, high))
            return true;
    return false;
}

/* A bound of 1 or of an epsilon on a size says something only where the size is 0. */
static bool provides_for_zero(const Model *model, const Node *node, Size leaf) {
    unsigned traits = node_traits(model, node), selects = OP_ELEMENTWISE | OP_EXACT;
    if (traits & OP_JOINS) return appends_to(model, node, leaf);
    if (traits & OP_COMPARES) return holds_against(model, node, leaf, 0, 0);
    bool clamps =
        (traits & selects) == selects && (traits & OP_COMMUTATIVE || node_input_in_role(model, node, PORT_BOUND));
    return clamps && holds_against(model, node, leaf, DBL_MIN, 1);
}

/* Runtimes reject an empty image or signal. */
static bool slides_along(const Model *model, const Node *node, Size leaf) {
    if (!node_has_trait(model, node, OP_CONVOLVES) || !node_input(node, 0)) return false;
    const Type *type = infer_type(model, node->inputs[0]);
    for (int axis = 2; axis < type->rank; axis++)
        if (type->dims[axis] == leaf) return true;
    return false;
}

bool size_counts_from_zero(const Model *model, Size leaf) {
    if (leaf_depends_on_data(model, leaf) || leaf_is_often_empty(model, leaf)) return true;
    EACH_NODE (id, model)
        if (provides_for_zero(model, model_node(model, id), leaf)) return true;
    return false;
}

bool size_may_be_empty(const Model *model, Size leaf) {
    if (size_counts_from_zero(model, leaf)) return true;
    bool allows_zero = false, convolved = false;
    EACH_NODE (id, model) {
        const Node *node = model_node(model, id);
        allows_zero |= int_attr(node, "allowzero") != 0;
        convolved |= slides_along(model, node, leaf);
    }
    return allows_zero && !convolved;
}
