/* Resize and Upsample. Interpolation is separable, so it goes one axis at a time. */
#include <float.h>
#include <inttypes.h>
#include <string.h>

#include "ir/float_size.h"
#include "ops/range_rule.h"
#include "ops/vision/sampling.h"
#include "ops/wide.h"

typedef enum { NEAREST, LINEAR, CUBIC } Mode;
typedef enum { HALF_PIXEL, SYMMETRIC, PYTORCH, ALIGN_CORNERS, ASYMMETRIC, CROP, TF_HALF_PIXEL } Mapping;
typedef enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL } Rounding;
typedef enum { STRETCH, NOT_LARGER, NOT_SMALLER } Policy;

typedef struct {
    int mode, mapping, rounding, policy;
    bool old; /* Upsample, or Resize of opset 10 */
    int count, axes[MAX_RANK];
    double scales[MAX_RANK]; /* by position in `axes` */
} Resize;

enum { ROI = 1, SCALES = 2, TARGET_SIZES = 3 };

static bool parse_modes(OpCall *call, Resize *resize) {
    resize->old = call->opset < 11;
    bool ok = op_choice(call, "mode", &resize->mode) &&
              op_choice(call, "coordinate_transformation_mode", &resize->mapping) &&
              op_choice(call, "nearest_mode", &resize->rounding) &&
              op_choice(call, "keep_aspect_ratio_policy", &resize->policy);
    if (resize->old) resize->mapping = ASYMMETRIC;
    DTypeKind kind = dtype_traits(op_dtype(call, 0))->kind;
    if (ok && resize->mode != NEAREST && (kind == KIND_STRING || kind == KIND_COMPLEX))
        return op_fail_input(call, 0, "is %s, which only mode=\"nearest\" can resize", dtype_name(op_dtype(call, 0)));
    return ok;
}

static bool parse_axes(OpCall *call, Resize *resize) {
    const Attr *axes = op_attr(call, "axes");
    int rank = op_rank(call, 0);
    bool seen[MAX_RANK] = {0};
    resize->count = 0;
    for (int64_t i = 0; i < (axes ? (int64_t)axes->count : rank); i++) {
        int axis;
        if (!op_axis(call, axes ? axes->ints[i] : i, rank, &axis)) return false;
        if (seen[axis]) return op_fail(call, "attribute axes names axis %d twice", axis);
        seen[axis] = true;
        resize->axes[resize->count++] = axis;
    }
    return true;
}

/* The product is taken in float, as runtimes do. For a symbolic size, that is exact only with a short fraction. */
static Size scaled_size(const OpCall *call, Size size, double scale) {
    enum { DENOMINATOR = 64 };
    if (scale == 1) return size;
    if (size_is_const(size)) return index_clamp((float)((double)size * scale), 0, INT64_MAX);
    double numerator = scale * DENOMINATOR;
    if (numerator != floor(numerator) || scale > DENOMINATOR) return SIZE_UNKNOWN;
    int64_t odd_part = (int64_t)numerator >> __builtin_ctzll((uint64_t)numerator);
    if (!size_fits_float(call->model, size_mul(size, odd_part), FLT_MANT_DIG)) return SIZE_UNKNOWN;
    return size_floor_div(size_mul(size, (int64_t)numerator), DENOMINATOR);
}

static bool apply_scales(OpCall *call, Resize *resize, size_t port, Size *dims) {
    const Attr *written = op_attr(call, "scales");
    const Tensor *given = op_in(call, port);
    if (written && written->count != (uint32_t)resize->count)
        return op_fail(call, "attribute scales has %u numbers, but the input has %d axes", written->count,
                       resize->count);
    if (!op_expect_shape(call, port, SIZES(resize->count))) return false;
    for (int i = 0; i < resize->count; i++) {
        double scale = resize->scales[i] = written ? written->floats[i] : given ? (float)tensor_real(given, i) : 1;
        if (!(scale > 0) || isinf(scale))
            return op_fail(call, "scale %d is %g, but must be finite and above 0", i, scale);
        dims[resize->axes[i]] = written || given ? scaled_size(call, dims[resize->axes[i]], scale) : SIZE_UNKNOWN;
    }
    return true;
}

static void keep_aspect_ratio(Resize *resize, const Size *sizes, bool known, Size *dims) {
    double scale = resize->policy == NOT_LARGER ? INFINITY : 0;
    for (int i = 0; known && i < resize->count; i++) {
        known = size_is_const(dims[resize->axes[i]]);
        scale = (resize->policy == NOT_LARGER ? fmin : fmax)(scale, (double)sizes[i] / (double)dims[resize->axes[i]]);
    }
    for (int i = 0; i < resize->count; i++) {
        Size *size = &dims[resize->axes[i]];
        resize->scales[i] = scale;
        *size = known ? index_clamp(scale * (double)*size + 0.5, 0, INT64_MAX) : SIZE_UNKNOWN;
    }
}

