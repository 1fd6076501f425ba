#include "keeper/clone.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>

#include "common/macros.h"
#include "proto/limits.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#define STACK_SIZE (8 * MIB)  /* execvpe() may put a pointer there for each argument */
#define STACK_KEPT (64 * KIB) /* at the top, for the thread's own calls */

enum {
    MOST_LENDERS = 16
};

typedef struct Lender {
    sem_t is_ready;
    char *stack;          /* where the child's begins. NULL until the thread exists */
    void *thread_pointer; /* which leads to its errno */
    _Atomic pid_t in_use; /* the kernel clears it when the child executes or exits */
    Child child;
    Arena arena;
} Lender;

static Lender lenders[MOST_LENDERS];

static void *lend(void *argument) {
    Lender *lender = argument;

    lender->stack = (char *)__builtin_frame_address(0) - STACK_KEPT;
    lender->thread_pointer = __builtin_thread_pointer();
    sem_post(&lender->is_ready);
    for (;;)
        pause();
    return NULL;
}

static bool create_thread(Lender *lender) {
    pthread_attr_t attributes;
    pthread_t id;

    sem_init(&lender->is_ready, 0, 0);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int error = pthread_create(&id, &attributes, lend, lender);
    pthread_attr_destroy(&attributes);
    while (!error && sem_wait(&lender->is_ready) < 0)
        continue;
    return !error;
}

static Lender *free_lender(void) {
#ifdef __SANITIZE_THREAD__
    return NULL; /* it takes each clone() for a fork() */
#endif
    for (Lender *lender = lenders; lender < lenders + MOST_LENDERS; lender++)
        if (!lender->in_use)
            return lender->stack || create_thread(lender) ? lender : NULL;
    return NULL;
}

static int run_child(void *child) {
    child_run(child);
}

pid_t clone_start(const Child *child, Arena *arena) {
    Lender *lender = free_lender();
    if (!lender)
        return -1;

#ifdef __SANITIZE_ADDRESS__ /* the last child never returned from its calls */
    ASAN_UNPOISON_MEMORY_REGION(lender->stack - STACK_KEPT, STACK_KEPT);
#endif
    lender->child = *child;
    lender->child.shares_memory = true;
    lender->in_use = true;
    pid_t pid =
        clone(run_child, lender->stack, CLONE_VM | CLONE_SETTLS | CLONE_CHILD_CLEARTID | SIGCHLD,
              &lender->child, NULL, lender->thread_pointer, &lender->in_use);
    if (pid < 0) {
        lender->in_use = false;
        return -1;
    }
    arena_free(&lender->arena);
    lender->arena = *arena;
    *arena = (Arena){0};
    return pid;
}

void clones_collect(void) {
    for (Lender *lender = lenders; lender < lenders + MOST_LENDERS; lender++)
        if (!lender->in_use)
            arena_free(&lender->arena);
}
