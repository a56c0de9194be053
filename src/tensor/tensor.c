#include "tensor/tensor.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/interrupt.h"
#include "base/map.h"
#include "base/memory.h"
#include "tensor/convert.h"
#include "tensor/heap.h"

/* Leaves room to multiply by any element's size in bits, and to add a few such products, without overflow. */
#define MAX_ELEMENTS ((int64_t)1 << 48)

Buffer *buffer_retain(Buffer *buffer) {
    if (buffer) buffer->refs++;
    return buffer;
}

void buffer_release(Buffer *buffer) {
    if (buffer && --buffer->refs == 0) buffer->destroy(buffer);
}

bool dims_count(int rank, const int64_t *dims, size_t *count, Error *error) {
    if (rank < 0 || rank > MAX_RANK)
        return fail_as(error, ERROR_LIMIT, "rank %d is past the limit of %d", rank, MAX_RANK);
    int64_t product = 1;
    bool empty = false;
    for (int axis = 0; axis < rank; axis++) {
        if (dims[axis] < 0) return fail(error, "the shape %s has a negative size", dims_text(rank, dims).text);
        empty |= dims[axis] == 0;
        /* Zeros are left out, so that no partial product of an empty tensor's sizes overflows either. */
        if (__builtin_mul_overflow(product, MAX(dims[axis], 1), &product) || product > MAX_ELEMENTS)
            return fail_as(error, ERROR_LIMIT, "the shape %s is past the limit of 2^48 elements",
                           dims_text(rank, dims).text);
    }
    *count = empty ? 0 : (size_t)product;
    return true;
}

int64_t dims_product(const int64_t *dims, int from, int to) {
    uint64_t product = 1;
    for (int axis = from; axis < to; axis++) product *= (uint64_t)dims[axis];
    return (int64_t)product;
}

void dims_strides(int rank, const int64_t *dims, int64_t *strides) {
    for (int axis = rank - 1; axis >= 0; axis--)
        strides[axis] = axis == rank - 1 ? 1 : strides[axis + 1] * dims[axis + 1];
}

Phrase dims_text(int rank, const int64_t *dims) {
    Text text = {0};
    text_add(&text, "[");
    for (int axis = 0; axis < rank; axis++) text_format(&text, "%s%" PRId64, axis ? "," : "", dims[axis]);
    text_add(&text, "]");
    return phrase_take(&text);
}

Tensor *tensor_over(Buffer *buffer, const void *data, DType dtype, int rank, const int64_t *dims, Error *error) {
    size_t count = 0;
    if (!dims_count(rank, dims, &count, error)) return NULL;
    if (!dtype_size(dtype)) return fail(error, "%d is not an element type", (int)dtype), NULL;
    Tensor *tensor = mem_resize(NULL, 1, sizeof *tensor);
    *tensor = (Tensor){1, dtype, rank, .count = count, .data = (void *)data, .buffer = buffer_retain(buffer)};
    for (int axis = 0; axis < rank; axis++) tensor->dims[axis] = dims[axis];
    return tensor;
}

Tensor *tensor_new(DType dtype, int rank, const int64_t *dims, Error *error) {
    Tensor *tensor = tensor_over(NULL, NULL, dtype, rank, dims, error);
    if (!tensor) return NULL;
    tensor->buffer = heap_buffer(tensor_bytes(tensor), &tensor->data, error);
    if (!tensor->buffer) {
        tensor_release(tensor);
        return fail_at(error, "%s%s", dtype_name(dtype), dims_text(rank, dims).text), NULL;
    }
    for (size_t i = 0; dtype == DT_STRING && i < tensor->count; i++) ((Name *)tensor->data)[i] = NAME("");
    return tensor;
}

Tensor *tensor_zeros(DType dtype, int rank, const int64_t *dims, Error *error) {
    Tensor *tensor = tensor_new(dtype, rank, dims, error);
    if (tensor && dtype != DT_STRING) memset(tensor->data, 0, tensor_bytes(tensor));
    return tensor;
}

Tensor *tensor_of_ints(DType dtype, int rank, const int64_t *ints, size_t count, Error *error) {
    Tensor *tensor = tensor_zeros(dtype, rank, &(int64_t){(int64_t)count}, error);
    if (tensor) dtype_store_ints(dtype, tensor->data, ints, tensor->count);
    return tensor;
}

Tensor *tensor_of_reals(DType dtype, int rank, const double *reals, size_t count, Error *error) {
    Tensor *tensor = tensor_zeros(dtype, rank, &(int64_t){(int64_t)count}, error);
    if (tensor) dtype_store_reals(dtype, tensor->data, reals, tensor->count);
    return tensor;
}

Tensor *tensor_reshaped(const Tensor *tensor, int rank, const int64_t *dims, Error *error) {
    Tensor *view = tensor_over(tensor->buffer, tensor->data, tensor->dtype, rank, dims, error);
    if (!view || view->count == tensor->count) return view;
    fail(error, "the shape %s has %zu elements and %s has %zu", dims_text(tensor->rank, tensor->dims).text,
         tensor->count, dims_text(rank, dims).text, view->count);
    tensor_release(view);
    return NULL;
}

