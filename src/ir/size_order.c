/* Which of two sizes is larger: ranges, a small prover, and the operations that rest on them. */
#include "ir/size_form.h"

#include "base/map.h"
#include "base/memory.h"

/* ---- Ranges ---- */

static bool is_unbounded(int64_t bound) {
    return bound == INT64_MIN || bound == INT64_MAX;
}

static int64_t bound_product(int64_t a, int64_t b) {
    int64_t product;
    if (!a || !b) return 0;
    if (!is_unbounded(a) && !is_unbounded(b) && !__builtin_mul_overflow(a, b, &product)) return product;
    return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
}

static int64_t bound_sum(int64_t a, int64_t b, int64_t unbounded) {
    int64_t sum;
    return is_unbounded(a) || is_unbounded(b) || __builtin_add_overflow(a, b, &sum) ? unbounded : sum;
}

static SizeRange range_product(SizeRange x, SizeRange y) {
    int64_t a = bound_product(x.least, y.least), b = bound_product(x.least, y.most);
    int64_t c = bound_product(x.most, y.least), d = bound_product(x.most, y.most);
    return (SizeRange){MIN(MIN(a, b), MIN(c, d)), MAX(MAX(a, b), MAX(c, d))};
}

SizeRange polynomial_range(const Polynomial *polynomial) {
    SizeRange sum = {0, 0};
    for (int i = 0; i < polynomial->count; i++) {
        const SizeTerm *term = &polynomial->terms[i];
        SizeRange range = {term->coefficient, term->coefficient};
        for (int j = 0; j < size_term_degree(term); j++) range = range_product(range, term->factors[j]->traits.range);
        sum = (SizeRange){bound_sum(sum.least, range.least, INT64_MIN), bound_sum(sum.most, range.most, INT64_MAX)};
    }
    return sum;
}

static int64_t bound_quotient(int64_t bound, int64_t divisor) {
    return is_unbounded(bound) ? bound : bound / divisor - (bound % divisor < 0);
}

SizeRange atom_range(const Atom *atom) {
    SizeRange a = size_traits(atom->a).range, b = size_traits(atom->b).range;
    switch (atom->kind) {
    case ATOM_MIN: return (SizeRange){MIN(a.least, b.least), MIN(a.most, b.most)};
    case ATOM_MAX: return (SizeRange){MAX(a.least, b.least), MAX(a.most, b.most)};
    case ATOM_BROADCAST: return (SizeRange){0, MAX(a.most, b.most)};
    case ATOM_QUOTIENT:
        if (size_is_const(atom->b))
            return (SizeRange){bound_quotient(a.least, atom->b), bound_quotient(a.most, atom->b)};
        return a.least >= 0 && b.least >= 0 ? (SizeRange){0, a.most} : (SizeRange){INT64_MIN, INT64_MAX};
    default: return (SizeRange){0, INT64_MAX};
    }
}

/* ---- Proofs that a size is not negative, by taking out one compound atom at a time ---- */

enum { PROOF_STEPS = 120 };

/* The size is `scale * atom + rest`. */
typedef struct {
    const Atom *atom;
    Size scale, rest;
    int sign; /* of the scale; 0 if it can have either */
} Isolated;

static Isolated isolate(const Polynomial *polynomial, const Atom *atom) {
    Polynomial scale = size_polynomial(0), rest = scale;
    for (int i = 0; i < polynomial->count; i++) {
        SizeTerm term = polynomial->terms[i];
        bool has = size_term_remove(&term, atom);
        polynomial_add(has ? &scale : &rest, term);
    }
    SizeRange range = polynomial_range(&scale);
    int sign = range.least >= 0 ? 1 : range.most <= 0 ? -1 : 0;
    return (Isolated){atom, size_of_polynomial(&scale), size_of_polynomial(&rest), sign};
}

static bool either_operand_suffices(const Isolated *isolated) {
    AtomKind kind = isolated->atom->kind;
    return (kind == ATOM_MAX && isolated->sign > 0) || (kind == ATOM_MIN && isolated->sign < 0);
}

