/* Comparisons, logic and selection, on tensors that are broadcast together. */
#include <string.h>

#include "ops/element.h"
#include "ops/range_rule.h"
#include "ops/size_rule.h"
#include "ops/wide.h"

/* How two elements stand to each other. A NaN stands in none of these ways. */
enum { LESS = 1, EQUAL = 2, GREATER = 4 };
#define ORDER(a, b) (((a) < (b) ? LESS : 0) | ((a) == (b) ? EQUAL : 0) | ((a) > (b) ? GREATER : 0))

static inline int order(DType dtype, const void *a, int64_t i, const void *b, int64_t j) {
    switch (dtype) {
    case DT_DOUBLE: return ORDER(((const double *)a)[i], ((const double *)b)[j]);
    case DT_UINT64: return ORDER(((const uint64_t *)a)[i], ((const uint64_t *)b)[j]);
    case DT_BOOL: return ORDER(((const uint8_t *)a)[i], ((const uint8_t *)b)[j]);
    case DT_STRING: return ((const Name *)a)[i] == ((const Name *)b)[j] ? EQUAL : 0;
    default: return ORDER(((const int64_t *)a)[i], ((const int64_t *)b)[j]);
    }
}

/* The definition's data holds the orders that make it true. */
static bool run_compare(OpCall *call) {
    int accepted = *(const int *)call->def->data;
    const Tensor *a = op_in(call, 0), *b = op_in(call, 1);
    DType dtype = op_dtype(call, 0) == DT_UINT64 ? DT_UINT64 : a->dtype;
    uint8_t *y = op_out(call, 0)->data;
    Walk walk;
    for (bool more = walk_broadcast(&walk, op_out(call, 0), 2, (const Tensor *[]){a, b}); more; more = walk_next(&walk))
        for (int64_t i = 0; i < walk.length; i++)
            *y++ = (accepted & order(dtype, a->data, walk.offset[0] + i * walk.step[0], b->data,
                                     walk.offset[1] + i * walk.step[1])) != 0;
    return true;
}

/* The definition's data holds the result for no, one and two true inputs. */
static bool run_logic(OpCall *call) {
    const bool *result = call->def->data;
    const Tensor *operands[] = {op_in(call, 0), op_in(call, 1)};
    const uint8_t *a = operands[0]->data, *b = operands[1]->data;
    uint8_t *y = op_out(call, 0)->data;
    Walk walk;
    for (bool more = walk_broadcast(&walk, op_out(call, 0), 2, operands); more; more = walk_next(&walk))
        for (int64_t i = 0; i < walk.length; i++)
            *y++ = result[!!a[walk.offset[0] + i * walk.step[0]] + !!b[walk.offset[1] + i * walk.step[1]]];
    return true;
}

static inline void select_row(const Walk *walk, const Tensor *const *operands, char *y, size_t size) {
    const uint8_t *condition = (const uint8_t *)operands[0]->data + walk->offset[0];
    for (int64_t i = 0; i < walk->length; i++) {
        int side = condition[i * walk->step[0]] ? 1 : 2;
        size_t from = (size_t)(walk->offset[side] + i * walk->step[side]);
        memmove(y + (size_t)i * size, (const char *)operands[side]->data + from * size, size);
    }
}

static bool run_where(OpCall *call) {
    const Tensor *operands[] = {op_in(call, 0), op_in(call, 1), op_in(call, 2)};
    size_t size = dtype_size(op_out(call, 0)->dtype);
    char *y = op_out(call, 0)->data;
    Walk walk;
    for (bool more = walk_broadcast(&walk, op_out(call, 0), 3, operands); more; more = walk_next(&walk)) {
        switch (size) { /* with a constant size, each copy is one instruction */
        case 4: select_row(&walk, operands, y, 4); break;
        case 8: select_row(&walk, operands, y, 8); break;
        default: select_row(&walk, operands, y, size);
        }
        y += (size_t)walk.length * size;
    }
    return true;
}

/* ---- Ranges ---- */

