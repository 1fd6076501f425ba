#include "loop/pool.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#define THREAD_STACK ((size_t)512 << 10)
#define LONG_WORK (50 * NS_PER_MS)

void strand_init(Strand *strand, size_t most_backlog) {
    *strand = (Strand){.most_backlog = most_backlog};
    list_init(&strand->link);
    list_init(&strand->waiting);
}

/* Keeps a strand on the runnable list exactly while it can run. The lock is held. */
static void update_strand(Pool *pool, Strand *strand) {
    bool runnable =
        !strand->busy && !list_empty(&strand->waiting) && strand->backlog <= strand->most_backlog;
    if (runnable == list_linked(&strand->link))
        return;
    if (runnable) {
        list_append(&pool->runnable, &strand->link);
        pool->active_strands++;
    } else {
        list_remove(&strand->link);
        pool->active_strands--;
    }
}

/* The lock is held on entry and on return. */
static void run_next(Pool *pool, Strand *strand) {
    Work *work = LIST_POP(&strand->waiting, Work, done.link);
    work->begun = strand->busy = true;
    work->last_ran = clock_now();
    work->thread_time = 0;
    pthread_getcpuclockid(pthread_self(), &work->thread_clock);
    list_append(&pool->running, &work->done.link);

    pthread_mutex_unlock(&pool->lock);
    size_t result_size = work->run(work);
    pthread_mutex_lock(&pool->lock);

    list_remove(&work->done.link);
    strand->busy = false;
    strand->backlog += result_size;
    pool->active_strands--;
    update_strand(pool, strand);

    bool loop_knows = !list_empty(&pool->completed);
    list_append(&pool->completed, &work->done.link);
    if (!loop_knows) {
        pthread_mutex_unlock(&pool->lock);
        eventfd_write(pool->completions.fd, 1);
        pthread_mutex_lock(&pool->lock);
    }
}

/* Standard error stays too. ThreadSanitizer knows of only one table, and would see races. */
static void isolate_descriptors(const Pool *pool) {
#ifndef __SANITIZE_THREAD__
    unsigned low = (unsigned)MIN(pool->only_fd, pool->completions.fd);
    unsigned high = (unsigned)MAX(pool->only_fd, pool->completions.fd);

    if (close_range(high + 1, ~0U, CLOSE_RANGE_UNSHARE) < 0)
        return;
    close_range(low + 1, high - 1, 0);
    close_range(STDERR_FILENO + 1, low - 1, 0);
    close_range(STDIN_FILENO, STDOUT_FILENO, 0);
#endif
}

static void *serve(void *argument) {
    Pool *pool = argument;

    if (pool->only_fd >= 0)
        isolate_descriptors(pool);
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping) {
        Strand *strand = LIST_POP(&pool->runnable, Strand, link);
        if (strand) {
            run_next(pool, strand);
            continue;
        }
        if (pool->idle_threads == POOL_THREADS)
            break;
        pool->idle_threads++;
        pthread_cond_wait(&pool->wanted, &pool->lock);
        pool->idle_threads--;
    }
    pool->thread_count--;
    pthread_cond_signal(&pool->thread_ended);
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* The lock is held, unless the pool has no thread yet. */
static int add_thread(Pool *pool) {
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pool->thread_count++;
    int r = pthread_create(&thread, &attributes, serve, pool);
    if (r != 0)
        pool->thread_count--;
    pthread_attr_destroy(&attributes);
    return -r;
}

static bool is_stuck(Work *work, uint64_t now) {
    if (now < work->last_ran + LONG_WORK / 2)
        return false;
    uint64_t thread_time = clock_read(work->thread_clock);
    if (thread_time != work->thread_time)
        work->last_ran = now;
    work->thread_time = thread_time;
    return now >= work->last_ran + LONG_WORK;
}

/* The lock is held. */
static unsigned threads_wanted(Pool *pool) {
    unsigned allowed = POOL_THREADS;

    if (pool->active_strands <= allowed)
        return pool->active_strands;
    uint64_t now = clock_now();
    LIST_EACH(Work, work, &pool->running, done.link)
        if (is_stuck(work, now) && allowed < POOL_MOST_THREADS)
            allowed++;
    return MIN(pool->active_strands, allowed);
}

