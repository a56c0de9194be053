/* What a node depends on, and the order in which the nodes of a graph can run. */
#include <string.h>

#include "base/map.h"
#include "ir/records.h"

/* The low halves of the keys, which are ids. */
static Ids ids_of(const KeySet *set) {
    size_t count = keyset_count(set);
    uint64_t *keys = mem_resize(NULL, count, sizeof *keys);
    Ids ids = {mem_resize(NULL, count, sizeof *ids.items), count, count};
    keyset_list(set, keys);
    for (size_t i = 0; i < count; i++) ids.items[i] = (uint32_t)keys[i];
    free(keys);
    return ids;
}

Ids graph_initializers(const Model *model, GraphId graph) {
    return ids_of(table_get(&model->initializers, graph));
}

typedef struct {
    const Model *model;
    GraphId outside; /* the graph of the node whose captures these are */
    Map seen;
    Ids *captures;
} CaptureSearch;

static void note_read(CaptureSearch *search, ValueId id) {
    const Value *value = model_value(search->model, id);
    if (value && graph_encloses(search->model, value->graph, search->outside) && map_add(&search->seen, id))
        vec_push(search->captures, id);
}

static void search_subgraphs(CaptureSearch *search, const Node *node);

static void search_graph(CaptureSearch *search, const Graph *graph) {
    const KeySet *members = table_get(&search->model->members, graph->id);
    EACH_KEY (key, members) {
        const Node *node = model_node(search->model, (NodeId)key);
        for (size_t port = 0; port < node->input_count; port++) note_read(search, node->inputs[port]);
        search_subgraphs(search, node);
    }
    for (size_t i = 0; i < graph->outputs.count; i++) note_read(search, graph->outputs.items[i].value);
}

static void search_subgraphs(CaptureSearch *search, const Node *node) {
    for (const Attr *attr = node->attrs; attr < node->attrs + node->attr_count; attr++)
        for (size_t i = 0; attr_holds_graphs(attr) && i < attr->count; i++)
            search_graph(search, model_graph(search->model, attr->graphs[i]));
}

void node_captures(const Model *model, const Node *node, Ids *captures) {
    CaptureSearch search = {model, node->graph, .captures = captures};
    search_subgraphs(&search, node);
    map_free(&search.seen);
}

void node_reads(const Model *model, const Node *node, Ids *reads) {
    for (size_t port = 0; port < node->input_count; port++)
        if (node->inputs[port]) vec_push(reads, node->inputs[port]);
    if (node->attr_count) node_captures(model, node, reads);
}

/* The node of this graph that makes the value, or NULL. */
static const Node *local_producer(const Model *model, GraphId graph, ValueId id) {
    const Value *value = model_value(model, id);
    return value->graph == graph ? model_node(model, value->producer) : NULL;
}

static bool is_in_order(const Model *model, GraphId graph, const Ids *nodes) {
    Ids reads = {0};
    bool ordered = true;
    for (size_t i = 0; ordered && i < nodes->count; i++) {
        const Node *node = model_node(model, nodes->items[i]);
        for (node_reads(model, node, &reads); reads.count;) {
            const Node *producer = local_producer(model, graph, vec_pop(&reads));
            ordered &= !producer || member_key(producer) < member_key(node);
        }
    }
    vec_free(&reads);
    return ordered;
}

/* Depth first with a stack of its own, on which a flagged id is a node whose producers are all listed. */
static void list_with_producers(const Model *model, GraphId graph, Ids *stack, Map *seen, Ids *sorted) {
    const uint32_t ready = (uint32_t)1 << 31;
    Ids reads = {0};
    while (stack->count) {
        NodeId id = vec_pop(stack);
        if (id & ready) vec_push(sorted, id & ~ready);
        if (id & ready || !map_add(seen, id)) continue;
        vec_push(stack, id | ready);
        for (node_reads(model, model_node(model, id), &reads); reads.count;) {
            const Node *producer = local_producer(model, graph, vec_pop(&reads));
            if (producer) vec_push(stack, producer->id);
        }
    }
    vec_free(&reads);
}

static Ids ordered_nodes(const Model *model, GraphId graph) {
    Ids placed = ids_of(table_get(&model->members, graph));
    if (is_in_order(model, graph, &placed)) return placed;
    Ids stack = {0}, sorted = {0};
    Map seen = {0};
    while (placed.count) vec_push(&stack, vec_pop(&placed));
    list_with_producers(model, graph, &stack, &seen, &sorted);
    map_free(&seen);
    vec_free(&stack);
    vec_free(&placed);
    return sorted;
}

/* Passes that follow each other mostly find the main graph as it was, so its last order is kept. */
Ids graph_nodes(const Model *model, GraphId graph) {
    static struct {
        uint64_t stamps[4];
        Ids nodes;
    } last;
    if (graph != model->main || table_observer) return ordered_nodes(model, graph);
    uint64_t stamps[] = {model->nodes.stamp, model->values.stamp, model->graphs.stamp, model->members.stamp};
    if (memcmp(stamps, last.stamps, sizeof stamps) != 0) {
        vec_free(&last.nodes);
        last.nodes = ordered_nodes(model, graph);
        memcpy(last.stamps, stamps, sizeof stamps);
    }
    return (Ids){mem_copy(last.nodes.items, last.nodes.count * sizeof(NodeId)), last.nodes.count, last.nodes.count};
}

void node_subgraph_ids(const Node *node, Ids *graphs) {
    for (const Attr *attr = node->attrs; attr < node->attrs + node->attr_count; attr++)
        for (size_t i = 0; attr_holds_graphs(attr) && i < attr->count; i++) vec_push(graphs, attr->graphs[i]);
}

void graph_nodes_deep(const Model *model, GraphId graph, OwnerPlace place, Ids *all) {
    Ids nodes = graph_nodes(model, graph), subgraphs = {0};
    for (size_t i = 0; i < nodes.count; i++) {
        subgraphs.count = 0;
        node_subgraph_ids(model_node(model, nodes.items[i]), &subgraphs);
        if (place == OWNER_FIRST) vec_push(all, nodes.items[i]);
        for (size_t k = 0; k < subgraphs.count; k++) graph_nodes_deep(model, subgraphs.items[k], place, all);
        if (place == OWNER_LAST) vec_push(all, nodes.items[i]);
    }
    vec_free(&nodes);
    vec_free(&subgraphs);
}

Ids model_nodes(const Model *model) {
    Ids all = {0};
    if (table_next(&model->graphs, 0) == model->main && !table_next(&model->graphs, model->main))
        return graph_nodes(model, model->main);
    EACH_GRAPH (id, model)
        if (model_graph(model, id)->role != GRAPH_SUB) graph_nodes_deep(model, id, OWNER_FIRST, &all);
    return all;
}

void graph_unread_results(const Model *model, GraphId graph, Ids *values) {
    Ids nodes = graph_nodes(model, graph);
    for (size_t i = 0; i < nodes.count; i++) {
        ValueId value = node_unread_result(model, model_node(model, nodes.items[i]));
        if (value) vec_push(values, value);
    }
    vec_free(&nodes);
}
