#include "ir/fingerprint.h"
#include "ops/schema.h"
#include "rewrite/cleanup.h"

enum { IMPURE = 1, PURE };

static bool is_pure_at(const Model *model, const Node *node, Map *memo, int depth);

static bool graph_is_pure(const Model *model, GraphId graph, Map *memo, int depth) {
    if (map_has(memo, graph)) return map_get(memo, graph) == PURE;
    /* Entered first, so that a function that calls itself ends the search. */
    map_put(memo, graph, IMPURE);
    Ids nodes = graph_nodes(model, graph);
    bool pure = depth < MAX_NESTING;
    for (size_t i = 0; pure && i < nodes.count; i++)
        pure = is_pure_at(model, model_node(model, nodes.items[i]), memo, depth + 1);
    vec_free(&nodes);
    map_put(memo, graph, pure ? PURE : IMPURE);
    return pure;
}

static bool is_pure_at(const Model *model, const Node *node, Map *memo, int depth) {
    GraphId callee = node_callee(model, node);
    const OpSchema *schema = callee ? NULL : node_schema(model, node);
    bool pure = callee ? graph_is_pure(model, callee, memo, depth) : schema && !(schema->traits & OP_RANDOM);
    Ids subgraphs = {0};
    node_subgraph_ids(node, &subgraphs);
    for (size_t i = 0; pure && i < subgraphs.count; i++) pure = graph_is_pure(model, subgraphs.items[i], memo, depth);
    vec_free(&subgraphs);
    return pure;
}

bool node_is_pure(const Model *model, const Node *node, Map *memo) {
    return is_pure_at(model, node, memo, 0);
}
