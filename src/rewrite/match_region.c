/* Regions: growing the largest convex group of one class from a node, and matching its inputs and results. */
#include "base/map.h"
#include "rewrite/match_goal.h"

/* Growing may take this many steps for each node that joins, beyond the budget. */
enum { STEPS_PER_MEMBER = 64 };

typedef struct {
    Matcher *matcher;
    const Term *term;
    const Node *seed;
    bool stops_at_inputs; /* it leaves out what the pattern's inputs could be, even if that is of its class */
    bool stopped;         /* there was such a node */
    Ids nodes, queue, stack;
    Map members;
    Map before, after; /* outsiders that are known to lead to the region, and to follow from it */
    uint64_t lowest, highest;
} Growth;

static bool is_in_class(Matcher *matcher, const Term *term, const Node *node) {
    if (node_is(node, "Constant") || matcher->error.kind) return false;
    if (node_set_has(&matcher->avoided, node->id)) return false;
    if (matcher->rewrites && node_is_unfamiliar(matcher->model, node, NULL)) return false;
    if (term->op_class == CLASS_OTHER)
        return matcher->in_class && matcher->in_class(matcher, term->class_name, node->id);
    const OpSchema *schema = schema_of(matcher, node);
    return schema && schema->def->op_class == term->op_class;
}

static bool could_be_input(const Matcher *matcher, const Term *input, const Node *node) {
    if (input->kind != TERM_VARIABLE) return is_one_of(node, input->ops);
    const Definition *definition = matcher->pattern->variables.items[input->slot].definition;
    const Binding *binding = &matcher->bindings.items[input->slot];
    if (binding->bound && !input->many) return producer_of(matcher, binding->value) == node;
    return definition && is_one_of(node, definition->term->ops);
}

static bool may_join(Growth *growth, const Node *node) {
    if (map_has(&growth->members, node->id) || node_set_has(&growth->matcher->claimed, node->id) ||
        !is_in_class(growth->matcher, growth->term, node))
        return false;
    EACH_IN (input, growth->term->inputs)
        if (could_be_input(growth->matcher, *input, node)) {
            growth->stopped = true;
            if (growth->stops_at_inputs) return false;
        }
    return true;
}

static void join(Growth *growth, const Node *node) {
    map_add(&growth->members, node->id);
    vec_push(&growth->nodes, node->id);
    growth->matcher->steps += STEPS_PER_MEMBER;
}

static size_t node_use_count(const Model *model, const Node *node) {
    size_t count = 0;
    for (size_t port = 0; port < node->output_count; port++)
        if (node->outputs[port]) count += value_use_count(model_value(model, node->outputs[port]));
    return count;
}

/* A node joins once all its uses are inside. Nothing then leaves but through the seed, which makes it convex. */
static void grow_upstream(Growth *growth) {
    const Model *model = growth->matcher->model;
    Map uses_inside = {0};
    join(growth, growth->seed);
    for (size_t i = 0; i < growth->nodes.count && spend(growth->matcher, 1); i++) {
        const Node *node = model_node(model, growth->nodes.items[i]);
        for (size_t port = 0; port < node->input_count; port++) {
            const Node *producer = producer_of(growth->matcher, node->inputs[port]);
            if (producer && producer->graph == node->graph &&
                ++*map_slot(&uses_inside, producer->id) == node_use_count(model, producer) &&
                may_join(growth, producer))
                join(growth, producer);
        }
    }
    map_free(&uses_inside);
}

/* Whether a path joins the node and the region through an outsider, upstream of the node or else downstream. */
static bool has_detour(Growth *growth, const Node *node, bool upstream) {
    Matcher *matcher = growth->matcher;
    void (*neighbours)(const Model *, const Node *, Ids *) = upstream ? node_producers : node_users;
    Map *known = upstream ? &growth->after : &growth->before;
    Ids *front = &growth->stack;
    size_t outsiders = front->count = 0;
    neighbours(matcher->model, node, front);
    for (size_t i = 0; i < front->count; i++)
        if (!map_has(&growth->members, front->items[i])) front->items[outsiders++] = front->items[i];
    node_set_clear(&matcher->seen);
    front->count = outsiders;
    /* Breadth first: a mask that feeds every layer then costs one layer for each, not all those before it. */
    for (size_t i = 0; i < front->count; i++) {
        NodeId id = front->items[i];
        if (map_has(&growth->members, id) || map_has(known, id) || !spend(matcher, 1))
            return map_add(known, node->id), true;
        uint64_t level = level_of(&matcher->levels, id);
        if ((upstream ? level > growth->lowest : level < growth->highest) && node_set_add(&matcher->seen, id))
            neighbours(matcher->model, model_node(matcher->model, id), front);
    }
    return false;
}

