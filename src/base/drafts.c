#include "base/drafts.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

#include "base/vec.h"

static const int ENDING_SIGNALS[] = {SIGHUP, SIGQUIT, SIGTERM, SIGXCPU};

/* A signal handler can reach only globals. It changes only while the signals are held. */
static VEC(Name) drafts;

sigset_t ending_signals_hold(void) {
    sigset_t ending, before;
    sigemptyset(&ending);
    for (size_t i = 0; i < COUNT_OF(ENDING_SIGNALS); i++) sigaddset(&ending, ENDING_SIGNALS[i]);
    pthread_sigmask(SIG_BLOCK, &ending, &before);
    return before;
}

void ending_signals_release(const sigset_t *before) {
    int failure = errno;
    pthread_sigmask(SIG_SETMASK, before, NULL);
    errno = failure;
}

static void remove_drafts_and_end(int number) {
    for (size_t i = 0; i < drafts.count; i++) unlink(drafts.items[i]);
    raise(number);
}

/* A signal that is ignored, as under nohup, stays so. */
static void catch_ending_signals(void) {
    struct sigaction now, action = {.sa_handler = remove_drafts_and_end, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(ENDING_SIGNALS); i++)
        if (sigaction(ENDING_SIGNALS[i], NULL, &now) == 0 && now.sa_handler == SIG_DFL)
            sigaction(ENDING_SIGNALS[i], &action, NULL);
}

int draft_create(const char *folder, mode_t mode, Name *draft) {
    static unsigned serial;
    if (!serial) catch_ending_signals();
    sigset_t before = ending_signals_hold();
    int descriptor;
    Name path;
    do {
        path = name_format("%s/govsh-%d-%u.tmp", folder, getpid(), ++serial);
        descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    } while (descriptor < 0 && errno == EEXIST);
    *draft = descriptor >= 0 ? path : NULL;
    if (*draft) vec_push(&drafts, path);
    ending_signals_release(&before);
    return descriptor;
}

static void forget(Name draft) {
    sigset_t before = ending_signals_hold();
    size_t at = 0;
    while (drafts.items[at] != draft) at++;
    drafts.items[at] = drafts.items[--drafts.count];
    ending_signals_release(&before);
}

bool draft_rename(Name draft, const char *target) {
    if (rename(draft, target) != 0) return false;
    forget(draft);
    return true;
}

void draft_remove(Name draft) {
    unlink(draft);
    forget(draft);
}

bool is_draft_name(const char *leaf) {
    return fnmatch("govsh-[0-9]*-[0-9]*.tmp", leaf, 0) == 0;
}
