/* Transpose, as copies of rows or as transposes of matrices, which threads share. */
#include "ops/layout/layout.h"
#include "base/parallel.h"
#include "ops/tuned/tuned.h"
#include "tensor/transpose.h"

enum { TO, FROM, BAND = 64 };

/* The output's rows are walked, but for one axis that runs along the input's rows, if that is not the same. */
typedef struct {
    Walk walk;
    int64_t across, across_step; /* the size of that axis, and its stride in the output */
    int64_t bands;               /* that a row of the output is cut into */
    int64_t size;                /* of an element */
    const char *x;
    char *y;
} Permuting;

static void copy_rows(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const Permuting *job = context;
    Walk walk = job->walk;
    walk_seek(&walk, begin);
    for (int64_t row = begin; row < end; row++, walk_next(&walk))
        memcpy(job->y + walk.offset[TO] * job->size, job->x + walk.offset[FROM] * job->size,
               (size_t)(walk.length * job->size));
}

static void turn_bands(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const Permuting *job = context;
    Walk walk = job->walk;
    for (int64_t index = begin; index < end; index++) {
        int64_t first = index % job->bands * BAND;
        walk_seek(&walk, index / job->bands);
        transpose_matrix(job->y + (walk.offset[TO] + first) * job->size, job->across_step,
                         job->x + (walk.offset[FROM] + first * walk.step[FROM]) * job->size, walk.step[FROM],
                         MIN(BAND, walk.length - first), job->across, (size_t)job->size);
    }
}

static void take_out_input_rows(Permuting *job) {
    Walk *walk = &job->walk;
    int axis = 0;
    while (walk->strides[FROM].of[axis] != 1) axis++;
    job->across = walk->dims[axis];
    job->across_step = walk->strides[TO].of[axis];
    job->bands = (walk->length + BAND - 1) / BAND;
    walk->rows /= job->across;
    walk->dims[axis] = 1;
}

static bool run_transpose(OpCall *call, const TunedKernel *kernel) {
    (void)kernel;
    const Tensor *x = op_in(call, 0), *y = tuned_output(call, 0);
    if (!y) return false;
    Strides strides[] = {[TO] = layout_strides(y), [FROM] = {{0}}}, natural = layout_strides(x);
    for (int axis = 0; axis < x->rank; axis++)
        strides[FROM].of[axis] = natural.of[((const Axes *)call->params)->of[axis]];
    Permuting job = {.size = (int64_t)dtype_size(x->dtype), .x = x->data, .y = y->data};
    walk_start(&job.walk, y->rank, y->dims, 2, strides);
    if (job.walk.step[FROM] <= 1)
        return parallel_for(job.walk.rows, parallel_grain(job.walk.length), copy_rows, &job, call->error);
    take_out_input_rows(&job);
    return parallel_for(job.walk.rows * job.bands, parallel_grain(MIN(BAND, job.walk.length) * job.across), turn_bands,
                        &job, call->error);
}

static bool has_plain_elements(const OpCall *call) {
    return op_in(call, 0)->dtype == call->out[0].type.dtype && dtype_size(op_in(call, 0)->dtype) <= sizeof(uint64_t);
}

const TunedKernel tuned_transpose = {has_plain_elements, run_transpose, .any_type = true};
