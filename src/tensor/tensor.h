/* Dense row-major tensors, counted by reference. A tensor is filled by its maker and read-only once shared. */
#pragma once

#include "base/error.h"
#include "base/name.h"
#include "base/text.h"
#include "tensor/dtype.h"

enum { MAX_RANK = 16 };

/* Memory that tensors point into: a heap block, or a mapped file that embeds this as its first member. */
typedef struct Buffer {
    uint32_t refs;
    bool writable;
    void (*destroy)(struct Buffer *);
} Buffer;

Buffer *buffer_retain(Buffer *buffer);
void buffer_release(Buffer *buffer);

typedef struct {
    uint32_t refs;
    DType dtype;
    int rank;
    DType stands_for; /* in a widened run, the float type that this double replaces; 0 in every new tensor */
    int64_t dims[MAX_RANK];
    size_t count;
    void *data;
    Buffer *buffer;
} Tensor;

/* Checks the rank and each size, and that the elements can be counted. */
bool dims_count(int rank, const int64_t *dims, size_t *count, Error *error);
/* The product of dims[from] to dims[to - 1]. */
int64_t dims_product(const int64_t *dims, int from, int to);
/* Row-major strides, in elements. */
void dims_strides(int rank, const int64_t *dims, int64_t *strides);
Phrase dims_text(int rank, const int64_t *dims);

/* The elements are not set, except that strings are empty. Fails past the memory limit, before allocating. */
Tensor *tensor_new(DType dtype, int rank, const int64_t *dims, Error *error);
Tensor *tensor_zeros(DType dtype, int rank, const int64_t *dims, Error *error);
/* Small tensors from C data; `rank` is 0 or 1. */
Tensor *tensor_of_ints(DType dtype, int rank, const int64_t *ints, size_t count, Error *error);
Tensor *tensor_of_reals(DType dtype, int rank, const double *reals, size_t count, Error *error);
/* Over memory that `buffer` keeps alive; takes a new reference to it. */
Tensor *tensor_over(Buffer *buffer, const void *data, DType dtype, int rank, const int64_t *dims, Error *error);
/* The same elements, not copied, under another shape. */
Tensor *tensor_reshaped(const Tensor *tensor, int rank, const int64_t *dims, Error *error);
Tensor *tensor_copy(const Tensor *tensor, Error *error);
/* Converts numbers as dtype.h describes. Gives a new reference to the same tensor if it has that type. */
Tensor *tensor_cast(const Tensor *tensor, DType dtype, Error *error);

/* Both accept NULL. Only the main thread may make, retain or release tensors. */
Tensor *tensor_retain(const Tensor *tensor);
void tensor_release(const Tensor *tensor);

size_t tensor_bytes(const Tensor *tensor);
/* Whether the caller's reference is the only way to these elements, so that they may be overwritten. */
bool tensor_is_exclusive(const Tensor *tensor);
/* False only for weights read in place from a file. */
bool tensor_is_aligned(const Tensor *tensor);
bool tensor_same_shape(const Tensor *a, const Tensor *b);
/* The same type, shape and bits. */
bool tensor_identical(const Tensor *a, const Tensor *b);
uint64_t tensor_hash(const Tensor *tensor);

/* Single elements of any numeric type, by flat index. Convenient, not fast. */
double tensor_real(const Tensor *tensor, size_t index);
int64_t tensor_int(const Tensor *tensor, size_t index);
void tensor_set_real(Tensor *tensor, size_t index, double real);
void tensor_set_int(Tensor *tensor, size_t index, int64_t integer);