static void hand_over(Pool *pool) {
    pthread_mutex_lock(&pool->lock);
    for (Work *work; (work = LIST_POP(&pool->submitted, Work, done.link));) {
        list_append(&work->strand->waiting, &work->done.link);
        update_strand(pool, work->strand);
    }

    /* If no more threads can be had, those that exist do the work. */
    unsigned wanted = threads_wanted(pool);
    while (pool->thread_count < wanted && add_thread(pool) == 0)
        continue;
    bool work_waits = pool->thread_count < MIN(pool->active_strands, POOL_MOST_THREADS);
    unsigned to_wake = MIN(wanted, pool->idle_threads);
    pthread_mutex_unlock(&pool->lock);

    while (to_wake-- > 0)
        pthread_cond_signal(&pool->wanted);
    if (work_waits && !task_queued(&pool->recount.task))
        loop_start_timer(pool->loop, &pool->recount, clock_now() + LONG_WORK);
}

static void on_hand_over(Task *task) {
    hand_over(CONTAINER_OF(task, Pool, hand_over));
}

static void on_recount(Task *task) {
    Pool *pool = CONTAINER_OF(task, Pool, recount.task);
    loop_defer(pool->loop, &pool->hand_over);
}

/* Edge-triggered, so that the eventfd need not be read. */
static void complete(Watcher *watcher, uint32_t events) {
    Pool *pool = CONTAINER_OF(watcher, Pool, completions);
    List completed = LIST_INIT(completed);

    pthread_mutex_lock(&pool->lock);
    list_splice(&completed, &pool->completed);
    pthread_mutex_unlock(&pool->lock);
    task_run_all(&completed);
}

void pool_submit(Pool *pool, Strand *strand, Work *work) {
    work->strand = strand;
    work->begun = false;
    list_append(&pool->submitted, &work->done.link);
    loop_defer(pool->loop, &pool->hand_over);
}

bool pool_cancel(Pool *pool, Work *work) {
    pthread_mutex_lock(&pool->lock);
    bool in_time = !work->begun;
    if (in_time) {
        task_stop(&work->done);
        update_strand(pool, work->strand);
    }
    pthread_mutex_unlock(&pool->lock);
    return in_time;
}

void pool_deliver(Pool *pool, Strand *strand, size_t bytes) {
    pthread_mutex_lock(&pool->lock);
    bool stood_still = strand->backlog > strand->most_backlog;
    strand->backlog -= bytes;
    update_strand(pool, strand);
    pthread_mutex_unlock(&pool->lock);
    if (stood_still)
        loop_defer(pool->loop, &pool->hand_over);
}

int pool_init_isolated(Pool *pool, Loop *loop, int fd) {
    *pool = (Pool){
        .loop = loop,
        .completions = {.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), .ready = complete},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .wanted = PTHREAD_COND_INITIALIZER,
        .thread_ended = PTHREAD_COND_INITIALIZER,
        .only_fd = fd,
    };
    task_init(&pool->hand_over, on_hand_over);
    task_init(&pool->recount.task, on_recount);
    list_init(&pool->running);
    list_init(&pool->submitted);
    list_init(&pool->runnable);
    list_init(&pool->completed);
    if (pool->completions.fd < 0)
        return -errno;

    int r = loop_watch(loop, &pool->completions, EPOLLIN | EPOLLET);
    if (r < 0)
        return r;
    return add_thread(pool); /* with one thread for sure, submitting cannot fail */
}

int pool_init(Pool *pool, Loop *loop) {
    return pool_init_isolated(pool, loop, -1);
}

static bool is_idle(Pool *pool) {
    pthread_mutex_lock(&pool->lock);
    bool idle = pool->active_strands == 0 && list_empty(&pool->completed);
    pthread_mutex_unlock(&pool->lock);
    return idle;
}

bool pool_finish(Pool *pool, int timeout_ms) {
    for (hand_over(pool); !is_idle(pool); hand_over(pool)) {
        eventfd_t count;
        struct pollfd completions = {.fd = pool->completions.fd, .events = POLLIN};
        if (poll(&completions, 1, timeout_ms) == 0)
            return false;
        eventfd_read(pool->completions.fd, &count);
        complete(&pool->completions, EPOLLIN);
    }
    return true;
}

void pool_destroy(Pool *pool) {
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->wanted);
    while (pool->thread_count > 0)
        pthread_cond_wait(&pool->thread_ended, &pool->lock);
    pthread_mutex_unlock(&pool->lock);

    task_run_all(&pool->completed);
    task_stop(&pool->hand_over);
    timer_stop(&pool->recount);
    loop_close(pool->loop, &pool->completions);
}
