/* The operators that make a tensor from attributes, sizes or a few numbers. */
#include <math.h>

#include "ops/layout/layout.h"
#include "ops/range_rule.h"

/* ---- Constant and ConstantOfShape ---- */

static bool constant_shape(OpCall *call) {
    const Attr **chosen = call->params;
    *chosen = NULL;
    for (const Attr *attr = call->attrs; attr < call->attrs + call->attr_count; attr++) {
        if (attr_is_annotation(attr)) continue;
        if (*chosen) return op_fail(call, "has both %s and %s, but takes one value", (*chosen)->name, attr->name);
        *chosen = attr;
    }
    const Attr *attr = *chosen;
    if (!attr) return op_fail(call, "has no value: give it the attribute value");
    AttrKind item = attr_item_kind(attr->kind);
    if (attr_holds_weights(attr)) {
        const Type *type = attr->weights[0]->type;
        call->out[0].type = type_tensor(type->dtype, type->rank, type->dims);
    } else {
        DType dtype = item == ATTR_FLOAT ? DT_FLOAT : item == ATTR_INT ? DT_INT64 : DT_STRING;
        call->out[0].type = type_tensor(dtype, item != attr->kind, &(Size){attr->count});
    }
    return true;
}

static bool constant_kernel(OpCall *call) {
    call->out[0].datum = datum_of_tensor(constant_of_attr(*(const Attr **)call->params, call->error));
    return op_out(call, 0) != NULL;
}

static bool constant_of_shape_shape(OpCall *call) {
    const Attr *value = op_attr(call, "value");
    if (value && weight_count(value->weights[0]) != 1)
        return op_fail(call, "the attribute value is %s, but must have one element",
                       type_text(value->weights[0]->type).text);
    call->out[0].type.dtype = value ? value->weights[0]->type->dtype : DT_FLOAT;
    OpInts shape;
    return layout_sizes(call, 0, &shape) && op_set_shape(call, 0, shape.count, shape.items);
}

static bool constant_of_shape_kernel(OpCall *call) {
    const Attr *attr = op_attr(call, "value");
    Tensor *y = op_out(call, 0), *value = NULL;
    if (attr) {
        value = op_keep(call, weight_load(attr->weights[0], call->error));
        if (!value || !(value = op_keep(call, tensor_cast(value, y->dtype, call->error)))) return false;
    }
    layout_fill(y, 0, (int64_t)y->count, value);
    return true;
}

/* ---- Shape and Size ---- */

static int clamped_axis(int64_t axis, int rank) {
    return (int)(axis < 0 ? MAX(axis + rank, 0) : MIN(axis, rank));
}

static bool shape_shape(OpCall *call) {
    int rank = op_rank(call, 0), *start = call->params;
    if (rank == RANK_UNKNOWN) return op_set_shape(call, 0, 1, NULL);
    *start = clamped_axis(op_int(call, "start", 0), rank);
    Size count = MAX(clamped_axis(op_int(call, "end", rank), rank) - *start, 0);
    op_set_shape(call, 0, 1, &count);
    Size *elements = op_follow(call, 0);
    for (int i = 0; elements && i < count; i++) elements[i] = op_dim(call, 0, *start + i);
    return true;
}

static bool shape_kernel(OpCall *call) {
    Tensor *y = op_out(call, 0);
    memcpy(y->data, op_in(call, 0)->dims + *(int *)call->params, tensor_bytes(y));
    return true;
}

static bool size_shape(OpCall *call) {
    op_set_shape(call, 0, 0, NULL);
    Size *elements = op_follow(call, 0);
    if (elements) elements[0] = type_element_count(call->in[0].type);
    return true;
}

static bool size_kernel(OpCall *call) {
    tensor_set_int(op_out(call, 0), 0, (int64_t)op_in(call, 0)->count);
    return true;
}

/* ---- Range ---- */

