/* A worker's job: each event has all that has come up for it since the last. */
#include "kinds/kinds.h"
#include "registry/messages/worker.h"
#include "registry/registry.h"

#define LARGEST_EVENT MIB /* of data, but for the message that passes it */

typedef struct WorkJob {
    Job job;
    Operation attach;
    Pb__Deliveries deliveries;
    Buffer jobs, leases, attempts, sizes, data, revoked;
} WorkJob;

static const char *validate(const Step *step) {
    const Pb__Work *work = step->spec->work;

    if (work->worker == 0)
        return "a worker needs a random number in `worker`";
    if (work->received > INT64_MAX)
        return "`received` is not the number of a lease";
    if (work->has_window_case && (work->window == 0 || work->window > LIMIT_WINDOW))
        return "a worker's window is from 1 to 65536 messages";
    if (work->has_lease_case &&
        (work->lease_ns < LIMIT_SHORTEST_LEASE || work->lease_ns > LIMIT_DURATION))
        return "a lease is from 10 ms to 100 years";
    return name_check(work->queue);
}

/* NULL before it is attached, and after it has ended. */
static Worker *worker_of(const Job *job) {
    Worker *worker = worker_find(job_runtime(job)->registry, job_spec(job)->work->worker);
    return worker && worker->job == job ? worker : NULL;
}

static int attach(Operation *operation, Registry *registry, Fault *fault) {
    return worker_attach(operation->job, fault);
}

static void start(Job *job) {
    static const OperationType type = {.apply = attach};
    operation_submit(job_runtime(job)->registry, &((WorkJob *)job)->attach, &type, job);
}

static bool cancel(Job *job) {
    Worker *worker = worker_of(job);
    if (worker)
        worker_depart(worker);
    return true;
}

static int add_delivery(WorkJob *work, const Message *message) {
    uint64_t id = message_id(message);
    uint32_t attempt = message->standing.attempts + 1, size = (uint32_t)message->data.len;

    return buffer_append(&work->jobs, &id, sizeof(id))
               ?: buffer_append(&work->leases, &message->standing.lease, sizeof(uint64_t))
               ?: buffer_append(&work->attempts, &attempt, sizeof(attempt))
               ?: buffer_append(&work->sizes, &size, sizeof(size))
               ?: buffer_append(&work->data, message->data.data, size)
               ?: buffer_append(&work->data, "", 1);
}

/* Returns how many there are. */
static size_t gather_deliveries(WorkJob *work, Worker *worker) {
    size_t count = 0;

    for (const Message *message; (message = worker_send_next(worker));) {
        if (add_delivery(work, message) < 0) {
            scope_fail(job_scope(&work->job), -ENOMEM);
            return 0;
        }
        count++;
        if (buffer_size(&work->data) >= LARGEST_EVENT) {
            worker_notify(worker);
            break;
        }
    }
    return count;
}

static void release(Job *job) {
    WorkJob *work = (WorkJob *)job;
    Buffer *buffers[] = {&work->jobs,  &work->leases, &work->attempts,
                         &work->sizes, &work->data,   &work->revoked};

    for (size_t i = 0; i < ARRAY_SIZE(buffers); i++)
        buffer_free(buffers[i]);
}

static bool report(Job *job, Pb__Event *event) {
    WorkJob *work = (WorkJob *)job;
    Pb__Deliveries *out = &work->deliveries;
    Worker *worker = worker_of(job);

    if (!worker)
        return false;
    release(job);
    work->revoked = worker->revoked;
    worker->revoked = (Buffer){0};
    event->revoked = buffer_data(&work->revoked);
    event->n_revoked = buffer_size(&work->revoked) / sizeof(uint64_t);
    event->renew = worker->renew;
    worker->renew = false;

    pb__deliveries__init(out);
    out->n_jobs = out->n_leases = out->n_attempts = out->n_sizes = gather_deliveries(work, worker);
    out->jobs = buffer_data(&work->jobs);
    out->leases = buffer_data(&work->leases);
    out->attempts = buffer_data(&work->attempts);
    out->sizes = buffer_data(&work->sizes);
    out->data = bytes_of(buffer_data(&work->data), buffer_size(&work->data));
    event->deliveries = out->n_jobs > 0 ? out : NULL;
    return true;
}

const Kind work_kind = {
    .size = sizeof(WorkJob),
    .validate = validate,
    .start = start,
    .report = report,
    .cancel = cancel,
    .release = release,
};
