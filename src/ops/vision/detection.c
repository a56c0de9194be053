/* Object detection: pooling over regions, and the suppression of overlapping boxes. */
#include <inttypes.h>
#include <string.h>

#include "ops/range_rule.h"
#include "ops/vision/sampling.h"
#include "ops/wide.h"
#include "ops/window.h"

typedef struct {
    int take_max, half_pixel;
    int64_t bins[2], sampling_ratio;
} RoiParams;

static bool shape_roi_align(OpCall *call) {
    RoiParams *params = call->params;
    Size regions = size_simpler(op_dim(call, 1, 0), op_dim(call, 2, 0));
    return op_choice(call, "mode", &params->take_max) &&
           op_choice(call, "coordinate_transformation_mode", &params->half_pixel) &&
           op_int_from(call, "output_height", 1, 1, &params->bins[0]) &&
           op_int_from(call, "output_width", 1, 1, &params->bins[1]) &&
           op_int_from(call, "sampling_ratio", 0, INT32_MIN, &params->sampling_ratio) &&
           op_expect_rank(call, 0, 4, 4) && op_expect_shape(call, 1, SIZES(regions, 4)) &&
           op_expect_shape(call, 2, SIZES(regions)) &&
           op_set_shape(call, 0, SIZES(regions, op_dim(call, 0, 1), params->bins[0], params->bins[1]));
}

/* The planes of the sample that a region lies in. */
static const double *sample_of(OpCall *call, size_t port, double index) {
    const Tensor *x = op_in(call, 0);
    if (index >= 0 && index < (double)x->dims[0])
        return in_reals(call, 0) + (int64_t)index * dims_product(x->dims, 1, 4);
    op_fail_input(call, port, "names sample %g, but the batch has %" PRId64, index, x->dims[0]);
    return NULL;
}

/* One axis of a region. */
typedef struct {
    double start, bin;
    int64_t samples, length;
} Extent;

static Extent extent_of(const OpCall *call, const double *roi, int axis) {
    const RoiParams *params = call->params;
    float scale = (float)op_float(call, "spatial_scale", 1), shift = params->half_pixel ? 0.5F : 0;
    double start = roi[1 - axis] * scale - shift, size = roi[3 - axis] * scale - shift - start;
    double bin = (params->half_pixel ? size : real_max(size, 1)) / (double)params->bins[axis];
    int64_t samples =
        params->sampling_ratio > 0 ? params->sampling_ratio : index_clamp(ceilf((float)bin), 0, INT32_MAX);
    return (Extent){start, bin, samples, op_in(call, 0)->dims[2 + axis]};
}

/* Within a pixel of the edge, the edge is read; beyond that, nothing. */
static void extend_by_sample(Stencil *stencil, const Extent *extent, int64_t bin, int64_t sample) {
    double x = extent->start + ((double)bin + ((double)sample + 0.5) / (double)extent->samples) * extent->bin;
    Taps taps = {0};
    if (x >= -1 && x <= (double)extent->length)
        taps = linear_taps(real_clamp(x, 0, (double)extent->length - 1), extent->length);
    if (taps.count && taps.index[1] < 0) taps.index[1] = taps.index[0];
    stencil_extend(stencil, &taps, extent->length);
}

/* The spec's maximum is over the weighted corners, not over the interpolated values. */
static double largest_corner(const Stencil *stencil, const double *plane) {
    double most = stencil->count ? -INFINITY : 0;
    for (size_t i = 0; i < stencil->count; i++) most = real_max(most, stencil->weights[i] * plane[stencil->offsets[i]]);
    return most;
}

/* Fills one bin of every channel, which lie a plane of bins apart from `y` on. */
static bool align_bin(OpCall *call, const double *x, const Extent *extents, int64_t bin, Stencil *stencil, double *y) {
    const RoiParams *params = call->params;
    int64_t channels = op_in(call, 0)->dims[1], plane = extents[0].length * extents[1].length;
    int64_t bins = params->bins[0] * params->bins[1], samples = extents[0].samples * extents[1].samples;
    for (int64_t channel = 0; channel < channels; channel++)
        y[channel * bins] = params->take_max && samples ? -INFINITY : 0;
    for (int64_t sample = 0; sample < samples; sample++) {
        if (!keep_going(call->error)) return false;
        stencil_start(stencil);
        extend_by_sample(stencil, &extents[0], bin / params->bins[1], sample / extents[1].samples);
        extend_by_sample(stencil, &extents[1], bin % params->bins[1], sample % extents[1].samples);
        for (int64_t channel = 0; channel < channels; channel++) {
            double *result = &y[channel * bins];
            *result = params->take_max ? real_max(*result, largest_corner(stencil, x + channel * plane))
                                       : *result + stencil_read(stencil, x + channel * plane) / (double)samples;
        }
    }
    return true;
}

