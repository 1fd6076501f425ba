/* The end of a process. A pidfd names the process itself, whoever gets its number afterwards. */
#include <sys/pidfd.h>

#include "kinds/kinds.h"

typedef struct PidJob {
    Job job;
    Watcher process;
} PidJob;

static const char *validate(const Step *step) {
    return step->spec->pid->pid > 0 ? NULL : "`pid` must be the number of a process, 1 or more";
}

static bool stop(Job *job) {
    loop_close(&job_runtime(job)->loop, &CONTAINER_OF(job, PidJob, job)->process);
    return true;
}

static void on_ended(Watcher *process, uint32_t events) {
    Job *job = &CONTAINER_OF(process, PidJob, process)->job;
    stop(job);
    job_finish(job, QUEUE_POLL);
}

static void start(Job *job) {
    Watcher *process = &CONTAINER_OF(job, PidJob, job)->process;
    pid_t pid = job_spec(job)->pid->pid;
    Fault fault;

    *process = (Watcher){.fd = pidfd_open(pid, 0), .ready = on_ended};
    int r = process->fd < 0 ? -errno : loop_watch(&job_runtime(job)->loop, process, EPOLLIN);
    if (r == 0)
        return;

    stop(job);
    if (r == -ESRCH) {
        job_finish(job, QUEUE_POLL);
        return;
    }
    if (r == -EINVAL || r == -ENOENT) /* which of them depends on the kernel */
        fault_set(&fault, EINVAL, "cannot wait for %d: it is a thread, not a process", pid);
    else
        fault_system(&fault, -r, "cannot wait for process %d", pid);
    job_fail(job, &fault);
}

const Kind pid_kind = {
    .size = sizeof(PidJob),
    .validate = validate,
    .start = start,
    .cancel = stop,
};
