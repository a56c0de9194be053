/* Conditions. Every connective is a choice, and a claim that fails is tried for both values of what it chose by. */
#include "symbolic/store.h"

int term_truth(Terms *terms, Term condition) {
    int64_t truth = 0;
    return term_is_integer(terms, term_representative(terms, condition), &truth) ? truth != 0 : -1;
}

static bool is_negation(Terms *terms, Term term) {
    return term_kind(terms, term) == TERM_SELECT && term_operand(terms, term, 1) == index_of_size(terms, 0) &&
           term_operand(terms, term, 2) == index_of_size(terms, 1);
}

/* Whether the index of `wide` is at least 0 wherever that of `narrow` is. */
static bool implies(Terms *terms, Term narrow, Term wide) {
    if (term_kind(terms, narrow) != TERM_NOT_NEGATIVE || term_kind(terms, wide) != TERM_NOT_NEGATIVE) return false;
    Term margin = index_plus(terms, term_operand(terms, wide, 0), term_operand(terms, narrow, 0), -1);
    Size least, most;
    return index_bounds(terms, margin, &least, &most) && terms_at_most(terms, 0, least);
}

/* Whether `inner` already gives `fill` wherever the condition has this truth, as after padding what was padded. */
static bool fills_already(Terms *terms, Term inner, Term fill, Term condition, bool truth) {
    while (term_kind(terms, inner) == TERM_SELECT) {
        Term own = term_operand(terms, inner, 0), yes = term_operand(terms, inner, 1),
             no = term_operand(terms, inner, 2);
        if (truth ? yes == fill && implies(terms, condition, own) : no == fill && implies(terms, own, condition))
            return true;
        inner = yes == fill ? no : no == fill ? yes : 0;
    }
    return false;
}

/* The term without its constant factor, where that is all that it has beside one part. */
static Term without_factor(Terms *terms, Term term, Term *factor) {
    if (term_kind(terms, term) != TERM_LINEAR) return 0;
    Linear linear = linear_of(terms, term);
    *factor = linear.parts[0].factor;
    bool bare = linear.count == 1 && linear.constant == constant_number(terms, 0);
    return bare && !term_record(terms, linear.parts[0].term).bound ? linear.parts[0].term : 0;
}

static Term scaled(Terms *terms, Term term, Term factor) {
    return term ? linear_pack(terms, &(Linear){constant_number(terms, 0), 1, {{term, factor}}}) : 0;
}

Term term_select(Terms *terms, Term condition, Term yes, Term no) {
    int truth = term_truth(terms, condition);
    if (truth >= 0) return truth ? yes : no;
    if (is_negation(terms, condition)) return term_select(terms, term_operand(terms, condition, 0), no, yes);
    if (condition && !term_record(terms, condition).free && term_kind(terms, condition) != TERM_SELECT)
        terms_suggest(terms, (Split){SPLIT_TRUTH, .condition = condition});
    Term zero = constant_number(terms, 0), factor = 0, bare = 0;
    if (no == zero && (bare = without_factor(terms, yes, &factor)))
        return scaled(terms, term_select(terms, condition, bare, no), factor);
    if (yes == zero && (bare = without_factor(terms, no, &factor)))
        return scaled(terms, term_select(terms, condition, yes, bare), factor);
    int64_t words[] = {term_representative(terms, condition), term_representative(terms, yes),
                       term_representative(terms, no)};
    if (!words[0] || !words[1] || !words[2]) return 0;
    if (words[1] == words[2] || fills_already(terms, yes, no, condition, false)) return yes;
    if (fills_already(terms, no, yes, condition, true)) return no;
    Levels free = term_record(terms, condition).free | term_record(terms, yes).free | term_record(terms, no).free;
    return term_intern(terms, (TermRecord){TERM_SELECT, .count = 3, .free = free}, words);
}

/* A choice between truth values, which is the condition itself where it chooses true and false. */
static Term choose_truth(Terms *terms, Term condition, Term yes, Term no) {
    if (term_truth(terms, yes) == 1 && term_truth(terms, no) == 0) return condition;
    return term_select(terms, condition, yes, no);
}

Term term_not(Terms *terms, Term a) {
    if (is_negation(terms, a)) return term_operand(terms, a, 0);
    return term_select(terms, a, index_of_size(terms, 0), index_of_size(terms, 1));
}

Term term_and(Terms *terms, Term a, Term b) {
    return a == b ? a : choose_truth(terms, MIN(a, b), MAX(a, b), index_of_size(terms, 0));
}

Term term_or(Terms *terms, Term a, Term b) {
    return a == b ? a : choose_truth(terms, MIN(a, b), index_of_size(terms, 1), MAX(a, b));
}

/* The difference of two integers that are indices. An unsigned one keeps its bits, and so would compare wrongly. */
static Term index_difference(Terms *terms, DType dtype, Term a, Term b) {
    return dtype_is_float(dtype) || dtype == DT_UINT64 ? 0 : index_plus(terms, a, b, -1);
}

Term term_less(Terms *terms, DType dtype, Term a, Term b) {
    double x = 0, y = 0;
    Term margin = index_map(terms, index_difference(terms, dtype, b, a), 1, -1);
    if (margin) return index_not_negative(terms, margin);
    if (term_is_real(terms, a, &x) && term_is_real(terms, b, &y))
        return index_of_size(terms, dtype_round(dtype, x) < dtype_round(dtype, y));
    return b ? term_of_operands(terms, TERM_LESS, DT_UNDEFINED, a, b) : 0;
}

Term term_equal(Terms *terms, DType dtype, Term a, Term b) {
    double x = 0, y = 0;
    if (index_difference(terms, dtype, a, b))
        return term_not(terms, term_or(terms, term_less(terms, dtype, a, b), term_less(terms, dtype, b, a)));
    if (term_is_real(terms, a, &x) && term_is_real(terms, b, &y))
        return index_of_size(terms, dtype_round(dtype, x) == dtype_round(dtype, y));
    return b ? term_of_operands(terms, TERM_EQUAL, DT_UNDEFINED, a, b) : 0;
}
