#include "base/child.h"

#include "base/interrupt.h"
#include "base/progress.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { STREAMS = 3, POLL_MILLISECONDS = 20, SIGNAL_STATUS = 128 };

double clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

// The child's streams are files in memory. Unlike pipes they never fill up, so neither side can block the other.
static int open_streams(const ChildRequest *request, int streams[STREAMS]) {
    for (int i = 0; i < (request->on_terminal ? 1 : STREAMS); i++)
        if ((streams[i] = memfd_create("govsh-child", MFD_CLOEXEC)) < 0) return errno;
    for (size_t done = 0; done < request->input_size;) {
        ssize_t written = pwrite(streams[0], request->input + done, request->input_size - done, (off_t)done);
        if (written < 0) return errno;
        done += (size_t)written;
    }
    return 0;
}

static int start(const ChildRequest *request, const int streams[STREAMS], pid_t *child) {
    posix_spawn_file_actions_t actions;
    int failure = posix_spawn_file_actions_init(&actions);
    if (failure) return failure;
    for (int i = 0; i < STREAMS && !failure; i++)
        if (streams[i] >= 0) failure = posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    if (!failure && request->folder) failure = posix_spawn_file_actions_addchdir_np(&actions, request->folder);
    if (!failure) failure = posix_spawnp(child, request->argv[0], &actions, NULL, request->argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static int await(const ChildRequest *request, pid_t child, ChildResult *result) {
    double started = clock_seconds();
    int status = 0;
    pid_t ended;
    Progress progress = progress_start(request->progress);
    for (int pause = 1; (ended = waitpid(child, &status, WNOHANG)) == 0;) {
        double elapsed = clock_seconds() - started;
        result->timed_out = request->time_limit > 0 && elapsed > request->time_limit;
        if (result->timed_out || (interrupted() && !request->on_terminal)) kill(child, SIGKILL);
        if (request->progress) progress_update(&progress, (size_t)elapsed, (size_t)request->time_limit + 1);
        poll(NULL, 0, pause);
        if (elapsed > 1) pause = POLL_MILLISECONDS;
    }
    int failure = ended < 0 ? errno : 0;
    progress_end(&progress);
    if (failure) return failure;
    result->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    result->status = result->signal ? SIGNAL_STATUS + result->signal : WEXITSTATUS(status);
    return 0;
}

static int collect(int stream, ChildOutput *output) {
    struct stat file;
    if (stream < 0) return 0;
    if (fstat(stream, &file) != 0) return errno;
    if (!(output->bytes = malloc((size_t)file.st_size + 1))) return ENOMEM;
    while (output->size < (size_t)file.st_size) {
        size_t left = (size_t)file.st_size - output->size;
        ssize_t got = pread(stream, output->bytes + output->size, left, (off_t)output->size);
        if (got <= 0) return got < 0 ? errno : EIO;
        output->size += (size_t)got;
    }
    return 0;
}

int child_run(const ChildRequest *request, ChildResult *result) {
    *result = (ChildResult){0};
    int streams[STREAMS] = {-1, -1, -1};
    pid_t child = 0;
    int failure = open_streams(request, streams);
    if (!failure) failure = start(request, streams, &child);
    if (!failure) failure = await(request, child, result);
    if (!failure) failure = collect(streams[STDOUT_FILENO], &result->output);
    if (!failure) failure = collect(streams[STDERR_FILENO], &result->errors);
    for (int i = 0; i < STREAMS; i++)
        if (streams[i] >= 0) close(streams[i]);
    return failure;
}

void child_result_free(ChildResult *result) {
    free(result->output.bytes);
    free(result->errors.bytes);
    *result = (ChildResult){0};
}

pid_t fork_dependent(void) {
    pid_t parent = getpid(), child = fork();
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) _exit(EXIT_FAILURE);
    return child;
}
