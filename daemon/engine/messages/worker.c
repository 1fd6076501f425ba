#include "engine/messages/worker.h"

#include "engine/messages/message.h"
#include "engine/messages/messages.h"

#define TIME_TO_RETURN NS_PER_S /* after a restart, however short the lease */

/* ---- Losing leases ---- */

static void give_back_after(Worker *worker, uint64_t received) {
    LIST_EACH(Message, message, &worker->unsent, in_worker)
        message_give_back(message);
    LIST_EACH(Message, message, &worker->sent, in_worker)
        if (message->progress.lease > received)
            message_give_back(message);
}

static void fail_all(Worker *worker, Pb__Cause cause) {
    uint64_t now = time_of_day();

    give_back_after(worker, UINT64_MAX);
    bool had_several = worker->held > 1;
    LIST_EACH(Message, message, &worker->sent, in_worker) {
        lease_revoke(message);
        message->progress.alone = true;
        if (had_several)
            message_suspect(message, cause, now);
        else
            message_fail(message, cause, 0, now);
    }
}

void worker_depart(Worker *worker, bool lost) {
    worker->waiter = NULL;
    list_remove(&worker->in_queue);
    list_remove(&worker->with_credit);
    buffer_free(&worker->revoked);
    timer_stop(&worker->timer);
    if (worker->engine->closing) /* its leases are for the next daemon */
        return;
    if (lost)
        fail_all(worker, PB__CAUSE__CAUSE_WORKER_LOST);
    else
        give_back_after(worker, 0);
    map_remove(&worker->engine->workers, worker);
    free(worker);
}

/* ---- Time ---- */

static void on_timer(Task *task) {
    Worker *worker = CONTAINER_OF(task, Worker, timer.task);
    uint64_t now = clock_now();

    if (now > worker->timer.deadline + worker->lease_ns / HEARTBEATS)
        worker_prolong(worker, worker->lease_ns); /* we stood still, and asked for no heartbeat */

    worker->renew = worker->held > 0;
    if (worker->renew)
        worker_wake(worker);
    if (worker->held > 0 && now < worker->expires) {
        worker_start_timer(worker);
    } else if (!worker->waiter) {
        worker_depart(worker, false);
    } else if (worker->held > 0) {
        worker->lapsed = true;
        fail_all(worker, PB__CAUSE__CAUSE_LAPSED);
    }
}

static void note_progress(const Worker *worker, const Pb__Renew *renew) {
    const StoredJob *job = stored_find_live(worker->engine, renew->job);

    if (!job || job->type != &bundle_type || !((const Bundle *)job)->contents)
        return;
    Message *message = message_of(job, renew->job);
    if (message->worker == worker && message->progress.lease == renew->lease &&
        renew->progress >= 0 && renew->progress <= 1)
        message->progress.fraction_done = renew->progress;
}

void messages_renew(Engine *engine, const Pb__Renew *renew) {
    Worker *worker = map_find_id(&engine->workers, renew->worker);
    uint64_t duration = MIN(renew->extend_ns, LIMIT_DURATION);

    if (!worker)
        return;
    worker_prolong(worker, MAX(worker->lease_ns, duration));
    if (duration > worker->lease_ns) { /* the next daemon must wait as long */
        LIST_EACH(Message, message, &worker->sent, in_worker) {
            message->progress.lease_ns = duration;
            stored_save(&message->bundle->job, SAVE_NOW);
        }
    }
    if (renew->job)
        note_progress(worker, renew);
    worker->lapsed = false;
    if (renew->finish) {
        worker->finishing = true;
        give_back_after(worker, renew->received);
        worker_wake(worker);
    }
    worker_update_credit(worker);
}

/* ---- Coming ---- */

static Worker *worker_get(Engine *engine, uint64_t number) {
    Worker *worker = map_find_id(&engine->workers, number);
    if (worker)
        return worker;

    worker = malloc(sizeof(*worker));
    if (!worker)
        return NULL;
    *worker = (Worker){
        .number = number,
        .engine = engine,
        .in_queue = LIST_INIT(worker->in_queue),
        .with_credit = LIST_INIT(worker->with_credit),
        .sent = LIST_INIT(worker->sent),
        .unsent = LIST_INIT(worker->unsent),
    };
    task_init(&worker->timer.task, on_timer);
    if (map_add(&engine->workers, worker) < 0) {
        free(worker);
        return NULL;
    }
    return worker;
}

