/* Sums, products and quotients. Where a law does not apply, the operation stays as it was written. */
#include <math.h>

#include "symbolic/store.h"

/* Constants are moved only within these bounds, which keep the values on the way in range and keep their digits. */
#define LARGEST_FACTOR 0x1p20
#define LARGEST_ADDEND 256.0
#define LARGEST_SCALED_ADDEND 0x1p14
#define WIDEST_ADDEND_RATIO 1024.0
#define LARGEST_INDEX_PART ((Size)1 << 31)

Linear linear_of(Terms *terms, Term term) {
    if (term_is_constant(terms, term)) return (Linear){term};
    if (term_kind(terms, term) != TERM_LINEAR)
        return (Linear){constant_number(terms, 0), 1, {{term, constant_number(terms, 1)}}};
    Linear linear = {term_operand(terms, term, 0), (int)term_record(terms, term).count / 2};
    for (int i = 0; i < linear.count; i++) {
        linear.parts[i].term = term_operand(terms, term, 2 * i + 1);
        linear.parts[i].factor = term_operand(terms, term, 2 * i + 2);
    }
    return linear;
}

/* For parts that are sorted and distinct. */
Term linear_pack(Terms *terms, const Linear *linear) {
    if (!linear->count || !linear->constant) return linear->constant;
    if (linear->count == 1 && linear->constant == constant_number(terms, 0) &&
        linear->parts[0].factor == constant_number(terms, 1))
        return linear->parts[0].term;
    int64_t words[2 * MAX_PARTS + 1] = {linear->constant};
    TermRecord record = {TERM_LINEAR, .count = 1, .free = term_record(terms, linear->constant).free};
    for (int i = 0; i < linear->count; i++) {
        TermRecord part = term_record(terms, linear->parts[i].term);
        if (!linear->parts[i].term || !linear->parts[i].factor) return 0;
        words[record.count++] = linear->parts[i].term;
        words[record.count++] = linear->parts[i].factor;
        record.free |= part.free | (term_record(terms, linear->parts[i].factor).free & ~part.bound);
        record.bound |= part.bound;
    }
    return term_intern(terms, record, words);
}

/* ---- Over the reals ---- */

void terms_set_care(Terms *terms, unsigned care) {
    terms->rules.care = care;
}

/* A 16-bit float overflows at values that models do reach, so its arithmetic is never regrouped. */
static bool follows_laws(Terms *terms, DType dtype) {
    if (!terms->rules.over_reals || !dtype_is_float(dtype) || dtype_traits(dtype)->bits < 32) return false;
    terms->rounding = MIN(terms->rounding, ldexp(1, -dtype_traits(dtype)->precision));
    return true;
}

static double largest(const Terms *terms, Term constant) {
    return fmax(fabs(term_record(terms, constant).low), fabs(term_record(terms, constant).high));
}

static bool is_number(Terms *terms, Term term, double wanted) {
    double real = 0;
    int64_t integer = 0;
    if (term_is_integer(terms, term, &integer)) return (double)integer == wanted;
    return term_kind(terms, term) == TERM_NUMBER && term_is_real(terms, term, &real) && real == wanted;
}

/* A single small addend is often a guard, as before a division, which a larger one must not round away. So is a table
 * of small positive ones, unlike a bias that has faded to nothing. */
static bool keeps_digits(Terms *terms, Term a, Term b, Term sum) {
    double real = 0, most = fmax(largest(terms, a), largest(terms, b));
    Term numbers[] = {a, b, sum};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        bool may_guard = term_is_real(terms, numbers[i], &real) || term_record(terms, numbers[i]).low > 0;
        if (may_guard && largest(terms, numbers[i]) * WIDEST_ADDEND_RATIO < most) return false;
    }
    /* The interval of a sum of tables does not show that they cancel. */
    return most <= LARGEST_ADDEND && (most == 0 || !constants_agree(terms, sum, constant_number(terms, 0)));
}

static Term joined_addends(Terms *terms, Term a, Term b) {
    if (is_number(terms, a, 0) || is_number(terms, b, 0)) return is_number(terms, a, 0) ? b : a;
    Term sum = terms->rules.care & KEEP_ZEROS ? 0 : constant_combine(terms, TERM_CONSTANT_PLUS, a, b);
    return sum && keeps_digits(terms, a, b, sum) ? sum : 0;
}

static bool is_moderate(Terms *terms, Term factor) {
    double most = largest(terms, factor);
    return factor && most <= LARGEST_FACTOR && (most == 0 || most >= 1 / LARGEST_FACTOR);
}

