/* Reading and writing elements by index. Each Scatter visits the places that its Gather reads. */
#include <math.h>

#include "ops/layout/layout.h"
#include "ops/range_rule.h"

enum { REDUCE_NONE, REDUCE_ADD, REDUCE_MUL, REDUCE_MAX, REDUCE_MIN, REDUCE_MEAN };

/* What has been scattered to one element, in types that no sum of the data's can overflow. */
typedef struct {
    union {
        long double real;
        __int128_t integer;
    };
    int64_t count;
} Total;

typedef struct {
    int axis; /* or batch_dims */
    int reduction;
    Total *totals; /* for a mean */
} Indexing;

/* Called for each run of elements: its place among the gathered or the updates, and its place in the data. */
typedef void (*Visit)(OpCall *call, int64_t listed, int64_t place, int64_t count);

static void read_run(OpCall *call, int64_t listed, int64_t place, int64_t count) {
    const Tensor *data = op_in(call, 0);
    layout_copy(layout_at(op_out(call, 0), listed), layout_at(data, place), (size_t)count * dtype_size(data->dtype));
}

static double reduce_reals(int reduction, double a, double b) {
    if (reduction == REDUCE_ADD || reduction == REDUCE_MUL) return reduction == REDUCE_ADD ? a + b : a * b;
    return isnan(a) || (reduction == REDUCE_MAX ? a > b : a < b) ? a : b;
}

static int64_t reduce_ints(int reduction, DType dtype, int64_t a, int64_t b) {
    if (reduction == REDUCE_ADD) return (int64_t)((uint64_t)a + (uint64_t)b);
    if (reduction == REDUCE_MUL) return (int64_t)((uint64_t)a * (uint64_t)b);
    bool less = dtype == DT_UINT64 ? (uint64_t)a < (uint64_t)b : a < b;
    return less == (reduction == REDUCE_MIN) ? a : b;
}

static void write_run(OpCall *call, int64_t listed, int64_t place, int64_t count) {
    const Tensor *updates = op_in(call, 2);
    Tensor *y = op_out(call, 0);
    int reduction = ((const Indexing *)call->params)->reduction;
    if (!reduction) layout_copy(layout_at(y, place), layout_at(updates, listed), (size_t)count * dtype_size(y->dtype));
    for (size_t to = (size_t)place, from = (size_t)listed; reduction && count--; to++, from++) {
        if (dtype_is_float(y->dtype))
            tensor_set_real(y, to, reduce_reals(reduction, tensor_real(y, to), tensor_real(updates, from)));
        else
            tensor_set_int(y, to, reduce_ints(reduction, y->dtype, tensor_int(y, to), tensor_int(updates, from)));
    }
}

static bool scatter_shape(OpCall *call) {
    Indexing *indexing = call->params;
    if (!op_choice(call, "reduction", &indexing->reduction)) return false;
    DTypeKind kind = dtype_traits(call->in[0].type->dtype)->kind;
    if (indexing->reduction == REDUCE_MEAN && (kind == KIND_BOOL || kind == KIND_STRING || kind == KIND_COMPLEX))
        return op_fail_input(call, 0, "is %s, which has no mean", dtype_name(call->in[0].type->dtype));
    if (indexing->reduction && (kind == KIND_STRING || kind == KIND_COMPLEX))
        return fail_as(call->error, ERROR_UNSUPPORTED, "govsh has no reduction of %s",
                       dtype_name(call->in[0].type->dtype));
    return op_shape_like_input(call);
}

static void start_from_data(OpCall *call) {
    memcpy(op_out(call, 0)->data, op_in(call, 0)->data, tensor_bytes(op_out(call, 0)));
}

static void add_to_total(Total *total, const Tensor *tensor, size_t at) {
    if (dtype_is_float(tensor->dtype))
        total->real = (total->count ? total->real : 0) + tensor_real(tensor, at);
    else if (tensor->dtype == DT_UINT64)
        total->integer += (uint64_t)tensor_int(tensor, at);
    else
        total->integer += tensor_int(tensor, at);
    total->count++;
}

static void total_run(OpCall *call, int64_t listed, int64_t place, int64_t count) {
    Total *totals = ((const Indexing *)call->params)->totals;
    for (int64_t i = 0; i < count; i++) add_to_total(&totals[place + i], op_in(call, 2), (size_t)(listed + i));
}