static Size followed_scalar(OpCall *call, size_t port) {
    double real = 0;
    if (dtype_is_float(call->in[port].type->dtype) && op_scalar(call, port, &real))
        return real == floor(real) && fabs(real) < 0x1p53 ? (Size)real : SIZE_UNKNOWN;
    OpInts ints = op_ints(call, port, NULL);
    return ints.count == 1 ? ints.items[0] : SIZE_UNKNOWN;
}

static Size real_range_length(DType dtype, double start, double limit, double delta) {
    /* The difference is taken in the type that the elements are computed in, and the quotient in double. */
    double length = ceil((dtype == DT_DOUBLE ? limit - start : (float)(limit - start)) / delta);
    return length <= 0 ? 0 : length < 0x1p62 ? (Size)length : SIZE_UNKNOWN;
}

static bool range_shape(OpCall *call) {
    double reals[3];
    Size sizes[3];
    bool known = true;
    for (size_t port = 0; port < 3; port++) {
        if (!op_expect_rank(call, port, 0, 1) || !op_expect_dim(call, port, 0, 1)) return false;
        known &= op_scalar(call, port, &reals[port]);
        sizes[port] = followed_scalar(call, port);
    }
    if (sizes[2] == 0) return op_fail_input(call, 2, "is 0, so the range would never end");
    DType dtype = call->out[0].type.dtype;
    Size length = known && dtype_is_float(dtype) ? real_range_length(dtype, reals[0], reals[1], reals[2])
                                                 : size_max(size_ceil_div(size_sub(sizes[1], sizes[0]), sizes[2]), 0);
    op_set_shape(call, 0, 1, &length);
    Size *elements = op_follow(call, 0);
    for (int64_t i = 0; elements && i < length; i++) elements[i] = size_add(sizes[0], size_mul(i, sizes[2]));
    return true;
}

static bool range_kernel(OpCall *call) {
    Tensor *y = op_out(call, 0);
    if (y->dtype == DT_INT64) {
        uint64_t start = (uint64_t)tensor_int(op_in(call, 0), 0), delta = (uint64_t)tensor_int(op_in(call, 2), 0);
        for (size_t i = 0; i < y->count; i++) ((uint64_t *)y->data)[i] = start + i * delta;
    } else {
        double start = tensor_real(op_in(call, 0), 0), delta = tensor_real(op_in(call, 2), 0);
        for (size_t i = 0; i < y->count; i++) ((double *)y->data)[i] = start + (double)i * delta;
    }
    return true;
}

/* ---- EyeLike and OneHot ---- */

static bool eye_shape(OpCall *call) {
    int64_t dtype = op_int(call, "dtype", call->in[0].type->dtype);
    if (op_attr(call, "dtype") && (dtype <= 0 || dtype >= DT_COUNT))
        return op_fail(call, "the attribute dtype is %" PRId64 ", which is no element type", dtype);
    call->out[0].type.dtype = (DType)dtype;
    return op_expect_rank(call, 0, 2, 2) && op_set_shape(call, 0, 2, (Size[]){op_dim(call, 0, 0), op_dim(call, 0, 1)});
}

static bool eye_kernel(OpCall *call) {
    Tensor *y = op_out(call, 0);
    int64_t k = op_int(call, "k", 0), columns = y->dims[1];
    layout_fill(y, 0, (int64_t)y->count, NULL);
    for (int64_t row = 0; row < y->dims[0]; row++)
        if (k >= -row && k < columns - row) tensor_set_int(y, (size_t)(row * columns + row + k), 1);
    return true;
}

static bool one_hot_shape(OpCall *call) {
    if (!op_expect_rank(call, 1, 0, 1) || !op_expect_dim(call, 1, 0, 1)) return false;
    if (!op_expect_rank(call, 2, 1, 1) || !op_expect_dim(call, 2, 0, 2)) return false;
    int rank = op_rank(call, 0), *axis = call->params;
    if (rank == RANK_UNKNOWN) return true;
    if (!op_axis(call, op_int(call, "axis", -1), rank + 1, axis)) return false;
    Size depth = followed_scalar(call, 1), dims[MAX_RANK + 1];
    double real = 0;
    if (depth == SIZE_UNKNOWN && op_scalar(call, 1, &real) && fabs(real) < 0x1p53) depth = (Size)real;
    for (int i = 0; i <= rank; i++) dims[i] = i == *axis ? depth : op_dim(call, 0, i - (i > *axis));
    return op_set_shape(call, 0, rank + 1, dims);
}

