/* MatMulNBits. The weights are unpacked block by block as the product needs them, and never as a whole. */
#include "ops/microsoft/matmul_n_bits.h"

#include <inttypes.h>

#include "ops/range_rule.h"
#include "ops/tuned/tuned.h"
#include "ops/wide.h"

static bool shape_packed(OpCall *call) {
    NBits *p = call->params;
    if (!op_int_from(call, "K", 0, 1, &p->k) || !op_int_from(call, "N", 0, 1, &p->n) ||
        !op_int_from(call, "bits", 4, 2, &p->bits) || !op_int_from(call, "block_size", 0, 16, &p->block) ||
        !op_refuse(call, p->bits != 2 && p->bits != 4 && p->bits != 8, "other than 2, 4 or 8 bits"))
        return false;
    if (p->block & (p->block - 1))
        return op_fail(call, "attribute block_size is %" PRId64 ", but must be a power of 2", p->block);
    p->blocks = (p->k + p->block - 1) / p->block;
    p->zero_point_bytes = (p->blocks * p->bits + 7) / 8;
    Type weights = type_tensor(op_dtype(call, NBITS_A), SIZES(p->k, p->n));
    Size zero_points = p->n * (op_dtype(call, NBITS_ZERO_POINTS) == DT_UINT8 ? p->zero_point_bytes : p->blocks);
    return op_expect_count(call, NBITS_LEVELS, size_mul(p->n * p->blocks, p->block / 8 * p->bits)) &&
           op_expect_count(call, NBITS_SCALES, p->n * p->blocks) &&
           (!op_dtype(call, NBITS_ZERO_POINTS) || op_expect_count(call, NBITS_ZERO_POINTS, zero_points)) &&
           op_expect_shape(call, NBITS_BIAS, SIZES(p->n)) && matmul_shape(call, call->in[NBITS_A].type, &weights);
}

static double zero_point_of(const NBits *p, int64_t column, int64_t block) {
    const Tensor *given = op_in(p->call, NBITS_ZERO_POINTS);
    if (!given) return 1 << (p->bits - 1);
    if (given->dtype != DT_UINT8) return tensor_real(given, (size_t)(column * p->blocks + block));
    return nbits_unpack((const uint8_t *)given->data + column * p->zero_point_bytes, block, p->bits);
}

static void unpack_block(const void *context, const Matmul *product, Block part, void *to, int64_t step) {
    const NBits *p = context;
    for (int64_t j = 0; j < part.columns; j++) {
        int64_t column = part.column + j;
        const uint8_t *levels =
            (const uint8_t *)op_in(p->call, NBITS_LEVELS)->data + column * p->blocks * (p->block / 8 * p->bits);
        for (int64_t i = 0; i < part.rows;) {
            int64_t block = (part.row + i) / p->block, end = MIN(part.rows, (block + 1) * p->block - part.row);
            double scale = tensor_real(op_in(p->call, NBITS_SCALES), (size_t)(column * p->blocks + block));
            for (double zero = zero_point_of(p, column, block); i < end; i++) {
                double weight = (nbits_unpack(levels, part.row + i, p->bits) - zero) * scale;
                if (product->dtype == DT_FLOAT)
                    ((float *)to)[i * step + j] = (float)weight;
                else
                    ((double *)to)[i * step + j] = weight;
            }
        }
    }
}

bool nbits_multiply(OpCall *call, MatmulBatch batch) {
    NBits *p = call->params;
    Tensor *y = op_out(call, 0);
    if (!op_refuse(call, op_has(call, NBITS_GROUPS), "g_idx") ||
        !op_refuse(call, op_int(call, "weight_prepacked", 0), "weight_prepacked") ||
        (op_has(call, NBITS_BIAS) && !op_store(call, 0, op_stretched(call, op_in(call, NBITS_BIAS), y->rank, y->dims))))
        return false;
    p->call = call;
    batch.first = (Matmul){y->dtype,
                           (int64_t)y->count / p->n,
                           p->n,
                           p->k,
                           {op_in(call, NBITS_A)->data, p->k, 1},
                           .c = y->data,
                           .c_step = p->n,
                           .accumulate = op_has(call, NBITS_BIAS)};
    batch.count = 1;
    batch.context = p;
    return matmul_batch(&batch, call->error);
}

static bool run_packed(OpCall *call) {
    return nbits_multiply(call, (MatmulBatch){.gather = unpack_block});
}

static void range_packed(RangeCall *rule) {
    const NBits *p = rule->call->params;
    DType dtype = range_dtype_in(rule, NBITS_A);
    Range levels = range_whole(0, (1 << p->bits) - 1);
    Range zero_point = !op_has(rule->call, NBITS_ZERO_POINTS)                ? range_point(1 << (p->bits - 1))
                       : range_dtype_in(rule, NBITS_ZERO_POINTS) == DT_UINT8 ? levels
                                                                             : range_in(rule, NBITS_ZERO_POINTS);
    Range weight = range_multiply(range_subtract(levels, zero_point), range_in(rule, NBITS_SCALES));
    /* At a lower accuracy_level a runtime rounds A to 8 bits. */
    Range a = range_loosened(range_in(rule, NBITS_A), 0x1p-6, range_magnitude(range_in(rule, NBITS_A)));
    Range sum = range_sum(range_multiply(a, weight), range_point((double)p->k), dtype);
    range_out(rule, 0, range_add_loosely(sum, range_in(rule, NBITS_BIAS), dtype));
}

static const OpDef ops[] = {
    {"MatMulNBits", "MatMul by weights of 2, 4 or 8 bits, with a scale and a zero point for each block of a column.",
     "versions 1; in A:T1, B:T2, scales:T1, zero_points?:T3, g_idx?:T4, bias?:T1; out Y:T1; attr K:int, N:int, "
     "accuracy_level:int=0, bits:int=4, block_size:int, weight_prepacked:int=0; T1 = bfloat16, float, float16; T2 = "
     "uint8; T3 = bfloat16, float, float16, uint8; T4 = int32;"
     "role B:weight, scales:scale, zero_points:zero_point, g_idx:position, bias:bias;",
     CLASS_LINEAR, OP_IN_FLOAT_OR_DOUBLE | OP_READS_UNALIGNED, shape_packed, run_packed, sizeof(NBits), NULL,
     matmul_arithmetic, .range = range_packed, .tuned = &tuned_n_bits},
};
OP_FAMILY(microsoft_matmul_n_bits, "com.microsoft", ops);
