#include "registry/messages/worker.h"

#include <search.h>

#include "registry/announce.h"
#include "registry/registry.h"

#define TIME_TO_RETURN NS_PER_S /* after a restart, however short the lease */
#define HEARTBEATS 3            /* in one lease */

static int compare_names(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right; /* a worker starts so */
    return (a > b) - (a < b);
}

Worker *worker_find(Registry *registry, uint64_t name) {
    Worker **found = tfind(&name, &registry->workers, compare_names);
    return found ? *found : NULL;
}

void worker_notify(Worker *worker) {
    if (worker->job && !task_queued(&worker->job->timer.task))
        job_fire(worker->job, QUEUE_POLL);
}

static void update_appetite(Worker *worker) {
    if (!worker->job || worker->lapsed || worker->finishing || worker->exclusive ||
        worker->held >= worker->window) {
        list_remove(&worker->in_hungry);
    } else if (!list_linked(&worker->in_hungry)) {
        list_append(&worker->queue->mailbox.hungry, &worker->in_hungry);
        queue_unsettle(worker->queue);
    }
}

/* ---- Losing leases ---- */

void worker_revoke(Message *message) {
    Worker *worker = message->worker;

    if (!message->sent || !worker->job)
        return;
    if (buffer_append(&worker->revoked, &message->standing.lease, sizeof(uint64_t)) < 0)
        scope_fail(job_scope(worker->job), -ENOMEM);
    worker_notify(worker);
}

void worker_let_go(Message *message) {
    Worker *worker = message->worker;

    list_remove(&message->in_worker);
    message->worker = NULL;
    worker->exclusive = false;
    if (--worker->held == 0 && worker->job)
        queue_unsettle(worker->queue); /* the next message may need an idle worker */
    update_appetite(worker);
    if (worker->job && worker->finishing && worker->held == 0)
        worker_end(worker);
}

static void give_back_after(Worker *worker, uint64_t received) {
    LIST_EACH(Message, message, &worker->unsent, in_worker)
        message_give_back(message);
    LIST_EACH(Message, message, &worker->sent, in_worker)
        if (message->standing.lease > received)
            message_give_back(message);
}

static void fail_all(Worker *worker, Pb__Cause cause) {
    uint64_t now = clock_read(CLOCK_REALTIME);

    give_back_after(worker, UINT64_MAX);
    bool had_several = worker->held > 1;
    LIST_EACH(Message, message, &worker->sent, in_worker) {
        worker_revoke(message);
        message->standing.alone = true;
        if (had_several)
            message_suspect(message, cause);
        else
            message_fail(message, cause, 0, now);
    }
}

/* ---- Time ---- */

static void prolong(Worker *worker, uint64_t duration) {
    worker->expires = MAX(worker->expires, clock_now() + duration);
}

static void start_timer(Worker *worker) {
    loop_start_timer(worker->registry->loop, &worker->timer,
                     MIN(clock_now() + worker->lease_ns / HEARTBEATS, worker->expires));
}

static void on_timer(Task *task) {
    Worker *worker = CONTAINER_OF(task, Worker, timer.task);
    uint64_t now = clock_now();

    if (list_linked(&worker->departure.link))
        return;
    if (now > worker->timer.deadline + worker->lease_ns / HEARTBEATS)
        prolong(worker, worker->lease_ns); /* we stood still, and asked for no heartbeat */

    worker->renew = worker->held > 0;
    if (worker->renew)
        worker_notify(worker);
    if (worker->held > 0 && now < worker->expires) {
        start_timer(worker);
    } else if (!worker->job) {
        give_back_after(worker, 0);
        tdelete(worker, &worker->registry->workers, compare_names);
        buffer_free(&worker->revoked);
        free(worker);
    } else if (worker->held > 0) {
        worker->lapsed = true;
        fail_all(worker, PB__CAUSE__CAUSE_LAPSED);
    }
}

void worker_renew(Registry *registry, const Pb__Renew *renew) {
    Worker *worker = worker_find(registry, renew->worker);
    uint64_t duration = MIN(renew->extend_ns, LIMIT_DURATION);

    if (!worker)
        return;
    prolong(worker, MAX(worker->lease_ns, duration));
    if (duration > worker->lease_ns) { /* the next daemon must wait as long */
        LIST_EACH(Message, message, &worker->sent, in_worker) {
            message->standing.lease_ns = duration;
            message_save(message);
        }
    }
    worker->lapsed = false;
    worker->finishing |= renew->finish;
    update_appetite(worker);
    if (renew->finish)
        give_back_after(worker, renew->received);
    if (renew->finish && worker->job && worker->held == 0)
        worker_end(worker);
}

/* ---- Gaining leases ---- */

static void hold(Worker *worker, Message *message, bool sent) {
    message->worker = worker;
    message->sent = sent;
    worker->exclusive = message->standing.alone;
    list_append(sent ? &worker->sent : &worker->unsent, &message->in_worker);
    if (worker->held++ == 0) {
        worker->expires = clock_now() + worker->lease_ns;
        if (!task_queued(&worker->timer.task))
            start_timer(worker);
    }
}

