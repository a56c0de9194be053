#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/child.h"
#include "base/interrupt.h"
#include "base/memory.h"

/* Waking a thread takes longer than most gaps between two nodes, so an idle one watches for this long first. */
static const double WATCH_SECONDS = 200e-6;
/* Matrix products pack their operands on the stack. */
enum { STACK_BYTES = 4 << 20 };

/* Each thread starts on a stretch of its own, so that from one node to the next it finds its data in its own cache,
 * and helps with the others' when that is done. */
typedef struct {
    _Alignas(64) atomic_int_fast64_t next;
    int64_t end;
} Stretch;

typedef struct {
    RangeTask task;
    const void *context;
    int64_t count, grain;
    int threads;
} Job;

static struct {
    int threads, started;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    atomic_uint round; /* odd while `job` is open to join */
    atomic_int busy, sleeping;
    Job job;
    Stretch stretches[MAX_THREADS];
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};

void parallel_set_threads(int count) {
    cpu_set_t cores;
    if (count <= 0) count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    pool.threads = MIN(count, MAX_THREADS);
}

int parallel_threads(void) {
    if (!pool.threads) parallel_set_threads(0);
    return pool.threads;
}

static void work(const Job *job, int worker) {
    for (int i = 0; i < job->threads; i++) {
        Stretch *stretch = &pool.stretches[(worker + i) % job->threads];
        for (int64_t range; !interrupted() && (range = atomic_fetch_add(&stretch->next, 1)) < stretch->end;)
            job->task(job->context, range * job->grain, MIN((range + 1) * job->grain, job->count), worker);
    }
}

static unsigned await_round_after(unsigned seen) {
    for (double until = clock_seconds() + WATCH_SECONDS; pool.round == seen && clock_seconds() < until;) sched_yield();
    if (pool.round != seen) return pool.round;
    pthread_mutex_lock(&pool.lock);
    pool.sleeping++;
    while (pool.round == seen) pthread_cond_wait(&pool.wake, &pool.lock);
    pool.sleeping--;
    pthread_mutex_unlock(&pool.lock);
    return pool.round;
}

static void *serve(void *argument) {
    int worker = (int)((Stretch *)argument - pool.stretches);
    for (unsigned round = 0;;) {
        round = await_round_after(round);
        if (round % 2 == 0) continue;
        pool.busy++;
        /* Having said that it is busy, it knows that a job which is still open will wait for it. */
        if (pool.round == round && worker < pool.job.threads) work(&pool.job, worker);
        pool.busy--;
    }
    return NULL;
}

/* A forked process has none of them, and one may have held the lock. */
static void forget_workers(void) {
    pool.started = 0;
    pool.busy = 0;
    pool.sleeping = 0;
    pthread_mutex_init(&pool.lock, NULL);
    pthread_cond_init(&pool.wake, NULL);
}

/* If a thread cannot be had, the others do its share. */
static void start_workers(int count) {
    if (!pool.started) pthread_atfork(NULL, NULL, forget_workers);
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    for (pthread_t thread; pool.started < count;)
        pthread_create(&thread, &attributes, serve, &pool.stretches[++pool.started]);
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void share_out(const Job *job, int64_t ranges) {
    if (pool.started < job->threads - 1) start_workers(job->threads - 1);
    pool.job = *job;
    for (int i = 0; i < job->threads; i++) {
        atomic_store_explicit(&pool.stretches[i].next, ranges * i / job->threads, memory_order_relaxed);
        pool.stretches[i].end = ranges * (i + 1) / job->threads;
    }
    pool.round++;
    if (pool.sleeping) {
        pthread_mutex_lock(&pool.lock);
        pthread_cond_broadcast(&pool.wake);
        pthread_mutex_unlock(&pool.lock);
    }
    work(job, 0);
    pool.round++;
    while (pool.busy) sched_yield();
}

bool parallel_for(int64_t count, int64_t grain, RangeTask task, const void *context, Error *error) {
    int64_t ranges = (count + grain - 1) / grain;
    int threads = (int)MIN(parallel_threads(), ranges);
    if (threads > 1)
        share_out(&(Job){task, context, count, grain, threads}, ranges);
    else
        for (int64_t at = 0; at < count && !interrupted(); at += grain) task(context, at, MIN(at + grain, count), 0);
    return keep_going(error);
}
