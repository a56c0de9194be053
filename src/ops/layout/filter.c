/* The operators whose outputs have a size that depends on the data. */
#include <math.h>

#include "ops/layout/layout.h"
#include "ops/range_rule.h"
#include "ops/window.h"

/* The input seen as [outer, size, inner] around an axis or, where there is none, as one flat axis. */
typedef struct {
    int axis; /* -1 for none */
    int64_t outer, size, inner;
} Slices;

static bool sliced_shape(OpCall *call) {
    Slices *slices = call->params;
    slices->axis = -1;
    if (!op_attr(call, "axis")) return op_set_shape(call, 0, 1, NULL);
    if (op_rank(call, 0) == RANK_UNKNOWN) return true;
    if (!op_axis(call, op_int(call, "axis", 0), op_rank(call, 0), &slices->axis) || !op_shape_like_input(call))
        return false;
    call->out[0].type.dims[slices->axis] = SIZE_UNKNOWN;
    return true;
}

static const Slices *measure_slices(OpCall *call) {
    Slices *slices = call->params;
    const Tensor *x = op_in(call, 0);
    int axis = slices->axis;
    *slices = axis < 0 ? (Slices){axis, 1, (int64_t)x->count, 1}
                       : (Slices){axis, dims_product(x->dims, 0, axis), x->dims[axis],
                                  dims_product(x->dims, axis + 1, x->rank)};
    return slices;
}

static bool output_slices(OpCall *call, const int64_t *chosen, int64_t count) {
    const Slices *slices = call->params;
    const Tensor *x = op_in(call, 0);
    int64_t dims[MAX_RANK];
    memcpy(dims, x->dims, sizeof dims);
    dims[MAX(slices->axis, 0)] = count;
    Tensor *y = op_new_output(call, 0, slices->axis < 0 ? 1 : x->rank, dims);
    for (int64_t row = 0; y && y->count && row < slices->outer; row++)
        for (int64_t i = 0; i < count; i++)
            layout_copy(layout_at(y, (row * count + i) * slices->inner),
                        layout_at(x, (row * slices->size + chosen[i]) * slices->inner),
                        (size_t)slices->inner * dtype_size(y->dtype));
    return y != NULL;
}

/* ---- Compress ---- */

static bool compress_shape(OpCall *call) {
    if (!op_expect_rank(call, 1, 1, 1) || !sliced_shape(call)) return false;
    if (call->evaluating || call->out[0].type.rank == RANK_UNKNOWN) return true;
    OpInts condition = op_ints(call, 1, NULL);
    Size count = condition.count < 0 ? SIZE_UNKNOWN : 0;
    for (int64_t i = 0; i < condition.count; i++) count = size_add(count, condition.items[i]);
    call->out[0].type.dims[MAX(((const Slices *)call->params)->axis, 0)] = count;
    return true;
}

static bool compress_kernel(OpCall *call) {
    const Slices *slices = measure_slices(call);
    int64_t *chosen = layout_indices(call, 1), count = 0;
    if (!chosen) return false;
    for (int64_t i = 0; i < (int64_t)op_in(call, 1)->count; i++) {
        if (!chosen[i]) continue;
        if (i >= slices->size)
            return op_fail_input(call, 1, "is true at %" PRId64 ", but there are only %" PRId64 " to choose from", i,
                                 slices->size);
        chosen[count++] = i;
    }
    return output_slices(call, chosen, count);
}

/* ---- NonZero ---- */

static bool is_non_zero(const Tensor *x, size_t i) {
    switch (x->dtype) {
    case DT_BOOL: return ((const uint8_t *)x->data)[i];
    case DT_STRING: return name_size(((const Name *)x->data)[i]) > 0;
    case DT_COMPLEX64: return ((const float *)x->data)[2 * i] != 0 || ((const float *)x->data)[2 * i + 1] != 0;
    case DT_COMPLEX128: return ((const double *)x->data)[2 * i] != 0 || ((const double *)x->data)[2 * i + 1] != 0;
    default: return tensor_real(x, i) != 0;
    }
}

static bool non_zero_shape(OpCall *call) {
    int rank = op_rank(call, 0);
    return op_set_shape(call, 0, 2, (Size[]){rank == RANK_UNKNOWN ? SIZE_UNKNOWN : rank, SIZE_UNKNOWN});
}

static bool non_zero_kernel(OpCall *call) {
    const Tensor *x = op_in(call, 0);
    int64_t count = 0, index[MAX_RANK] = {0}, found = 0;
    for (size_t i = 0; i < x->count; i++) count += is_non_zero(x, i);
    Tensor *y = op_new_output(call, 0, 2, (int64_t[]){x->rank, count});
    for (size_t i = 0; y && found < count; i++, index_next(x->rank, x->dims, index)) {
        if (!is_non_zero(x, i)) continue;
        for (int axis = 0; axis < x->rank; axis++) ((int64_t *)y->data)[axis * count + found] = index[axis];
        found++;
    }
    return y != NULL;
}

/* ---- Unique ---- */

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_elements(const Tensor *x, int64_t i, int64_t j) {
    if (x->dtype == DT_STRING) {
        Name a = ((const Name *)x->data)[i], b = ((const Name *)x->data)[j];
        int order = memcmp(name_or_empty(a), name_or_empty(b), MIN(name_size(a), name_size(b)));
        return order ? order : ORDER(name_size(a), name_size(b));
    }
    if (x->dtype == DT_DOUBLE) {
        double a = ((const double *)x->data)[i], b = ((const double *)x->data)[j];
        return isnan(a) || isnan(b) ? ORDER(isnan(a) != 0, isnan(b) != 0) : ORDER(a, b);
    }
    int64_t a = tensor_int(x, (size_t)i), b = tensor_int(x, (size_t)j);
    return x->dtype == DT_UINT64 ? ORDER((uint64_t)a, (uint64_t)b) : ORDER(a, b);
}

