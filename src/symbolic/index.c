/* Indices: linear forms in the variables, whose steps and offsets are sizes. */
#include "symbolic/store.h"

enum { KEY_BROADCAST = MAX_LEVELS, KEY_ON_AXIS, MOST_POSITIONS_TRIED = 1 << 14 };

bool index_unpack(const Terms *terms, Term term, Index *index) {
    if (term_kind(terms, term) != TERM_INDEX) return false;
    index->offset = term_word(terms, term, 0);
    index->count = (int)term_record(terms, term).count / 2;
    for (int i = 0; i < index->count; i++) {
        index->parts[i].variable = (Variable)term_word(terms, term, 2 * i + 1);
        index->parts[i].step = term_word(terms, term, 2 * i + 2);
    }
    return true;
}

Term index_pack(Terms *terms, const Index *index) {
    int64_t words[2 * MAX_INDEX_VARIABLES + 1] = {index->offset};
    TermRecord record = {TERM_INDEX, .count = 1};
    for (int i = 0; i < index->count; i++) {
        if (index->parts[i].step == SIZE_UNKNOWN) return 0;
        if (index->parts[i].step == 0) continue;
        words[record.count++] = index->parts[i].variable;
        words[record.count++] = index->parts[i].step;
        record.free |= terms->variables.items[index->parts[i].variable].levels;
    }
    return index->offset == SIZE_UNKNOWN ? 0 : term_intern(terms, record, words);
}

Term index_of_size(Terms *terms, Size size) {
    return index_pack(terms, &(Index){terms_size(terms, size)});
}

Term index_of_variable(Terms *terms, Variable variable) {
    VariableRecord record = terms->variables.items[variable];
    Index parts;
    if (record.bound == SIZE_UNKNOWN) return 0;
    if (record.bound == 1) return index_of_size(terms, 0);
    if (!index_unpack(terms, record.replacement, &parts)) return index_pack(terms, &(Index){0, 1, {{variable, 1}}});
    Term index = index_of_size(terms, parts.offset);
    for (int i = 0; i < parts.count; i++)
        index = index_plus(terms, index, index_of_variable(terms, parts.parts[i].variable), parts.parts[i].step);
    return index;
}

static bool add_part(Index *index, Variable variable, Size step) {
    int at = 0;
    while (at < index->count && index->parts[at].variable < variable) at++;
    if (at < index->count && index->parts[at].variable == variable) {
        index->parts[at].step = size_add(index->parts[at].step, step);
        return true;
    }
    if (index->count == MAX_INDEX_VARIABLES) return false;
    for (int i = index->count++; i > at; i--) index->parts[i] = index->parts[i - 1];
    index->parts[at].variable = variable;
    index->parts[at].step = step;
    return true;
}

Term index_plus(Terms *terms, Term a, Term b, Size factor) {
    Index sum, other;
    if (!index_unpack(terms, a, &sum) || !index_unpack(terms, b, &other)) return 0;
    factor = terms_size(terms, factor);
    if (other.offset) sum.offset = size_add(sum.offset, size_mul(other.offset, factor));
    for (int i = 0; i < other.count; i++)
        if (!add_part(&sum, other.parts[i].variable, size_mul(other.parts[i].step, factor))) return 0;
    return index_pack(terms, &sum);
}

Term index_map(Terms *terms, Term a, Size factor, Size offset) {
    return index_plus(terms, index_of_size(terms, offset), a, factor);
}

bool index_bounds(Terms *terms, Term term, Size *least, Size *most) {
    Index index;
    if (!index_unpack(terms, term, &index)) return false;
    *least = *most = index.offset;
    for (int i = 0; i < index.count; i++) {
        Size step = index.parts[i].step, last = size_sub(terms->variables.items[index.parts[i].variable].bound, 1);
        bool rises = size_surely_at_most(0, step);
        if (!rises && !size_surely_at_most(step, 0)) return false;
        Size *end = rises ? most : least;
        *end = size_add(*end, size_mul(step, last));
    }
    return *least != SIZE_UNKNOWN && *most != SIZE_UNKNOWN;
}

bool index_reaches_bounds(Terms *terms, Term term) {
    Index index;
    if (!index_unpack(terms, term, &index)) return false;
    for (int i = 0; i < index.count; i++)
        if (terms->variables.items[index.parts[i].variable].source) return false;
    return true;
}

