/* Pooling over sliding windows and over whole planes. */
#include "ops/nn/pool.h"

#include <inttypes.h>
#include <string.h>

#include "ops/range_rule.h"
#include "ops/tuned/tuned.h"
#include "ops/wide.h"

/* The elements of a plane that one position of the window covers. */
typedef struct {
    int64_t *offsets, count;
    double padded_count; /* with the padding, but not what ceil_mode reaches beyond it */
} Patch;

typedef enum { POOL_MAX, POOL_AVERAGE, POOL_AVERAGE_WITH_PADDING, POOL_AVERAGE_OF_KERNEL, POOL_NORM } PoolKind;

static void patch_at(const Window *window, const int64_t *position, Patch *patch) {
    *patch = (Patch){patch->offsets, 1, 1};
    patch->offsets[0] = 0;
    for (int axis = 0; axis < window->rank; axis++) {
        int64_t first, end, start = position[axis] * window->stride[axis] - window->pad_begin[axis];
        window_taps(window, axis, position[axis], &first, &end);
        int64_t taps = MAX(end - first, 0), dilation = window->dilation[axis];
        for (int64_t i = patch->count - 1; i >= 0; i--)
            for (int64_t k = taps - 1; k >= 0; k--)
                patch->offsets[i * taps + k] = patch->offsets[i] * window->input[axis] + start + (first + k) * dilation;
        patch->count *= taps;
        int64_t reach = window->input[axis] + window->pad_end[axis] - start;
        patch->padded_count *= (double)MIN(window->kernel[axis], (reach + dilation - 1) / dilation);
    }
}

/* The offset of the first largest element, or of the first NaN. */
static int64_t patch_argmax(const Patch *patch, const double *plane) {
    int64_t best = patch->offsets[0];
    for (int64_t i = 1; i < patch->count && !isnan(plane[best]); i++)
        if (!(plane[patch->offsets[i]] <= plane[best])) best = patch->offsets[i];
    return best;
}

static double patch_result(const Patch *patch, const double *plane, PoolKind kind, double p) {
    if (kind == POOL_MAX) return patch->count ? plane[patch_argmax(patch, plane)] : -INFINITY;
    double sum = 0;
    for (int64_t i = 0; i < patch->count; i++)
        sum += kind == POOL_NORM ? pow(fabs(plane[patch->offsets[i]]), p) : plane[patch->offsets[i]];
    return kind == POOL_NORM ? pow(sum, 1 / p)
                             : sum / (kind == POOL_AVERAGE ? (double)patch->count : patch->padded_count);
}

static int64_t column_major(const Window *window, int64_t offset) {
    int64_t result = 0;
    for (int axis = window->rank - 1; axis >= 0; offset /= window->input[axis--])
        result = result * window->input[axis] + offset % window->input[axis];
    return result;
}

static bool pool(OpCall *call, const Window *window, PoolKind kind, const Tensor *x, Tensor *y) {
    if (!y->count) return true;
    Lanes from = lanes_along(x, 2, x->rank), to = lanes_along(y, 2, y->rank);
    Patch patch = {op_scratch(call, (size_t)from.length + 1, sizeof(int64_t))};
    int64_t position[MAX_SPATIAL] = {0}, *indices = out_ints(call, 1);
    double p = (double)op_int(call, "p", 2);
    bool by_columns = op_int(call, "storage_order", 0);
    if (!patch.offsets) return false;
    for (int64_t at = 0; at < to.length && keep_going(call->error); at++) {
        if (from.length) patch_at(window, position, &patch);
        if (kind == POOL_AVERAGE_OF_KERNEL) patch.padded_count = (double)dims_product(window->kernel, 0, window->rank);
        if (!patch.count && kind <= POOL_AVERAGE) op_undefined(call, "a window covers only padding");
        for (int64_t plane = 0; plane < to.count; plane++) {
            const double *source = (const double *)x->data + plane * from.length;
            ((double *)y->data)[plane * to.length + at] = patch_result(&patch, source, kind, p);
            if (!indices) continue;
            int64_t best = patch.count ? patch_argmax(&patch, source) : -1;
            if (by_columns && patch.count) best = column_major(window, best);
            indices[plane * to.length + at] = plane * from.length + best;
        }
        index_next(window->rank, window->output, position);
    }
    return keep_going(call->error);
}

bool pool_average(OpCall *call, const Window *window, const Tensor *x, Tensor *y) {
    return pool(call, window, op_int(call, "count_include_pad", 0) ? POOL_AVERAGE_OF_KERNEL : POOL_AVERAGE, x, y);
}

