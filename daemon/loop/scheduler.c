/* Apart from the loop, because the kernel's scheduling headers clash with glibc's. */
#include "loop/scheduler.h"

#include <linux/sched.h>
#include <linux/sched/types.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHORTEST_SLICE_NS 100000

void scheduler_shorten_slice(void) {
    struct sched_attr wish = {0};

    /* Resetting on fork would take from commands a priority that the user has given us. */
    if (syscall(SYS_sched_getattr, 0, &wish, sizeof(wish), 0) < 0 ||
        wish.sched_policy != SCHED_NORMAL || wish.sched_nice < 0)
        return;
    wish.sched_flags = SCHED_FLAG_RESET_ON_FORK;
    wish.sched_runtime = SHORTEST_SLICE_NS;
    syscall(SYS_sched_setattr, 0, &wish, 0);
}