static bool lies_within(Terms *terms, Term index, Size low, Size limit) {
    Size least, most;
    return index_bounds(terms, index, &least, &most) && terms_at_most(terms, low, least) &&
           terms_at_most(terms, size_add(most, 1), limit);
}

/* ---- Conditions ---- */

static Size magnitude(Size size) {
    return size_surely_at_most(0, size) ? size : size_sub(0, size);
}

static int widest_part(const Index *index) {
    int widest = 0;
    for (int i = 1; i < index->count; i++)
        if (size_surely_at_most(magnitude(index->parts[widest].step), magnitude(index->parts[i].step))) widest = i;
    return widest;
}

/* Cuts the variable with the largest step where the sign of the index stops depending on the others. */
static void suggest_range(Terms *terms, Index index) {
    int widest = widest_part(&index);
    Variable variable = index.parts[widest].variable;
    Size step = index.parts[widest].step, bound = terms->variables.items[variable].bound, ends[2];
    index.parts[widest].step = 0;
    if (!variable_has_cases(terms, variable) || !size_is_const(step)) return;
    if (!index_bounds(terms, index_pack(terms, &index), &ends[0], &ends[1])) return;
    if (!size_is_const(size_sub(ends[1], ends[0]))) return;
    for (int end = 0; end < 2; end++) {
        Size at =
            step > 0 ? size_ceil_div(size_sub(0, ends[end]), step) : size_add(size_floor_div(ends[end], -step), 1);
        if (at != 0 && !size_surely_equal(at, bound) && terms_at_most(terms, 0, at) && terms_at_most(terms, at, bound))
            terms_suggest(terms, (Split){SPLIT_RANGE, variable, at});
    }
}

Term index_not_negative(Terms *terms, Term term) {
    Index index;
    Size least, most;
    if (!index_unpack(terms, term, &index)) return 0;
    if (index_bounds(terms, term, &least, &most)) {
        if (terms_at_most(terms, 0, least)) return index_of_size(terms, 1);
        if (terms_at_most(terms, most, -1)) return index_of_size(terms, 0);
    }
    if (index.count) suggest_range(terms, index);
    /* A condition and its opposite share one term. */
    if (index.count && size_surely_at_most(index.parts[0].step, -1))
        return term_not(terms,
                        term_of_operands(terms, TERM_NOT_NEGATIVE, DT_UNDEFINED, index_map(terms, term, -1, -1), 0));
    return term_of_operands(terms, TERM_NOT_NEGATIVE, DT_UNDEFINED, term, 0);
}

Term index_below(Terms *terms, Term index, Size limit) {
    return index_not_negative(terms, index_map(terms, index, -1, size_sub(limit, 1)));
}

/* ---- Quotients ---- */

static Size radix_for(Size step, Size divisor) {
    if (!size_is_const(step) || !size_is_const(divisor)) return size_exact_div(divisor, magnitude(step));
    Size common = divisor;
    for (Size rest = magnitude(step); rest;) {
        Size next = common % rest;
        common = rest;
        rest = next;
    }
    return divisor / common;
}

static void suggest_digits(Terms *terms, const Index *rest, Size divisor) {
    for (int i = 0; i < rest->count; i++) {
        Variable variable = rest->parts[i].variable;
        Size radix = rest->parts[i].step ? radix_for(rest->parts[i].step, divisor) : 1;
        Size high = size_exact_div(terms->variables.items[variable].bound, radix);
        if (radix != 1 && high != 1 && high != SIZE_UNKNOWN)
            terms_suggest(terms, (Split){SPLIT_DIGITS, variable, radix});
    }
}

void index_divide(Terms *terms, Term term, Size divisor, Term *quotient, Term *remainder) {
    Index rest, whole = {0};
    Size least, most;
    *quotient = *remainder = 0;
    divisor = terms_size(terms, divisor);
    if (!index_unpack(terms, term, &rest) || divisor == 0) return;
    for (int i = 0; i < rest.count; i++) {
        Size step = size_exact_div(rest.parts[i].step, divisor);
        if (step == SIZE_UNKNOWN) continue;
        add_part(&whole, rest.parts[i].variable, step);
        rest.parts[i].step = 0;
    }
    Term left = index_pack(terms, &rest);
    if (!index_bounds(terms, left, &least, &most)) return;
    whole.offset = lies_within(terms, left, 0, divisor) ? 0 : size_floor_div(least, divisor);
    left = index_map(terms, left, 1, size_sub(0, size_mul(whole.offset, divisor)));
    if (lies_within(terms, left, 0, divisor)) {
        *quotient = index_pack(terms, &whole);
        *remainder = left;
        return;
    }
    suggest_digits(terms, &rest, divisor);
    index_below(terms, left, divisor);
}

