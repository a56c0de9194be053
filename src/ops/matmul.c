/* MatMul and Gemm. */
#include "ops/element.h"
#include "ops/linear.h"

#include "ops/range_rule.h"
#include "ops/tuned/tuned.h"
#include "ops/wide.h"
#include "tensor/sum.h"
#include "tensor/walk.h"

/* ---- MatMul ---- */

bool matmul_shape(OpCall *call, const Type *a, const Type *b) {
    bool ranked =
        a->kind == TYPE_TENSOR && b->kind == TYPE_TENSOR && a->rank != RANK_UNKNOWN && b->rank != RANK_UNKNOWN;
    if (!ranked) return true;
    if (a->rank == 0 || b->rank == 0)
        return op_fail(call, "cannot multiply %s by %s: a scalar is no matrix; use Mul", type_text(a).text,
                       type_text(b).text);
    Size columns = a->dims[a->rank - 1], rows = b->dims[MAX(b->rank - 2, 0)];
    if (!op_demand(call, columns, rows))
        return op_fail(call, "cannot multiply %s by %s: the first has %s columns, but the second has %s rows",
                       type_text(a).text, type_text(b).text, size_text(columns).text, size_text(rows).text);
    Type shape = *a, other = *b;
    shape.rank = MAX(a->rank - 2, 0);
    other.rank = MAX(b->rank - 2, 0);
    if (!op_broadcast(call, &shape, &other))
        return fail_at(call->error, "the batches of %s and %s", type_text(a).text, type_text(b).text);
    if (a->rank > 1) shape.dims[shape.rank++] = a->dims[a->rank - 2];
    if (b->rank > 1) shape.dims[shape.rank++] = b->dims[b->rank - 1];
    return op_set_shape(call, 0, shape.rank, shape.dims);
}

MatmulLayout matmul_layout(const Tensor *a, const Tensor *b, const Tensor *y) {
    int a_rank = MAX(a->rank - 2, 0), b_rank = MAX(b->rank - 2, 0), rank = MAX(a_rank, b_rank);
    int64_t m = a->rank > 1 ? a->dims[a->rank - 2] : 1, n = b->rank > 1 ? b->dims[b->rank - 1] : 1;
    int64_t k = a->dims[a->rank - 1], count = dims_product(y->dims, 0, rank);
    if (dims_product(b->dims, 0, b_rank) == 1) return (MatmulLayout){m * count, n, k, 1};
    return (MatmulLayout){m,
                          n,
                          k,
                          count,
                          rank,
                          y->dims,
                          strides_broadcast(a_rank, a->dims, rank),
                          strides_broadcast(b_rank, b->dims, rank)};
}

void matmul_layout_at(const MatmulLayout *layout, int64_t index, int64_t *a, int64_t *b) {
    *a = *b = 0;
    for (int axis = layout->rank - 1; axis >= 0; axis--) {
        *a += index % layout->dims[axis] * layout->a.of[axis];
        *b += index % layout->dims[axis] * layout->b.of[axis];
        index /= layout->dims[axis];
    }
}

static void locate_batch(const void *context, int64_t index, Matmul *product) {
    int64_t size = (int64_t)dtype_size(product->dtype), a, b;
    int64_t b_size = product->b_dtype ? (int64_t)dtype_size(product->b_dtype) : size;
    matmul_layout_at(context, index, &a, &b);
    product->c = (char *)product->c + index * product->m * product->n * size;
    product->a.data = (const char *)product->a.data + a * product->m * product->k * size;
    product->b.data = (const char *)product->b.data + b * product->k * product->n * b_size;
}

static DType dtype_if_half(const Tensor *b) {
    return dtype_is_half(b->dtype) ? b->dtype : DT_UNDEFINED;
}

bool matmul_tensors(const Tensor *a, const Tensor *b, Tensor *y, Error *error) {
    if (!y->count) return true;
    MatmulLayout layout = matmul_layout(a, b, y);
    int64_t n = layout.n, k = layout.k;
    Matmul first = {
        y->dtype, layout.m, n, k, {a->data, k, 1}, {b->data, n, 1}, y->data, n, .b_dtype = dtype_if_half(b)};
    return matmul_batch(&(MatmulBatch){first, layout.count, locate_batch, .context = &layout}, error);
}

static double output_count(const OpCall *call) {
    double count = 1;
    for (int axis = 0; axis < call->out[0].type.rank; axis++) count *= (double)call->out[0].type.dims[axis];
    return count;
}

