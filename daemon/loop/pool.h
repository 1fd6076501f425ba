/*
 * Threads for calls that block.
 *
 * Work is submitted to a strand, whose items run one after the other and complete in that order.
 * Strands take turns on the threads, so that a long one does not keep the others waiting.
 *
 * A call on a mount that hangs may never return. So a thread that has not run for a while no
 * longer counts towards POOL_THREADS, and another is started in its place. One that is merely slow
 * still counts, since each may be filling a large buffer.
 */
#pragma once

#include <pthread.h>

#include "loop/loop.h"

enum {
    POOL_THREADS = 16,
    POOL_MOST_THREADS = 1024, /* with those that are stuck */
};

typedef struct Strand {
    List link;
    List waiting;
    size_t backlog;      /* bytes of results that have not been delivered */
    size_t most_backlog; /* it stands still beyond this */
    bool busy;
} Strand;

typedef struct Work {
    Task done;                        /* runs in the loop */
    size_t (*run)(struct Work *work); /* runs on a thread, and returns what it adds to `backlog` */
    Strand *strand;
    clockid_t thread_clock;
    uint64_t thread_time; /* a reading of that, or 0 */
    uint64_t last_ran;    /* when the work began, or was last seen to use a processor */
    bool begun;
} Work;

typedef struct Pool {
    Loop *loop;
    Watcher completions; /* an eventfd */
    Task hand_over;
    List submitted;
    Timer recount; /* while work waits for a thread */
    int only_fd;   /* see pool_init_isolated(); otherwise -1 */

    pthread_mutex_t lock; /* for what follows, and for the strands */
    pthread_cond_t wanted, thread_ended;
    unsigned thread_count, idle_threads;
    List runnable;
    List running; /* of Work, the oldest first */
    List completed;
    unsigned active_strands; /* runnable or busy */
    bool stopping;
} Pool;

int pool_init(Pool *pool, Loop *loop);

/*
 * The same, but its threads have a descriptor table of their own, which shares only `fd`. A thread
 * that hangs in FUSE outlives even SIGKILL, and would keep the daemon's locks and sockets open.
 */
int pool_init_isolated(Pool *pool, Loop *loop, int fd);

/*
 * Blocks until all work has completed, and all that its completions submit. False if one item took
 * longer than the timeout, which is -1 for none.
 */
bool pool_finish(Pool *pool, int timeout_ms);

/* Waits for the work that has begun, and completes it. The rest must have been cancelled. */
void pool_destroy(Pool *pool);

void strand_init(Strand *strand, size_t most_backlog);

/* No thread sees the work before the loop's next tasks run, so a prompt cancel always wins. */
void pool_submit(Pool *pool, Strand *strand, Work *work);

/* True if the work had not begun; its `done` will then not run. */
bool pool_cancel(Pool *pool, Work *work);

/* Takes delivered results off the strand's backlog. */
void pool_deliver(Pool *pool, Strand *strand, size_t bytes);