static Term joined_factors(Terms *terms, Term a, Term b) {
    Term product = is_number(terms, a, 1)   ? b
                   : is_number(terms, b, 1) ? a
                                            : constant_combine(terms, TERM_CONSTANT_TIMES, a, b);
    return is_moderate(terms, a) && is_moderate(terms, b) && is_moderate(terms, product) ? product : 0;
}

static bool add_part(Terms *terms, Linear *sum, Term term, Term factor) {
    int at = 0;
    while (at < sum->count && sum->parts[at].term < term) at++;
    if (at < sum->count && sum->parts[at].term == term) {
        sum->parts[at].factor = joined_addends(terms, sum->parts[at].factor, factor);
        return sum->parts[at].factor != 0;
    }
    if (sum->count == MAX_PARTS || !term || !factor) return false;
    for (int i = sum->count++; i > at; i--) sum->parts[i] = sum->parts[i - 1];
    sum->parts[at].term = term;
    sum->parts[at].factor = factor;
    return true;
}

/* Unlike sums, which have a rounding error of their own, two single elements may cancel exactly. */
static bool may_cancel(const Terms *terms, const Linear *sum) {
    return sum->count == 2 && !term_record(terms, sum->parts[0].term).bound &&
           !term_record(terms, sum->parts[1].term).bound;
}

/* Two variables may be large, and cancel, which must happen before anything else is added. */
static bool may_regroup(Terms *terms, const Linear *sum) {
    if (sum->count != 2 || is_number(terms, sum->constant, 0)) return sum->count <= 2;
    return !may_cancel(terms, sum) && !(terms->rules.care & KEEP_ZEROS) &&
           largest(terms, sum->constant) <= LARGEST_ADDEND;
}

static Term real_sum(Terms *terms, Term a, Term b) {
    Linear sum = linear_of(terms, a), other = linear_of(terms, b);
    if (!sum.count && !other.count) return constant_combine(terms, TERM_CONSTANT_PLUS, a, b);
    sum.constant = joined_addends(terms, sum.constant, other.constant);
    for (int i = 0; i < other.count; i++)
        if (!add_part(terms, &sum, other.parts[i].term, other.parts[i].factor)) return 0;
    return sum.constant && may_regroup(terms, &sum) ? linear_pack(terms, &sum) : 0;
}

static bool is_single_part(Terms *terms, const Linear *linear) {
    return linear->count == 1 && is_number(terms, linear->constant, 0);
}

/* (x - 3) / 7 is 0 at 3, where x / 7 - 3 / 7 is a rounding error, and -(a - a) is -0. A large shift takes off digits
 * that a product would have rounded away. */
static bool may_multiply_out(Terms *terms, const Linear *sum) {
    if (is_single_part(terms, sum)) return true;
    if (terms->rules.care & KEEP_ZEROS) return false;
    /* A sum has such an error of its own, so the table of a bias or a mean beside it may be large. */
    bool is_exact = term_is_real(terms, sum->constant, &(double){0});
    for (int i = 0; i < sum->count; i++) is_exact |= !term_record(terms, sum->parts[i].term).bound;
    return !is_exact || largest(terms, sum->constant) <= LARGEST_ADDEND;
}

static bool undoes_overflow(Terms *terms, const Linear *sum, Term factor) {
    bool undoes = false;
    for (int i = 0; i < sum->count && terms->rules.care & KEEP_EXTREMES && !terms->depth; i++)
        undoes |= !term_record(terms, sum->parts[i].term).bound && largest(terms, sum->parts[i].factor) > 1;
    return undoes && largest(terms, factor) < 1;
}

static Term closed(Terms *terms, Term term) {
    return term_of_operands(terms, TERM_CLOSED, DT_UNDEFINED, term, 0);
}

/* Two timestamps would lose the digits that they differ in, and two masks that cancel would overflow. */
static bool must_cancel_first(Terms *terms, const Linear *sum, Term factor) {
    if (!may_cancel(terms, sum) || is_number(terms, factor, -1)) return false;
    TermRecord a = term_record(terms, sum->parts[0].factor), b = term_record(terms, sum->parts[1].factor);
    return largest(terms, factor) > 1 || !((a.low >= 0 && b.low >= 0) || (a.high <= 0 && b.high <= 0));
}

static Term real_scaled(Terms *terms, Term term, Term factor) {
    Linear linear = linear_of(terms, term);
    if (!linear.count) return constant_combine(terms, TERM_CONSTANT_TIMES, term, factor);
    if (!is_moderate(terms, factor) || term_record(terms, term).bound & term_record(terms, factor).free) return 0;
    if (!may_multiply_out(terms, &linear) || undoes_overflow(terms, &linear, factor)) return 0;
    if (must_cancel_first(terms, &linear, factor)) linear = linear_of(terms, closed(terms, term));
    if (!is_number(terms, linear.constant, 0))
        linear.constant = constant_combine(terms, TERM_CONSTANT_TIMES, linear.constant, factor);
    if (!linear.constant || (largest(terms, factor) > 1 && largest(terms, linear.constant) > LARGEST_SCALED_ADDEND))
        return 0;
    for (int i = 0; i < linear.count; i++)
        linear.parts[i].factor = joined_factors(terms, linear.parts[i].factor, factor);
    return linear_pack(terms, &linear);
}