static bool run_roi_align(OpCall *call) {
    const Tensor *y = op_out(call, 0);
    Stencil stencil;
    if (!stencil_new(call, 2, 2, &stencil)) return false;
    int64_t bins = y->dims[2] * y->dims[3];
    for (int64_t region = 0; y->count && region < y->dims[0]; region++) {
        const double *x = sample_of(call, 2, (double)in_ints(call, 2)[region]), *roi = in_reals(call, 1) + 4 * region;
        if (!x) return false;
        Extent extents[] = {extent_of(call, roi, 0), extent_of(call, roi, 1)};
        if (extents[0].samples * extents[1].samples > 1 << 24)
            return fail_as(call->error, ERROR_LIMIT, "region %" PRId64 " needs over 2^24 samples in each bin", region);
        for (int64_t bin = 0; bin < bins; bin++)
            if (!align_bin(call, x, extents, bin, &stencil, out_reals(call, 0) + region * y->dims[1] * bins + bin))
                return false;
    }
    return true;
}

static bool shape_max_roi_pool(OpCall *call) {
    const Attr *bins = op_attr(call, "pooled_shape");
    if (bins->count != 2 || bins->ints[0] < 1 || bins->ints[1] < 1)
        return op_fail(call, "attribute pooled_shape must be a height and a width, each at least 1");
    return op_expect_rank(call, 0, 4, 4) && op_expect_shape(call, 1, SIZES(SIZE_UNKNOWN, 5)) &&
           op_set_shape(call, 0, SIZES(op_dim(call, 1, 0), op_dim(call, 0, 1), bins->ints[0], bins->ints[1]));
}

typedef struct {
    int64_t first, end;
} Span;

/* In float, on whose rounding the edges of the bins depend. */
static Span bin_span(const OpCall *call, const double *corners, int axis, int64_t bin) {
    float scale = (float)op_float(call, "spatial_scale", 1);
    float start = roundf((float)corners[1 - axis] * scale), last = roundf((float)corners[3 - axis] * scale);
    float size = fmaxf(last - start + 1, 1) / (float)op_out(call, 0)->dims[2 + axis];
    int64_t length = op_in(call, 0)->dims[2 + axis];
    return (Span){index_clamp(floorf((float)bin * size) + start, 0, length),
                  index_clamp(ceilf((float)(bin + 1) * size) + start, 0, length)};
}

static bool run_max_roi_pool(OpCall *call) {
    const Tensor *input = op_in(call, 0), *y = op_out(call, 0);
    int64_t width = input->dims[3], at[4] = {0};
    for (size_t i = 0; i < y->count; i++, index_next(4, y->dims, at)) {
        const double *roi = in_reals(call, 1) + 5 * at[0], *x = sample_of(call, 1, roi[0]);
        if (!x || !keep_going(call->error)) return false;
        x += at[1] * input->dims[2] * width;
        Span rows = bin_span(call, roi + 1, 0, at[2]), columns = bin_span(call, roi + 1, 1, at[3]);
        double most = rows.first < rows.end && columns.first < columns.end ? -INFINITY : 0;
        for (int64_t row = rows.first; row < rows.end; row++)
            for (int64_t column = columns.first; column < columns.end; column++)
                most = real_max(most, x[row * width + column]);
        out_reals(call, 0)[i] = most;
    }
    return true;
}

/* ---- NonMaxSuppression. It compares in float, so that an overlap equal to the threshold is seen as equal. ---- */

typedef struct {
    float score, low[2], high[2];
    int64_t index;
} Box;

static bool shape_suppression(OpCall *call) {
    int64_t centred = op_int(call, "center_point_box", 0);
    if (centred != 0 && centred != 1)
        return op_fail(call, "attribute center_point_box is %" PRId64 ", but must be 0 or 1", centred);
    return op_expect_shape(call, 0, SIZES(SIZE_UNKNOWN, SIZE_UNKNOWN, 4)) &&
           op_expect_shape(call, 1, SIZES(op_dim(call, 0, 0), SIZE_UNKNOWN, op_dim(call, 0, 1))) &&
           op_set_shape(call, 0, SIZES(SIZE_UNKNOWN, 3));
}

static Box box_of(const float *numbers, bool centred, float score, int64_t index) {
    Box box = {.score = score, .index = index};
    for (int axis = 0; axis < 2; axis++) {
        float first = numbers[axis], second = numbers[axis + 2];
        box.low[axis] = centred ? first - second / 2 : fminf(first, second);
        box.high[axis] = centred ? first + second / 2 : fmaxf(first, second);
    }
    return box;
}

static float box_area(const Box *box) {
    return (box->high[0] - box->low[0]) * (box->high[1] - box->low[1]);
}

