#include "tensor/codes.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/parallel.h"

/* Sums run in a fixed number of lanes, which a compiler can vectorise without changing their order. */
enum { LANES = 8, MOST_CLIPS = 24 };

typedef struct {
    float scale, zero_point;
} Grid;

/* One block, followed by zeros up to a multiple of LANES. Zero is on every grid, so they add no error. */
typedef struct {
    float *values, *importance;
    int64_t count;
} Span;

typedef struct {
    const Tensor *matrix;
    const Coding *coding;
    Coded *coded;
    float *scratch; /* two padded blocks for each worker */
    double *errors; /* of each row */
} Job;

static int64_t padded(int64_t count) {
    return (count + LANES - 1) / LANES * LANES;
}

/* Adding and taking away 1.5 * 2^23 rounds to even. */
static inline float code_of(float value, float inverse, float lowest, float highest) {
    float code = value * inverse;
    code = code > lowest ? code : lowest;
    code = code < highest ? code : highest;
    return code + 0x1.8p23f - 0x1.8p23f;
}

static Grid grid_over(const Coding *coding, double low, double high) {
    double steps = coding->high - coding->low;
    double width = coding->symmetric ? 2 * fmax(-low, high) : high - low;
    float scale = width > 0 ? fmaxf((float)(width / steps), FLT_MIN) : 1;
    return (Grid){scale, (float)(coding->low + (coding->symmetric ? steps / 2 : rint(-low / scale)))};
}

static double error_on(const Coding *coding, Span span, Grid grid) {
    float inverse = 1 / grid.scale, sums[LANES] = {0};
    float lowest = (float)coding->low - grid.zero_point, highest = (float)coding->high - grid.zero_point;
    for (int64_t i = 0; i < span.count; i += LANES)
        for (int lane = 0; lane < LANES; lane++) {
            float value = span.values[i + lane];
            float miss = value * inverse - code_of(value, inverse, lowest, highest);
            sums[lane] += miss * miss * span.importance[i + lane];
        }
    double sum = 0;
    for (int lane = 0; lane < LANES; lane++) sum += sums[lane];
    return sum * grid.scale * grid.scale;
}

static Grid best_grid(const Coding *coding, Span span, double *error) {
    const double shrink = 0.96;
    enum { PATIENCE = 2 };
    float low = 0, high = 0;
    for (int64_t i = 0; i < span.count; i++) {
        low = span.values[i] < low ? span.values[i] : low;
        high = span.values[i] > high ? span.values[i] : high;
    }
    Grid best = grid_over(coding, low, high);
    *error = error_on(coding, span, best);
    double share = shrink;
    for (int clip = 0, failures = 0; coding->clips && clip < MOST_CLIPS && failures < PATIENCE; clip++) {
        Grid grid = grid_over(coding, low * share, high * share);
        double found = error_on(coding, span, grid);
        failures = found < *error ? 0 : failures + 1;
        if (found < *error) best = grid;
        *error = fmin(*error, found);
        share *= shrink;
    }
    return best;
}

static Span load_block(const Job *job, int64_t row, int64_t start, int worker) {
    const Coding *coding = job->coding;
    int64_t columns = job->matrix->dims[1], room = padded(coding->block);
    float *values = job->scratch + 2 * room * worker;
    Span span = {values, values + room, MIN(coding->block, columns - start)};
    size_t bytes = (size_t)span.count * sizeof(float);
    memcpy(values, (const float *)job->matrix->data + row * columns + start, bytes);
    if (coding->importance) memcpy(span.importance, coding->importance + start, bytes);
    for (int64_t i = 0; coding->factors && i < span.count; i++) values[i] *= coding->factors[start + i];
    for (int64_t i = span.count; i < padded(span.count); i++) values[i] = 0;
    return span;
}

static void store_codes(const Coding *coding, Span span, Grid grid, uint8_t *codes) {
    float inverse = 1 / grid.scale;
    float lowest = (float)coding->low - grid.zero_point, highest = (float)coding->high - grid.zero_point;
    for (int64_t i = 0; i < span.count; i += LANES)
        for (int lane = 0; lane < LANES; lane++)
            span.values[i + lane] = code_of(span.values[i + lane], inverse, lowest, highest) + grid.zero_point;
    for (int64_t i = 0; i < span.count; i++) codes[i] = (uint8_t)(int)span.values[i];
}

static void encode_rows(const void *context, int64_t begin, int64_t end, int worker) {
    const Job *job = context;
    const Coded *coded = job->coded;
    int64_t columns = job->matrix->dims[1], blocks = coded->scales->dims[1];
    for (int64_t row = begin; row < end; row++)
        for (int64_t block = 0; block < blocks; block++) {
            int64_t start = block * job->coding->block;
            Span span = load_block(job, row, start, worker);
            double error;
            Grid grid = best_grid(job->coding, span, &error);
            job->errors[row] += error;
            ((float *)coded->scales->data)[row * blocks + block] = grid.scale;
            ((uint8_t *)coded->zero_points->data)[row * blocks + block] = (uint8_t)(int)grid.zero_point;
            store_codes(job->coding, span, grid, (uint8_t *)coded->codes->data + row * columns + start);
        }
}

static bool run_job(Job *job, const Tensor *scratch, const Tensor *errors, Error *error) {
    int64_t rows = job->matrix->dims[0];
    job->scratch = scratch->data;
    job->errors = errors->data;
    for (size_t i = 0; i < scratch->count; i++) job->scratch[i] = 1;
    if (!parallel_for(rows, parallel_grain(job->matrix->dims[1]), encode_rows, job, error)) return false;
    for (int64_t row = 0; row < rows; row++) job->coded->error += job->errors[row];
    return true;
}

bool codes_encode(const Tensor *matrix, const Coding *coding, Coded *coded, Error *error) {
    int64_t blocks[] = {matrix->dims[0], (matrix->dims[1] + coding->block - 1) / coding->block};
    int64_t room = 2 * padded(coding->block) * parallel_threads();
    Tensor *scratch = NULL, *errors = NULL;
    *coded = (Coded){0};
    bool ok = (coded->codes = tensor_new(coding->dtype, 2, matrix->dims, error)) &&
              (coded->scales = tensor_new(DT_FLOAT, 2, blocks, error)) &&
              (coded->zero_points = tensor_new(coding->dtype, 2, blocks, error)) &&
              (scratch = tensor_new(DT_FLOAT, 1, &room, error)) &&
              (errors = tensor_zeros(DT_DOUBLE, 1, blocks, error)) &&
              run_job(&(Job){matrix, coding, coded}, scratch, errors, error);
    tensor_release(scratch);
    tensor_release(errors);
    return ok;
}

Tensor *codes_pack(const Tensor *codes, int64_t bytes, Error *error) {
    int64_t rows = codes->dims[0], columns = codes->dims[1];
    Tensor *packed = tensor_zeros(DT_UINT8, 2, (int64_t[]){rows, bytes}, error);
    for (int64_t row = 0; packed && row < rows; row++) {
        const uint8_t *from = (const uint8_t *)codes->data + row * columns;
        uint8_t *to = (uint8_t *)packed->data + row * bytes;
        if (dtype_traits(codes->dtype)->bits == 8)
            memcpy(to, from, (size_t)columns);
        else
            for (int64_t i = 0; i < columns; i++) to[i / 2] |= (uint8_t)((from[i] & 15) << (i & 1) * 4);
    }
    return packed;
}
