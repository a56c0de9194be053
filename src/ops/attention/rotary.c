/* RotaryEmbedding, as ONNX and as onnxruntime define it. */
#include "ops/attention/rotary.h"
#include "ops/range_rule.h"

#include <inttypes.h>

const Tensor *heads_rotate(OpCall *call, const Tensor *heads, const Rotation *rotation) {
    Tensor *turned = heads ? op_keep(call, tensor_copy(heads, call->error)) : NULL;
    if (!turned || !turned->count || !rotation->pairs) return turned;
    const Tensor *table = op_in(call, rotation->cosines);
    int64_t width = table->dims[table->rank - 1], rows = (int64_t)table->count / width;
    int64_t length = heads->dims[2], depth = heads->dims[3];
    int64_t step = rotation->interleaved ? 2 : 1, partner = rotation->interleaved ? 1 : rotation->pairs;
    for (int64_t vector = 0; vector < (int64_t)turned->count / depth; vector++) {
        int64_t position = rotation->positions[vector / length / heads->dims[1] * length + vector % length];
        if (position < 0 || position >= rows) {
            op_fail_input(call, rotation->cosines, "has %" PRId64 " rows, so position %" PRId64 " is out of range",
                          rows, position);
            return NULL;
        }
        const double *cosines = in_reals(call, rotation->cosines) + position * width;
        const double *sines = in_reals(call, rotation->cosines + 1) + position * width;
        double *pair = (double *)turned->data + vector * depth;
        for (int64_t i = 0; i < rotation->pairs; i++, pair += step) {
            double real = pair[0], imaginary = pair[partner];
            pair[0] = cosines[i] * real - sines[i] * imaginary;
            pair[partner] = sines[i] * real + cosines[i] * imaginary;
        }
    }
    return turned;
}

typedef struct {
    Heads heads;
    Size pairs;
} Rotary;

static bool take_pairs(OpCall *call) {
    Rotary *params = call->params;
    Size turned, depth = params->heads.depth;
    if (!op_int_from(call, "rotary_embedding_dim", 0, 0, &turned)) return false;
    if (!turned) turned = depth;
    params->pairs = size_floor_div(turned, 2);
    if ((size_is_const(turned) && turned % 2) || size_surely_at_most(size_add(depth, 1), turned))
        return op_fail(call, "would turn %s elements of each head, but that must be even and at most the head size, %s",
                       size_text(turned).text, size_text(depth).text);
    return op_shape_like_input(call);
}

/* Without `positions` each token takes the next row: from `first` on in each sequence, or with -1 through the batch. */
static bool rotate_input(OpCall *call, size_t cosines, const int64_t *positions, int64_t first) {
    const Rotary *params = call->params;
    if (!positions) {
        int64_t length = params->heads.length, tokens = params->heads.batch * length;
        int64_t *counted = op_scratch(call, (size_t)tokens, sizeof *counted);
        if (!counted) return false;
        for (int64_t i = 0; i < tokens; i++) counted[i] = first < 0 ? i : first + i % length;
        positions = counted;
    }
    Rotation rotation = {cosines, params->pairs, op_int(call, "interleaved", 0), positions};
    return heads_store(call, heads_rotate(call, heads_split(call, op_in(call, 0), params->heads), &rotation));
}

static bool shape_rotary(OpCall *call) {
    Rotary *params = call->params;
    if (!heads_of(call, 0, "num_heads", &params->heads) || !take_pairs(call)) return false;
    Size batch = params->heads.batch, length = params->heads.length, rows = op_dim(call, 1, 0);
    for (size_t port = 1; port <= 2; port++)
        if (op_has(call, 3) ? !op_expect_shape(call, port, SIZES(rows, params->pairs))
                            : !op_expect_shape(call, port,
                                               SIZES(rows == 1             ? 1
                                                     : size_is_const(rows) ? batch
                                                                           : rows,
                                                     length, params->pairs)))
            return false;
    if (call->evaluating && batch == 0 && op_dim(call, 3, 0) == 1)
        op_undefined(call, "runtimes differ on positions for an empty batch");
    return op_expect_rank(call, 3, 2, 2) && op_expect_fits(call, 3, SIZES(batch, length));
}

