/*
 * What all stored jobs have. Each type's own struct begins with it: Command, Run, Schedule,
 * StoredPlan and Bundle.
 *
 * A job is in memory while something holds it. It holds itself while it is live, and the next
 * commit holds it while it is unsaved. Any other is loaded when it is asked for (load.h).
 */
#pragma once

#include "common/heap.h"
#include "engine/jobs/spec.h"
#include "proto/placeholders.h"

#define NO_EXIT_CODE (-1)

/* The counts that decide about another attempt: see retries_allow(). */
typedef struct Retries {
    uint32_t failures;     /* since it was added, or retried by hand */
    uint32_t backoff_base; /* those that no longer lengthen the back-off */
} Retries;

/* The last attempt. A schedule has that of its last run. */
typedef struct Outcome {
    uint64_t started_at, ran_ns;
    int16_t exit_code;
    uint8_t signal;
    bool log_cut;
} Outcome;

/* For a type whose row stands for several ids, which users see as jobs of their own. */
typedef struct Members {
    uint32_t (*count)(const StoredJob *job, Pb__State live_state);

    /* The others may be called until the end of the pass. */
    int (*open)(StoredJob *job, Fault *fault);
    bool (*exists)(const StoredJob *job, uint64_t id);
    Pb__State (*state)(const StoredJob *job, uint64_t id);
    bool (*expires)(const StoredJob *job, uint64_t id);
    void (*cancel)(StoredJob *job, uint64_t id);
    void (*skip)(StoredJob *job); /* those that wait for its parents; it opens the job itself */
    void (*hold)(StoredJob *job); /* likewise those that are queued, and have not begun */
    void (*retry)(StoredJob *job, uint64_t id);
    void (*remove)(StoredJob *job, uint64_t id);
    int (*describe)(const StoredJob *job, uint64_t id, bool whole, Pb__Record *record, Arena *arena,
                    Fault *fault);
    ProtobufCBinaryData (*input)(const StoredJob *job);
    uint64_t (*size)(const StoredJob *job); /* of those that expire */
} Members;

/* What sets one type apart. Each needs `ready`, `stop`, `load` and `save`. */
typedef struct JobType {
    const char *name;
    size_t size;
    void (*init)(StoredJob *job);
    void (*release)(StoredJob *job);
    const Members *members;
    bool stays_out_of_queue;
    bool has_logs;
    bool end_must_be_saved; /* before it is told, even while the store fails: nobody else has it */

    /* Its life: see lifecycle.h. */
    void (*activated)(StoredJob *job);
    void (*ready)(StoredJob *job); /* no other job and no trigger is in its way */
    void (*change_state)(StoredJob *job, Pb__State next);
    bool (*stop)(StoredJob *job); /* for a cancel; true if it must wait for something that runs */
    void (*ended)(StoredJob *job);
    bool (*has_begun)(const StoredJob *job); /* from then on its dependencies stay met */
    void (*armed)(StoredJob *job);           /* its trigger has started afresh */

    /* The store. `save` may write further rows, and keeps what it needs in the arena. */
    int (*load)(StoredJob *job, const Pb__Progress *progress, ProtobufCBinaryData input);
    void (*save)(StoredJob *job, Pb__Progress *progress, Arena *arena);
    void (*committed)(StoredJob *job);

    /* Adds what only it knows. The reason may be replaced by `why`. */
    void (*describe)(const StoredJob *job, Pb__Record *record, Fault *why, Arena *arena);
} JobType;

struct StoredJob {
    uint64_t id;   /* the last of its */
    uint32_t span; /* ids */
    uint32_t references;
    const JobType *type;
    Spec *spec;
    JobQueue *queue;  /* while it is live */
    const char *name; /* a run has its schedule's */
    char *reason;     /* or NULL */

