#include "base/mirror.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"

// A large process takes a while to go, so the one that was killed is waited for only a turn later.
static pid_t living, dying;

// Their numbers stay taken, since whatever knows one would otherwise write into the next thing to be opened.
static void silence_streams(int kept) {
    int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    DIR *folder = opendir("/proc/self/fd");
    if (nowhere < 0 || !folder) _exit(EXIT_FAILURE);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        struct stat file;
        if (descriptor == kept || descriptor == nowhere || fstat(descriptor, &file) != 0) continue;
        bool is_read = (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY;
        if (!is_read || !(S_ISREG(file.st_mode) || S_ISDIR(file.st_mode))) dup2(nowhere, descriptor);
    }
    closedir(folder);
    close(nowhere);
}

void mirror_end(void) {
    if (dying > 0) waitpid(dying, NULL, 0);
    if (living > 0) kill(-living, SIGKILL);
    dying = living;
    living = 0;
}

pid_t mirror_renew(int kept) {
    mirror_end();
    living = fork_dependent();
    // A group of its own keeps Ctrl-C from it, and lets its children be ended with it. Either side may get here first.
    if (living >= 0) setpgid(living, living);
    if (living == 0) silence_streams(kept);
    return living;
}

pid_t mirror_branch(void) {
    while (waitpid(-1, NULL, WNOHANG) > 0) {
    }
    return fork_dependent();
}
