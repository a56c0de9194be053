/* The operators that give the same elements another shape, without copying them. */
#include "ir/origin.h"
#include "ops/layout/layout.h"

static bool view_kernel(OpCall *call) {
    const Type *type = &call->out[0].type;
    if (!type_is_concrete(type)) return op_fail(call, "the sizes of its output are too large");
    call->out[0].datum = datum_of_tensor(tensor_reshaped(op_in(call, 0), type->rank, type->dims, call->error));
    return op_out(call, 0) != NULL;
}

static Size product(const Size *dims, int from, int to) {
    Size result = 1;
    for (int axis = from; axis < to; axis++) result = size_mul(result, dims[axis]);
    return result;
}

/* ---- Reshape ---- */

typedef struct {
    const Type *input;
    OpInts target;
    bool allow_zero;
    int open; /* the axis of the -1, or -1 */
    Size dims[MAX_RANK];
} Reshape;

/* The elements of the input, and of the output without one axis, after the symbolic sizes that both have cancel. */
typedef struct {
    Size input, output;
} Counts;

static Counts uncancelled_counts(const Reshape *reshape, int without) {
    Type input = *reshape->input;
    Size output = 1;
    for (int axis = 0; axis < reshape->target.count; axis++) {
        Size size = reshape->dims[axis];
        if (axis == without) continue;
        int same = size_is_const(size) || size == SIZE_UNKNOWN ? input.rank : 0;
        while (same < input.rank && input.dims[same] != size) same++;
        if (same < input.rank)
            input.dims[same] = 1;
        else
            output = size_mul(output, size);
    }
    return (Counts){type_element_count(&input), output};
}

typedef struct {
    Size count;
    bool all;
} LeafTest;

static Size test_leaf_occurs(void *context, Size leaf) {
    LeafTest *test = context;
    test->all &= size_replace(test->count, leaf, 0) != test->count;
    return leaf;
}

typedef struct {
    const Model *model;
    Size size, copied;
    bool differ;
} ZeroTest;

static Size test_leaf_at_zero(void *context, Size leaf) {
    ZeroTest *test = context;
    if (!leaf_depends_on_data(test->model, leaf) && !leaf_is_often_empty(test->model, leaf)) return leaf;
    test->differ |= size_exact_div(test->size, leaf) != SIZE_UNKNOWN && size_replace(test->copied, leaf, 0) != 0;
    return leaf;
}

/* With no detections or an empty cache, the size is a 0 that copies another, and the -1 makes up for that. */
static bool copies_when_empty(const OpCall *call, const Reshape *reshape, int axis) {
    ZeroTest test = {call->model, reshape->target.items[axis], op_dim(call, 0, axis)};
    if (reshape->open >= 0 && call->model) size_map_leaves(test.size, test_leaf_at_zero, &test);
    return test.differ;
}

/* A computed 0 would copy a size of the input, and a computed -1 would be inferred. A size that divides the input's
 * count can be neither unless the tensor is empty. Sizes that the input's own determine, with no -1 to absorb a copy,
 * would give the wrong count. */
static bool means_itself(const OpCall *call, const Reshape *reshape, int axis) {
    const Type *input = reshape->input;
    Size size = reshape->target.items[axis], count = type_element_count(input);
    bool cannot_copy = reshape->allow_zero || (input->rank != RANK_UNKNOWN && axis >= input->rank);
    if (size_surely_at_most(cannot_copy ? 0 : 1, size)) return true;
    if (!cannot_copy && copies_when_empty(call, reshape, axis)) return false;
    if (size_exact_div(count, size) != SIZE_UNKNOWN) return true;
    if (count != SIZE_UNKNOWN && size_symbol_name(size) && size_replace(count, size, 0) == 0) return true;
    for (int i = 0; i < input->rank; i++)
        if (size_surely_equal(input->dims[i], size)) return true;
    LeafTest test = {count, reshape->open < 0 && size_surely_at_most(0, size)};
    size_map_leaves(size, test_leaf_occurs, &test);
    return test.all;
}

static bool read_numbers(OpCall *call, Reshape *reshape) {
    for (int axis = 0; axis < reshape->target.count; axis++) {
        Size size = reshape->dims[axis] = reshape->target.items[axis];
        const char *problem = NULL;
        if (size == -1) {
            problem = reshape->open < 0 ? NULL : "only one size can be -1";
            reshape->open = axis;
        } else if (size == 0 && !reshape->allow_zero) {
            reshape->dims[axis] = op_dim(call, 0, axis);
            if (reshape->input->rank != RANK_UNKNOWN && axis >= reshape->input->rank)
                problem = "a 0 copies the input's size on its axis, and the input has too few axes";
        } else if (size_is_const(size) && size < 0) {
            problem = "no size can be below -1";
        }
        if (problem) return op_fail_input(call, 1, "is %s, but %s", layout_list_text(reshape->target).text, problem);
    }
    return true;
}

