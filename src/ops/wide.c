#include "ops/wide.h"

#include <inttypes.h>
#include <string.h>

#include "tensor/minifloat.h"

static bool fail_shape(OpCall *call, size_t port, const char *relation, int rank, const Size *dims) {
    Type expected = type_tensor(op_dtype(call, port), rank, dims);
    return op_fail_input(call, port, "is %s, but must %s %s", type_text(call->in[port].type).text, relation,
                         type_text(&expected).text);
}

bool op_expect_shape(OpCall *call, size_t port, int rank, const Size *dims) {
    if (op_rank(call, port) == RANK_UNKNOWN) return true;
    bool same = op_rank(call, port) == rank;
    for (int axis = 0; same && axis < rank; axis++) same = !size_surely_differ(op_dim(call, port, axis), dims[axis]);
    return same || fail_shape(call, port, "be", rank, dims);
}

bool op_expect_count(OpCall *call, size_t port, Size count) {
    if (!size_surely_differ(op_count(call, port), count)) return true;
    return op_fail_input(call, port, "is %s, but must have %s element%s", type_text(call->in[port].type).text,
                         size_text(count).text, count == 1 ? "" : "s");
}

bool op_expect_fits(OpCall *call, size_t port, int rank, const Size *dims) {
    if (op_rank(call, port) == RANK_UNKNOWN || rank == RANK_UNKNOWN) return true;
    bool fits = op_rank(call, port) <= rank;
    for (int back = 1; fits && back <= op_rank(call, port); back++) {
        Size size = op_dim(call, port, -back);
        fits = !size_surely_differ(size, 1) || !size_surely_differ(size, dims[rank - back]);
    }
    return fits || fail_shape(call, port, "broadcast to", rank, dims);
}

bool op_int_from(OpCall *call, const char *name, int64_t otherwise, int64_t least, int64_t *result) {
    *result = op_int(call, name, otherwise);
    if (*result >= least && *result <= INT32_MAX) return true;
    return op_fail(call, "attribute %s is %" PRId64 ", but must be from %" PRId64 " to %d", name, *result, least,
                   INT32_MAX);
}

bool op_dtype_from(OpCall *call, size_t port, const char *attribute, DType otherwise) {
    int64_t number = op_int(call, attribute, 0);
    if (number < 0 || number >= DT_COUNT)
        return op_fail(call, "attribute %s is %" PRId64 ", which is no element type", attribute, number);
    call->out[port].type.dtype = number ? (DType)number : otherwise;
    return true;
}

bool op_copy_shape(OpCall *call, size_t output, size_t input) {
    int rank = op_rank(call, input);
    return rank == RANK_UNKNOWN || op_set_shape(call, output, rank, call->in[input].type->dims);
}

bool op_size_from(OpCall *call, size_t port, Size otherwise, int64_t least, Size *size) {
    if (!op_expect_count(call, port, 1)) return false;
    OpInts given = op_ints(call, port, NULL);
    *size = !given.present ? otherwise : given.count == 1 ? given.items[0] : SIZE_UNKNOWN;
    if (!given.present || !size_is_const(*size) || *size >= least) return true;
    return op_fail_input(call, port, "is %" PRId64 ", but must be at least %" PRId64, *size, least);
}

bool op_refuse(OpCall *call, bool used, const char *feature) {
    return !used ||
           fail_as(call->error, ERROR_UNSUPPORTED, "govsh cannot evaluate %s with %s", call->def->name, feature);
}

Tensor *op_temporary(OpCall *call, DType dtype, int rank, const int64_t *dims) {
    return op_keep(call, tensor_zeros(dtype, rank, dims, call->error));
}

const Tensor *op_in_as(OpCall *call, size_t port, DType dtype) {
    const Tensor *input = op_in(call, port);
    if (!input) return op_temporary(call, dtype, SIZES(1));
    if (op_dtype(call, port) != DT_UINT64 || input->dtype != DT_INT64)
        return op_keep(call, tensor_cast(input, dtype, call->error));
    Tensor *bits = op_keep(call, tensor_reshaped(input, input->rank, input->dims, call->error));
    if (bits) bits->dtype = DT_UINT64;
    return bits ? op_keep(call, tensor_cast(bits, dtype, call->error)) : NULL;
}

Tensor *op_gathered(OpCall *call, const Tensor *tensor, Strides from, int rank, const int64_t *dims) {
    Tensor *result = op_keep(call, tensor_new(tensor->dtype, rank, dims, call->error));
    if (!result) return NULL;
    Strides to = strides_broadcast(rank, dims, rank);
    strided_copy(result->data, to, tensor->data, from, rank, dims, dtype_size(tensor->dtype));
    return result;
}

const Tensor *op_reshaped(OpCall *call, const Tensor *tensor, int rank, const int64_t *dims) {
    return tensor ? op_keep(call, tensor_reshaped(tensor, rank, dims, call->error)) : NULL;
}

