// Runs another program, without a shell, until it ends, its time is up or the user interrupts.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

typedef struct {
    char *const *argv;  // NULL-terminated; a name without a slash is looked up in PATH
    const char *folder; // where it runs; NULL for the current folder
    const char *input;
    size_t input_size;
    double time_limit;    // seconds; 0 for none
    const char *progress; // plain words, shown with the seconds that are gone of the time limit; or NULL
    bool on_terminal;     // it writes to our output, not to `output` and `errors`, and handles Ctrl-C itself
} ChildRequest;

typedef struct {
    char *bytes;
    size_t size;
} ChildOutput;

typedef struct {
    ChildOutput output, errors;
    int status; // its exit status, or 128 plus `signal`
    int signal; // the signal that ended it, or 0
    bool timed_out;
} ChildResult;

// Returns 0, or the errno of why it could not run. Either way, the result is the caller's to free.
int child_run(const ChildRequest *request, ChildResult *result);
void child_result_free(ChildResult *result);

// As fork, but the child is killed when this thread ends.
pid_t fork_dependent(void);

// Seconds on a clock that never steps back.
double clock_seconds(void);
