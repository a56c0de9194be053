/* The core of the matcher: choices and bindings, variables and their definitions, and the walk from root to root. */
#include "base/interrupt.h"
#include "rewrite/match_goal.h"

Checkpoint checkpoint(const Matcher *matcher) {
    return (Checkpoint){matcher->trail.count, matcher->visits.count, matcher->roots.count, matcher->score};
}

void backtrack(Matcher *matcher, Checkpoint to) {
    while (matcher->trail.count > to.trail) matcher->bindings.items[vec_pop(&matcher->trail)] = (Binding){0};
    matcher->visits.count = to.visits;
    matcher->roots.count = to.roots;
    matcher->score = to.score;
}

bool spend(Matcher *matcher, size_t steps) {
    if (matcher->error.kind) return false;
    matcher->steps -= (int64_t)steps;
    if (matcher->steps < 0) return fail_as(&matcher->error, ERROR_LIMIT, "the search ran out of steps");
    return keep_going(&matcher->error);
}

bool proceed(Matcher *matcher, const Goal *goal) {
    return !goal || (spend(matcher, 1) && goal->run(matcher, goal));
}

Binding *bind_slot(Matcher *matcher, Slot slot) {
    vec_push(&matcher->trail, slot);
    Binding *binding = &matcher->bindings.items[slot];
    binding->bound = true;
    return binding;
}

void visit_node(Matcher *matcher, const Node *node, const Term *term) {
    vec_push(&matcher->visits, (Visit){node, term});
    matcher->score += SCORE_MATCHED;
}

void record_miss(Matcher *matcher, const Term *term, const char *format, ...) {
    Miss *miss = &matcher->miss;
    text_free(&miss->reason);
    *miss = (Miss){matcher->score, (uint32_t)matcher->visits.count, term};
    va_list arguments;
    va_start(arguments, format);
    text_format_list(&miss->reason, format, arguments);
    va_end(arguments);
}

bool match_refuse(Matcher *matcher, const char *reason) {
    return MISS(matcher, NULL, "%s", reason);
}

/* ---- Variables ---- */

static bool enter_at_node(Matcher *matcher, const Definition *definition, const Node *node, const Goal *next) {
    const Term *term = definition->term;
    if (term->many) return match_siblings(matcher, definition, node, next);
    if (!definition->by_position)
        return node_output(node, 0) && match_value(matcher, definition->names.items[0], node->outputs[0], next);
    bind_slot(matcher, definition->entered);
    if (term->kind == TERM_REGION) return match_region(matcher, term, node, &definition->names, next);
    Goal outputs = {match_outputs, next, term, definition->names, {node->outputs, node->output_count}, node};
    return match_node(matcher, term, node, &outputs);
}

static bool match_defining_term(Matcher *matcher, const Goal *goal) {
    return match_value(matcher, goal->term, goal->values.items[0], goal->next);
}

/* Goes on from a variable that has just been bound, through its definition if that is still to match. */
static bool follow_definition(Matcher *matcher, Slot slot, ValueId value, const Goal *next) {
    const Definition *definition = matcher->pattern->variables.items[slot].definition;
    if (!definition || matcher->bindings.items[definition->entered].bound || !value) return proceed(matcher, next);
    if (!definition->by_position) {
        bind_slot(matcher, definition->entered);
        /* The name may have constraints that the use by which it was reached lacks. */
        Goal rest = {match_defining_term, next, definition->term, .values = {&value, 1}};
        return match_value(matcher, definition->names.items[0], value, &rest);
    }
    const Node *node = producer_of(matcher, value);
    if (!node) return MISS(matcher, definition->term, "no node computes \"%s\"", value_name(matcher, value));
    return enter_at_node(matcher, definition, node, next);
}

static bool match_variable(Matcher *matcher, const Term *term, ValueId value, const Goal *next) {
    if (!term->slot) return proceed(matcher, next);
    const Binding *binding = &matcher->bindings.items[term->slot];
    if (!binding->bound) {
        bind_slot(matcher, term->slot)->value = value;
        return follow_definition(matcher, term->slot, value, next);
    }
    if (binding->value != value)
        return MISS(matcher, term, "%s is \"%s\" here, but \"%s\" elsewhere", term->text, value_name(matcher, value),
                    value_name(matcher, binding->value));
    matcher->score += SCORE_MATCHED;
    return proceed(matcher, next);
}

