#include "base/channel.h"

#include "base/interrupt.h"
#include "base/progress.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/uio.h>
#include <unistd.h>

enum { FIRST_FREE_DESCRIPTOR = 3, LONGEST_PROGRESS = 256, GRACE_SECONDS = 2 };

static const char INTERRUPT[] = "{\"interrupt\":true}";

static struct {
    int input, output, arrivals;
    pthread_t main_thread;
    pthread_mutex_t lock; // of what follows
    ChannelLine *first, *last;
    bool ended, finished;
    char *scratch_folder;
} channel = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool is_interrupt(const char *bytes, size_t size) {
    size_t matched = 0;
    for (size_t i = 0; i < size; i++) {
        if (isspace((unsigned char)bytes[i])) continue;
        if (!INTERRUPT[matched] || bytes[i] != INTERRUPT[matched++]) return false;
    }
    return !INTERRUPT[matched];
}

// The signal is sent under the lock, so it cannot reach a request that is taken later.
static void interrupt_all(void) {
    pthread_mutex_lock(&channel.lock);
    for (ChannelLine *line = channel.first; line; line = line->next) line->cancelled = true;
    if (!channel.finished) pthread_kill(channel.main_thread, SIGINT);
    pthread_mutex_unlock(&channel.lock);
}

// NULL is the end of input.
static void enqueue(ChannelLine *line) {
    pthread_mutex_lock(&channel.lock);
    if (line) {
        *(channel.first ? &channel.last->next : &channel.first) = line;
        channel.last = line;
    } else {
        channel.ended = true;
    }
    pthread_mutex_unlock(&channel.lock);
    eventfd_write(channel.arrivals, 1);
}

static bool take_line(const char *bytes, size_t size) {
    if (is_interrupt(bytes, size)) {
        interrupt_all();
        return true;
    }
    ChannelLine *line = malloc(sizeof *line + size);
    if (!line) return false;
    *line = (ChannelLine){.size = size};
    memcpy(line->bytes, bytes, size);
    enqueue(line);
    return true;
}

static void end_strays(void) {
    if (getsid(0) != getpid()) return;
    struct sigaction before;
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = SIG_IGN}, &before);
    kill(0, SIGTERM);
    sigaction(SIGTERM, &before, NULL);
}

// A file is written whole or not at all, so this is as safe as being killed. exec also ends the thread that is at work.
static void give_up_unless_finished(void) {
    sleep(GRACE_SECONDS);
    pthread_mutex_lock(&channel.lock);
    if (channel.scratch_folder && !channel.finished) {
        end_strays();
        execlp("rm", "rm", "-rf", "--", channel.scratch_folder, NULL);
    }
    pthread_mutex_unlock(&channel.lock);
}

static void *read_ahead(void *stream) {
    char *bytes = NULL;
    size_t capacity = 0;
    for (ssize_t size; (size = getline(&bytes, &capacity, stream)) > 0 && take_line(bytes, (size_t)size);) {
    }
    free(bytes);
    (void)fclose(stream);
    enqueue(NULL);
    // Requests from a file or a closed pipe are still answered, but not once the client has gone too.
    if (poll(&(struct pollfd){.fd = channel.output}, 1, -1) <= 0) return NULL;
    interrupt_all();
    give_up_unless_finished();
    return NULL;
}

static int start_reader(void) {
    FILE *stream = fdopen(channel.input, "r");
    if (!stream) return errno;
    // Otherwise exit() could wait for the lock that getline holds.
    __fsetlocking(stream, FSETLOCKING_BYCALLER);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t reader;
    int failure = pthread_create(&reader, NULL, read_ahead, stream);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!failure) return pthread_detach(reader);
    (void)fclose(stream);
    return failure;
}

static void send_progress(const char *what, size_t done, size_t total) {
    char line[LONGEST_PROGRESS];
    int size = snprintf(line, sizeof line, "{\"done\":%zu,\"event\":\"progress\",\"text\":\"%s\",\"total\":%zu}", done,
                        what, total);
    if (size < LONGEST_PROGRESS) channel_write(line, (size_t)size);
}

// The write then fails, so govsh can remove its temporary files. Unlike ignoring it, this reaches no other program.
static void on_client_gone(int number) {
    (void)number;
}

int channel_open(void) {
    (void)fflush(stdout);
    channel.main_thread = pthread_self();
    channel.input = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, FIRST_FREE_DESCRIPTOR);
    channel.output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, FIRST_FREE_DESCRIPTOR);
    channel.arrivals = eventfd(0, EFD_CLOEXEC);
    if (channel.input < 0 || channel.output < 0 || channel.arrivals < 0) return errno;
    if (!freopen("/dev/null", "r", stdin) || dup2(STDERR_FILENO, STDOUT_FILENO) < 0) return errno;
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = on_client_gone}, NULL);
    progress_redirect(send_progress);
    return start_reader();
}

ChannelLine *channel_read(void) {
    enum { POLL_MILLISECONDS = 100 }; // for a signal that comes just before the wait
    for (;;) {
        pthread_mutex_lock(&channel.lock);
        ChannelLine *line = interrupted() ? NULL : channel.first;
        if (line) channel.first = line->next;
        bool ended = channel.ended;
        pthread_mutex_unlock(&channel.lock);
        if (line || ended || interrupted()) return line;
        eventfd_t count;
        if (poll(&(struct pollfd){.fd = channel.arrivals, .events = POLLIN}, 1, POLL_MILLISECONDS) > 0)
            eventfd_read(channel.arrivals, &count);
    }
}

void channel_leave_nothing(const char *scratch_folder) {
    pthread_mutex_lock(&channel.lock);
    channel.scratch_folder = strdup(scratch_folder);
    pthread_mutex_unlock(&channel.lock);
}

void channel_finish(void) {
    pthread_mutex_lock(&channel.lock);
    channel.finished = true;
    if (channel.scratch_folder) end_strays();
    pthread_mutex_unlock(&channel.lock);
}

static bool write_all(const char *bytes, size_t size) {
    while (size) {
        ssize_t written = write(channel.output, bytes, size);
        if (written < 0 && errno == EINTR) continue;
        if (written < 0) return false;
        bytes += written;
        size -= (size_t)written;
    }
    return true;
}

bool channel_write(const char *bytes, size_t size) {
    // In one piece where the pipe has room, so that the client is woken once.
    ssize_t written = writev(channel.output, (struct iovec[]){{(void *)bytes, size}, {"\n", 1}}, 2);
    size_t done = written < 0 ? 0 : (size_t)written;
    return done > size || (write_all(bytes + done, size - done) && write_all("\n", 1));
}
