/* Removing what nothing needs, and what is no longer true. */
#include "base/interrupt.h"
#include "infer/infer.h"
#include "ir/fingerprint.h"
#include "rewrite/cleanup.h"

static void add_callees(const Model *model, GraphId graph, Map *called, Ids *pending) {
    Ids nodes = graph_nodes(model, graph);
    for (size_t i = 0; i < nodes.count; i++) {
        const Node *node = model_node(model, nodes.items[i]);
        GraphId callee = node_callee(model, node);
        if (callee && map_add(called, callee)) vec_push(pending, callee);
        node_subgraph_ids(node, pending);
    }
    vec_free(&nodes);
}

static bool has_functions(const Model *model) {
    return table_next(&model->function_names, 0) != 0;
}

static size_t remove_uncalled_functions(Model *draft) {
    Map called = {0};
    Ids pending = {0};
    size_t removed = 0;
    for (vec_push(&pending, draft->main); pending.count;) add_callees(draft, vec_pop(&pending), &called, &pending);
    EACH_GRAPH (id, draft) {
        if (model_graph(draft, id)->role != GRAPH_FUNCTION || map_has(&called, id)) continue;
        edit_remove_graph(draft, id);
        removed++;
    }
    map_free(&called);
    vec_free(&pending);
    return removed;
}

bool remove_dead_code(Model *draft, size_t *hits, Error *error) {
    EACH_VALUE (id, draft) {
        if (!keep_going(error)) return false;
        if (model_value(draft, id)->uses) continue;
        edit_prune(draft, id);
        *hits += !model_value(draft, id);
    }
    if (has_functions(draft)) *hits += remove_uncalled_functions(draft);
    return true;
}

static bool is_stale(const Type *claimed, const Type *inferred) {
    if (types_contradict(claimed, inferred)) return true;
    for (int axis = 0; claimed->rank == inferred->rank && axis < claimed->rank; axis++) {
        Size size = inferred->dims[axis];
        if (size_is_const(claimed->dims[axis]) && !size_is_const(size) && size_is_named(size)) return true;
    }
    return false;
}

bool remove_stale_info(Model *draft, size_t *hits, Error *error) {
    EACH_VALUE (id, draft) {
        const Type *claimed = model_value(draft, id)->info_type;
        if (!claimed || !is_stale(claimed, infer_type(draft, id))) continue;
        edit_set_info(draft, id, NULL, NULL);
        ++*hits;
    }
    return keep_going(error);
}
