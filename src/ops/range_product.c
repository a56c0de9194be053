/* The ranges of products with weights and of normalizations, for the rules of several operators. */
#include "ops/range_rule.h"

/* The most that the terms of one sum can come to: those above zero, and those below. */
typedef struct {
    double above, below;
} Reach;

static void narrow_reach(Reach *reach, double above, double below) {
    reach->above = fmin(reach->above, above);
    reach->below = fmin(reach->below, below);
}

static void reach_by_lanes(Reach *reach, Range x, RowNorms rows, LaneNorms lanes) {
    double up = fmax(x.high, 0), down = fmax(-x.low, 0);
    narrow_reach(reach, lanes.positive * up + lanes.negative * down, lanes.negative * up + lanes.positive * down);
    double most = fmin(lanes.sum * range_magnitude(x), rows.length * lanes.length);
    narrow_reach(reach, most, most);
}

static void reach_by_rows(Reach *reach, Range x, RowNorms rows, Range w, double count) {
    double up = fmax(w.high, 0), down = fmax(-w.low, 0), most = rows.length * range_magnitude(w) * sqrt(count);
    narrow_reach(reach, rows.sum * (x.low >= 0 ? up : fmax(up, down)), rows.sum * (x.low >= 0 ? down : fmax(up, down)));
    narrow_reach(reach, most, most);
}

static Range within_reach(Range sum, Reach reach, double count, DType dtype) {
    double error = range_sum_error(count, dtype) * (reach.above + reach.below) + 0x1p-126 * count;
    Range bounds = range_between(reach.below > 0 ? -reach.below - error : 0, reach.above > 0 ? reach.above + error : 0);
    bounds = range_stored(bounds, range_accumulator(dtype));
    if (!range_is_finite(bounds)) return sum;
    return range_finite_part(range_within(sum, bounds.low, bounds.high));
}

Range range_contraction(RangeCall *rule, const Contraction *contraction) {
    DType dtype = range_dtype_in(rule, contraction->input);
    RangeFact x = range_fact_in(rule, contraction->input);
    /* This spares reading the weight. */
    if (range_covers(x.range, range_of_dtype(dtype))) return range_of_dtype(dtype);
    if (contraction->padded) x.range = range_union(x.range, range_point(0));
    const Weight *weight = contraction->by_lanes ? range_weight_in(rule, contraction->weight) : NULL;
    LaneNorms lanes;
    bool has_lanes = weight && weight_lane_norms(weight, contraction->lanes, &lanes);
    Range w = range_in(rule, contraction->weight), term = range_multiply(x.range, w);
    if (dtype_is_float(dtype)) term = range_stored(term, range_accumulator(dtype));
    Range sum = range_sum(term, contraction->count, dtype);
    if (!dtype_is_float(dtype)) return sum;

    Reach reach = {INFINITY, INFINITY};
    RowNorms rows = contraction->by_rows ? x.rows : (RowNorms){INFINITY, INFINITY};
    if (has_lanes) reach_by_lanes(&reach, x.range, rows, lanes);
    reach_by_rows(&reach, x.range, rows, w, contraction->count.high);
    Range bounded = within_reach(sum, reach, contraction->count.high, dtype);
    if (range_is_finite(x.range) && range_is_finite(w)) return bounded;
    return range_union(bounded,
                       (Range){INFINITY, -INFINITY, sum.nan, sum.minus_infinity, sum.plus_infinity, true, true});
}

Range range_add_loosely(Range a, Range b, DType dtype) {
    Range sum = range_add(a, b);
    if (!dtype_is_float(dtype)) return sum;
    bool has_one_sign = (a.low >= 0 && b.low >= 0) || (a.high <= 0 && b.high <= 0);
    /* A bias may start the sum, and so take part in each of its roundings. */
    return range_loosened(sum, 0x1p-12 + range_slack(dtype),
                          has_one_sign ? 0 : range_magnitude(a) + range_magnitude(b));
}

static double with_error(double bound, Range count, DType dtype) {
    /* Past this many terms every runtime sums in blocks, and one term's share of a sum is still below 1. */
    return bound * (1 + range_sum_error(fmin(count.high, 0x1p16), dtype) + range_slack(dtype));
}

Range range_standardized(Range x, Range count, double epsilon, DType dtype) {
    if (!(epsilon >= 0x1p-100)) return range_of_dtype(DT_DOUBLE);
    double spread = 2 * range_magnitude(x),
           most = with_error(fmin(sqrt(count.high), spread / sqrt(epsilon)), count, dtype);
    Range y = range_between(-most, most);
    y.nan = !range_is_finite(x) || 2 * spread * spread * count.high > dtype_traits(range_accumulator(dtype))->highest;
    return y;
}

void range_normalize(RangeCall *rule, Range x, Range count, size_t weight, size_t bias, bool by_rows) {
    DType dtype = range_dtype_out(rule, 0), narrower = range_dtype_in(rule, 0);
    if (dtype_traits(dtype)->precision < dtype_traits(narrower)->precision) narrower = dtype;
    double epsilon = op_float(rule->call, "epsilon", 0);
    Range standard = range_standardized(x, count, epsilon, narrower);
    Range scale = range_in(rule, weight), shift = range_in(rule, bias);
    /* With a scale for each channel, a runtime may fold it and the mean into one factor and one addend. */
    double folded = 2 * fmax(range_magnitude(x), 1) * range_magnitude(scale) / sqrt(epsilon);
    if (!by_rows && folded > dtype_traits(range_accumulator(dtype))->highest)
        standard.nan = standard.minus_infinity = standard.plus_infinity = true;
    range_out(rule, 0, range_add_loosely(range_multiply(standard, scale), shift, dtype));
    if (!by_rows || range_may_be_infinite(standard)) return;
    double length = with_error(sqrt(count.high), count, narrower) * range_magnitude(scale);
    range_rows_out(rule, (RowNorms){INFINITY, length + range_rows_in(rule, bias).length});
}