void worker_recover(Message *message) {
    const StoredJob *job = &message->bundle->job;
    Worker *worker = worker_get(stored_engine(job), message->progress.worker);

    if (!worker) {
        message_give_back(message);
        return;
    }
    worker->queue = job->queue;
    worker->last_lease = MAX(worker->last_lease, message->progress.lease);
    worker->lease_ns = MAX(worker->lease_ns, MAX(message->progress.lease_ns, TIME_TO_RETURN));
    lease_begin(worker, message, true);
    worker_prolong(worker, worker->lease_ns);
}

int worker_attach(Waiter *waiter, Worker **ret, Fault *fault) {
    const Pb__Work *work = waiter->call->spec->work;

    JobQueue *queue = queue_get(waiter->engine, queue_name_or_default(work->queue), fault);
    if (!queue)
        return -fault->number;
    Worker *worker = worker_get(waiter->engine, work->worker);
    if (!worker)
        return out_of_memory(fault, "start the worker");
    if (worker->waiter || (worker->held > 0 && worker->queue != queue))
        return fault_set(fault, EEXIST, "another worker has the same number");

    give_back_after(worker, work->received);
    worker->waiter = waiter;
    worker->queue = queue;
    worker->window = work->has_window_case ? work->window : 1;
    worker->lease_ns = work->has_lease_case ? work->lease_ns : LIMIT_DEFAULT_LEASE;
    worker->last_lease = MAX(worker->last_lease, work->received);
    worker->drains = work->drain;
    worker->finishing = worker->lapsed = false;
    worker->renew = true;
    list_append(&queue->workers, &worker->in_queue);
    worker_prolong(worker, worker->lease_ns);
    worker_start_timer(worker);
    worker_update_credit(worker);
    *ret = worker;
    return 0;
}

/* ---- Gaining leases ---- */

/* NULL if the store cannot give it now. */
static Message *first_in_line(JobQueue *queue) {
    Bundle *bundle = CONTAINER_OF(queue->bundles.first, Bundle, in_heap);
    Fault fault;

    if (contents_open(&bundle->job, &fault) < 0) {
        engine_ensure_timer(queue->engine, &queue->next_start, READ_AGAIN);
        return NULL;
    }
    while (bundle->contents->messages[bundle->cursor].progress.state != PB__STATE__STATE_QUEUED)
        bundle->cursor++;
    return &bundle->contents->messages[bundle->cursor];
}

/* NULL if the message must wait until a worker has finished all that it holds. */
static Worker *next_worker(JobQueue *queue, const Message *message) {
    LIST_EACH(Worker, worker, &queue->workers_with_credit, with_credit)
        if (!message->progress.alone || worker->held == 0)
            return worker;
    return NULL;
}

static void lease(Worker *worker, Message *message, uint64_t now) {
    uint64_t timeout = message->bundle->job.spec->job->put->timeout_ns;

    message->progress.worker = worker->number;
    message->progress.lease = ++worker->last_lease;
    message->progress.lease_ns = worker->lease_ns;
    message->progress.started_at = now;
    message->progress.fraction_done = 0;
    message_set_state(message, PB__STATE__STATE_RUNNING);
    if (timeout)
        bundle_wake_at(message->bundle, now + timeout);
    list_remove(&worker->with_credit); /* one each in turn, so a wide window takes only its share */
    lease_begin(worker, message, false);
}

static bool is_below_concurrency(const JobQueue *queue) {
    return !queue->settings.concurrency || queue->leases < queue->settings.concurrency;
}

void dispatch_messages(JobQueue *queue) {
    if (list_empty(&queue->workers) || queue->engine->closing)
        return;

    uint64_t now = time_of_day();
    while (queue->bundles.first && !list_empty(&queue->workers_with_credit) &&
           !queue->settings.paused && is_below_concurrency(queue) && queue_rate_allows(queue)) {
        Message *message = first_in_line(queue);
        Worker *worker = message ? next_worker(queue, message) : NULL;
        if (!worker)
            break;
        lease(worker, message, now);
        queue_count_start(queue);
    }
    if (queue->live_messages == 0)
        LIST_EACH(Worker, worker, &queue->workers, in_queue)
            if (worker->drains)
                worker_wake(worker);
}
