#include "tensor/digest.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/memory.h"

enum { PIECE = 64 << 10 };

struct Digest {
    int descriptor;
    struct stat opened;
    atomic_bool known, abandoned;
    XXH64_hash_t hash;
    Digest *next; /* in the queue */
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t finished;
    Digest *queue, *current;
    bool running;
} reader = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

bool same_size_and_time(const struct stat *a, const struct stat *b) {
    return a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
           a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* It reads and does not map, so the file counts for nothing in the process's memory, and a cut raises no signal. */
static bool hash_file(const Digest *digest, XXH64_hash_t *hash) {
    char piece[PIECE];
    *hash = 0;
    for (off_t at = 0; at < digest->opened.st_size; at += PIECE) {
        size_t size = (size_t)MIN(digest->opened.st_size - at, PIECE);
        if (digest->abandoned || pread(digest->descriptor, piece, size, at) != (ssize_t)size) return false;
        XXH64_hash_t chain[] = {*hash, XXH3_64bits(piece, size)};
        *hash = XXH3_64bits(chain, sizeof chain);
    }
    return true;
}

static void take(Digest *digest) {
    struct stat now;
    digest->known = hash_file(digest, &digest->hash) && fstat(digest->descriptor, &now) == 0 &&
                    same_size_and_time(&now, &digest->opened);
}

static void *read_queue(void *unused) {
    pthread_mutex_lock(&reader.lock);
    while ((reader.current = reader.queue)) {
        Digest *digest = reader.current;
        reader.queue = digest->next;
        pthread_mutex_unlock(&reader.lock);
        take(digest);
        pthread_mutex_lock(&reader.lock);
        pthread_cond_broadcast(&reader.finished);
    }
    reader.running = false;
    pthread_mutex_unlock(&reader.lock);
    return unused;
}

/* A forked process has no reader to wait for, and what was not yet read stays unknown there. */
static void forget_reader(void) {
    reader.queue = reader.current = NULL;
    reader.running = false;
    pthread_mutex_init(&reader.lock, NULL);
}

/* Signals are for the main thread. */
static bool start_reader(void) {
    static bool is_ready_to_fork;
    if (!is_ready_to_fork) is_ready_to_fork = pthread_atfork(NULL, NULL, forget_reader) == 0;
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&thread, NULL, read_queue, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started) pthread_detach(thread);
    return started;
}

Digest *digest_start(int descriptor, const struct stat *opened, bool in_background) {
    Digest *digest = NEW(Digest);
    digest->descriptor = descriptor;
    digest->opened = *opened;
    if (!in_background) {
        take(digest);
        return digest;
    }
    pthread_mutex_lock(&reader.lock);
    digest->next = reader.queue;
    reader.queue = digest;
    if (!reader.running) reader.running = start_reader();
    pthread_mutex_unlock(&reader.lock);
    return digest;
}

void digest_free(Digest *digest) {
    if (!digest) return;
    digest->abandoned = true;
    pthread_mutex_lock(&reader.lock);
    Digest **link = &reader.queue;
    while (*link && *link != digest) link = &(*link)->next;
    if (*link) *link = digest->next;
    while (reader.current == digest) pthread_cond_wait(&reader.finished, &reader.lock);
    pthread_mutex_unlock(&reader.lock);
    free(digest);
}

DigestAnswer digest_compare(Digest *digest) {
    XXH64_hash_t hash;
    if (!digest || !digest->known) return BYTES_UNKNOWN;
    return hash_file(digest, &hash) && hash == digest->hash ? BYTES_SAME : BYTES_DIFFERENT;
}