/* The data's own element counts once. Integers round down. */
static void store_mean(Total *total, Tensor *y, size_t at) {
    add_to_total(total, y, at);
    if (dtype_is_float(y->dtype))
        tensor_set_real(y, at, (double)(total->real / (long double)total->count));
    else
        tensor_set_int(y, at, (int64_t)(total->integer / total->count - (total->integer % total->count < 0)));
}

static bool scatter(OpCall *call, bool (*visit_all)(OpCall *call, Visit visit)) {
    Indexing *indexing = call->params;
    Tensor *y = op_out(call, 0);
    start_from_data(call);
    if (indexing->reduction != REDUCE_MEAN) return visit_all(call, write_run);
    indexing->totals = op_scratch(call, y->count, sizeof(Total));
    if (!indexing->totals || !visit_all(call, total_run)) return false;
    for (size_t at = 0; at < y->count; at++)
        if (indexing->totals[at].count) store_mean(&indexing->totals[at], y, at);
    return true;
}

/* ---- Gather ---- */

static bool check_known_indices(OpCall *call, int axis) {
    Size size = op_dim(call, 0, axis);
    /* A kernel checks them as it goes, but does not run for an empty output. */
    if (!size_is_const(size) || !(op_in(call, 1) || call->in[1].elements) || (call->evaluating && size)) return true;
    OpInts indices = op_ints(call, 1, NULL);
    for (int64_t i = 0; i < indices.count; i++)
        if (size_is_const(indices.items[i]) && !layout_index(call, 1, &(int64_t){indices.items[i]}, size, axis))
            return false;
    return true;
}

static bool gather_shape(OpCall *call) {
    int rank = op_rank(call, 0), index_rank = op_rank(call, 1), *axis = &((Indexing *)call->params)->axis;
    if (rank == RANK_UNKNOWN) return true;
    if (!op_axis(call, op_int(call, "axis", 0), rank, axis) || !check_known_indices(call, *axis)) return false;
    if (index_rank == RANK_UNKNOWN) return true;
    Size dims[2 * MAX_RANK];
    int count = 0;
    for (int i = 0; i < rank; i++) {
        if (i != *axis) dims[count++] = op_dim(call, 0, i);
        for (int j = 0; i == *axis && j < index_rank; j++) dims[count++] = op_dim(call, 1, j);
    }
    return op_set_shape(call, 0, count, dims);
}

static bool gather_kernel(OpCall *call) {
    const Tensor *data = op_in(call, 0);
    int axis = ((const Indexing *)call->params)->axis;
    int64_t *indices = layout_indices(call, 1), count = (int64_t)op_in(call, 1)->count, size = data->dims[axis];
    if (!indices) return false;
    for (int64_t i = 0; i < count; i++)
        if (!layout_index(call, 1, &indices[i], size, axis)) return false;
    size_t bytes = (size_t)dims_product(data->dims, axis + 1, data->rank) * dtype_size(data->dtype);
    const char *from = data->data;
    char *to = op_out(call, 0)->data;
    for (int64_t rows = dims_product(data->dims, 0, axis); rows--; from += (size_t)size * bytes)
        for (int64_t i = 0; i < count; i++, to += bytes) layout_copy(to, from + (size_t)indices[i] * bytes, bytes);
    return true;
}

/* ---- GatherElements and ScatterElements ---- */

static bool check_element_indices(OpCall *call) {
    int rank = op_rank(call, 0), *axis = &((Indexing *)call->params)->axis;
    if (rank == RANK_UNKNOWN) return true;
    if (!op_axis(call, op_int(call, "axis", 0), rank, axis) || !op_expect_rank(call, 1, rank, rank)) return false;
    for (int i = 0; i < rank; i++)
        if (i != *axis && size_surely_at_most(size_add(op_dim(call, 0, i), 1), op_dim(call, 1, i)))
            return op_fail_input(call, 1, "is %s, but on axis %d cannot be larger than the data, which is %s",
                                 type_text(call->in[1].type).text, i, type_text(call->in[0].type).text);
    return true;
}