static Term sum_over(Terms *terms, Variable variable, Term summand) {
    TermRecord inner = term_record(terms, summand);
    Levels level = terms->variables.items[variable].levels;
    TermRecord record = {TERM_SUM, .count = 2, .free = inner.free & ~level, .bound = inner.bound | level};
    return summand ? term_intern(terms, record, (int64_t[]){variable, summand}) : 0;
}

/* A part that is a sum takes the other factor in, so that it keeps its own constant factor inside. That is marked,
 * since a sum of no terms is 0 whatever each is multiplied by, and one of many may overflow before it is. */
static Term part_times(Terms *terms, Term part, Term other) {
    if (term_kind(terms, part) != TERM_SUM) return term_of_operands(terms, TERM_TIMES, DT_UNDEFINED, part, other);
    return sum_over(terms, (Variable)term_word(terms, part, 0),
                    part_times(terms, term_operand(terms, part, 1), closed(terms, other)));
}

/* Multiplies out where `single` is one part, and no sum. That part may be infinite, and (1 - 2) * inf is no NaN as
 * inf - 2 * inf is. So it is marked, and what a graph itself multiplies out stays another term. */
static Term real_distributed(Terms *terms, Term many, Term single) {
    Linear linear = linear_of(terms, many), lone = linear_of(terms, single), product = {constant_number(terms, 0)};
    Term other = lone.parts[0].term;
    if (!is_single_part(terms, &lone) || term_record(terms, single).bound) return 0;
    if (term_record(terms, many).bound & term_record(terms, single).free) return 0;
    if (!is_single_part(terms, &linear)) other = closed(terms, other);
    for (int i = 0; i < linear.count; i++)
        if (!add_part(terms, &product, part_times(terms, linear.parts[i].term, other), linear.parts[i].factor))
            return 0;
    if (!is_number(terms, linear.constant, 0) && !add_part(terms, &product, other, linear.constant)) return 0;
    return real_scaled(terms, linear_pack(terms, &product), lone.parts[0].factor);
}

static Term real_product(Terms *terms, Term a, Term b) {
    if (term_is_constant(terms, b)) return real_scaled(terms, a, b);
    if (term_is_constant(terms, a)) return real_scaled(terms, b, a);
    Term product = real_distributed(terms, a, b);
    return product ? product : real_distributed(terms, b, a);
}

static Term real_reciprocal(Terms *terms, Term a) {
    if (term_is_constant(terms, a)) return constant_combine(terms, TERM_CONSTANT_RECIPROCAL, a, 0);
    return term_of_operands(terms, TERM_RECIPROCAL, DT_UNDEFINED, a, 0);
}

/* ---- Integers ---- */

/* Sizes lie below 2^31, so an index with parts this small does not wrap around. */
static Term if_small(Terms *terms, DType dtype, Term term) {
    Index index;
    if (dtype != DT_INT64 || !index_unpack(terms, term, &index)) return 0;
    for (int i = 0; i <= index.count; i++) {
        Size part = i < index.count ? index.parts[i].step : index.offset;
        if (size_is_const(part) && (part > LARGEST_INDEX_PART || part < -LARGEST_INDEX_PART)) return 0;
    }
    return term;
}

static Term index_product(Terms *terms, Term a, Term b) {
    Index factor;
    return index_unpack(terms, b, &factor) && !factor.count ? index_map(terms, a, factor.offset, 0) : 0;
}

/* ---- Any type ---- */

static Term as_written(Terms *terms, DType dtype, TermKind kind, Term a, Term b) {
    double x = 0, y = 0;
    if (!term_is_real(terms, a, &x) || !term_is_real(terms, b, &y)) return term_of_operands(terms, kind, dtype, a, b);
    return term_of_real(terms, dtype, kind == TERM_PLUS ? x + y : kind == TERM_TIMES ? x * y : x / y);
}

/* Adding 0 turns a negative zero into a positive one. */
static bool adds_nothing(Terms *terms, DType dtype, Term term) {
    bool any_sign = terms->rules.over_reals && !(terms->rules.care & KEEP_ZEROS);
    return is_number(terms, term, 0) && (any_sign || !dtype_is_float(dtype) || signbit(term_record(terms, term).low));
}

