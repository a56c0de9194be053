/* The operators that cut a tensor down or put a border around it. */
#include "ops/layout/layout.h"

/* ---- Slice ---- */

typedef struct {
    Size first[MAX_RANK], step[MAX_RANK];
} Slice;

/* A position with the size added if it is negative. Exporters write 2^31 - 1 and beyond for "to the end". */
static Size from_front(Size position, Size size) {
    if (size_is_const(position) && !size_is_const(size) && position >= INT32_MAX) return size;
    if (size_is_const(position) && !size_is_const(size) && position <= -INT32_MAX) return -1;
    if (position == size || size_surely_at_most(0, position)) return position;
    if (size_is_const(position) && size_is_const(size)) return MAX(position + size, -1);
    return size_add(position, size_mul(size, size_min(size_max(size_sub(0, position), 0), 1)));
}

static Size slice_length(Size size, Size start, Size end, Size step, Size *first) {
    start = from_front(start, size);
    end = from_front(end, size);
    if (step < 0) {
        *first = size_min(size_max(start, 0), size_sub(size, 1));
        return size_ceil_div(size_max(size_sub(*first, size_max(end, -1)), 0), -MAX(step, -INT64_MAX));
    }
    *first = size_max(start, 0);
    if (*first == 0 && end == size) return size_ceil_div(size, step);
    return size_ceil_div(size_max(size_sub(size_min(end, size), *first), 0), step);
}

static bool expect_length(OpCall *call, const char *name, OpInts list, int64_t *count) {
    if (!list.present || list.count < 0) return true;
    if (*count >= 0 && list.count != *count)
        return op_fail(call, "%s is %s, but starts, ends, axes and steps must have one length, here %" PRId64, name,
                       layout_list_text(list).text, *count);
    *count = list.count;
    return true;
}

static Size item_or_unknown(OpInts list, int i) {
    return i < list.count ? list.items[i] : SIZE_UNKNOWN;
}

static bool slice_shape(OpCall *call) {
    static const char *const names[] = {"starts", "ends", "axes", "steps"};
    enum { STARTS, ENDS, AXES, STEPS };
    OpInts lists[COUNT_OF(names)];
    int64_t count = -1;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        lists[i] = op_ints(call, i + 1, names[i]);
        if (!op_expect_rank(call, i + 1, 1, 1) || !expect_length(call, names[i], lists[i], &count)) return false;
    }
    int rank = op_rank(call, 0);
    Axes axes;
    if (!layout_axes(call, lists[AXES], rank, count, &axes)) return false;
    if (axes.count < 0) return op_set_shape(call, 0, rank, NULL);
    Slice *slice = call->params;
    Type shape = *call->in[0].type;
    for (int axis = 0; axis < rank; axis++) slice->first[axis] = 0, slice->step[axis] = 1;
    for (int i = 0; i < axes.count; i++) {
        int axis = axes.of[i];
        Size step = slice->step[axis] = lists[STEPS].present ? item_or_unknown(lists[STEPS], i) : 1;
        if (step == 0)
            return op_fail_input(call, 4, "is %s, but no step can be 0", layout_list_text(lists[STEPS]).text);
        Size start = item_or_unknown(lists[STARTS], i), end = item_or_unknown(lists[ENDS], i);
        shape.dims[axis] =
            size_is_const(step) ? slice_length(shape.dims[axis], start, end, step, &slice->first[axis]) : SIZE_UNKNOWN;
    }
    return op_set_shape(call, 0, rank, shape.dims);
}

static bool slice_kernel(OpCall *call) {
    const Slice *slice = call->params;
    const Tensor *x = op_in(call, 0);
    Tensor *y = op_out(call, 0);
    Strides from = layout_strides(x);
    int64_t start = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        start += slice->first[axis] * from.of[axis];
        if (y->dims[axis] > 1) from.of[axis] *= slice->step[axis];
    }
    strided_copy(y->data, layout_strides(y), layout_at(x, start), from, y->rank, y->dims, dtype_size(y->dtype));
    return true;
}

/* ---- Pad and CenterCropPad ---- */

enum { PAD_CONSTANT, PAD_REFLECT, PAD_EDGE, PAD_WRAP };

typedef struct {
    int mode;
    Size before[MAX_RANK], after[MAX_RANK];
} Padding;

static bool pad_shape(OpCall *call) {
    Padding *padding = call->params;
    if (!op_choice(call, "mode", &padding->mode)) return false;
    if (op_has(call, 2) && size_surely_at_most(2, type_element_count(call->in[2].type)))
        return op_fail_input(call, 2, "is %s, but must be one value", type_text(call->in[2].type).text);
    OpInts pads = op_ints(call, 1, "pads");
    int rank = op_rank(call, 0);
    Axes axes;
    if (!layout_axes(call, op_ints(call, 3, NULL), rank, rank, &axes)) return false;
    if (axes.count < 0) return op_set_shape(call, 0, rank, NULL);
    if (pads.count >= 0 && pads.count != 2 * (int64_t)axes.count)
        return op_fail(call, "pads is %s, but must have %d numbers: those before each axis, then those after",
                       layout_list_text(pads).text, 2 * axes.count);
    Type shape = *call->in[0].type;
    for (int i = 0; i < axes.count; i++) {
        int axis = axes.of[i];
        padding->before[axis] = item_or_unknown(pads, i);
        padding->after[axis] = item_or_unknown(pads, axes.count + i);
        shape.dims[axis] = size_add(size_add(shape.dims[axis], padding->before[axis]), padding->after[axis]);
    }
    return op_set_shape(call, 0, rank, shape.dims);
}