static void grow_both_ways(Growth *growth) {
    Matcher *matcher = growth->matcher;
    levels_update(&matcher->levels, matcher->model);
    growth->lowest = growth->highest = level_of(&matcher->levels, growth->seed->id);
    vec_push(&growth->queue, growth->seed->id);
    for (size_t i = 0; i < growth->queue.count && spend(matcher, 0); i++) {
        const Node *node = model_node(matcher->model, growth->queue.items[i]);
        if (i && (!may_join(growth, node) || has_detour(growth, node, true) || has_detour(growth, node, false)))
            continue;
        join(growth, node);
        growth->lowest = MIN(growth->lowest, level_of(&matcher->levels, node->id));
        growth->highest = MAX(growth->highest, level_of(&matcher->levels, node->id));
        node_producers(matcher->model, node, &growth->queue);
        node_users(matcher->model, node, &growth->queue);
    }
}

static int compare_places(const void *left, const void *right, void *model) {
    const Node *a = model_node(model, *(const NodeId *)left), *b = model_node(model, *(const NodeId *)right);
    return a->place != b->place ? (a->place < b->place ? -1 : 1) : (a->id > b->id) - (a->id < b->id);
}

static Values keep_values(Matcher *matcher, Ids *ids) {
    ValueId *kept = arena_alloc(&matcher->arena, (ids->count + 1) * sizeof *kept);
    if (ids->count) memcpy(kept, ids->items, ids->count * sizeof *kept);
    return (Values){kept, (uint32_t)ids->count};
}

static Values region_inputs(Growth *growth) {
    const Model *model = growth->matcher->model;
    Ids *reads = &growth->stack;
    Map listed = {0};
    size_t count = reads->count = 0;
    EACH_IN (id, growth->nodes) node_reads(model, model_node(model, *id), reads);
    for (size_t i = 0; i < reads->count; i++) {
        NodeId producer = model_value(model, reads->items[i])->producer;
        if (!(producer && map_has(&growth->members, producer)) && map_add(&listed, reads->items[i]))
            reads->items[count++] = reads->items[i];
    }
    reads->count = count;
    map_free(&listed);
    return keep_values(growth->matcher, reads);
}

static bool is_used_outside(const Growth *growth, ValueId value) {
    EACH_USE (use, growth->matcher->model, value)
        if (!use.node || !map_has(&growth->members, use.node)) return true;
    return false;
}

static Values region_results(Growth *growth) {
    Ids *results = &growth->stack;
    results->count = 0;
    EACH_IN (id, growth->nodes) {
        const Node *node = model_node(growth->matcher->model, *id);
        for (size_t port = 0; port < node->output_count; port++)
            if (node->outputs[port] && is_used_outside(growth, node->outputs[port]))
                vec_push(results, node->outputs[port]);
    }
    return keep_values(growth->matcher, results);
}

static void growth_free(Growth *growth) {
    vec_free(&growth->nodes);
    vec_free(&growth->queue);
    vec_free(&growth->stack);
    map_free(&growth->members);
    map_free(&growth->before);
    map_free(&growth->after);
}

static bool match_grown(Growth *growth, const Terms *names, const Goal *next) {
    Matcher *matcher = growth->matcher;
    const Term *term = growth->term;
    bool is_root = names && matcher->pattern->roots.items[0].definition->term == term;
    int64_t budget = matcher->steps;
    (names ? grow_both_ways : grow_upstream)(growth);
    /* A root is grown once for all its nodes, unless the smaller region from each of them has to be tried too. */
    is_root &= !growth->stopped;
    matcher->steps = MIN(matcher->steps, budget) - (is_root ? 0 : (int64_t)growth->nodes.count);
    qsort_r(growth->nodes.items, growth->nodes.count, sizeof(NodeId), compare_places, (void *)matcher->model);
    EACH_IN (id, growth->nodes) {
        vec_push(&matcher->visits, (Visit){model_node(matcher->model, *id), term});
        if (is_root) vec_push(&matcher->root_region, *id);
    }
    matcher->score += SCORE_MATCHED;
    Goal inputs = {match_unordered, next, term, term->inputs, region_inputs(growth)}, results = {0};
    if (names) results = (Goal){match_outputs, &inputs, term, *names, region_results(growth), growth->seed};
    growth_free(growth);
    if (names && !results.values.count) return MISS(matcher, term, "nothing uses the region");
    return proceed(matcher, names ? &results : &inputs);
}

bool match_region(Matcher *matcher, const Term *term, const Node *seed, const Terms *names, const Goal *next) {
    if (!is_in_class(matcher, term, seed))
        return MISS(matcher, term, "%s is not of the class %s", node_text(matcher->model, seed).text, term->class_name);
    Checkpoint start = checkpoint(matcher);
    Growth largest = {matcher, term, seed}, smaller = {matcher, term, seed, .stops_at_inputs = true};
    if (match_grown(&largest, names, next)) return true;
    backtrack(matcher, start);
    return largest.stopped && match_grown(&smaller, names, next);
}
