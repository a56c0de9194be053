#include "ops/interval.h"

#include <float.h>

#include "base/memory.h"

/* From here on a double skips whole numbers. */
#define INEXACT 0x1p53

/* ---- Sets ---- */

Range range_nothing(void) {
    return (Range){INFINITY, -INFINITY, .whole = true, .ends_only = true};
}

Range range_point(double real) {
    if (isfinite(real)) return (Range){real + 0, real + 0, .whole = real == floor(real), .ends_only = true};
    Range range = range_nothing();
    range.nan = isnan(real);
    range.minus_infinity = real < 0;
    range.plus_infinity = real > 0;
    return range;
}

/* Brings the flags in line with the bounds. */
static Range settled(Range range) {
    if (range.whole) {
        range.low = ceil(range.low);
        range.high = floor(range.high);
    }
    if (!range_has_numbers(range)) {
        range.low = INFINITY;
        range.high = -INFINITY;
        range.whole = range.ends_only = true;
        return range;
    }
    range.low += 0; /* turns -0 into 0 */
    range.high += 0;
    range.ends_only |= range.low == range.high || (range.whole && range.high - range.low == 1);
    range.whole |= range.ends_only && range.low == floor(range.low) && range.high == floor(range.high);
    return range;
}

Range range_between(double low, double high) {
    return settled((Range){low, high});
}

Range range_whole(double low, double high) {
    return settled((Range){low, high, .whole = true});
}

Range range_of_dtype(DType dtype) {
    const DTypeTraits *traits = dtype_traits(dtype);
    if (dtype_is_integer(dtype) || dtype == DT_BOOL) return range_whole(traits->lowest, traits->highest);
    if (!dtype_is_float(dtype)) traits = dtype_traits(DT_DOUBLE);
    return (Range){traits->lowest, traits->highest, true, true, true};
}

bool range_holds(Range range, double real) {
    if (isnan(real)) return range.nan;
    if (isinf(real)) return real < 0 ? range.minus_infinity : range.plus_infinity;
    if (range.ends_only) return real == range.low || real == range.high;
    return range.low <= real && real <= range.high && (!range.whole || real == floor(real));
}

bool range_covers(Range outer, Range inner) {
    if (inner.nan > outer.nan || inner.minus_infinity > outer.minus_infinity) return false;
    if (inner.plus_infinity > outer.plus_infinity) return false;
    if (!range_has_numbers(inner)) return true;
    return range_holds(outer, inner.low) && range_holds(outer, inner.high) && inner.whole >= outer.whole &&
           inner.ends_only >= outer.ends_only;
}

bool range_overlaps(Range a, Range b) {
    if ((a.minus_infinity && b.minus_infinity) || (a.plus_infinity && b.plus_infinity)) return true;
    if (!range_has_numbers(a) || !range_has_numbers(b)) return false;
    if (a.ends_only) return range_holds(b, a.low) || range_holds(b, a.high);
    if (b.ends_only) return range_holds(a, b.low) || range_holds(a, b.high);
    return a.low <= b.high && b.low <= a.high;
}

static bool lies_at_ends(Range part, Range all) {
    return !range_has_numbers(part) || (part.ends_only && (part.low == all.low || part.low == all.high) &&
                                        (part.high == all.low || part.high == all.high));
}

Range range_union(Range a, Range b) {
    Range all = {fmin(a.low, b.low),
                 fmax(a.high, b.high),
                 a.nan || b.nan,
                 a.minus_infinity || b.minus_infinity,
                 a.plus_infinity || b.plus_infinity,
                 a.whole && b.whole};
    all.ends_only = lies_at_ends(a, all) && lies_at_ends(b, all);
    return settled(all);
}

Range range_within(Range range, double low, double high) {
    Range inside = range;
    if (range.low < low) inside.low = range.ends_only ? range.high : low;
    if (range.high > high) inside.high = range.ends_only ? range.low : high;
    if (inside.low < low || inside.high > high) inside.low = INFINITY;
    return settled(inside);
}

Range range_finite_part(Range range) {
    range.nan = range.minus_infinity = range.plus_infinity = false;
    return range;
}

/* ---- Functions, a piece at a time ---- */

enum { MAX_CUTS = 3 + COUNT_OF((Curve){0}.turns) };

