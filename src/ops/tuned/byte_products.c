/* Matrix products and convolutions of 8-bit integers. The sums are taken in int32, and then scaled in a second pass. */
#include <stdatomic.h>

#include "base/parallel.h"
#include "ops/quantized/products.h"
#include "ops/tuned/tuned.h"
#include "ops/wide.h"
#include "tensor/byte_matmul.h"
#include "tensor/extent.h"
#include "tensor/quantized_loops.h"
#include "tensor/transpose.h"

/* No sum of this many products can leave int32. */
enum { MOST_TERMS = INT32_MAX / (UINT8_MAX * UINT8_MAX) };

/* ---- From the sums to the output ---- */

enum { FACTOR, SUM_BIAS, OUTPUT_BIAS };

/* (sum + sum_bias) * factor, and then plus output_bias or quantized. */
typedef struct {
    const Tensor *sums;
    const Tensor *factors, *sum_bias; /* doubles that broadcast to the output */
    const Tensor *output_bias;        /* the same in floats, or NULL */
    Tensor *y;
    float zero_point;
    Walk walk;
    atomic_bool *met_nan;
} Rescaling;

static DoubleRun doubles_at(const Tensor *tensor, const Walk *walk, int operand, int64_t column) {
    return (DoubleRun){(const double *)tensor->data + walk->offset[operand] + column * walk->step[operand],
                       walk->step[operand]};
}

static void rescale_run(const Rescaling *job, Walk *walk, int64_t at, int64_t count, float *y) {
    walk_seek(walk, at / walk->length);
    for (int64_t column = at % walk->length, end = at + count; at < end; column = 0, walk_next(walk)) {
        int64_t some = MIN(walk->length - column, end - at), step = walk->step[OUTPUT_BIAS];
        quantized_loops()->scale_sums((const int32_t *)job->sums->data + at,
                                      doubles_at(job->sum_bias, walk, SUM_BIAS, column),
                                      doubles_at(job->factors, walk, FACTOR, column), y, some);
        if (job->output_bias) {
            FloatRun bias = {(const LooseFloat *)job->output_bias->data + walk->offset[OUTPUT_BIAS] + column * step,
                             step};
            float_loops()->zip[ZIP_ADD]((FloatRun){y, 1}, bias, y, some);
        }
        at += some;
        y += some;
    }
}

static void rescale_range(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const Rescaling *job = context;
    Walk walk = job->walk;
    _Alignas(64) float buffer[FLOAT_RUN];
    for (int64_t at = begin; at < end; at += FLOAT_RUN) {
        int64_t count = MIN(FLOAT_RUN, end - at);
        float *y = floats_target(job->y, at, buffer);
        rescale_run(job, &walk, at, count, y);
        if (dtype_is_float(job->y->dtype))
            floats_store(job->y, at, count, y);
        else if (!quantized_loops()->quantize(y, (FloatRun){&job->zero_point, 0}, job->y->dtype,
                                              (uint8_t *)job->y->data + at, count))
            *job->met_nan = true;
    }
}

/* It has its first four members. */
static bool rescale(OpCall *call, Rescaling job) {
    if (!job.factors || !job.sum_bias || !(job.y = tuned_output(call, 0))) return false;
    const Ports *ports = call->def->data;
    atomic_bool met_nan = false;
    job.met_nan = &met_nan;
    if (!dtype_is_float(job.y->dtype)) job.zero_point = (float)in_scalar(call, ports->y_scale + 1, 0);
    const Tensor *operands[] = {job.factors, job.sum_bias, job.output_bias ? job.output_bias : job.factors};
    walk_broadcast(&job.walk, job.y, COUNT_OF(operands), operands);
    bool ok = parallel_for((int64_t)job.y->count, parallel_grain(1), rescale_range, &job, call->error);
    if (met_nan) op_note_unfit(call, &(double){NAN}, 1, job.y->dtype);
    return ok;
}

static bool is_scaled(const OpCall *call) {
    return call->out[0].type.dtype != DT_INT32;
}

static Tensor *new_sums(OpCall *call) {
    const Type *type = &call->out[0].type;
    return is_scaled(call) ? op_keep(call, tensor_new(DT_INT32, type->rank, type->dims, call->error))
                           : tuned_output(call, 0);
}

/* ---- Operands ---- */