static bool run_pool(OpCall *call) {
    PoolKind kind = *(const PoolKind *)call->def->data;
    const Tensor *x = op_in_as(call, 0, DT_DOUBLE);
    Tensor *y = op_out(call, 0), *reals = y->dtype == DT_DOUBLE ? y : op_temporary(call, DT_DOUBLE, y->rank, y->dims);
    if (!x || !reals) return false;
    if (kind == POOL_AVERAGE && op_int(call, "count_include_pad", 0)) kind = POOL_AVERAGE_WITH_PADDING;
    if (!pool(call, call->params, kind, x, reals)) return false;
    if (reals != y) dtype_store_reals(y->dtype, y->data, reals->data, y->count);
    return true;
}

static bool set_pooled_shapes(OpCall *call) {
    int64_t p;
    Size batch = op_dim(call, 0, 0), channels = op_dim(call, 0, 1);
    return op_int_from(call, "p", 2, 1, &p) && window_set_shape(call, 0, call->params, batch, channels) &&
           (call->output_count < 2 || window_set_shape(call, 1, call->params, batch, channels));
}

static void note_wide_pads(OpCall *call) {
    const Attr *pads = op_attr(call, "pads"), *kernel = op_attr(call, "kernel_shape");
    for (size_t i = 0; pads && kernel && kernel->count && i < pads->count; i++)
        if (pads->ints[i] >= kernel->ints[i % kernel->count]) op_unloadable(call, "a pad is as large as its kernel");
}

static bool shape_pool(OpCall *call) {
    note_wide_pads(call);
    return window_parse(call, 0, SIZE_MAX, call->params) && set_pooled_shapes(call);
}

Window window_over_all(const Type *input) {
    Window window = {.rank = input->rank == RANK_UNKNOWN ? RANK_UNKNOWN : input->rank - 2};
    for (int axis = 0; axis < window.rank; axis++) {
        window.input[axis] = window.kernel[axis] = input->dims[axis + 2];
        window.output[axis] = window.stride[axis] = window.dilation[axis] = 1;
    }
    return window;
}

static bool shape_global(OpCall *call) {
    if (!op_expect_rank(call, 0, 2, MAX_RANK)) return false;
    *(Window *)call->params = window_over_all(call->in[0].type);
    return set_pooled_shapes(call);
}

static double pool_arithmetic(const OpCall *call) {
    const Window *window = call->params;
    double total = (double)type_element_count(&call->out[0].type);
    for (int axis = 0; axis < window->rank; axis++) total *= (double)window->kernel[axis];
    return total;
}

static bool shape_unpool(OpCall *call) {
    const Type *x = call->in[0].type;
    if (!window_parse_transposed(call, 0, SIZE_MAX, call->params)) return false;
    if (x->rank != RANK_UNKNOWN && !op_expect_shape(call, 1, x->rank, x->dims)) return false;
    OpInts shape = op_ints(call, 2, NULL);
    if (!shape.present) return window_set_shape(call, 0, call->params, op_dim(call, 0, 0), op_dim(call, 0, 1));
    if (x->rank != RANK_UNKNOWN && !op_expect_shape(call, 2, SIZES(x->rank))) return false;
    return shape.count < 0 || op_set_shape(call, 0, shape.count, shape.items);
}

/* Indices count through the whole output. */
static bool run_unpool(OpCall *call) {
    const Tensor *x = op_in(call, 0);
    Tensor *y = op_out(call, 0);
    memset(y->data, 0, tensor_bytes(y));
    for (size_t i = 0; i < x->count; i++) {
        int64_t index = in_ints(call, 1)[i];
        if ((uint64_t)index >= y->count)
            return op_fail_input(call, 1, "holds %" PRId64 ", but the output has %zu elements", index, y->count);
        out_reals(call, 0)[index] = in_reals(call, 0)[i];
    }
    return true;
}

/* ---- Ranges ---- */

/* Whether a window may cover no element at all. With pads shorter than the window, only a dilation can do that. */
static bool may_miss(RangeCall *rule) {
    const Window *window = rule->call->params;
    bool misses = window->rank == RANK_UNKNOWN;
    for (int axis = 0; axis < window->rank; axis++) {
        Size before = window->pad_begin[axis], after = window->pad_end[axis];
        bool padded = before != 0 || after != 0, written = op_attr(rule->call, "pads");
        bool may_be_empty = range_of_count(rule, window->input[axis]).low < 1;
        misses |= range_of_count(rule, window->kernel[axis]).low < 1 ||
                  (padded && (may_be_empty || window->dilation[axis] > 1));
        misses |= written && padded && !size_surely_at_most(size_add(size_max(before, after), 1), window->kernel[axis]);
        misses |= op_int(rule->call, "ceil_mode", 0) &&
                  !size_surely_at_most(size_add(after, window->stride[axis]), window->kernel[axis]);
    }
    return misses;
}

