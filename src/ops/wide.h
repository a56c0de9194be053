/* What the operators that compute in double or int64 have in common. */
#pragma once

#include "base/interrupt.h"
#include "ops/op.h"
#include "tensor/walk.h"

#define OP_WIDE (OP_IN_DOUBLE | OP_IN_INT64)

/* ---- For shape rules. The checks pass for an input that is absent or not known well enough. ---- */

/* The declared element type, whatever the kernel is shown. */
static inline DType op_dtype(const OpCall *call, size_t port) {
    return op_has(call, port) ? call->in[port].type->dtype : DT_UNDEFINED;
}

/* The number of elements, as far as it is known. */
static inline Size op_count(const OpCall *call, size_t port) {
    return op_has(call, port) ? type_element_count(call->in[port].type) : SIZE_UNKNOWN;
}

#define SIZES(...) (int)COUNT_OF(((Size[]){__VA_ARGS__})), ((Size[]){__VA_ARGS__})
/* For example op_expect_shape(call, 1, SIZES(channels, 4)). */
bool op_expect_shape(OpCall *call, size_t port, int rank, const Size *dims);
/* That it has this many elements, in any shape. */
bool op_expect_count(OpCall *call, size_t port, Size count);
/* That it can be broadcast to this shape without widening it. */
bool op_expect_fits(OpCall *call, size_t port, int rank, const Size *dims);
/* An integer attribute that must lie in [least, 2^31), so that products of two cannot overflow. */
bool op_int_from(OpCall *call, const char *name, int64_t otherwise, int64_t least, int64_t *result);
/* Gives an output the element type that an attribute names, or `otherwise` if that is absent or 0. */
bool op_dtype_from(OpCall *call, size_t port, const char *attribute, DType otherwise);
bool op_copy_shape(OpCall *call, size_t output, size_t input);
/* A size that an input of one element holds, which must be at least `least`. `otherwise` is for an absent input. */
bool op_size_from(OpCall *call, size_t port, Size otherwise, int64_t least, Size *size);
/* Clip's bound where port 1 or 2 is absent: its attribute, or else the type's last finite number. */
double op_clip_default(const OpCall *call, size_t port);
/* Fails as valid but unknown to govsh if `used`. `feature` completes "govsh cannot evaluate OP with". */
bool op_refuse(OpCall *call, bool used, const char *feature);

/* ---- For kernels ---- */

/* The elements of a port that the operator's flags have made wide. NULL if it is absent. */
static inline const double *in_reals(const OpCall *call, size_t port) {
    return op_in(call, port) ? op_in(call, port)->data : NULL;
}

static inline const int64_t *in_ints(const OpCall *call, size_t port) {
    return op_in(call, port) ? op_in(call, port)->data : NULL;
}

static inline double *out_reals(const OpCall *call, size_t port) {
    return op_out(call, port) ? op_out(call, port)->data : NULL;
}

static inline int64_t *out_ints(const OpCall *call, size_t port) {
    return op_out(call, port) ? op_out(call, port)->data : NULL;
}

/* The first element of an input of any numeric type, if it is there. */
static inline double in_scalar(const OpCall *call, size_t port, double otherwise) {
    return op_in(call, port) && op_in(call, port)->count ? tensor_real(op_in(call, port), 0) : otherwise;
}

/* These give tensors that last as long as the call, or NULL with the error set. A NULL tensor passes through. */
Tensor *op_temporary(OpCall *call, DType dtype, int rank, const int64_t *dims); /* zeroed */
/* An input of any numeric type as double or int64. An absent one is a scalar 0. */
const Tensor *op_in_as(OpCall *call, size_t port, DType dtype);
/* A copy, of this shape, of the elements that lie at these strides. */
Tensor *op_gathered(OpCall *call, const Tensor *tensor, Strides from, int rank, const int64_t *dims);
/* Broadcast to this shape. */
const Tensor *op_stretched(OpCall *call, const Tensor *tensor, int rank, const int64_t *dims);
const Tensor *op_reshaped(OpCall *call, const Tensor *tensor, int rank, const int64_t *dims);
/* Axis i of the result is axis order[i] of the tensor. */
const Tensor *op_transposed(OpCall *call, const Tensor *tensor, const int *order);
/* Positions [start, start + length) of the last axis. */
Tensor *op_columns(OpCall *call, const Tensor *tensor, int64_t start, int64_t length);

/* Fills an output, if it is present, with as many numbers of any shape and type. False for a NULL tensor. */
bool op_store(OpCall *call, size_t port, const Tensor *tensor);
/* Checks that an index from this input lies in [0, count). `things` names what is counted. */
bool op_check_index(OpCall *call, size_t port, int64_t index, int64_t count, const char *things);

/* Starts a walk over the shape of `space`, with each operand broadcast to it. */
bool walk_broadcast(Walk *walk, const Tensor *space, int count, const Tensor *const *operands);
/* Reports an undefined result if one of these reals, truncated, is no value of the integer type. */
void op_note_unfit(OpCall *call, const double *reals, size_t count, DType dtype);
/* Rounds to a float of 8 bits or fewer, and stores that from element `at` on, in a tensor of that type or of double. */
void store_minifloats(Tensor *tensor, size_t at, DType dtype, const double *reals, size_t count, bool saturate);

/* A tensor seen as [outer, length, inner]. A lane is `length` elements that lie `inner` apart. */
typedef struct {
    int64_t outer, length, inner;
    int64_t count; /* of lanes */
} Lanes;

/* The lanes that run along the axes `from` to `to - 1`. */
Lanes lanes_along(const Tensor *tensor, int from, int to);

static inline int64_t lane_start(Lanes lanes, int64_t lane) {
    return lane / lanes.inner * lanes.length * lanes.inner + lane % lanes.inner;
}

/* Unlike fmax and fmin, these pass a NaN on. */
static inline double real_max(double a, double b) {
    return a < b || isnan(b) ? b : a;
}

static inline double real_min(double a, double b) {
    return a > b || isnan(b) ? b : a;
}

static inline double real_clamp(double x, double least, double most) {
    return real_min(real_max(x, least), most);
}

/* A coordinate as an index in [least, most]. NaN gives `least`. */
static inline int64_t index_clamp(double x, int64_t least, int64_t most) {
    return x >= (double)most ? most : x > (double)least ? (int64_t)x : least;
}

static inline double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static inline double softplus(double x) {
    return x > 0 ? x + log1p(exp(-x)) : log1p(exp(x));
}

/* Of `count` elements that lie `step` apart; `x` and `y` may be the same. */
void softmax(const double *x, double *y, int64_t count, int64_t step);
void log_softmax(const double *x, double *y, int64_t count, int64_t step);
