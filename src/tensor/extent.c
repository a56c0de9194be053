#include "tensor/extent.h"

#include <math.h>
#include <string.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "base/parallel.h"

/* Elements are read in runs that stay in the cache, and a large tensor is cut into blocks for the threads. */
enum { RUN = 512, CHAINS = 16, MOST_BLOCKS = 8, LEAST_BLOCK = 1 << 17, LONGEST_PERIOD = 1 << 14 };

typedef struct {
    double low[CHAINS], high[CHAINS], poison[CHAINS];
} Bounds;

typedef struct {
    double values[CHAINS], magnitudes[CHAINS], squares[CHAINS];
} Chains;

/* Each `count` is a multiple of CHAINS. */
typedef struct {
    void (*widen)(const char *floats, size_t count, double *reals);
    void (*bound)(const double *reals, size_t count, Bounds *bounds);
    void (*add)(const double *reals, size_t count, Chains *row, Chains *columns);
} Loops;

#define SIMD_BODY "tensor/extent_body.h"
#include "tensor/simd_each.h"

static const Loops *loops(void) {
    static const Loops *const by_level[] = SIMD_TABLE(loops);
    return by_level[simd_level()];
}

static size_t in_chains(size_t count) {
    return (count + CHAINS - 1) / CHAINS * CHAINS;
}

static void load_run(const Tensor *tensor, size_t at, size_t count, double *reals) {
    size_t size = dtype_size(tensor->dtype), quick = tensor->dtype == DT_FLOAT ? count - count % CHAINS : 0;
    const char *elements = (const char *)tensor->data + at * size;
    loops()->widen(elements, quick, reals);
    if (quick < count) dtype_load_reals(tensor->dtype, elements + quick * size, reals + quick, count - quick);
}

/* How many of the tensor's `items` go into a block. */
static int64_t block_length(const Tensor *tensor, int64_t items) {
    int64_t blocks = (int64_t)MIN(MOST_BLOCKS, tensor->count / LEAST_BLOCK + 1);
    return MAX((items + blocks - 1) / blocks, 1);
}

/* ---- Bounds ---- */

typedef struct {
    const Tensor *tensor;
    int64_t block;
    Extent *extents; /* by block */
} Bounding;

static Extent joined(Extent a, Extent b) {
    return (Extent){MIN(a.low, b.low), MAX(a.high, b.high), a.finite && b.finite};
}

static void bound_block(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const Bounding *job = context;
    _Alignas(64) double reals[RUN];
    _Alignas(64) Bounds bounds = {0};
    size_t size = dtype_size(job->tensor->dtype);
    mem_will_read((const char *)job->tensor->data + (size_t)begin * size, (size_t)(end - begin) * size);
    for (size_t i = 0; i < CHAINS; i++) bounds.low[i] = INFINITY, bounds.high[i] = -INFINITY;
    for (int64_t at = begin; at < end && !interrupted(); at += RUN) {
        size_t count = (size_t)MIN(end - at, RUN);
        load_run(job->tensor, (size_t)at, count, reals);
        for (size_t i = count; i < in_chains(count); i++) reals[i] = reals[0];
        loops()->bound(reals, in_chains(count), &bounds);
    }
    Extent *extent = &job->extents[begin / job->block];
    for (size_t i = 0; i < CHAINS; i++)
        *extent = joined(*extent, (Extent){bounds.low[i], bounds.high[i], bounds.poison[i] == 0});
}

Extent tensor_extent(const Tensor *tensor) {
    Extent extents[MOST_BLOCKS];
    for (size_t i = 0; i < MOST_BLOCKS; i++) extents[i] = (Extent){INFINITY, -INFINITY, true};
    Bounding job = {tensor, block_length(tensor, (int64_t)tensor->count), extents};
    parallel_for((int64_t)tensor->count, job.block, bound_block, &job, NULL);
    for (size_t i = 1; i < MOST_BLOCKS; i++) extents[0] = joined(extents[0], extents[i]);
    return extents[0];
}

/* ---- Sums ---- */

/* The last axis may be short, as a kernel's is. So columns are summed over a period of several, and folded after. */
typedef struct {
    const Tensor *tensor;
    int64_t block;
    size_t row_size, period;
    Sums *rows;
    Chains *columns; /* a period for each block */
} Summing;

static void add_chain(Sums *sums, const Chains *chains, size_t chain) {
    sums->values += chains->values[chain];
    sums->magnitudes += chains->magnitudes[chain];
    sums->squares += chains->squares[chain];
}

static void add_period(const Summing *job, size_t start, Chains *row, Chains *columns) {
    _Alignas(64) double reals[RUN];
    for (size_t at = 0; at < job->period; at += RUN) {
        size_t count = MIN(job->period - at, (size_t)RUN);
        load_run(job->tensor, start + at, count, reals);
        for (size_t i = count; i < in_chains(count); i++) reals[i] = 0;
        loops()->add(reals, in_chains(count), row, columns + at / CHAINS);
    }
}

static void sum_block(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const Summing *job = context;
    Chains *columns = job->columns + (size_t)(begin / job->block) * in_chains(job->period) / CHAINS;
    for (size_t index = (size_t)begin; index < (size_t)end && !interrupted(); index++) {
        _Alignas(64) Chains row = {0};
        for (size_t at = 0; at < job->row_size; at += job->period)
            add_period(job, index * job->row_size + at, &row, columns);
        job->rows[index] = (Sums){0};
        for (size_t chain = 0; chain < CHAINS; chain++) add_chain(&job->rows[index], &row, chain);
    }
}

void tensor_lane_sums(const Tensor *tensor, Sums *by_first, Sums *by_last) {
    int64_t rows = tensor->dims[0], block = block_length(tensor, rows);
    size_t width = (size_t)tensor->dims[tensor->rank - 1], period = width;
    for (int axis = tensor->rank - 2; axis > 0 && period * (size_t)tensor->dims[axis] <= LONGEST_PERIOD; axis--)
        period *= (size_t)tensor->dims[axis];
    size_t blocks = (size_t)((rows + block - 1) / block), stride = in_chains(period) / CHAINS;
    Summing job = {tensor, block, tensor->count / (size_t)rows, period, by_first, NEW_ARRAY(Chains, blocks * stride)};
    parallel_for(rows, block, sum_block, &job, NULL);
    memset(by_last, 0, width * sizeof *by_last);
    for (const Chains *columns = job.columns; columns < job.columns + blocks * stride; columns += stride)
        for (size_t start = 0; start < period; start += width)
            for (size_t i = 0; i < width; i++)
                add_chain(&by_last[i], &columns[(start + i) / CHAINS], (start + i) % CHAINS);
    free(job.columns);
}