/* Stretches on each of which a function is monotonic. A cut, a NaN and an infinity are each a piece of their own. */
typedef struct {
    int count;
    struct {
        double ends[2];
    } items[2 * MAX_CUTS + 5];
} Pieces;

static void add_piece(Pieces *pieces, double low, double high) {
    if (low > high) return;
    pieces->items[pieces->count].ends[0] = low;
    pieces->items[pieces->count++].ends[1] = high;
    if (low == 0 && high == 0 && !signbit(low)) add_piece(pieces, -0.0, -0.0);
}

static double next_above(double real, bool whole) {
    return whole && fabs(real) < INEXACT ? floor(real) + 1 : nextafter(real, INFINITY);
}

static double first_cut_from(double from, const Curve *curve) {
    double cut = from <= -1 ? -1 : from <= 0 ? 0 : from <= 1 ? 1 : INFINITY;
    for (int i = 0; curve && i < curve->turn_count; i++)
        if (curve->turns[i] >= from) cut = fmin(cut, curve->turns[i]);
    return cut;
}

static Pieces pieces_of(Range range, const Curve *curve) {
    Pieces pieces = {0};
    if (range.nan) add_piece(&pieces, NAN, NAN);
    if (range.minus_infinity) add_piece(&pieces, -INFINITY, -INFINITY);
    if (range.plus_infinity) add_piece(&pieces, INFINITY, INFINITY);
    if (!range_has_numbers(range)) return pieces;
    double from = fmax(range.low, -DBL_MAX), to = fmin(range.high, DBL_MAX);
    if (range.ends_only) {
        add_piece(&pieces, from + 0, from + 0);
        add_piece(&pieces, to + 0, to + 0);
        return pieces;
    }
    for (double cut; (cut = first_cut_from(from, curve)) <= to; from = next_above(cut, range.whole)) {
        add_piece(&pieces, from, -next_above(-cut, range.whole));
        if (range_holds(range, cut)) add_piece(&pieces, cut + 0, cut + 0);
    }
    add_piece(&pieces, from, to);
    return pieces;
}

/* Of a monotonic function that gives these at the corners of a piece. On its way to an infinity it passes all numbers.
 */
static Range spanned(const double *corners, int count) {
    Range span = range_nothing();
    bool varies = false;
    for (int i = 0; i < count; i++) {
        span = range_union(span, range_point(corners[i]));
        varies |= corners[i] < corners[0] || corners[i] > corners[0];
    }
    if (!varies) return span;
    if (span.minus_infinity) span.low = -DBL_MAX;
    if (span.plus_infinity) span.high = DBL_MAX;
    span.whole = span.ends_only = false;
    return span;
}

Range range_map(Range x, const Curve *curve) {
    Pieces pieces = pieces_of(x, curve);
    Range y = range_nothing();
    for (int i = 0; i < pieces.count; i++) {
        const double *ends = pieces.items[i].ends;
        double corners[] = {curve->function(ends[0], curve->context), curve->function(ends[1], curve->context)};
        y = range_union(y, spanned(corners, 2));
    }
    return y;
}

Range range_combine(Range a, Range b, double (*function)(double, double)) {
    Pieces left = pieces_of(a, NULL), right = pieces_of(b, NULL);
    Range y = range_nothing();
    for (int i = 0; i < left.count; i++)
        for (int j = 0; j < right.count; j++) {
            double corners[4];
            for (int k = 0; k < 4; k++) corners[k] = function(left.items[i].ends[k / 2], right.items[j].ends[k % 2]);
            y = range_union(y, spanned(corners, 4));
        }
    return y;
}

/* For a function that takes whole numbers to whole numbers. */
static Range combine_wholes(Range a, Range b, double (*function)(double, double)) {
    Range y = range_combine(a, b, function);
    y.whole |= a.whole && b.whole;
    return settled(y);
}

static double add(double a, double b) {
    return a + b;
}

static double subtract(double a, double b) {
    return a - b;
}

static double multiply(double a, double b) {
    return a * b;
}

static double divide(double a, double b) {
    return a / b;
}

Range range_add(Range a, Range b) {
    return combine_wholes(a, b, add);
}

Range range_subtract(Range a, Range b) {
    return combine_wholes(a, b, subtract);
}

