#include "keeper/vfork_pool.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

typedef struct Launch {
    Child *child;
    Arena arena;            /* holds both */
    atomic_uint references; /* the loop's and a thread's */
} Launch;

static struct {
    sem_t work;
    Launch *next; /* the loop waits until a thread has taken it */
    atomic_uint idle_threads;
    bool has_threads;
} pool;

static void launch_unref(Launch *launch) {
    if (atomic_fetch_sub(&launch->references, 1) > 1)
        return;
    Arena arena = launch->arena;
    arena_free(&arena);
}

static void wait_for(sem_t *semaphore) {
    while (sem_wait(semaphore) < 0)
        continue;
}

static pid_t run_until_exec(Child *child) {
    // NOLINTBEGIN(clang-analyzer-*fork): the child does what that of posix_spawn() does, and more
    pid_t pid = vfork();
    if (pid == 0)
        child_run(child);
    // NOLINTEND(clang-analyzer-*fork)
    return pid < 0 ? -errno : pid;
}

/* It never exits, since that would signal each of its children that has set PR_SET_PDEATHSIG. */
static void *run_thread(void *unused) {
    for (;;) {
        wait_for(&pool.work);
        Launch *launch = pool.next;
        launch->child->pid = run_until_exec(launch->child);
        pool.idle_threads++;
        sem_post(&launch->child->has_begun); /* in case it never got so far */
        launch_unref(launch);
    }
    return NULL;
}

static int reserve_thread(void) {
    pthread_t thread;

    if (!pool.has_threads)
        sem_init(&pool.work, 0, 0);
    pool.has_threads = true;
    if (pool.idle_threads == 0)
        return -pthread_create(&thread, NULL, run_thread, NULL);
    pool.idle_threads--;
    return 0;
}

pid_t vfork_pool_start(Child *child, Arena *arena) {
    Launch *launch = arena_alloc(arena, sizeof(*launch));
    int r = launch ? reserve_thread() : -ENOMEM;
    if (r < 0)
        return r;

    *launch = (Launch){.child = child, .arena = *arena, .references = 2};
    *arena = (Arena){0};
    pool.next = launch;
    sem_post(&pool.work);
    wait_for(&child->has_begun);

    pid_t pid = child->pid;
    launch_unref(launch);
    return pid;
}
