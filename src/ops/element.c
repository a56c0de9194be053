#include "ops/element.h"

#include <string.h>

Position element_position(const Element *element) {
    Position position = {0};
    memcpy(position.on, element->at, (size_t)element->call->out[element->port].type.rank * sizeof(Term));
    return position;
}

void element_broadcast(Terms *terms, int rank, const Size *dims, int to_rank, const Size *to, const Term *at,
                       Term *from) {
    for (int axis = 0, wide = to_rank - rank; axis < rank; axis++, wide++)
        from[axis] = wide < 0 ? index_of_size(terms, 0) : index_broadcast(terms, at[wide], dims[axis], to[wide]);
}

Term element_operand(const Element *element, size_t port) {
    const Type *input = element->call->in[port].type, *output = &element->call->out[element->port].type;
    Position from;
    element_broadcast(element->terms, input->rank, input->dims, output->rank, output->dims, element->at, from.on);
    return element->input(element, port, from.on);
}

Term element_scalar(const Element *element, size_t port) {
    Position first;
    for (int axis = 0; axis < MAX_RANK; axis++) first.on[axis] = index_of_size(element->terms, 0);
    return element->input(element, port, first.on);
}

Term element_or_fill(const Element *element, const Term *at, const bool *padded, Term fill) {
    Terms *terms = element->terms;
    const Type *input = element->call->in[0].type;
    Term before[MAX_RANK] = {0}, inside[MAX_RANK] = {0};
    for (int axis = 0; axis < input->rank; axis++) {
        if (!padded[axis]) continue;
        before[axis] = index_below(terms, at[axis], 0);
        inside[axis] = index_below(terms, at[axis], input->dims[axis]);
        if (term_truth(terms, before[axis]) == 1 || term_truth(terms, inside[axis]) == 0) return fill;
    }
    Term term = element->input(element, 0, at);
    for (int axis = 0; axis < input->rank; axis++)
        if (padded[axis]) term = term_select(terms, before[axis], fill, term_select(terms, inside[axis], term, fill));
    return term;
}

bool element_has_formula(const Element *element) {
    DType dtype = element_dtype(element, 0);
    return element->over_reals && dtype_is_float(dtype) && dtype_traits(dtype)->bits >= 32;
}

Term element_function(const Element *element, const char *name, Term x) {
    if (term_is_real(element->terms, x, &(double){0}) || !dtype_is_float(element_dtype(element, 0))) return 0;
    Term arguments[] = {x, index_of_size(element->terms, element_dtype(element, 0))};
    return term_apply(element->terms, (uintptr_t)name_of(name), arguments, COUNT_OF(arguments), false);
}

/* Past 2^53, a bound may have been rounded. */
static bool lies_below(const Element *element, size_t port, double low, double high) {
    if (!dtype_is_float(element_dtype(element, port))) return low < high || (low == high && fabs(low) < 0x1p53);
    return low < high || (low == high && (low != 0 || element->over_reals));
}

bool element_at_most(const Element *element, size_t port, double low) {
    Range range = element->range(element, port);
    return !range.nan && !range.plus_infinity && lies_below(element, port, range.high, low);
}

bool element_at_least(const Element *element, size_t port, double high) {
    Range range = element->range(element, port);
    return !range.nan && !range.minus_infinity && lies_below(element, port, high, range.low);
}

Size element_open_sums(const Element *element, const bool *axes, Position *at) {
    const Type *input = element->call->in[0].type;
    Size count = 1;
    for (int axis = 0; axis < input->rank; axis++) {
        if (!axes[axis]) continue;
        at->on[axis] = term_open_sum(element->terms, input->dims[axis]);
        count = size_mul(count, input->dims[axis]);
    }
    return count;
}

Term element_close_sums(const Element *element, const bool *axes, Term summand) {
    for (int axis = 0; axis < op_rank(element->call, 0); axis++)
        if (axes[axis]) summand = term_sum(element->terms, element_dtype(element, 0), summand);
    return summand;
}

void need(Needs *needs, NeedKind kind, Size a, Size b) {
    vec_push(needs, (Need){kind, a, b});
}

void need_broadcast(Needs *needs, Type *shape, int rank, const Size *dims) {
    Type wide = type_tensor(shape->dtype, MAX(shape->rank, rank), NULL);
    for (int back = 1; back <= wide.rank; back++) {
        Size own = back <= shape->rank ? shape->dims[shape->rank - back] : 1,
             other = back <= rank ? dims[rank - back] : 1;
        if (own != 1 && other != 1) need(needs, NEED_BROADCAST, own, other);
        wide.dims[wide.rank - back] = size_broadcast(own, other);
    }
    *shape = wide;
}