/* Negative amounts crop first, and the border is made of what they leave. */
static int64_t kept_size(const OpCall *call, int axis) {
    const Padding *padding = call->params;
    int64_t size = op_in(call, 0)->dims[axis];
    return size + MAX(MIN(padding->before[axis], 0), -size) + MAX(MIN(padding->after[axis], 0), -size);
}

static int64_t pad_source(const OpCall *call, int axis, int64_t position) {
    const Padding *padding = call->params;
    int64_t size = kept_size(call, axis), cropped = -MAX(MIN(padding->before[axis], 0), -INT64_MAX);
    int64_t at = position - MAX(padding->before[axis], 0);
    if (at >= 0 && at < size) return cropped + at;
    switch (padding->mode) {
    case PAD_EDGE: return cropped + (at < 0 ? 0 : size - 1);
    case PAD_WRAP: return cropped + size_mod(at, size);
    case PAD_REFLECT: return cropped + (size == 1 ? 0 : size - 1 - llabs(size_mod(at, 2 * size - 2) - (size - 1)));
    default: return -1;
    }
}

static bool pad_kernel(OpCall *call) {
    const Padding *padding = call->params;
    const Tensor *x = op_in(call, 0), *fill = op_in(call, 2);
    for (int axis = 0; padding->mode != PAD_CONSTANT && axis < x->rank; axis++)
        if (kept_size(call, axis) <= 0) return op_fail(call, "axis %d has no elements to make a border of", axis);
    if (op_attr(call, "value")) {
        fill = op_keep(call, tensor_of_reals(x->dtype, 0, &(double){op_float(call, "value", 0)}, 1, call->error));
        if (!fill) return false;
    }
    return layout_remap(call, pad_source, fill && fill->count ? fill : NULL);
}

static bool center_crop_pad_shape(OpCall *call) {
    Padding *padding = call->params;
    OpInts sizes;
    Axes axes;
    int rank = op_rank(call, 0);
    if (!layout_sizes(call, 1, &sizes) || !layout_axes(call, op_ints(call, SIZE_MAX, "axes"), rank, rank, &axes))
        return false;
    if (axes.count < 0) return true;
    if (!op_expect_dim(call, 1, 0, axes.count)) return false;
    Type shape = *call->in[0].type;
    for (int i = 0; i < axes.count; i++) {
        int axis = axes.of[i];
        Size growth = size_sub(item_or_unknown(sizes, i), shape.dims[axis]);
        padding->before[axis] = size_trunc_div(growth, 2);
        padding->after[axis] = size_sub(growth, padding->before[axis]);
        shape.dims[axis] = item_or_unknown(sizes, i);
    }
    return op_set_shape(call, 0, rank, shape.dims);
}

static bool center_crop_pad_kernel(OpCall *call) {
    return layout_remap(call, pad_source, NULL);
}

/* ---- Trilu ---- */

static bool trilu_shape(OpCall *call) {
    return op_expect_rank(call, 0, 2, MAX_RANK) && op_expect_rank(call, 1, 0, 1) && op_expect_dim(call, 1, 0, 1) &&
           op_shape_like_input(call);
}

static bool trilu_kernel(OpCall *call) {
    Tensor *y = op_out(call, 0);
    int64_t rows = y->dims[y->rank - 2], columns = y->dims[y->rank - 1];
    int64_t k = op_in(call, 1) ? tensor_int(op_in(call, 1), 0) : 0;
    bool upper = op_int(call, "upper", 1);
    k = MAX(MIN(k, columns), -rows);
    memcpy(y->data, op_in(call, 0)->data, tensor_bytes(y));
    for (int64_t row = 0; row * columns < (int64_t)y->count; row++) {
        int64_t edge = MAX(MIN(row % rows + k + !upper, columns), 0);
        layout_fill(y, row * columns + (upper ? 0 : edge), upper ? edge : columns - edge, NULL);
    }
    return true;
}

/* ---- For proofs ---- */

static Term slice_element(const Element *element) {
    const Slice *slice = element->call->params;
    Position at = element_position(element);
    for (int axis = 0; axis < op_rank(element->call, 0); axis++)
        at.on[axis] = index_map(element->terms, at.on[axis], slice->step[axis], slice->first[axis]);
    return element->input(element, 0, at.on);
}

static bool slice_needs(OpCall *call, Needs *needs) {
    const Slice *slice = call->params;
    (void)needs;
    for (int axis = 0; axis < op_rank(call, 0); axis++)
        if (!slice->step[axis] || !size_is_const(slice->step[axis]) || slice->first[axis] == SIZE_UNKNOWN) return false;
    return true;
}