static bool is_anything(const Term *term) {
    return term->kind == TERM_VARIABLE && !term->slot && !term->constant && !term->dtypes.count && !term->has_dims;
}

static bool match_absent(Matcher *matcher, const Term *term, const Goal *next) {
    if (!is_anything(term) && (!term->optional || term->kind == TERM_OP || term->kind == TERM_REGION))
        return MISS(matcher, term, "the port for %s is absent", term->text);
    return term->kind == TERM_VARIABLE ? match_variable(matcher, term, 0, next) : proceed(matcher, next);
}

static bool match_region_or_none(Matcher *matcher, const Term *term, ValueId value, const Goal *next) {
    Checkpoint start = checkpoint(matcher);
    const Node *node = producer_of(matcher, value);
    if (node && node->outputs[0] == value ? match_region(matcher, term, node, NULL, next)
                                          : MISS(matcher, term, "no region ends in \"%s\"", value_name(matcher, value)))
        return true;
    if (!term->optional) return false;
    backtrack(matcher, start);
    ValueId *only = arena_alloc(&matcher->arena, sizeof value);
    *only = value;
    return proceed(matcher, &(Goal){match_unordered, next, term, term->inputs, {only, 1}});
}

bool match_value(Matcher *matcher, const Term *term, ValueId value, const Goal *next) {
    if (!value) return match_absent(matcher, term, next);
    if (term->kind == TERM_OP && !term->optional) {
        /* The operator is cheaper to ask about than the type. */
        const Node *node = producer_of(matcher, value);
        if (!node || !is_one_of(node, term->ops)) return match_op(matcher, term, value, next);
    }
    if (!match_constraints(matcher, term, value)) return false;
    switch (term->kind) {
    case TERM_VARIABLE: return match_variable(matcher, term, value, next);
    case TERM_OP: return match_op(matcher, term, value, next);
    case TERM_REGION: return match_region_or_none(matcher, term, value, next);
    default: return match_constant(matcher, term, value) && proceed(matcher, next);
    }
}

/* ---- Repeated terms ---- */

static bool bind_list(Matcher *matcher, const Term *term, Slot slot, Values values) {
    Binding *binding = &matcher->bindings.items[slot];
    if (!binding->bound) {
        bind_slot(matcher, slot)->values = values.items;
        binding->count = values.count;
        return true;
    }
    bool same = binding->count == values.count && spend(matcher, values.count / 64);
    for (size_t i = 0; same && i < values.count; i++) same = binding->values[i] == values.items[i];
    return same || MISS(matcher, term, "%s stands for other values here than elsewhere", variable_name(matcher, slot));
}

static bool match_list_variable(Matcher *matcher, const Term *term, Values values, const Goal *next) {
    for (size_t i = 0; (term->constant || term->dtypes.count || term->has_dims) && i < values.count; i++)
        if (!spend(matcher, 1) || (values.items[i] && !match_constraints(matcher, term, values.items[i]))) return false;
    if (!term->slot) return proceed(matcher, next);
    if (!bind_list(matcher, term, term->slot, values)) return false;
    const Definition *definition = matcher->pattern->variables.items[term->slot].definition;
    ValueId first = values.count ? values.items[0] : 0;
    if (definition && !first && !matcher->bindings.items[definition->entered].bound)
        return MISS(matcher, term, "there is no value for %s", term->text);
    return follow_definition(matcher, term->slot, first, next);
}

/* Each element keeps the first way in which it matches, which holds the stack level however many there are. */
bool match_repeated(Matcher *matcher, const Term *term, Values values, const Goal *next) {
    if (term->kind == TERM_VARIABLE) return match_list_variable(matcher, term, values, next);
    size_t count = values.count, width = term->collectors.count;
    if (!spend(matcher, count)) return false;
    ValueId *lists = arena_alloc(&matcher->arena, (count * width + 1) * sizeof *lists);
    for (size_t i = 0; i < count; i++) {
        if (!match_value(matcher, term, values.items[i], NULL)) return false;
        for (size_t k = 0; k < width; k++) {
            Binding *element = &matcher->bindings.items[term->collectors.items[k].element];
            lists[k * count + i] = element->value;
            *element = (Binding){0};
        }
    }
    for (size_t k = 0; k < width; k++)
        if (!bind_list(matcher, term, term->collectors.items[k].list, (Values){lists + k * count, values.count}))
            return false;
    return proceed(matcher, next);
}

