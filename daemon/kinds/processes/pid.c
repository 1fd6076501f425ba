/* The end of a process. A pidfd names the process itself, whoever gets its number afterwards. */

#include "common/pidfd.h"
#include "common/process/process.h"
#include "kinds/boot.h"
#include "kinds/kinds.h"

typedef struct PidJob {
    Job job;
    Watcher process;
    uint64_t boot, started; /* as in a Checkpoint */
} PidJob;

static const char *validate(const Step *step) {
    if (step->spec->pid->pid <= 0)
        return "`pid` must be the number of a process, 1 or more";
    return NULL;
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

/* A process that /proc hides has the start time 0. */
static int identify(PidJob *job, pid_t pid) {
    Process process = {0};

    int r = boot_digest_read(&job->boot);
    if (r == 0)
        r = process_read(pid, &process);
    job->started = process.started;
    return r == -ESRCH ? 0 : r;
}

static int watch_process(PidJob *job, pid_t pid) {
    Runtime *runtime = job_runtime(&job->job);

    job->process = (Watcher){.fd = -1, .ready = on_ended};
    int fd = pidfd_open(pid, 0);
    if (fd < 0)
        return -errno;
    job->process.fd = runtime_grant(runtime, fd);
    if (job->process.fd < 0)
        return job->process.fd;
    return loop_watch(&runtime->loop, &job->process, EPOLLIN);
}

/* With a checkpoint, only the process that it names will do. */
static void await_end(Job *job, const Pb__Checkpoint *known) {
    PidJob *self = CONTAINER_OF(job, PidJob, job);
    pid_t pid = job_spec(job)->pid->pid;
    Fault fault;

    int r = watch_process(self, pid);
    if (r == 0 && scope_is_stored(job_scope(job)))
        r = identify(self, pid);
    bool is_thread = r == -EINVAL || r == -ENOENT; /* which of them depends on the kernel */
    bool is_stranger =
        known && (is_thread || (r == 0 && (self->boot != known->boot ||
                                           self->started != known->process_started)));
    if (is_stranger)
        self->boot = 0; /* so that a save before its callback does not adopt the stranger */
    else if (r == 0)
        return;

    stop(job);
    if (r == -ESRCH || is_stranger) {
        job_finish(job, QUEUE_POLL);
        return;
    }
    if (is_thread)
        fault_set(&fault, EINVAL, "cannot wait for %d: it is a thread, not a process", pid);
    else
        fault_system(&fault, -r, "cannot wait for process %d", pid);
    job_fail(job, &fault);
}

static void start(Job *job) {
    await_end(job, NULL);
}

static void save(const Job *job, Pb__Checkpoint *checkpoint) {
    checkpoint->boot = ((const PidJob *)job)->boot;
    checkpoint->process_started = ((const PidJob *)job)->started;
}

const Kind pid_kind = {
    .size = sizeof(PidJob),
    .validate = validate,
    .start = start,
    .cancel = stop,
    .save = save,
    .resume = await_end,
};
