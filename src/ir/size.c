/* Interning, order and ring arithmetic of symbolic sizes. */
#include "ir/size_form.h"

#include <string.h>

#include "base/map.h"
#include "base/vec.h"
#include "ir/label.h"

typedef struct {
    const SizeTerm *terms;
    int count;
    SizeTraits traits;
} Expression;

static VEC(Expression) expressions; /* the handle SIZE_UNKNOWN + 1 is the first */
static Map handles;                 /* by interned terms */
static Map atoms;                   /* by interned identity */
static Arena atom_arena;

static const Expression *expression_of(Size size) {
    return &expressions.items[size - SIZE_UNKNOWN - 1];
}

static bool is_expression(Size size) {
    return !size_is_const(size) && size != SIZE_UNKNOWN;
}

/* ---- Order ---- */

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_atoms(const Atom *x, const Atom *y) {
    if (x == y) return 0;
    if (x->kind != y->kind) return ORDER(x->kind, y->kind);
    if (x->key != y->key) return ORDER(x->key, y->key);
    if (x->kind > ATOM_OPAQUE) return x->a != y->a ? size_compare(x->a, y->a) : size_compare(x->b, y->b);
    if (!x->name || !y->name) return x->name ? 1 : -1;
    int order = memcmp(x->name, y->name, MIN(name_size(x->name), name_size(y->name)));
    return order ? order : ORDER(name_size(x->name), name_size(y->name));
}

/* Graded lexicographic order, which multiplication preserves; long division relies on that. */
static int compare_monomials(const SizeTerm *x, const SizeTerm *y) {
    int degree = size_term_degree(x);
    int order = ORDER(size_term_degree(y), degree);
    for (int i = 0; !order && i < degree; i++) order = compare_atoms(x->factors[i], y->factors[i]);
    return order;
}

int size_compare(Size a, Size b) {
    if (a == b) return 0;
    if (!is_expression(a) || !is_expression(b)) return is_expression(a) ? -1 : is_expression(b) ? 1 : ORDER(a, b);
    const Expression *x = expression_of(a), *y = expression_of(b);
    for (int i = 0; i < MIN(x->count, y->count); i++) {
        int order = compare_monomials(&x->terms[i], &y->terms[i]);
        if (!order) order = ORDER(x->terms[i].coefficient, y->terms[i].coefficient);
        if (order) return order;
    }
    return ORDER(x->count, y->count);
}

/* ---- Polynomials ---- */

Polynomial size_polynomial(Size size) {
    Polynomial polynomial;
    polynomial.count = 0;
    polynomial.overflowed = size == SIZE_UNKNOWN;
    if (is_expression(size)) {
        const Expression *expression = expression_of(size);
        polynomial.count = expression->count;
        memcpy(polynomial.terms, expression->terms, expression->count * sizeof(SizeTerm));
    } else if (size && size_is_const(size)) {
        polynomial.terms[polynomial.count++] = (SizeTerm){.coefficient = size};
    }
    return polynomial;
}

void polynomial_add(Polynomial *sum, SizeTerm term) {
    if (!term.coefficient) return;
    int at = 0, order = -1;
    while (at < sum->count && (order = compare_monomials(&sum->terms[at], &term)) < 0) at++;
    SizeTerm *place = sum->terms + at;
    if (order == 0) {
        sum->overflowed |= __builtin_add_overflow(place->coefficient, term.coefficient, &place->coefficient);
        if (!place->coefficient) memmove(place, place + 1, (--sum->count - at) * sizeof(SizeTerm));
    } else if (sum->count == MAX_TERMS) {
        sum->overflowed = true;
    } else {
        memmove(place + 1, place, (sum->count++ - at) * sizeof(SizeTerm));
        *place = term;
    }
}

static SizeTraits polynomial_traits(const Polynomial *polynomial) {
    SizeTraits traits = {polynomial_range(polynomial), 0, true};
    for (int i = 0; i < polynomial->count; i++) {
        const SizeTerm *term = &polynomial->terms[i];
        for (int j = 0; j < size_term_degree(term); j++) {
            traits.weight += term->factors[j]->traits.weight;
            traits.named &= term->factors[j]->traits.named;
        }
    }
    return traits;
}

/* Keeping coefficients this small lets the other files negate them, and print them, without a check. */
static bool coefficients_are_modest(const Polynomial *polynomial) {
    const int64_t limit = (int64_t)1 << 62;
    for (int i = 0; i < polynomial->count; i++)
        if (polynomial->terms[i].coefficient >= limit || polynomial->terms[i].coefficient <= -limit) return false;
    return true;
}

