/* What must hold of the sizes for the first model to run, and what follows from that. */
#include "infer/empty.h"
#include "ir/fingerprint.h"
#include "ir/size_form.h"
#include "prove/engine.h"

enum { MOST_ASSUMPTIONS = 512, LARGEST_MODEL_READ = 100000, LONGEST_CHAIN = 3 };

static bool is_leaf(Size size) {
    const Atom *atom = size_atom(size);
    return atom && (atom->kind == ATOM_SYMBOL || atom->kind == ATOM_OPAQUE);
}

Size assumed_form(void *prover, Size size) {
    const Needs *substitutions = &((Prover *)prover)->assumptions.substitutions;
    for (size_t i = 0; i < substitutions->count && !size_is_const(size); i++)
        size = size_replace(size, substitutions->items[i].a, substitutions->items[i].b);
    return size;
}

/* ---- Gathering ---- */

static bool substitute(Prover *prover, Size leaf, Size size) {
    if (!is_leaf(leaf) || size_replace(size, leaf, 0) != size) return false;
    need(&prover->assumptions.substitutions, NEED_EQUAL, leaf, size);
    return true;
}

static bool is_trivial(Need need) {
    if (need.a == SIZE_UNKNOWN || need.b == SIZE_UNKNOWN || (size_is_const(need.a) && size_is_const(need.b)))
        return true;
    if (need.kind == NEED_NONZERO) return size_surely_at_most(1, need.a);
    return need.kind == NEED_AT_MOST ? size_surely_at_most(need.a, need.b) : need.a == need.b;
}

void assume(Prover *prover, Need need) {
    Assumptions *assumptions = &prover->assumptions;
    need.a = assumed_form(prover, need.a);
    need.b = assumed_form(prover, need.b);
    if (is_trivial(need) || assumptions->seen.count >= MOST_ASSUMPTIONS) return;
    if (!map_add(&assumptions->seen, hash_combine(hash_combine(need.kind, need.a), need.b) | 1)) return;
    if (need.kind == NEED_BROADCAST) {
        Size both = size_broadcast(need.a, need.b);
        assume(prover, (Need){NEED_FITS, need.a, both});
        assume(prover, (Need){NEED_FITS, need.b, both});
        return;
    }
    Size simpler = size_simpler(need.a, need.b), other = simpler == need.a ? need.b : need.a;
    if (need.kind == NEED_EQUAL && (substitute(prover, other, simpler) || substitute(prover, simpler, other))) return;
    vec_push(&assumptions->needs, need);
}

void assume_runs(Prover *prover, const Operation *operation) {
    Assumptions *assumptions = &prover->assumptions;
    if (operation->scope % 2 != SIDE_BEFORE || !operation->has_terms) return;
    if (!map_add(&assumptions->nodes, operand_in(operation->scope, operation->node->id))) return;
    for (size_t i = 0; i < operation->needs.count; i++) {
        Need need = operation->needs.items[i];
        if (need.if_positive && !assumed_at_most(prover, 1, assumed_form(prover, need.if_positive))) continue;
        if (need.kind != NEED_INDICES)
            assume(prover, need);
        else if (assumptions->indices.count < MOST_ASSUMPTIONS)
            vec_push(&assumptions->indices,
                     (IndexUse){operand_in(operation->scope, operation->node->inputs[need.port]), need.a, need.b});
    }
}

bool assume_model_runs(Prover *prover) {
    const Model *model = prover->given.models[SIDE_BEFORE];
    const Graph *main = model_graph(model, model->main);
    Assumptions *assumptions = &prover->assumptions;
    size_t known = assumptions->seen.count + assumptions->indices.count;
    if (assumptions->complete || model->node_count > LARGEST_MODEL_READ) return false;
    assumptions->complete = true;
    int64_t budget = prover->budget;
    Ids pending = {0};
    Map seen = {0};
    for (size_t i = 0; i < main->outputs.count; i++) vec_push(&pending, main->outputs.items[i].value);
    while (pending.count) {
        Operand operand = operand_in(SIDE_BEFORE, vec_pop(&pending));
        const Node *node = operand_node(prover, operand);
        if (!node || !map_add(&seen, node->id)) continue;
        assume_runs(prover, operand_operation(prover, operand));
        for (size_t port = 0; port < node->input_count; port++) vec_push(&pending, node->inputs[port]);
    }
    vec_free(&pending);
    map_free(&seen);
    prover->budget = budget;
    return assumptions->seen.count + assumptions->indices.count > known;
}

void assumptions_free(Assumptions *assumptions) {
    vec_free(&assumptions->needs);
    vec_free(&assumptions->indices);
    vec_free(&assumptions->substitutions);
    map_free(&assumptions->seen);
    map_free(&assumptions->nodes);
    map_free(&assumptions->may_be_empty);
    *assumptions = (Assumptions){0};
}

