/* Quotients and remainders of symbolic sizes. A quotient says nothing about the case where its divisor is 0. */
#include "ir/size_form.h"

#include <stdlib.h>

static int64_t floor_quotient(int64_t a, int64_t b) {
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static int64_t floor_remainder(int64_t a, int64_t b) {
    int64_t remainder = b == -1 ? 0 : a % b;
    return remainder && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return llabs(a);
}

static bool divide_terms(SizeTerm *term, const SizeTerm *divisor) {
    if (floor_remainder(term->coefficient, divisor->coefficient)) return false;
    term->coefficient /= divisor->coefficient;
    for (int i = 0; i < size_term_degree(divisor); i++)
        if (!size_term_remove(term, divisor->factors[i])) return false;
    return true;
}

Size size_exact_div(Size a, Size b) {
    if (b == 0 || a == SIZE_UNKNOWN || b == SIZE_UNKNOWN) return SIZE_UNKNOWN;
    if (b == 1 || b == -1) return size_mul(a, b);
    SizeTerm leading = size_polynomial(b).terms[0];
    Size quotient = 0;
    for (int step = 0; a != 0; step++) {
        Polynomial rest = size_polynomial(a);
        if (rest.overflowed || step == MAX_TERMS || !divide_terms(&rest.terms[0], &leading)) return SIZE_UNKNOWN;
        Size part = size_of_term(rest.terms[0]);
        quotient = size_add(quotient, part);
        a = size_sub(a, size_mul(part, b));
    }
    return quotient;
}

/* The one term that is a bare quotient by a number, if there is just one. */
static const Atom *lone_quotient(const Polynomial *polynomial) {
    const Atom *found = NULL;
    for (int i = 0; i < polynomial->count; i++) {
        const SizeTerm *term = &polynomial->terms[i];
        const Atom *atom = term->factors[0];
        if (size_term_degree(term) != 1 || atom->kind != ATOM_QUOTIENT || !size_is_const(atom->b)) continue;
        if (found || term->coefficient != 1) return NULL;
        found = atom;
    }
    return found;
}

/* Every coefficient of `rest` lies in [0, divisor). */
static Size divide_residue(Polynomial *rest, int64_t divisor) {
    Size dividend = size_of_polynomial(rest);
    if (size_is_const(dividend) || dividend == SIZE_UNKNOWN) return size_floor_div(dividend, divisor);
    SizeRange range = size_traits(dividend).range;
    if (range.least >= 0 && range.most < divisor) return 0;

    int64_t common = divisor;
    for (int i = 0; i < rest->count; i++)
        if (rest->terms[i].factors[0]) common = common_divisor(common, rest->terms[i].coefficient);
    if (common > 1) {
        Polynomial reduced = size_polynomial(0);
        for (int i = 0; i < rest->count; i++) {
            rest->terms[i].coefficient /= common;
            polynomial_add(&reduced, rest->terms[i]);
        }
        return size_floor_div(size_of_polynomial(&reduced), divisor / common);
    }

    /* (m // d + s) // c is (m + d * s) // (d * c), so a stack of strided convolutions needs one quotient. */
    const Atom *inner = lone_quotient(rest);
    if (inner) {
        Size others = size_sub(dividend, size_of_atom(inner));
        return size_floor_div(size_add(inner->a, size_mul(inner->b, others)), size_mul(inner->b, divisor));
    }
    return size_compound(ATOM_QUOTIENT, dividend, divisor);
}

static Size divide_by_number(Size a, int64_t divisor) {
    Polynomial all = size_polynomial(a), whole = size_polynomial(0), rest = whole;
    for (int i = 0; i < all.count; i++) {
        SizeTerm term = all.terms[i];
        term.coefficient = floor_quotient(all.terms[i].coefficient, divisor);
        polynomial_add(&whole, term);
        term.coefficient = floor_remainder(all.terms[i].coefficient, divisor);
        polynomial_add(&rest, term);
    }
    /* -n // 7 is written -((n + 6) // 7) and not -n + 6 * n // 7, so that it meets the ceiling that it negates. */
    if (rest.count && rest.terms[0].factors[0] && rest.terms[0].coefficient > divisor / 2)
        return size_sub(0, size_floor_div(size_sub(divisor - 1, a), divisor));
    return size_add(size_of_polynomial(&whole), divide_residue(&rest, divisor));
}

static bool every_term_has(Polynomial polynomial, const Atom *factor) {
    for (int i = 0; i < polynomial.count; i++)
        if (!size_term_remove(&polynomial.terms[i], factor)) return false;
    return true;
}

static int64_t content(Size size) {
    Polynomial polynomial = size_polynomial(size);
    int64_t common = 0;
    for (int i = 0; i < polynomial.count; i++) common = common_divisor(common, polynomial.terms[i].coefficient);
    return common;
}

static Size divide_by_expression(Size a, Size b) {
    int64_t scale = content(b);
    Size multiple = size_exact_div(a, size_exact_div(b, scale));
    if (multiple != SIZE_UNKNOWN) return size_floor_div(multiple, scale);
    Polynomial dividend = size_polynomial(a), divisor = size_polynomial(b);
    for (int i = 0; i < size_term_degree(&divisor.terms[0]); i++) {
        const Atom *factor = divisor.terms[0].factors[i];
        if (every_term_has(dividend, factor) && every_term_has(divisor, factor))
            return size_floor_div(size_exact_div(a, size_of_atom(factor)), size_exact_div(b, size_of_atom(factor)));
    }
    int64_t common = a == INT64_MIN ? 1 : common_divisor(scale, content(a));
    return size_compound(ATOM_QUOTIENT, size_exact_div(a, common), size_exact_div(b, common));
}

Size size_floor_div(Size a, Size b) {
    if (a == SIZE_UNKNOWN || b == SIZE_UNKNOWN || b == 0) return SIZE_UNKNOWN;
    if (b == 1 || b == -1) return size_mul(a, b);
    if (!size_is_const(b)) return divide_by_expression(a, b);
    if (size_is_const(a)) return size_of(floor_quotient(a, b));
    return b > 0 ? divide_by_number(a, b) : size_floor_div(size_sub(0, a), size_sub(0, b));
}

Size size_ceil_div(Size a, Size b) {
    if (size_is_const(a) && size_is_const(b) && b) return size_add(size_floor_div(a, b), floor_remainder(a, b) != 0);
    if (size_is_const(b) && b > 0) return size_floor_div(size_add(a, b - 1), b);
    if (size_is_const(b)) return size_ceil_div(size_sub(0, a), b ? size_sub(0, b) : SIZE_UNKNOWN);
    return size_sub(0, size_floor_div(size_sub(0, a), b));
}

Size size_trunc_div(Size a, Size b) {
    if (a == SIZE_UNKNOWN || b == SIZE_UNKNOWN || b == 0) return SIZE_UNKNOWN;
    if (size_is_const(a) && size_is_const(b)) return b == -1 ? size_sub(0, a) : size_of(a / b);
    Size exact = size_exact_div(a, b);
    if (exact != SIZE_UNKNOWN) return exact;
    if (!size_surely_at_most(0, b))
        return size_surely_at_most(b, 0) ? size_sub(0, size_trunc_div(a, size_sub(0, b))) : SIZE_UNKNOWN;
    return size_sub(size_floor_div(size_max(a, 0), b), size_floor_div(size_max(size_sub(0, a), 0), b));
}

Size size_mod(Size a, Size b) {
    if (size_is_const(a) && size_is_const(b)) return b ? size_of(floor_remainder(a, b)) : SIZE_UNKNOWN;
    return size_sub(a, size_mul(b, size_floor_div(a, b)));
}