static bool one_hot_kernel(OpCall *call) {
    const Tensor *values = op_in(call, 2);
    Tensor *y = op_out(call, 0);
    const int64_t *indices = layout_indices(call, 0);
    if (!indices) return false;
    int axis = *(int *)call->params;
    int64_t depth = y->dims[axis], inner = dims_product(y->dims, axis + 1, y->rank);
    layout_fill(y, 0, (int64_t)y->count, values);
    for (int64_t i = 0; i < (int64_t)op_in(call, 0)->count; i++) {
        int64_t index = indices[i] < 0 && call->opset >= 11 ? indices[i] + depth : indices[i];
        if (index < 0 || index >= depth) continue;
        layout_copy(layout_at(y, (i / inner * depth + index) * inner + i % inner), layout_at(values, 1),
                    dtype_size(y->dtype));
    }
    return true;
}

/* ---- For proofs ---- */

static Term constant_of_shape_element(const Element *element) {
    const Attr *attr = op_attr(element->call, "value");
    if (!attr) return term_of_real(element->terms, DT_FLOAT, 0);
    Tensor *value = weight_load(attr->weights[0], NULL);
    Term term = value ? term_of_constant(element->terms, value, index_of_size(element->terms, 0)) : 0;
    tensor_release(value);
    return term;
}

static bool constant_of_shape_needs(OpCall *call, Needs *needs) {
    for (int axis = 0; axis < call->out[0].type.rank; axis++)
        need(needs, NEED_AT_MOST, 0, call->out[0].type.dims[axis]);
    return true;
}

static Term range_element(const Element *element) {
    Terms *terms = element->terms;
    Term offset = term_multiply(terms, DT_INT64, element->at[0], element_scalar(element, 2));
    return term_add(terms, DT_INT64, element_scalar(element, 0), offset);
}

static bool range_needs(OpCall *call, Needs *needs) {
    for (size_t port = 0; port < 3; port++) need(needs, NEED_EQUAL, type_element_count(call->in[port].type), 1);
    return call->out[0].type.dtype == DT_INT64 && size_is_const(followed_scalar(call, 2));
}

/* ---- Ranges ---- */

static void range_filled(RangeCall *rule) {
    const Attr *value = op_attr(rule->call, "value");
    range_out_kept(rule, 0, value ? weight_range(value->weights[0]) : range_point(0));
}

/* Where inference follows the sizes, the engine narrows this. */
static void range_sizes(RangeCall *rule) {
    range_out(rule, 0, range_of_count(rule, SIZE_UNKNOWN));
}

static void range_counted(RangeCall *rule) {
    Range start = range_in(rule, 0), limit = range_in(rule, 1), delta = range_in(rule, 2);
    if (!range_is_finite(range_union(range_union(start, limit), delta))) return;
    bool whole = start.whole && limit.whole && delta.whole;
    double low = delta.low >= 0 ? start.low : fmin(start.low, limit.low + whole);
    double high = delta.high <= 0 ? start.high : fmax(start.high, limit.high - whole);
    DType dtype = range_dtype_in(rule, 0);
    Range y = whole ? range_whole(low, high) : range_between(low, high);
    if (dtype_is_float(dtype) && (!whole || range_magnitude(y) > 0x1p23)) {
        /* A runtime may add the step again and again. */
        Range steps = range_of_count(rule, type_element_count(&rule->call->out[0].type));
        y = range_loosened(y, 2 * range_sum_error(steps.high, dtype), range_magnitude(y));
        y = range_within(y, delta.low >= 0 ? start.low : -INFINITY, delta.high <= 0 ? start.high : INFINITY);
    }
    (dtype_is_float(dtype) ? range_out : range_out_kept)(rule, 0, y);
}

