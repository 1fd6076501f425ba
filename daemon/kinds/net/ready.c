/*
 * Readiness of a client's descriptor.
 *
 * epoll only says when to look. The answer comes from poll(2), in the job's place in the lane and
 * after the client has run all earlier callbacks, so none of them can have made it stale. poll(2)
 * also finds a regular file always ready, so epoll, which refuses one, never sees it.
 */
#include <poll.h>
#include <stdio.h>

#include "kinds/kinds.h"

_Static_assert(POLLIN == EPOLLIN && POLLOUT == EPOLLOUT && POLLRDHUP == EPOLLRDHUP,
               "one mask serves both");

typedef struct ReadyJob {
    Job job;
    Watcher watcher; /* on the step's descriptor */
    Task probe;
    Pb__Readiness found;
} ReadyJob;

static const char *validate(const Step *step) {
    const Pb__Ready *spec = step->spec->ready;

    if (!spec->readable && !spec->writable)
        return "a `ready` job waits for `readable`, `writable` or both";
    if (step->spec->parent)
        return "a `ready` job uses up its descriptor, so it cannot have a parent";
    if (spec->error && !strerrorname_np(spec->error))
        return "`error` is not an errno value";
    return NULL;
}

static void fail(Job *job, int number) {
    Fault fault;
    fault_system(&fault, number, "cannot wait for the descriptor");
    job_fail(job, &fault);
}

static void look_in_next_poll(ReadyJob *ready) {
    lane_queue(job_lane(&ready->job), QUEUE_POLL, &ready->probe);
}

static void on_hint(Watcher *watcher, uint32_t events) {
    ReadyJob *ready = CONTAINER_OF(watcher, ReadyJob, watcher);
    loop_watch(&job_runtime(&ready->job)->loop, watcher, 0);
    look_in_next_poll(ready);
}

/* After a hangup or an error no call blocks, so the job is ready for all that it asked. */
static void fire_now(ReadyJob *ready, int events) {
    Job *job = &ready->job;
    const Pb__Ready *spec = job_spec(job)->ready;

    pb__readiness__init(&ready->found);
    ready->found.readable = spec->readable && events & (POLLIN | POLLRDHUP | POLLHUP | POLLERR);
    ready->found.writable = spec->writable && events & (POLLOUT | POLLHUP | POLLERR);
    ready->found.hangup = (events & (POLLRDHUP | POLLHUP | POLLERR)) != 0;
    job_fire_now(job);
}

static void probe(Task *task) {
    ReadyJob *ready = CONTAINER_OF(task, ReadyJob, probe);
    Job *job = &ready->job;
    const Pb__Ready *spec = job_spec(job)->ready;
    uint32_t wanted = (spec->readable ? POLLIN | POLLRDHUP : 0) | (spec->writable ? POLLOUT : 0);
    struct pollfd state = {.fd = ready->watcher.fd, .events = (short)wanted};
    int r = 0;

    if (poll(&state, 1, 0) < 0)
        r = -errno;
    else if (state.revents & POLLNVAL)
        r = -EBADF;
    else if (!state.revents)
        r = loop_watch(&job_runtime(job)->loop, &ready->watcher, wanted);
    else if (job_scope(job)->callbacks_due)
        lane_retry(job_lane(job), task);
    else
        fire_now(ready, state.revents);
    if (r < 0)
        fail(job, -r);
}

/* It would report the daemon's signals, and never the client's. */
static bool is_signalfd(int fd) {
    static const char name[] = "anon_inode:[signalfd]";
    char path[64], target[sizeof(name)] = "";

    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return readlink(path, target, sizeof(target)) > 0 && memcmp(target, name, sizeof(name)) == 0;
}

static void start(Job *job) {
    ReadyJob *ready = (ReadyJob *)job;
    const FdList *fd_list = job_step(job)->fd_list;

    task_init(&ready->probe, probe);
    if (!fd_list) {
        int error = job_spec(job)->ready->error;
        fail(job, error ? error : EBADF);
        return;
    }
    if (is_signalfd(fd_list->fds[0])) {
        Fault fault;
        fault_set(&fault, EINVAL, "a signalfd works only in its own process: use a pipe");
        job_fail(job, &fault);
        return;
    }
    ready->watcher = (Watcher){.fd = fd_list->fds[0], .ready = on_hint};
    look_in_next_poll(ready);
}

static bool report(Job *job, Pb__Event *event) {
    ReadyJob *ready = (ReadyJob *)job;

    event->ready = &ready->found;
    event->last = job_count_reached(job, job_spec(job)->ready->count);
    if (!event->last)
        look_in_next_poll(ready);
    return true;
}

static bool cancel(Job *job) {
    ReadyJob *ready = (ReadyJob *)job;

    task_stop(&ready->probe);
    loop_watch(&job_runtime(job)->loop, &ready->watcher, 0);
    return true;
}

/* The step would keep it for as long as any job of its plan lives. */
static void release(Job *job) {
    if (job_step(job)->fd_list)
        fd_close(&job_step(job)->fd_list->fds[0]);
}

const Kind ready_kind = {
    .size = sizeof(ReadyJob),
    .descriptors = 1,
    .validate = validate,
    .start = start,
    .report = report,
    .cancel = cancel,
    .release = release,
};