static double lowest_of(Range range) {
    return range.minus_infinity ? -INFINITY : range.low;
}

static double highest_of(Range range) {
    return range.plus_infinity ? INFINITY : range.high;
}

static void range_compared(RangeCall *rule) {
    int accepted = *(const int *)rule->call->def->data;
    Range a = range_in(rule, 0), b = range_in(rule, 1);
    int possible = (lowest_of(a) < highest_of(b) ? LESS : 0) | (range_overlaps(a, b) ? EQUAL : 0) |
                   (lowest_of(b) < highest_of(a) ? GREATER : 0);
    bool may_fail = a.nan || b.nan || possible & ~accepted;
    range_out(rule, 0, range_whole(!may_fail, (possible & accepted) != 0));
}

static void range_logical(RangeCall *rule) {
    const bool *result = rule->call->def->data;
    Range trues = range_add(range_in(rule, 0), range_in(rule, 1)), y = range_nothing();
    for (int count = 0; count <= 2; count++)
        if (range_holds(trues, count)) y = range_union(y, range_point(result[count]));
    range_out(rule, 0, y);
}

static void range_selected(RangeCall *rule) {
    RangeFact condition = range_fact_in(rule, 0);
    Range chosen = condition.range.high ? range_in(rule, 1) : range_nothing();
    Range other = condition.range.low ? range_nothing() : range_in(rule, 2);
    if (condition.tie.kind == TIE_IS_NAN && condition.tie.source == rule->node->inputs[2]) other.nan = false;
    range_out_kept(rule, 0, range_union(chosen, other));
    RowNorms a = range_rows_in(rule, 1), b = range_rows_in(rule, 2);
    range_rows_out(rule, (RowNorms){a.sum + b.sum, a.length + b.length});
}

#define COMPARE(orders)                                                                                                \
    CLASS_ELEMENTWISE, OP_WIDE, op_shape_broadcast, run_compare, .data = &(const int) {                                \
        orders                                                                                                         \
    }
#define LOGIC(...)                                                                                                     \
    CLASS_ELEMENTWISE, 0, op_shape_broadcast, run_logic, .data = (const bool[]) {                                      \
        __VA_ARGS__                                                                                                    \
    }

/* ---- For proofs ---- */

/* The orders in which two elements may stand, going by their ranges, or -1 if one may be NaN. */
static int possible_orders(Range a, Range b) {
    if (!range_is_finite(a) || !range_is_finite(b) || MAX(range_magnitude(a), range_magnitude(b)) >= 0x1p53) return -1;
    return (a.low < b.high ? LESS : 0) | (range_overlaps(a, b) ? EQUAL : 0) | (a.high > b.low ? GREATER : 0);
}

static Term compare_terms(const Element *element, const Term *x) {
    Terms *terms = element->terms;
    DType dtype = element_dtype(element, 0);
    int accepted = *(const int *)element->call->def->data;
    int possible = possible_orders(element->range(element, 0), element->range(element, 1));
    if (possible > 0 && (!(possible & accepted) || !(possible & ~accepted)))
        return index_of_size(terms, (possible & accepted) != 0);
    if (accepted == EQUAL) return term_equal(terms, dtype, x[0], x[1]);
    Term low = x[accepted & LESS ? 0 : 1], high = x[accepted & LESS ? 1 : 0];
    if (!(accepted & EQUAL)) return term_less(terms, dtype, low, high);
    if (!dtype_is_float(dtype)) return term_not(terms, term_less(terms, dtype, high, low));
    return term_or(terms, term_less(terms, dtype, low, high), term_equal(terms, dtype, low, high));
}

static Term and_terms(const Element *element, const Term *x) {
    return term_and(element->terms, x[0], x[1]);
}

static Term or_terms(const Element *element, const Term *x) {
    return term_or(element->terms, x[0], x[1]);
}

static Term xor_terms(const Element *element, const Term *x) {
    return term_select(element->terms, x[0], term_not(element->terms, x[1]), x[1]);
}