double matmul_arithmetic(const OpCall *call) {
    return 2 * output_count(call) * (double)op_dim(call, 0, -1);
}

double conv_arithmetic(const OpCall *call) {
    const Convolution *conv = call->params;
    double taps = (double)op_dim(call, 0, 1) / (double)conv->group;
    for (int axis = 0; axis < conv->window.rank; axis++) taps *= (double)conv->window.kernel[axis];
    return 2 * output_count(call) * taps;
}

static bool product_shape(OpCall *call) {
    return matmul_shape(call, call->in[0].type, call->in[1].type);
}

static bool product_kernel(OpCall *call) {
    return matmul_tensors(op_in(call, 0), op_in(call, 1), op_out(call, 0), call->error);
}

/* ---- Gemm ---- */

bool gemm_shape(OpCall *call) {
    enum { ANY_RANK_SINCE = 29 };
    Gemm *gemm = call->params;
    *gemm = (Gemm){op_int(call, "transA", 0) != 0, op_int(call, "transB", 0) != 0, op_float(call, "alpha", 1),
                   op_float(call, "beta", 1)};
    bool any_rank = call->opset >= ANY_RANK_SINCE;
    if (!op_expect_rank(call, 0, any_rank ? 1 : 2, any_rank ? MAX_RANK : 2) || !op_expect_rank(call, 1, 2, 2))
        return false;
    int rank = any_rank ? op_rank(call, 0) : 2;
    if (rank == RANK_UNKNOWN) return true;
    gemm->transpose_a &= rank > 1;
    if (!op_expect_rank(call, 2, 0, rank) ||
        !op_expect_dim(call, 1, gemm->transpose_b, op_dim(call, 0, -1 - gemm->transpose_a)))
        return false;
    Size dims[MAX_RANK];
    for (int axis = 0; axis < rank - 1; axis++) dims[axis] = op_dim(call, 0, axis);
    if (gemm->transpose_a) dims[rank - 2] = op_dim(call, 0, -1);
    dims[rank - 1] = op_dim(call, 1, !gemm->transpose_b);
    for (int axis = -rank; axis < 0; axis++)
        if (size_surely_differ(op_dim(call, 2, axis), 1) && !op_expect_dim(call, 2, axis, dims[axis + rank]))
            return false;
    return op_set_shape(call, 0, rank, dims);
}

static Matrix matrix_of(const Tensor *tensor, bool transposed) {
    return transposed ? (Matrix){tensor->data, 1, tensor->dims[1]} : (Matrix){tensor->data, tensor->dims[1], 1};
}

static Sum whole_factor(double factor) {
    return (Sum){factor, fabs(factor) < 0x1p63 ? (uint64_t)(int64_t)factor : 0};
}

/* Integers stay exact unless a factor is a fraction. Then the sum is taken over the reals, and truncated. */
static void scale_and_add(const Gemm *gemm, Tensor *y, const Tensor *c) {
    DType dtype = y->dtype;
    bool fractional = dtype == DT_INT64 && (gemm->alpha != trunc(gemm->alpha) || gemm->beta != trunc(gemm->beta));
    Strides from = c ? strides_broadcast(c->rank, c->dims, 2) : (Strides){0};
    Sum alpha = whole_factor(gemm->alpha), beta = whole_factor(gemm->beta);
    for (int64_t i = 0, at = 0; i < y->dims[0]; i++) {
        for (int64_t j = 0; j < y->dims[1]; j++, at++) {
            Sum product = sum_load(dtype, y->data, at);
            Sum term = c ? sum_load(dtype, c->data, i * from.of[0] + j * from.of[1]) : (Sum){0};
            if (fractional)
                tensor_set_real(y, (size_t)at,
                                alpha.real * (double)(int64_t)product.integer +
                                    beta.real * (double)(int64_t)term.integer);
            else
                sum_store(dtype, y->data, at, sum_add_product(sum_add_product((Sum){0}, alpha, product), beta, term));
        }
    }
}

