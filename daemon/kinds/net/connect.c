/* Dials each endpoint of an address in turn, and becomes a stream once one accepts. */
#include "kinds/kinds.h"
#include "kinds/net/lookup.h"
#include "kinds/net/socket_file.h"
#include "kinds/net/stream.h"

#define FIRST_BACK_OFF (2 * NS_PER_MS)
#define LONGEST_BACK_OFF (100 * NS_PER_MS)

typedef struct Connect {
    Stream stream;
    Lookup *lookup;
    SocketFile file;
    Endpoints endpoints;
    size_t tried;
    Watcher attempt;
    int error; /* the one to report, of this round's attempts */
    uint64_t back_off;
} Connect;

static void begin_round(Task *task);
static void dial_next(Connect *dialer);

static const Pb__Connect *spec_of(const Connect *dialer) {
    return job_spec(&dialer->stream.job)->connect;
}

static const char *validate(const Step *step) {
    const Pb__Connect *spec = step->spec->connect;
    Address address;

    const char *cause = address_parse(step->caller, spec->address, &address);
    if (cause)
        return cause;
    if (!address.is_path && address.port == 0)
        return "port 0 is only for a listen";
    return NULL;
}

static void wait_for(Job *job, uint64_t delay, void (*run)(Task *task)) {
    job->timer.task.run = run;
    loop_start_timer(&job_runtime(job)->loop, &job->timer, clock_now() + delay);
}

static void end_attempt(Connect *dialer) {
    timer_stop(&dialer->stream.job.timer);
    loop_close(&job_runtime(&dialer->stream.job)->loop, &dialer->attempt);
}

static void back_off(Connect *dialer) {
    dialer->back_off = MIN(MAX(2 * dialer->back_off, FIRST_BACK_OFF), LONGEST_BACK_OFF);
    wait_for(&dialer->stream.job, dialer->back_off, begin_round);
}

static void fail_round(Connect *dialer, const Fault *fault) {
    bool permanent = fault->number == EACCES || fault->number == ENAMETOOLONG;

    if (spec_of(dialer)->retry && !permanent)
        back_off(dialer);
    else
        job_fail(&dialer->stream.job, fault);
}

static void fail_round_with(Connect *dialer, int error) {
    Fault fault;
    fault_system(&fault, -error, "cannot connect to %.*s", BYTES_ARGS(spec_of(dialer)->address));
    fail_round(dialer, &fault);
}

/* A refusal says more than that a family of addresses is out of reach. */
static void note_error(Connect *dialer, int error) {
    end_attempt(dialer);
    if (!dialer->error || error == -ECONNREFUSED)
        dialer->error = error;
}

static void on_attempt_slow(Task *task) {
    Connect *dialer = CONTAINER_OF(task, Connect, stream.job.timer.task);
    note_error(dialer, -ETIMEDOUT);
    dial_next(dialer);
}

static void on_attempt_over(Watcher *attempt, uint32_t events) {
    Connect *dialer = CONTAINER_OF(attempt, Connect, attempt);
    Endpoint local = endpoint_local(attempt->fd), remote = endpoint_remote(attempt->fd);
    char text[ENDPOINT_TEXT];
    int error = 0;

    /* A peer that accepted and then reset leaves its error for the stream to find. */
    if (!remote.any.sa_family)
        getsockopt(attempt->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof(error)});
    else if (memcmp(&local.v6, &remote.v6, sizeof(local.v6)) == 0)
        error = ECONNREFUSED; /* TCP lets a socket that drew the port it dials answer itself */
    if (error) {
        note_error(dialer, -error);
        dial_next(dialer);
        return;
    }

    loop_watch(&job_runtime(&dialer->stream.job)->loop, attempt, 0);
    int fd = fd_take(&attempt->fd);
    end_attempt(dialer);
    stream_open(&dialer->stream, fd, bytes_of_string(endpoint_text(&remote, text)));
}

static int dial(Connect *dialer, const Endpoint *endpoint) {
    int fd = dialer->attempt.fd =
        runtime_grant(job_runtime(&dialer->stream.job), endpoint_socket(endpoint));
    if (fd < 0)
        return fd;
    if (connect(fd, &endpoint->any, sizeof(*endpoint)) < 0 && errno != EINPROGRESS)
        return -errno;
    return loop_watch(&job_runtime(&dialer->stream.job)->loop, &dialer->attempt, EPOLLOUT);
}

static void dial_next(Connect *dialer) {
    while (dialer->tried < dialer->endpoints.count) {
        int r = dial(dialer, &dialer->endpoints.each[dialer->tried++]);
        if (r == 0) {
            if (dialer->tried < dialer->endpoints.count)
                wait_for(&dialer->stream.job, LIMIT_ATTEMPT, on_attempt_slow);
            return;
        }
        note_error(dialer, r);
    }
    fail_round_with(dialer, dialer->error);
}

static void on_resolved(Job *job, const Endpoints *endpoints, const Fault *fault) {
    Connect *dialer = (Connect *)job;

    if (fault) {
        fail_round(dialer, fault);
        return;
    }
    dialer->endpoints = *endpoints;
    dialer->tried = 0;
    dialer->error = 0;
    dial_next(dialer);
}

static void on_path_dialled(Job *job, int fd, const char *path) {
    Connect *dialer = (Connect *)job;

    if (fd >= 0)
        stream_open(&dialer->stream, fd, bytes_of_string(path));
    else if (fd == -EAGAIN) /* its backlog is full, and the kernel has no way to wait for that */
        back_off(dialer);
    else
        fail_round_with(dialer, fd);
}

static Address address_of(const Connect *dialer) {
    Address address;

    address_parse(job_step(&dialer->stream.job)->caller, spec_of(dialer)->address, &address);
    return address;
}

static void look_up(Task *task) {
    Connect *dialer = CONTAINER_OF(task, Connect, stream.job.timer.task);
    Address address = address_of(dialer);

    lookup_start(&dialer->lookup, &dialer->stream.job, &address, on_resolved);
}

/* On loopback connect(2) does the whole handshake, so a thousand at once would stall the loop. */
static void begin_round(Task *task) {
    Connect *dialer = CONTAINER_OF(task, Connect, stream.job.timer.task);
    Job *job = &dialer->stream.job;

    if (address_of(dialer).is_path) {
        socket_file_connect(&dialer->file, job, spec_of(dialer)->address, on_path_dialled);
        return;
    }
    task->run = look_up;
    task_queue_add(&job_scope(job)->connects, task);
}

static void start(Job *job) {
    Connect *dialer = (Connect *)job;

    dialer->stream.half_open = spec_of(dialer)->half_open;
    dialer->attempt = (Watcher){.fd = -1, .ready = on_attempt_over};
    begin_round(&job->timer.task);
}

static bool describe(const QueuedEvent *queued, Pb__Event *event) {
    event->last = job_count_reached(queued->job, job_spec(queued->job)->connect->count);
    return stream_describe(queued, event);
}

static bool cancel(Job *job) {
    Connect *dialer = (Connect *)job;

    lookup_cancel(&dialer->lookup);
    socket_file_cancel(&dialer->file);
    if (dialer->attempt.events)
        end_attempt(dialer);
    return stream_cancel(job);
}

const Kind connect_kind = {
    .size = sizeof(Connect),
    .validate = validate,
    .start = start,
    .report = stream_report,
    .describe = describe,
    .cancel = cancel,
    .release = stream_release,
};
