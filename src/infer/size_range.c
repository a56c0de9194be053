#include "infer/size_range.h"

#include "ir/size_form.h"

static double floor_divide(double a, double b) {
    return floor(a / b);
}

static Range range_of_quotient(Range a, Range b) {
    if (range_holds(b, 0) || range_magnitude(a) >= 0x1p53)
        return range_whole(a.low >= 0 && b.low >= 0 ? 0 : -range_magnitude(a), range_magnitude(a));
    Range quotient = range_combine(a, b, floor_divide);
    return range_whole(quotient.low, quotient.high);
}

static Range range_of_atom(const Atom *atom, Range (*of_leaf)(void *, Size), void *context) {
    if (atom->kind == ATOM_SYMBOL || atom->kind == ATOM_OPAQUE) return of_leaf(context, size_of_atom(atom));
    Range a = size_range(atom->a, of_leaf, context), b = size_range(atom->b, of_leaf, context);
    switch (atom->kind) {
    case ATOM_MIN: return range_min(a, b);
    case ATOM_MAX: return range_max(a, b);
    case ATOM_QUOTIENT: return range_of_quotient(a, b);
    default: return range_union(a, b);
    }
}

/* Terms are bounded one by one, so n - 2 * (n // 2) comes out wide, but never narrow. */
Range size_range(Size size, Range (*of_leaf)(void *context, Size leaf), void *context) {
    if (size == SIZE_UNKNOWN) return range_of_dtype(DT_INT64);
    if (size_is_const(size)) return range_kept(range_point((double)size), DT_INT64);
    Polynomial polynomial = size_polynomial(size);
    Range sum = range_point(0);
    for (const SizeTerm *term = polynomial.terms; term < polynomial.terms + polynomial.count; term++) {
        Range product = range_kept(range_point((double)term->coefficient), DT_INT64);
        for (int i = 0; i < size_term_degree(term); i++)
            product = range_multiply(product, range_of_atom(term->factors[i], of_leaf, context));
        sum = range_add(sum, product);
    }
    return range_is_finite(sum) ? range_kept(sum, DT_INT64) : range_of_dtype(DT_INT64);
}