static bool gemm_of_matrices(OpCall *call, const Gemm *gemm, const Tensor *a, const Tensor *c, Tensor *y) {
    const Tensor *b = op_in(call, 1);
    Matmul product = {y->dtype,
                      y->dims[0],
                      y->dims[1],
                      a->dims[!gemm->transpose_a],
                      matrix_of(a, gemm->transpose_a),
                      matrix_of(b, gemm->transpose_b),
                      y->data,
                      y->dims[1],
                      .b_dtype = dtype_if_half(b)};
    product.accumulate = c && gemm->alpha == 1 && gemm->beta == 1;
    if (product.accumulate)
        strided_copy(y->data, (Strides){{y->dims[1], 1}}, c->data, strides_broadcast(c->rank, c->dims, 2), 2, y->dims,
                     dtype_size(y->dtype));
    if (!matmul(&product, call->error)) return false;
    if (!product.accumulate && (c || gemm->alpha != 1)) scale_and_add(gemm, y, c);
    return true;
}

/* The leading axes of A, once it is transposed, are just more rows. */
static bool gemm_of_rows(OpCall *call, Gemm gemm, const Tensor *c) {
    const Tensor *a = op_in(call, 0);
    Tensor *y = op_out(call, 0);
    int last = y->rank - 1, order[MAX_RANK];
    for (int axis = 0; axis <= last; axis++) order[axis] = axis < last - 1 ? axis : 2 * last - 1 - axis;
    if (gemm.transpose_a) a = op_transposed(call, a, order);
    gemm.transpose_a = false;
    int64_t rows = dims_product(y->dims, 0, last);
    a = op_reshaped(call, a, SIZES(rows, op_dim(call, 1, gemm.transpose_b)));
    const Tensor *addend = op_reshaped(call, op_stretched(call, c, y->rank, y->dims), SIZES(rows, y->dims[last]));
    Tensor *matrix = op_keep(call, tensor_reshaped(y, SIZES(rows, y->dims[last]), call->error));
    return a && (addend || !c) && matrix && gemm_of_matrices(call, &gemm, a, addend, matrix);
}

bool gemm_kernel(OpCall *call) {
    const Gemm *gemm = call->params;
    const Tensor *a = op_in(call, 0), *c = gemm->beta != 0 ? op_in(call, 2) : NULL;
    return a->rank == 2 ? gemm_of_matrices(call, gemm, a, c, op_out(call, 0)) : gemm_of_rows(call, *gemm, c);
}

static double gemm_arithmetic(const OpCall *call) {
    const Gemm *gemm = call->params;
    return 2 * output_count(call) * (double)op_dim(call, 1, gemm->transpose_b);
}

/* ---- For proofs ---- */

static Term matmul_factor(const Element *element, size_t port, int batches, Term k) {
    const Type *own = element->call->in[port].type, *result = &element->call->out[0].type;
    int rank = own->rank;
    Position at = {{k}};
    if (rank > 1) {
        element_broadcast(element->terms, rank - 2, own->dims, batches, result->dims, element->at, at.on);
        at.on[rank - 2] = port ? k : element->at[batches];
        at.on[rank - 1] = port ? element->at[result->rank - 1] : k;
    }
    return element->input(element, port, at.on);
}

static Term matmul_element(const Element *element) {
    const OpCall *call = element->call;
    DType dtype = element_dtype(element, 0);
    int batches = MAX(MAX(op_rank(call, 0), op_rank(call, 1)) - 2, 0);
    Term k = term_open_sum(element->terms, op_dim(call, 0, -1));
    Term a = matmul_factor(element, 0, batches, k), b = matmul_factor(element, 1, batches, k);
    return term_sum(element->terms, dtype, term_multiply(element->terms, dtype, a, b));
}

static bool matmul_needs(OpCall *call, Needs *needs) {
    const Type *a = call->in[0].type, *b = call->in[1].type;
    Type batches = type_tensor(a->dtype, MAX(a->rank - 2, 0), a->dims);
    need(needs, NEED_EQUAL, a->dims[a->rank - 1], b->dims[MAX(b->rank - 2, 0)]);
    need_broadcast(needs, &batches, MAX(b->rank - 2, 0), b->dims);
    return true;
}

static Term gemm_element(const Element *element) {
    Terms *terms = element->terms;
    const Gemm *gemm = element->call->params;
    DType dtype = element_dtype(element, 0);
    Term row = element->at[0], column = element->at[1];
    Term k = term_open_sum(terms, op_dim(element->call, 0, !gemm->transpose_a));
    Term a = element->input(element, 0, gemm->transpose_a ? (Term[]){k, row} : (Term[]){row, k});
    Term b = element->input(element, 1, gemm->transpose_b ? (Term[]){column, k} : (Term[]){k, column});
    Term sum = term_sum(terms, dtype, term_multiply(terms, dtype, a, b));
    sum = term_multiply(terms, dtype, sum, term_of_real(terms, DT_FLOAT, gemm->alpha));
    if (!op_has(element->call, 2) || gemm->beta == 0) return sum;
    Term addend = term_multiply(terms, dtype, element_operand(element, 2), term_of_real(terms, DT_FLOAT, gemm->beta));
    return term_add(terms, dtype, sum, addend);
}

