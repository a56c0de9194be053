#include "ops/weight_summary.h"

#include <string.h>

#include "base/interrupt.h"
#include "base/memory.h"

/* Elements are read in runs that stay in the cache, and summed in chains that the compiler can make vectors of. */
enum { RUN = 1024, CHAINS = 8, MAX_LANES = 1 << 22 };

typedef struct WeightSummary {
    Range range;
    bool lanes_tried, has_lanes;
    LaneNorms lanes[2];
} WeightSummary;

static bool holds_numbers(DType dtype) {
    return dtype_is_float(dtype) || dtype_is_integer(dtype) || dtype == DT_BOOL;
}

static void load_run(const Tensor *tensor, size_t at, size_t count, double *reals) {
    dtype_load_reals(tensor->dtype, (const char *)tensor->data + at * dtype_size(tensor->dtype), reals, count);
}

static Range widened_by(Range range, const double *reals, size_t count) {
    for (size_t i = 0; i < count; i++) {
        /* Nearly always the range is neither whole nor a mask, and these two comparisons are all that it takes. */
        bool inside = reals[i] >= range.low && reals[i] <= range.high;
        if (inside && !range.whole && !range.ends_only) continue;
        if (!range_holds(range, reals[i])) range = range_union(range, range_point(reals[i]));
    }
    return range;
}

Range tensor_range(const Tensor *tensor) {
    if (!holds_numbers(tensor->dtype)) return range_of_dtype(tensor->dtype);
    Range range = range_nothing();
    double reals[RUN];
    for (size_t at = 0; at < tensor->count && !interrupted(); at += RUN) {
        size_t count = MIN(tensor->count - at, (size_t)RUN);
        load_run(tensor, at, count, reals);
        range = widened_by(range, reals, count);
    }
    return interrupted() ? range_of_dtype(tensor->dtype) : range_kept(range, tensor->dtype);
}

/* Sums over each of several lanes. */
typedef struct {
    double *values, *magnitudes, *squares;
} LaneSums;

static void add_to_lanes(const double *restrict reals, size_t count, double *restrict values,
                         double *restrict magnitudes, double *restrict squares) {
    for (size_t i = 0; i < count; i++) {
        values[i] += reals[i];
        magnitudes[i] += fabs(reals[i]);
        squares[i] += reals[i] * reals[i];
    }
}

static void note_lane(LaneNorms *norms, double value, double magnitude, double square) {
    /* The halves are differences, which may each be off by a rounding of the whole. */
    double margin = magnitude * 0x1p-30;
    norms->positive = MAX(norms->positive, magnitude == -value ? 0 : (magnitude + value) / 2 + margin);
    norms->negative = MAX(norms->negative, magnitude == value ? 0 : (magnitude - value) / 2 + margin);
    norms->sum = MAX(norms->sum, magnitude + margin);
    norms->length = MAX(norms->length, square > 1e-280 ? sqrt(square) + margin : magnitude + margin);
}

/* One index of the first axis. */
static void scan_slice(const Tensor *tensor, size_t start, size_t size, LaneSums columns, WeightSummary *summary) {
    size_t width = (size_t)tensor->dims[tensor->rank - 1];
    double reals[RUN], values[CHAINS] = {0}, magnitudes[CHAINS] = {0}, squares[CHAINS] = {0};
    for (size_t at = 0; at < size; at += RUN) {
        size_t count = MIN(size - at, (size_t)RUN), whole = count - count % CHAINS;
        load_run(tensor, start + at, count, reals);
        summary->range = widened_by(summary->range, reals, count);
        for (size_t i = 0; i < whole; i += CHAINS) add_to_lanes(reals + i, CHAINS, values, magnitudes, squares);
        add_to_lanes(reals + whole, count - whole, values, magnitudes, squares);
        for (size_t i = 0, taken; i < count; i += taken) {
            size_t column = (at + i) % width;
            taken = MIN(count - i, width - column);
            add_to_lanes(reals + i, taken, columns.values + column, columns.magnitudes + column,
                         columns.squares + column);
        }
    }
    for (int chain = 1; chain < CHAINS; chain++) {
        values[0] += values[chain];
        magnitudes[0] += magnitudes[chain];
        squares[0] += squares[chain];
    }
    note_lane(&summary->lanes[LANES_BY_FIRST_AXIS], values[0], magnitudes[0], squares[0]);
}

static void scan_lanes(const Tensor *tensor, WeightSummary *summary) {
    size_t width = (size_t)tensor->dims[tensor->rank - 1], size = tensor->count / (size_t)tensor->dims[0];
    double *sums = NEW_ARRAY(double, 3 * width);
    LaneSums columns = {sums, sums + width, sums + 2 * width};
    summary->range = range_nothing();
    for (size_t start = 0; start < tensor->count && !interrupted(); start += size)
        scan_slice(tensor, start, size, columns, summary);
    for (size_t i = 0; i < width; i++)
        note_lane(&summary->lanes[LANES_BY_LAST_AXIS], columns.values[i], columns.magnitudes[i], columns.squares[i]);
    summary->range = range_kept(summary->range, tensor->dtype);
    summary->has_lanes = range_is_finite(summary->range) && range_magnitude(summary->range) < 1e100;
    free(sums);
}

static bool has_lanes(const Tensor *tensor) {
    return tensor->rank >= 2 && tensor->count && holds_numbers(tensor->dtype) &&
           tensor->dims[tensor->rank - 1] <= MAX_LANES;
}

static WeightSummary summary_of(const Weight *weight, bool with_lanes) {
    if (weight->summary && (weight->summary->lanes_tried || !with_lanes)) return *weight->summary;
    WeightSummary unread = {range_of_dtype(weight->type->dtype)}, summary = {.lanes_tried = with_lanes};
    Tensor *tensor = weight_view(weight, NULL);
    if (!tensor) return unread;
    if (with_lanes && has_lanes(tensor))
        scan_lanes(tensor, &summary);
    else
        summary.range = tensor_range(tensor);
    tensor_release(tensor);
    if (interrupted()) return unread;
    free(weight->summary);
    ((Weight *)weight)->summary = mem_copy(&summary, sizeof summary);
    return summary;
}

Range weight_range(const Weight *weight) {
    return summary_of(weight, false).range;
}

bool weight_lane_norms(const Weight *weight, LaneAxis axis, LaneNorms *norms) {
    WeightSummary summary = summary_of(weight, true);
    *norms = summary.lanes[axis];
    return summary.has_lanes;
}
