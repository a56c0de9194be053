#include "base/progress.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "base/child.h"

static const double FIRST_DELAY = 0.5, REDRAW_DELAY = 0.1;

static ProgressSink sink;
static char context[64];

void progress_set_context(const char *words) {
    snprintf(context, sizeof context, "%s", words);
}

void progress_redirect(ProgressSink new_sink) {
    sink = new_sink;
}

Progress progress_start(const char *what) {
    return (Progress){what, clock_seconds() + FIRST_DELAY, false};
}

void progress_update(Progress *progress, size_t done, size_t total) {
    double now = clock_seconds();
    if (now < progress->next_time) return;
    if (sink) {
        progress->next_time = now + REDRAW_DELAY;
        sink(progress->what, done, total);
        return;
    }
    progress->shown = isatty(STDERR_FILENO);
    progress->next_time = progress->shown ? now + REDRAW_DELAY : INFINITY;
    if (progress->shown) fprintf(stderr, "\r%s%s: %zu of %zu\033[K", context, progress->what, done, total);
}

void progress_end(Progress *progress) {
    if (progress->shown) fputs("\r\033[K", stderr);
    progress->shown = false;
}
