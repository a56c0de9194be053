/* What intervals alone lose: the norms of rows, and how a value is tied to an earlier one. With these, a normalization
 * or an attention that is written out in plain operators is bounded nearly as well as the fused one. */
#include "ops/range_rule.h"

static double slack_of(const RangeCall *rule) {
    return range_slack(range_dtype_out(rule, 0));
}

/* What a rounding may lose near zero, where errors are no longer relative. */
static double underflow_of(const RangeCall *rule) {
    DType dtype = range_dtype_out(rule, 0);
    return dtype == DT_FLOAT16 ? 0x1p-24 : 0x1p-126;
}

static bool has_plain_floats(const RangeCall *rule) {
    DType dtype = range_dtype_out(rule, 0);
    return dtype_is_float(dtype) && dtype_size(dtype) > 1;
}

static Size row_size_out(const RangeCall *rule) {
    const Type *type = &rule->call->out[0].type;
    return type->kind == TYPE_TENSOR && type->rank > 0 ? type->dims[type->rank - 1] : SIZE_UNKNOWN;
}

static bool keeps_rows(const RangeCall *rule, size_t port) {
    return size_surely_equal(op_dim(rule->call, port, -1), row_size_out(rule));
}

static RowNorms tightest(RowNorms rows, double magnitude, double count) {
    double sum = fmin(rows.sum, fmin(magnitude * count, rows.length * sqrt(count)));
    return (RowNorms){sum, fmin(fmin(rows.length, sum), magnitude * sqrt(count))};
}

RowNorms range_rows_in(RangeCall *rule, size_t port) {
    RangeFact fact = range_fact_in(rule, port);
    RowNorms rows = keeps_rows(rule, port) ? fact.rows : (RowNorms){INFINITY, INFINITY};
    return tightest(rows, range_magnitude(fact.range), fmax(range_of_count(rule, row_size_out(rule)).high, 1));
}

void range_rows_out(RangeCall *rule, RowNorms rows) {
    if (!has_plain_floats(rule)) return;
    /* Rounding to a subnormal number at most doubles an element. */
    double count = range_of_count(rule, row_size_out(rule)).high, tiny = underflow_of(rule);
    RowNorms *known = &rule->out[0].rows;
    known->sum = fmin(known->sum, rows.sum * (1 + slack_of(rule)) + fmin(rows.sum, tiny * count));
    known->length = fmin(known->length, rows.length * (1 + slack_of(rule)) + fmin(rows.length, tiny * sqrt(count)));
    double most = fmin(known->sum, known->length);
    rule->out[0].range = range_within(rule->out[0].range, -most, most);
}

void range_tie_out(RangeCall *rule, Tie tie) {
    if (!tie.kind || !has_plain_floats(rule)) return;
    tie.factor *= tie.kind == TIE_INVERSE ? 1 + 4 * slack_of(rule) : 1 - slack_of(rule);
    if (tie.factor > 0 && isfinite(tie.factor) && isfinite(tie.error)) rule->out[0].tie = tie;
}

void range_tie_square(RangeCall *rule) {
    range_tie_out(rule, (Tie){TIE_SQUARE, rule->node->inputs[0], 1, underflow_of(rule)});
}

void range_tie_root(RangeCall *rule) {
    Tie tie = range_fact_in(rule, 0).tie;
    if (tie.kind == TIE_SQUARE)
        range_tie_out(rule, (Tie){TIE_MAGNITUDE, tie.source, sqrt(tie.factor), sqrt(tie.error), tie.of_rows});
}

void range_tie_at_least(RangeCall *rule, size_t port, double added) {
    Tie tie = range_fact_in(rule, port).tie;
    if (added < 0 || (tie.kind != TIE_SQUARE && tie.kind != TIE_MAGNITUDE)) return;
    tie.error = fmax(tie.error - added, 0);
    range_tie_out(rule, tie);
}

/* The most that the source's size can be, over a value that is tied to its magnitude. */
static double largest_ratio(RangeFact divisor) {
    Tie tie = divisor.tie;
    if (tie.kind != TIE_MAGNITUDE || divisor.range.low < 0 || divisor.range.minus_infinity) return INFINITY;
    return (1 + (tie.error > 0 ? tie.error / divisor.range.low : 0)) / tie.factor;
}

void range_tie_inverse(RangeCall *rule, size_t port, Range numerator) {
    RangeFact divisor = range_fact_in(rule, port);
    /* With a numerator of 1 or more, no quotient is so far below the normal numbers that its rounding matters. */
    if (numerator.low < 1 || !range_is_finite(numerator) || divisor.range.low <= 0) return;
    range_tie_out(
        rule, (Tie){TIE_INVERSE, divisor.tie.source, numerator.high * largest_ratio(divisor), 0, divisor.tie.of_rows});
}

/* Output 0 is the source at `port`, scaled so that its size is at most `most`. */
static void bound_scaled_source(RangeCall *rule, size_t port, Tie tie, double most) {
    if (tie.source != rule->node->inputs[port] || !isfinite(most) || !has_plain_floats(rule)) return;
    Range *range = &rule->out[0].range;
    most = most * (1 + slack_of(rule)) + underflow_of(rule);
    *range = range_within(*range, -most, most);
    /* A zero divisor still gives what it gives, but no quotient overflows. */
    bool overflows = most > dtype_traits(range_dtype_out(rule, 0))->highest;
    if (!overflows && !range_holds(range_in(rule, 1), 0) && range_is_finite(range_in(rule, 0)) &&
        range_is_finite(range_in(rule, 1)))
        *range = range_finite_part(*range);
    if (tie.of_rows && keeps_rows(rule, port)) range_rows_out(rule, (RowNorms){INFINITY, most});
}

static void scale_rows(RangeCall *rule, size_t port, double scale) {
    RowNorms rows = range_rows_in(rule, port);
    range_rows_out(rule, (RowNorms){rows.sum * scale, rows.length * scale});
}

void range_tie_product(RangeCall *rule) {
    for (size_t port = 0; port < 2; port++) {
        RangeFact other = range_fact_in(rule, 1 - port);
        if (other.tie.kind == TIE_INVERSE) bound_scaled_source(rule, port, other.tie, other.tie.factor);
        scale_rows(rule, port, range_magnitude(other.range));
    }
}

void range_tie_quotient(RangeCall *rule) {
    RangeFact divisor = range_fact_in(rule, 1);
    bound_scaled_source(rule, 0, divisor.tie, largest_ratio(divisor));
    if (divisor.range.low > 0) scale_rows(rule, 0, 1 / divisor.range.low);
    range_tie_inverse(rule, 1, range_in(rule, 0));
}