const Tensor *op_stretched(OpCall *call, const Tensor *tensor, int rank, const int64_t *dims) {
    size_t count;
    if (!tensor || !dims_count(rank, dims, &count, call->error)) return NULL;
    if (tensor->count == count) return op_reshaped(call, tensor, rank, dims);
    Strides from = tensor->count == 1 ? (Strides){0} : strides_broadcast(tensor->rank, tensor->dims, rank);
    return op_gathered(call, tensor, from, rank, dims);
}

const Tensor *op_transposed(OpCall *call, const Tensor *tensor, const int *order) {
    if (!tensor) return NULL;
    Strides own = strides_broadcast(tensor->rank, tensor->dims, tensor->rank), from = {0};
    int64_t dims[MAX_RANK];
    for (int axis = 0; axis < tensor->rank; axis++) {
        dims[axis] = tensor->dims[order[axis]];
        from.of[axis] = own.of[order[axis]];
    }
    return op_gathered(call, tensor, from, tensor->rank, dims);
}

Tensor *op_columns(OpCall *call, const Tensor *tensor, int64_t start, int64_t length) {
    if (!tensor) return NULL;
    Tensor part = *tensor;
    part.dims[part.rank - 1] = length;
    if (part.count) part.data = (char *)part.data + start * (int64_t)dtype_size(part.dtype);
    return op_gathered(call, &part, strides_broadcast(part.rank, tensor->dims, part.rank), part.rank, part.dims);
}

bool op_store(OpCall *call, size_t port, const Tensor *tensor) {
    Tensor *output = op_out(call, port);
    if (tensor && output) tensor = op_keep(call, tensor_cast(tensor, output->dtype, call->error));
    if (tensor && output && output->count) memmove(output->data, tensor->data, tensor_bytes(output));
    return tensor;
}

bool op_check_index(OpCall *call, size_t port, int64_t index, int64_t count, const char *things) {
    return (index >= 0 && index < count) ||
           op_fail_input(call, port, "holds %" PRId64 ", which is out of range for %" PRId64 " %s", index, count,
                         things);
}

bool walk_broadcast(Walk *walk, const Tensor *space, int count, const Tensor *const *operands) {
    Strides strides[WALK_OPERANDS];
    for (int i = 0; i < count; i++) strides[i] = strides_broadcast(operands[i]->rank, operands[i]->dims, space->rank);
    return walk_start(walk, space->rank, space->dims, count, strides);
}

void op_note_unfit(OpCall *call, const double *reals, size_t count, DType dtype) {
    const DTypeTraits *traits = dtype_traits(dtype);
    double beyond = ldexp(1, traits->bits - (traits->kind == KIND_SIGNED));
    bool fit = true;
    for (size_t i = 0; i < count; i++)
        fit &= (reals[i] >= traits->lowest || reals[i] > traits->lowest - 1) && reals[i] < beyond;
    if (!fit) op_undefined(call, "a NaN, or a number out of range, was made an integer");
}

void store_minifloats(Tensor *tensor, size_t at, DType dtype, const double *reals, size_t count, bool saturate) {
    for (size_t i = 0; i < count; i++) {
        uint16_t bits = minifloat_encode(dtype, reals[i], saturate);
        if (tensor->dtype == dtype)
            ((uint8_t *)tensor->data)[at + i] = (uint8_t)bits;
        else
            tensor_set_real(tensor, at + i, minifloat_decode(dtype, bits));
    }
}

Lanes lanes_along(const Tensor *tensor, int from, int to) {
    int64_t outer = dims_product(tensor->dims, 0, from), inner = dims_product(tensor->dims, to, tensor->rank);
    return (Lanes){outer, dims_product(tensor->dims, from, to), inner, outer * inner};
}

static double largest(const double *x, int64_t count, int64_t step) {
    double most = -INFINITY;
    for (int64_t i = 0; i < count; i++) most = MAX(most, x[i * step]);
    return most;
}

void softmax(const double *x, double *y, int64_t count, int64_t step) {
    double most = largest(x, count, step), sum = 0;
    for (int64_t i = 0; i < count; i++) sum += y[i * step] = exp(x[i * step] - most);
    for (int64_t i = 0; i < count; i++) y[i * step] /= sum;
}

/* The largest element's own 1 stays out of the sum, where it would swamp the others. */
void log_softmax(const double *x, double *y, int64_t count, int64_t step) {
    int64_t best = 0;
    for (int64_t i = 1; i < count; i++)
        if (x[i * step] > x[best * step]) best = i;
    double most = count ? x[best * step] : 0, rest = isfinite(most) ? 0 : NAN;
    for (int64_t i = 0; i < count; i++) rest += i == best ? 0 : exp(x[i * step] - most);
    double logarithm = log1p(rest);
    for (int64_t i = 0; i < count; i++) y[i * step] = x[i * step] - most - logarithm;
}
