/* Workers: their deliveries and their heartbeats. */
#include <poll.h>
#include <sys/random.h>

#include "lib/messages.h"
#include "proto/limits.h"

phase_id phase_work(phase_t *phase, const char *queue, phase_callback *each, void *context) {
    Pb__Work work = PB__WORK__INIT;

    if (handle_error(phase))
        return 0;
    if (getrandom(&work.worker, sizeof(work.worker), 0) < 0)
        fault_system(&phase->connection.fault, errno, "cannot name the worker");
    work.queue = job_text(phase, queue);
    Record *record = job_start(phase, PB__JOB__KIND_WORK, &work.base, each, context);
    Lasting *worker = record ? lasting_get(phase, record) : NULL;
    if (worker) {
        worker->worker = work.worker;
        worker->lease_ns = LIMIT_DEFAULT_LEASE;
        record->lasts = phase->drafts_messages = true;
        phase->lasting++;
    }
    return job_id(record);
}

int phase_set_window(phase_t *phase, phase_id worker, uint32_t messages) {
    return job_set(phase, worker, "window", &messages, sizeof(messages));
}

int phase_set_lease(phase_t *phase, phase_id worker, int64_t lease) {
    return job_set(phase, worker, "lease_ns", &lease, sizeof(lease));
}

int phase_set_drain(phase_t *phase, phase_id worker) {
    protobuf_c_boolean drain = true;
    return job_set(phase, worker, "drain", &drain, sizeof(drain));
}

static Lasting *worker_of(const Record *record) {
    return record && record->lasting && record->lasting->worker ? record->lasting : NULL;
}

static Lasting *worker_find(phase_t *phase, phase_id id) {
    return phase ? worker_of(table_find(&phase->table, id)) : NULL;
}

void phase_on_revoked(phase_t *phase, phase_id worker, phase_callback *callback) {
    Lasting *found = worker_find(phase, worker);
    if (found)
        found->on_revoked = callback;
}

/* ---- Heartbeats ---- */

static int renew(Connection *connection, Lasting *worker, uint64_t extension) {
    Pb__Renew request = PB__RENEW__INIT;

    if (connection->away)
        return 0;
    request.worker = worker->worker;
    request.extend_ns = extension;
    request.finish = worker->finishing;
    request.received = worker->received;
    worker->renewed = clock_now();
    connection_queue(connection, REQUEST(RENEW, renew, &request));
    return connection_flush(connection, extension > 0);
}

void phase_finish(phase_t *phase, phase_id worker) {
    Lasting *found = worker_find(phase, worker);
    if (!found || handle_error(phase))
        return;
    found->finishing = true;
    renew(&phase->connection, found, 0);
    handle_update_fd(phase);
}

void workers_leave(phase_t *phase) {
    LIST_EACH(Record, record, &phase->table.records, link)
        if (worker_of(record))
            phase_finish(phase, record->id);
}

int phase_extend(phase_t *phase, phase_id worker, int64_t duration) {
    Lasting *found = worker_find(phase, worker);
    Connection spare;

    if (handle_error(phase) || !found || duration <= 0)
        return handle_error(phase) ?: -EINVAL;
    if (!phase->connection.away &&
        poll(&(struct pollfd){.fd = phase->connection.fd, .events = POLLRDHUP}, 1, 0) == 0)
        return renew(&phase->connection, found, (uint64_t)duration);

    /* The daemon has gone, and the handle cannot move to the next one from inside a callback. */
    int r = connection_open(&spare, 0) ?: renew(&spare, found, (uint64_t)duration);
    connection_close(&spare);
    return r;
}

/* ---- Events ---- */

static void deliver(phase_t *phase, Record *record, const Pb__Deliveries *all, phase_event event) {
    Lasting *worker = record->lasting;
    const char *data = (const char *)all->data.data;

    for (size_t i = 0; i < all->n_jobs && !record->cancelled && !worker->finishing; i++) {
        event.job = event.delivery.job = all->jobs[i];
        event.delivery.attempt = all->attempts[i];
        worker->received = event.delivery.lease = all->leases[i];
        event.data = data;
        event.size = all->sizes[i];
        data += event.size + 1;
        callbacks_run(phase, record, &event);

        /* The daemon's request for a heartbeat waits behind these callbacks. */
        if (clock_now() - worker->renewed > worker->lease_ns / 4)
            renew(&phase->connection, worker, 0);
    }
}

void worker_hear(phase_t *phase, Record *record, const Pb__Event *sent, phase_event event) {
    Lasting *worker = record->lasting;

    if (event.last) {
        record->then = NULL;
        callbacks_run(phase, record, &event);
        return;
    }
    if (sent->renew || worker->finishing)
        renew(&phase->connection, worker, 0);
    event.id = record->id;
    event.delivery.worker = worker->worker;
    for (size_t i = 0; i < sent->n_revoked && worker->on_revoked && !record->cancelled; i++) {
        event.delivery.lease = sent->revoked[i];
        handle_call(phase, worker->on_revoked, &event, record->context);
        if (!phase->drain_by_phase)
            callbacks_drain(phase);
    }
    if (sent->deliveries)
        deliver(phase, record, sent->deliveries, event);
}
