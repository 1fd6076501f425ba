/*
 * The engine: stored jobs and the store, on a thread of their own.
 *
 * This is the only header of it that the loop's thread uses. The loop submits requests, and each
 * comes back once, with its answer. In between, only the engine touches it, and what it points to
 * stays as it is. The engine also sends orders, since triggers and plans run on the loop. Answers
 * keep their order, and so do orders, but an order may overtake an answer.
 */
#pragma once

#include "common/fault.h"
#include "common/fd_list.h"
#include "loop/loop.h"
#include "proto/frame.h"
#include "proto/process_settings.h"
#include "stored.pb-c.h"

typedef struct Engine Engine;

/* ---- Requests ---- */

typedef enum RequestType {
    REQUEST_CALL,
    REQUEST_CANCEL, /* of an attached command, whose call is answered when that has ended */
    REQUEST_DROP,   /* of a call, which comes back at once if it is waiting */
    REQUEST_RENEW,
    REQUEST_STATUS,
    REQUEST_TRIGGER,
    REQUEST_PLAN,
    REQUEST_CLOSE, /* start nothing more */
    REQUEST_EXIT,
} RequestType;

/* Each type's own struct begins with this. */
typedef struct Request {
    Task done; /* runs on the loop when it has come back */
    RequestType type;
    bool handed_over;
} Request;

/* A job of a kind that concerns stored jobs. While its answers have `more`, submit it again. */
typedef struct Call {
    Request request;
    uint64_t number; /* no two calls have the same */
    const Pb__Job *spec;
    const Pb__Caller *caller;
    const FdList *streams;
    pid_t client_pid;    /* 0 if it has no client */
    uint64_t plan, step; /* the stored plan that makes the call, and its job there */
    uint64_t command;    /* that the step added before a restart */

    /* Edit and Apply: why each job's trigger cannot start, or NULL. A job that has it may go on. */
    const char **trigger_causes;

    Arena arena; /* holds the answer */
    Pb__Event event;
    bool more;
    int error; /* an errno value, with a message for a person */
    const char *message;
    bool took_effect;        /* though it has an error */
    uint32_t logged_attempt; /* of an attached command that has left a log */
    Shortfall shortfall;

    uint64_t position;    /* the engine's own: where the next page of a listing begins, */
    const char *unstored; /* and what to say first if the commit fails */
} Call;

/* REQUEST_CANCEL and REQUEST_DROP. */
typedef struct CallEnd {
    Request request;
    uint64_t call;
    bool lost; /* its connection has ended */
} CallEnd;

typedef struct Renewal {
    Request request;
    Pb__Renew renew;
} Renewal;

typedef struct StatusRequest {
    Request request;
    Arena arena;
    Pb__StoredCounts stored;
    Pb__QueueStatus **queues; /* NULL if memory ran out */
    size_t queue_count;
} StatusRequest;

typedef struct Firing {
    ProtobufCBinaryData data; /* the path that changed, or the event's data */
    uint64_t missed;          /* beats before this one */
    bool late, last;
} Firing;

static inline bool trigger_is_per_file(const Pb__Job *trigger) {
    return trigger->kind_case == PB__JOB__KIND_WATCH && trigger->watch->per_file;
}

/* News of a file in a hot folder. */
typedef struct Sighting {
    const char *path;
    uint64_t identity; /* 0 if it has gone */
    bool needs_run;

    /* Only if it has changed since it was last reported, and has had its name throughout. */
    uint64_t rewritten_at;
    uint64_t contents; /* a hash of them, or 0 */
} Sighting;

/* Copies its path to the arena. 0 or -ENOMEM. */
static inline int sighting_append(Buffer *sightings, Arena *arena, Sighting sighting) {
    sighting.path = arena_copy_string(arena, sighting.path);
    return sighting.path ? buffer_append(sightings, &sighting, sizeof(sighting)) : -ENOMEM;
}