/* ---- What follows ---- */

/* The next assumption of a kind, in its present form. Start with `*next` at 0. */
static bool next_assumption(Prover *prover, NeedKind kind, size_t *next, Need *need) {
    const Needs *needs = &prover->assumptions.needs;
    while (*next < needs->count && needs->items[*next].kind != kind) ++*next;
    if (*next == needs->count) return false;
    *need = (Need){kind, assumed_form(prover, needs->items[*next].a), assumed_form(prover, needs->items[*next].b)};
    ++*next;
    return true;
}

static bool are_equal(Prover *prover, Size a, Size b) {
    if (size_surely_equal(a, b)) return true;
    Need known;
    for (size_t next = 0; next_assumption(prover, NEED_EQUAL, &next, &known);)
        if (size_exact_div(size_sub(a, b), size_sub(known.a, known.b)) != SIZE_UNKNOWN) return true;
    return false;
}

static bool divides_nonzero(Prover *prover, Size size) {
    Need known;
    for (size_t next = 0; next_assumption(prover, NEED_NONZERO, &next, &known);)
        if (size_exact_div(known.a, size) != SIZE_UNKNOWN || size_surely_equal(known.a, size)) return true;
    return false;
}

static bool is_nonzero_leaf(Prover *prover, Size leaf) {
    Map *answers = &prover->assumptions.may_be_empty;
    if (divides_nonzero(prover, leaf)) return true;
    if (!map_has(answers, (uint64_t)leaf))
        map_put(answers, (uint64_t)leaf, size_may_be_empty(prover->given.models[SIDE_BEFORE], leaf));
    return !map_get(answers, (uint64_t)leaf);
}

static Size from_one(void *prover, Size leaf) {
    return is_nonzero_leaf(prover, leaf) ? size_add(leaf, 1) : leaf;
}

bool assumed_at_most(void *prover, Size a, Size b) {
    if (size_surely_at_most(a, b)) return true;
    Size room = size_sub(b, a);
    Need known;
    for (size_t next = 0; next_assumption(prover, NEED_AT_MOST, &next, &known);)
        if (size_surely_at_most(size_sub(known.b, known.a), room)) return true;
    return size_surely_at_most(0, size_map_leaves(room, from_one, prover));
}

static bool is_nonzero(Prover *prover, Size size) {
    if (size_is_const(size) || size == SIZE_UNKNOWN) return size && size != SIZE_UNKNOWN;
    if (divides_nonzero(prover, size) || assumed_at_most(prover, 1, size)) return true;
    const Atom *atom = size_atom(size);
    if (atom) return atom->kind == ATOM_BROADCAST && is_nonzero(prover, atom->a) && is_nonzero(prover, atom->b);
    Polynomial polynomial = size_polynomial(size);
    bool all = polynomial.count == 1;
    for (int i = 0; all && i < size_term_degree(&polynomial.terms[0]); i++)
        all = is_nonzero(prover, size_of_atom(polynomial.terms[0].factors[i]));
    return all;
}

/* Whether `a` is `b` or 1. */
static bool fits(Prover *prover, Size a, Size b, int links) {
    if (a == 1 || are_equal(prover, a, b)) return true;
    const Atom *part = size_atom(a), *whole = size_atom(b);
    if (part && part->kind == ATOM_BROADCAST && fits(prover, part->a, b, links) && fits(prover, part->b, b, links))
        return true;
    if (whole && whole->kind == ATOM_BROADCAST && (fits(prover, a, whole->a, 0) || fits(prover, a, whole->b, 0)))
        return true;
    Need known;
    for (size_t next = 0; links && next_assumption(prover, NEED_FITS, &next, &known);)
        if (known.a == a && fits(prover, known.b, b, links - 1)) return true;
    return false;
}

static bool broadcast_together(Prover *prover, Size a, Size b) {
    if (fits(prover, a, b, LONGEST_CHAIN) || fits(prover, b, a, LONGEST_CHAIN)) return true;
    Need known;
    for (size_t next = 0; next_assumption(prover, NEED_FITS, &next, &known);)
        if (fits(prover, a, known.b, LONGEST_CHAIN) && fits(prover, b, known.b, LONGEST_CHAIN)) return true;
    return false;
}

bool assumptions_give(Prover *prover, Need need) {
    Size a = assumed_form(prover, need.a), b = assumed_form(prover, need.b);
    if (a == SIZE_UNKNOWN || b == SIZE_UNKNOWN) return false;
    switch (need.kind) {
    case NEED_EQUAL: return are_equal(prover, a, b);
    case NEED_AT_MOST: return assumed_at_most(prover, a, b);
    case NEED_BROADCAST: return broadcast_together(prover, a, b);
    case NEED_FITS: return fits(prover, a, b, LONGEST_CHAIN);
    case NEED_NONZERO: return is_nonzero(prover, a);
    default: return false;
    }
}