static const OpDef ops[] = {
    {"Constant", "Gives the tensor that its one attribute holds.",
     "versions 1 9 11 12 13 19 21 23 24 25; out output:T; attr sparse_value?:sparse_tensor@11, value:tensor@1-10,"
     "value?:tensor@11, value_float?:float@12, value_floats?:floats@12, value_int?:int@12, value_ints?:ints@12,"
     "value_string?:string@12, value_strings?:strings@12;"
     /* Before opset 9 only floats are listed, yet exporters wrote integers there and runtimes take them. */
     "T = basic, bfloat16@13, float8s@19, " NARROW_TYPES ";"
     "is exact;",
     CLASS_SHAPE, OP_MAKES_OUTPUTS, constant_shape, constant_kernel, sizeof(const Attr *)},
    {"ConstantOfShape", "Fills a tensor of the given shape with one value.",
     "versions 9 20 21 23 24 25; in input:T1; out output:T2; attr value?:tensor; T1 = int64;"
     "T2 = floats, integers, bool, float8s@20, bfloat16@20, " NARROW_TYPES ";"
     "is exact; role input:shape;",
     CLASS_SHAPE, 0, constant_of_shape_shape, constant_of_shape_kernel,
     .element = ELEMENT_RULE(constant_of_shape_element, constant_of_shape_needs), .range = range_filled},
    {"Shape", "Gives the sizes of its input's axes, from `start` up to `end`.",
     "versions 1 13 15 19 21 23 24 25; in data:T; out shape:T1; attr end?:int@15, start:int=0@15; T1 = int64;"
     "T = basic, bfloat16@13, float8s@19, " NARROW_TYPES ";"
     "is shape_only;",
     CLASS_SHAPE, 0, shape_shape, shape_kernel, sizeof(int), .range = range_sizes},
    {"Size", "Counts the elements of its input.",
     "versions 1 13 19 21 23 24 25; in data:T; out size:T1; T1 = int64;"
     "T = basic, bfloat16@13, float8s@19, " NARROW_TYPES ";"
     "is shape_only;",
     CLASS_SHAPE, 0, size_shape, size_kernel, .range = range_sizes},
    {"Range", "Counts from `start` up to, but not including, `limit` in steps of `delta`.",
     "versions 11 27; in start:T, limit:T, delta:T; out output:T; attr stash_type:int=1@27;"
     "T = double, float, int16, int32, int64, bfloat16@27, float16@27;"
     "is arithmetic; role start:position, limit:count, delta:count;",
     CLASS_SHAPE, OP_IN_DOUBLE | OP_IN_INT64, range_shape, range_kernel,
     .element = ELEMENT_RULE(range_element, range_needs), .range = range_counted},
    {"EyeLike", "Makes a matrix of its input's shape, with ones on diagonal `k` and zeros elsewhere.",
     "versions 9 22; in input:T1; out output:T2; attr dtype?:int, k:int=0;"
     "T1 = floats, integers, bool, bfloat16@22; T2 = floats, integers, bool, bfloat16@22;"
     "is shape_only, exact;",
     CLASS_SHAPE, 0, eye_shape, eye_kernel, .range = range_of_flags},
    {"OneHot",
     "Adds an axis of size `depth`, which holds the second of `values` at each index and the first elsewhere.",
     "versions 9 11 28; in indices:T1, depth:T2, values:T3; out output:T3; attr axis:int=-1;"
     "T1 = floats, integers; T2 = floats, integers; T3 = basic, bfloat16@28;"
     "is moves_elements; role indices:position, depth:count;",
     CLASS_LAYOUT, 0, one_hot_shape, one_hot_kernel, sizeof(int)},
};

OP_FAMILY(generate, "", ops);