static int compare_slices(const OpCall *call, int64_t a, int64_t b) {
    const Slices *slices = call->params;
    int order = 0;
    for (int64_t row = 0; !order && slices->inner && row < slices->outer; row++)
        for (int64_t i = 0; !order && i < slices->inner; i++)
            order = compare_elements(op_in(call, 0), (row * slices->size + a) * slices->inner + i,
                                     (row * slices->size + b) * slices->inner + i);
    return order;
}

static int compare_positions(const void *a, const void *b, void *call) {
    int64_t i = *(const int64_t *)a, j = *(const int64_t *)b;
    int order = compare_slices(call, i, j);
    return order ? order : ORDER(i, j);
}

static bool unique_shape(OpCall *call) {
    if (dtype_traits(call->in[0].type->dtype)->kind == KIND_COMPLEX)
        return fail_as(call->error, ERROR_UNSUPPORTED, "govsh has no order for complex numbers");
    if (!sliced_shape(call)) return false;
    int axis = ((const Slices *)call->params)->axis;
    Size size = axis < 0 ? type_element_count(call->in[0].type) : op_dim(call, 0, axis);
    return op_set_shape(call, 1, 1, NULL) && op_set_shape(call, 2, 1, &size) && op_set_shape(call, 3, 1, NULL);
}

/* Sets `first[i]` to the first slice that equals slice i, and lists those first ones in `order`, sorted. */
static int64_t group_slices(OpCall *call, int64_t size, int64_t *order, int64_t *first) {
    int64_t count = 0;
    for (int64_t i = 0; i < size; i++) order[i] = i;
    qsort_r(order, (size_t)size, sizeof *order, compare_positions, call);
    for (int64_t i = 0; i < size; i++) {
        int64_t slice = order[i];
        if (!count || compare_slices(call, order[count - 1], slice)) order[count++] = slice;
        first[slice] = order[count - 1];
    }
    return count;
}

static bool unique_kernel(OpCall *call) {
    int64_t size = measure_slices(call)->size, *order = op_scratch(call, (size_t)size, 3 * sizeof *order);
    if (!order) return false;
    int64_t *first = order + size, *group = first + size, count = group_slices(call, size, order, first);
    bool sorted = op_int(call, "sorted", 1);
    for (int64_t i = 0, next = 0; !sorted && i < size; i++)
        if (first[i] == i) order[next++] = i;
    Tensor *indices = op_new_output(call, 1, 1, &count), *inverse = op_new_output(call, 2, 1, &size);
    Tensor *counts = op_new_output(call, 3, 1, &count);
    if (!indices || !inverse || !counts) return false;
    layout_fill(counts, 0, count, NULL);
    for (int64_t i = 0; i < count; i++) {
        group[order[i]] = i;
        ((int64_t *)indices->data)[i] = order[i];
    }
    for (int64_t i = 0; i < size; i++) {
        ((int64_t *)inverse->data)[i] = group[first[i]];
        ((int64_t *)counts->data)[group[first[i]]]++;
    }
    return output_slices(call, order, count);
}

/* ---- Ranges ---- */

static void range_non_zero(RangeCall *rule) {
    double longest = op_rank(rule->call, 0) == RANK_UNKNOWN ? range_of_count(rule, SIZE_UNKNOWN).high : 1;
    for (int axis = 0; axis < op_rank(rule->call, 0); axis++) longest = fmax(longest, range_of_dim(rule, 0, axis).high);
    range_out(rule, 0, range_whole(0, longest - 1));
}

static void range_unique(RangeCall *rule) {
    range_out_kept(rule, 0, range_in(rule, 0));
    for (size_t port = 1; port <= 3; port++) range_out(rule, port, range_of_count(rule, SIZE_UNKNOWN));
}

static const OpDef ops[] = {
    {"Compress", "Keeps the slices along an axis, or the elements, for which a condition is true.",
     "versions 9 11 28; in input:T, condition:T1; out output:T; attr axis?:int; T = basic, bfloat16@28; T1 = bool;"
     "is moves_elements; role condition:condition;",
     CLASS_LAYOUT, OP_MAKES_OUTPUTS, compress_shape, compress_kernel, sizeof(Slices)},
    {"NonZero", "Lists the positions of the elements that are not zero, with a row for each axis.",
     "versions 9 13; in X:T; out Y:int64; T = basic, bfloat16@13;"
     "is steps;",
     CLASS_SEARCH, OP_MAKES_OUTPUTS | OP_ANY_FLOAT, non_zero_shape, non_zero_kernel, .range = range_non_zero},
    {"Unique", "Gives the distinct elements or slices, where each first occurs, which each one is, and their counts.",
     "versions 11 28; in X:T; out Y:T, indices?:int64, inverse_indices?:int64, counts?:int64;"
     "attr axis?:int, sorted:int=1; T = basic, bfloat16@28;"
     "is exact, steps, orders, spare_outputs;",
     CLASS_SEARCH, OP_MAKES_OUTPUTS | OP_IN_DOUBLE, unique_shape, unique_kernel, sizeof(Slices), .range = range_unique},
};

OP_FAMILY(filter, "", ops);
