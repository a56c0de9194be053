/* The operators that reorder or repeat all the elements of one tensor. */
#include "ops/layout/layout.h"
#include "ops/range_rule.h"
#include "ops/tuned/tuned.h"

/* Fills `y` with `x`, seen as having the shape `dims`, with its axes in the order `perm`. */
static bool copy_permuted(Tensor *y, const Tensor *x, int rank, const int64_t *dims, const int *perm) {
    Strides natural, from = {0}, to;
    int64_t permuted[MAX_RANK] = {0};
    dims_strides(rank, dims, natural.of);
    for (int axis = 0; axis < rank; axis++) {
        permuted[axis] = dims[perm[axis]];
        from.of[axis] = natural.of[perm[axis]];
    }
    dims_strides(rank, permuted, to.of);
    strided_copy(y->data, to, x->data, from, rank, permuted, dtype_size(y->dtype));
    return true;
}

static bool transpose_shape(OpCall *call) {
    OpInts perm = op_ints(call, SIZE_MAX, "perm");
    Axes *axes = call->params;
    if (perm.count > MAX_RANK) return op_set_shape(call, 0, perm.count, NULL);
    int rank = perm.present ? (int)perm.count : op_rank(call, 0);
    if (op_rank(call, 0) != RANK_UNKNOWN && op_rank(call, 0) != rank)
        return op_fail(call, "perm is %s, but must list each axis of the input, which is %s",
                       layout_list_text(perm).text, type_text(call->in[0].type).text);
    if (!layout_axes(call, perm, rank, rank, axes)) return fail_at(call->error, "perm");
    Size dims[MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        if (perm.present && perm.items[axis] < 0)
            return op_fail(call, "perm is %s, but cannot count axes from the end", layout_list_text(perm).text);
        if (!perm.present) axes->of[axis] = rank - 1 - axis;
        dims[axis] = op_dim(call, 0, axes->of[axis]);
    }
    return op_set_shape(call, 0, rank, dims);
}

static bool transpose_kernel(OpCall *call) {
    const Tensor *x = op_in(call, 0);
    return copy_permuted(op_out(call, 0), x, x->rank, x->dims, ((const Axes *)call->params)->of);
}

/* ---- Expand and Tile ---- */

static bool expand_shape(OpCall *call) {
    OpInts shape;
    if (!layout_sizes(call, 1, &shape)) return false;
    if (shape.count < 0) return true;
    if (!op_set_shape(call, 0, shape.count, shape.items)) return false;
    return op_broadcast(call, &call->out[0].type, call->in[0].type);
}

static bool expand_kernel(OpCall *call) {
    const Tensor *x = op_in(call, 0);
    Tensor *y = op_out(call, 0);
    Strides from = strides_broadcast(x->rank, x->dims, y->rank);
    strided_copy(y->data, layout_strides(y), x->data, from, y->rank, y->dims, dtype_size(y->dtype));
    return true;
}

static bool tile_shape(OpCall *call) {
    OpInts repeats;
    if (!layout_sizes(call, 1, &repeats)) return false;
    int64_t rank = op_rank(call, 0) == RANK_UNKNOWN ? repeats.count : op_rank(call, 0);
    if (repeats.count < 0) return op_set_shape(call, 0, rank, NULL);
    if (!op_expect_dim(call, 1, 0, rank)) return false;
    Size dims[MAX_RANK];
    for (int axis = 0; axis < MIN(rank, repeats.count); axis++) {
        if (size_surely_at_most(repeats.items[axis], -1))
            return op_fail_input(call, 1, "is %s, but none can be negative", layout_list_text(repeats).text);
        dims[axis] = size_mul(op_dim(call, 0, axis), repeats.items[axis]);
    }
    return op_set_shape(call, 0, rank, dims);
}

static int64_t tile_source(const OpCall *call, int axis, int64_t position) {
    return position % op_in(call, 0)->dims[axis];
}

static bool tile_kernel(OpCall *call) {
    return layout_remap(call, tile_source, NULL);
}

/* ---- DepthToSpace and SpaceToDepth ---- */

static bool read_block(OpCall *call, int64_t *block) {
    *block = op_int(call, "blocksize", 0);
    if (*block < 1 || *block > INT32_MAX)
        return op_fail(call, "the attribute blocksize is %" PRId64 ", but must be from 1 to %d", *block, INT32_MAX);
    return op_expect_rank(call, 0, 4, 4);
}

