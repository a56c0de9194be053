/* The cache of facts: filling it on demand, and dropping what an edit has made untrue. */
#include "base/interrupt.h"
#include "infer/engine.h"
#include "ops/schema.h"

static void destroy_fact(void *fact) {
    fact_clear(fact);
    free(fact);
}

static const Fact *unknown_fact(void) {
    static Fact unknown;
    if (!unknown.type) unknown = fact_of_type(NULL);
    return &unknown;
}

static Fact *find_fact(const Inference *inference, ValueId value) {
    if (!value) return NULL;
    return inference->frame ? map_get_pointer(&inference->frame->facts, value)
                            : table_get(&inference->model->facts, value);
}

void drop_fact(Inference *inference, ValueId value) {
    Fact *fact = find_fact(inference, value);
    if (fact && inference->frame) {
        destroy_fact(fact);
        map_remove(&inference->frame->facts, value);
    } else if (fact) {
        table_set(&inference->model->facts, value, NULL);
    }
}

void store_fact(Inference *inference, ValueId value, Fact fact) {
    fact_name_unknowns(&fact, value);
    const Fact *old = find_fact(inference, value);
    if (!value || (old && facts_equal(old, &fact))) {
        fact_clear(&fact);
        return;
    }
    drop_fact(inference, value);
    if (inference->frame)
        map_put_pointer(&inference->frame->facts, value, mem_copy(&fact, sizeof fact));
    else
        table_set(&inference->model->facts, value, mem_copy(&fact, sizeof fact));
}

void release_facts(Map *facts) {
    for (size_t i = 0; i < facts->capacity; i++)
        if (facts->entries[i].key) destroy_fact(map_get_pointer(facts, facts->entries[i].key));
    map_free(facts);
}

static Fact fact_of_leaf(const Model *model, const Value *value) {
    const Weight *weight = value_weight(model, value->id);
    const Port *port = weight ? NULL : value_input_port(model, value);
    if (port && port->type && port->type->kind) return fact_of_declared(port->type, value->id);
    if (!value->weight) return fact_of_type(NULL);
    const Type *stored = value->weight->type;
    Type type = type_tensor(stored->dtype, weight ? stored->rank : RANK_UNKNOWN, stored->dims);
    Tensor *tensor = is_small_constant(&type) ? weight_load(weight, NULL) : NULL;
    return tensor ? fact_of_tensor(tensor) : fact_of_type(&type);
}

const Fact *known_fact(Inference *inference, ValueId id) {
    const Fact *fact = find_fact(inference, id);
    if (fact) return fact;
    const Value *value = model_value(inference->model, id);
    if (!value || value->producer) return unknown_fact();
    store_fact(inference, id, fact_of_leaf(inference->model, value));
    return find_fact(inference, id);
}

/* ---- Demand ---- */

bool next_subgraph(const Node *node, SubgraphCursor *cursor) {
    for (; cursor->attr < node->attr_count; cursor->attr++, cursor->item = 0) {
        const Attr *attr = &node->attrs[cursor->attr];
        if (!attr_holds_graphs(attr) || cursor->item >= attr->count) continue;
        cursor->graph = attr->graphs[cursor->item++];
        return true;
    }
    return false;
}

bool node_is_sealed(const Model *model, const Node *node) {
    for (SubgraphCursor at = {0}; next_subgraph(node, &at);)
        if (model_graph(model, at.graph)->inputs.count) return true;
    return false;
}

/* The outermost node that seals this graph in, or NULL. */
static const Node *sealing_node(const Model *model, GraphId graph) {
    const Node *sealing = NULL;
    for (const Node *owner; graph != model->main && (owner = model_node(model, model_graph(model, graph)->owner));) {
        if (node_is_sealed(model, owner)) sealing = owner;
        graph = owner->graph;
    }
    return sealing;
}

static ValueId first_output(const Node *node) {
    for (size_t port = 0; port < node->output_count; port++)
        if (node->outputs[port]) return node->outputs[port];
    return 0;
}

/* The node to run for this value's fact to be current, or 0 if it is. */
static NodeId node_to_run(const Inference *inference, ValueId id) {
    const Value *value = model_value(inference->model, id);
    if (!value) return 0;
    const Node *sealing = sealing_node(inference->model, value->graph);
    if (sealing) return find_fact(inference, first_output(sealing)) ? 0 : sealing->id;
    return find_fact(inference, id) ? 0 : value->producer;
}

static void list_needs(const Model *model, const Node *node, Ids *needs) {
    if (node_is_sealed(model, node)) {
        node_reads(model, node, needs);
        return;
    }
    for (size_t port = 0; port < node->input_count; port++) vec_push(needs, node->inputs[port]);
    for (SubgraphCursor at = {0}; next_subgraph(node, &at);) {
        const Graph *graph = model_graph(model, at.graph);
        for (size_t i = 0; i < graph->outputs.count; i++) vec_push(needs, graph->outputs.items[i].value);
    }
}

/* Depth first with a stack of its own, on which a flagged id is a node whose needs have been met. A node that is met
 * again while it waits is on a cycle, and runs with that input unknown. */
const Fact *demand_fact(Inference *inference, ValueId value) {
    const uint32_t ready = (uint32_t)1 << 31;
    Ids stack = {0}, needs = {0};
    Map seen = {0};
    NodeId first = node_to_run(inference, value);
    if (first) vec_push(&stack, first);
    while (stack.count && !interrupted()) {
        NodeId id = vec_pop(&stack);
        const Node *node = model_node(inference->model, id & ~ready);
        if (id & ready) run_node(inference, node);
        if (id & ready || !map_add(&seen, id)) continue;
        vec_push(&stack, id | ready);
        for (list_needs(inference->model, node, &needs); needs.count;) {
            NodeId producer = node_to_run(inference, vec_pop(&needs));
            if (producer) vec_push(&stack, producer);
        }
    }
    vec_free(&stack);
    vec_free(&needs);
    map_free(&seen);
    return interrupted() ? unknown_fact() : known_fact(inference, value);
}