Size size_of_polynomial(const Polynomial *polynomial) {
    if (polynomial->overflowed) return SIZE_UNKNOWN;
    if (!polynomial->count) return 0;
    if (!polynomial->terms[0].factors[0]) return size_of(polynomial->terms[0].coefficient);
    SizeTraits traits = polynomial_traits(polynomial);
    if (traits.weight > MAX_WEIGHT || !coefficients_are_modest(polynomial)) return SIZE_UNKNOWN;
    const SizeTerm *terms = intern(polynomial->terms, polynomial->count * sizeof(SizeTerm));
    uint64_t *handle = map_slot(&handles, (uintptr_t)terms);
    if (!*handle) {
        vec_push(&expressions, (Expression){terms, polynomial->count, traits});
        *handle = expressions.count;
    }
    return SIZE_UNKNOWN + (int64_t)*handle;
}

Size size_of_term(SizeTerm term) {
    Polynomial polynomial = size_polynomial(0);
    polynomial_add(&polynomial, term);
    return size_of_polynomial(&polynomial);
}

bool size_term_remove(SizeTerm *term, const Atom *factor) {
    int degree = size_term_degree(term), at = 0;
    while (at < degree && term->factors[at] != factor) at++;
    if (at == degree) return false;
    for (; at + 1 < degree; at++) term->factors[at] = term->factors[at + 1];
    term->factors[at] = NULL;
    return true;
}

SizeTraits size_traits(Size size) {
    if (is_expression(size)) return expression_of(size)->traits;
    if (size == SIZE_UNKNOWN) return (SizeTraits){{INT64_MIN, INT64_MAX}, MAX_WEIGHT + 1, false};
    return (SizeTraits){{size, size}, 0, true};
}

/* ---- Atoms ---- */

static SizeTraits atom_traits(const Atom *atom) {
    SizeTraits traits = {atom_range(atom), 1, atom->kind == ATOM_SYMBOL && label_is_identifier(atom->name)};
    if (atom->kind == ATOM_SYMBOL || atom->kind == ATOM_OPAQUE) return traits;
    SizeTraits a = size_traits(atom->a), b = size_traits(atom->b);
    traits.weight += (a.weight + b.weight) * (atom->kind == ATOM_BROADCAST ? 2 : 1);
    traits.named = a.named && b.named;
    return traits;
}

static Size intern_atom(Atom atom) {
    uint64_t identity[] = {atom.kind, (uintptr_t)atom.name, atom.key, (uint64_t)atom.a, (uint64_t)atom.b};
    uint64_t key = (uintptr_t)intern(identity, sizeof identity);
    Atom *interned = map_get_pointer(&atoms, key);
    if (!interned) {
        interned = arena_alloc(&atom_arena, sizeof(Atom));
        *interned = atom;
        interned->traits = atom_traits(interned);
        map_put_pointer(&atoms, key, interned);
    }
    return size_of_atom(interned);
}

Size size_of_atom(const Atom *atom) {
    return size_of_term((SizeTerm){1, {atom}});
}

const Atom *size_atom(Size size) {
    if (!is_expression(size)) return NULL;
    const Expression *expression = expression_of(size);
    const SizeTerm *term = expression->terms;
    return expression->count == 1 && term->coefficient == 1 && !term->factors[1] ? term->factors[0] : NULL;
}

Size size_symbol(Name name) {
    return name_size(name) ? intern_atom((Atom){.kind = ATOM_SYMBOL, .name = name}) : SIZE_UNKNOWN;
}

Size size_opaque(uint64_t key) {
    return intern_atom((Atom){.kind = ATOM_OPAQUE, .key = key});
}

Size size_labelled(uint64_t key, Name label) {
    return intern_atom((Atom){.kind = ATOM_OPAQUE, .name = label, .key = key});
}

Size size_compound(AtomKind kind, Size a, Size b) {
    if (a == SIZE_UNKNOWN || b == SIZE_UNKNOWN) return SIZE_UNKNOWN;
    return intern_atom((Atom){.kind = kind, .a = a, .b = b});
}

Name size_symbol_name(Size size) {
    const Atom *atom = size_atom(size);
    return atom && atom->kind == ATOM_SYMBOL ? atom->name : NULL;
}

