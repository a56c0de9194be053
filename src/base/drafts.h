/* The unfinished files of this process. A signal that ends it removes them first. */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "base/name.h"

/* Makes an empty one in the folder, and gives its descriptor; or -1 with errno set. */
int draft_create(const char *folder, mode_t mode, Name *draft);
/* False with errno set, and then it is still a draft. */
bool draft_rename(Name draft, const char *target);
void draft_remove(Name draft);
/* Whether the name is like a draft's, of any process. */
bool is_draft_name(const char *leaf);

/* Between the two, the signals that would end the process wait. */
sigset_t ending_signals_hold(void);
void ending_signals_release(const sigset_t *before);