static bool gemm_needs(OpCall *call, Needs *needs) {
    const Gemm *gemm = call->params;
    if (op_rank(call, 0) != 2) return false;
    need(needs, NEED_EQUAL, op_dim(call, 0, !gemm->transpose_a), op_dim(call, 1, gemm->transpose_b));
    for (int back = 1; op_has(call, 2) && back <= op_rank(call, 2); back++)
        need(needs, NEED_FITS, op_dim(call, 2, -back), call->out[0].type.dims[2 - back]);
    /* A product of 16-bit floats may overflow before `alpha` brings it back, which a Gemm's does not. */
    DType dtype = call->in[0].type->dtype;
    return dtype_is_float(dtype) && (dtype_traits(dtype)->bits >= 32 || op_float(call, "alpha", 1) == 1);
}

/* ---- Ranges ---- */

static void range_product(RangeCall *rule) {
    Contraction product = {0, 1, range_of_dim(rule, 0, -1), .by_rows = true, .by_lanes = true, LANES_BY_LAST_AXIS};
    range_out(rule, 0, range_contraction(rule, &product));
}

Range gemm_range(RangeCall *rule) {
    const Gemm *gemm = rule->call->params;
    Contraction product = {0,
                           1,
                           range_of_dim(rule, 1, gemm->transpose_b),
                           .by_rows = !gemm->transpose_a,
                           .by_lanes = true,
                           gemm->transpose_b ? LANES_BY_FIRST_AXIS : LANES_BY_LAST_AXIS};
    Range scaled = range_multiply(range_contraction(rule, &product), range_point(gemm->alpha));
    Range bias = range_multiply(range_in(rule, 2), range_point(gemm->beta));
    if (gemm->beta == 0) bias = range_union(bias, range_point(0));
    bool truncates = !dtype_is_float(range_dtype_in(rule, 0)) && (gemm->alpha != 1 || gemm->beta != 1);
    return truncates ? range_of_dtype(range_dtype_in(rule, 0))
                     : range_add_loosely(scaled, bias, range_dtype_in(rule, 0));
}

static void range_gemm(RangeCall *rule) {
    range_out(rule, 0, gemm_range(rule));
}

static const OpDef ops[] = {
    {.name = "MatMul",
     .summary = "The matrix product, with NumPy's rules for vectors and for broadcast batches.",
     .signature =
         "versions 1 9 13; in A:T, B:T; out Y:T; T = floats, int32@9, int64@9, uint32@9, uint64@9, bfloat16@13;"
         "is arithmetic, matmul; role B:weight;",
     .op_class = CLASS_LINEAR,
     .kernel_flags = OP_IN_FLOAT_OR_DOUBLE | OP_IN_INT64 | OP_READS_UNALIGNED,
     .shape = product_shape,
     .kernel = product_kernel,
     .arithmetic = matmul_arithmetic,
     .element = ELEMENT_RULE(matmul_element, matmul_needs),
     .range = range_product,
     .tuned = &tuned_half_product},
    {.name = "Gemm",
     .summary = "alpha * A * B + beta * C where A and B may be transposed, B is a matrix and C is broadcast.",
     .signature = "versions 7 9 11 13 29; in A:T, B:T, C:T@7-10, C?:T@11; out Y:T; attr alpha:float=1, beta:float=1, "
                  "transA:int=0, transB:int=0; T = floats, int32@9, int64@9, uint32@9, uint64@9, bfloat16@13;"
                  "role B:weight, C:bias;",
     .op_class = CLASS_LINEAR,
     .kernel_flags = OP_IN_FLOAT_OR_DOUBLE | OP_IN_INT64 | OP_READS_UNALIGNED,
     .shape = gemm_shape,
     .kernel = gemm_kernel,
     .params_size = sizeof(Gemm),
     .arithmetic = gemm_arithmetic,
     .element = ELEMENT_RULE(gemm_element, gemm_needs),
     .range = range_gemm,
     .tuned = &tuned_half_product},
};

OP_FAMILY(matmul, "", ops);
