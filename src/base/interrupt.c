#include "base/interrupt.h"

#include <stdatomic.h>
#include <stddef.h>

static _Atomic(const char *) cause;

void interrupt_request(void) {
    interrupt_because("interrupted");
}

void interrupt_because(const char *reason) {
    atomic_store(&cause, reason);
}

void interrupt_clear(void) {
    atomic_store(&cause, NULL);
}

bool interrupted(void) {
    return interrupt_reason() != NULL;
}

const char *interrupt_reason(void) {
    return atomic_load_explicit(&cause, memory_order_relaxed);
}

bool keep_going(Error *error) {
    const char *reason = interrupt_reason();
    return !reason || fail_as(error, ERROR_INTERRUPTED, "%s", reason);
}
