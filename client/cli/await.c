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

#define RECORDS_AT_ONCE 24U             /* so many of the largest records fit in one reply */
#define FIRST_AWAIT (UINT64_C(1) << 32) /* above the ids that the look-ups before it take */

/* A name may pass to another job, and a schedule goes on to other runs. An id stays. */
typedef struct Target {
    uint64_t id;       /* 0 for the queue, or a job that is taken as it was given */
    uint64_t last_run; /* of a schedule, when the wait began */
    bool next_run;     /* `id` is a schedule, and the run that is meant has no id yet */
    bool ended;
} Target;

typedef struct Waiter {
    const Awaited *awaited;
    Connection connection;
    uint64_t deadline;  /* 0 for none */
    size_t count, left; /* of targets: the jobs, or the one queue */
    Target *targets;    /* the Await of each has its index plus FIRST_AWAIT as an id */
    int status;

    Progress progress;
    bool counting;       /* the queue's status has been asked for */
    bool counted;        /* and has come from this daemon */
    uint64_t ended_base; /* what QueueStatus.ended has beyond our count */
} Waiter;

/* A schedule stands for the run that it has in hand, or else for its next. */
static void find_current_run(Waiter *waiter, Target *target) {
    uint64_t current = runs_first(&waiter->connection, target->id, 0, true);
    target->id = current ?: target->id;
    target->next_run = !current;
}

static void identify(Waiter *waiter, Target *targets, char **jobs, size_t count) {
    Pb__Record **records = records_fetch(&waiter->connection, jobs, count);

    for (size_t i = 0; i < count; i++)
        targets[i] = (Target){.id = records[i]->id,
                              .last_run = records[i]->last_run,
                              .next_run = record_is(records[i], "schedule")};
    for (size_t i = 0; i < count; i++)
        if (targets[i].next_run)
            find_current_run(waiter, &targets[i]);
}

/* The run may have begun, and even ended, while there was no connection. */
static void find_next_run(Waiter *waiter, Target *target) {
    uint64_t run = runs_first(&waiter->connection, target->id, target->last_run, false);
    if (run)
        *target = (Target){.id = run};
}

static void subscribe(Waiter *waiter) {
    const Awaited *awaited = waiter->awaited;
    Pb__Await await = PB__AWAIT__INIT;
    Pb__Job *job = JOB(AWAIT, await, &await);

    waiter->counting = waiter->counted = false;
    for (Target *target = waiter->targets; target < waiter->targets + waiter->count; target++)
        if (target->next_run && !target->ended)
            find_next_run(waiter, target);
    if (waiter->deadline) {
        uint64_t now = clock_now();
        job->has_timeout_case = PB__JOB__HAS_TIMEOUT_TIMEOUT_NS;
        job->timeout_ns = MAX(waiter->deadline, now + 1) - now;
    }
    await.target_case = awaited->queue ? PB__AWAIT__TARGET_QUEUE : PB__AWAIT__TARGET_JOB;
    for (size_t i = 0; i < waiter->count; i++) {
        Reference id = reference_of(waiter->targets[i].id);
        await.job = waiter->targets[i].id ? id.text : awaited->queue ?: awaited->jobs[i]; /* a union */
        job->id = FIRST_AWAIT + i;
        if (!waiter->targets[i].ended)
            session_queue_job(&waiter->connection, job);
    }
    session_submit(&waiter->connection, NULL);
}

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
            waiter->ended_base = queue->ended - progress->done;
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

static void take_event(Waiter *waiter, const Pb__Event *event) {
    uint64_t index = event->ids[0] - FIRST_AWAIT;

    if (index >= waiter->count) {
        take_counts(waiter, event);
    } else if (event->status != PB__STATUS__STATUS_OK) {
        progress_erase(&waiter->progress);
        int status = session_outcome(event);
        waiter->status = status == EXIT_TIMEOUT ? status : EXIT_TROUBLE;
        waiter->left = 0;
    } else {
        waiter->targets[index].ended = true;
        waiter->left--;
        if (waiter->awaited->queue)
            take_queue(waiter, event);
        else
            take_record(waiter, event->records[0]);
    }
}

static void receive(Waiter *waiter) {
    Connection *connection = &waiter->connection;
    Pb__Reply *reply;

    int r = connection_receive(connection, true, &reply);
    if (r < 0)
        progress_erase(&waiter->progress);
    if (r == -ECONNRESET) {
        session_reconnect(connection);
        subscribe(waiter);
        return;
    }
    session_check(connection, r);
    session_expect(reply, PB__REPLY__BODY_EVENT);
    take_event(waiter, reply->event);
}

int await_stored(const Awaited *awaited) {
    size_t count = awaited->queue ? 1 : awaited->job_count;
    Waiter waiter = {
        .awaited = awaited,
        .deadline = awaited->timeout ? clock_now() + awaited->timeout : 0,
        .count = count,
        .left = count,
        .targets = must(calloc(count, sizeof(Target))),
        .progress = progress_start(),
    };

    waiter.progress.total = count;
    session_open(&waiter.connection);
    session_ride_through(waiter.deadline);
    for (size_t i = 0; i < count && !awaited->queue && !awaited->are_messages; i += RECORDS_AT_ONCE)
        identify(&waiter, waiter.targets + i, awaited->jobs + i, MIN(count - i, RECORDS_AT_ONCE));
    subscribe(&waiter);
    while (waiter.left > 0) {
        int delay = waiter.counting ? -1 : progress_delay(&waiter.progress);
        if (delay == 0)
            refresh(&waiter);
        else if (session_poll(&waiter.connection, -1, delay))
            receive(&waiter);
    }
    progress_erase(&waiter.progress);
    connection_close(&waiter.connection);
    free(waiter.targets);
    return waiter.status;
}
