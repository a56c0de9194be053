#include "rewrite/levels.h"

/* Room between neighbours for the nodes that rules put there. */
enum { LEVEL_GAP = 1024 };

void node_producers(const Model *model, const Node *node, Ids *producers) {
    size_t kept = producers->count;
    node_reads(model, node, producers);
    for (size_t i = kept; i < producers->count; i++) {
        const Value *value = model_value(model, producers->items[i]);
        if (value->producer && value->graph == node->graph) producers->items[kept++] = value->producer;
    }
    producers->count = kept;
}

void node_users(const Model *model, const Node *node, Ids *users) {
    for (size_t port = 0; port < node->output_count; port++) {
        if (!node->outputs[port]) continue;
        EACH_USE (use, model, node->outputs[port]) {
            NodeId reader = use.node ? use.node : model_graph(model, use.graph)->owner;
            NodeId user = reader ? node_ancestor_in(model, reader, node->graph) : 0;
            if (user) vec_push(users, user);
        }
    }
}

static uint64_t highest_producer(const Levels *levels, const Model *model, const Node *node, Ids *scratch) {
    uint64_t highest = 0;
    for (node_producers(model, node, scratch); scratch->count;) {
        uint64_t level = level_of(levels, vec_pop(scratch));
        highest = MAX(highest, level);
    }
    return highest;
}

static void level_all(Levels *levels, const Model *model) {
    Ids nodes = model_nodes(model), scratch = {0};
    for (size_t i = 0; i < nodes.count; i++) {
        const Node *node = model_node(model, nodes.items[i]);
        levels->by_node.items[node->id] = highest_producer(levels, model, node, &scratch) + LEVEL_GAP;
    }
    vec_free(&nodes);
    vec_free(&scratch);
}

typedef struct {
    const Model *model;
    Ids queue;
} Repair;

static void note_edited(void *context, uint32_t id) {
    Repair *repair = context;
    for (const Node *node = model_node(repair->model, id); node;
         node = model_node(repair->model, model_graph(repair->model, node->graph)->owner))
        vec_push(&repair->queue, node->id);
}

/* False once it has cost as much as starting afresh, which also ends it on a cycle. */
static bool level_edited(Levels *levels, const Model *model) {
    Repair repair = {model};
    Ids scratch = {0};
    uint64_t *by_node = levels->by_node.items;
    table_compare(&levels->nodes, &model->nodes, note_edited, &repair);
    size_t edited = repair.queue.count, done = 0;
    for (; done < repair.queue.count && done < model->node_count; done++) {
        const Node *node = model_node(model, repair.queue.items[done]);
        uint64_t least = done < edited ? highest_producer(levels, model, node, &scratch) + 1 : 0;
        by_node[node->id] = MAX(by_node[node->id], least);
        for (node_users(model, node, &scratch); scratch.count;) {
            NodeId user = vec_pop(&scratch);
            if (by_node[user] > by_node[node->id]) continue;
            by_node[user] = by_node[node->id] + 1;
            vec_push(&repair.queue, user);
        }
    }
    bool finished = done == repair.queue.count;
    vec_free(&repair.queue);
    vec_free(&scratch);
    return finished;
}

void levels_update(Levels *levels, const Model *model) {
    if (levels->nodes.root == model->nodes.root) return;
    while (levels->by_node.count <= model->lineage->last_node) vec_push(&levels->by_node, 0);
    if (!levels->nodes.root || !level_edited(levels, model)) level_all(levels, model);
    table_clear(&levels->nodes);
    levels->nodes = table_share(&model->nodes);
}

void levels_free(Levels *levels) {
    vec_free(&levels->by_node);
    table_clear(&levels->nodes);
}