Range range_multiply(Range a, Range b) {
    return combine_wholes(a, b, multiply);
}

Range range_divide(Range a, Range b) {
    return range_combine(a, b, divide);
}

Range range_max(Range a, Range b) {
    Range y = combine_wholes(a, b, fmax);
    y.nan = a.nan || b.nan;
    return y;
}

Range range_min(Range a, Range b) {
    Range y = combine_wholes(a, b, fmin);
    y.nan = a.nan || b.nan;
    return y;
}

static double apply_plain(double x, const void *function) {
    return (*(double (*const *)(double))function)(x);
}

static Range map_plain(Range x, double (*function)(double), bool keeps_whole) {
    Range y = range_map(x, &(Curve){apply_plain, (const void *)&function});
    y.whole |= keeps_whole && x.whole;
    return settled(y);
}

static double square(double x) {
    return x * x;
}

Range range_abs(Range x) {
    return map_plain(x, fabs, true);
}

Range range_square(Range x) {
    return map_plain(x, square, true);
}

Range range_sqrt(Range x) {
    return map_plain(x, sqrt, false);
}

Range range_log(Range x) {
    return map_plain(x, log, false);
}

/* ---- Types and rounding ---- */

/* A 64-bit integer may have been rounded on its way into a double. */
static Range around_large_integers(Range range) {
    if (!range_has_numbers(range) || range_magnitude(range) < INEXACT) return range;
    if (fabs(range.low) >= INEXACT) range.low = nextafter(range.low, -INFINITY);
    if (fabs(range.high) >= INEXACT) range.high = nextafter(range.high, INFINITY);
    range.ends_only = false;
    return range;
}

/* It keeps the bounds from before the rounding too, for a runtime that holds more digits between two nodes. */
static Range stored_as_float(Range range, DType dtype) {
    if (!range_has_numbers(range)) return range;
    double highest = dtype_traits(dtype)->highest;
    double low = dtype_round(dtype, range.low), high = dtype_round(dtype, range.high);
    range.minus_infinity |= low == -INFINITY;
    range.plus_infinity |= high == INFINITY;
    range.ends_only &= low == range.low && high == range.high;
    range.low = fmin(fmax(fmin(range.low, low), -highest), highest);
    range.high = fmax(fmin(fmax(range.high, high), highest), -highest);
    return settled(range);
}

/* Floats of a byte saturate or give a NaN or an infinity, as the type and the operator's attributes have it. */
static Range stored_as_minifloat(Range range, DType dtype) {
    bool fits = range_is_finite(range) && range_magnitude(range) <= dtype_traits(dtype)->highest;
    return fits && dtype != DT_FLOAT8E8M0 ? stored_as_float(range, dtype) : range_of_dtype(dtype);
}

static Range stored_as_integer(Range range, DType dtype) {
    Range all = range_of_dtype(dtype);
    if (!range_is_finite(range)) return all;
    range.low = trunc(range.low);
    range.high = trunc(range.high);
    range.whole = true;
    range = around_large_integers(settled(range));
    return range.low >= all.low && range.high <= all.high ? range : all;
}

Range range_fitted(Range range, DType dtype) {
    if (dtype_is_integer(dtype) || dtype == DT_BOOL) return stored_as_integer(range, dtype);
    if (!dtype_is_float(dtype)) return range_of_dtype(dtype);
    return dtype_size(dtype) == 1 ? stored_as_minifloat(range, dtype) : stored_as_float(range, dtype);
}

Range range_stored(Range range, DType dtype) {
    return dtype_is_float(dtype) ? range_union(range, range_fitted(range, dtype)) : range_fitted(range, dtype);
}

Range range_kept(Range range, DType dtype) {
    if (dtype_is_float(dtype)) return dtype == DT_FLOAT8E8M0 ? range_of_dtype(dtype) : stored_as_float(range, dtype);
    if (!dtype_is_integer(dtype) && dtype != DT_BOOL) return range_of_dtype(dtype);
    range.whole = true;
    range = around_large_integers(settled(range_finite_part(range)));
    return range_within(range, dtype_traits(dtype)->lowest, dtype_traits(dtype)->highest);
}

static double rounding_of(DType dtype) {
    return dtype_is_float(dtype) ? ldexp(1, -dtype_traits(dtype)->precision) : 0;
}

