/* Det, by Gaussian elimination. */
#include "ops/wide.h"

static bool shape_det(OpCall *call) {
    int rank = op_rank(call, 0);
    return op_expect_rank(call, 0, 2, MAX_RANK) && op_expect_dim(call, 0, -1, op_dim(call, 0, -2)) &&
           (rank == RANK_UNKNOWN || op_set_shape(call, 0, rank - 2, call->in[0].type->dims));
}

/* Clears a column below the diagonal, and gives that column's factor of the determinant. */
static double eliminate(double *matrix, int64_t size, int64_t column) {
    double *top = matrix + column * size, *best = top, *end = matrix + size * size;
    for (double *row = top; row < end; row += size)
        if (fabs(row[column]) > fabs(best[column]) || isnan(row[column])) best = row;
    for (int64_t i = column; i < size; i++) {
        double upper = top[i];
        top[i] = best[i];
        best[i] = upper;
    }
    for (double *row = top + size; top[column] != 0 && row < end; row += size) {
        double factor = row[column] / top[column];
        for (int64_t i = column; i < size; i++) row[i] -= factor * top[i];
    }
    return best == top ? top[column] : -top[column];
}

static bool run_det(OpCall *call) {
    Tensor *matrices = op_keep(call, tensor_copy(op_in(call, 0), call->error));
    int64_t size = op_dim(call, 0, -1);
    for (int64_t i = 0; matrices && i < (int64_t)op_out(call, 0)->count; i++) {
        double product = 1;
        for (int64_t column = 0; column < size && keep_going(call->error); column++)
            product *= eliminate((double *)matrices->data + i * size * size, size, column);
        out_reals(call, 0)[i] = product;
    }
    return matrices && keep_going(call->error);
}

static const OpDef ops[] = {
    {"Det", "The determinant of each square matrix.", "versions 11 22; in X:T; out Y:T; T = floats, bfloat16@22;",
     CLASS_REDUCTION, OP_IN_DOUBLE, shape_det, run_det},
};
OP_FAMILY(determinant, "", ops);
