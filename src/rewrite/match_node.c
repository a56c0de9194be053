/* Matching a node: its operator, and its inputs and outputs by position. */
#include "rewrite/match_goal.h"

const OpSchema *schema_of(const Matcher *matcher, const Node *node) {
    return node_callee(matcher->model, node) ? NULL : node_schema(matcher->model, node);
}

bool is_one_of(const Node *node, OpNames ops) {
    EACH_IN (name, ops)
        if (name->op == node->op && name->domain == node->domain) return true;
    return false;
}

static Phrase ops_text(OpNames ops) {
    Text text = {0};
    EACH_IN (name, ops)
        text_format(&text, "%s%s%s%s", text.size ? " or " : "", name->domain, name->domain[0] ? "." : "", name->op);
    return phrase_take(&text);
}

static Values values_from(Values values, uint32_t first) {
    return first < values.count ? (Values){values.items + first, values.count - first} : (Values){0};
}

static Values without_absent_tail(Values values) {
    while (values.count && !values.items[values.count - 1]) values.count--;
    return values;
}

/* The goal that is left once its first term has taken this many values. */
static Goal rest_of(const Goal *goal, uint32_t taken) {
    Goal rest = *goal;
    rest.terms = terms_after_first(goal->terms);
    rest.values = values_from(goal->values, taken);
    rest.index += taken;
    return rest;
}

static bool may_be_absent(const Term *term) {
    return term->optional && term->kind != TERM_OP && term->kind != TERM_REGION;
}

static bool match_repeated_ports(Matcher *matcher, const Goal *goal) {
    const Term *term = goal->terms.items[0];
    uint32_t required = 0, optional = 0, available = without_absent_tail(goal->values).count;
    bool repeats_again = false;
    Terms later = terms_after_first(goal->terms);
    EACH_IN (other, later) {
        repeats_again |= (*other)->many;
        if (!(*other)->many) ++*(may_be_absent(*other) ? &optional : &required);
    }
    if (available < required)
        return MISS(matcher, goal->term, "%s has too few ports", node_text(matcher->model, goal->node).text);
    uint32_t most = available - required, least = repeats_again || optional > most ? 0 : most - optional;
    Checkpoint start = checkpoint(matcher);
    for (uint32_t count = least; count <= most && !matcher->error.kind; count++) {
        Goal rest = rest_of(goal, count);
        if (match_repeated(matcher, term, (Values){goal->values.items, count}, &rest)) return true;
        backtrack(matcher, start);
    }
    return false;
}

static bool match_next_port(Matcher *matcher, const Goal *goal) {
    if (goal->terms.items[0]->many) return match_repeated_ports(matcher, goal);
    Goal rest = rest_of(goal, 1);
    return match_value(matcher, goal->terms.items[0], goal->values.count ? goal->values.items[0] : 0, &rest);
}

bool match_outputs(Matcher *matcher, const Goal *goal) {
    if (goal->terms.count) return match_next_port(matcher, goal);
    if (goal->term->kind == TERM_REGION && goal->values.count)
        return MISS(matcher, goal->term, "the region has %u results", goal->index + goal->values.count);
    return proceed(matcher, goal->next);
}

/* A pattern may leave out an optional input, and one that it names as an attribute. */
static bool may_leave_out(const Matcher *matcher, const Term *term, const Node *node, uint32_t first) {
    const OpSchema *schema = schema_of(matcher, node);
    for (uint32_t port = first; port < node->input_count; port++) {
        const SchemaPort *declared = schema ? schema_input(schema, port) : NULL;
        bool optional = declared && declared->arity == PORT_OPTIONAL;
        if (node->inputs[port] && !optional && !(declared && names_port_as_attr(term, declared))) return false;
    }
    return true;
}

/* Whether a port past the node's last is an absent one, and not one that a repeated input merely does not reach. */
static bool has_room_for(const Matcher *matcher, const Node *node, uint32_t port) {
    const OpSchema *schema = schema_of(matcher, node);
    const SchemaPort *declared = schema ? schema_input(schema, port) : NULL;
    return schema && (!declared || declared->arity == PORT_OPTIONAL);
}

