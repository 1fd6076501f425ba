/* Queues and their settings. commands/dispatch.c and messages/worker.c hand out their jobs. */
#pragma once

#include "common/heap.h"
#include "engine/jobs/spec.h"

/* Hooks have a queue that no client can name, so that a burst of failures forks no swarm. */
#define HOOK_QUEUE "\xff"

struct JobQueue {
    const char *name;
    Engine *engine;
    Pb__QueueSettings settings;
    List link, runnable, unsaved;
    bool removed;

    uint64_t counts[LIVE_STATES]; /* of jobs and messages */
    uint64_t ended;               /* since the daemon started */
    size_t schedules;             /* live ones, whose runs will come here */
    List waiters;                 /* for it to become empty */
    Timer next_start;             /* under a rate */

    /* Commands. The QUEUED ones are in one of the heaps, by whether they have a start intent. */
    Heap with_intent, without_intent;
    List intents; /* oldest first */
    Timer intents_expiry;
    List running; /* by slot */
    size_t running_count;
    size_t forced;     /* of the QUEUED ones */
    size_t lead;       /* how many intents to store ahead: the short commands of the last period */
    size_t short_ends; /* those of this period so far */
    uint64_t period_end;

    /* Messages. */
    Heap bundles; /* that have a QUEUED message */
    uint64_t live_messages;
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
int queue_check_room(Engine *engine, const char *name, Fault *fault);
int queue_unknown(const char *name, Fault *fault);
int queues_load(Engine *engine, Fault *fault);

void queue_save(JobQueue *queue, Urgency urgency);
void queue_mark_runnable(JobQueue *queue);

/* It must be empty. It is freed once that is on disk. */
void queue_remove(JobQueue *queue);

static inline uint64_t queue_live_count(const JobQueue *queue) {
    return queue->counts[PB__STATE__STATE_WAITING] + queue->counts[PB__STATE__STATE_QUEUED] +
           queue->counts[PB__STATE__STATE_RUNNING];
}

uint32_t queue_limit(const JobQueue *queue);

/* Whether its rate lets a job start now. If not, it becomes runnable when it does. */
bool queue_rate_allows(JobQueue *queue);
void queue_count_start(JobQueue *queue);

/* Of one queue, or of all for NULL. Check `arena->failed`. */
Pb__QueueStatus **queues_describe(Engine *engine, const JobQueue *only, Arena *arena,
                                  size_t *ret_count);
