// The quick passes over a tensor against plain loops, and against themselves with other threads and instructions.
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/parallel.h"
#include "tap.h"
#include "tensor/extent.h"
#include "tensor/simd.h"

// Small whole numbers, so that sums are exact in any order.
static Tensor *made_up(DType dtype, int rank, const int64_t *dims) {
    Tensor *tensor = tensor_new(dtype, rank, dims, NULL);
    for (size_t i = 0; i < tensor->count; i++) tensor_set_real(tensor, i, (double)(i * 2654435761U % 61) - 30);
    return tensor;
}

static void add(Sums *sums, double x) {
    sums->values += x;
    sums->magnitudes += fabs(x);
    sums->squares += x * x;
}

static bool sums_are_right(const Tensor *tensor) {
    size_t rows = (size_t)tensor->dims[0], width = (size_t)tensor->dims[tensor->rank - 1];
    Sums *got = NEW_ARRAY(Sums, rows + width), *wanted = NEW_ARRAY(Sums, rows + width);
    tensor_lane_sums(tensor, got, got + rows);
    for (size_t i = 0; i < tensor->count; i++) {
        add(&wanted[i / (tensor->count / rows)], tensor_real(tensor, i));
        add(&wanted[rows + i % width], tensor_real(tensor, i));
    }
    bool right = memcmp(got, wanted, (rows + width) * sizeof *got) == 0;
    free(got);
    free(wanted);
    return right;
}

static bool finds_the_odd_one(Tensor *tensor, size_t place) {
    double old = tensor_real(tensor, place);
    tensor_set_real(tensor, place, 100);
    Extent high = tensor_extent(tensor);
    tensor_set_real(tensor, place, -100);
    Extent low = tensor_extent(tensor);
    bool found = high.finite && high.high == 100 && high.low >= -30 && low.low == -100 && low.high <= 30;
    for (int i = 0; i < 2 && dtype_is_float(tensor->dtype); i++) {
        tensor_set_real(tensor, place, i ? NAN : INFINITY);
        found &= !tensor_extent(tensor).finite;
    }
    tensor_set_real(tensor, place, old);
    return found;
}

int main(void) {
    static const int64_t shapes[][3] = {{1, 1, 2}, {3, 1, 17}, {7, 50, 3}, {301, 1, 1031}, {2, 9001, 5}};
    static const DType dtypes[] = {DT_FLOAT, DT_FLOAT16, DT_INT8};
    for (SimdLevel level = SIMD_PORTABLE; level < SIMD_LEVELS; level++) {
        if (!simd_has(level)) continue;
        simd_set_level(level);
        parallel_set_threads(1 + level % 3);
        int wrong_sums = 0, missed = 0;
        for (size_t i = 0; i < COUNT_OF(shapes) * COUNT_OF(dtypes); i++) {
            Tensor *tensor = made_up(dtypes[i % COUNT_OF(dtypes)], 3, shapes[i / COUNT_OF(dtypes)]);
            wrong_sums += !sums_are_right(tensor);
            for (size_t part = 0; part <= 2; part++)
                missed += !finds_the_odd_one(tensor, (tensor->count - 1) * part / 2);
            tensor_release(tensor);
        }
        EQUAL_INT(wrong_sums, 0, "the sums of lanes at level %d", level);
        EQUAL_INT(missed, 0, "the bounds at level %d", level);
    }
    return tap_done();
}