static Term select_terms(const Element *element, const Term *x) {
    return term_select(element->terms, x[0], x[1], x[2]);
}

static const OpDef ops[] = {
    {"Equal", "True where A = B.",
     "versions 7 11 13 19; in A:T, B:T; out C:T1; T = bool, int32, int64, floats@11, unsigned@11, int16@11, int8@11, "
     "bfloat16@13, string@19; T1 = bool;"
     "is elementwise, commutative, compares;",
     COMPARE(EQUAL), .element = ELEMENT_RULE(.combine = compare_terms), .range = range_compared,
     .on_sizes = ON_SIZES(SIZES_SCALE_NOT, size_is_equal)},
    {"Less", "True where A < B.",
     "versions 7 9 13; in A:T, B:T; out C:T1; T = floats, integers@9, bfloat16@13; T1 = bool;"
     "is elementwise, compares;",
     COMPARE(LESS), .element = ELEMENT_RULE(.combine = compare_terms), .range = range_compared,
     .on_sizes = ON_SIZES(SIZES_SCALE_NOT, size_is_less)},
    {"LessOrEqual", "True where A <= B.",
     "versions 12 16; in A:T, B:T; out C:T1; T = floats, integers, bfloat16@16; T1 = bool;"
     "is elementwise, compares;",
     COMPARE(LESS | EQUAL), .element = ELEMENT_RULE(.combine = compare_terms), .range = range_compared,
     .on_sizes = ON_SIZES(SIZES_SCALE_NOT, size_is_at_most)},
    {"Greater", "True where A > B.",
     "versions 7 9 13; in A:T, B:T; out C:T1; T = floats, integers@9, bfloat16@13; T1 = bool;"
     "is elementwise, compares;",
     COMPARE(GREATER), .element = ELEMENT_RULE(.combine = compare_terms), .range = range_compared,
     .on_sizes = ON_SIZES(SIZES_SCALE_NOT, size_is_greater)},
    {"GreaterOrEqual", "True where A >= B.",
     "versions 12 16; in A:T, B:T; out C:T1; T = floats, integers, bfloat16@16; T1 = bool;"
     "is elementwise, compares;",
     COMPARE(GREATER | EQUAL), .element = ELEMENT_RULE(.combine = compare_terms), .range = range_compared,
     .on_sizes = ON_SIZES(SIZES_SCALE_NOT, size_is_at_least)},
    {"And", "True where both A and B are.",
     "versions 7; in A:T, B:T; out C:T1; T = bool; T1 = bool;"
     "is elementwise, commutative;",
     LOGIC(false, false, true), .element = ELEMENT_RULE(.combine = and_terms), .range = range_logical,
     .on_sizes = ON_SIZES(SIZES_SCALE_NOT, size_and)},
    {"Or", "True where A or B is.",
     "versions 7; in A:T, B:T; out C:T1; T = bool; T1 = bool;"
     "is elementwise, commutative;",
     LOGIC(false, true, true), .element = ELEMENT_RULE(.combine = or_terms), .range = range_logical,
     .on_sizes = ON_SIZES(SIZES_SCALE_NOT, size_or)},
    {"Xor", "True where just one of A and B is.",
     "versions 7; in A:T, B:T; out C:T1; T = bool; T1 = bool;"
     "is elementwise, commutative;",
     LOGIC(false, true, false), .element = ELEMENT_RULE(.combine = xor_terms), .range = range_logical,
     .on_sizes = ON_SIZES(SIZES_SCALE_NOT, size_differs)},
    {"Where", "X where the condition holds, otherwise Y.",
     "versions 9 16; in condition:B, X:T, Y:T; out output:T; B = bool; T = basic, bfloat16@16;"
     "is moves_elements, elementwise; role condition:condition;",
     CLASS_ELEMENTWISE, 0, op_shape_broadcast, run_where, .element = ELEMENT_RULE(.combine = select_terms),
     .range = range_selected},
};
OP_FAMILY(logic, "", ops);