/* ---- Roots ---- */

static bool try_root(Matcher *matcher, const Root *root, const Node *node, const Goal *next) {
    if (!root->definition->term->beside && node_set_has(&matcher->claimed, node->id)) return false;
    for (size_t i = 0; i < matcher->roots.count; i++)
        if (matcher->roots.items[i] == node->id) return false;
    Checkpoint start = checkpoint(matcher);
    vec_push(&matcher->roots, node->id);
    if (enter_at_node(matcher, root->definition, node, next)) return true;
    backtrack(matcher, start);
    return false;
}

static bool try_downstream(Matcher *matcher, const Root *root, ValueId value, uint32_t height, const Goal *next);

static bool try_user(Matcher *matcher, const Root *root, NodeId user, uint32_t height, const Goal *next) {
    const Node *node = model_node(matcher->model, user);
    if (node->graph != model_node(matcher->model, matcher->roots.items[0])->graph) return false;
    if (try_root(matcher, root, node, next)) return true;
    for (size_t port = 0; height > 1 && port < node->output_count; port++)
        if (node->outputs[port] && try_downstream(matcher, root, node->outputs[port], height - 1, next)) return true;
    return false;
}

/* Starts after the root before, so that siblings are bound in their order and a wide fan is not walked again. */
static bool try_downstream(Matcher *matcher, const Root *root, ValueId value, uint32_t height, const Goal *next) {
    NodeId pivot = vec_last(&matcher->roots);
    for (int lap = 0; lap < 2; lap++) {
        NodeId previous = lap ? 0 : pivot;
        for (;;) {
            Use use = value_next_use(matcher->model, value, (uint64_t)previous << 32 | UINT32_MAX);
            if (!use.node || (lap && use.node > pivot) || !spend(matcher, 1)) break;
            if (try_user(matcher, root, use.node, height, next)) return true;
            previous = use.node;
        }
    }
    return false;
}

static bool match_further_roots(Matcher *matcher, const Goal *goal) {
    if (goal->index == matcher->pattern->roots.count) return finish_match(matcher);
    const Root *root = &matcher->pattern->roots.items[goal->index];
    Goal rest = {match_further_roots, .index = goal->index + 1};
    if (matcher->bindings.items[root->definition->entered].bound) return proceed(matcher, &rest);
    const Binding *link = &matcher->bindings.items[root->link];
    ValueId value = link->count ? link->values[0] : link->value;
    return (value && try_downstream(matcher, root, value, root->height, &rest)) ||
           MISS(matcher, root->definition->term, "no further user of \"%s\" is a %s", value_name(matcher, value),
                root->definition->term->text);
}

bool match_at(Matcher *matcher, const Pattern *pattern, NodeId root) {
    backtrack(matcher, (Checkpoint){0});
    while (matcher->bindings.count < pattern->variables.count) vec_push(&matcher->bindings, (Binding){0});
    if (matcher->arena.chunks) arena_free(&matcher->arena);
    matcher->pattern = pattern;
    matcher->root_region.count = 0;
    matcher->miss.score = 0;
    matcher->error.kind = ERROR_NONE;
    Goal rest = {match_further_roots, .index = 1};
    return try_root(matcher, &pattern->roots.items[0], model_node(matcher->model, root), &rest);
}

void matcher_free(Matcher *matcher) {
    node_set_free(&matcher->avoided);
    node_set_free(&matcher->claimed);
    node_set_free(&matcher->members);
    node_set_free(&matcher->seen);
    vec_free(&matcher->bindings);
    vec_free(&matcher->visits);
    vec_free(&matcher->roots);
    vec_free(&matcher->results);
    vec_free(&matcher->nodes);
    vec_free(&matcher->caveats);
    vec_free(&matcher->root_region);
    vec_free(&matcher->trail);
    vec_free(&matcher->stack);
    text_free(&matcher->miss.reason);
    arena_free(&matcher->arena);
    levels_free(&matcher->levels);
}