static bool divide_axis(OpCall *call, int axis, int64_t divisor, Size *quotient) {
    Size size = op_dim(call, 0, axis);
    *quotient = size_floor_div(size, divisor);
    return !size_surely_differ(size_mod(size, divisor), 0) ||
           op_fail_input(call, 0, "is %s, but its size on axis %d must be a multiple of %" PRId64,
                         type_text(call->in[0].type).text, axis, divisor);
}

static bool depth_to_space_shape(OpCall *call) {
    int64_t block;
    if (!read_block(call, &block) || !op_choice(call, "mode", call->params)) return false;
    Size dims[] = {op_dim(call, 0, 0), 0, size_mul(op_dim(call, 0, 2), block), size_mul(op_dim(call, 0, 3), block)};
    return divide_axis(call, 1, block * block, &dims[1]) && op_set_shape(call, 0, 4, dims);
}

static bool depth_to_space_kernel(OpCall *call) {
    const Tensor *x = op_in(call, 0);
    Tensor *y = op_out(call, 0);
    int64_t block = op_int(call, "blocksize", 0), n = x->dims[0], c = y->dims[1], h = x->dims[2], w = x->dims[3];
    if (*(int *)call->params)
        return copy_permuted(y, x, 6, (int64_t[]){n, c, block, block, h, w}, (int[]){0, 1, 4, 2, 5, 3});
    return copy_permuted(y, x, 6, (int64_t[]){n, block, block, c, h, w}, (int[]){0, 3, 4, 1, 5, 2});
}

static bool space_to_depth_shape(OpCall *call) {
    int64_t block;
    if (!read_block(call, &block) || !op_choice(call, "mode", call->params)) return false;
    Size dims[4] = {op_dim(call, 0, 0), size_mul(op_dim(call, 0, 1), block * block)};
    return divide_axis(call, 2, block, &dims[2]) && divide_axis(call, 3, block, &dims[3]) &&
           op_set_shape(call, 0, 4, dims);
}

static bool space_to_depth_kernel(OpCall *call) {
    const Tensor *x = op_in(call, 0);
    Tensor *y = op_out(call, 0);
    int64_t block = op_int(call, "blocksize", 0),
            dims[] = {x->dims[0], x->dims[1], y->dims[2], block, y->dims[3], block};
    if (*(int *)call->params) return copy_permuted(y, x, 6, dims, (int[]){0, 1, 3, 5, 2, 4});
    return copy_permuted(y, x, 6, dims, (int[]){0, 3, 5, 1, 2, 4});
}

/* ---- ReverseSequence ---- */

static bool reverse_sequence_shape(OpCall *call) {
    int64_t batch = op_int(call, "batch_axis", 1), time = op_int(call, "time_axis", 0);
    if (!(batch == 0 && time == 1) && !(batch == 1 && time == 0))
        return op_fail(call, "batch_axis is %" PRId64 " and time_axis %" PRId64 ", but one must be 0 and the other 1",
                       batch, time);
    return op_expect_rank(call, 0, 2, MAX_RANK) && op_expect_rank(call, 1, 1, 1) &&
           op_expect_dim(call, 1, 0, op_dim(call, 0, (int)batch)) && op_shape_like_input(call);
}

static bool reverse_sequence_kernel(OpCall *call) {
    const Tensor *x = op_in(call, 0);
    int time = (int)op_int(call, "time_axis", 0), batch = 1 - time;
    Strides strides = layout_strides(x);
    for (int64_t b = 0; b < x->dims[batch]; b++) {
        int64_t length = tensor_int(op_in(call, 1), (size_t)b), start = b * strides.of[batch];
        if (length < 0 || length > x->dims[time])
            return op_fail_input(call, 1, "holds %" PRId64 ", but a length must be from 0 to %" PRId64, length,
                                 x->dims[time]);
        for (int64_t t = 0; t < x->dims[time]; t++)
            layout_copy(layout_at(op_out(call, 0), start + t * strides.of[time]),
                        layout_at(x, start + (t < length ? length - 1 - t : t) * strides.of[time]),
                        (size_t)strides.of[1] * dtype_size(x->dtype));
    }
    return true;
}

/* ---- For proofs ---- */