static bool is_byte(DType dtype) {
    return dtype == DT_INT8 || dtype == DT_UINT8;
}

/* `terms` is at least the number in a sum. */
static bool takes_bytes(const OpCall *call, int64_t terms) {
    const Ports *ports = call->def->data;
    DType y = call->out[0].type.dtype;
    return is_byte(op_in(call, ports->b.data)->dtype) &&
           (ports->a.data == NO_PORT || is_byte(op_in(call, ports->a.data)->dtype)) &&
           (y == DT_INT32 || ((is_byte(y) || tuned_is_float(y)) && terms <= MOST_TERMS));
}

/* `depth_axis`, counted from the end, is the one that is summed over. */
static bool matrices_of(OpCall *call, const Tensor *x, const Tensor *zero_points, int depth_axis,
                        ByteMatrices *result) {
    if (!x || !zero_points) return false;
    if (zero_points->count > 1) {
        Type shape = type_of_tensor(x);
        shape.dims[x->rank + depth_axis] = 1;
        zero_points = op_stretched(call, zero_points, shape.rank, shape.dims);
        if (!zero_points) return false;
    }
    *result = (ByteMatrices){x->dtype, x->data, zero_points->data, zero_points->count > 1};
    return true;
}

/* ---- Products ---- */

static void locate_matrices(const void *context, int64_t index, int64_t *a, int64_t *b) {
    matmul_layout_at(context, index, a, b);
}

static bool multiply(OpCall *call, const Tensor *a, const Tensor *a_zero_points, const Tensor *b, Tensor *sums) {
    const Ports *ports = call->def->data;
    ByteMatmul product = {.locate = locate_matrices};
    if (!sums || !matrices_of(call, a, a_zero_points, -1, &product.a) ||
        !matrices_of(call, b, quantized_aligned(call, ports->b.zero_point, 0, DT_INT32), -2, &product.b))
        return false;
    MatmulLayout layout = matmul_layout(a, b, sums);
    product.m = layout.m;
    product.n = layout.n;
    product.k = layout.k;
    product.count = layout.count;
    product.c = sums->data;
    product.context = &layout;
    product.a_rows = (int64_t)a->count / layout.k;
    return byte_matmul(&product, call->error);
}

/* Whether a factor's zero points are the same all along the depth, as ONNX has them. */
static bool zero_points_fit(const OpCall *call, Factor factor, int depth_axis) {
    const Tensor *given = op_in(call, factor.zero_point);
    if (!given || given->count == 1) return true;
    return op_in(call, factor.data)->rank > 1 && (given->rank == 1 || given->dims[given->rank + depth_axis] == 1);
}

static bool product_applies(const OpCall *call) {
    const Ports *ports = call->def->data;
    return takes_bytes(call, op_dim(call, 0, -1)) && zero_points_fit(call, ports->a, -1) &&
           zero_points_fit(call, ports->b, -2);
}

static bool rescale_product(OpCall *call, const Tensor *sums, const Tensor *factors) {
    const Ports *ports = call->def->data;
    const Tensor *bias = op_in_as(call, ports->bias, DT_FLOAT);
    return bias && rescale(call, (Rescaling){sums, factors, op_in_as(call, NO_PORT, DT_DOUBLE),
                                             op_has(call, ports->bias) ? bias : NULL});
}

static bool run_product(OpCall *call, const TunedKernel *kernel) {
    (void)kernel;
    const Ports *ports = call->def->data;
    Tensor *sums = new_sums(call);
    return multiply(call, op_in(call, ports->a.data), quantized_aligned(call, ports->a.zero_point, 1, DT_INT32),
                    op_in(call, ports->b.data), sums) &&
           (!is_scaled(call) || rescale_product(call, sums, quantized_factors(call, 1, 0)));
}

/* A bias that might make a sum wrap is left to the plain kernel. */
static bool gemm_applies(const OpCall *call) {
    const Ports *ports = call->def->data;
    Size terms = op_dim(call, 0, !op_int(call, "transA", 0));
    Extent bias = op_has(call, ports->bias) ? tensor_extent(op_in(call, ports->bias)) : (Extent){0};
    return takes_bytes(call, terms) && MAX(-bias.low, bias.high) + (double)terms * UINT8_MAX * UINT8_MAX <= INT32_MAX;
}

