#include "tensor/agreement.h"

#include <math.h>

#include "base/interrupt.h"
#include "base/memory.h"

enum { BLOCK = 1024 };

typedef struct {
    double real;
    size_t at;
} Largest;

typedef double Reals __attribute__((vector_size(16)));
typedef int64_t Flags __attribute__((vector_size(16)));

static Reals larger(Reals a, Reals b) {
    Flags is_first = a > b;
    return (Reals)(((Flags)a & is_first) | ((Flags)b & ~is_first));
}

/* For an even count. False, with nothing added, unless all is finite. */
static bool add_finite(Agreement *sums, const double *expected, const double *found, size_t count) {
    Reals signal = {0}, energy = {0}, product = {0}, noise = {0}, largest = {0}, worst = {0};
    Flags equal = {0}, all_but_sign = {INT64_MAX, INT64_MAX};
    for (size_t i = 0; i < count; i += 2) {
        Reals x = {expected[i], expected[i + 1]}, y = {found[i], found[i + 1]};
        signal += x * x;
        energy += y * y;
        product += x * y;
        noise += (x - y) * (x - y);
        equal -= x == y;
        largest = larger(largest, (Reals)((Flags)x & all_but_sign));
        worst = larger(worst, (Reals)((Flags)(x - y) & all_but_sign));
    }
    if (!isfinite(signal[0] + signal[1] + energy[0] + energy[1])) return false;
    sums->signal += signal[0] + signal[1];
    sums->energy += energy[0] + energy[1];
    sums->product += product[0] + product[1];
    sums->noise += noise[0] + noise[1];
    sums->equal += (size_t)(equal[0] + equal[1]);
    sums->largest = fmax(sums->largest, fmax(largest[0], largest[1]));
    sums->worst = fmax(sums->worst, fmax(worst[0], worst[1]));
    return true;
}

static void add_block(Agreement *sums, const double *expected, const double *found, size_t count) {
    size_t even = count - count % 2, start = add_finite(sums, expected, found, even) ? even : 0;
    Agreement s = *sums;
    for (size_t i = start; i < count; i++) {
        double x = expected[i], y = found[i];
        bool is_equal = x == y || (isnan(x) && isnan(y));
        s.equal += is_equal;
        if (!isfinite(x) || !isfinite(y)) {
            s.lost += !is_equal;
            continue;
        }
        s.signal += x * x;
        s.energy += y * y;
        s.product += x * y;
        s.noise += (x - y) * (x - y);
        s.largest = MAX(s.largest, fabs(x));
        s.worst = MAX(s.worst, fabs(x - y));
    }
    *sums = s;
}

static void find_largest(Largest *largest, const double *reals, size_t start, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (reals[i] > largest->real) *largest = (Largest){reals[i], start + i};
}

static void load(const Tensor *tensor, size_t start, size_t count, double *reals) {
    dtype_load_reals(tensor->dtype, (const char *)tensor->data + start * dtype_size(tensor->dtype), reals, count);
}

/* Whether both have their largest element at the same place. */
static bool add_row(Agreement *sums, const Tensor *expected, const Tensor *found, size_t start, size_t length) {
    double xs[BLOCK], ys[BLOCK];
    Largest x = {-INFINITY}, y = {-INFINITY};
    for (size_t at = 0; at < length && !interrupted(); at += BLOCK) {
        size_t count = MIN((size_t)BLOCK, length - at);
        load(expected, start + at, count, xs);
        load(found, start + at, count, ys);
        add_block(sums, xs, ys, count);
        find_largest(&x, xs, at, count);
        find_largest(&y, ys, at, count);
    }
    return x.at == y.at;
}

static void add_numbers(Agreement *sums, const Tensor *expected, const Tensor *found) {
    size_t length = expected->rank > 0 ? (size_t)expected->dims[expected->rank - 1] : 0;
    if (length < 2) {
        add_row(sums, expected, found, 0, expected->count);
        return;
    }
    for (size_t start = 0; start < expected->count; start += length) {
        sums->agreeing += add_row(sums, expected, found, start, length);
        sums->rows++;
    }
}

static bool is_complex(const Tensor *tensor) {
    return dtype_traits(tensor->dtype)->kind == KIND_COMPLEX;
}

static Tensor complex_parts(const Tensor *tensor) {
    Tensor parts = *tensor;
    parts.dtype = tensor->dtype == DT_COMPLEX64 ? DT_FLOAT : DT_DOUBLE;
    parts.count *= 2;
    return parts;
}

static void add_tensors(Agreement *sums, const Tensor *expected, const Tensor *found) {
    sums->count += expected->count;
    if (!tensor_same_shape(expected, found) || is_complex(expected) != is_complex(found)) {
        sums->lost += MAX(expected->count, 1);
    } else if (expected->dtype == DT_STRING || found->dtype == DT_STRING) {
        *(tensor_identical(expected, found) ? &sums->equal : &sums->lost) += expected->count;
    } else if (is_complex(expected)) {
        Tensor x = complex_parts(expected), y = complex_parts(found);
        sums->count += expected->count;
        add_row(sums, &x, &y, 0, x.count);
    } else {
        add_numbers(sums, expected, found);
    }
}

bool agreement_add(Agreement *sums, Datum expected, Datum found, Error *error) {
    if (expected.kind != found.kind || (expected.list && expected.list->count != found.list->count)) {
        sums->lost++;
        return true;
    }
    if (expected.tensor) add_tensors(sums, expected.tensor, found.tensor);
    for (size_t i = 0; expected.list && i < expected.list->count; i++)
        if (!agreement_add(sums, expected.list->items[i], found.list->items[i], error)) return false;
    return keep_going(error);
}