static Term transpose_element(const Element *element) {
    const Axes *axes = element->call->params;
    Position at;
    for (int axis = 0; axis < op_rank(element->call, 0); axis++) at.on[axes->of[axis]] = element->at[axis];
    return element->input(element, 0, at.on);
}

static Term expand_element(const Element *element) {
    return element_operand(element, 0);
}

static bool expand_needs(OpCall *call, Needs *needs) {
    OpInts sizes = op_ints(call, 1, NULL);
    Type shape = *call->in[0].type;
    if (sizes.count < 0) return false;
    for (int i = 0; i < sizes.count; i++) need(needs, NEED_AT_MOST, 0, sizes.items[i]);
    need_broadcast(needs, &shape, (int)sizes.count, sizes.items);
    return true;
}

static Term tile_element(const Element *element) {
    OpInts repeats = op_ints(element->call, 1, NULL);
    Position at = element_position(element);
    Term copy = 0;
    for (int axis = 0; axis < repeats.count; axis++)
        if (repeats.items[axis] != 1)
            index_divide(element->terms, at.on[axis], op_dim(element->call, 0, axis), &copy, &at.on[axis]);
    return element->input(element, 0, at.on);
}

static bool tile_needs(OpCall *call, Needs *needs) {
    OpInts repeats = op_ints(call, 1, NULL);
    for (int i = 0; i < repeats.count; i++) need(needs, NEED_AT_MOST, 0, repeats.items[i]);
    return repeats.count >= 0;
}

/* ---- Ranges ---- */

/* A value that is broadcast is still tied to its source, as if the next operator had broadcast it. */
static void range_expanded(RangeCall *rule) {
    range_of_data(rule);
    rule->out[0].tie = range_fact_in(rule, 0).tie;
}

static const OpDef ops[] = {
    {"Transpose", "Puts the axes in the order `perm`, by default the reverse one.",
     "versions 1 13 21 23 24 25; in data:T; out transposed:T; attr perm?:ints;"
     "T = basic, bfloat16@13, float8s@21, " NARROW_TYPES ";"
     "is moves_elements;",
     CLASS_LAYOUT, OP_READS_UNALIGNED, transpose_shape, transpose_kernel, sizeof(Axes),
     .element = ELEMENT_RULE(transpose_element), .tuned = &tuned_transpose},
    {"Expand", "Broadcasts its input against a shape.",
     "versions 8 13; in input:T, shape:int64; out output:T; T = basic, bfloat16@13;"
     "is moves_elements; role shape:shape;",
     CLASS_LAYOUT, OP_READS_UNALIGNED, expand_shape, expand_kernel,
     .element = ELEMENT_RULE(expand_element, expand_needs), .range = range_expanded},
    {"Tile", "Repeats its input a number of times along each axis.",
     "versions 6 13; in input:T, repeats:T1; out output:T; T = basic, bfloat16@13; T1 = int64;"
     "is moves_elements; role repeats:count;",
     CLASS_LAYOUT, OP_READS_UNALIGNED, tile_shape, tile_kernel, .element = ELEMENT_RULE(tile_element, tile_needs)},
    {"DepthToSpace", "Spreads groups of channels over square blocks of pixels.",
     "versions 1 11 13 28; in input:T; out output:T; attr blocksize:int, mode:string(DCR CRD)=\"DCR\"@11;"
     "T = basic, bfloat16@13;"
     "is moves_elements;",
     CLASS_LAYOUT, OP_READS_UNALIGNED, depth_to_space_shape, depth_to_space_kernel, sizeof(int)},
    {"SpaceToDepth", "Stacks square blocks of pixels as channels.",
     "versions 1 13 28; in input:T; out output:T; attr blocksize:int, mode:string(DCR CRD)=\"DCR\"@28; T = basic, "
     "bfloat16@13;"
     "is moves_elements;",
     CLASS_LAYOUT, OP_READS_UNALIGNED, space_to_depth_shape, space_to_depth_kernel, sizeof(int)},
    {"ReverseSequence", "Reverses the first steps of each sequence in a batch.",
     "versions 10 28; in input:T, sequence_lens:int64; out Y:T; attr batch_axis:int=1, time_axis:int=0;"
     "T = basic, bfloat16@28;"
     "is moves_elements; role sequence_lens:count;",
     CLASS_LAYOUT, OP_READS_UNALIGNED, reverse_sequence_shape, reverse_sequence_kernel},
};

OP_FAMILY(permute, "", ops);
