#include "infer/range.h"

#include "base/interrupt.h"
#include "base/map.h"
#include "infer/fact.h"
#include "infer/infer.h"
#include "infer/size_range.h"
#include "ir/edit.h"
#include "ir/origin.h"
#include "ops/call.h"
#include "ops/range_rule.h"

/* A RangeFact for each key. */
typedef struct {
    Map places; /* from 1 */
    VEC(RangeFact) facts;
} FactStore;

struct Ranges {
    Model *model;
    RangeOptions options;
    FactStore assumed, sizes, found;
    Map ruled;      /* the nodes that a rule bounded */
    int64_t budget; /* of nodes inside subgraphs, whose nesting could make the work exponential */
};

typedef struct {
    RangeCall rule; /* first, so that a rule's call leads back here */
    Ranges *ranges;
} NodeRule;

static const RangeFact *store_find(const FactStore *store, uint64_t key) {
    uint64_t place = key ? map_get(&store->places, key) : 0;
    return place ? &store->facts.items[place - 1] : NULL;
}

static void store_put(FactStore *store, uint64_t key, RangeFact fact) {
    uint64_t *place = map_slot(&store->places, key);
    if (*place) {
        store->facts.items[*place - 1] = fact;
        return;
    }
    vec_push(&store->facts, fact);
    *place = store->facts.count;
}

static void store_free(FactStore *store) {
    map_free(&store->places);
    vec_free(&store->facts);
    *store = (FactStore){0};
}

/* ---- Sizes and leaves ---- */

static Range range_of_size_leaf(void *context, Size leaf) {
    const Ranges *ranges = context;
    const RangeFact *assumed = store_find(&ranges->sizes, (uint64_t)leaf);
    if (assumed) return assumed->range;
    const Value *origin = model_value(ranges->model, opaque_origin(leaf));
    bool of_input = size_symbol_name(leaf) || (origin && origin->is_input && origin->graph == ranges->model->main);
    return range_whole(of_input && ranges->options.filled_inputs, LONGEST_AXIS);
}

Range ranges_of_size(Ranges *ranges, Size size) {
    return size_range(size, range_of_size_leaf, ranges);
}

static DType dtype_of(const Ranges *ranges, ValueId value) {
    return type_leaf_dtype(infer_type(ranges->model, value));
}

static RangeFact anything(const Ranges *ranges, ValueId value) {
    return fact_of_range(range_of_dtype(dtype_of(ranges, value)));
}

static Range range_of_constant(const Ranges *ranges, ValueId value) {
    const Weight *weight = value_weight(ranges->model, value);
    if (weight) return weight_range(weight);
    Tensor *tensor = value_constant(ranges->model, value, NULL);
    Range range = tensor ? tensor_range(tensor) : anything(ranges, value).range;
    tensor_release(tensor);
    return range;
}

static Range range_of_input(const Ranges *ranges, const Value *input) {
    Range range = anything(ranges, input->id).range;
    if (!ranges->options.finite_inputs || !dtype_is_float(dtype_of(ranges, input->id))) return range;
    range = range_finite_part(range);
    return input->weight ? range_union(range, weight_range(input->weight)) : range;
}

/* It runs no node, so what one has yet to give can be anything. */
static RangeFact known_range(Ranges *ranges, ValueId id) {
    const RangeFact *fact = store_find(&ranges->assumed, id);
    if (!fact) fact = store_find(&ranges->found, id);
    if (fact) return *fact;
    const Value *value = model_value(ranges->model, id);
    if (!value) return fact_of_range(range_of_dtype(DT_UNDEFINED));
    if (value_is_constant(ranges->model, id)) return fact_of_range(range_of_constant(ranges, id));
    if (value->is_input && value->graph == ranges->model->main) return fact_of_range(range_of_input(ranges, value));
    return anything(ranges, id);
}

/* ---- One node ---- */

static RangeFact rule_fact_of(RangeCall *rule, ValueId value) {
    return known_range(((NodeRule *)rule)->ranges, value);
}

static Range rule_size_range(RangeCall *rule, Size size) {
    return size == SIZE_UNKNOWN ? range_whole(0, LONGEST_AXIS) : ranges_of_size(((NodeRule *)rule)->ranges, size);
}

static void run_rule(Ranges *ranges, const Node *node);

static void forget_graph(Ranges *ranges, GraphId graph) {
    const Model *model = ranges->model;
    EACH_KEY (value, (const KeySet *)table_get(&model->locals, graph))
        if (store_find(&ranges->found, value)) store_put(&ranges->found, value, anything(ranges, (ValueId)value));
    Ids inner = {0};
    EACH_KEY (member, (const KeySet *)table_get(&model->members, graph))
        node_subgraph_ids(model_node(model, (NodeId)member), &inner);
    for (size_t i = 0; i < inner.count; i++) forget_graph(ranges, inner.items[i]);
    vec_free(&inner);
}

