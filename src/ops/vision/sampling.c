/* Sampling at computed positions: grids and deformable convolution. */
#include "ops/vision/sampling.h"

#include <inttypes.h>

#include "ops/linear.h"
#include "ops/wide.h"

bool stencil_new(OpCall *call, int rank, int taps, Stencil *stencil) {
    size_t room = (size_t)pow(taps, rank);
    *stencil = (Stencil){0, op_scratch(call, room, sizeof(int64_t)), op_scratch(call, room, sizeof(double))};
    return stencil->offsets && stencil->weights;
}

void stencil_start(Stencil *stencil) {
    stencil->count = 1;
    stencil->offsets[0] = 0;
    stencil->weights[0] = 1;
}

void stencil_extend(Stencil *stencil, const Taps *taps, int64_t length) {
    size_t before = stencil->count, inside = 0;
    for (int tap = 0; tap < taps->count; tap++) inside += taps->index[tap] >= 0;
    stencil->count *= inside;
    for (int tap = taps->count - 1; tap >= 0; tap--) { /* the entries that are read come first, and change last */
        if (taps->index[tap] < 0) continue;
        size_t at = --inside * before;
        for (size_t i = 0; i < before; i++) {
            stencil->offsets[at + i] = stencil->offsets[i] * length + taps->index[tap];
            stencil->weights[at + i] = stencil->weights[i] * taps->weight[tap];
        }
    }
}

double stencil_read(const Stencil *stencil, const double *plane) {
    double sum = 0;
    for (size_t i = 0; i < stencil->count; i++) sum += stencil->weights[i] * plane[stencil->offsets[i]];
    return sum;
}

static int64_t index_inside(double x, int64_t length) {
    return x >= 0 && x < (double)length ? (int64_t)x : -1;
}

Taps linear_taps(double x, int64_t length) {
    double low = floor(x);
    return (Taps){2, {index_inside(low, length), index_inside(low + 1, length)}, {1 - (x - low), x - low}};
}

