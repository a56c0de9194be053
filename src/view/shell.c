#include "view/shell.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>

#include "base/relay.h"

// A mirror may be replaced in the middle of its answer, and then the next one is asked.
enum { TRIES = 4, NEWS_PATIENCE_SECONDS = 20 };

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    unsigned long count;
} news = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

// A whole reply ends in a NUL, which no JSON holds.
static char *read_reply(int connection, size_t *size) {
    FILE *stream = fdopen(connection, "r");
    if (!stream) {
        close(connection);
        return NULL;
    }
    char *reply = NULL;
    size_t capacity = 0;
    ssize_t length = getdelim(&reply, &capacity, '\0', stream);
    (void)fclose(stream);
    if (length > 0 && reply[length - 1] == '\0') {
        *size = (size_t)length - 1;
        return reply;
    }
    free(reply);
    return NULL;
}

static char *ask_once(const char *request, size_t request_size, size_t *reply_size) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) return NULL;
    bool is_written = send(ends[0], request, request_size, MSG_NOSIGNAL | MSG_DONTWAIT) == (ssize_t)request_size;
    if (is_written && shutdown(ends[0], SHUT_WR) == 0) relay_send(SHELL_RELAY, ends[1]);
    close(ends[1]);
    return read_reply(ends[0], reply_size);
}

char *shell_ask(const char *request, size_t request_size, size_t *reply_size) {
    char *reply = NULL;
    for (int i = 0; i < TRIES && !reply; i++) reply = ask_once(request, request_size, reply_size);
    return reply;
}

unsigned long shell_await_news(unsigned long seen) {
    struct timespec until = {.tv_sec = time(NULL) + NEWS_PATIENCE_SECONDS};
    pthread_mutex_lock(&news.lock);
    while (news.count == seen && pthread_cond_timedwait(&news.changed, &news.lock, &until) == 0) {
    }
    unsigned long count = news.count;
    pthread_mutex_unlock(&news.lock);
    return count;
}

void shell_follow(void) {
    for (char byte; recv(SHELL_RELAY, &byte, 1, 0) > 0;) {
        pthread_mutex_lock(&news.lock);
        news.count++;
        pthread_cond_broadcast(&news.changed);
        pthread_mutex_unlock(&news.lock);
    }
}
