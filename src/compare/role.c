/* What an input is for, read from the nodes that it flows into. */
#include <ctype.h>
#include <string.h>

#include "compare/question.h"
#include "infer/infer.h"

enum { MAX_VISITS = 400 };

/* How far from its own form the input has come, on its way to a value. */
typedef enum { FLOW_INTACT = 1, FLOW_SHIFTED, FLOW_BLENDED } Form;

typedef struct {
    const Model *model;
    Leaf *leaf;
    Ids queue;
    Map forms;
    bool indexes, counts, shapes, masks;
} Flow;

/* An input of an operator that picks from `table` along the axis in its `axis` attribute, or else along `axis`. */
static const struct {
    const char *ops;
    uint32_t port, table;
    int axis;
} index_ports[] = {
    {"Gather GatherElements Scatter ScatterElements GatherND ScatterND", 1, 0, 0},
    {"SoftmaxCrossEntropyLoss NegativeLogLikelihoodLoss", 1, 0, 1},
    {"ArrayFeatureExtractor", 1, 0, -1},
    {"RotaryEmbedding", 3, 1, 0},
    {"RotaryEmbedding", 1, 2, 0},
    {"RoiAlign", 2, 0, 0},
    {"EmbedLayerNormalization", 0, 2, 0},
    {"EmbedLayerNormalization", 1, 4, 0},
    {"EmbedLayerNormalization", 8, 3, 0},
};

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
    for (size_t i = 0; i < COUNT_OF(index_ports); i++) {
        ValueId table_value = node_input(node, index_ports[i].table);
        if (index_ports[i].port != port || !table_value || !node_among(node, index_ports[i].ops)) continue;
        const Type *table = infer_type(flow->model, table_value),
                   *indices = infer_type(flow->model, node->inputs[port]);
        int64_t first = node_int(node, "axis", node_int(node, "batch_dims", index_ports[i].axis)), axes = 1;
        if (node_among(node, "GatherND ScatterND") && indices->rank > 0 &&
            size_is_const(indices->dims[indices->rank - 1]))
            axes = MIN(indices->dims[indices->rank - 1], MAX_RANK);
        for (int64_t axis = 0; axis < axes && first < MAX_RANK; axis++) narrow(flow, table, first + axis);
        flow->indexes = true;
        flow->leaf->shifted |= form != FLOW_INTACT || !node_among(node, "Gather GatherElements GatherND");
        return true;
    }
    return false;
}

static bool is_count_port(const Node *node, uint32_t port) {
    static const char after_first[] = "Expand Tile TopK Slice Split SplitToSequence Resize Squeeze Unsqueeze CumSum "
                                      "ReverseSequence SequenceAt LSTM GRU RNN Trilu ReduceSum ReduceMean ReduceMax "
                                      "ReduceMin ReduceProd Pow BitShift";
    if (node_among(node, "Range ConstantOfShape HannWindow HammingWindow BlackmanWindow")) return true;
    if (node_among(node, "Pad OneHot")) return port == 1;
    return port == 0 ? node_is(node, "Loop") : node_among(node, after_first);
}

static void follow(Flow *flow, const Node *node, uint32_t port, Form form) {
    unsigned flags = node_flags(flow->model, node);
    if (flags & OP_SHAPE_ONLY || (port == 1 && node_is(node, "CastLike"))) return;
    if (node_among(node, "Softmax Attention MultiHeadAttention")) {
        flow->masks = true;
        return;
    }
    if (form != FLOW_BLENDED) {
        if (use_as_index(flow, node, port, form)) return;
        bool shapes = port == 1 && node_is(node, "Reshape"), counts = is_count_port(node, port);
        flow->shapes |= shapes && form == FLOW_INTACT && node->inputs[port] == flow->queue.items[0];
        flow->counts |= shapes || counts;
        if (shapes || counts) return;
    }
    const Graph *callee = model_graph(flow->model, node_callee(flow->model, node));
    if (callee && port < callee->inputs.count) reach(flow, callee->inputs.items[port].value, form);
    for (size_t i = 0; !callee && i < node->output_count; i++) {
        if (!node->outputs[i]) continue;
        DType dtype = infer_type(flow->model, node->outputs[i])->dtype;
        Form next = flags & (OP_MOVES_ELEMENTS | OP_CASTS) || node_is(node, "Identity") ? FLOW_INTACT : FLOW_SHIFTED;
        if (dtype && !dtype_is_integer(dtype)) next = FLOW_BLENDED;
        /* Past a product with weights it is data, and no longer a mask. */
        if (!node_among(node, "MatMul Gemm Conv")) reach(flow, node->outputs[i], MAX(form, next));
    }
}

void leaf_find_role(Leaf *leaf, const Model *model, ValueId value) {
    const Value *source = model_value(model, value);
    bool named_mask = source->is_input && name_mentions(source->name, "mask");
    if (named_mask) leaf->role = ROLE_MASK;
    if (!dtype_is_integer(leaf->type->dtype)) return;
    Flow flow = {model, leaf};
    leaf->bound = SIZE_UNKNOWN;
    reach(&flow, value, FLOW_INTACT);
    size_t visits = 0;
    for (size_t next = 0; next < flow.queue.count && visits < MAX_VISITS; next++) {
        ValueId reached = flow.queue.items[next];
        EACH_USE (use, model, reached) {
            if (visits++ > MAX_VISITS) break;
            if (use.node) follow(&flow, model_node(model, use.node), use.port, (Form)map_get(&flow.forms, reached));
        }
    }
    bool could_mask = source->is_input && leaf->type->rank >= 2 && dtype_size(leaf->type->dtype) >= 4;
    if (named_mask && (!flow.indexes || leaf->shifted))
        leaf->role = ROLE_MASK;
    else if (flow.indexes)
        leaf->role = ROLE_INDEX;
    else if (flow.shapes)
        leaf->role = ROLE_SHAPE;
    else if (flow.counts || (source->is_input && name_mentions(source->name, "length")))
        leaf->role = ROLE_COUNT;
    else if (flow.masks && could_mask)
        leaf->role = ROLE_MASK;
    vec_free(&flow.queue);
    map_free(&flow.forms);
}