double cubic_weight(double distance, double a) {
    if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

void store_saturated(Tensor *y, const double *reals) {
    const DTypeTraits *traits = dtype_traits(y->dtype);
    if (traits->kind == KIND_FLOAT) dtype_store_reals(y->dtype, y->data, reals, y->count);
    for (size_t i = 0; traits->kind != KIND_FLOAT && i < y->count; i++)
        tensor_set_real(y, i, real_clamp(nearbyint(reals[i]), traits->lowest, traits->highest));
}

/* ---- GridSample ---- */

typedef enum { LINEAR, NEAREST, CUBIC } Mode;
typedef enum { ZEROS, BORDER, REFLECTION } Padding;

typedef struct {
    int mode, padding;
    bool align_corners;
} GridParams;

static bool shape_grid_sample(OpCall *call) {
    GridParams *params = call->params;
    params->align_corners = op_int(call, "align_corners", 0);
    int most = call->opset < 20 ? 4 : MAX_RANK;
    if (!op_choice(call, "mode", &params->mode) || !op_choice(call, "padding_mode", &params->padding) ||
        !op_expect_rank(call, 0, 3, most) || !op_expect_rank(call, 1, 3, most))
        return false;
    DTypeKind kind = dtype_traits(op_dtype(call, 0))->kind;
    if (kind == KIND_STRING || kind == KIND_COMPLEX)
        return fail_as(call->error, ERROR_UNSUPPORTED, "cannot interpolate %s", dtype_name(op_dtype(call, 0)));
    int rank = MAX(op_rank(call, 0), op_rank(call, 1));
    if (rank == RANK_UNKNOWN) return true;
    Size dims[MAX_RANK] = {size_simpler(op_dim(call, 0, 0), op_dim(call, 1, 0)), op_dim(call, 0, 1)};
    for (int axis = 2; axis < rank; axis++) dims[axis] = op_dim(call, 1, axis - 1);
    return op_expect_rank(call, 0, rank, rank) && op_expect_rank(call, 1, rank, rank) &&
           op_expect_dim(call, 1, 0, op_dim(call, 0, 0)) && op_expect_dim(call, 1, rank - 1, rank - 2) &&
           op_set_shape(call, 0, rank, dims);
}

static double padded(const GridParams *params, double x, int64_t length) {
    if (params->padding == ZEROS) return x;
    if (params->padding == REFLECTION) {
        double low = params->align_corners ? 0 : -0.5, span = (double)(length - params->align_corners);
        x = span > 0 ? low + fabs(remainder(x - low, 2 * span)) : 0;
    }
    return real_clamp(x, 0, (double)(length - 1));
}

static Taps grid_taps(const GridParams *params, double position, int64_t length) {
    double x =
        params->align_corners ? (position + 1) / 2 * (double)(length - 1) : ((position + 1) * (double)length - 1) / 2;
    if (params->mode == LINEAR) return linear_taps(padded(params, x, length), length);
    if (params->mode == NEAREST)
        return (Taps){1, {index_inside(padded(params, nearbyint((float)x), length), length)}, {1}};
    Taps taps = {.count = 4};
    for (int i = 0; i < taps.count; i++) {
        double tap = floor(x) - 1 + i;
        taps.index[i] = index_inside(padded(params, tap, length), length);
        taps.weight[i] = cubic_weight(fabs(tap - x), -0.75);
    }
    return taps;
}

static bool run_grid_sample(OpCall *call) {
    const GridParams *params = call->params;
    const Tensor *x = op_in_as(call, 0, DT_DOUBLE);
    Tensor *y = op_out(call, 0), *reals = op_temporary(call, DT_DOUBLE, y->rank, y->dims);
    int rank = y->rank - 2;
    Stencil stencil;
    if (!x || !reals || !stencil_new(call, rank, params->mode == CUBIC ? 4 : 2, &stencil)) return false;
    int64_t channels = y->dims[1], from = dims_product(x->dims, 2, x->rank), to = dims_product(y->dims, 2, y->rank);
    for (int64_t point = 0; y->count && point < y->dims[0] * to && keep_going(call->error); point++) {
        const double *position = in_reals(call, 1) + point * rank; /* the last axis comes first */
        stencil_start(&stencil);
        for (int axis = 0; axis < rank; axis++) {
            Taps taps = grid_taps(params, position[rank - 1 - axis], x->dims[axis + 2]);
            stencil_extend(&stencil, &taps, x->dims[axis + 2]);
        }
        for (int64_t plane = point / to * channels; plane < (point / to + 1) * channels; plane++)
            ((double *)reals->data)[plane * to + point % to] =
                stencil_read(&stencil, (const double *)x->data + plane * from);
    }
    store_saturated(y, reals->data);
    return keep_going(call->error);
}

/* ---- AffineGrid ---- */

static bool shape_affine_grid(OpCall *call) {
    if (!op_expect_rank(call, 1, 1, 1)) return false;
    OpInts size = op_ints(call, 1, NULL);
    if (size.count < 0) return true;
    if (size.count != 4 && size.count != 5)
        return op_fail_input(call, 1, "has %" PRId64 " elements, but must be N, C, H, W or N, C, D, H, W", size.count);
    Size rank = size.count - 2, dims[5] = {size_simpler(size.items[0], op_dim(call, 0, 0))};
    for (int axis = 0; axis < rank; axis++) dims[axis + 1] = size.items[axis + 2];
    dims[rank + 1] = rank;
    return op_expect_shape(call, 0, SIZES(size.items[0], rank, rank + 1)) && op_set_shape(call, 0, size.count, dims);
}

static bool run_affine_grid(OpCall *call) {
    const Tensor *y = op_out(call, 0);
    int rank = y->rank - 2;
    bool align_corners = op_int(call, "align_corners", 0);
    int64_t index[4] = {0};
    for (double *point = y->data, *end = point + y->count; point < end; point += rank) {
        double base[4] = {1, 1, 1, 1};
        for (int i = 0; i < rank; i++) {
            double at = (double)index[rank - i], length = (double)y->dims[rank - i];
            base[i] = (align_corners ? 2 * at / fmax(length - 1, 1) : (2 * at + 1) / length) - 1;
        }
        const double *theta = in_reals(call, 0) + index[0] * rank * (rank + 1);
        for (int i = 0; i < rank; i++) {
            point[i] = 0;
            for (int j = 0; j <= rank; j++) point[i] += *theta++ * base[j];
        }
        index_next(rank + 1, y->dims, index);
    }
    return true;
}

/* ---- DeformConv ---- */

enum { X, WEIGHT, OFFSET, BIAS, MASK };

typedef struct {
    Convolution conv;
    int64_t offset_groups;
} DeformParams;

static bool shape_deform_conv(OpCall *call) {
    DeformParams *params = call->params;
    const Window *window = &params->conv.window;
    if (!op_int_from(call, "offset_group", 1, 1, &params->offset_groups) ||
        !conv_shape(call, X, WEIGHT, BIAS, &params->conv))
        return false;
    Size channels = op_dim(call, X, 1), taps = params->offset_groups;
    if (size_is_const(channels) && channels % params->offset_groups)
        return op_fail_input(call, X, "has %" PRId64 " channels, which offset_group=%" PRId64 " does not divide",
                             channels, params->offset_groups);
    if (window->rank == RANK_UNKNOWN) return true;
    for (int axis = 0; axis < window->rank; axis++) taps = size_mul(taps, window->kernel[axis]);
    Type offset = call->out[0].type, mask = offset;
    offset.dims[1] = size_mul(taps, window->rank);
    mask.dims[1] = taps;
    return op_expect_shape(call, OFFSET, offset.rank, offset.dims) && op_expect_shape(call, MASK, mask.rank, mask.dims);
}

/* Fills the rows of `columns`, [channels, taps, points], that one offset group of one sample reads. */
static bool sample_columns(OpCall *call, int64_t sample, int64_t group, Stencil *stencil, const Tensor *columns) {
    const DeformParams *params = call->params;
    const Window *window = &params->conv.window;
    int64_t taps = columns->dims[1], points = columns->dims[2], channels = columns->dims[0] / params->offset_groups;
    int64_t plane = dims_product(window->input, 0, window->rank), tap_index[MAX_SPATIAL] = {0}, at[MAX_SPATIAL] = {0};
    const double *x = in_reals(call, X) + sample * columns->dims[0] * plane;
    for (int64_t tap = 0; tap < taps; tap++, index_next(window->rank, window->kernel, tap_index)) {
        int64_t row = (sample * params->offset_groups + group) * taps + tap;
        for (int64_t point = 0; point < points; point++, index_next(window->rank, window->output, at)) {
            if (!keep_going(call->error)) return false;
            stencil_start(stencil);
            for (int axis = 0; axis < window->rank; axis++) {
                int64_t regular = at[axis] * window->stride[axis] - window->pad_begin[axis] +
                                  tap_index[axis] * window->dilation[axis];
                double offset = in_reals(call, OFFSET)[(row * window->rank + axis) * points + point];
                Taps near = linear_taps((double)regular + offset, window->input[axis]);
                stencil_extend(stencil, &near, window->input[axis]);
            }
            double mask = op_has(call, MASK) ? in_reals(call, MASK)[row * points + point] : 1;
            for (int64_t channel = group * channels; channel < (group + 1) * channels; channel++)
                ((double *)columns->data)[(channel * taps + tap) * points + point] =
                    mask * stencil_read(stencil, x + channel * plane);
        }
    }
    return true;
}

static bool run_deform_conv(OpCall *call) {
    const DeformParams *params = call->params;
    const Tensor *weight = op_in(call, WEIGHT), *y = op_out(call, 0);
    if (!y->count) return true;
    int64_t groups = params->conv.group, filters = y->dims[1], points = dims_product(y->dims, 2, y->rank);
    int64_t taps = dims_product(weight->dims, 2, weight->rank), depth = weight->dims[1] * taps, rows = filters / groups;
    const Tensor *columns = op_temporary(call, DT_DOUBLE, SIZES(op_in(call, X)->dims[1], taps, points));
    Stencil stencil;
    if (!columns || !stencil_new(call, y->rank - 2, 2, &stencil)) return false;
    for (int64_t sample = 0; sample < y->dims[0]; sample++) {
        double *result = (double *)y->data + sample * filters * points;
        for (int64_t i = 0; i < filters * points; i++)
            result[i] = op_has(call, BIAS) ? in_reals(call, BIAS)[i / points] : 0;
        for (int64_t group = 0; group < params->offset_groups; group++)
            if (!sample_columns(call, sample, group, &stencil, columns)) return false;
        for (int64_t group = 0; group < groups; group++) {
            Matrix a = {in_reals(call, WEIGHT) + group * rows * depth, depth, 1};
            Matrix b = {(const double *)columns->data + group * depth * points, points, 1};
            Matmul product = {DT_DOUBLE, rows, points, depth, a, b, result + group * rows * points, points, true};
            if (!matmul(&product, call->error)) return false;
        }
    }
    return true;
}

static const OpDef ops[] = {
    {"GridSample", "Reads the input at the positions that a grid gives, from -1 to 1 along each axis.",
     "versions 16 20 22; in X:T1, grid:T2; out Y:T1; attr align_corners:int=0, "
     "mode:string(bilinear nearest bicubic)=\"bilinear\"@16-19, "
     "mode:string(linear nearest cubic)=\"linear\"@20, padding_mode:string(zeros border reflection)=\"zeros\"; "
     "T1 = basic, bfloat16@22; T2 = floats, bfloat16@22;",
     CLASS_IMAGE, OP_IN_DOUBLE, shape_grid_sample, run_grid_sample, sizeof(GridParams)},
    {"AffineGrid", "The grid of positions that an affine map gives, for GridSample.",
     "versions 20; in theta:T1, size:T2; out grid:T1; attr align_corners:int=0; T1 = floats, bfloat16; T2 = int64;"
     "role size:shape;",
     CLASS_IMAGE, OP_IN_DOUBLE, shape_affine_grid, run_affine_grid},
    {"DeformConv", "A convolution in which each tap is moved by its own offset and weighted by a mask.",
     "versions 19 22; in X:T, W:T, offset:T, B?:T, mask?:T; out Y:T; attr dilations?:ints, group:int=1, "
     "kernel_shape?:ints, offset_group:int=1, pads?:ints, strides?:ints; T = floats, bfloat16@22;"
     "is convolves; role W:weight, B:bias;",
     CLASS_LINEAR, OP_IN_DOUBLE, shape_deform_conv, run_deform_conv, sizeof(DeformParams),
     .arithmetic = conv_arithmetic},
};
OP_FAMILY(sampling, "", ops);