static void rule_graph_ranges(RangeCall *rule, GraphId id, const Range *inputs, Range *outputs) {
    Ranges *ranges = ((NodeRule *)rule)->ranges;
    const Graph *graph = model_graph(ranges->model, id);
    forget_graph(ranges, id);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        ValueId input = graph->inputs.items[i].value;
        store_put(&ranges->found, input, fact_of_range(range_kept(inputs[i], dtype_of(ranges, input))));
    }
    Ids nodes = ranges->budget > 0 ? graph_nodes(ranges->model, id) : (Ids){0};
    ranges->budget -= (int64_t)nodes.count + 1;
    for (size_t i = 0; i < nodes.count && !interrupted(); i++)
        run_rule(ranges, model_node(ranges->model, nodes.items[i]));
    vec_free(&nodes);
    for (size_t i = 0; i < graph->outputs.count; i++)
        outputs[i] = known_range(ranges, graph->outputs.items[i].value).range;
}

/* Inference has been through the subgraphs already, so a shape rule is only told what it found. */
static bool recall_graph(OpCall *call, GraphId id, const OpInput *inputs, OpOutput *outputs) {
    (void)inputs;
    const Graph *graph = model_graph(call->model, id);
    for (size_t i = 0; i < graph->outputs.count; i++) {
        outputs[i].type = *infer_type(call->model, graph->outputs.items[i].value);
        outputs[i].followed = false;
    }
    return true;
}

static bool has_references(const Node *node) {
    for (size_t i = 0; i < node->attr_count; i++)
        if (node->attrs[i].reference) return true;
    return false;
}

/* With its shape rule run. NULL for a node that is faulty, or no operator. */
static OpCall *shaped_call(const Model *model, const Node *node, Error *error) {
    static OpContext context = {.infer_graph = recall_graph};
    OpCall *call = node_callee(model, node) || has_references(node) ? NULL : call_for_node(model, node, error);
    if (!call) return NULL;
    call->context = &context;
    for (size_t port = 0; port < node->input_count; port++) {
        ValueId input = node->inputs[port];
        if (!input) continue;
        call->in[port].type = infer_type(model, input);
        call->in[port].elements = infer_elements(model, input);
        if (is_small_constant(call->in[port].type) && value_is_constant(model, input))
            call->in[port].datum = datum_of_tensor(value_constant(model, input, NULL));
    }
    if (!call_infer(call)) {
        call_free(call);
        return NULL;
    }
    for (size_t port = 0; port < node->output_count; port++)
        if (node->outputs[port]) call->out[port].type = *infer_type(model, node->outputs[port]);
    return call;
}

/* Inference knows more of a size than arithmetic on ranges does, such as that n - n is 0. */
static void narrow_by_elements(Ranges *ranges, ValueId value, Range *range) {
    const Type *type = infer_type(ranges->model, value);
    const Size *elements = infer_elements(ranges->model, value);
    if (type->kind == TYPE_TENSOR && type_element_count(type) == 0) *range = range_nothing();
    Range all = range_nothing();
    for (int64_t i = 0; elements && i < followed_count(type); i++)
        all = range_union(all, ranges_of_size(ranges, elements[i]));
    if (!elements || !range_covers(range_of_dtype(type->dtype), all)) return;
    *range = range_covers(*range, all) ? all : range_within(*range, all.low, all.high);
}

static bool apply_rule(Ranges *ranges, const Node *node, RangeFact *outputs) {
    Error error = {0};
    OpCall *call = shaped_call(ranges->model, node, &error);
    if (!call) return false;
    NodeRule run = {{call, node, outputs, rule_fact_of, rule_size_range, rule_graph_ranges}, ranges};
    unsigned traits = node_traits(ranges->model, node);
    void (*rule)(RangeCall *) = call->def->range ? call->def->range : traits & OP_MOVES_ELEMENTS ? range_of_data : NULL;
    if (rule) rule(&run.rule);
    if (traits & (OP_VIEW | OP_IDENTITY) && call->out[0].type.kind == TYPE_TENSOR)
        outputs[0].rows = range_rows_in(&run.rule, 0);
    call_free(call);
    return rule != NULL;
}

