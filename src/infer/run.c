/* Applies one node to what is known of its inputs: an operator, with its subgraphs, or a call of a function. */
#include <string.h>

#include "base/interrupt.h"
#include "infer/engine.h"
#include "infer/follow.h"
#include "ops/call.h"

typedef struct {
    OpContext context; /* first, so that a shape rule's call leads back here */
    Inference *inference;
    const Node *node;
    const Attr *attrs;
    size_t attr_count;
    const Fact **inputs;
    Fact *outputs;
    Map entered; /* the subgraphs that the shape rule went into */
    bool faulty;
} NodeRun;

/* ---- Faults ---- */

static void report(void *context, const Error *error) {
    NodeRun *run = context;
    Inference *inference = run->inference;
    if (!inference->faults || map_has(&inference->reported, run->node->id) || error->kind == ERROR_INTERRUPTED) return;
    Text text = {0};
    text_format(&text, "%s: %s", node_text(inference->model, run->node).text, error->message);
    for (const Frame *frame = inference->frame; frame; frame = frame->caller)
        text_format(&text, "%s %s", frame == inference->frame ? "; called by" : ", by",
                    node_text(inference->model, frame->call).text);
    bool unchecked = error->kind != ERROR_INVALID;
    vec_push(inference->faults, (Fault){run->node->id, 0, unchecked, name_of(text_string(&text))});
    text_free(&text);
    run->faulty = true;
}

static void report_warning(NodeRun *run, const char *reason, const char *judgement) {
    Faults *faults = run->inference->faults;
    size_t count = faults ? faults->count : 0;
    Error warning;
    fail_as(&warning, ERROR_UNSUPPORTED, "%s, which %s", reason, judgement);
    report(run, &warning);
    if (faults && faults->count > count) vec_last(faults).tolerated = true;
}

static bool may_nest(NodeRun *run) {
    if (run->inference->depth < 2 * MAX_NESTING && run->inference->budget > 0) return true;
    report(run, &(Error){ERROR_LIMIT, "its loops and calls nest too deep, or repeat too often, to follow"});
    return false;
}

/* ---- Subgraphs ---- */

void run_nodes_in_order(Inference *inference, GraphId graph) {
    bool was_in_order = inference->in_order;
    Ids nodes = graph_nodes(inference->model, graph);
    inference->in_order = true;
    if (inference->depth++) inference->budget -= (int64_t)nodes.count + 1;
    for (size_t i = 0; i < nodes.count && !interrupted(); i++)
        run_node(inference, model_node(inference->model, nodes.items[i]));
    inference->depth--;
    inference->in_order = was_in_order;
    vec_free(&nodes);
}

static void drop_inner_facts(Inference *inference, GraphId graph) {
    const Model *model = inference->model;
    EACH_KEY (value, (const KeySet *)table_get(&model->locals, graph)) drop_fact(inference, (ValueId)value);
    EACH_KEY (member, (const KeySet *)table_get(&model->members, graph))
        for (SubgraphCursor at = {0}; next_subgraph(model_node(model, (NodeId)member), &at);)
            drop_inner_facts(inference, at.graph);
}

static bool is_never_taken(const NodeRun *run, GraphId graph) {
    const Fact *condition = node_is(run->node, "If") && run->node->input_count ? run->inputs[0] : NULL;
    if (!condition || !condition->constant || condition->constant->count != 1) return false;
    const Attr *other = node_attr(run->node, tensor_int(condition->constant, 0) ? "else_branch" : "then_branch");
    return other && attr_holds_graphs(other) && other->count && other->graphs[0] == graph;
}

static Fact fact_of_input(const OpInput *input, const Port *port) {
    if (input->datum.tensor) return fact_of_tensor(tensor_retain(input->datum.tensor));
    Type type = input->type ? *input->type : type_unknown();
    if (!type.kind && port->type && port->type->kind == TYPE_TENSOR)
        type = type_tensor(port->type->dtype, RANK_UNKNOWN, NULL);
    Fact fact = fact_of_type(&type);
    if (input->elements) fact_set_elements(&fact, input->elements, 1);
    return fact;
}

