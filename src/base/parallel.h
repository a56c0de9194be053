/* A pool of threads for loops over elements. Only the main thread may start work, and a task may not start more. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum { MAX_THREADS = 256 };

/* The number of threads that work, the caller included. 0 asks for one on each core that this process may use. */
void parallel_set_threads(int count);
int parallel_threads(void);

/* Does items [begin, end). `worker` is below parallel_threads() and `count`, and no other running task has it. */
typedef void (*RangeTask)(const void *context, int64_t begin, int64_t end, int worker);

/* Covers [0, count) with ranges of `grain` items, which are the same for any number of threads. It polls for an
 * interrupt between ranges, and that is the only way for it to fail. */
bool parallel_for(int64_t count, int64_t grain, RangeTask task, const void *context, Error *error);

/* A grain that is worth handing to another thread, for items that each touch this many elements. */
static inline int64_t parallel_grain(int64_t elements) {
    enum { ELEMENTS_IN_A_RANGE = 1 << 15 };
    return elements >= ELEMENTS_IN_A_RANGE ? 1 : ELEMENTS_IN_A_RANGE / (elements > 0 ? elements : 1);
}
