/* What the files of the matcher share.
 *
 * A goal is something left to match, linked to all that must match after it. Running one returns true once the whole
 * chain has succeeded. After false, whoever has another choice to try goes back to its checkpoint first. So the C stack
 * grows with the pattern, never with the model. */
#pragma once

#include "ops/schema.h"
#include "rewrite/match.h"

typedef struct {
    const ValueId *items;
    uint32_t count;
} Values;

typedef struct Goal Goal;

struct Goal {
    bool (*run)(Matcher *matcher, const Goal *goal);
    const Goal *next;
    const Term *term;
    Terms terms; /* those still to match */
    Values values;
    const Node *node;
    uint32_t index;
};

typedef struct {
    size_t trail, visits, roots;
    int score;
} Checkpoint;

/* Progress, for finding the nearest miss. Being of the right kind counts half as much as matching. */
enum { SCORE_NEAR = 1, SCORE_MATCHED = 2, SCORE_COMPLETE = 1 << 20 };

Checkpoint checkpoint(const Matcher *matcher);
void backtrack(Matcher *matcher, Checkpoint to);
/* Takes steps from the budget. False when the search must end. */
bool spend(Matcher *matcher, size_t steps);
/* A NULL goal has succeeded. */
bool proceed(Matcher *matcher, const Goal *goal);
Binding *bind_slot(Matcher *matcher, Slot slot);
void visit_node(Matcher *matcher, const Node *node, const Term *term);

void record_miss(Matcher *matcher, const Term *term, const char *format, ...) PRINTF_LIKE(3);
/* False. The message is worked out only if it is wanted. */
#define MISS(matcher, term, ...)                                                                                       \
    ((matcher)->explain && (matcher)->score > (matcher)->miss.score && (record_miss(matcher, term, __VA_ARGS__), false))

static inline Terms terms_after_first(Terms terms) {
    return (Terms){terms.items + 1, terms.count - 1};
}

static inline const char *variable_name(const Matcher *matcher, Slot slot) {
    return name_or_empty(matcher->pattern->variables.items[slot].name);
}

static inline const char *value_name(const Matcher *matcher, ValueId value) {
    return value ? name_or_empty(model_value(matcher->model, value)->name) : "";
}

static inline const Node *producer_of(const Matcher *matcher, ValueId value) {
    return value ? model_node(matcher->model, model_value(matcher->model, value)->producer) : NULL;
}

/* NULL for a call of a local function too. */
const OpSchema *schema_of(const Matcher *matcher, const Node *node);
bool is_one_of(const Node *node, OpNames ops);

/* match.c. A `value` of 0 is an absent port. */
bool match_value(Matcher *matcher, const Term *term, ValueId value, const Goal *next);
bool match_repeated(Matcher *matcher, const Term *term, Values values, const Goal *next);

/* match_siblings.c. The definition is the pattern's first root, and its term is repeated. */
bool match_siblings(Matcher *matcher, const Definition *definition, const Node *node, const Goal *next);

/* match_node.c */
bool match_op(Matcher *matcher, const Term *term, ValueId value, const Goal *next);
bool match_node(Matcher *matcher, const Term *term, const Node *node, const Goal *next);
bool match_outputs(Matcher *matcher, const Goal *goal);

/* match_group.c */
bool match_regrouped(Matcher *matcher, const Term *term, const Node *node, const Goal *next);
bool has_shared_group(const Matcher *matcher, const Node *node, uint32_t depth);
/* Matches the goal's terms, of which only the last may repeat, with its values in any order. */
bool match_unordered(Matcher *matcher, const Goal *goal);

/* match_region.c. With `names` it grows both ways from the node; without, it ends in that node. */
bool match_region(Matcher *matcher, const Term *term, const Node *seed, const Terms *names, const Goal *next);

/* match_data.c */
bool match_constraints(Matcher *matcher, const Term *term, ValueId value);
bool match_constant(Matcher *matcher, const Term *term, ValueId value);
bool literal_fits(const Literal *literal, DType dtype, double real, int64_t integer);
Phrase number_text(DType dtype, double real);

/* match_attr.c */
bool match_attrs(Matcher *matcher, const Term *term, const Node *node);
/* The attribute that this opset has in the place of a later opset's input, or NULL. */
Name attr_for_port(const OpSchema *schema, size_t port);
bool match_attr_literals(Matcher *matcher, const Term *term, const Node *node, const AttrTerm *wanted);
bool names_port_as_attr(const Term *term, const SchemaPort *port);
/* What the node has that the term does not name; empty if nothing. */
Phrase unnamed_attr_or_input(const Matcher *matcher, const Term *term, const Node *node);

/* match_finish.c */
bool finish_match(Matcher *matcher);