static void run_rule(Ranges *ranges, const Node *node) {
    if (!node->output_count || node_is(node, "Constant")) return;
    RangeFact *outputs = NEW_ARRAY(RangeFact, node->output_count);
    for (size_t port = 0; port < node->output_count; port++) outputs[port] = anything(ranges, node->outputs[port]);
    if (apply_rule(ranges, node, outputs)) map_add(&ranges->ruled, node->id);
    for (size_t port = 0; port < node->output_count; port++) {
        if (!node->outputs[port]) continue;
        narrow_by_elements(ranges, node->outputs[port], &outputs[port].range);
        store_put(&ranges->found, node->outputs[port], outputs[port]);
    }
    free(outputs);
}

/* ---- Demand ---- */

/* The node of the main graph that must run for this value's range to be known, or 0. */
static NodeId node_to_run(const Ranges *ranges, ValueId id) {
    const Model *model = ranges->model;
    const Value *value = model_value(model, id);
    if (!value || store_find(&ranges->assumed, id) || store_find(&ranges->found, id) || value_is_constant(model, id))
        return 0;
    if (value->graph == model->main) return value->producer;
    NodeId owner = model_graph(model, value->graph)->owner;
    return owner ? node_ancestor_in(model, owner, model->main) : 0;
}

/* Where an element goes has no bearing on what it can be, so indices and shapes are not followed. */
static void list_needs(const Model *model, const Node *node, Ids *needs) {
    unsigned traits = node_traits(model, node);
    if (traits & OP_SHAPE_ONLY) return;
    for (size_t port = 0; port < node->input_count; port++) {
        PortRole role = node_port_role(model, node, port);
        if (role == PORT_LIKE || role == PORT_INDEX || role == PORT_SHAPE || role == PORT_AXES) continue;
        if (!(traits & OP_MOVES_ELEMENTS) || role == PORT_DATA || role == PORT_CONDITION)
            vec_push(needs, node->inputs[port]);
    }
    node_captures(model, node, needs);
}

/* Depth first with a stack of its own, on which a flagged id is a node whose needs have been met. */
static void demand(Ranges *ranges, NodeId first) {
    enum { BUDGET_PER_NODE = 64, LEAST_BUDGET = 100000 };
    const uint32_t ready = (uint32_t)1 << 31;
    Ids stack = {0}, needs = {0};
    Map seen = {0};
    ranges->budget = LEAST_BUDGET + BUDGET_PER_NODE * (int64_t)ranges->model->node_count;
    if (first) vec_push(&stack, first);
    while (stack.count && !interrupted()) {
        NodeId id = vec_pop(&stack);
        const Node *node = model_node(ranges->model, id & ~ready);
        if (id & ready) run_rule(ranges, node);
        if (id & ready || !map_add(&seen, id)) continue;
        vec_push(&stack, id | ready);
        for (list_needs(ranges->model, node, &needs); needs.count;) {
            NodeId producer = node_to_run(ranges, vec_pop(&needs));
            if (producer) vec_push(&stack, producer);
        }
    }
    vec_free(&stack);
    vec_free(&needs);
    map_free(&seen);
    /* A loop that was cut short leaves ranges that hold only for its first iterations. */
    if (interrupted()) store_free(&ranges->found);
}

Range ranges_of(Ranges *ranges, ValueId value) {
    NodeId node = node_to_run(ranges, value);
    demand(ranges, node);
    Range range = known_range(ranges, value).range;
    /* A branch that is never taken is not gone through, and asking again would not change that. */
    if (node && !interrupted() && !store_find(&ranges->found, value))
        store_put(&ranges->found, value, fact_of_range(range));
    return range;
}

bool ranges_has_rule(Ranges *ranges, NodeId id) {
    const Node *node = model_node(ranges->model, id);
    for (size_t port = 0; node && port < node->output_count; port++) ranges_of(ranges, node->outputs[port]);
    return node && (node_is(node, "Constant") || map_has(&ranges->ruled, id));
}

Ranges *ranges_new(const Model *model, RangeOptions options) {
    Ranges ranges = {model_fork(model), options};
    return mem_copy(&ranges, sizeof ranges);
}

void ranges_free(Ranges *ranges) {
    if (!ranges) return;
    model_release(ranges->model);
    store_free(&ranges->assumed);
    store_free(&ranges->sizes);
    store_free(&ranges->found);
    map_free(&ranges->ruled);
    free(ranges);
}

void ranges_assume(Ranges *ranges, ValueId value, Range range) {
    store_free(&ranges->found);
    store_put(&ranges->assumed, value, fact_of_range(range_kept(range, dtype_of(ranges, value))));
}

void ranges_assume_size(Ranges *ranges, Size leaf, int64_t least, int64_t most) {
    store_free(&ranges->found);
    if (!size_is_const(leaf))
        store_put(&ranges->sizes, (uint64_t)leaf, fact_of_range(range_whole((double)least, (double)most)));
}