static Term pad_element(const Element *element) {
    const OpCall *call = element->call;
    const Padding *padding = call->params;
    Position at = element_position(element);
    bool padded[MAX_RANK];
    for (int axis = 0; axis < op_rank(call, 0); axis++) {
        padded[axis] = padding->before[axis] != 0 || padding->after[axis] != 0;
        at.on[axis] = index_map(element->terms, at.on[axis], 1, size_sub(0, padding->before[axis]));
    }
    bool given = op_has(call, 2) && type_element_count(call->in[2].type) == 1;
    Term fill = given ? element_scalar(element, 2)
                      : term_of_real(element->terms, element_dtype(element, 0), op_float(call, "value", 0));
    return element_or_fill(element, at.on, padded, fill);
}

static bool pad_needs(OpCall *call, Needs *needs) {
    const Padding *padding = call->params;
    OpInts axes = op_ints(call, 3, NULL);
    if (axes.present && !axes.all_const) return false;
    if (op_has(call, 2) && !type_is_concrete(call->in[2].type)) return false;
    for (int axis = 0; axis < op_rank(call, 0); axis++) {
        if (padding->before[axis] == SIZE_UNKNOWN || padding->after[axis] == SIZE_UNKNOWN) return false;
        if (padding->mode != PAD_CONSTANT && (padding->before[axis] || padding->after[axis])) return false;
        if (padding->mode != PAD_CONSTANT) need(needs, NEED_NONZERO, op_dim(call, 0, axis), 0);
        need(needs, NEED_AT_MOST, 0, call->out[0].type.dims[axis]);
    }
    return true;
}

static Term trilu_element(const Element *element) {
    Terms *terms = element->terms;
    OpCall *call = element->call;
    int rank = op_rank(call, 0);
    Size k = op_has(call, 1) ? op_ints(call, 1, NULL).items[0] : 0;
    Term diagonal = index_plus(terms, element->at[rank - 1], element->at[rank - 2], -1);
    Term zero = term_of_real(terms, element_dtype(element, 0), 0), kept = element->input(element, 0, element->at);
    if (op_int(call, "upper", 1)) return term_select(terms, index_below(terms, diagonal, k), zero, kept);
    return term_select(terms, index_below(terms, diagonal, size_add(k, 1)), kept, zero);
}

static bool trilu_needs(OpCall *call, Needs *needs) {
    OpInts k = op_ints(call, 1, NULL);
    (void)needs;
    return !k.present || (k.count == 1 && k.items[0] != SIZE_UNKNOWN);
}

static const OpDef ops[] = {
    {"Slice", "Takes every step-th element from a start up to an end, along some axes.",
     "versions 1 10 11 13; in data:T, starts:Tind@10, ends:Tind@10, axes?:Tind@10, steps?:Tind@10; out output:T;"
     "attr axes?:ints@1-9, ends:ints@1-9, starts:ints@1-9; T = basic, bfloat16@13; Tind = int32, int64;"
     "is moves_elements; role starts:position, ends:position, axes:axes, steps:count;",
     CLASS_LAYOUT, OP_READS_UNALIGNED, slice_shape, slice_kernel, sizeof(Slice),
     .element = ELEMENT_RULE(slice_element, slice_needs)},
    {"Pad", "Adds a border of a constant or of the tensor's own elements; negative amounts crop.",
     "versions 2 11 13 18 19 21 23 24 25; in data:T, pads:int64@11, constant_value?:T@11, axes?:Tind@18; out output:T;"
     "attr mode:string(constant reflect edge wrap@19)=\"constant\", pads:ints@2-10, value:float=0@2-10; "
     "Tind = int32, int64;"
     "T = floats, integers@11, basic@13, bfloat16@13, float8s@21, " NARROW_TYPES ";"
     "is moves_elements, fills; role pads:count, axes:axes;",
     CLASS_LAYOUT, OP_READS_UNALIGNED, pad_shape, pad_kernel, sizeof(Padding),
     .element = ELEMENT_RULE(pad_element, pad_needs)},
    {"CenterCropPad", "Crops, or pads with zeros, about the centre to reach the given sizes.",
     "versions 18; in input_data:T, shape:Tind; out output_data:T; attr axes?:ints; T = basic, bfloat16;"
     "Tind = int32, int64;"
     "is moves_elements, fills; role shape:shape;",
     CLASS_LAYOUT, OP_READS_UNALIGNED, center_crop_pad_shape, center_crop_pad_kernel, sizeof(Padding)},
    {"Trilu", "Keeps the upper or the lower triangle of each matrix, from diagonal `k`, and zeroes the rest.",
     "versions 14; in input:T, k?:int64; out output:T; attr upper:int=1; T = basic, bfloat16;"
     "is moves_elements, fills; role k:position;",
     CLASS_LAYOUT, OP_READS_UNALIGNED, trilu_shape, trilu_kernel, .element = ELEMENT_RULE(trilu_element, trilu_needs)},
};

OP_FAMILY(slice, "", ops);
