#include "compare/cone.h"

#include <string.h>

#include "ir/fingerprint.h"

/* On the stack, marks a node whose reads have all been visited. */
#define NODE_DONE ((uint64_t)1 << 32)

Cone cone_of(const Model *model, const ValueId *values, size_t count, bool (*stop)(void *context, ValueId value),
             void *context) {
    Cone cone = {0};
    Map seen = {0};
    Ids reads = {0};
    VEC(uint64_t) stack = {0};
    for (size_t i = count; i-- > 0;) vec_push(&stack, values[i]);
    while (stack.count) {
        uint64_t top = vec_pop(&stack);
        if (top & NODE_DONE) {
            vec_push(&cone.nodes, (NodeId)top);
            continue;
        }
        const Value *value = model_value(model, (ValueId)top);
        if (!value || !map_add(&seen, top) || value_is_constant(model, value->id)) continue;
        if (!value->producer || (stop && stop(context, value->id))) {
            vec_push(&cone.edge, value->id);
        } else if (map_add(&seen, NODE_DONE | value->producer)) {
            vec_push(&stack, NODE_DONE | value->producer);
            reads.count = 0;
            node_reads(model, model_node(model, value->producer), &reads);
            while (reads.count) vec_push(&stack, vec_pop(&reads));
        }
    }
    vec_free(&stack);
    vec_free(&reads);
    map_free(&seen);
    return cone;
}

bool stop_at_keys(void *map, ValueId value) {
    return map_has(map, value);
}

void cone_free(Cone *cone) {
    vec_free(&cone->nodes);
    vec_free(&cone->edge);
}

void node_contents(const Model *model, NodeId node, Map *seen, Ids *contents) {
    size_t next = contents->count;
    Ids graphs = {0};
    for (vec_push(contents, node); next < contents->count; next++) {
        const Node *outer = model_node(model, contents->items[next]);
        GraphId callee = node_callee(model, outer);
        node_subgraph_ids(outer, &graphs);
        if (callee && map_add(seen, callee)) vec_push(&graphs, callee);
        while (graphs.count) {
            Ids inner = graph_nodes(model, vec_pop(&graphs));
            for (size_t i = 0; i < inner.count; i++) vec_push(contents, inner.items[i]);
            vec_free(&inner);
        }
    }
    vec_free(&graphs);
}

NodeId node_unknown_part(const Model *model, NodeId node) {
    const Node *outer = model_node(model, node);
    if (!node_has_subgraphs(outer) && !node_callee(model, outer)) return node_schema(model, outer) ? 0 : node;
    Map seen = {0};
    Ids contents = {0};
    NodeId unknown = 0;
    node_contents(model, node, &seen, &contents);
    for (size_t i = 0; i < contents.count && !unknown; i++) {
        const Node *part = model_node(model, contents.items[i]);
        if (!node_callee(model, part) && !node_schema(model, part)) unknown = part->id;
    }
    vec_free(&contents);
    map_free(&seen);
    return unknown;
}

int64_t node_int(const Node *node, const char *name, int64_t otherwise) {
    const Attr *attr = node_attr(node, name);
    return attr && attr->kind == ATTR_INT && attr->count ? attr->ints[0] : otherwise;
}