static bool apply_sizes(OpCall *call, Resize *resize, Size *dims) {
    if (!op_expect_shape(call, TARGET_SIZES, SIZES(resize->count))) return false;
    OpInts sizes = op_ints(call, TARGET_SIZES, NULL);
    for (int i = 0; i < sizes.count; i++)
        if (size_is_const(sizes.items[i]) && sizes.items[i] < 0)
            return op_fail_input(call, TARGET_SIZES, "holds %" PRId64 ", but a size cannot be negative",
                                 sizes.items[i]);
    if (resize->policy != STRETCH) keep_aspect_ratio(resize, sizes.items, sizes.all_const, dims);
    for (int i = 0; resize->policy == STRETCH && i < resize->count; i++) {
        Size *size = &dims[resize->axes[i]];
        if (sizes.all_const) resize->scales[i] = (double)sizes.items[i] / (double)*size;
        *size = sizes.count < 0 ? SIZE_UNKNOWN : sizes.items[i];
    }
    return true;
}

/* An empty tensor stands for an absent one. */
static bool may_be_given(const OpCall *call, size_t port) {
    return op_has(call, port) && op_count(call, port) != 0;
}

static void note_idle_flags(OpCall *call, const Resize *resize) {
    bool antialias = op_int(call, "antialias", 0);
    if (antialias && resize->mode == NEAREST)
        op_unloadable(call, "it has antialias with mode=\"nearest\"");
    else if (op_int(call, "exclude_outside", 0) && resize->mode != CUBIC && !antialias)
        op_unloadable(call, "it has exclude_outside with neither mode=\"cubic\" nor antialias");
}

static bool shape_resize(OpCall *call) {
    Resize *resize = call->params;
    if (!parse_modes(call, resize)) return false;
    note_idle_flags(call, resize);
    if (op_rank(call, 0) == RANK_UNKNOWN) return true;
    if (!parse_axes(call, resize)) return false;
    Type y = *call->in[0].type;
    if (resize->old) return apply_scales(call, resize, 1, y.dims) && op_set_shape(call, 0, y.rank, y.dims);
    if (resize->mapping == CROP && !op_expect_count(call, ROI, (Size)2 * resize->count)) return false;
    bool scales = may_be_given(call, SCALES), sizes = may_be_given(call, TARGET_SIZES);
    if (scales && sizes && !(size_is_const(op_count(call, SCALES)) && size_is_const(op_count(call, TARGET_SIZES))))
        return op_set_shape(call, 0, y.rank, NULL);
    if (scales == sizes) return op_fail(call, "needs either scales or sizes, but has %s", scales ? "both" : "neither");
    return (sizes ? apply_sizes(call, resize, y.dims) : apply_scales(call, resize, SCALES, y.dims)) &&
           op_set_shape(call, 0, y.rank, y.dims);
}

/* ---- The kernel ---- */

typedef struct {
    int64_t from, to; /* its lengths */
    double scale, start, end;
} Axis;

/* Which pixel is nearest at a tie depends on rounding, so there it divides in float, as runtimes do. */
static double unscaled(const Resize *resize, const Axis *axis, double x) {
    return resize->mode == NEAREST ? (float)(x / (float)axis->scale) : x / axis->scale;
}

static double source_of(const Resize *resize, const Axis *axis, double x) {
    double from = (double)axis->from, length = axis->scale * from;
    if (fabs(length - (double)axis->to) < 1e-5 * length) length = (double)axis->to;
    double share = axis->to > 1 ? x * (from - 1) / (double)(axis->to - 1) : 0;
    switch ((Mapping)resize->mapping) {
    case SYMMETRIC: return from / 2 * (1 - (double)axis->to / length) + unscaled(resize, axis, x + 0.5) - 0.5;
    case PYTORCH: return axis->to > 1 ? unscaled(resize, axis, x + 0.5) - 0.5 : 0;
    case ALIGN_CORNERS: return share;
    case ASYMMETRIC: return unscaled(resize, axis, x);
    case CROP: return axis->start * (from - 1) + (axis->end - axis->start) * (axis->to > 1 ? share : (from - 1) / 2);
    case TF_HALF_PIXEL: return unscaled(resize, axis, x + 0.5);
    default: return unscaled(resize, axis, x + 0.5) - 0.5;
    }
}

