/*
 * A job's life.
 *
 *   state     start    result   cancel or timeout           its callback runs
 *   NEW       ACTIVE   -        CLOSING                     -
 *   ACTIVE    -        DONE     CLOSING, unless too late    ACTIVE, or ENDED if it is the last
 *   DONE      -        -        CLOSING on a cancel, unless ENDED
 *                               it has had its effect
 *   CLOSING   -        -        -                           ENDED
 *
 * The jobs that one description starts together are a batch. They share one allocation and all
 * that they have in common, which leaves 48 bytes for a timer.
 */
#pragma once

#include "job/scope.h"
#include "proto/limits.h"

typedef enum JobState {
    JOB_NEW,
    JOB_ACTIVE,
    JOB_DONE,
    JOB_CLOSING,
    JOB_ENDED,
} JobState;

typedef struct Batch {
    uint64_t first_id; /* 0 until it has ids; a silent kind has none, unless it is stored */
    uint32_t count;
    uint32_t references; /* its jobs that have not ended, and job_hold() */
    Scope *scope;
    Step *step;
    const Kind *kind;
    List in_scope;
    List in_step; /* before it starts: in its submission */
    Timer timeout;
    char *error_message;
    int error;
    uint32_t queued_events; /* that wait in the lane */
    uint8_t result_queue;   /* the Queue of a result that waits behind them */
    uint8_t declined;       /* the Pb__Status of a close that came too late */
    bool deferred;          /* by ScopeHooks.admit, which is asked only once */
    bool started;
    _Alignas(8) char jobs[];
} Batch;

typedef struct Job {
    Timer timer; /* its task waits in the lane; until then, the kind may use it as a timer */
    Batch *batch;
    uint32_t firings;
    uint16_t index;
    uint8_t state;  /* JobState */
    uint8_t status; /* Pb__Status */
} Job;

/* ---- For kinds ---- */

static inline Scope *job_scope(const Job *job) {
    return job->batch->scope;
}

static inline Lane *job_lane(const Job *job) {
    return &job->batch->scope->lane;
}

static inline Runtime *job_runtime(const Job *job) {
    return job->batch->scope->runtime;
}

static inline const Step *job_step(const Job *job) {
    return job->batch->step;
}

static inline const Pb__Job *job_spec(const Job *job) {
    return job->batch->step->spec;
}

/* The job has its result. These do nothing to one that was cancelled meanwhile. */
void job_finish(Job *job, Queue queue);
void job_fail(Job *job, const Fault *fault);

/* The same, for the queue of ticks or of microtasks. */
void job_finish_in_drain(Job *job, List *queue);

/* Queues a callback and stays active. The kind's `report` says whether it is the last. */
void job_fire(Job *job, Queue queue);

/* The same from a task of the lane, in that task's place. The job may be gone afterwards. */
void job_fire_now(Job *job);

/* One of many callbacks of a job that stays active, such as a change under a watch. */
typedef struct QueuedEvent {
    Task task;
    Job *job;
    uint64_t number; /* it and `type` mean what the kind likes */
    uint32_t type;
    uint32_t size;
    uint8_t bytes[];
} QueuedEvent;

/*
 * Queues a callback in `poll`, with a copy of the bytes; the caller sets the other fields. A result
 * or a timeout waits behind the job's queued events, whereas a cancel drops them. NULL if the job
 * is not active or the scope has failed.
 */
QueuedEvent *job_queue_event(Job *job, const void *bytes, size_t size);

/* Whether the client has fallen so far behind that a kind should stop adding queued events. */
static inline bool job_is_swamped(const Job *job) {
    return job_scope(job)->queued_event_memory > LIMIT_CLIENT_QUEUED_EVENTS;
}

/* The same, but if the client is swamped the job fails with ENOBUFS. False: stop the source. */
bool job_queue_event_or_fail(Job *job, const void *bytes, size_t size);

/* For `report` and `describe`: whether this firing uses up a `count`, of which 0 has no end. */
static inline bool job_count_reached(const Job *job, uint32_t count) {
    return count > 0 && job->firings == count;
}

/* What its kind would save has changed. */
static inline void job_changed(const Job *job) {
    Scope *scope = job_scope(job);
    if (scope_is_stored(scope) && scope->owner)
        scope->hooks->changed(scope->owner, job->batch->first_id + job->index);
}

/* Keeps the job's memory, and its scope's, past its end. */
void job_hold(Job *job);
void job_drop(Job *job);

/* Ends the job in `close`, as CANCELLED or TIMEOUT, unless it is too late for that. */
void job_close(Job *job, Pb__Status status);
void job_cancel(Job *job);

/* If the kind had to turn down a cancel or a timeout, tries it once more. */
void job_retry_close(Job *job);

/* The job that has this id and has not ended, or NULL. */
Job *job_find(Scope *scope, uint64_t id);

/* ---- For the core ---- */

/* NULL if the scope has failed. A `cause` makes jobs that only fail with it. */
Batch *batch_new(Scope *scope, Step *step, const char *cause);
void batch_number(Batch *batch, uint64_t first_id);

/* While the scope awaits setups, it is held back until batch_start_held(). */
void batch_start(Batch *batch);
void batch_start_held(Scope *scope);
void batch_cancel(Batch *batch);

/* Ends the jobs at once, without events or continuations. */
void batch_abandon(Batch *batch);