void worker_take(Worker *worker, Message *message, uint64_t now) {
    uint64_t timeout = entry_spec(message->bundle->entry)->put->timeout_ns;

    message->standing.worker = worker->name;
    message->standing.lease = ++worker->last_lease;
    message->standing.lease_ns = worker->lease_ns;
    message->standing.started_at = now;
    message_set_state(message, PB__STATE__STATE_RUNNING);
    message_announce(message);
    if (timeout)
        bundle_wake_at(message->bundle, now + timeout);
    hold(worker, message, false);
    update_appetite(worker);
}

Message *worker_send_next(Worker *worker) {
    Message *message = CONTAINER_OF(worker->unsent.next, Message, in_worker);

    if (list_empty(&worker->unsent) || !message_is_saved(message))
        return NULL;
    if (list_empty(&worker->sent))
        prolong(worker, worker->lease_ns); /* the wait for the disk was not its doing */
    list_remove(&message->in_worker);
    list_append(&worker->sent, &message->in_worker);
    message->sent = true;
    return message;
}

/* ---- Coming and going ---- */

static Worker *worker_get(Registry *registry, uint64_t name) {
    Worker *worker = worker_find(registry, name);
    if (worker || !(worker = malloc(sizeof(*worker))))
        return worker;

    *worker = (Worker){
        .name = name,
        .registry = registry,
        .in_mailbox = LIST_INIT(worker->in_mailbox),
        .in_hungry = LIST_INIT(worker->in_hungry),
        .sent = LIST_INIT(worker->sent),
        .unsent = LIST_INIT(worker->unsent),
        .departure.link = LIST_INIT(worker->departure.link),
    };
    task_init(&worker->timer.task, on_timer);
    if (tsearch(worker, &registry->workers, compare_names))
        return worker;
    free(worker);
    return NULL;
}

void worker_recover(Message *message) {
    const Entry *entry = message->bundle->entry;
    Worker *worker = worker_get(entry->registry, message->standing.worker);

    if (!worker) {
        message_give_back(message);
        return;
    }
    worker->queue = entry->queue;
    worker->last_lease = MAX(worker->last_lease, message->standing.lease);
    worker->lease_ns = MAX(worker->lease_ns, MAX(message->standing.lease_ns, TIME_TO_RETURN));
    hold(worker, message, true);
    prolong(worker, worker->lease_ns);
}

int worker_attach(Job *job, Fault *fault) {
    Registry *registry = job_runtime(job)->registry;
    const Pb__Work *work = job_spec(job)->work;
    const char *name = queue_name_or_default(work->queue);

    if (queue_check_room(registry, name, fault) < 0)
        return -fault->number;
    JobQueue *queue = queue_get(registry, name);
    Worker *worker = queue ? worker_get(registry, work->worker) : NULL;
    if (!worker)
        return fault_system(fault, ENOMEM, "cannot start the worker");
    if (worker->job || list_linked(&worker->departure.link) ||
        (worker->held > 0 && worker->queue != queue))
        return fault_set(fault, EEXIST, "another worker has the same number");

    give_back_after(worker, work->received);
    worker->job = job;
    worker->queue = queue;
    worker->window = work->has_window_case ? work->window : 1;
    worker->lease_ns = work->has_lease_case ? work->lease_ns : LIMIT_DEFAULT_LEASE;
    worker->last_lease = MAX(worker->last_lease, work->received);
    worker->drain = work->drain;
    worker->finishing = worker->lapsed = false;
    worker->renew = true;
    list_append(&queue->mailbox.workers, &worker->in_mailbox);
    prolong(worker, worker->lease_ns);
    start_timer(worker);
    update_appetite(worker);
    worker_notify(worker);
    return 0;
}

static void detach(Worker *worker) {
    worker->job = NULL;
    list_remove(&worker->in_mailbox);
    list_remove(&worker->in_hungry);
    buffer_clear(&worker->revoked);
}

static void free_soon(Worker *worker) {
    loop_start_timer(worker->registry->loop, &worker->timer, clock_now());
}

void worker_end(Worker *worker) {
    job_finish(worker->job, QUEUE_POLL);
    detach(worker);
    free_soon(worker);
}

static int release(Operation *operation, Registry *registry, Fault *fault) {
    Worker *worker = CONTAINER_OF(operation, Worker, departure);

    if (worker->lost)
        fail_all(worker, PB__CAUSE__CAUSE_WORKER_LOST);
    else
        give_back_after(worker, 0);
    free_soon(worker);
    return 0;
}

void worker_depart(Worker *worker) {
    static const OperationType type = {.apply = release};

    worker->lost = !job_scope(worker->job)->owner;
    detach(worker);
    if (!worker->registry->loop->stopped) /* else its leases are for the next daemon */
        operation_submit(worker->registry, &worker->departure, &type, NULL);
}