static float overlap(const Box *a, const Box *b) {
    float shared = 1;
    for (int axis = 0; axis < 2; axis++)
        shared *= MAX(MIN(a->high[axis], b->high[axis]) - MAX(a->low[axis], b->low[axis]), 0);
    return shared > 0 ? shared / (box_area(a) + box_area(b) - shared) : 0;
}

static int by_falling_score(const void *left, const void *right) {
    const Box *a = left, *b = right;
    if (a->score != b->score) return a->score > b->score ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

/* Moves the boxes that are kept, of one class of one sample, to the front of `boxes`, and gives their number. */
static int64_t suppress(OpCall *call, int64_t sample, const float *scores, Box *boxes) {
    int64_t count = op_in(call, 0)->dims[1], candidates = 0, kept = 0;
    const float *numbers = (const float *)op_in(call, 0)->data + sample * count * 4;
    bool centred = op_int(call, "center_point_box", 0);
    double most = in_scalar(call, 2, 0), limit = in_scalar(call, 3, 0), least_score = in_scalar(call, 4, NAN);
    for (int64_t i = 0; i < count; i++)
        if (!isnan(scores[i]) && !(scores[i] <= least_score))
            boxes[candidates++] = box_of(numbers + 4 * i, centred, scores[i], i);
    qsort(boxes, (size_t)candidates, sizeof *boxes, by_falling_score);
    for (int64_t i = 0; i < candidates && (double)kept < most && !interrupted(); i++) {
        int64_t other = 0;
        while (other < kept && !(overlap(&boxes[i], &boxes[other]) > limit)) other++;
        if (other == kept) boxes[kept++] = boxes[i];
    }
    return kept;
}

static bool run_suppression(OpCall *call) {
    const Tensor *scores = op_in(call, 1);
    int64_t classes = scores->dims[1], count = scores->dims[2], total = 0;
    double limit = in_scalar(call, 3, 0);
    if (!(limit >= 0 && limit <= 1)) return op_fail_input(call, 3, "is %g, but must be from 0 to 1", limit);
    Box *boxes = op_scratch(call, scores->count ? (size_t)count : 1, sizeof *boxes);
    int64_t(*rows)[3] = op_scratch(call, scores->count + 1, sizeof *rows);
    if (!boxes || !rows) return false;
    for (int64_t list = 0; scores->count && list < scores->dims[0] * classes; list++) {
        int64_t kept = suppress(call, list / classes, (const float *)scores->data + list * count, boxes);
        for (int64_t i = 0; i < kept; i++)
            memcpy(rows[total++], (int64_t[]){list / classes, list % classes, boxes[i].index}, sizeof *rows);
    }
    Tensor *y = keep_going(call->error) ? op_new_output(call, 0, SIZES(total, 3)) : NULL;
    if (y) memcpy(y->data, rows, tensor_bytes(y));
    return y;
}

/* ---- Ranges ---- */

static void range_suppressed(RangeCall *rule) {
    range_out(rule, 0, range_of_count(rule, SIZE_UNKNOWN));
}

static const OpDef ops[] = {
    {"RoiAlign", "Pools each region to a fixed size, sampling between pixels.",
     "versions 10 16 22; in X:T1, rois:T1, batch_indices:T2; out Y:T1; attr "
     "coordinate_transformation_mode:string(output_half_pixel half_pixel)=\"half_pixel\"@16, "
     "mode:string(avg max)=\"avg\", output_height:int=1, "
     "output_width:int=1, sampling_ratio:int=0, spatial_scale:float=1; T1 = floats, bfloat16@22; T2 = int64;"
     "role rois:geometry, batch_indices:index(X,0), spatial_scale:scale;",
     CLASS_POOL, OP_IN_DOUBLE, shape_roi_align, run_roi_align, sizeof(RoiParams)},
    {"MaxRoiPool", "Pools each region to a fixed size, taking the largest pixel of each bin.",
     "versions 1 22; in X:T, rois:T; out Y:T; attr pooled_shape:ints, spatial_scale:float=1; T = floats, "
     "bfloat16@22;"
     "is orders; role rois:geometry, spatial_scale:scale;",
     CLASS_POOL, OP_IN_DOUBLE, shape_max_roi_pool, run_max_roi_pool},
    {"NonMaxSuppression", "The best boxes of each class, without those that overlap a better one too much.",
     "versions 10 11; in boxes:float, scores:float, max_output_boxes_per_class?:int64, iou_threshold?:float, "
     "score_threshold?:float; out selected_indices:int64; attr center_point_box:int=0;"
     "is steps, orders; role max_output_boxes_per_class:count, iou_threshold:bound, score_threshold:bound;",
     CLASS_SEARCH, OP_MAKES_OUTPUTS, shape_suppression, run_suppression, .range = range_suppressed},
};
OP_FAMILY(detection, "", ops);
