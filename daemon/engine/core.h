/*
 * The engine's own state, which only its thread touches.
 *
 * Live jobs are in memory, which is the truth, and the store follows. A change does two things at
 * most: it marks a job or a queue as unsaved, for the next commit, and as runnable, if it may be
 * able to move on. pass.c works through those lists, so long chains stay off the stack.
 */
#pragma once

#include <assert.h>
#include <inttypes.h>

#include "common/map.h"
#include "engine/engine.h"
#include "keeper.pb-c.h"
#include "loop/channel.h"
#include "proto/limits.h"
#include "store/store.h"

#define LIVE_STATES PB__STATE__STATE_OK /* how many there are: they come first */
#define ENDED_STATES (PB__STATE__STATE_INTERRUPTED + 1 - LIVE_STATES)

typedef struct JobQueue JobQueue;
typedef struct StoredJob StoredJob;

typedef enum Urgency {
    SAVE_NOW,
    SAVE_SOON, /* within a few milliseconds, so that the results of short commands share a sync */
} Urgency;

/* Of the ended jobs in the store. */
typedef struct Totals {
    uint64_t states[ENDED_STATES];
    uint64_t size, large_size; /* of all, and of those above LARGE_JOB */
    uint64_t first_ended_at;   /* or 0 */
} Totals;

#define LARGE_JOB (8 * KIB) /* a job above this is mostly its log or its data */

typedef struct Expiry {
    Timer timer;
    Buffer crowded;      /* ids of schedules that have too many runs */
    uint64_t cursors[4]; /* for each way of making room, the `end_order` that it has reached */
    bool spared;         /* a job that was due is in use */
    Timer late_output;
} Expiry;

typedef struct Tokens {
    Map unsaved; /* calls, by their tokens */
    uint64_t written;
    uint64_t first_at, generation_at; /* when this daemon began, and its latest generation */
} Tokens;

typedef struct KeeperClient {
    Channel channel;
    Task flush;
    Timer reconnect;
    Timer recovery;    /* requests wait for the keeper to say what has started */
    uint64_t epoch;    /* 0 until the keeper has told what it knows */
    unsigned failures; /* in a row */
    Fault fault;
    void (*on_reply)(Engine *engine, const Pb__KeeperReply *reply);

    const Pb__ProcessSettings *settings; /* NULL if it has not told them */
    Arena arena;
    bool retiring;       /* we have hung up on an outdated keeper, and wait for it to do so too */
    bool tried_retiring; /* since the last start: one that still writes a log stays */
} KeeperClient;

struct Engine {
    EngineOptions options;
    Loop loop;
    Task pass;
    bool closing;

    Map jobs;    /* in memory, by their ranges of ids */
    Map names;   /* see stored_claim_name() */
    Map specs;   /* by id */
    Map parents; /* by id: see dependencies.h */
    Map pauses;  /* by job: see pause.h */
    Map queues_by_name;
    List queues;
    const struct JobType *(*type_of)(const Pb__Job *spec, bool is_run);
    void (*ended)(StoredJob *job, uint64_t id); /* for hooks and batches */
    void (*resume)(StoredJob *job);             /* job_resume() */
    uint64_t last_id, last_end_order, least_spec_id, last_trigger_serial;
    EngineCounts counts;
    size_t live_jobs, live_messages, live_data;
    Totals totals;
    Map failures; /* see jobs/failures.h */

    List runnable_jobs, runnable_queues;
    size_t unreported_triggers; /* new ones, which the next commit waits for */

    Store store;
    List unsaved_jobs, unsaved_queues;
    Buffer unsaved_steps; /* see plan_note_command() */
    Tokens tokens;
    bool commit_due;
    bool stops_after_commit; /* of commands that are cancelled now: see command_committed() */
    uint64_t commit_ns;      /* what a usual commit takes */
    Timer commit_later;
    uint64_t transactions;
    uint64_t last_committed_id; /* a later job may yet be refused */
    Fault store_fault;          /* of the last commit */

    List requests, uncommitted_calls;
    List answers, orders; /* on their way to the loop */
    Map waiters;          /* by the numbers of their calls */
    List woken_waiters;
    List subscribers;
    List waits; /* see deadlock.h */
    Timer deadlock_check;
    bool has_new_waits;

    Map attachments; /* by job */
    Map assignments; /* by job */
    List batches;    /* that a client follows */
    Map workers;     /* by number */
    List open_bundles;
    KeeperClient keeper;
    Expiry expiry;
};

static inline bool state_has_ended(Pb__State state) {
    return state >= PB__STATE__STATE_OK;
}

static inline bool state_is_failure(Pb__State state) {
    return state == PB__STATE__STATE_FAILED || state == PB__STATE__STATE_TIMEOUT ||
           state == PB__STATE__STATE_INTERRUPTED;
}

static inline uint64_t time_of_day(void) {
    return clock_read(CLOCK_REALTIME);
}

static inline void engine_wake(Engine *engine) {
    loop_defer(&engine->loop, &engine->pass);
}

/* Starts a timer, unless it is running already. */
static inline void engine_ensure_timer(Engine *engine, Timer *timer, uint64_t delay) {
    if (!task_queued(&timer->task))
        loop_start_timer(&engine->loop, timer, clock_now() + delay);
}

/* How long changes may gather for one commit. Nothing starts during a sync, so few are made. */
static inline uint64_t engine_commit_interval(const Engine *engine) {
    return MIN(MAX(4 * engine->commit_ns, 10 * NS_PER_MS), 50 * NS_PER_MS);
}

/* A store that has failed is tried again when its timer says so, or when a call needs it. */
static inline void engine_want_commit(Engine *engine, Urgency urgency) {
    if (urgency == SAVE_SOON) {
        engine_ensure_timer(engine, &engine->commit_later, engine_commit_interval(engine));
    } else if (!engine->store_fault.number || !task_queued(&engine->commit_later.task)) {
        engine->commit_due = true;
        engine_wake(engine);
    }
}

static inline void engine_return(Engine *engine, Request *request) {
    list_append(&engine->answers, &request->done.link);
    engine_wake(engine);
}

static inline int out_of_memory(Fault *fault, const char *action) {
    fault_system(fault, ENOMEM, "cannot %s", action);
    return -ENOMEM;
}