static const Tensor *gemm_factor(OpCall *call, size_t port, const char *transposed) {
    const Tensor *x = op_in(call, port);
    if (!op_int(call, transposed, 0)) return x;
    Tensor *turned = op_keep(call, tensor_new(x->dtype, SIZES(x->dims[1], x->dims[0]), call->error));
    if (turned) transpose_matrix(turned->data, x->dims[0], x->data, x->dims[1], x->dims[0], x->dims[1], 1);
    return turned;
}

static bool run_gemm(OpCall *call, const TunedKernel *kernel) {
    (void)kernel;
    const Ports *ports = call->def->data;
    Tensor *sums = new_sums(call);
    return multiply(call, gemm_factor(call, ports->a.data, "transA"),
                    quantized_aligned(call, ports->a.zero_point, 1, DT_INT32),
                    gemm_factor(call, ports->b.data, "transB"), sums) &&
           rescale(call, (Rescaling){sums, quantized_factors(call, 0, 0), op_in_as(call, ports->bias, DT_DOUBLE)});
}

static bool dynamic_product_applies(const OpCall *call) {
    const Ports *ports = call->def->data;
    return op_in(call, 0)->dtype == DT_FLOAT && takes_bytes(call, op_dim(call, 0, -1)) &&
           zero_points_fit(call, ports->b, -2);
}

static bool run_dynamic_product(OpCall *call, const TunedKernel *kernel) {
    (void)kernel;
    const Ports *ports = call->def->data;
    const Tensor *x = op_in(call, 0), *b_scales = quantized_aligned(call, ports->b.scale, 0, DT_DOUBLE);
    Tensor *a = op_keep(call, tensor_new(DT_UINT8, x->rank, x->dims, call->error)), *sums = new_sums(call);
    Tensor *factors = b_scales ? op_temporary(call, DT_DOUBLE, b_scales->rank, b_scales->dims) : NULL;
    double scale, zero_point;
    if (!a || !factors || !tuned_quantize_dynamically(call, a, &scale, &zero_point)) return false;
    /* Unlike DynamicQuantizeLinear, this gives floats, which can say that the input had no finite range. */
    call->undefined = NULL;
    if (!isfinite(scale) || scale == 0) scale = NAN;
    for (size_t i = 0; i < factors->count; i++) ((double *)factors->data)[i] = scale * ((double *)b_scales->data)[i];
    return multiply(call, a, op_keep(call, tensor_of_reals(DT_INT32, 0, &zero_point, 1, call->error)),
                    op_in(call, ports->b.data), sums) &&
           rescale_product(call, sums, factors);
}

/* ---- Convolutions ---- */

static int64_t filter_size(const OpCall *call) {
    const Tensor *weight = op_in(call, ((const Ports *)call->def->data)->b.data);
    return dims_product(weight->dims, 1, weight->rank);
}

static bool convolution_applies(const OpCall *call) {
    const Ports *ports = call->def->data;
    const Tensor *zero_points = op_in(call, ports->b.zero_point);
    return takes_bytes(call, filter_size(call)) && (!zero_points || zero_points->rank <= 1) &&
           tuned_convolution_applies(&(ConvJob){call->params, op_in(call, 0)});
}

static bool run_convolution(OpCall *call, const TunedKernel *kernel) {
    (void)kernel;
    const Ports *ports = call->def->data;
    ConvJob job = {call->params, op_in(call, 0), op_in(call, ports->b.data), .y = new_sums(call)};
    const Tensor *zero_points = op_in_as(call, ports->b.zero_point, DT_INT32);
    if (!job.y || !zero_points ||
        !tuned_byte_convolution(&job, (int32_t)in_scalar(call, ports->a.zero_point, 0), zero_points, call->error))
        return false;
    int spatial = job.x->rank - 2;
    return !is_scaled(call) || rescale(call, (Rescaling){job.y, quantized_factors(call, 0, spatial),
                                                         quantized_aligned(call, ports->bias, spatial, DT_DOUBLE)});
}

const TunedKernel tuned_byte_product = {product_applies, run_product, .any_type = true};
const TunedKernel tuned_byte_gemm = {gemm_applies, run_gemm, .any_type = true};
const TunedKernel tuned_dynamic_product = {dynamic_product_applies, run_dynamic_product, .any_type = true};
const TunedKernel tuned_byte_conv = {convolution_applies, run_convolution, .any_type = true};
