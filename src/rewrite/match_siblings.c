/* Matching any number of roots that are alike and share a value, such as all the MatMuls on one input. */
#include "rewrite/match_goal.h"

typedef struct {
    const Term *term;
    const Node *first;
    NodeSet seen;
    Ids results;
} Siblings;

/* What the first sibling has bound stays bound, so that the others must share it. */
static void consider(Matcher *matcher, Siblings *siblings, const Node *node) {
    if (!node_output(node, 0) || node_set_has(&matcher->claimed, node->id)) return;
    if (!node_set_add(&siblings->seen, node->id)) return;
    Checkpoint start = checkpoint(matcher);
    if (match_value(matcher, siblings->term, node->outputs[0], NULL)) vec_push(&siblings->results, node->outputs[0]);
    backtrack(matcher, start);
}

static void gather(Matcher *matcher, Siblings *siblings, ValueId value, uint32_t height) {
    EACH_USE (use, matcher->model, value) {
        const Node *node = model_node(matcher->model, use.node);
        if (!spend(matcher, 1)) return;
        if (!node || node->graph != siblings->first->graph) continue;
        consider(matcher, siblings, node);
        for (size_t port = 0; height > 1 && port < node->output_count; port++)
            if (node->outputs[port]) gather(matcher, siblings, node->outputs[port], height - 1);
    }
}

/* The first results of the node and of its siblings; none if the node itself does not match. */
static Values find_siblings(Matcher *matcher, const Term *term, const Node *node) {
    const Root *root = &matcher->pattern->roots.items[0];
    if (!node_output(node, 0) || !match_value(matcher, term, node->outputs[0], NULL)) return (Values){0};
    EACH_IN (collector, term->collectors) matcher->bindings.items[collector->element] = (Binding){0};
    Siblings siblings = {term, node};
    node_set_add(&siblings.seen, node->id);
    vec_push(&siblings.results, node->outputs[0]);
    ValueId shared = matcher->bindings.items[root->link].value;
    if (shared) gather(matcher, &siblings, shared, root->height);
    size_t bytes = siblings.results.count * sizeof(ValueId);
    Values found = {memcpy(arena_alloc(&matcher->arena, bytes), siblings.results.items, bytes),
                    (uint32_t)siblings.results.count};
    node_set_free(&siblings.seen);
    vec_free(&siblings.results);
    return found;
}

bool match_siblings(Matcher *matcher, const Definition *definition, const Node *node, const Goal *next) {
    const Term *term = definition->term;
    bind_slot(matcher, definition->entered);
    Checkpoint start = checkpoint(matcher);
    Values found = find_siblings(matcher, term, node);
    if (found.count == 1) return MISS(matcher, term, "%s has no sibling", node_text(matcher->model, node).text);
    if (!found.count || matcher->error.kind) return false;
    backtrack(matcher, start);
    return match_repeated(matcher, term, found, &(Goal){match_outputs, next, term, definition->names, found, node});
}