double range_slack(DType dtype) {
    return 16 * rounding_of(DT_FLOAT) + 2 * rounding_of(dtype);
}

Range range_loosened(Range range, double share, double least) {
    if (!range_has_numbers(range) || (range_magnitude(range) == 0 && least == 0)) return range;
    range.low = fmin(range.low, DBL_MAX);
    range.high = fmax(range.high, -DBL_MAX);
    range.low -= share * fmax(fabs(range.low), least);
    range.high += share * fmax(fabs(range.high), least);
    range.whole = range.ends_only = false;
    return range;
}

Range range_approximate(Range x, const Curve *curve, DType dtype) {
    Range all = range_map(range_of_dtype(DT_DOUBLE), curve);
    double least = all.low >= 1 ? 1 : all.low >= 0 ? 0 : all.low >= -1 ? -1 : -INFINITY;
    return range_within(range_loosened(range_map(x, curve), range_slack(dtype), 1), least,
                        all.high <= 1 ? 1 : INFINITY);
}

/* ---- Sums ---- */

DType range_accumulator(DType dtype) {
    return dtype_is_float(dtype) && dtype != DT_DOUBLE ? DT_FLOAT : dtype;
}

/* An addition is off by one rounding, and by no more than the term that it adds. */
double range_sum_error(double count, DType dtype) {
    return fmin((count + 2) * rounding_of(range_accumulator(dtype)), 1);
}

/* Of a sum or a mean whose terms' magnitudes come to at most `scale` times those of `term`. */
static Range with_sum_error(Range total, Range term, double scale, double error) {
    if (!range_has_numbers(total) || error == 0) return total;
    if (term.low >= 0 || term.high <= 0) return range_loosened(total, error, 0);
    return range_loosened(total, error, scale * range_magnitude(term));
}

Range range_sum(Range term, Range count, DType dtype) {
    Range numbers = range_finite_part(term);
    if (!range_has_numbers(numbers)) numbers = range_point(0);
    /* A product of doubles may be whole only once it is rounded, which a fused multiply-add does not do. */
    numbers.whole &= dtype != DT_DOUBLE;
    Range total = range_multiply(numbers, count);
    total.ends_only &= numbers.low == numbers.high || count.high <= 1;
    DType accumulator = range_accumulator(dtype);
    bool is_exact = total.whole && numbers.whole && range_magnitude(total) * rounding_of(accumulator) <= 1;
    total.whole = numbers.whole;
    if (!is_exact) total = with_sum_error(total, numbers, count.high, range_sum_error(count.high, dtype));
    total = range_stored(settled(total), accumulator);
    if (!dtype_is_float(dtype)) return total;
    total.minus_infinity |= term.minus_infinity;
    total.plus_infinity |= term.plus_infinity;
    total.nan |= term.nan || (total.minus_infinity && total.plus_infinity);
    return total;
}

Range range_mean(Range term, Range count, DType dtype) {
    Range total = range_sum(term, count, dtype);
    if (!dtype_is_float(dtype) && (count.low < 1 || range_covers(total, range_of_dtype(dtype))))
        return range_of_dtype(dtype);
    Range mean = with_sum_error(range_between(term.low, term.high), term, 1, range_sum_error(count.high, dtype));
    /* A running mean takes an infinity from itself. */
    mean.nan = total.nan || count.low < 1 || range_may_be_infinite(term);
    mean.minus_infinity = total.minus_infinity;
    mean.plus_infinity = total.plus_infinity;
    /* Some runtimes give 0 for the mean of nothing. */
    return count.low < 1 ? range_union(mean, range_point(0)) : mean;
}

Range range_repeated_product(Range factor, Range count, DType dtype) {
    if (!range_is_finite(factor)) return range_of_dtype(dtype);
    double magnitude = range_magnitude(factor), error = dtype_is_float(dtype) ? range_slack(dtype) : 0x1p-50;
    double most = magnitude <= 1 ? 1 : pow(magnitude * (1 + error), count.high);
    Range product = range_between(factor.low < 0 ? -most : 0, most);
    product.whole |= factor.whole;
    product = range_stored(settled(product), dtype);
    product.nan |= range_may_be_infinite(product);
    return product;
}