static bool visit_elements(OpCall *call, Visit visit) {
    const Tensor *data = op_in(call, 0), *listed = op_in(call, 1);
    int axis = ((const Indexing *)call->params)->axis;
    int64_t *indices = layout_indices(call, 1), at = 0;
    if (!indices) return false;
    Strides strides = layout_strides(data);
    int64_t stride = strides.of[axis];
    strides.of[axis] = 0;
    Walk walk;
    for (bool more = walk_start(&walk, listed->rank, listed->dims, 1, &strides); more; more = walk_next(&walk)) {
        for (int64_t i = 0; i < walk.length; i++, at++) {
            if (!layout_index(call, 1, &indices[at], data->dims[axis], axis)) return false;
            visit(call, at, walk.offset[0] + i * walk.step[0] + indices[at] * stride, 1);
        }
    }
    return true;
}

static bool gather_elements_shape(OpCall *call) {
    if (!check_element_indices(call)) return false;
    if (op_rank(call, 1) == RANK_UNKNOWN) return op_set_shape(call, 0, op_rank(call, 0), NULL);
    return op_set_shape(call, 0, op_rank(call, 1), call->in[1].type->dims);
}

static bool gather_elements_kernel(OpCall *call) {
    return visit_elements(call, read_run);
}

static bool expect_updates(OpCall *call, int rank, const Size *dims) {
    if (rank == RANK_UNKNOWN) return true;
    if (!op_expect_rank(call, 2, rank, rank)) return false;
    for (int axis = 0; axis < rank; axis++)
        if (!op_expect_dim(call, 2, axis, dims[axis])) return false;
    return true;
}

static bool scatter_elements_shape(OpCall *call) {
    return check_element_indices(call) && expect_updates(call, op_rank(call, 1), call->in[1].type->dims) &&
           scatter_shape(call);
}

static bool scatter_elements_kernel(OpCall *call) {
    return scatter(call, visit_elements);
}

/* ---- GatherND and ScatterND ---- */

/* The shape of what the index tuples pick out. `dims` has room for twice MAX_RANK. */
static bool picked_shape(OpCall *call, int *rank, Size *dims) {
    int data_rank = op_rank(call, 0), index_rank = op_rank(call, 1);
    int64_t batch = op_int(call, "batch_dims", 0);
    Size depth = op_dim(call, 1, -1);
    *rank = RANK_UNKNOWN;
    if (!op_expect_rank(call, 0, 1, MAX_RANK) || !op_expect_rank(call, 1, 1, MAX_RANK)) return false;
    if (data_rank == RANK_UNKNOWN || !size_is_const(depth)) return true;
    if (batch < 0 || batch >= MIN(data_rank, index_rank))
        return op_fail(call, "batch_dims is %" PRId64 ", but must be from 0 to %d", batch,
                       MIN(data_rank, index_rank) - 1);
    if (depth > data_rank - batch)
        return op_fail_input(call, 1,
                             "has tuples of %" PRId64 " indices, but the data has only %" PRId64 " axes for them",
                             depth, data_rank - batch);
    ((Indexing *)call->params)->axis = (int)batch;
    *rank = 0;
    for (int i = 0; i < index_rank - 1; i++) {
        if (i < batch && !op_expect_dim(call, 1, i, op_dim(call, 0, i))) return false;
        dims[(*rank)++] = op_dim(call, 1, i);
    }
    for (int i = (int)(batch + depth); i < data_rank; i++) dims[(*rank)++] = op_dim(call, 0, i);
    return true;
}

static bool visit_tuples(OpCall *call, Visit visit) {
    const Tensor *data = op_in(call, 0), *listed = op_in(call, 1);
    int batch = ((const Indexing *)call->params)->axis, end = batch + (int)listed->dims[listed->rank - 1];
    int64_t *index = layout_indices(call, 1), tuples = dims_product(listed->dims, 0, listed->rank - 1);
    int64_t per_batch = dims_product(listed->dims, batch, listed->rank - 1),
            length = dims_product(data->dims, end, data->rank);
    if (!index) return false;
    for (int64_t tuple = 0; tuple < tuples; tuple++) {
        int64_t place = tuple / per_batch;
        for (int axis = batch; axis < end; axis++, index++) {
            if (!layout_index(call, 1, index, data->dims[axis], axis)) return false;
            place = place * data->dims[axis] + *index;
        }
        visit(call, tuple * length, place * length, length);
    }
    return true;
}

static bool gather_nd_shape(OpCall *call) {
    int rank;
    Size dims[2 * MAX_RANK];
    return picked_shape(call, &rank, dims) && op_set_shape(call, 0, rank, dims);
}