Term term_add(Terms *terms, DType dtype, Term a, Term b) {
    if (!a || !b) return 0;
    if (adds_nothing(terms, dtype, b)) return a;
    if (adds_nothing(terms, dtype, a)) return b;
    if (is_number(terms, a, 0) || is_number(terms, b, 0)) return as_written(terms, dtype, TERM_PLUS, a, b);
    Term sum = follows_laws(terms, dtype) ? real_sum(terms, a, b) : if_small(terms, dtype, index_plus(terms, a, b, 1));
    return sum ? sum : as_written(terms, dtype, TERM_PLUS, a, b);
}

Term term_negate(Terms *terms, DType dtype, Term a) {
    double real = 0;
    if (term_kind(terms, a) == TERM_NEGATED) return term_operand(terms, a, 0);
    if (term_kind(terms, a) == TERM_NUMBER && term_is_real(terms, a, &real)) return constant_number(terms, -real);
    if (!a || is_number(terms, a, 0)) return a;
    Term negated = follows_laws(terms, dtype) ? real_scaled(terms, a, constant_number(terms, -1))
                                              : if_small(terms, dtype, index_map(terms, a, -1, 0));
    return negated ? negated : term_of_operands(terms, TERM_NEGATED, dtype, a, 0);
}

Term term_subtract(Terms *terms, DType dtype, Term a, Term b) {
    return term_add(terms, dtype, a, term_negate(terms, dtype, b));
}

Term term_multiply(Terms *terms, DType dtype, Term a, Term b) {
    if (!a || !b) return 0;
    if (is_number(terms, b, 1)) return a;
    if (is_number(terms, a, 1)) return b;
    Term product = follows_laws(terms, dtype) ? real_product(terms, a, b) : 0;
    if (!product) product = if_small(terms, dtype, index_product(terms, a, b));
    if (!product) product = if_small(terms, dtype, index_product(terms, b, a));
    return product ? product : as_written(terms, dtype, TERM_TIMES, a, b);
}

Term term_divide(Terms *terms, DType dtype, Term a, Term b) {
    if (!a || !b) return 0;
    if (is_number(terms, b, 1)) return a;
    /* The reciprocal of a tiny number overflows where a quotient need not. A root is never so tiny. */
    bool is_safe = term_is_constant(terms, a) || term_is_constant(terms, b) || term_kind(terms, b) == TERM_ROOT;
    Term reciprocal = follows_laws(terms, dtype) ? real_reciprocal(terms, is_safe ? b : closed(terms, b)) : 0;
    Term quotient = reciprocal ? real_product(terms, a, reciprocal) : 0;
    return quotient ? quotient : as_written(terms, dtype, TERM_OVER, a, b);
}

Term term_square_root(Terms *terms, DType dtype, Term a) {
    bool folds = term_is_constant(terms, a) && follows_laws(terms, dtype);
    Term root = folds ? constant_combine(terms, TERM_CONSTANT_ROOT, a, 0) : 0;
    return root ? root : term_of_operands(terms, TERM_ROOT, dtype, a, 0);
}

/* ---- Sums over an index ---- */

Term term_open_sum(Terms *terms, Size extent) {
    int level = terms->depth++;
    if (level >= MAX_LEVELS) return 0;
    VariableRecord record = {terms_size(terms, extent), (Levels)1 << level};
    terms->open[level] = variable_keyed(terms, (uint64_t)level, record);
    return index_of_variable(terms, terms->open[level]);
}

Term term_sum(Terms *terms, DType dtype, Term summand) {
    if (--terms->depth >= MAX_LEVELS || !summand) return 0;
    Variable variable = terms->open[terms->depth];
    VariableRecord record = terms->variables.items[variable];
    if (record.bound == 1 || record.bound == SIZE_UNKNOWN) return record.bound == 1 ? summand : 0;
    if (!follows_laws(terms, dtype) || term_record(terms, summand).bound & record.levels)
        return sum_over(terms, variable, closed(terms, summand));
    Linear linear = linear_of(terms, summand), sum = {constant_number(terms, 0)};
    /* Two variables may cancel in each term, and leave what their own sums would round away. So they are marked. */
    for (int i = 0; i < linear.count; i++) {
        Term part = linear.count > 1 ? closed(terms, linear.parts[i].term) : linear.parts[i].term;
        add_part(terms, &sum, sum_over(terms, variable, part), linear.parts[i].factor);
    }
    if (is_number(terms, linear.constant, 0)) return linear_pack(terms, &sum);
    Term count = sum_over(terms, variable, constant_number(terms, 1));
    return add_part(terms, &sum, count, linear.constant) ? linear_pack(terms, &sum) : 0;
}