/* ---- Edits ---- */

static void drop_outputs(Inference *inference, const Node *node, Ids *dropped) {
    /* A node's outputs get their facts together, so one look spares a node with many inputs and outputs the loop. */
    if (!node || !find_fact(inference, first_output(node))) return;
    for (size_t port = 0; port < node->output_count; port++) {
        if (find_fact(inference, node->outputs[port])) vec_push(dropped, node->outputs[port]);
        drop_fact(inference, node->outputs[port]);
    }
}

static void drop_what_follows(Inference *inference, Ids *changed) {
    const Model *model = inference->model;
    while (changed->count) {
        ValueId value = vec_pop(changed);
        EACH_USE (use, model, value) {
            const Node *user = model_node(model, use.node ? use.node : model_graph(model, use.graph)->owner);
            const Node *sealing = user ? sealing_node(model, user->graph) : NULL;
            drop_outputs(inference, sealing ? sealing : user, changed);
        }
    }
}

typedef struct {
    ValueId value;
    Fact was;
} Outdated;

typedef VEC(Outdated) OutdatedFacts;

static void set_aside(Inference *inference, ValueId value, OutdatedFacts *outdated) {
    const Fact *fact = find_fact(inference, value);
    if (fact) vec_push(outdated, (Outdated){value, fact_share(fact)});
    drop_fact(inference, value);
}

/* Most edits keep what their values were known to be, and then reach no further. */
static void settle(Inference *inference) {
    Model *model = inference->model;
    OutdatedFacts outdated = {0};
    Ids changed = {0};
    EACH_KEY (key, model->stale) {
        const Value *value = model_value(model, (ValueId)key);
        const Node *producer = value ? model_node(model, value->producer) : NULL;
        if (!value || !find_fact(inference, value->id) || sealing_node(model, value->graph)) continue;
        set_aside(inference, value->id, &outdated);
        for (size_t port = 0; producer && port < producer->output_count; port++)
            set_aside(inference, producer->outputs[port], &outdated);
    }
    keyset_release(model->stale);
    model->stale = NULL;
    EACH_IN (entry, outdated) {
        if (!facts_equal(demand_fact(inference, entry->value), &entry->was) || interrupted())
            vec_push(&changed, entry->value);
        fact_clear(&entry->was);
    }
    drop_what_follows(inference, &changed);
    vec_free(&outdated);
    vec_free(&changed);
}

/* Facts rest on the operators too, which a user can define. Their generation is kept as a fact of the id 0. */
static bool is_of_present_operators(const Model *model) {
    const Fact *stamp = table_get(&model->facts, 0);
    return (stamp ? (uint64_t)stamp->denominator : 0) == operator_generation();
}

static void forget_if_operators_changed(Model *model) {
    if (is_of_present_operators(model)) return;
    table_clear(&model->facts);
    model->facts.destroy = destroy_fact;
    table_set(&model->facts, 0, mem_copy(&(Fact){1, .denominator = (int64_t)operator_generation()}, sizeof(Fact)));
}

Inference inference_begin(const Model *model) {
    enum { LEAST_BUDGET = 1000000, BUDGET_PER_NODE = 16 };
    Inference inference = {(Model *)model, .budget = LEAST_BUDGET + BUDGET_PER_NODE * (int64_t)model->node_count};
    inference.model->facts.destroy = destroy_fact;
    forget_if_operators_changed(inference.model);
    if (model->stale) settle(&inference);
    return inference;
}

void inference_end(Inference *inference) {
    map_free(&inference->reported);
    forget_calls(inference);
    /* Work that was cut short may have left facts that say less than they could. */
    if (interrupted()) table_clear(&inference->model->facts);
}

static Fact work_out(const Model *model, ValueId value) {
    const Fact *known = model->stale || !is_of_present_operators(model) ? NULL : table_get(&model->facts, value);
    if (known && value && !interrupted()) {
        const Value *record = model_value(model, value);
        if (record && record->graph == model->main) return *known;
    }
    Inference inference = inference_begin(model);
    Fact fact = *demand_fact(&inference, value);
    inference_end(&inference);
    return fact;
}

/* Whoever watches what is read needs to know of the fact alone, and not of all that it follows from. */
Fact infer_fact(const Model *model, ValueId value) {
    void (*observer)(const Table *, uint32_t) = table_observer;
    if (observer) observer(&model->facts, value);
    table_observer = NULL;
    Fact fact = work_out(model, value);
    table_observer = observer;
    return fact;
}

const Type *infer_type(const Model *model, ValueId value) {
    return infer_fact(model, value).type;
}

void infer_demands(const Model *model, const Node *node, SizeDemands *demands) {
    if (node_has_subgraphs(node) || graph_root(model, node->graph)->role == GRAPH_FUNCTION) return;
    Inference inference = inference_begin(model);
    demand_fact(&inference, first_output(node));
    inference.demands = demands;
    run_node(&inference, node);
    inference_end(&inference);
}

const Size *infer_elements(const Model *model, ValueId value) {
    Fact fact = infer_fact(model, value);
    return dtype_is_float(fact.type->dtype) ? NULL : fact.elements;
}