/* ---- Shapes ---- */

Term index_flatten(Terms *terms, int rank, const Size *dims, const Term *index) {
    Term place = index_of_size(terms, 0);
    for (int axis = 0; axis < rank; axis++) place = axis ? index_plus(terms, index[axis], place, dims[axis]) : index[0];
    return place;
}

/* Moves an end of two lists of axes inward, past the axes that they share and those of length 1. */
typedef struct {
    int from, to;
} End;

static End skip_shared(Terms *terms, const Size *dims, const Term *index, const Size *to, Term *at, End end, End stop,
                       int step) {
    while (end.from != stop.from || end.to != stop.to) {
        bool has_from = end.from != stop.from, has_to = end.to != stop.to;
        if (has_from && dims[end.from] == 1) {
            end.from += step;
        } else if (has_to && to[end.to] == 1) {
            at[end.to] = index_of_size(terms, 0);
            end.to += step;
        } else if (has_from && has_to &&
                   size_surely_equal(terms_size(terms, dims[end.from]), terms_size(terms, to[end.to]))) {
            at[end.to] = index[end.from];
            end = (End){end.from + step, end.to + step};
        } else {
            break;
        }
    }
    return end;
}

void index_reshape(Terms *terms, int rank, const Size *dims, const Term *index, int to_rank, const Size *to, Term *at) {
    End first = skip_shared(terms, dims, index, to, at, (End){0, 0}, (End){rank, to_rank}, 1);
    End last =
        skip_shared(terms, dims, index, to, at, (End){rank - 1, to_rank - 1}, (End){first.from - 1, first.to - 1}, -1);
    Term place = index_flatten(terms, last.from + 1 - first.from, dims + first.from, index + first.from);
    for (int axis = last.to; axis > first.to; axis--) index_divide(terms, place, to[axis], &place, &at[axis]);
    if (last.to >= first.to) at[first.to] = place;
}

/* ---- Positions that are not linear ---- */

static Term stand_in(Terms *terms, uint64_t key, Term source, Size bound) {
    VariableRecord record = {bound, term_record(terms, source).free, source, key == KEY_BROADCAST};
    return source ? index_of_variable(terms, variable_keyed(terms, key, record)) : 0;
}

Term index_broadcast(Terms *terms, Term term, Size from, Size to) {
    Index index;
    from = terms_size(terms, from);
    if (from == 1) return index_of_size(terms, 0);
    if (!index_unpack(terms, term, &index)) return 0;
    if (size_surely_equal(from, terms_size(terms, to)) || size_surely_at_most(2, from)) return term;
    /* An axis that is broadcast twice is read as if it had been broadcast once. */
    bool bare = index.count == 1 && index.offset == 0 && index.parts[0].step == 1;
    VariableRecord variable = terms->variables.items[bare ? index.parts[0].variable : 0];
    if (variable.broadcast && size_surely_equal(variable.bound, terms_size(terms, to))) term = variable.source;
    if (term == index_of_size(terms, 0) || lies_within(terms, term, 0, from)) return term;
    return stand_in(terms, KEY_BROADCAST, term, from);
}

/* A table of positions becomes a number once its place does. */
static void suggest_each(Terms *terms, Term place) {
    Index index;
    for (int i = 0; index_unpack(terms, place, &index) && i < index.count; i++) {
        Variable variable = index.parts[i].variable;
        Size bound = terms->variables.items[variable].bound;
        if (variable_has_cases(terms, variable) && size_is_const(bound) && bound <= MOST_POSITIONS_TRIED)
            terms_suggest(terms, (Split){SPLIT_EACH, variable});
    }
}

Term index_on_axis(Terms *terms, Term integer, Size length) {
    Size least, most;
    length = terms_size(terms, length);
    if (index_bounds(terms, integer, &least, &most)) {
        if (terms_at_most(terms, 0, least)) return integer;
        if (terms_at_most(terms, most, -1)) return index_map(terms, integer, 1, length);
        index_not_negative(terms, integer);
    }
    if (term_kind(terms, integer) == TERM_WEIGHT) suggest_each(terms, term_operand(terms, integer, 1));
    return stand_in(terms, KEY_ON_AXIS, term_representative(terms, integer), length);
}