bool size_opaque_key(Size size, uint64_t *key) {
    const Atom *atom = size_atom(size);
    if (!atom || atom->kind != ATOM_OPAQUE) return false;
    *key = atom->key;
    return true;
}

bool size_is_named(Size size) {
    return size_traits(size).named || size_symbol_name(size);
}

Size size_simpler(Size a, Size b) {
    if (size_is_named(a) != size_is_named(b)) return size_is_named(a) ? a : b;
    return size_traits(b).weight < size_traits(a).weight ? b : a;
}

/* ---- Sums and products ---- */

static bool multiply_terms(const SizeTerm *x, const SizeTerm *y, SizeTerm *product) {
    int left = size_term_degree(x), right = size_term_degree(y);
    *product = (SizeTerm){0};
    if (left + right > MAX_DEGREE) return false;
    for (int i = 0, j = 0; i + j < left + right;) {
        bool from_left = j == right || (i < left && compare_atoms(x->factors[i], y->factors[j]) <= 0);
        product->factors[i + j] = from_left ? x->factors[i] : y->factors[j];
        i += from_left;
        j += !from_left;
    }
    return !__builtin_mul_overflow(x->coefficient, y->coefficient, &product->coefficient);
}

/* a + b * c */
static Size add_product(Size a, Size b, Size c) {
    Polynomial sum = size_polynomial(a), x = size_polynomial(b), y = size_polynomial(c);
    if (x.overflowed || y.overflowed) return SIZE_UNKNOWN;
    for (int i = 0; i < x.count; i++) {
        for (int j = 0; j < y.count; j++) {
            SizeTerm product;
            if (!multiply_terms(&x.terms[i], &y.terms[j], &product)) return SIZE_UNKNOWN;
            polynomial_add(&sum, product);
        }
    }
    return size_of_polynomial(&sum);
}

Size size_add(Size a, Size b) {
    int64_t sum;
    if (size_is_const(a) && size_is_const(b)) return __builtin_add_overflow(a, b, &sum) ? SIZE_UNKNOWN : size_of(sum);
    return a == 0 ? b : b == 0 ? a : add_product(a, b, 1);
}

Size size_sub(Size a, Size b) {
    int64_t rest;
    if (size_is_const(a) && size_is_const(b)) return __builtin_sub_overflow(a, b, &rest) ? SIZE_UNKNOWN : size_of(rest);
    return b == 0 ? a : add_product(a, b, -1);
}

Size size_mul(Size a, Size b) {
    int64_t product;
    if (size_is_const(a) && size_is_const(b))
        return __builtin_mul_overflow(a, b, &product) ? SIZE_UNKNOWN : size_of(product);
    return a == 1 ? b : b == 1 ? a : add_product(0, a, b);
}

/* ---- Substitution ---- */

Size size_combine(AtomKind kind, Size a, Size b) {
    switch (kind) {
    case ATOM_QUOTIENT: return size_floor_div(a, b);
    case ATOM_MIN: return size_min(a, b);
    case ATOM_MAX: return size_max(a, b);
    case ATOM_BROADCAST: return size_broadcast(a, b);
    default: return SIZE_UNKNOWN;
    }
}

static Size map_atom(const Atom *atom, Size (*replace)(void *, Size), void *context) {
    if (atom->kind == ATOM_SYMBOL || atom->kind == ATOM_OPAQUE) return replace(context, size_of_atom(atom));
    Size a = size_map_leaves(atom->a, replace, context), b = size_map_leaves(atom->b, replace, context);
    return a == atom->a && b == atom->b ? size_of_atom(atom) : size_combine(atom->kind, a, b);
}

Size size_map_leaves(Size size, Size (*replace)(void *context, Size leaf), void *context) {
    if (!is_expression(size)) return size;
    Expression expression = *expression_of(size);
    Size sum = 0;
    for (int i = 0; i < expression.count; i++) {
        const SizeTerm *term = &expression.terms[i];
        Size product = term->coefficient;
        for (int j = 0; j < size_term_degree(term); j++)
            product = size_mul(product, map_atom(term->factors[j], replace, context));
        sum = size_add(sum, product);
    }
    return sum;
}

static Size swap_leaf(void *context, Size leaf) {
    const Size *pair = context;
    return leaf == pair[0] ? pair[1] : leaf;
}

Size size_replace(Size size, Size leaf, Size replacement) {
    return size_map_leaves(size, swap_leaf, (Size[]){leaf, replacement});
}
