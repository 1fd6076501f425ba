/* The jobs of one client: their lane, their ids, and what they may use. */
#pragma once

#include "job/ids.h"
#include "job/plan.h"
#include "job/runtime.h"
#include "loop/lane.h"

struct Batch;

/* How a scope reaches its owner. None of these is called after scope_close(). */
typedef struct ScopeHooks {
    /* `plain`: it has no details but `data` or `reached`, so it can share a message. */
    void (*event)(void *owner, const Pb__Event *event, bool plain);
    void (*idle)(void *owner, uint64_t uncaught); /* only after `tell_idle` */
    void (*phase_done)(void *owner);              /* may be NULL */
    /* The one hook that may close the scope. It must, if `failure` is set. */
    void (*turn_done)(void *owner);

    /* Only a scope that outlives the daemon has these two: see checkpoint.h. */
    void (*changed)(void *owner, uint64_t id);
    bool (*admit)(void *owner, struct Batch *batch); /* if not, it starts the batch later */

    /* Only a trigger's scope has this: the command that it starts, as that is now. */
    const Pb__Exec *(*command)(void *owner);
    struct HotFolder *(*hot_folder)(void *owner); /* likewise; NULL without `per_file` */
} ScopeHooks;

/* While among the runtime's `observers`, it sees the events of all scopes. */
typedef struct Observer {
    List link;
    void (*saw)(struct Observer *observer, const Scope *scope, const Pb__Event *event);
} Observer;

struct Scope {
    Lane lane;
    Runtime *runtime;
    const ScopeHooks *hooks;
    void *owner;         /* NULL once closed */
    unsigned references; /* the owner, batches and plans: work on a thread can outlast the client */
    List batches;
    Ids by_id;
    uint64_t last_id;
    uint64_t jobs, referenced_jobs, uncaught;
    unsigned queued_submissions;
    unsigned subscriptions;             /* its jobs that report on other scopes */
    size_t memory, queued_event_memory; /* the first includes the second */
    Strand files;
    TaskQueue connects; /* that have yet to dial */
    Buffer *event_data; /* holds the `data` of the event that is going out; the owner may take it */
    uint64_t number;    /* how observers know it */
    uint64_t frame_due; /* the deadline that its waiting frame jobs share */
    size_t frame_waiters;
    pid_t client_pid;    /* 0 if it has no client */
    uint64_t stored_job; /* the plan that it runs, or 0 */
    int failure;
    bool swept; /* all that has started has been cancelled for lack of a referenced job */
    bool tell_idle;
    bool callbacks_due; /* the owner has events whose callbacks may still submit something */

    /* See setup.h. */
    List setups;
    bool awaits_setups;
    Timer setup_wait;
    List held; /* batches that would have started meanwhile, by `in_step` */
};

typedef enum Sweep {
    SWEEP_STARTED,
    SWEEP_ALL,
} Sweep;

Scope *scope_new(Runtime *runtime, const ScopeHooks *hooks, void *owner);

static inline bool scope_is_stored(const Scope *scope) {
    return scope->hooks->changed != NULL;
}

static inline bool scope_awaits_setups(const Scope *scope) {
    return scope->awaits_setups;
}

/* Starts two lists of steps, each given by its last one. Either may be NULL. */
void scope_start_steps(Scope *scope, Step *first_list, Step *second_list);

/* Takes the batches out of the list, where they are by `in_step`, and starts them. */
void scope_start_batches(Scope *scope, List *batches);

void scope_cancel_all(Scope *scope, Sweep sweep);

/* Ends all its jobs, without events or continuations. */
void scope_close(Scope *scope);
void scope_drop(Scope *scope);

/* The scope cannot go on: -ENOMEM, or -EDQUOT beyond LIMIT_CLIENT_MEMORY. */
void scope_fail(Scope *scope, int error);

/* Adds to the scope's memory, or fails the scope and returns false. */
bool scope_charge(Scope *scope, size_t bytes);

/* The same for memory that has been taken already. The next charge finds any excess. */
static inline void scope_owe(Scope *scope, size_t bytes) {
    scope->memory += bytes;
    runtime_note_growth(scope->runtime, bytes);
}

static inline void scope_refund(Scope *scope, size_t bytes) {
    scope->memory -= bytes;
}

/* Memory on the scope's account, all zeros. If there is none, the scope has failed. */
void *scope_alloc(Scope *scope, size_t size);
void scope_free(Scope *scope, void *memory, size_t size);

/* Stamps an event with the lane's position and hands it to the owner. */
void scope_emit(Scope *scope, Pb__Event *event, bool plain);