/* What an armed trigger has done. The first report says that it listens. */
typedef struct TriggerReport {
    Request request;
    uint64_t job, serial;
    Buffer firings;   /* of Firing */
    Buffer sightings; /* of Sighting */
    bool has_checkpoint;
    Pb__Checkpoint checkpoint;
    const char *failure; /* or NULL */
} TriggerReport;

typedef struct PlanPosition {
    bool begun; /* its first jobs have started */
    uint64_t last_step_id, iteration, uncaught;
    uint64_t events, event_bytes; /* ever */
} PlanPosition;

typedef struct PlanStep {
    uint64_t id;
    bool ended;
    Pb__Checkpoint checkpoint;
} PlanStep;

/* What a plan has done between two callbacks. It comes back when that is on disk. */
typedef struct PlanReport {
    Request request;
    uint64_t job;
    PlanPosition position;
    Buffer events;   /* a frame for each Event */
    Buffer steps;    /* of PlanStep: its jobs that have changed */
    Pb__State state; /* RUNNING, or how it has ended */
    const char *reason;
    bool was_refused; /* by the store, at a shutdown */
} PlanReport;

/* ---- Orders ---- */

typedef enum OrderType {
    ORDER_ARM,
    ORDER_SET_OUTPUT, /* the command of an armed trigger has changed */
    ORDER_DISARM,
    ORDER_RUN_PLAN,
    ORDER_CANCEL_PLAN,
} OrderType;

/* The loop frees it with order_free(). */
typedef struct Order {
    Task task;
    OrderType type;
    uint64_t job;
    struct OrderDetails *details; /* NULL to disarm or cancel */
} Order;

typedef struct OrderDetails {
    Arena arena;
    ProtobufCBinaryData caller, frames; /* a packed Caller, and the trigger or the steps */
    Buffer steps; /* of PlanStep: the jobs to resume, of which a trigger has at most one */

    uint64_t serial; /* for the trigger's reports */
    ProtobufCBinaryData output;
    bool repeats, now;
    Buffer seen; /* of Sighting: what a hot folder has reported so far */

    PlanPosition position;
    uint64_t added_at;
    bool drain_by_phase, cancelled;
} OrderDetails;

void order_free(Order *order);

/* ---- The engine as a whole ---- */

typedef struct Retention {
    uint64_t age, size;
} Retention;

typedef struct EngineOptions {
    const char *state_folder;
    Retention retention;
    uint64_t open_files;                /* the limit that commands get */
    const Pb__ProcessSettings *process; /* the daemon's, which a new keeper inherits */
    bool checks_invariants;             /* after each transaction */

    /* These run on the loop. */
    int (*on_order)(Order *order, void *context); /* after an error it is tried again */
    void *context;
    Task *on_counts; /* deferred when engine_counts() has changed; may be NULL */
} EngineOptions;

/* Live jobs and messages by state, as they were when the last answers were sent. */
typedef struct EngineCounts {
    uint64_t waiting, queued, running;
    uint64_t running_commands, running_plans; /* which `running` includes */
} EngineCounts;

/* Loads the live jobs, and makes the thread, which waits for engine_run() or a request. */
int engine_start(Loop *loop, EngineOptions options, Engine **ret, Fault *fault);
void engine_run(Engine *engine);

/* The engine sees nothing before the loop's next tasks run, so it sees whole callbacks. */
void engine_submit(Engine *engine, Request *request);

/* True if the engine had not seen the request, which then does not come back. */
bool engine_withdraw(Request *request);

EngineCounts engine_counts(Engine *engine);

/* From now on nothing starts, and workers that leave keep their leases for the next daemon. */
void engine_begin_stop(Engine *engine);

/* Stores what has changed, and ends the thread. Commands go on, and so the memory stays. */
void engine_stop(Engine *engine);

/* The cause for refusing the name of a job or a queue, or a queue's change, or NULL. */
const char *name_check(const char *name);
const char *queue_change_check(const Pb__QueueChange *change);