static bool match_inputs(Matcher *matcher, const Goal *goal) {
    if (!goal->terms.count) {
        if (goal->values.count && !may_leave_out(matcher, goal->term, goal->node, goal->index))
            return MISS(matcher, goal->term, "%s has %u inputs, not %u", node_text(matcher->model, goal->node).text,
                        goal->node->input_count, goal->index);
        return proceed(matcher, goal->next);
    }
    const Term *term = goal->terms.items[0];
    if (!goal->values.count && !term->many && !may_be_absent(term) && !has_room_for(matcher, goal->node, goal->index))
        return MISS(matcher, goal->term, "%s has only %u input%s", node_text(matcher->model, goal->node).text,
                    goal->node->input_count, goal->node->input_count == 1 ? "" : "s");
    bool is_literal = (term->kind == TERM_NUMBER || term->kind == TERM_LIST) && !term->many;
    Name attr = is_literal && !goal->values.count ? attr_for_port(schema_of(matcher, goal->node), goal->index) : NULL;
    if (!attr || (term->optional && !node_attr(goal->node, attr))) return match_next_port(matcher, goal);
    Goal rest = rest_of(goal, 1);
    AttrTerm wanted = {attr, term->text, .literals = term->literals};
    return match_attr_literals(matcher, term, goal->node, &wanted) && proceed(matcher, &rest);
}

static bool commutes(const Matcher *matcher, const Node *node) {
    if (node->input_count != 2 || node->inputs[0] == node->inputs[1]) return false;
    const OpSchema *schema = schema_of(matcher, node);
    return schema && schema->traits & OP_COMMUTATIVE;
}

static bool match_as_grouped(Matcher *matcher, const Term *term, const Node *node, const Goal *next) {
    Checkpoint start = checkpoint(matcher);
    Goal inputs = {match_inputs, next, term, term->inputs, {node->inputs, node->input_count}, node};
    if (proceed(matcher, &inputs)) return true;
    if (!commutes(matcher, node)) return false;
    backtrack(matcher, start);
    ValueId swapped[] = {node->inputs[1], node->inputs[0]};
    inputs.values.items = swapped;
    EACH_IN (input, term->inputs)
        if ((*input)->many)
            inputs.values.items = memcpy(arena_alloc(&matcher->arena, sizeof swapped), swapped, sizeof swapped);
    return proceed(matcher, &inputs);
}

bool match_node(Matcher *matcher, const Term *term, const Node *node, const Goal *next) {
    if (!is_one_of(node, term->ops))
        return MISS(matcher, term, "found %s, not %s", node_text(matcher->model, node).text, ops_text(term->ops).text);
    if (node_set_has(&matcher->avoided, node->id))
        return MISS(matcher, term, "%s is to be left alone", node_text(matcher->model, node).text);
    Error why;
    if (matcher->rewrites && node_is_unfamiliar(matcher->model, node, &why))
        return MISS(matcher, term, "%s: %s", node_text(matcher->model, node).text, why.message);
    visit_node(matcher, node, term);
    if (!match_attrs(matcher, term, node)) return false;
    if (!term->factors.count) return match_as_grouped(matcher, term, node, next);
    Checkpoint start = checkpoint(matcher);
    if (match_regrouped(matcher, term, node, next)) return true;
    backtrack(matcher, start);
    /* The grouping that was written is no regrouping, so it may go through a value that has other users. */
    return has_shared_group(matcher, node, term->factors.count - 2) && match_as_grouped(matcher, term, node, next);
}

static bool match_producer(Matcher *matcher, const Term *term, ValueId id, const Goal *next) {
    const Value *value = model_value(matcher->model, id);
    const Node *node = model_node(matcher->model, value->producer);
    if (!node)
        return MISS(matcher, term, "\"%s\" is %s, not the result of %s", name_or_empty(value->name),
                    value->is_input ? "an input" : "a weight", ops_text(term->ops).text);
    if (value->port && is_one_of(node, term->ops))
        return MISS(matcher, term, "\"%s\" is result %u of %s, not its first", name_or_empty(value->name),
                    value->port + 1, node_text(matcher->model, node).text);
    return match_node(matcher, term, node, next);
}

bool match_op(Matcher *matcher, const Term *term, ValueId value, const Goal *next) {
    Checkpoint start = checkpoint(matcher);
    if (match_producer(matcher, term, value, next)) return true;
    if (!term->optional || !spend(matcher, 1)) return false;
    backtrack(matcher, start);
    return match_value(matcher, term->inputs.items[0], value, next);
}
