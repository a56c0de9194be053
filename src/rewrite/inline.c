/* Putting a function's body, or a branch, in the place of the node that runs it. */
#include "base/interrupt.h"
#include "ir/copy.h"
#include "ir/fingerprint.h"
#include "ir/inlined.h"
#include "ops/schema.h"
#include "rewrite/cleanup.h"

/* `copier` has what the body reads from elsewhere, and `node` lies in its source. */
static void replace_by_body(Copier *copier, const Node *node, const Graph *body) {
    EditMark mark = edit_mark(copier->to);
    size_t count = MIN(node->output_count, body->outputs.count);
    ValueId *results = NEW_ARRAY(ValueId, count);
    copier->place = node->place;
    copy_body(copier, body->id, node->graph);
    for (size_t i = 0; i < count; i++) results[i] = copied_value(copier, body->outputs.items[i].value);
    edit_replace_all(copier->to, node->outputs, results, count, mark);
    free(results);
    map_free(&copier->values);
}

void inline_branch(Model *draft, NodeId node, GraphId branch) {
    Model *source = model_fork(draft);
    replace_by_body(&(Copier){.from = source, .to = draft}, model_node(source, node), model_graph(source, branch));
    model_release(source);
}

static bool means_the_same_in(const Model *model, const Node *node, GraphId caller) {
    int64_t own = graph_opset(model, node->graph, node->domain), callers = graph_opset(model, caller, node->domain);
    if (!callers || own == callers || node_callee(model, node)) return true;
    const OpSchema *schema = node_schema(model, node);
    return schema && schema == op_schema(node->domain, node->op, callers);
}

/* Imports what the function's nodes need, unless the caller's opsets would change what one of them means. */
static bool adopt_opsets(Model *draft, const Model *source, GraphId callee, GraphId caller) {
    Ids nodes = {0}, pending = {0};
    bool fits = true;
    for (vec_push(&pending, callee); pending.count;) {
        Ids own = graph_nodes(source, vec_pop(&pending));
        for (size_t i = 0; i < own.count; i++) {
            const Node *node = model_node(source, own.items[i]);
            fits = fits && means_the_same_in(source, node, caller);
            node_subgraph_ids(node, &pending);
            if (!graph_opset(source, caller, node->domain)) vec_push(&nodes, node->id);
        }
        vec_free(&own);
    }
    for (size_t i = 0; fits && i < nodes.count; i++) {
        Name domain = model_node(source, nodes.items[i])->domain;
        edit_set_opset(draft, caller, domain, graph_opset(source, callee, domain));
    }
    vec_free(&nodes);
    vec_free(&pending);
    return fits;
}

static bool inline_call(Model *draft, NodeId id) {
    Model *source = model_fork(draft);
    const Node *call = model_node(source, id);
    const Graph *callee = model_graph(source, node_callee(source, call));
    bool fits = adopt_opsets(draft, source, callee->id, call->graph);
    if (fits) {
        Name scope = name_format("%s/", name_size(call->name) ? call->name : call->op);
        Copier copier = {.from = source, .to = draft, .prefix = scope, .call = call, .callee = callee};
        for (size_t i = 0; i < callee->inputs.count; i++)
            map_put(&copier.values, callee->inputs.items[i].value, node_input(call, i));
        edit_because(draft, NAME("inline"), &id, 1);
        replace_by_body(&copier, call, callee);
    }
    model_release(source);
    return fits;
}

static bool check_size(const Model *model, const NodeId *calls, size_t count, Error *error) {
    Map sizes = {0};
    size_t total = 0, at = 0;
    for (; at < count && total <= MAX_INLINED_NODES; at++)
        if (node_callee(model, model_node(model, calls[at])))
            total += inlined_size(model, model_node(model, calls[at]), &sizes);
    map_free(&sizes);
    return total <= MAX_INLINED_NODES ||
           fail_as(error, ERROR_LIMIT,
                   "cannot inline %s: its function calls itself, or the model would have more than %d nodes",
                   node_text(model, model_node(model, calls[at - 1])).text, MAX_INLINED_NODES);
}

bool inline_calls(Model *draft, const NodeId *calls, size_t count, size_t *hits, Error *error) {
    if (!check_size(draft, calls, count, error)) return false;
    Ids pending = {0};
    for (size_t i = 0; i < count; i++) vec_push(&pending, calls[i]);
    bool ok = true;
    for (size_t i = 0; ok && i < pending.count; i++) {
        const Node *call = model_node(draft, pending.items[i]);
        NodeId last = draft->lineage->last_node;
        if (call && node_callee(draft, call)) *hits += inline_call(draft, call->id);
        for (NodeId id = table_next(&draft->nodes, last); id; id = table_next(&draft->nodes, id))
            if (node_callee(draft, model_node(draft, id))) vec_push(&pending, id);
        ok = keep_going(error);
    }
    vec_free(&pending);
    return ok;
}