    Pb__State state;
    bool cancelling : 1;
    bool attached : 1;  /* it ends with its client */
    bool refusable : 1; /* a call is adding it, and fails if the commit does */
    bool stored : 1;    /* it has a row */
    bool removed : 1;
    bool spec_changed : 1; /* its row names another */
    bool log_expired : 1;
    bool paused : 1;     /* see pause.h */
    bool restarting : 1; /* its attempt is being stopped, and another follows */
    bool forced : 1;     /* it goes first in its queue, and needs no room there */
    bool read_early : 1; /* it holds itself already, but has yet to be activated */
    uint32_t input_size; /* the bytes follow its type's struct */
    uint32_t attempts;   /* that have ended */

    uint64_t schedule; /* of a run */
    uint64_t replaces; /* the job that had its name, until that has ended */
    uint64_t added_at, ended_at, end_order;
    Outcome outcome;
    uint64_t log_size;
    uint64_t counted_size, counted_states; /* its share of the totals */

    struct Dependencies *dependencies; /* or NULL */
    struct Trigger *trigger;           /* or NULL */
    List runnable, unsaved;
    List waiters; /* for its next commit */
};

/* The start of the types that stand in a queue's line. */
typedef struct QueuedJob {
    StoredJob job;
    HeapNode in_heap;
} QueuedJob;

/* A job that the caller holds, and that is not yet live. NULL if memory runs out. */
StoredJob *stored_new(Spec *spec, uint64_t id, uint32_t span, uint64_t schedule,
                      ProtobufCBinaryData input);

static inline StoredJob *stored_hold(StoredJob *job) {
    job->references++;
    return job;
}

void stored_drop(StoredJob *job);

static inline void stored_drop_at(StoredJob **job) {
    stored_drop(*job);
}

#define AUTO_DROP __attribute__((cleanup(stored_drop_at), unused))

static inline Engine *stored_engine(const StoredJob *job) {
    return job->spec->engine;
}

static inline bool stored_has_ended(const StoredJob *job) {
    return state_has_ended(job->state);
}

static inline bool stored_is_saved(const StoredJob *job) {
    return !list_linked(&job->unsaved);
}

static inline uint64_t stored_first_id(const StoredJob *job) {
    return job->id + 1 - job->span;
}

/* An input of `each`, or what fired a run. */
static inline Input stored_input(const StoredJob *job) {
    return (Input){.text = bytes_of((const char *)job + job->type->size, job->input_size),
                   .number = job->id - job->spec->id + 1,
                   .only_whole = !job->spec->exec->placeholders,
                   .columns = job->spec->exec->columns};
}

/* A run shares its schedule's spec, but not its dependencies or the claim to its name. */
static inline size_t stored_parent_count(const StoredJob *job) {
    return job->schedule ? 0 : spec_parent_count(job->spec);
}

static inline const char *stored_own_name(const StoredJob *job) {
    return job->schedule ? "" : job->name;
}

static inline bool stored_has_begun(const StoredJob *job) {
    return job->type->has_begun && job->type->has_begun(job);
}

/* ---- Each of its ids ---- */

static inline bool member_exists(const StoredJob *job, uint64_t id) {
    return !job->removed && (!job->type->members || job->type->members->exists(job, id));
}

static inline Pb__State member_state(const StoredJob *job, uint64_t id) {
    return job->type->members ? job->type->members->state(job, id) : job->state;
}

/* ---- Finding those in memory ---- */

int stored_compare_ids(const void *left, const void *right);
StoredJob *stored_find(Engine *engine, uint64_t id);
StoredJob *stored_find_live(Engine *engine, uint64_t id);

/* A name belongs to the job that claimed it last, until that job's end is on disk. */
int stored_claim_name(StoredJob *job);
void stored_release_name(StoredJob *job);
StoredJob *stored_find_named(Engine *engine, const char *name);
StoredJob *stored_find_live_named(Engine *engine, const char *name);

/* ---- Changing it ---- */

void stored_save(StoredJob *job, Urgency urgency);
void stored_mark_runnable(StoredJob *job);

/* NULL clears the reason. */
void stored_explain(StoredJob *job, const char *reason);
