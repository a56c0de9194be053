/* Variables, and the splitting of a claim into cases in each of which its indices are linear. */
#include "base/interrupt.h"
#include "ir/fingerprint.h"
#include "ir/size_form.h"
#include "symbolic/store.h"

enum { MAX_CASES = 20000, MAX_SPLITS = 64 };

Size terms_size(const Terms *terms, Size size) {
    return size_is_const(size) ? size : terms->rules.normalize(terms->rules.context, size);
}

bool terms_at_most(const Terms *terms, Size a, Size b) {
    if (size_surely_at_most(a, b)) return true;
    Size room = size_sub(b, a);
    if (size_is_const(room) || room == SIZE_UNKNOWN) return false;
    if (terms->rules.at_most(terms->rules.context, a, b)) return true;
    for (size_t i = 0; i < terms->nonempty.count; i++)
        room = size_replace(room, terms->nonempty.items[i], size_add(terms->nonempty.items[i], 1));
    return size_surely_at_most(0, room);
}

Variable variable_new(Terms *terms, Size bound, Levels levels) {
    vec_push(&terms->variables, (VariableRecord){bound, levels});
    return (Variable)terms->variables.count - 1;
}

Variable variable_keyed(Terms *terms, uint64_t key, VariableRecord record) {
    uint64_t hash = hash_combine(hash_combine(key, record.source), (uint64_t)record.bound) | 1;
    Variable variable = (Variable)map_get(&terms->keyed_variables, hash);
    if (variable) return variable;
    vec_push(&terms->variables, record);
    map_put(&terms->keyed_variables, hash, terms->variables.count - 1);
    return (Variable)terms->variables.count - 1;
}

Variable terms_variable(Terms *terms, Size bound) {
    bound = terms_size(terms, bound);
    const Atom *atom = size_atom(bound);
    bool is_new = atom && (atom->kind == ATOM_SYMBOL || atom->kind == ATOM_OPAQUE);
    for (size_t i = 0; i < terms->nonempty.count; i++) is_new &= terms->nonempty.items[i] != bound;
    if (is_new) vec_push(&terms->nonempty, bound);
    return variable_new(terms, bound, 0);
}

/* Two sums that agree in one case and two others that agree in the next say nothing of their totals. */
bool variable_has_cases(const Terms *terms, Variable variable) {
    return !terms->variables.items[variable].levels && !terms->variables.items[variable].source;
}

void terms_suggest(Terms *terms, Split split) {
    if (split.kind > terms->split.kind) terms->split = split;
}

typedef struct {
    Terms *terms;
    ClaimResult (*claim)(void *context);
    void *context;
    int splits;
} Search;

static bool holds(Search *search);

static bool holds_with(Search *search, Variable variable, Term replacement) {
    search->terms->variables.items[variable].replacement = replacement;
    bool held = replacement && holds(search);
    search->terms->variables.items[variable].replacement = 0;
    return held;
}

/* A variable of the same sort as `whole`, as an index. */
static Term part_of(Terms *terms, Variable whole, Size bound) {
    VariableRecord record = terms->variables.items[whole];
    Variable part = variable_new(terms, bound, record.levels);
    terms->variables.items[part].source = record.source;
    return index_of_variable(terms, part);
}

static bool holds_in_digits(Search *search, Split split, Size bound) {
    Terms *terms = search->terms;
    Term high = part_of(terms, split.variable, size_exact_div(bound, split.at));
    return holds_with(search, split.variable,
                      index_plus(terms, part_of(terms, split.variable, split.at), high, split.at));
}

static bool holds_in_ranges(Search *search, Split split, Size bound) {
    Terms *terms = search->terms;
    Term upper = index_map(terms, part_of(terms, split.variable, size_sub(bound, split.at)), 1, split.at);
    return holds_with(search, split.variable, part_of(terms, split.variable, split.at)) &&
           holds_with(search, split.variable, upper);
}

static bool holds_for_each(Search *search, Variable variable, Size bound) {
    for (Size position = 0; position < bound; position++)
        if (!holds_with(search, variable, index_of_size(search->terms, position))) return false;
    return true;
}

static bool holds_either_way(Search *search, Term condition) {
    bool held = true;
    for (int truth = 0; truth < 2 && held; truth++) {
        map_put(&search->terms->truths, condition, truth + 1);
        held = holds(search);
    }
    map_remove(&search->terms->truths, condition);
    return held;
}

static bool holds_when_split(Search *search, Split split) {
    Size bound = search->terms->variables.items[split.variable].bound;
    switch (split.kind) {
    case SPLIT_DIGITS: return holds_in_digits(search, split, bound);
    case SPLIT_RANGE: return holds_in_ranges(search, split, bound);
    case SPLIT_EACH: return holds_for_each(search, split.variable, bound);
    case SPLIT_TRUTH: return holds_either_way(search, split.condition);
    default: return false;
    }
}

static bool holds(Search *search) {
    Terms *terms = search->terms;
    if (++terms->cases > MAX_CASES || search->splits > MAX_SPLITS || interrupted()) return false;
    terms->split = (Split){SPLIT_NONE};
    terms->chosen.count = 0;
    terms->depth = 0;
    ClaimResult result = search->claim(search->context);
    if (result != CLAIM_OPEN) return result == CLAIM_HOLDS;
    search->splits++;
    bool held = holds_when_split(search, terms->split);
    search->splits--;
    return held;
}

bool terms_hold(Terms *terms, ClaimResult (*claim)(void *context), void *context) {
    return holds(&(Search){terms, claim, context});
}
