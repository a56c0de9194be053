/* What an input is for, read from the nodes that it flows into. */
#include <ctype.h>
#include <string.h>

#include "compare/question.h"
#include "infer/infer.h"
#include "prove/steps.h"

enum { MAX_VISITS = 400 };

/* How far from its own form the input has come, on its way to a value. */
typedef enum { FLOW_INTACT = 1, FLOW_SHIFTED, FLOW_BLENDED } Form;

typedef struct {
    const Model *model;
    Leaf *leaf;
    Ids queue;
    Map forms;
    bool indexes, counts, shapes, masks;
    bool labels; /* its elements are compared with one another, as those that number packed sequences are */
} Flow;

static bool name_mentions(Name name, const char *word) {
    size_t size = strlen(word);
    for (const char *at = name_or_empty(name); *at; at++) {
        size_t same = 0;
        while (same < size && tolower((unsigned char)at[same]) == word[same]) same++;
        if (same == size) return true;
    }
    return false;
}

static void reach(Flow *flow, ValueId value, Form form) {
    if (!value || map_has(&flow->forms, value)) return;
    map_put(&flow->forms, value, form);
    vec_push(&flow->queue, value);
}

static void narrow(Flow *flow, const Type *table, int64_t axis) {
    if (axis < 0) axis += table->rank;
    if (axis < 0 || axis >= table->rank || table->dims[axis] == SIZE_UNKNOWN) return;
    Size *bound = &flow->leaf->bound;
    *bound = *bound == SIZE_UNKNOWN ? table->dims[axis] : size_min(*bound, table->dims[axis]);
}

static bool use_as_index(Flow *flow, const Node *node, uint32_t port, Form form) {
    const Model *model = flow->model;
    PortUse use = node_port_use(model, node, port);
    if ((use.role != PORT_INDEX && use.role != PORT_COORDINATES) || !node_input(node, use.table)) return false;
    const Type *table = infer_type(model, node->inputs[use.table]), *indices = infer_type(model, node->inputs[port]);
    int64_t axes = 1;
    if (use.role == PORT_COORDINATES && indices->rank > 0 && size_is_const(indices->dims[indices->rank - 1]))
        axes = MIN(indices->dims[indices->rank - 1], MAX_RANK);
    for (int64_t axis = 0; axis < axes && use.axis < MAX_RANK; axis++) narrow(flow, table, use.axis + axis);
    flow->indexes = true;
    bool gathers = node_has_trait(model, node, OP_MOVES_ELEMENTS) && node->input_count == 2 && !name_size(node->domain);
    flow->leaf->shifted |= form != FLOW_INTACT || !gathers;
    return true;
}

static bool is_count(PortRole role) {
    return role == PORT_COUNT || role == PORT_SHAPE || role == PORT_POSITION || role == PORT_AXES ||
           role == PORT_EXPONENT;
}

static void follow(Flow *flow, const Node *node, uint32_t port, Form form) {
    unsigned traits = node_traits(flow->model, node);
    PortRole role = node_port_role(flow->model, node, port);
    if (traits & OP_SHAPE_ONLY || role == PORT_LIKE) return;
    /* A vector there holds the length of each sequence. */
    if (role == PORT_MASK && infer_type(flow->model, node->inputs[port])->rank == 1 && form == FLOW_INTACT) {
        flow->counts = true;
        return;
    }
    if (role == PORT_MASK || (traits & OP_SOFTMAX && role == PORT_DATA)) {
        flow->masks = true;
        return;
    }
    if (traits & OP_COMPARES && form == FLOW_INTACT && node->input_count == 2)
        flow->labels |= map_get(&flow->forms, node->inputs[!port]) == FLOW_INTACT;
    if (form != FLOW_BLENDED) {
        if (use_as_index(flow, node, port, form)) return;
        bool shapes = role == PORT_SHAPE && traits & OP_VIEW, counts = is_count(role);
        flow->shapes |= shapes && form == FLOW_INTACT && node->inputs[port] == flow->queue.items[0];
        flow->counts |= counts;
        if (counts) return;
    }
    const Graph *callee = model_graph(flow->model, node_callee(flow->model, node));
    if (callee && port < callee->inputs.count) reach(flow, callee->inputs.items[port].value, form);
    for (size_t i = 0; !callee && i < node->output_count; i++) {
        if (!node->outputs[i]) continue;
        DType dtype = infer_type(flow->model, node->outputs[i])->dtype;
        Form next = traits & (OP_MOVES_ELEMENTS | OP_CASTS) ? FLOW_INTACT : FLOW_SHIFTED;
        if (dtype && !dtype_is_integer(dtype)) next = FLOW_BLENDED;
        /* Past a product with weights it is data, and no longer a mask. */
        if (!node_input_in_role(flow->model, node, PORT_WEIGHT)) reach(flow, node->outputs[i], MAX(form, next));
    }
}

static bool is_added_to_scores(const Model *model, ValueId value) {
    Sensitivities sensitivities = {model};
    bool added = false;
    EACH_USE (use, model, value) {
        const Node *node = model_node(model, use.node);
        if (added || !node || node->input_count != 2 || !node_has_trait(model, node, OP_ADDS)) continue;
        added = node_has_trait(model, node, OP_COMMUTATIVE) && !value_is_constant(model, node->inputs[!use.port]) &&
                value_sensitivity(&sensitivities, node->outputs[0], SENSITIVE_MASK);
    }
    sensitivities_free(&sensitivities);
    return added;
}

static void follow_leaf(Flow *flow, ValueId value) {
    const Model *model = flow->model;
    reach(flow, value, FLOW_INTACT);
    size_t visits = 0;
    for (size_t next = 0; next < flow->queue.count && visits < MAX_VISITS; next++) {
        ValueId reached = flow->queue.items[next];
        EACH_USE (use, model, reached) {
            if (visits++ > MAX_VISITS) break;
            if (use.node) follow(flow, model_node(model, use.node), use.port, (Form)map_get(&flow->forms, reached));
        }
    }
    vec_free(&flow->queue);
    map_free(&flow->forms);
}

static void take_role(Leaf *leaf, Role role, bool sure) {
    leaf->role = role;
    leaf->sure = sure;
}

/* A name alone is never sure, nor is the way to a Softmax alone. */
void leaf_find_role(Leaf *leaf, const Model *model, ValueId value) {
    const Value *source = model_value(model, value);
    bool named_mask = source->is_input && name_mentions(source->name, "mask");
    if (named_mask) leaf->role = ROLE_MASK;
    leaf->additive |= source->is_input && dtype_is_float(leaf->type->dtype) && is_added_to_scores(model, value);
    if (!dtype_is_integer(leaf->type->dtype)) return;
    Flow flow = {model, leaf};
    leaf->bound = SIZE_UNKNOWN;
    follow_leaf(&flow, value);
    bool could_mask = source->is_input && leaf->type->rank >= 2 && dtype_size(leaf->type->dtype) >= 4;
    if (named_mask && (!flow.indexes || leaf->shifted))
        take_role(leaf, ROLE_MASK, (flow.masks || flow.counts) && !flow.labels);
    else if (flow.indexes)
        take_role(leaf, ROLE_INDEX, !leaf->shifted);
    else if (flow.shapes)
        take_role(leaf, ROLE_SHAPE, true);
    else if (flow.counts || (source->is_input && name_mentions(source->name, "length")))
        take_role(leaf, ROLE_COUNT, flow.counts && source->is_input);
    else if (flow.masks && could_mask)
        take_role(leaf, ROLE_MASK, false);
}