/* Without `inputs` nothing is known of them but the element types that they declare. */
static void enter_graph(NodeRun *run, const Graph *graph, const OpInput *inputs) {
    Inference *inference = run->inference;
    map_add(&run->entered, graph->id);
    if (!inference->in_order && !node_is_sealed(inference->model, run->node)) return;
    drop_inner_facts(inference, graph->id);
    if (!may_nest(run)) return;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const Port *port = &graph->inputs.items[i];
        store_fact(inference, port->value, fact_of_input(inputs ? &inputs[i] : &(OpInput){0}, port));
    }
    bool was_unreached = inference->unreached;
    inference->unreached |= is_never_taken(run, graph->id);
    SizeDemands *demands = inference->demands;
    inference->demands = NULL;
    run_nodes_in_order(inference, graph->id);
    inference->demands = demands;
    inference->unreached = was_unreached;
}

static bool infer_graph(OpCall *call, GraphId id, const OpInput *inputs, OpOutput *outputs) {
    NodeRun *run = (NodeRun *)call->context;
    const Graph *graph = model_graph(run->inference->model, id);
    enter_graph(run, graph, inputs);
    for (size_t i = 0; i < graph->outputs.count; i++) {
        Fact fact = fact_share(known_fact(run->inference, graph->outputs.items[i].value));
        if (graph->inputs.count) fact_leave_graph(&fact, run->inference->model, id);
        outputs[i].type = fact.type ? *fact.type : type_unknown();
        outputs[i].followed = fact.elements && !dtype_is_float(fact.type->dtype);
        if (outputs[i].followed)
            memcpy(outputs[i].elements, fact.elements, (size_t)followed_count(fact.type) * sizeof(Size));
        fact_clear(&fact);
    }
    return keep_going(call->error);
}

/* ---- Operators ---- */

static void note_demand(OpCall *call, Size a, Size b, bool broadcast) {
    SizeDemands *demands = ((NodeRun *)call->context)->inference->demands;
    if (demands) vec_push(demands, (SizeDemand){a, b, broadcast});
}

static void give_inputs(OpCall *call, const NodeRun *run) {
    for (size_t port = 0; port < call->input_count; port++) {
        const Fact *fact = run->inputs[port];
        if (!fact) continue;
        call->in[port].type = fact->type;
        call->in[port].datum = datum_of_tensor(tensor_retain(fact->constant));
        call->in[port].elements = fact->denominator == 1 ? fact->elements : NULL;
    }
}

static bool has_references(const NodeRun *run) {
    for (size_t i = 0; i < run->attr_count; i++)
        if (run->attrs[i].reference) return true;
    return false;
}

static bool take_outputs(OpCall *call, NodeRun *run) {
    bool followed = false;
    for (size_t port = 0; port < call->output_count; port++) {
        run->outputs[port] = fact_of_type(&call->out[port].type);
        if (call->out[port].followed) fact_set_elements(&run->outputs[port], call->out[port].elements, 1);
        followed |= call->out[port].followed;
    }
    return followed || has_references(run) || follow_elements(call, run->inputs, run->outputs, call->error);
}

static void run_operator(NodeRun *run) {
    Error error;
    error.kind = ERROR_NONE;
    OpCall *call = call_for_node(run->inference->model, run->node, &error);
    if (!call) {
        report(run, &error);
        return;
    }
    call->attrs = run->attrs;
    call->attr_count = run->attr_count;
    call->context = &run->context;
    give_inputs(call, run);
    if (call_check(call, report, run) && !(call_shape(call) && take_outputs(call, run)) && !run->inference->unreached)
        report(run, &error);
    if (call->unloadable && !run->faulty) report_warning(run, call->unloadable, "ONNX allows and onnxruntime refuses");
    if (call->tolerated && !run->faulty) report_warning(run, call->tolerated, "ONNX forbids and onnxruntime runs");
    call_free(call);
}

/* ---- Functions ---- */