/* Steps that lose nothing come first; 0 for an atom that cannot be taken out. */
static int urgency(const Isolated *isolated) {
    const Atom *atom = isolated->atom;
    if (atom->kind != ATOM_QUOTIENT) return (either_operand_suffices(isolated) ? 2 : 3) * MAX_WEIGHT;
    if (!size_is_const(atom->b) || !isolated->sign) return 0;
    return atom->traits.weight > 2 ? 4 * MAX_WEIGHT + atom->traits.weight : 1;
}

static Isolated choose_atom(Size size) {
    Polynomial polynomial = size_polynomial(size);
    Isolated best = {0};
    for (int i = 0; i < polynomial.count; i++) {
        for (int j = 0; j < size_term_degree(&polynomial.terms[i]); j++) {
            const Atom *atom = polynomial.terms[i].factors[j];
            if (atom->kind == ATOM_SYMBOL || atom->kind == ATOM_OPAQUE) continue;
            Isolated candidate = isolate(&polynomial, atom);
            if (urgency(&candidate) > (best.atom ? urgency(&best) : 0)) best = candidate;
        }
    }
    return best;
}

static bool prove_not_negative(Size size, int *steps) {
    SizeRange range = size_traits(size).range;
    if (range.least >= 0) return true;
    if (range.most < 0 || size == SIZE_UNKNOWN || --*steps < 0) return false;
    Isolated chosen = choose_atom(size);
    const Atom *atom = chosen.atom;
    if (!atom) return false;
    if (atom->kind == ATOM_QUOTIENT) {
        /* d * (n // d) lies in [n - d + 1, n], and a multiple of d that is above -d is not negative. */
        Size bound = chosen.sign > 0 ? size_sub(atom->a, atom->b - 1) : atom->a;
        Size scaled = size_add(size_mul(chosen.scale, bound), size_mul(chosen.rest, atom->b));
        return prove_not_negative(size_add(scaled, atom->b - 1), steps);
    }
    bool first = prove_not_negative(size_add(size_mul(chosen.scale, atom->a), chosen.rest), steps);
    if (first == either_operand_suffices(&chosen)) return first;
    return prove_not_negative(size_add(size_mul(chosen.scale, atom->b), chosen.rest), steps);
}

static bool surely_not_negative(Size size) {
    enum { UNPROVED = 1, PROVED };
    static Map verdicts;
    if (size_is_const(size)) return size >= 0;
    uint64_t *verdict = map_slot(&verdicts, (uint64_t)size);
    if (!*verdict) *verdict = prove_not_negative(size, &(int){PROOF_STEPS}) ? PROVED : UNPROVED;
    return *verdict == PROVED;
}

bool size_surely_at_most(Size a, Size b) {
    if (size_is_const(a) && size_is_const(b)) return a <= b;
    if (a == SIZE_UNKNOWN || b == SIZE_UNKNOWN) return false;
    return a == b || a == INT64_MIN || b == INT64_MAX || surely_not_negative(size_sub(b, a));
}

/* A quotient by a small number that has no other inside it, or NULL. */
static const Atom *innermost_quotient(Size size) {
    enum { LARGEST_DIVISOR = 64 };
    Polynomial polynomial = size_polynomial(size);
    for (int i = 0; i < polynomial.count; i++) {
        for (int j = 0; j < size_term_degree(&polynomial.terms[i]); j++) {
            const Atom *atom = polynomial.terms[i].factors[j];
            if (atom->kind != ATOM_QUOTIENT || !size_is_const(atom->b) || atom->b > LARGEST_DIVISOR) continue;
            const Atom *inner = innermost_quotient(atom->a);
            return inner ? inner : atom;
        }
    }
    return NULL;
}

static Size note_leaf(void *first, Size leaf) {
    if (*(Size *)first == SIZE_UNKNOWN) *(Size *)first = leaf;
    return leaf;
}

/* Tries each remainder of a symbol in turn, which shows that n // 2 + (n + 1) // 2 is n. */
static bool vanishes_by_remainders(Size size, int *steps) {
    const Atom *quotient = innermost_quotient(size);
    if (!quotient || --*steps < 0) return size == 0;
    Size leaf = SIZE_UNKNOWN;
    size_map_leaves(quotient->a, note_leaf, &leaf);
    for (int64_t remainder = 0; remainder < quotient->b; remainder++)
        if (!vanishes_by_remainders(size_replace(size, leaf, size_add(size_mul(leaf, quotient->b), remainder)), steps))
            return false;
    return true;
}

