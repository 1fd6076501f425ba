/* Queues and their settings. commands/dispatch.c and messages/worker.c hand out their jobs. */
#pragma once

#include "common/heap.h"
#include "engine/jobs/spec.h"

/*
 * No client can name these, which are not UTF-8. Hooks have a queue, so that a burst of failures
 * forks no swarm. A batch with `at_once` has one for as long as it has live jobs.
 */
#define BATCH_QUEUE_PREFIX "\xfe"
#define HOOK_QUEUE "\xff"

struct JobQueue {
    const char *name;
    Engine *engine;
    Pb__QueueSettings settings;
    List link, runnable, unsaved;
    bool removed;

    uint64_t counts[LIVE_STATES]; /* of jobs and messages */
    uint64_t ended, ended_failed; /* since the daemon started */
    size_t schedules;             /* live ones, whose runs will come here */
    List waiters;                 /* for it to become empty */
    Timer next_start;             /* under a rate */

    /* Commands. The QUEUED ones are in one of the heaps, by whether they have a start intent. */
    Heap with_intent, without_intent;
    List intents; /* oldest first */
    Timer intents_expiry;
    List running; /* by slot */
    size_t running_count, used_slots;
    size_t forced;     /* of the QUEUED ones */
    size_t lead;       /* how many intents to store ahead: the short commands of the last period */
    size_t short_ends; /* those of this period so far */
    uint64_t period_end;

    /* Messages. */
    Heap bundles; /* that have a QUEUED message */
    uint64_t live_messages, leases;
    List workers;
    List workers_with_credit; /* the next to be served first */
    Spec *last_put;

    char text[];
};

static inline JobQueue *queue_find(Engine *engine, const char *name) {
    return map_find_name(&engine->queues_by_name, name);
}

/* Finds or makes it. NULL, with a fault, if memory runs out or there would be too many. */
JobQueue *queue_get(Engine *engine, const char *name, Fault *fault);
JobQueue *queue_for_spec(const Spec *spec, Fault *fault);
int queue_check_room(Engine *engine, const char *name, Fault *fault);
int queue_unknown(const char *name, Fault *fault);
int queues_load(Engine *engine, Fault *fault);

void queue_save(JobQueue *queue, Urgency urgency);
void queue_mark_runnable(JobQueue *queue);

/* It must be empty. It is freed once that is on disk. */
void queue_remove(JobQueue *queue);

/* If it is a batch's own, and empty. */
void queue_remove_if_spent(JobQueue *queue);

static inline bool queue_assigns(const JobQueue *queue) {
    return queue->settings.assign.len > 0;
}

/* Makes it NAME=a,b,c with a NUL after that, or nothing. 0 or -ENOMEM. */
int queue_set_assign(JobQueue *queue, ProtobufCBinaryData assign);

static inline uint64_t queue_live_count(const JobQueue *queue) {
    return queue->counts[PB__STATE__STATE_WAITING] + queue->counts[PB__STATE__STATE_QUEUED] +
           queue->counts[PB__STATE__STATE_RUNNING];
}

uint32_t queue_limit(const JobQueue *queue);

/* Refuses a command that would never fit a queue of that name and limit. */
int queue_check_slots(const char *name, uint32_t limit, uint32_t slots, Fault *fault);

/* The limit that the queue has, or would have if it were made. */
uint32_t queue_limit_of(Engine *engine, const char *name);

/* Whether its rate lets a job start now. If not, it becomes runnable when it does. */
bool queue_rate_allows(JobQueue *queue);
void queue_count_start(JobQueue *queue);

/* Of one queue, or of all for NULL. Check `arena->failed`. */
Pb__QueueStatus **queues_describe(Engine *engine, const JobQueue *only, Arena *arena,
                                  size_t *ret_count);
