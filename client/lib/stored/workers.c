/* Workers: their deliveries and their heartbeats. */
#include <poll.h>
#include <sys/random.h>

#include "lib/stored/messages.h"

typedef struct Worker {
    uint64_t name;     /* on the wire */
    uint64_t received; /* the last lease whose callback has run */
    uint64_t lease_ns, renewed;
    phase_callback *on_revoked;
    bool finishing;
} Worker;

static void hear(phase_t *phase, Job *job, const Pb__Event *sent, phase_event event);

static const Handler worker_handler = {.hear = hear};

phase_id phase_work(phase_t *phase, const char *queue, phase_callback *each, void *context) {
    Pb__Work work = PB__WORK__INIT;

    if (handle_error(phase))
        return 0;
    if (getrandom(&work.worker, sizeof(work.worker), 0) < 0)
        fault_system(&phase->connection.fault, errno, "cannot name the worker");
    work.queue = job_text(phase, queue);
    Job *job = job_start(phase, PB__JOB__KIND_WORK, &work.base, each, context);
    Worker *worker = job_handle(phase, job, &worker_handler, sizeof(*worker));
    if (worker) {
        *worker = (Worker){.name = work.worker, .lease_ns = LIMIT_DEFAULT_LEASE};
        job->lasts = true;
        phase->riding.lasting++;
    }
    return job_id(job);
}

static Worker *worker_find(phase_t *phase, phase_id id) {
    Job *job = phase ? table_find(&phase->table, id) : NULL;
    return job && job->handler == &worker_handler ? job->state : NULL;
}

int phase_set_window(phase_t *phase, phase_id worker, uint32_t messages) {
    return job_set(phase, worker, "window", &messages);
}

int phase_set_lease(phase_t *phase, phase_id worker, int64_t lease) {
    Worker *found = worker_find(phase, worker);
    int r = job_set(phase, worker, "lease_ns", &lease);

    if (r == 0 && found)
        found->lease_ns = (uint64_t)lease;
    return r;
}

int phase_set_drain(phase_t *phase, phase_id worker) {
    protobuf_c_boolean drain = true;
    return job_set(phase, worker, "drain", &drain);
}

void phase_on_revoked(phase_t *phase, phase_id worker, phase_callback *callback) {
    Worker *found = worker_find(phase, worker);
    if (found)
        found->on_revoked = callback;
}

/* ---- Heartbeats ---- */

static int renew(Connection *connection, Worker *worker, uint64_t extension) {
    Pb__Renew request = PB__RENEW__INIT;

    if (connection->away || connection->fd < 0)
        return 0;
    request.worker = worker->name;
    request.extend_ns = extension;
    request.finish = worker->finishing;
    request.received = worker->received;
    worker->renewed = clock_now();
    connection_queue(connection, REQUEST(RENEW, renew, &request));
    return connection_flush(connection, extension > 0);
}

void phase_finish(phase_t *phase, phase_id worker) {
    Worker *found = worker_find(phase, worker);
    if (!found || handle_error(phase))
        return;
    found->finishing = true;
    renew(&phase->connection, found, 0);
    handle_update_fd(phase);
}

void workers_leave(phase_t *phase) {
    LIST_EACH(Job, job, &phase->table.jobs, link)
        phase_finish(phase, job->id);
}

int phase_extend(phase_t *phase, phase_id worker, int64_t duration) {
    Worker *found = worker_find(phase, worker);
    Connection spare;

    if (handle_error(phase))
        return handle_error(phase);
    if (!found || duration <= 0)
        return -EINVAL;
    if (!phase->connection.away &&
        poll(&(struct pollfd){.fd = phase->connection.fd, .events = POLLRDHUP}, 1, 0) == 0)
        return renew(&phase->connection, found, (uint64_t)duration);

    /* The daemon has gone, and the handle cannot move to the next one from inside a callback. */
    int r = connection_open(&spare, 0);
    if (r == 0)
        r = renew(&spare, found, (uint64_t)duration);
    connection_close(&spare);
    return r;
}

int phase_progress(phase_t *phase, phase_delivery delivery, double fraction) {
    Pb__Renew request = PB__RENEW__INIT;

    if (handle_error(phase))
        return handle_error(phase);
    if (!(fraction >= 0 && fraction <= 1)) /* so that NaN is refused too */
        return -EINVAL;
    if (phase->connection.away || phase->connection.fd < 0)
        return 0;
    request.worker = delivery.worker;
    request.job = delivery.job;
    request.lease = delivery.lease;
    request.progress = fraction;
    connection_queue(&phase->connection, REQUEST(RENEW, renew, &request));
    int r = connection_flush(&phase->connection, false);
    handle_update_fd(phase);
    return r;
}

/* ---- Events ---- */

static void deliver(phase_t *phase, Job *job, const Pb__Deliveries *all, phase_event event) {
    Worker *worker = job->state;
    const char *data = (const char *)all->data.data;

    for (size_t i = 0; i < all->n_jobs && !job->cancelled && !worker->finishing; i++) {
        event.job = event.delivery.job = all->jobs[i];
        event.delivery.attempt = all->attempts[i];
        worker->received = event.delivery.lease = all->leases[i];
        if (job->saved)
            job->saved->spec->work->received = worker->received;
        event.data = data;
        event.size = all->sizes[i];
        data += event.size + 1;
        callbacks_run(phase, job, &event);

        /* The daemon's request for a heartbeat waits behind these callbacks. */
        if (clock_now() - worker->renewed > worker->lease_ns / 4)
            renew(&phase->connection, worker, 0);
    }
}

static void hear(phase_t *phase, Job *job, const Pb__Event *sent, phase_event event) {
    Worker *worker = job->state;

    if (event.last) {
        job->then = NULL;
        callbacks_run(phase, job, &event);
        return;
    }
    if (sent->renew || worker->finishing)
        renew(&phase->connection, worker, 0);
    event.id = job->id;
    event.delivery.worker = worker->name;
    for (size_t i = 0; i < sent->n_revoked && worker->on_revoked && !job->cancelled; i++) {
        event.delivery.lease = sent->revoked[i];
        handle_call(phase, worker->on_revoked, &event, job->context);
        if (!phase->drain_by_phase)
            callbacks_drain(phase);
    }
    if (sent->deliveries)
        deliver(phase, job, sent->deliveries, event);
}