bool size_surely_equal(Size a, Size b) {
    if (a == b || (size_is_const(a) && size_is_const(b))) return a == b && a != SIZE_UNKNOWN;
    return (size_surely_at_most(a, b) && size_surely_at_most(b, a)) ||
           vanishes_by_remainders(size_sub(a, b), &(int){PROOF_STEPS / 8});
}

bool size_surely_differ(Size a, Size b) {
    if (size_is_const(a) && size_is_const(b)) return a != b;
    return size_surely_at_most(size_add(a, 1), b) || size_surely_at_most(size_add(b, 1), a);
}

/* ---- min, max and broadcasting: each is associative, commutative and idempotent ---- */

enum { MAX_OPERANDS = 8 };

typedef struct {
    AtomKind kind;
    int count; /* past MAX_OPERANDS once there were too many */
    Size items[MAX_OPERANDS];
} Operands;

/* Broadcasting gives `a` unless that is 1, so `b` adds nothing if it is 1 whenever `a` is. */
static bool broadcast_absorbs(Size a, Size b) {
    if (b == 1 || size_surely_equal(a, b) || size_surely_at_most(2, a) || a == 0) return true;
    if (size_is_const(b)) return false;
    const Atom *leaf = size_atom(a), *other = size_atom(b);
    if (leaf && (leaf->kind == ATOM_SYMBOL || leaf->kind == ATOM_OPAQUE) && size_replace(b, a, 1) == 1) return true;
    if (!other || other->kind != ATOM_MIN) return false;
    return (other->a == a && size_surely_at_most(1, other->b)) || (other->b == a && size_surely_at_most(1, other->a));
}

static bool absorbs(AtomKind kind, Size a, Size b) {
    if (kind == ATOM_BROADCAST) return broadcast_absorbs(a, b);
    return kind == ATOM_MIN ? size_surely_at_most(a, b) : size_surely_at_most(b, a);
}

static void add_operand(Operands *operands, Size size) {
    const Atom *atom = size_atom(size);
    if (atom && atom->kind == operands->kind) {
        add_operand(operands, atom->a);
        add_operand(operands, atom->b);
        return;
    }
    if (operands->count > MAX_OPERANDS) return;
    for (int i = 0; i < operands->count; i++)
        if (absorbs(operands->kind, operands->items[i], size)) return;
    int at = 0;
    for (int i = 0; i < operands->count; i++)
        if (!absorbs(operands->kind, size, operands->items[i])) operands->items[at++] = operands->items[i];
    operands->count = at + 1;
    if (at == MAX_OPERANDS) return;
    for (; at > 0 && size_compare(operands->items[at - 1], size) > 0; at--)
        operands->items[at] = operands->items[at - 1];
    operands->items[at] = size;
}

static Size merge_operands(AtomKind kind, Size a, Size b) {
    if (a == SIZE_UNKNOWN || b == SIZE_UNKNOWN) return SIZE_UNKNOWN;
    if (absorbs(kind, a, b)) return absorbs(kind, b, a) ? size_simpler(a, b) : a;
    if (absorbs(kind, b, a)) return b;
    Operands operands = {.kind = kind};
    add_operand(&operands, a);
    add_operand(&operands, b);
    if (operands.count > MAX_OPERANDS) return SIZE_UNKNOWN;
    Size result = operands.items[0];
    for (int i = 1; i < operands.count; i++) result = size_compound(kind, result, operands.items[i]);
    return result;
}

Size size_min(Size a, Size b) {
    return size_is_const(a) && size_is_const(b) ? MIN(a, b) : merge_operands(ATOM_MIN, a, b);
}

Size size_max(Size a, Size b) {
    return size_is_const(a) && size_is_const(b) ? MAX(a, b) : merge_operands(ATOM_MAX, a, b);
}

Size size_broadcast(Size a, Size b) {
    if (a == b || b == 1) return a;
    if (size_is_const(a)) return a == 1 ? b : a;
    if (size_is_const(b)) return b;
    return merge_operands(ATOM_BROADCAST, a, b);
}
