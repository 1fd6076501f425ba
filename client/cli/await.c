/*
 * All that a wait has learned is in its Waiter, and subscribe() asks for the rest. So a connection
 * holds nothing that another could not take over.
 */
#include "cli/await.h"

#include <inttypes.h>

#include "cli/die.h"
#include "cli/encode.h"
#include "cli/progress.h"
#include "cli/record.h"

typedef struct Waiter {
    const Awaited *awaited;
    Connection connection;
    uint64_t deadline;  /* 0 for none */
    size_t count, left; /* of targets: the jobs, or the one queue */
    bool *ended;        /* for each target, whose Await has its index plus one as an id */
    int status;

    Progress progress;
    bool counting;       /* the queue's status has been asked for */
    bool counted;        /* and has come at least once */
    uint64_t ended_base; /* QueueStatus.ended at that time */
} Waiter;

static void subscribe(Waiter *waiter) {
    const Awaited *awaited = waiter->awaited;
    Pb__Await await = PB__AWAIT__INIT;
    Pb__Job *job = JOB(AWAIT, await, &await);

    session_open(&waiter->connection);
    if (waiter->deadline) {
        uint64_t now = clock_now();
        job->has_timeout_case = PB__JOB__HAS_TIMEOUT_TIMEOUT_NS;
        job->timeout_ns = MAX(waiter->deadline, now + 1) - now;
    }
    await.target_case = awaited->queue ? PB__AWAIT__TARGET_QUEUE : PB__AWAIT__TARGET_JOB;
    for (size_t i = 0; i < waiter->count; i++) {
        await.job = awaited->queue ?: awaited->jobs[i]; /* a union */
        job->id = i + 1;
        if (!waiter->ended[i])
            session_queue_job(&waiter->connection, job);
    }
    session_submit(&waiter->connection, NULL);
}

/* It asks about all queues, because naming one would create it. */
static void refresh(Waiter *waiter) {
    Pb__QueueChange all = PB__QUEUE_CHANGE__INIT;

    if (waiter->awaited->queue && !waiter->counting) {
        session_submit(&waiter->connection, JOB(QUEUE, queue, &all));
        waiter->counting = true;
    } else if (!waiter->awaited->queue) {
        progress_draw(&waiter->progress);
    }
}

static void take_counts(Waiter *waiter, const Pb__Event *event) {
    Progress *progress = &waiter->progress;

    for (size_t i = 0; i < event->n_queues; i++) {
        const Pb__QueueStatus *queue = event->queues[i];
        if (strcmp(queue->name, waiter->awaited->queue) != 0)
            continue;
        if (!waiter->counted)
            waiter->ended_base = queue->ended;
        waiter->counted = true;
        progress->done = queue->ended - waiter->ended_base;
        progress->total = progress->done + queue->waiting + queue->queued + queue->running;
    }
    waiter->counting = false;
    progress_draw(progress);
}

static void take_queue(Waiter *waiter, const Pb__Event *event) {
    const char *queue = waiter->awaited->queue;

    progress_erase(&waiter->progress);
    if (waiter->awaited->json)
        printf("{\"unsuccessful\":%" PRIu64 "}\n", event->unsuccessful);
    if (event->unsuccessful == 0)
        return;
    complain("%" PRIu64 " %s of the queue \"%s\" did not end ok; see 'phasectl list --queue %s'",
             event->unsuccessful, event->unsuccessful == 1 ? "job" : "jobs", queue, queue);
    waiter->status = EXIT_FAILURE;
}

static void take_record(Waiter *waiter, const Pb__Record *record) {
    int status = record_exit_status(record);

    waiter->progress.done++;
    if (waiter->awaited->json || status != EXIT_SUCCESS)
        progress_erase(&waiter->progress);
    if (waiter->awaited->json)
        encode_line(&record->base);
    if (status == EXIT_SUCCESS)
        return;
    record_complain(record);
    waiter->progress.failed++;
    waiter->status = waiter->count == 1 ? status : EXIT_FAILURE;
}

static Pb__Event *receive(Waiter *waiter) {
    Connection *connection = &waiter->connection;
    Pb__Reply *reply;

    int r = connection_receive(connection, true, &reply);
    if (r < 0)
        progress_erase(&waiter->progress);
    session_check(connection, r);
    session_expect(reply, PB__REPLY__BODY_EVENT);
    return reply->event;
}

static void take_event(Waiter *waiter, const Pb__Event *event) {
    size_t index = event->ids[0] - 1;

    if (index >= waiter->count) {
        take_counts(waiter, event);
    } else if (event->status != PB__STATUS__STATUS_OK) {
        progress_erase(&waiter->progress);
        int status = session_outcome(event);
        waiter->status = status == EXIT_TIMEOUT ? status : EXIT_TROUBLE;
        waiter->left = 0;
    } else {
        waiter->ended[index] = true;
        waiter->left--;
        if (waiter->awaited->queue)
            take_queue(waiter, event);
        else
            take_record(waiter, event->records[0]);
    }
}

int await_stored(const Awaited *awaited) {
    size_t count = awaited->queue ? 1 : awaited->job_count;
    Waiter waiter = {
        .awaited = awaited,
        .deadline = awaited->timeout ? clock_now() + awaited->timeout : 0,
        .count = count,
        .left = count,
        .ended = must(calloc(count, sizeof(bool))),
        .progress = progress_start(),
    };

    waiter.progress.total = count;
    subscribe(&waiter);
    while (waiter.left > 0) {
        int delay = waiter.counting ? -1 : progress_delay(&waiter.progress);
        if (delay == 0)
            refresh(&waiter);
        else if (session_poll(&waiter.connection, -1, delay))
            take_event(&waiter, receive(&waiter));
    }
    progress_erase(&waiter.progress);
    connection_close(&waiter.connection);
    free(waiter.ended);
    return waiter.status;
}