static bool gather_nd_kernel(OpCall *call) {
    return visit_tuples(call, read_run);
}

static bool scatter_nd_shape(OpCall *call) {
    int rank;
    Size dims[2 * MAX_RANK];
    return picked_shape(call, &rank, dims) && expect_updates(call, rank, dims) && scatter_shape(call);
}

static bool scatter_nd_kernel(OpCall *call) {
    return scatter(call, visit_tuples);
}

/* ---- TensorScatter ---- */

typedef struct {
    int axis, circular;
} CacheUpdate;

static bool tensor_scatter_shape(OpCall *call) {
    CacheUpdate *update = call->params;
    int rank = op_rank(call, 0);
    if (!op_choice(call, "mode", &update->circular)) return false;
    if (rank == RANK_UNKNOWN) return true;
    if (!op_axis(call, op_int(call, "axis", -2), rank, &update->axis) || !op_expect_rank(call, 1, rank, rank))
        return false;
    if (update->axis == 0) return op_fail(call, "axis cannot be 0, which is the batch");
    for (int axis = 0; axis < rank; axis++)
        if (axis != update->axis && !op_expect_dim(call, 1, axis, op_dim(call, 0, axis))) return false;
    if (size_surely_at_most(size_add(op_dim(call, 0, update->axis), 1), op_dim(call, 1, update->axis)))
        return op_fail_input(call, 1, "is %s, which is longer than the cache, %s", type_text(call->in[1].type).text,
                             type_text(call->in[0].type).text);
    return op_expect_rank(call, 2, 1, 1) && op_expect_dim(call, 2, 0, op_dim(call, 0, 0)) && op_shape_like_input(call);
}

static bool tensor_scatter_kernel(OpCall *call) {
    const CacheUpdate *update = call->params;
    const Tensor *fresh = op_in(call, 1);
    Tensor *y = op_out(call, 0);
    int64_t room = y->dims[update->axis], length = fresh->dims[update->axis];
    int64_t rows = dims_product(y->dims, 0, update->axis), inner = dims_product(y->dims, update->axis + 1, y->rank);
    start_from_data(call);
    for (int64_t row = 0; row < rows; row++) {
        int64_t start = op_in(call, 2) ? tensor_int(op_in(call, 2), (size_t)(row / (rows / y->dims[0]))) : 0;
        if (!update->circular && (start < 0 || start > room - length))
            return op_fail_input(call, 2,
                                 "holds %" PRId64 ", but %" PRId64 " steps from there do not fit a cache of %" PRId64,
                                 start, length, room);
        for (int64_t step = 0; step < length; step++)
            layout_copy(layout_at(y, (row * room + (start % room + room + step) % room) * inner),
                        layout_at(fresh, (row * length + step) * inner), (size_t)inner * dtype_size(y->dtype));
    }
    return true;
}

/* ---- For proofs ---- */

static Term gather_element(const Element *element) {
    const OpCall *call = element->call;
    int axis = ((const Indexing *)call->params)->axis, added = op_rank(call, 1) - 1;
    Position at = element_position(element);
    at.on[axis] = index_on_axis(element->terms, element->input(element, 1, element->at + axis), op_dim(call, 0, axis));
    for (int later = axis + 1; later < op_rank(call, 0); later++) at.on[later] = element->at[later + added];
    return element->input(element, 0, at.on);
}

static bool gather_needs(OpCall *call, Needs *needs) {
    vec_push(needs, (Need){NEED_INDICES, op_dim(call, 0, ((const Indexing *)call->params)->axis), -1, 1});
    return true;
}

static Term gather_nd_element(const Element *element) {
    const OpCall *call = element->call;
    int batch = ((const Indexing *)call->params)->axis, last = op_rank(call, 1) - 1, depth = (int)op_dim(call, 1, last);
    Position at = element_position(element), tuple = at;
    for (int i = 0; i < depth; i++) {
        tuple.on[last] = index_of_size(element->terms, i);
        at.on[batch + i] =
            index_on_axis(element->terms, element->input(element, 1, tuple.on), op_dim(call, 0, batch + i));
    }
    for (int axis = batch + depth; axis < op_rank(call, 0); axis++)
        at.on[axis] = element->at[last + axis - batch - depth];
    return element->input(element, 0, at.on);
}

