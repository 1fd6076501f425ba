#include "engine/messages/lease.h"

#include "engine/queue.h"

void worker_wake(Worker *worker) {
    if (worker->waiter)
        waiter_wake(worker->waiter);
}

void worker_update_credit(Worker *worker) {
    if (!worker->waiter || worker->lapsed || worker->finishing || worker->exclusive ||
        worker->held >= worker->window) {
        list_remove(&worker->with_credit);
    } else if (!list_linked(&worker->with_credit)) {
        list_append(&worker->queue->workers_with_credit, &worker->with_credit);
        queue_mark_runnable(worker->queue);
    }
}

void worker_prolong(Worker *worker, uint64_t duration) {
    worker->expires = MAX(worker->expires, clock_now() + duration);
}

void worker_start_timer(Worker *worker) {
    loop_start_timer(&worker->engine->loop, &worker->timer,
                     MIN(clock_now() + worker->lease_ns / HEARTBEATS, worker->expires));
}

void lease_begin(Worker *worker, Message *message, bool sent) {
    message->worker = worker;
    message->sent = sent;
    worker->queue->leases++;
    worker->exclusive = message->progress.alone;
    list_append(sent ? &worker->sent : &worker->unsent, &message->in_worker);
    if (worker->held++ == 0) {
        worker->expires = clock_now() + worker->lease_ns;
        if (!task_queued(&worker->timer.task))
            worker_start_timer(worker);
    }
    worker_update_credit(worker);
}

void lease_end(Message *message) {
    Worker *worker = message->worker;

    list_remove(&message->in_worker);
    message->worker = NULL;
    worker->exclusive = false;
    worker->queue->leases--;
    if (worker->queue->settings.concurrency)
        queue_mark_runnable(worker->queue);
    if (--worker->held == 0) {
        queue_mark_runnable(worker->queue); /* the next message may need an idle worker */
        if (worker->finishing)
            worker_wake(worker);
    }
    worker_update_credit(worker);
}

void lease_revoke(Message *message) {
    Worker *worker = message->worker;

    if (!message->sent || !worker->waiter)
        return;
    if (buffer_append(&worker->revoked, &message->progress.lease, sizeof(uint64_t)) < 0)
        worker->lacks_news = true;
    worker_wake(worker);
}
