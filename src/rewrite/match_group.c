/* Matching in any order and grouping: the factors of a product, the terms of a sum, the inputs of a region. */
#include "rewrite/match_goal.h"

bool match_unordered(Matcher *matcher, const Goal *goal) {
    Values values = goal->values;
    if (!goal->terms.count)
        return values.count
                   ? MISS(matcher, goal->term, "the input \"%s\" is left over", value_name(matcher, values.items[0]))
                   : proceed(matcher, goal->next);
    const Term *term = goal->terms.items[0];
    if (term->many) return match_repeated(matcher, term, values, goal->next);
    if (!spend(matcher, values.count / 4)) return false;
    Goal rest = *goal;
    rest.terms = terms_after_first(goal->terms);
    Checkpoint start = checkpoint(matcher);
    /* Swapping each in turn to the front leaves the others in their order. A region's list lies in the arena. */
    ValueId few[MAX_FACTORS], *order = few;
    if (goal->term->kind == TERM_REGION) order = arena_alloc(&matcher->arena, (values.count + 1) * sizeof *order);
    if (values.count) memcpy(order, values.items, values.count * sizeof *order);
    for (uint32_t i = 0; i < values.count && spend(matcher, 1); i++) {
        order[i] = order[0];
        order[0] = values.items[i];
        rest.values = (Values){order + 1, values.count - 1};
        if (match_value(matcher, term, order[0], &rest)) return true;
        backtrack(matcher, start);
    }
    rest.values = values;
    if (term->optional) return match_value(matcher, term, 0, &rest);
    return !values.count && MISS(matcher, term, "no input is left for %s", term->text);
}

/* The node that computes the value, if that is another step of the same sum or product. */
static const Node *inner_group(const Matcher *matcher, const Node *outer, ValueId value) {
    const Node *node = producer_of(matcher, value);
    return node && node->op == outer->op && node->domain == outer->domain && node->input_count == 2 ? node : NULL;
}

static bool is_shared(const Matcher *matcher, ValueId value) {
    return value_use_count(model_value(matcher->model, value)) > 1;
}

bool has_shared_group(const Matcher *matcher, const Node *node, uint32_t depth) {
    for (size_t port = 0; depth && port < node->input_count; port++) {
        const Node *inner = inner_group(matcher, node, node->inputs[port]);
        if (inner && (is_shared(matcher, node->inputs[port]) || has_shared_group(matcher, inner, depth - 1)))
            return true;
    }
    return false;
}

/* Opens groups among the goal's values from `first` on, in each way that gives one value for each factor. */
static bool open_groups(Matcher *matcher, const Goal *goal, uint32_t first) {
    Values values = goal->values;
    if (values.count == goal->terms.count) return proceed(matcher, goal);
    Checkpoint start = checkpoint(matcher);
    ValueId opened[MAX_FACTORS], shared = 0;
    Goal wider = *goal;
    wider.values = (Values){opened, values.count + 1};
    for (uint32_t i = first; i < values.count && spend(matcher, 1); i++) {
        const Node *inner = inner_group(matcher, goal->node, values.items[i]);
        if (inner && is_shared(matcher, values.items[i])) shared = values.items[i];
        if (!inner || shared == values.items[i]) continue;
        memcpy(opened, values.items, i * sizeof *opened);
        memcpy(opened + i, inner->inputs, 2 * sizeof *opened);
        memcpy(opened + i + 2, values.items + i + 1, (values.count - i - 1) * sizeof *opened);
        visit_node(matcher, inner, goal->term);
        if (open_groups(matcher, &wider, i)) return true;
        backtrack(matcher, start);
    }
    if (shared)
        return MISS(matcher, goal->term, "\"%s\" has other users, so it is not regrouped", value_name(matcher, shared));
    return MISS(matcher, goal->term, "there are %u operands, not %u", values.count, goal->terms.count);
}

bool match_regrouped(Matcher *matcher, const Term *term, const Node *node, const Goal *next) {
    Goal factors = {match_unordered, next, term, term->factors, {node->inputs, node->input_count}, node};
    return node->input_count == 2 && open_groups(matcher, &factors, 0);
}
