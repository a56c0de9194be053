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