static void range_pooled(RangeCall *rule) {
    const Window *window = rule->call->params;
    PoolKind kind = *(const PoolKind *)rule->call->def->data;
    DType dtype = range_dtype_in(rule, 0);
    Range x = range_in(rule, 0),
          taps = window->rank == RANK_UNKNOWN ? range_of_count(rule, SIZE_UNKNOWN) : range_point(1);
    for (int axis = 0; axis < window->rank; axis++)
        taps = range_multiply(taps, range_of_count(rule, window->kernel[axis]));
    Range count = range_whole(!may_miss(rule), fmax(taps.high, 1));
    if (kind == POOL_AVERAGE) {
        range_out(
            rule, 0,
            range_mean(op_int(rule->call, "count_include_pad", 0) ? range_union(x, range_point(0)) : x, count, dtype));
    } else if (count.low > 0) {
        /* A runtime may start from the lowest finite number. */
        range_out_kept(rule, 0,
                       x.nan || x.minus_infinity
                           ? range_union(x, range_union(range_point(-INFINITY), range_point(range_of_dtype(dtype).low)))
                           : x);
    }
}

static void range_unpooled(RangeCall *rule) {
    range_out_kept(rule, 0, range_union(range_in(rule, 0), range_point(0)));
}

#define POOL(shape, kind)                                                                                              \
    CLASS_POOL, OP_IN_DOUBLE, shape, run_pool, sizeof(Window), &(const PoolKind){kind}, pool_arithmetic

static const OpDef ops[] = {
    {"MaxPool", "The largest element under a sliding window, and its index.",
     "versions 1 8 10 11 12 22; in X:T; out Y:T, Indices?:I@8; attr " AUTO_PAD_ATTRIBUTE ", ceil_mode:int=0@10, "
     "dilations?:ints@10, kernel_shape:ints, pads?:ints, storage_order:int=0@8, strides?:ints; T = floats, int8@12, "
     "uint8@12, bfloat16@22; I = int64;"
     "is exact, orders, spare_outputs;",
     POOL(shape_pool, POOL_MAX), .range = range_pooled, .tuned = &tuned_max_pool},
    {"AveragePool", "The mean under a sliding window.",
     "versions 7 10 11 19 22; in X:T; out Y:T; attr " AUTO_PAD_ATTRIBUTE ", ceil_mode:int=0@10, "
     "count_include_pad:int=0, dilations?:ints@19, kernel_shape:ints, pads?:ints, strides?:ints; T = floats, "
     "bfloat16@22;",
     POOL(shape_pool, POOL_AVERAGE), .range = range_pooled, .tuned = &tuned_average_pool},
    {"LpPool", "The p-norm under a sliding window.",
     "versions 2 11 18 22; in X:T; out Y:T; attr " AUTO_PAD_ATTRIBUTE ", ceil_mode:int=0@18, dilations?:ints@18, "
     "kernel_shape:ints, p:int=2, pads?:ints, strides?:ints; T = floats, bfloat16@22;",
     POOL(shape_pool, POOL_NORM)},
    {"GlobalMaxPool", "The largest element of each channel.",
     "versions 1 22; in X:T; out Y:T; T = floats, bfloat16@22;"
     "is exact, orders;",
     POOL(shape_global, POOL_MAX), .range = range_pooled, .tuned = &tuned_plane_max},
    {"GlobalAveragePool", "The mean of each channel.", "versions 1 22; in X:T; out Y:T; T = floats, bfloat16@22;",
     POOL(shape_global, POOL_AVERAGE), .range = range_pooled, .tuned = &tuned_plane_mean},
    {"GlobalLpPool", "The p-norm of each channel.",
     "versions 2 22; in X:T; out Y:T; attr p:int=2; T = floats, bfloat16@22;", POOL(shape_global, POOL_NORM)},
    {"MaxUnpool", "Puts the results of MaxPool back at their indices, among zeros.",
     "versions 9 11 22; in X:T1, I:T2, output_shape?:T2; out output:T1; attr kernel_shape:ints, pads?:ints, "
     "strides?:ints; T1 = floats, bfloat16@22; T2 = int64;"
     "role I:position, output_shape:shape;",
     CLASS_POOL, OP_IN_DOUBLE, shape_unpool, run_unpool, sizeof(Window), .range = range_unpooled},
};
OP_FAMILY(pool, "", ops);
