#include "keeper/vfork_pool.h"

#include <pthread.h>
#include <stdatomic.h>

/* While it is busy, `child` and `arena` are the thread's. Otherwise all of it is the loop's. */
typedef struct Thread {
    struct Thread *next;
    atomic_bool busy;
    sem_t has_work, has_begun;
    Child child;
    Arena arena;
    _Atomic pid_t result; /* of vfork(), or 0 until that has returned */
} Thread;

static Thread *threads;

static void wait_for(sem_t *semaphore) {
    while (sem_wait(semaphore) < 0)
        continue;
}

static pid_t run_until_exec(const Child *child) {
    // NOLINTBEGIN(clang-analyzer-*fork): the child does what that of posix_spawn() does, and more
    pid_t pid = vfork();
    if (pid == 0)
        child_run(child);
    // NOLINTEND(clang-analyzer-*fork)
    return pid < 0 ? -errno : pid;
}

/* It never exits, since that would signal each of its children that has set PR_SET_PDEATHSIG. */
static void *run_thread(void *argument) {
    Thread *thread = argument;

    for (;;) {
        wait_for(&thread->has_work);
        thread->result = run_until_exec(&thread->child);
        sem_post(&thread->has_begun); /* in case the child never got so far */
        arena_free(&thread->arena);
        thread->busy = false;
    }
    return NULL;
}

/* NULL with errno set, if a new one is needed and cannot be had. */
static Thread *idle_thread(void) {
    pthread_t id;

    for (Thread *thread = threads; thread; thread = thread->next)
        if (!thread->busy)
            return thread;

    Thread *thread = calloc(1, sizeof(*thread));
    if (!thread)
        return NULL;
    sem_init(&thread->has_work, 0, 0);
    int error = pthread_create(&id, NULL, run_thread, thread);
    if (error) {
        free(thread);
        errno = error;
        return NULL;
    }
    thread->next = threads;
    threads = thread;
    return thread;
}

pid_t vfork_pool_start(const Child *child, Arena *arena) {
    Thread *thread = idle_thread();
    if (!thread)
        return -errno;

    thread->busy = true;
    thread->result = 0;
    thread->child = *child;
    thread->child.has_begun = &thread->has_begun;
    thread->arena = *arena;
    *arena = (Arena){0};
    sem_init(&thread->has_begun, 0, 0);
    sem_post(&thread->has_work);
    wait_for(&thread->has_begun);
    return thread->result ? thread->result : child->slot->pid;
}
