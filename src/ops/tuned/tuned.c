#include "ops/tuned/tuned.h"

const TunedKernel *tuned_kernel(Name domain, Name op) {
    (void)domain, (void)op;
    return NULL;
}

bool tuned_applies(const TunedKernel *kernel, const OpCall *call) {
    return kernel->applies(call);
}
