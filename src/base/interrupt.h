/* One flag asks running work to stop. Long loops poll it, and fail so that their transaction rolls back. */
#pragma once

#include "base/error.h"

/* Safe to call from a signal handler. */
void interrupt_request(void);
/* The same, for a cause other than Ctrl-C. `reason` must be a string literal. */
void interrupt_because(const char *reason);
void interrupt_clear(void);
bool interrupted(void);
const char *interrupt_reason(void);

/* False, with an ERROR_INTERRUPTED, once a stop was asked for. */
bool keep_going(Error *error);
