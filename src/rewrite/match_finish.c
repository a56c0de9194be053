/* What is asked of a match once every term has matched. */
#include "rewrite/match_goal.h"

static void list_results(Matcher *matcher) {
    matcher->results.count = 0;
    EACH_IN (slot, matcher->pattern->results) {
        const Binding *binding = &matcher->bindings.items[*slot];
        if (matcher->pattern->variables.items[*slot].kind == VARIABLE_VALUE)
            vec_push(&matcher->results, binding->value);
        for (size_t i = 0; i < binding->count; i++) vec_push(&matcher->results, binding->values[i]);
    }
}

/* Lists the members that the stack's nodes follow from, producers first, and marks them as seen. */
static void list_with_producers(Matcher *matcher, Ids *sorted) {
    const uint32_t ready = (uint32_t)1 << 31;
    Ids *stack = &matcher->stack;
    node_set_clear(&matcher->seen);
    while (stack->count) {
        NodeId id = vec_pop(stack);
        if (id & ready && sorted) vec_push(sorted, id & ~ready);
        if (id & ready || !node_set_has(&matcher->members, id) || !node_set_add(&matcher->seen, id)) continue;
        vec_push(stack, id | ready);
        const Node *node = model_node(matcher->model, id);
        if (node_has_subgraphs(node)) node_producers(matcher->model, node, stack);
        for (size_t port = node->input_count; port-- > 0;)
            if (node->inputs[port]) vec_push(stack, model_value(matcher->model, node->inputs[port])->producer);
    }
}

static void list_nodes(Matcher *matcher) {
    node_set_clear(&matcher->members);
    matcher->nodes.count = matcher->stack.count = 0;
    for (size_t i = matcher->visits.count; i-- > 0;)
        if (node_set_add(&matcher->members, matcher->visits.items[i].node->id))
            vec_push(&matcher->stack, matcher->visits.items[i].node->id);
    if (node_set_add(&matcher->members, matcher->roots.items[0])) vec_push(&matcher->stack, matcher->roots.items[0]);
    list_with_producers(matcher, &matcher->nodes);
}

static bool is_used_outside(const Matcher *matcher, ValueId value) {
    EACH_USE (use, matcher->model, value)
        if (!use.node || !node_set_has(&matcher->members, use.node)) return true;
    return false;
}

/* An inner value that something outside the match uses, or 0. */
static ValueId leaked_value(Matcher *matcher) {
    /* For once the set holds the ids of values. */
    NodeSet *results = &matcher->seen;
    node_set_clear(results);
    EACH_IN (result, matcher->results) node_set_add(results, *result);
    EACH_IN (visit, matcher->visits)
        for (size_t port = 0; !visit->term->beside && port < visit->node->output_count; port++) {
            ValueId value = visit->node->outputs[port];
            if (value && node_set_add(results, value) && is_used_outside(matcher, value)) return value;
        }
    return 0;
}

static Phrase unnamed_part(const Matcher *matcher, const Term *term, const Node *node) {
    for (size_t port = term->named_outputs; port < node->output_count; port++)
        if (node->outputs[port] && model_value(matcher->model, node->outputs[port])->uses)
            return phrase("the used output \"%s\"", value_name(matcher, node->outputs[port]));
    if (!node->attr_count && node->input_count <= term->inputs.count) return (Phrase){0};
    return unnamed_attr_or_input(matcher, term, node);
}

static bool drops_nothing(Matcher *matcher) {
    EACH_IN (visit, matcher->visits) {
        const Term *term = visit->term;
        if (term->kind == TERM_REGION || term->optional || term->fate == FATE_KEPT) continue;
        Phrase part = unnamed_part(matcher, term, visit->node);
        if (!part.text[0]) continue;
        if (term->fate == FATE_REMOVED && !matcher->explain) return false;
        Name reason = name_format("%s has %s, which the rule does not name and so would drop",
                                  node_text(matcher->model, visit->node).text, part.text);
        if (term->fate == FATE_REMOVED) return MISS(matcher, term, "%s", reason);
        vec_push(&matcher->caveats, (Caveat){visit->node->id, reason});
    }
    return true;
}

/* Whether something that the match reads follows from this one of its nodes. */
static bool feeds_back(Matcher *matcher, NodeId source) {
    Ids *stack = &matcher->stack, readers = {0};
    vec_push(stack, source);
    list_with_producers(matcher, NULL);
    /* What the source itself reads cannot follow from it. */
    EACH_IN (id, matcher->nodes)
        if (node_set_has(&matcher->seen, *id))
            node_producers(matcher->model, model_node(matcher->model, *id), stack);
        else
            node_producers(matcher->model, model_node(matcher->model, *id), &readers);
    while (stack->count) node_set_add(&matcher->seen, vec_pop(stack));
    EACH_IN (id, readers)
        if (!node_set_has(&matcher->members, *id) && !node_set_has(&matcher->seen, *id) &&
            model_node(matcher->model, *id)->input_count + node_has_subgraphs(model_node(matcher->model, *id)))
            vec_push(stack, *id);
    vec_free(&readers);
    if (stack->count) levels_update(&matcher->levels, matcher->model);
    while (stack->count && spend(matcher, 1)) {
        NodeId id = vec_pop(stack);
        if (id == source) return stack->count = 0, true;
        if (level_of(&matcher->levels, id) > level_of(&matcher->levels, source) && node_set_add(&matcher->seen, id))
            node_producers(matcher->model, model_node(matcher->model, id), stack);
    }
    return matcher->error.kind;
}

/* With one root all that is read comes before it. With several, one replacement for them all could read itself. */
static bool can_be_replaced(Matcher *matcher) {
    for (size_t i = 0; pattern_has_several_roots(matcher->pattern) && i < matcher->results.count; i++) {
        const Node *node = producer_of(matcher, matcher->results.items[i]);
        if (node && feeds_back(matcher, node->id))
            return MISS(matcher, NULL,
                        "an input of the match follows from its result \"%s\", so replacing would make a cycle",
                        value_name(matcher, matcher->results.items[i]));
    }
    return true;
}

bool finish_match(Matcher *matcher) {
    const Pattern *pattern = matcher->pattern;
    matcher->score += SCORE_COMPLETE;
    matcher->is_complete = true;
    matcher->caveats.count = 0;
    if (!spend(matcher, matcher->visits.count / 8) || (pattern->is_rule && !drops_nothing(matcher))) return false;
    list_results(matcher);
    list_nodes(matcher);
    ValueId leaked = leaked_value(matcher);
    matcher->exclusive = !leaked;
    if (leaked && pattern->exclusive)
        return MISS(matcher, NULL, "\"%s\" has users outside the match, and the rule is exclusive",
                    value_name(matcher, leaked));
    if (pattern->is_rule && !can_be_replaced(matcher)) return false;
    matcher->score += SCORE_MATCHED;
    return !matcher->accept || matcher->accept(matcher);
}

NodeId match_root(const Matcher *matcher) {
    const Node *node = matcher->results.count ? producer_of(matcher, matcher->results.items[0]) : NULL;
    return node ? node->id : matcher->roots.items[0];
}