static bool is_outside(const Resize *resize, const Axis *axis, double x) {
    return resize->mapping == CROP && !(x >= 0 && x <= (double)(axis->from - 1));
}

static int64_t nearest_to(const Resize *resize, const Axis *axis, double x) {
    Rounding rounding = !resize->old ? (Rounding)resize->rounding : axis->scale < 1 ? CEIL : FLOOR;
    double rounded[] = {
        [PREFER_FLOOR] = ceil(x - 0.5), [PREFER_CEIL] = floor(x + 0.5), [FLOOR] = floor(x), [CEIL] = ceil(x)};
    return index_clamp(rounded[rounding], 0, axis->from - 1);
}

static void copy_nearest(const Tensor *x, Tensor *y, Lanes lanes, int64_t to, int64_t from) {
    size_t run = (size_t)lanes.inner * dtype_size(y->dtype), length = y->count / (size_t)lanes.count;
    for (size_t outer = 0; outer < (size_t)lanes.outer; outer++)
        memcpy((char *)y->data + (outer * length + (size_t)to) * run,
               (const char *)x->data + (outer * (size_t)lanes.length + (size_t)from) * run, run);
}

static void add_weighted(const Tensor *x, Tensor *y, Lanes lanes, int64_t to, int64_t from, double weight) {
    int64_t length = (int64_t)y->count / lanes.count;
    for (int64_t outer = 0; outer < lanes.outer; outer++) {
        const double *source = (const double *)x->data + (outer * lanes.length + from) * lanes.inner;
        double *target = (double *)y->data + (outer * length + to) * lanes.inner;
        for (int64_t i = 0; i < lanes.inner; i++) target[i] += weight * source[i];
    }
}

typedef struct {
    bool cubic, exclude_outside;
    double a, narrowing; /* antialiasing widens the filter by 1 / narrowing */
} Filter;

static double filter_weight(const Filter *filter, const Axis *axis, int64_t tap, double x) {
    double distance = fabs((double)tap - x) * filter->narrowing;
    if (filter->exclude_outside && (tap < 0 || tap >= axis->from)) return 0;
    return filter->cubic ? cubic_weight(distance, filter->a) : fmax(1 - distance, 0);
}

static void interpolate(const Filter *filter, const Axis *axis, const Tensor *x, Tensor *y, Lanes lanes, int64_t to,
                        double source) {
    double reach = (filter->cubic ? 2 : 1) / filter->narrowing, total = 0;
    int64_t bound = 8 * axis->from + 8, first = index_clamp(ceil(source - reach), -bound, bound);
    int64_t last = index_clamp(floor(source + reach), -bound, bound);
    for (int64_t tap = first; tap <= last; tap++) total += filter_weight(filter, axis, tap, source);
    for (int64_t tap = first; tap <= last; tap++) {
        double weight = filter_weight(filter, axis, tap, source);
        if (weight != 0) add_weighted(x, y, lanes, to, MIN(MAX(tap, 0), axis->from - 1), weight / total);
    }
}

static Axis axis_at(const OpCall *call, int position) {
    const Resize *resize = call->params;
    int along = resize->axes[position];
    Axis axis = {op_in(call, 0)->dims[along], op_out(call, 0)->dims[along], resize->scales[position], 0, 1};
    if (resize->mapping == CROP && op_has(call, ROI)) {
        axis.start = tensor_real(op_in(call, ROI), (size_t)position);
        axis.end = tensor_real(op_in(call, ROI), (size_t)position + (size_t)resize->count);
    }
    return axis;
}

static const Tensor *resize_axis(OpCall *call, const Tensor *x, int position) {
    const Resize *resize = call->params;
    Axis axis = axis_at(call, position);
    if (axis.scale == 1 && axis.start == 0 && axis.end == 1) return x;
    int along = resize->axes[position];
    Type shape = type_of_tensor(x);
    shape.dims[along] = axis.to;
    Tensor *y = op_temporary(call, x->dtype, x->rank, shape.dims);
    Lanes lanes = lanes_along(x, along, along + 1);
    Filter filter = {resize->mode == CUBIC, op_int(call, "exclude_outside", 0), op_float(call, "cubic_coeff_a", 0),
                     op_int(call, "antialias", 0) ? fmin(axis.scale, 1) : 1};
    for (int64_t to = 0; y && to < axis.to; to++) {
        double source = source_of(resize, &axis, (double)to);
        if (!keep_going(call->error)) return NULL;
        if (resize->mode == NEAREST)
            copy_nearest(x, y, lanes, to, nearest_to(resize, &axis, source));
        else
            interpolate(&filter, &axis, x, y, lanes, to, source);
    }
    return y;
}

