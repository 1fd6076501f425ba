/* A worker's call: each answer has all that has come up for it since the last. */
#include "engine/messages/messages.h"
#include "engine/messages/worker.h"

#define LARGEST_ANSWER MIB /* of data, but for the message that passes it */

typedef struct WorkWaiter {
    Waiter waiter;
    Worker *worker;
} WorkWaiter;

/* How many of its next messages can go out, and the size of their data with a NUL after each. */
static size_t count_deliveries(Worker *worker, size_t *ret_size) {
    size_t count = 0;

    *ret_size = 0;
    LIST_EACH(Message, message, &worker->unsent, in_worker) {
        if (!stored_is_saved(&message->bundle->job) || *ret_size >= LARGEST_ANSWER)
            break;
        *ret_size += message->data.len + 1;
        count++;
    }
    return count;
}

static Pb__Deliveries *deliver(Worker *worker, size_t count, size_t size, Arena *arena) {
    Pb__Deliveries out = PB__DELIVERIES__INIT;

    out.n_jobs = out.n_leases = out.n_attempts = out.n_sizes = count;
    out.jobs = arena_alloc(arena, count * sizeof(*out.jobs));
    out.leases = arena_alloc(arena, count * sizeof(*out.leases));
    out.attempts = arena_alloc(arena, count * sizeof(*out.attempts));
    out.sizes = arena_alloc(arena, count * sizeof(*out.sizes));
    out.data = bytes_of(arena_alloc(arena, size), size);
    Pb__Deliveries *deliveries = arena_copy(arena, &out, sizeof(out));
    if (arena->failed)
        return NULL;

    if (list_empty(&worker->sent))
        worker_prolong(worker, worker->lease_ns); /* the wait for the disk was not its doing */
    uint8_t *data = out.data.data;
    for (size_t i = 0; i < count; i++) {
        Message *message = LIST_POP(&worker->unsent, Message, in_worker);
        list_append(&worker->sent, &message->in_worker);
        message->sent = true;
        out.jobs[i] = message_id(message);
        out.leases[i] = message->progress.lease;
        out.attempts[i] = message->progress.attempts + 1;
        out.sizes[i] = (uint32_t)message->data.len;
        data = mempcpy(data, message->data.data, message->data.len);
        *data++ = '\0';
    }
    return deliveries;
}

static bool is_over(const Worker *worker) {
    return (worker->finishing && worker->held == 0) ||
           (worker->drains && worker->queue->live_messages == 0);
}

static void check(Waiter *waiter) {
    Worker *worker = ((WorkWaiter *)waiter)->worker;
    Call *call = waiter->call;
    size_t size, count = count_deliveries(worker, &size);
    Fault fault;

    if (count == 0 && !worker->renew && buffer_size(&worker->revoked) == 0 && !worker->lacks_news) {
        if (is_over(worker))
            waiter_finish(waiter);
        return;
    }
    call->event.revoked =
        arena_copy(&call->arena, buffer_data(&worker->revoked), buffer_size(&worker->revoked));
    call->event.n_revoked = buffer_size(&worker->revoked) / sizeof(uint64_t);
    call->event.renew = worker->renew;
    if (count > 0)
        call->event.deliveries = deliver(worker, count, size, &call->arena);
    if (call->arena.failed || worker->lacks_news) {
        out_of_memory(&fault, "go on with the worker");
        waiter_fail(waiter, &fault);
        return;
    }
    buffer_clear(&worker->revoked);
    worker->renew = false;
    waiter_send(waiter);
}

static void release(Waiter *waiter) {
    Worker *worker = ((WorkWaiter *)waiter)->worker;

    if (worker)
        worker_depart(worker, waiter->lost);
}

int call_work(Engine *engine, Call *call, Fault *fault) {
    static const WaiterType type = {.size = sizeof(WorkWaiter), .check = check, .release = release};

    WorkWaiter *work = waiter_new(engine, call, &type);
    if (!work)
        return out_of_memory(fault, "start the worker");
    if (worker_attach(&work->waiter, &work->worker, fault) < 0)
        waiter_fail(&work->waiter, fault);
    return CALL_WAITS;
}
