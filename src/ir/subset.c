#include "ir/subset.h"

#include <string.h>

enum { MEMBER = 1, WHOLE = 2 };

Subset subset_new(const Model *model) {
    return (Subset){model_retain(model), NEW_ARRAY(uint8_t, model->lineage->last_node + 1),
                    NEW_ARRAY(uint8_t, model->lineage->last_value + 1)};
}

void subset_free(Subset *subset) {
    model_release(subset->model);
    free(subset->nodes);
    free(subset->values);
    *subset = (Subset){0};
}

void subset_add_node(Subset *subset, NodeId id) {
    const Node *node = model_node(subset->model, id);
    subset->nodes[id] = MEMBER | WHOLE;
    for (size_t port = 0; port < node->output_count; port++)
        if (node->outputs[port]) subset->values[node->outputs[port]] = MEMBER;
}

void subset_add_value(Subset *subset, ValueId id) {
    NodeId producer = model_value(subset->model, id)->producer;
    subset->values[id] = MEMBER;
    if (producer) subset->nodes[producer] |= MEMBER;
}

/* Not fnmatch, for which the brackets and backslashes in real names would be special. */
static bool glob_matches(const char *glob, const char *text) {
    const char *star = NULL, *resume = NULL;
    while (*text) {
        if (*glob == '*') {
            star = ++glob;
            resume = text;
        } else if (*glob == '?' || *glob == *text) {
            glob++;
            text++;
        } else if (star) {
            glob = star;
            text = ++resume;
        } else {
            return false;
        }
    }
    return glob[strspn(glob, "*")] == '\0';
}

size_t subset_add_named(Subset *subset, const char *glob) {
    size_t found = 0;
    EACH_NODE (id, subset->model) {
        Name name = model_node(subset->model, id)->name;
        if (!name_size(name) || !glob_matches(glob, name)) continue;
        subset_add_node(subset, id);
        found++;
    }
    EACH_VALUE (id, subset->model) {
        if (!glob_matches(glob, name_or_empty(model_value(subset->model, id)->name))) continue;
        subset_add_value(subset, id);
        found++;
    }
    return found;
}

size_t subset_add_operator(Subset *subset, const char *glob) {
    size_t found = 0;
    EACH_NODE (id, subset->model) {
        const Node *node = model_node(subset->model, id);
        const char *op = name_or_empty(node->op);
        if (!glob_matches(glob, op) &&
            !(name_size(node->domain) && glob_matches(glob, phrase("%s.%s", node->domain, op).text)))
            continue;
        subset_add_node(subset, id);
        found++;
    }
    return found;
}

static uint8_t combine(uint8_t a, SubsetOperation operation, uint8_t b) {
    if (operation == SUBSET_UNION) return a | b;
    if (operation == SUBSET_INTERSECTION) return a && b ? a | b : 0;
    return b ? 0 : a;
}

void subset_combine(Subset *subset, SubsetOperation operation, const Subset *other) {
    EACH_NODE (id, subset->model) subset->nodes[id] = combine(subset->nodes[id], operation, other->nodes[id]);
    EACH_VALUE (id, subset->model) subset->values[id] = combine(subset->values[id], operation, other->values[id]);
}

typedef struct {
    Subset reached;
    uint8_t *crossed; /* by value id */
    bool downward;
    Ids next; /* the values to cross in the next step */
} Walk;

static void reach(Walk *walk, NodeId id) {
    if (!id || walk->reached.nodes[id]) return;
    const Node *node = model_node(walk->reached.model, id);
    subset_add_node(&walk->reached, id);
    if (!walk->downward) node_reads(walk->reached.model, node, &walk->next);
    for (size_t port = 0; walk->downward && port < node->output_count; port++)
        if (node->outputs[port]) vec_push(&walk->next, node->outputs[port]);
}

/* A use inside a subgraph counts as one by the node that owns it, which is also where a subgraph's results go. */
static void cross(Walk *walk, ValueId id) {
    const Model *model = walk->reached.model;
    const Value *value = model_value(model, id);
    if (walk->crossed[id]) return;
    walk->crossed[id] = true;
    if (!walk->downward) {
        reach(walk, value->producer);
        return;
    }
    EACH_USE (use, model, id) {
        NodeId user = use.node ? use.node : model_graph(model, use.graph)->owner;
        NodeId ancestor = user ? node_ancestor_in(model, user, value->graph) : 0;
        reach(walk, ancestor ? ancestor : user);
    }
}

Subset subset_walk(const Subset *from, bool downward, size_t steps) {
    const Model *model = from->model;
    Walk walk = {subset_new(model), NEW_ARRAY(uint8_t, model->lineage->last_value + 1), downward};
    EACH_NODE (id, model)
        if (from->nodes[id] & WHOLE) reach(&walk, id);
    EACH_VALUE (id, model)
        if (from->values[id]) vec_push(&walk.next, id);
    for (; steps > 0 && walk.next.count > 0; steps--) {
        Ids frontier = walk.next;
        walk.next = (Ids){0};
        for (size_t i = 0; i < frontier.count; i++) cross(&walk, frontier.items[i]);
        vec_free(&frontier);
    }
    vec_free(&walk.next);
    free(walk.crossed);
    return walk.reached;
}

void subset_list(const Subset *subset, Ids *nodes, Ids *values) {
    EACH_VALUE (id, subset->model)
        if (subset->values[id] && !model_value(subset->model, id)->producer) vec_push(values, id);
    Ids order = model_nodes(subset->model);
    for (size_t i = 0; i < order.count; i++) {
        const Node *node = model_node(subset->model, order.items[i]);
        if (subset->nodes[node->id]) vec_push(nodes, node->id);
        for (size_t port = 0; port < node->output_count; port++)
            if (subset->values[node->outputs[port]]) vec_push(values, node->outputs[port]);
    }
    vec_free(&order);
}
