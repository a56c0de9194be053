/* One line on standard error that shows how far long work has got. It appears only on a terminal, and only once the
 * work has taken half a second. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *what; /* "evaluating" */
    double next_time;
    bool shown;
} Progress;

Progress progress_start(const char *what);
void progress_update(Progress *progress, size_t done, size_t total);
/* Words that go before each line on the terminal, to say which part of a larger job it is about; or "". */
void progress_set_context(const char *words);
/* Clears the line. */
void progress_end(Progress *progress);

/* Sends all progress there, in place of the terminal. `what` is plain words, which need no escaping. */
typedef void (*ProgressSink)(const char *what, size_t done, size_t total);
void progress_redirect(ProgressSink new_sink);