static void run_function(NodeRun *run, const Graph *function) {
    Inference *inference = run->inference;
    const Node *node = run->node;
    if (node->input_count > function->inputs.count || node->output_count > function->outputs.count) {
        Error error;
        fail(&error, "has %u inputs and %u outputs, but the function has %zu and %zu", node->input_count,
             node->output_count, function->inputs.count, function->outputs.count);
        report(run, &error);
        return;
    }
    for (const Frame *frame = inference->frame; frame; frame = frame->caller)
        if (frame->function == function) return; /* check reports the recursion */
    FunctionCall call = {function,          {run->attrs, run->attr_count}, run->inputs, run->outputs, node->input_count,
                         node->output_count};
    if (recall_call(inference, &call) || !may_nest(run)) return;

    Frame *caller = inference->frame, frame = {caller, node, function, run->attrs, run->attr_count};
    inference->frame = &frame;
    for (size_t i = 0; i < function->inputs.count; i++) {
        const Fact *given = i < node->input_count ? run->inputs[i] : NULL;
        store_fact(inference, function->inputs.items[i].value, given ? fact_share(given) : (Fact){1});
    }
    inference->depth++;
    run_nodes_in_order(inference, function->id);
    inference->depth--;
    for (size_t port = 0; port < node->output_count; port++) {
        run->outputs[port] = fact_share(known_fact(inference, function->outputs.items[port].value));
        fact_leave_graph(&run->outputs[port], inference->model, function->id);
    }
    inference->frame = caller;
    release_facts(&frame.facts);
    remember_call(inference, &call);
}

/* An attribute whose reference the call leaves open is left out. */
static Attr *resolve_references(NodeRun *run, const Frame *frame) {
    Attr *resolved = NEW_ARRAY(Attr, run->attr_count);
    Attrs arguments = {frame->attrs, frame->attr_count};
    Attrs defaults = {frame->function->parameters.items, frame->function->parameters.count};
    size_t count = attrs_resolve((Attrs){run->attrs, run->attr_count}, arguments, defaults, resolved);
    /* A graph that the caller passes reads the caller's values, which this frame cannot see. */
    for (Attr *attr = resolved; attr < resolved + count; attr++)
        if (attr_holds_graphs(attr)) *attr = *attrs_find(run->attrs, run->attr_count, attr->name);
    run->attrs = resolved;
    run->attr_count = count;
    return resolved;
}

void run_node(Inference *inference, const Node *node) {
    const Model *model = inference->model;
    NodeRun run = {{.infer_graph = infer_graph, .demand = note_demand, .as_checker = inference->as_checker},
                   inference,
                   node,
                   node->attrs,
                   node->attr_count};
    Attr *resolved = inference->frame && has_references(&run) ? resolve_references(&run, inference->frame) : NULL;
    run.inputs = NEW_ARRAY(const Fact *, node->input_count);
    run.outputs = NEW_ARRAY(Fact, node->output_count);
    /* Copies, since on a cycle through a subgraph an input's fact can be replaced while the node runs. */
    Fact *held = NEW_ARRAY(Fact, node->input_count);
    for (size_t port = 0; port < node->input_count; port++) {
        if (node->inputs[port]) held[port] = fact_share(known_fact(inference, node->inputs[port]));
        run.inputs[port] = held[port].type ? &held[port] : NULL;
    }

    GraphId callee = node_callee(model, node);
    if (callee)
        run_function(&run, model_graph(model, callee));
    else
        run_operator(&run);
    for (SubgraphCursor at = {0}; next_subgraph(node, &at);)
        if (!map_has(&run.entered, at.graph)) enter_graph(&run, model_graph(model, at.graph), NULL);

    for (size_t port = 0; port < node->output_count; port++)
        store_fact(inference, node->outputs[port], run.outputs[port].type ? run.outputs[port] : fact_of_type(NULL));
    if (run.faulty) map_add(&inference->reported, node->id);
    for (size_t port = 0; port < node->input_count; port++) fact_clear(&held[port]);
    map_free(&run.entered);
    free(held);
    free((void *)run.inputs);
    free(run.outputs);
    free(resolved);
}