static bool gather_nd_needs(OpCall *call, Needs *needs) {
    int batch = ((const Indexing *)call->params)->axis;
    Size depth = op_dim(call, 1, -1);
    for (int axis = 0; axis < batch; axis++) need(needs, NEED_EQUAL, op_dim(call, 0, axis), op_dim(call, 1, axis));
    for (int i = 0; size_is_const(depth) && i < depth; i++)
        vec_push(needs, (Need){NEED_INDICES, op_dim(call, 0, batch + i), i, 1});
    return size_is_const(depth);
}

/* ---- Ranges ---- */

static void range_scattered(RangeCall *rule) {
    const char *reduction = op_string(rule->call, "reduction", "none");
    Range data = range_in(rule, 0), updates = range_in(rule, 2);
    Range count = range_whole(0, range_of_dims(rule, 2, 0, op_rank(rule->call, 2)).high);
    DType dtype = range_dtype_in(rule, 0);
    if (dtype == DT_BOOL || strcmp(reduction, "mul") == 0) return;
    if (strcmp(reduction, "mean") == 0) {
        Range all = range_union(data, updates);
        range_out(rule, 0, range_union(all, range_mean(all, range_add(count, range_point(1)), dtype)));
        return;
    }
    if (strcmp(reduction, "add") != 0) {
        range_of_data(rule);
        return;
    }
    /* Each addition is stored, and is off by no more than its term. */
    Range total = range_add(data, range_sum(updates, count, dtype));
    double share = dtype_is_float(dtype) ? fmin(count.high * range_slack(dtype), 1) : 0;
    total = range_stored(range_loosened(total, share, data.low >= 0 && updates.low >= 0 ? 0 : range_magnitude(total)),
                         dtype);
    total.nan |= total.minus_infinity && total.plus_infinity;
    range_out(rule, 0, total);
}

/* For each coordinate of a ScatterND: the axis of the tuples that it counts along from 0, or else -1 and its value. */
typedef struct {
    int along[MAX_RANK];
    Term fixed[MAX_RANK];
} Counting;

/* False unless the tuples do nothing but count, each axis of theirs in one coordinate. */
static bool find_counting(const Element *element, Counting *counting) {
    const OpCall *call = element->call;
    int last = op_rank(call, 1) - 1, uncounted = 0;
    Position tuple;
    for (int axis = 0; axis < last; axis++) {
        tuple.on[axis] = term_open_sum(element->terms, op_dim(call, 1, axis));
        uncounted += op_dim(call, 1, axis) != 1;
    }
    bool counted[MAX_RANK] = {0}, counts = true;
    for (int i = 0; i < op_dim(call, 1, last); i++) {
        tuple.on[last] = index_of_size(element->terms, i);
        counting->fixed[i] = element->input(element, 1, tuple.on);
        int axis = last - 1;
        while (axis >= 0 && (tuple.on[axis] != counting->fixed[i] || op_dim(call, 1, axis) == 1 || counted[axis]))
            axis--;
        counting->along[i] = axis;
        if (axis >= 0) counted[axis] = true;
        uncounted -= axis >= 0;
        counts &=
            counting->fixed[i] && (axis >= 0 || term_is_integer(element->terms, counting->fixed[i], &(int64_t){0}));
    }
    for (int axis = 0; axis < last; axis++) term_sum(element->terms, DT_INT64, 0);
    return counts && !uncounted;
}

static Term scatter_nd_element(const Element *element) {
    Terms *terms = element->terms;
    const OpCall *call = element->call;
    int last = op_rank(call, 1) - 1, depth = (int)op_dim(call, 1, last);
    Counting counting;
    if (!find_counting(element, &counting)) return 0;
    Position update;
    Term written = index_of_size(terms, 1);
    for (int axis = 0; axis < op_rank(call, 2); axis++)
        update.on[axis] = axis < last ? index_of_size(terms, 0) : element->at[depth + axis - last];
    for (int i = 0; i < depth; i++) {
        int axis = counting.along[i];
        if (axis >= 0) update.on[axis] = element->at[i];
        Term hit = axis >= 0 ? index_below(terms, element->at[i], op_dim(call, 1, axis))
                             : term_equal(terms, DT_INT64, element->at[i],
                                          index_on_axis(terms, counting.fixed[i], op_dim(call, 0, i)));
        written = term_and(terms, written, hit);
    }
    return term_select(terms, written, element->input(element, 2, update.on), element->input(element, 0, element->at));
}

