#include "ops/weight_summary.h"

#include "base/interrupt.h"
#include "base/memory.h"
#include "tensor/extent.h"

enum { RUN = 64, MAX_LANES = 1 << 22 };

typedef struct WeightSummary {
    Range range;
    bool lanes_tried, has_lanes;
    LaneNorms lanes[2];
} WeightSummary;

static bool holds_numbers(DType dtype) {
    return dtype_is_float(dtype) || dtype_is_integer(dtype) || dtype == DT_BOOL;
}

static Range widened_by_run(Range range, const Tensor *tensor, size_t at) {
    double reals[RUN];
    size_t count = MIN(tensor->count - at, (size_t)RUN);
    dtype_load_reals(tensor->dtype, (const char *)tensor->data + at * dtype_size(tensor->dtype), reals, count);
    for (size_t i = 0; i < count; i++)
        if (!range_holds(range, reals[i])) range = range_union(range, range_point(reals[i]));
    return range;
}

Range tensor_range(const Tensor *tensor) {
    if (!holds_numbers(tensor->dtype)) return range_of_dtype(tensor->dtype);
    Range range = range_nothing();
    size_t at = 0;
    /* Nearly always the first elements show that it is no mask and not whole, and then only the bounds are left. */
    for (; at < tensor->count && (range.ends_only || (range.whole && dtype_is_float(tensor->dtype))); at += RUN) {
        if (interrupted()) break;
        range = widened_by_run(range, tensor, at);
    }
    Extent extent = at < tensor->count ? tensor_extent(tensor) : (Extent){0};
    if (extent.finite) range = range_union(range, range_union(range_point(extent.low), range_point(extent.high)));
    for (; !extent.finite && at < tensor->count && !interrupted(); at += RUN) range = widened_by_run(range, tensor, at);
    return interrupted() ? range_of_dtype(tensor->dtype) : range_kept(range, tensor->dtype);
}

static void note_lane(LaneNorms *norms, Sums sums) {
    double value = sums.values, magnitude = sums.magnitudes, square = sums.squares;
    /* The halves are differences, which may each be off by a rounding of the whole. */
    double margin = magnitude * 0x1p-30;
    norms->positive = MAX(norms->positive, magnitude == -value ? 0 : (magnitude + value) / 2 + margin);
    norms->negative = MAX(norms->negative, magnitude == value ? 0 : (magnitude - value) / 2 + margin);
    norms->sum = MAX(norms->sum, magnitude + margin);
    norms->length = MAX(norms->length, square > 1e-280 ? sqrt(square) + margin : magnitude + margin);
}

static bool find_lane_norms(const Tensor *tensor, LaneNorms *norms) {
    size_t rows = (size_t)tensor->dims[0], width = (size_t)tensor->dims[tensor->rank - 1];
    Sums *sums = mem_try_alloc(rows + width, sizeof *sums, NULL);
    if (!sums) return false;
    tensor_lane_sums(tensor, sums, sums + rows);
    for (size_t i = 0; i < rows + width && !interrupted(); i++)
        note_lane(&norms[i < rows ? LANES_BY_FIRST_AXIS : LANES_BY_LAST_AXIS], sums[i]);
    free(sums);
    return true;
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
    summary.range = weight->summary ? weight->summary->range : tensor_range(tensor);
    summary.has_lanes = with_lanes && has_lanes(tensor) && range_is_finite(summary.range) &&
                        range_magnitude(summary.range) < 1e100 && find_lane_norms(tensor, summary.lanes);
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
