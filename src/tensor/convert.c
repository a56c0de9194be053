#include "tensor/convert.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/parallel.h"

typedef void (*Conversion)(const char *from, char *to, int64_t count);

typedef struct {
    Conversion load[DT_COUNT], store[DT_COUNT]; /* to float, and from it */
    Conversion load_double_to_odd;              /* on the way to 16 bits */
} Conversions;

#define SIMD_BODY "tensor/convert_body.h"
#include "tensor/simd_each.h"

static const Conversions *conversions(void) {
    static const Conversions *const by_level[] = SIMD_TABLE(conversions);
    return by_level[simd_level()];
}

static char *element_at(const Tensor *tensor, int64_t index) {
    return (char *)tensor->data + index * (int64_t)dtype_size(tensor->dtype);
}

bool convert_applies(DType from, DType to) {
    if (simd_level() == SIMD_GENERIC || from == to) return false;
    /* By way of a float it would be rounded twice. */
    if (from == DT_INT32 && to != DT_FLOAT) return false;
    return (from == DT_FLOAT || conversions()->load[from]) && (to == DT_FLOAT || conversions()->store[to]);
}

void convert_run(DType from, const void *x, DType to, void *y, int64_t count) {
    const Conversions *all = conversions();
    Conversion load = from == DT_DOUBLE && to != DT_FLOAT ? all->load_double_to_odd : all->load[from];
    if (from == DT_FLOAT || to == DT_FLOAT) {
        (from == DT_FLOAT ? all->store[to] : load)(x, y, count);
        return;
    }
    _Alignas(64) char floats[FLOAT_RUN * sizeof(float)];
    for (int64_t at = 0; at < count; at += FLOAT_RUN) {
        load((const char *)x + at * (int64_t)dtype_size(from), floats, MIN(FLOAT_RUN, count - at));
        all->store[to](floats, (char *)y + at * (int64_t)dtype_size(to), MIN(FLOAT_RUN, count - at));
    }
}

typedef struct {
    const Tensor *x, *y;
} Converting;

static void convert_range(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const Converting *job = context;
    convert_run(job->x->dtype, element_at(job->x, begin), job->y->dtype, element_at(job->y, begin), end - begin);
}

bool convert_tensor(const Tensor *x, Tensor *y, Error *error) {
    return parallel_for((int64_t)x->count, parallel_grain(1), convert_range, &(Converting){x, y}, error);
}
