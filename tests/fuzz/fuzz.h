/* What the targets of scripts/fuzz share. A broken promise aborts, which libFuzzer reports like a crash. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "tensor/heap.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static inline void require(bool holds, const char *promise, const Error *error) {
    if (holds) return;
    fprintf(stderr, "broken promise: %s\n%s\n", promise, error ? error->message : "");
    abort();
}

/* So that a large size is refused by govsh's own limit, as it would be at a higher one. */
__attribute__((constructor)) static void limit_tensors(void) {
    heap_set_limit(32 << 20);
}