static bool run_rotary(OpCall *call) {
    Heads heads = ((const Rotary *)call->params)->heads;
    if (!op_has(call, 3)) return rotate_input(call, 1, NULL, op_dim(call, 1, 0) == 1 ? 0 : -1);
    const Tensor *positions = op_stretched(call, op_in(call, 3), SIZES(heads.batch, heads.length));
    return positions && rotate_input(call, 1, positions->data, 0);
}

/* Without num_heads, the width of the tables tells the size of a packed head. */
static bool take_microsoft_heads(OpCall *call, Heads *heads) {
    if (op_rank(call, 0) != 3 || op_int(call, "num_heads", 0)) return heads_of(call, 0, "num_heads", heads);
    Size depth = size_mul(2, op_dim(call, 2, 1)), width = op_dim(call, 0, 2);
    if (depth == 0 || (size_is_const(depth) && size_is_const(width) && width % depth))
        return op_fail_input(call, 0, "has %s columns, which do not divide into heads of %s", size_text(width).text,
                             size_text(depth).text);
    *heads = (Heads){op_dim(call, 0, 0), size_floor_div(width, depth), op_dim(call, 0, 1), depth};
    return true;
}

static bool shape_microsoft(OpCall *call) {
    Rotary *params = call->params;
    if (!op_expect_rank(call, 2, 2, 2) || !take_microsoft_heads(call, &params->heads) || !take_pairs(call))
        return false;
    Size width = op_dim(call, 2, 1);
    if (size_surely_differ(size_mul(2, width), params->heads.depth) && !op_expect_dim(call, 2, 1, params->pairs))
        return false;
    return op_expect_shape(call, 3, SIZES(op_dim(call, 2, 0), width)) &&
           (op_rank(call, 1) < 2 ? op_expect_count(call, 1, 1)
                                 : op_expect_shape(call, 1, SIZES(params->heads.batch, params->heads.length)));
}

static bool run_microsoft(OpCall *call) {
    if (!op_refuse(call, op_int(call, "is_packed_batching", 0), "is_packed_batching")) return false;
    if (op_rank(call, 1) == 2) return rotate_input(call, 2, in_ints(call, 1), 0);
    int64_t first = in_ints(call, 1)[0];
    return op_check_index(call, 1, first, op_dim(call, 2, 0), "positions") && rotate_input(call, 2, NULL, first);
}

static void range_rotated(RangeCall *rule) {
    size_t cosines = node_port_role(rule->call->model, rule->node, 1) == PORT_INDEX ? 2 : 1;
    Range x = range_in(rule, 0);
    range_out(rule, 0,
              rotation_range(x, range_in(rule, cosines), range_in(rule, cosines + 1), range_dtype_in(rule, 0)));
}

Range rotation_range(Range x, Range cosines, Range sines, DType dtype) {
    Range along = range_stored(range_multiply(x, cosines), dtype);
    Range across = range_stored(range_multiply(x, range_union(sines, range_multiply(sines, range_point(-1)))), dtype);
    return range_union(x, range_add_loosely(along, across, dtype));
}

static const OpDef ops[] = {
    {"RotaryEmbedding", "Turns pairs of elements of each head by angles that depend on the token's position.",
     "versions 23; in X:T, cos_cache:T, sin_cache:T, position_ids?:M; out Y:T; attr interleaved:int=0, "
     "num_heads?:int, rotary_embedding_dim:int=0; T = bfloat16, float, float16; M = int64;"
     "role position_ids:index(cos_cache,0);",
     CLASS_ENCODING, OP_IN_DOUBLE, shape_rotary, run_rotary, sizeof(Rotary), .range = range_rotated},
};
OP_FAMILY(rotary, "", ops);

static const OpDef microsoft_ops[] = {
    {"RotaryEmbedding", "RotaryEmbedding with the positions second, where one number may give the first of them.",
     "versions 1; in input:T, position_ids:M, cos_cache:T, sin_cache:T; out output:T; attr interleaved?:int, "
     "is_packed_batching?:int, num_heads?:int, rotary_embedding_dim?:int, scale?:float; T = bfloat16, float, "
     "float16; M = int64;"
     "role position_ids:index(cos_cache,0);",
     CLASS_ENCODING, OP_IN_DOUBLE, shape_microsoft, run_microsoft, sizeof(Rotary), .range = range_rotated},
};
OP_FAMILY(microsoft_rotary, "com.microsoft", microsoft_ops);
