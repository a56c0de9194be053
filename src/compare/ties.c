/* Finds the ties that saturation makes ahead of a comparison. */
#include "compare/run.h"
#include "prove/steps.h"

/* How many nodes are looked at on either side. */
enum { TIE_NODES = 32 };

/* Equal elements stay equal through it. A sum would also cancel what they have in common. */
static bool keeps_ties(const Model *model, const Node *node) {
    return node_output(node, 0) && node_has_trait(model, node, OP_EXACT | OP_ELEMENTWISE) &&
           !node_has_trait(model, node, OP_ADDS);
}

static bool breaks_ties(const Model *model, const Node *node) {
    ValueId last = node->output_count ? node->outputs[node->output_count - 1] : 0;
    return node_has_trait(model, node, OP_COMPARES) ||
           (node_has_trait(model, node, OP_ORDERS) && last && !dtype_is_float(value_dtype_or_float(model, last)));
}

static bool is_compared(const Model *model, ValueId value, int *budget) {
    EACH_USE (use, model, value) {
        const Node *user = model_node(model, use.node);
        if (!user || --*budget < 0) continue;
        if (breaks_ties(model, user) || (keeps_ties(model, user) && is_compared(model, user->outputs[0], budget)))
            return true;
    }
    return false;
}

static bool follows_saturation(const Model *model, const Node *node, int *budget) {
    if (!node || --*budget < 0) return false;
    if (node_has_trait(model, node, OP_SATURATES | OP_UNDERFLOWS)) return node_output(node, 0) != 0;
    for (size_t port = 0; keeps_ties(model, node) && port < node->input_count; port++) {
        const Value *input = model_value(model, node->inputs[port]);
        if (input && follows_saturation(model, model_node(model, input->producer), budget)) return true;
    }
    return false;
}

bool node_gives_ties(const Model *model, const Node *node) {
    return follows_saturation(model, node, &(int){TIE_NODES}) &&
           is_compared(model, node->outputs[0], &(int){TIE_NODES});
}