/* For a size that is not negative. */
static Size itself_or_copy(const OpCall *call, int axis, Size size) {
    return size_add(size, size_mul(op_dim(call, 0, axis), size_sub(1, size_min(size, 1))));
}

static void settle_computed_sizes(OpCall *call, Reshape *reshape) {
    int doubtful[MAX_RANK], count = 0;
    for (int axis = 0; axis < reshape->target.count; axis++)
        if (!size_is_const(reshape->target.items[axis]) && !means_itself(call, reshape, axis)) doubtful[count++] = axis;
    for (int i = 0; i < count; i++) {
        int axis = doubtful[i];
        Size size = reshape->dims[axis], others = SIZE_UNKNOWN;
        if (count == 1 && reshape->open < 0)
            others =
                size_mul(product(reshape->dims, 0, axis), product(reshape->dims, axis + 1, (int)reshape->target.count));
        if (size_surely_at_most(1, others))
            reshape->dims[axis] = size_floor_div(type_element_count(reshape->input), others);
        else if (size_surely_at_most(0, size))
            reshape->dims[axis] = itself_or_copy(call, axis, size);
        else
            reshape->dims[axis] = SIZE_UNKNOWN;
    }
}

static bool reshape_shape(OpCall *call) {
    Reshape reshape = {call->in[0].type, .allow_zero = op_int(call, "allowzero", 0), .open = -1};
    if (!layout_sizes(call, 1, &reshape.target)) return false;
    if (reshape.target.count < 0) return true;
    if (!read_numbers(call, &reshape)) return false;
    settle_computed_sizes(call, &reshape);

    Counts counts = uncancelled_counts(&reshape, reshape.open);
    bool numbers = size_is_const(counts.input) && size_is_const(counts.output);
    if (reshape.open >= 0 && counts.output == 0)
        return op_fail(call, "%s cannot be reshaped to %s: beside a size of 0, the -1 could be anything",
                       type_text(reshape.input).text, layout_list_text(reshape.target).text);
    if (numbers && (reshape.open < 0 ? counts.input != counts.output : counts.input % counts.output != 0))
        return op_fail(call, "%s has %s elements, so it cannot be reshaped to %s", type_text(reshape.input).text,
                       size_text(type_element_count(reshape.input)).text, layout_list_text(reshape.target).text);
    if (reshape.open >= 0) reshape.dims[reshape.open] = size_floor_div(counts.input, counts.output);
    if (!numbers)
        op_demand(call, counts.input, size_mul(counts.output, reshape.open < 0 ? 1 : reshape.dims[reshape.open]));
    return op_set_shape(call, 0, reshape.target.count, reshape.dims);
}

/* ---- The others ---- */

static bool flatten_shape(OpCall *call) {
    int rank = op_rank(call, 0);
    int64_t axis = op_int(call, "axis", 1);
    if (rank == RANK_UNKNOWN) return op_set_shape(call, 0, 2, (Size[]){axis ? SIZE_UNKNOWN : 1, SIZE_UNKNOWN});
    if (axis < -rank || axis > rank)
        return op_fail(call, "axis %" PRId64 " is out of range for rank %d, which allows %d to %d", axis, rank, -rank,
                       rank);
    int cut = (int)(axis < 0 ? axis + rank : axis);
    const Size *dims = call->in[0].type->dims;
    return op_set_shape(call, 0, 2, (Size[]){product(dims, 0, cut), product(dims, cut, rank)});
}

static bool squeeze_shape(OpCall *call) {
    OpInts list = op_ints(call, 1, "axes");
    int rank = op_rank(call, 0), kept = 0;
    Axes axes;
    if (!layout_axes(call, list, rank, 0, &axes)) return false;
    if (rank == RANK_UNKNOWN || list.count < 0) return true;
    if (axes.count < 0) return op_set_shape(call, 0, rank - list.count, NULL);
    Size dims[MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        Size size = op_dim(call, 0, axis);
        if (axes.has[axis] && !op_expect_dim(call, 0, axis, 1)) return false;
        if (!axes.count && size != 1 && !size_surely_differ(size, 1)) return true; /* it goes only where it is 1 */
        if (axes.count ? !axes.has[axis] : size != 1) dims[kept++] = size;
    }
    return op_set_shape(call, 0, kept, dims);
}

static bool unsqueeze_shape(OpCall *call) {
    OpInts list = op_ints(call, 1, "axes");
    if (op_rank(call, 0) == RANK_UNKNOWN || list.count < 0) return true;
    int64_t rank = op_rank(call, 0) + list.count;
    Axes axes;
    if (!op_set_shape(call, 0, rank, NULL) || !layout_axes(call, list, (int)rank, 0, &axes)) return false;
    for (int axis = 0, next = 0; axes.count >= 0 && axis < rank; axis++)
        call->out[0].type.dims[axis] = axes.has[axis] ? 1 : op_dim(call, 0, next++);
    return true;
}

static bool identity_shape(OpCall *call) {
    call->out[0].type = *call->in[0].type;
    return true;
}