static void extrapolate(OpCall *call, int position) {
    const Resize *resize = call->params;
    Axis axis = axis_at(call, position);
    Tensor *y = op_out(call, 0);
    Lanes lanes = lanes_along(y, resize->axes[position], resize->axes[position] + 1);
    double value = op_float(call, "extrapolation_value", 0);
    for (int64_t to = 0; to < axis.to; to++)
        if (is_outside(resize, &axis, source_of(resize, &axis, (double)to)))
            for (int64_t lane = 0; lane < lanes.count; lane++)
                tensor_set_real(y, (size_t)(lane_start(lanes, lane) + to * lanes.inner), value);
}

static bool run_resize(OpCall *call) {
    const Resize *resize = call->params;
    Tensor *y = op_out(call, 0);
    if (!y->count) return true;
    if (!op_in(call, 0)->count)
        return op_fail_input(call, 0, "is empty, so it cannot be resized to a shape that is not");
    const Tensor *x = resize->mode == NEAREST ? op_in(call, 0) : op_in_as(call, 0, DT_DOUBLE);
    /* The last axis moves single elements, so it goes first, while an upsampled tensor is still small. */
    for (int position = resize->count - 1; x && position >= 0; position--) x = resize_axis(call, x, position);
    if (!x) return false;
    if (x->dtype == y->dtype)
        memcpy(y->data, x->data, tensor_bytes(y));
    else
        store_saturated(y, x->data);
    for (int position = 0; resize->mapping == CROP && position < resize->count; position++) extrapolate(call, position);
    if (tensor_same_shape(op_in(call, 0), y) && resize->mapping != CROP && !tensor_identical(op_in(call, 0), y))
        op_undefined(call, "onnxruntime only copies where the scales leave every length as it is");
    return true;
}

/* ---- Ranges ---- */

static void range_resized(RangeCall *rule) {
    const Resize *resize = rule->call->params;
    Range y = range_in(rule, 0);
    DType dtype = range_dtype_in(rule, 0);
    if (resize->mode == CUBIC || (resize->mode == LINEAR && !dtype_is_float(dtype))) return;
    if (resize->mode == LINEAR) {
        /* Antialiasing sums many taps. */
        double share = op_int(rule->call, "antialias", 0) ? 0x1p-6 : 4 * range_slack(dtype);
        y = range_loosened(range_union(y, range_between(y.low, y.high)), share, y.low >= 0 ? 0 : range_magnitude(y));
        y.nan |= range_may_be_infinite(y) || op_int(rule->call, "exclude_outside", 0);
    }
    if (resize->mapping == CROP) y = range_union(y, range_point(op_float(rule->call, "extrapolation_value", 0)));
    range_out(rule, 0, y);
}

static const OpDef ops[] = {
    {"Resize", "Resamples to new sizes, by nearest, linear or cubic interpolation.",
     "versions 10 11 13 18 19; in X:T@10-10, X:T1@11, scales:float@10-10, roi:T2@11-12, roi?:T2@13, "
     "scales:float@11-12, scales?:float@13, sizes?:int64@11; out Y:T@10-10, Y:T1@11; attr antialias:int=0@18, "
     "axes?:ints@18, coordinate_transformation_mode:string(half_pixel half_pixel_symmetric pytorch_half_pixel "
     "align_corners asymmetric tf_crop_and_resize tf_half_pixel_for_nn)=\"half_pixel\"@11, "
     "cubic_coeff_a:float=-0.75@11, "
     "exclude_outside:int=0@11, extrapolation_value:float=0@11, keep_aspect_ratio_policy:string(stretch not_larger "
     "not_smaller)=\"stretch\"@18, "
     "mode:string(nearest linear cubic@11)=\"nearest\", nearest_mode:string(round_prefer_floor round_prefer_ceil "
     "floor ceil)=\"round_prefer_floor\"@11; T = basic; T1 = basic, bfloat16@13; T2 "
     "= floats;"
     "role roi:geometry, scales:geometry, sizes:shape;",
     CLASS_IMAGE, OP_ANY_FLOAT, shape_resize, run_resize, sizeof(Resize), .range = range_resized},
    {"Upsample", "Enlarges by given scales; Resize replaces it from opset 10.",
     "versions 7 9; removed 10; in X:T, scales:float@9; out Y:T; attr mode:string(nearest linear)=\"nearest\", "
     "scales:floats@7-8; T "
     "= basic;"
     "role scales:geometry;",
     CLASS_IMAGE, OP_ANY_FLOAT, shape_resize, run_resize, sizeof(Resize), .range = range_resized},
};
OP_FAMILY(resize, "", ops);