static bool scatter_nd_needs(OpCall *call, Needs *needs) {
    int rank;
    Size dims[2 * MAX_RANK];
    if (((const Indexing *)call->params)->reduction || !picked_shape(call, &rank, dims)) return false;
    for (int axis = 0; axis < rank; axis++) need(needs, NEED_EQUAL, op_dim(call, 2, axis), dims[axis]);
    return gather_nd_needs(call, needs);
}

static const OpDef ops[] = {
    {"Gather", "Picks slices along an axis by index.",
     "versions 1 11 13; in data:T, indices:Tind; out output:T; attr axis:int=0; T = basic, bfloat16@13;"
     "Tind = int32, int64;"
     "is moves_elements; role indices:index(data,axis);",
     CLASS_LAYOUT, OP_READS_UNALIGNED, gather_shape, gather_kernel, sizeof(Indexing),
     .element = ELEMENT_RULE(gather_element, gather_needs)},
    {"GatherElements", "Picks one element for each index, which gives its position along `axis`.",
     "versions 11 13; in data:T, indices:Tind; out output:T; attr axis:int=0; T = basic, bfloat16@13;"
     "Tind = int32, int64;"
     "is moves_elements; role indices:index(data,axis);",
     CLASS_LAYOUT, OP_READS_UNALIGNED, gather_elements_shape, gather_elements_kernel, sizeof(Indexing)},
    {"GatherND", "Picks slices by tuples of indices.",
     "versions 11 12 13 29; in data:T, indices:int64@11-28, indices:Tind@29; out output:T; attr batch_dims:int=0@12;"
     "T = basic, bfloat16@13; Tind = int32, int64;"
     "is moves_elements; role indices:coordinates(data,batch_dims);",
     CLASS_LAYOUT, OP_READS_UNALIGNED, gather_nd_shape, gather_nd_kernel, sizeof(Indexing),
     .element = ELEMENT_RULE(gather_nd_element, gather_nd_needs)},
    {"Scatter", "The older name of ScatterElements.",
     "versions 9; removed 11; in data:T, indices:Tind, updates:T; out output:T; attr axis:int=0; T = basic;"
     "Tind = int32, int64;"
     "is moves_elements; role indices:index(data,axis);",
     CLASS_LAYOUT, 0, scatter_elements_shape, scatter_elements_kernel, sizeof(Indexing)},
    {"ScatterElements", "Copies the data, and writes or reduces each update into the position that its index gives.",
     "versions 11 13 16 18 29; in data:T, indices:Tind, updates:T; out output:T;"
     "attr axis:int=0, reduction:string(none add mul max@18 min@18 mean@29)=\"none\"@16; T = basic, bfloat16@13; "
     "Tind = int32, int64;"
     "is moves_elements if reduction=\"none\"; role indices:index(data,axis);",
     CLASS_LAYOUT, OP_ANY_FLOAT, scatter_elements_shape, scatter_elements_kernel, sizeof(Indexing),
     .range = range_scattered},
    {"ScatterND", "Copies the data, and writes or reduces updates into the slices that tuples of indices give.",
     "versions 11 13 16 18 29; in data:T, indices:int64@11-28, indices:Tind@29, updates:T; out output:T;"
     "attr reduction:string(none add mul max@18 min@18 mean@29)=\"none\"@16; T = basic, bfloat16@13; Tind = int32, "
     "int64;"
     "is moves_elements if reduction=\"none\"; role indices:coordinates(data,0);",
     CLASS_LAYOUT, OP_ANY_FLOAT, scatter_nd_shape, scatter_nd_kernel, sizeof(Indexing), .range = range_scattered,
     .element = ELEMENT_RULE(scatter_nd_element, scatter_nd_needs)},
    {"TensorScatter", "Writes new steps into a cache of fixed size, at a position for each item of the batch.",
     "versions 24; in past_cache:T, update:T, write_indices?:int64; out present_cache:T;"
     "attr axis:int=-2, mode:string(linear circular)=\"linear\"; T = basic, float8s, bfloat16, float4e2m1, "
     "float8e8m0, int4, uint4;"
     "is moves_elements; role write_indices:position;",
     CLASS_LAYOUT, 0, tensor_scatter_shape, tensor_scatter_kernel, sizeof(CacheUpdate)},
};

OP_FAMILY(gather, "", ops);
