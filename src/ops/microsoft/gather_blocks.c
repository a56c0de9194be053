/* GatherBlockQuantized: a Gather from a table that is quantized by blocks, such as a language model's embedding. */
#include "ops/range_rule.h"
#include "ops/wide.h"

enum { TABLE, INDICES, SCALES, ZERO_POINTS };

typedef struct {
    int gather_axis, block_axis;
    int64_t bits, block; /* `bits` is 0 unless levels are packed into the bytes of the last axis */
    Type table;          /* with the shape of its levels */
} Blocks;

static Size levels_in_a_byte(const Blocks *blocks) {
    return blocks->bits ? 8 / blocks->bits : 1;
}

static bool take_packing(OpCall *call, Blocks *blocks) {
    int last = blocks->table.rank - 1;
    if (op_dtype(call, TABLE) != DT_UINT8) return true;
    blocks->bits = op_int(call, "bits", 4);
    if (blocks->bits != 2 && blocks->bits != 4 && blocks->bits != 8) return op_fail(call, "bits must be 2, 4 or 8");
    if (blocks->gather_axis != 0 || blocks->block_axis != last || (last == 0 && blocks->bits < 8))
        return op_fail(call, "a table of uint8 must be gathered along its first axis, and quantized along its last");
    blocks->table.dims[last] = size_mul(blocks->table.dims[last], levels_in_a_byte(blocks));
    return true;
}

/* A table of floats may have one block on its axis, and share its scales along any other. */
static bool check_scales(OpCall *call, Blocks *blocks) {
    bool of_floats = dtype_is_float(op_dtype(call, TABLE));
    if (!op_int_from(call, "block_size", 0, of_floats ? 0 : 16, &blocks->block)) return false;
    if (of_floats && op_has(call, ZERO_POINTS)) return op_fail(call, "a table of floats has no zero points");
    Type shape = blocks->table;
    Size *count = &shape.dims[blocks->block_axis];
    *count = blocks->block ? size_ceil_div(*count, blocks->block) : 1;
    if (!op_expect_rank(call, SCALES, shape.rank, shape.rank) ||
        !op_expect_dim(call, SCALES, blocks->block_axis, *count) ||
        !(of_floats ? op_expect_fits : op_expect_shape)(call, SCALES, shape.rank, shape.dims))
        return false;
    *count = size_ceil_div(*count, levels_in_a_byte(blocks));
    return op_expect_shape(call, ZERO_POINTS, shape.rank, shape.dims);
}

static bool shape_gather(OpCall *call) {
    Blocks *blocks = call->params;
    int rank = op_rank(call, TABLE), index_rank = op_rank(call, INDICES), count = 0;
    if (rank == RANK_UNKNOWN || !op_dtype(call, TABLE)) return true;
    blocks->table = *call->in[TABLE].type;
    if (!op_axis(call, op_int(call, "gather_axis", 0), rank, &blocks->gather_axis) ||
        !op_axis(call, op_int(call, "quantize_axis", 1), rank, &blocks->block_axis) || !take_packing(call, blocks) ||
        !check_scales(call, blocks))
        return false;
    Size dims[2 * MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        if (axis != blocks->gather_axis) dims[count++] = blocks->table.dims[axis];
        for (int i = 0; axis == blocks->gather_axis && i < index_rank; i++) dims[count++] = op_dim(call, INDICES, i);
    }
    return index_rank == RANK_UNKNOWN || op_set_shape(call, 0, count, dims);
}

/* The element at a position among the levels, or among the blocks. An axis of size 1 is broadcast. */
static double element_at(const Tensor *tensor, const int64_t *position, int64_t bits) {
    int last = tensor->rank - 1;
    int64_t at = 0;
    for (int axis = 0; axis <= last; axis++) {
        int64_t index = bits && axis == last ? position[axis] * bits / 8 : position[axis];
        at = at * tensor->dims[axis] + (tensor->dims[axis] == 1 ? 0 : index);
    }
    if (!bits) return tensor_real(tensor, (size_t)at);
    return ((const uint8_t *)tensor->data)[at] >> position[last] * bits % 8 & ((1 << bits) - 1);
}

static double default_zero_point(const Blocks *blocks) {
    return blocks->bits ? 1 << (blocks->bits - 1) : 0;
}

/* `at` counts through the table's levels. */
static double dequantized(const OpCall *call, int64_t at) {
    const Blocks *blocks = call->params;
    int64_t position[MAX_RANK];
    for (int axis = blocks->table.rank; axis-- > 0; at /= blocks->table.dims[axis])
        position[axis] = at % blocks->table.dims[axis];
    double level = element_at(op_in(call, TABLE), position, blocks->bits);
    position[blocks->block_axis] = blocks->block ? position[blocks->block_axis] / blocks->block : 0;
    const Tensor *zero_points = op_in(call, ZERO_POINTS);
    double zero_point = zero_points ? element_at(zero_points, position, blocks->bits) : default_zero_point(blocks);
    return (level - zero_point) * element_at(op_in(call, SCALES), position, 0);
}

/* An index out of range gives zeros. */
static bool run_gather(OpCall *call) {
    const Blocks *blocks = call->params;
    const Tensor *indices = op_in(call, INDICES);
    Tensor *y = op_out(call, 0);
    int64_t length = blocks->table.dims[blocks->gather_axis];
    int64_t inner = dims_product(blocks->table.dims, blocks->gather_axis + 1, blocks->table.rank);
    for (size_t slice = 0, to = 0; to < y->count && keep_going(call->error); slice++) {
        int64_t index = tensor_int(indices, slice % indices->count), outer = (int64_t)(slice / indices->count);
        bool is_inside = index >= -length && index < length;
        int64_t start = is_inside ? (outer * length + (index + length) % length) * inner : 0;
        for (int64_t i = 0; i < inner; i++) tensor_set_real(y, to++, is_inside ? dequantized(call, start + i) : 0);
    }
    return keep_going(call->error);
}

static void range_gathered(RangeCall *rule) {
    const Blocks *blocks = rule->call->params;
    if (!blocks->table.dtype) return;
    Range levels = blocks->bits ? range_whole(0, (1 << blocks->bits) - 1) : range_in(rule, TABLE);
    Range zero_point = !op_has(rule->call, ZERO_POINTS) ? range_point(default_zero_point(blocks))
                       : blocks->bits                   ? levels
                                                        : range_in(rule, ZERO_POINTS);
    Range y = range_multiply(range_subtract(levels, zero_point), range_in(rule, SCALES));
    range_out(rule, 0, range_union(y, range_point(0)));
}

static const OpDef ops[] = {
    {"GatherBlockQuantized", "Gather from a table that is quantized by blocks. An index out of range gives zeros.",
     "versions 1; in data:T1, indices:Tind, scales:T2, zero_points?:T1; out output:T2; attr bits:int=4, "
     "block_size:int=128, gather_axis:int=0, quantize_axis:int=1; T1 = float8s, float4e2m1, int4, uint4, uint8; T2 = "
     "bfloat16, float, float16; Tind = int32, int64;"
     "role data:weight, indices:position, scales:scale, zero_points:zero_point;",
     CLASS_QUANTIZATION, OP_READS_UNALIGNED, shape_gather, run_gather, sizeof(Blocks), .range = range_gathered},
};
OP_FAMILY(microsoft_gather_blocks, "com.microsoft", ops);
