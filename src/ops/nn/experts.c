/* GroupedMatMul, the product of a mixture of experts: each row goes through the matrices that it selects. */
#include <string.h>

#include "ops/linear.h"
#include "ops/range_rule.h"
#include "ops/wide.h"

enum { ROWS, WEIGHTS, GROUPS, BIAS };

static bool is_transposed(const OpCall *call) {
    return op_int(call, "transB", 0) != 0;
}

static bool shape_grouped(OpCall *call) {
    Size rows = op_dim(call, ROWS, 0), columns = op_dim(call, WEIGHTS, is_transposed(call) ? 1 : 2);
    return op_expect_rank(call, ROWS, 2, 2) && op_expect_rank(call, WEIGHTS, 3, 3) &&
           op_expect_rank(call, GROUPS, 2, 2) && op_expect_dim(call, GROUPS, 0, rows) &&
           op_expect_dim(call, WEIGHTS, is_transposed(call) ? 2 : 1, op_dim(call, ROWS, 1)) &&
           op_expect_shape(call, BIAS, SIZES(op_dim(call, WEIGHTS, 0), columns)) &&
           op_set_shape(call, 0, SIZES(rows, op_dim(call, GROUPS, 1), columns));
}

static char *element_at(const Tensor *tensor, int64_t index) {
    return (char *)tensor->data + index * (int64_t)dtype_size(tensor->dtype);
}

/* `at` counts through the selections of all rows. */
static bool multiply_selected(OpCall *call, int64_t at, int64_t group) {
    const Tensor *x = op_in(call, ROWS);
    Tensor *y = op_out(call, 0);
    int64_t inner = x->dims[1], columns = y->dims[2];
    const char *weights = element_at(op_in(call, WEIGHTS), group * inner * columns);
    Matmul product = {y->dtype,
                      1,
                      columns,
                      inner,
                      {element_at(x, at / y->dims[1] * inner), inner, 1},
                      is_transposed(call) ? (Matrix){weights, 1, inner} : (Matrix){weights, columns, 1},
                      element_at(y, at * columns),
                      columns};
    product.accumulate = op_has(call, BIAS);
    if (product.accumulate)
        memcpy(product.c, element_at(op_in(call, BIAS), group * columns), (size_t)columns * dtype_size(y->dtype));
    return matmul(&product, call->error);
}

static bool run_grouped(OpCall *call) {
    for (size_t at = 0; at < op_in(call, GROUPS)->count; at++) {
        int64_t group = tensor_int(op_in(call, GROUPS), at);
        if (!op_check_index(call, GROUPS, group, op_dim(call, WEIGHTS, 0), "groups") ||
            !multiply_selected(call, (int64_t)at, group) || !keep_going(call->error))
            return false;
    }
    return true;
}

static void range_grouped(RangeCall *rule) {
    Contraction product = {ROWS, WEIGHTS, range_of_dim(rule, ROWS, 1), .by_rows = true};
    Range sum = range_add_loosely(range_contraction(rule, &product), range_in(rule, BIAS), range_dtype_in(rule, ROWS));
    range_out(rule, 0, sum);
}

static const OpDef ops[] = {
    {"GroupedMatMul", "Each row times each of the matrices that its indices select, plus that group's bias.",
     "versions 29; in input:T, weights:T, group_indices:Tind, bias?:T; out output:T; attr transB:int=0;"
     "T = floats, bfloat16; Tind = int32, int64;"
     "role weights:weight, group_indices:index(weights,0), bias:bias;",
     CLASS_LINEAR, OP_IN_FLOAT_OR_DOUBLE | OP_READS_UNALIGNED, shape_grouped, run_grouped,
     .arithmetic = matmul_arithmetic, .range = range_grouped},
};
OP_FAMILY(experts, "", ops);