Tensor *tensor_copy(const Tensor *tensor, Error *error) {
    Tensor *copy = tensor_new(tensor->dtype, tensor->rank, tensor->dims, error);
    if (copy && copy->count) memcpy(copy->data, tensor->data, tensor_bytes(tensor));
    return copy;
}

static bool is_real_number(DType dtype) {
    return dtype_is_float(dtype) || dtype_is_integer(dtype) || dtype == DT_BOOL;
}

static bool convert_elements(Tensor *to, const Tensor *from, Error *error) {
    enum { RUN = 512, BETWEEN_POLLS = 1 << 20, FEW = 16 };
    if (from->count > FEW && convert_applies(from->dtype, to->dtype)) return convert_tensor(from, to, error);
    bool as_ints = !dtype_is_float(from->dtype) && !(from->dtype == DT_UINT64 && dtype_is_float(to->dtype));
    for (size_t start = 0; start < from->count; start += RUN) {
        if (start && start % BETWEEN_POLLS == 0 && !keep_going(error)) return false;
        size_t count = MIN(RUN, from->count - start);
        const char *source = (const char *)from->data + start * dtype_size(from->dtype);
        char *target = (char *)to->data + start * dtype_size(to->dtype);
        if (as_ints) {
            int64_t ints[RUN];
            dtype_load_ints(from->dtype, source, ints, count);
            dtype_store_ints(to->dtype, target, ints, count);
        } else {
            double reals[RUN];
            dtype_load_reals(from->dtype, source, reals, count);
            dtype_store_reals(to->dtype, target, reals, count);
        }
    }
    return true;
}

Tensor *tensor_cast(const Tensor *tensor, DType dtype, Error *error) {
    if (tensor->dtype == dtype) return tensor_retain(tensor);
    if (!is_real_number(tensor->dtype) || !is_real_number(dtype))
        return fail(error, "%s cannot be converted to %s", dtype_name(tensor->dtype), dtype_name(dtype)), NULL;
    Tensor *cast = tensor_new(dtype, tensor->rank, tensor->dims, error);
    if (!cast || convert_elements(cast, tensor, error)) return cast;
    tensor_release(cast);
    return NULL;
}

Tensor *tensor_retain(const Tensor *tensor) {
    Tensor *counted = (Tensor *)tensor;
    if (counted) counted->refs++;
    return counted;
}

void tensor_release(const Tensor *tensor) {
    Tensor *counted = (Tensor *)tensor;
    if (!counted || --counted->refs) return;
    buffer_release(counted->buffer);
    free(counted);
}

size_t tensor_bytes(const Tensor *tensor) {
    return tensor->count * dtype_size(tensor->dtype);
}

bool tensor_is_exclusive(const Tensor *tensor) {
    return tensor->refs == 1 && tensor->buffer && tensor->buffer->refs == 1 && tensor->buffer->writable;
}

bool tensor_is_aligned(const Tensor *tensor) {
    return (uintptr_t)tensor->data % MIN(dtype_size(tensor->dtype), 8) == 0;
}

bool tensor_same_shape(const Tensor *a, const Tensor *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof a->dims[0]) == 0;
}

bool tensor_identical(const Tensor *a, const Tensor *b) {
    return a->dtype == b->dtype && tensor_same_shape(a, b) &&
           (!a->count || a->data == b->data || memcmp(a->data, b->data, tensor_bytes(a)) == 0);
}

uint64_t tensor_hash(const Tensor *tensor) {
    uint64_t hash = XXH3_64bits_withSeed(tensor->dims, (size_t)tensor->rank * sizeof tensor->dims[0], tensor->dtype);
    if (tensor->dtype != DT_STRING) return XXH3_64bits_withSeed(tensor->data, tensor_bytes(tensor), hash);
    /* By their text, since addresses differ from run to run. */
    const Name *strings = tensor->data;
    for (size_t i = 0; i < tensor->count; i++) hash = XXH3_64bits_withSeed(strings[i], name_size(strings[i]), hash);
    return hash;
}

static void *element_at(const Tensor *tensor, size_t index) {
    return (char *)tensor->data + index * dtype_size(tensor->dtype);
}

double tensor_real(const Tensor *tensor, size_t index) {
    double real;
    dtype_load_reals(tensor->dtype, element_at(tensor, index), &real, 1);
    return real;
}

int64_t tensor_int(const Tensor *tensor, size_t index) {
    int64_t integer;
    dtype_load_ints(tensor->dtype, element_at(tensor, index), &integer, 1);
    return integer;
}

void tensor_set_real(Tensor *tensor, size_t index, double real) {
    dtype_store_reals(tensor->dtype, element_at(tensor, index), &real, 1);
}

void tensor_set_int(Tensor *tensor, size_t index, int64_t integer) {
    dtype_store_ints(tensor->dtype, element_at(tensor, index), &integer, 1);
}
