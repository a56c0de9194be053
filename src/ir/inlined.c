#include "ir/inlined.h"

static size_t size_at_depth(const Model *model, const Node *node, Map *sizes, int depth) {
    Ids graphs = {0};
    size_t total = 1;
    node_subgraph_ids(node, &graphs);
    if (node_callee(model, node)) vec_push(&graphs, node_callee(model, node));
    for (size_t i = 0; i < graphs.count; i++) {
        if (!map_has(sizes, graphs.items[i])) {
            map_put(sizes, graphs.items[i], MAX_INLINED_NODES + 1);
            Ids nodes = graph_nodes(model, graphs.items[i]);
            size_t size = depth < MAX_NESTING ? 0 : MAX_INLINED_NODES + 1;
            for (size_t k = 0; k < nodes.count && size <= MAX_INLINED_NODES; k++)
                size += size_at_depth(model, model_node(model, nodes.items[k]), sizes, depth + 1);
            map_put(sizes, graphs.items[i], size);
            vec_free(&nodes);
        }
        total += map_get(sizes, graphs.items[i]);
    }
    vec_free(&graphs);
    return MIN(total, MAX_INLINED_NODES + 1);
}

size_t inlined_size(const Model *model, const Node *node, Map *sizes) {
    return size_at_depth(model, node, sizes, 0);
}