static bool identity_kernel(OpCall *call) {
    call->out[0].datum = datum_retain(call->in[0].datum);
    return true;
}

/* ---- For proofs ---- */

static bool view_needs(OpCall *call, Needs *needs) {
    need(needs, NEED_EQUAL, type_element_count(call->in[0].type), type_element_count(&call->out[0].type));
    return true;
}

/* The shape rule may have worked the axis out from the number of elements, on trust that the target agrees. */
static void need_target_met(const OpCall *call, int axis, Size size, Needs *needs) {
    Size length = call->out[0].type.dims[axis];
    if (size_surely_at_most(0, size) && length == itself_or_copy(call, axis, size)) return;
    vec_push(needs, (Need){NEED_EQUAL, length, size, .if_positive = size});
    vec_push(needs, (Need){NEED_AT_MOST, 1, size, .if_positive = size});
}

/* The shape rule takes a computed size to mean itself, though a 0 would copy the input's and a -1 be worked out. */
static bool reshape_needs(OpCall *call, Needs *needs) {
    OpInts target = op_ints(call, 1, NULL);
    const Size *dims = call->out[0].type.dims;
    for (int axis = 0; axis < target.count; axis++) {
        Size size = target.items[axis];
        for (int other = 0; size == -1 && other < target.count; other++)
            if (other != axis) need(needs, NEED_NONZERO, dims[other], 0);
        if (size_is_const(size)) continue;
        if (dims[axis] != size) {
            need_target_met(call, axis, size, needs);
            continue;
        }
        need(needs, NEED_AT_MOST, 0, size);
        bool copies_zero = size_exact_div(op_dim(call, 0, axis), size) != SIZE_UNKNOWN;
        if (!op_int(call, "allowzero", 0) && !copies_zero) need(needs, NEED_NONZERO, size, 0);
    }
    return target.count >= 0 && view_needs(call, needs);
}

static bool squeeze_needs(OpCall *call, Needs *needs) {
    Axes axes;
    if (!layout_axes(call, op_ints(call, 1, "axes"), op_rank(call, 0), 0, &axes) || axes.count < 0) return false;
    for (int i = 0; i < axes.count; i++) need(needs, NEED_EQUAL, op_dim(call, 0, axes.of[i]), 1);
    return true;
}

static const OpDef ops[] = {
    {"Reshape", "Gives the elements another shape, in which 0 copies the input's size and -1 takes what is left.",
     "versions 5 13 14 19 21 23 24 25; in data:T, shape:int64; out reshaped:T; attr allowzero:int=0@14;"
     "T = basic, bfloat16@13, float8s@19, " NARROW_TYPES ";"
     "is view; role shape:shape;",
     CLASS_LAYOUT, OP_MAKES_OUTPUTS, reshape_shape, view_kernel, .element = ELEMENT_RULE(.needs = reshape_needs)},
    {"Flatten", "Makes a matrix, whose rows are the axes before `axis`.",
     "versions 1 9 11 13 21 23 24 25; in input:T; out output:T; attr axis:int=1;"
     "T = floats, basic@9, bfloat16@13, float8s@21, " NARROW_TYPES ";"
     "is view;",
     CLASS_LAYOUT, OP_MAKES_OUTPUTS, flatten_shape, view_kernel, .element = ELEMENT_RULE(.needs = view_needs)},
    {"Squeeze", "Removes the given axes of size 1, or all of them.",
     "versions 1 11 13 21 23 24 25; in data:T, axes?:int64@13; out squeezed:T; attr axes?:ints@1-12;"
     "T = basic, bfloat16@13, float8s@21, " NARROW_TYPES ";"
     "is view; role axes:axes;",
     CLASS_LAYOUT, OP_MAKES_OUTPUTS, squeeze_shape, view_kernel, .element = ELEMENT_RULE(.needs = squeeze_needs)},
    {"Unsqueeze", "Inserts axes of size 1, at positions counted in the output.",
     "versions 1 11 13 21 23 24 25; in data:T, axes:int64@13; out expanded:T; attr axes:ints@1-12;"
     "T = basic, bfloat16@13, float8s@21, " NARROW_TYPES ";"
     "is view; role axes:axes;",
     CLASS_LAYOUT, OP_MAKES_OUTPUTS, unsqueeze_shape, view_kernel, .element = ELEMENT_RULE(.needs = view_needs)},
    {"Identity", "Passes its input on.",
     "versions 1 13 14 16 19 21 23 24 25; in input:T@1-13, input:V@14; out output:T@1-13, output:V@14;"
     "T = basic, bfloat16@13;"
     "V = basic, bfloat16, seq(basic), optional(basic)@16, optional(seq(basic))@16, float8s@19, " NARROW_TYPES ";"
     "is view, identity;",
     CLASS_LAYOUT, OP_MAKES_OUTPUTS, identity_shape, identity_kernel},
};

OP_FAMILY(reshape, "", ops);
