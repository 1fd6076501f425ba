/*
 * Store, then answer.
 *
 * Requests that name or change stored jobs are operations, and are taken in rounds:
 *
 *   1. Each looks up the jobs that it names. Those that are not in memory are fetched.
 *   2. Each is applied to memory, in the order in which they came.
 *   3. All that has changed is written in one transaction, and those that wrote are answered.
 *
 * One round is under way at a time. So all that arrives during a sync shares the next one, and an
 * operation never sees a job whose add may yet fail, unless it would fail with it. When the store
 * fails, new jobs are refused. Other changes stay in memory, and are written once it works again.
 *
 * A round over many jobs takes many turns of the loop (registry_may_work()), so that timers keep
 * their time. It is still one transaction.
 */
#pragma once

#include "job/job.h"
#include "registry/entry.h"
#include "store/store.h"

typedef struct Operation Operation;

typedef struct OperationType {
    /* Calls commits_look_up(). It is called again after each fetch or turn, and may be NULL. */
    void (*look_up)(Operation *operation, Registry *registry);
    /*
     * An error fails the job. OPERATION_WRITES has it finished once the round is on disk. After
     * OPERATION_GOES_ON it is called in the next turn, whatever has become of its job.
     */
    int (*apply)(Operation *operation, Registry *registry, Fault *fault);
    const char *unstored; /* what to say first, if that fails */
} OperationType;

enum {
    OPERATION_WRITES = 1,
    OPERATION_GOES_ON,
};

struct Operation {
    List link;
    const OperationType *type;
    Job *job; /* NULL for the registry's own */
    bool awaits_commit;
};

typedef enum Urgency {
    SAVE_NOW,
    SAVE_SOON, /* within a few milliseconds, so that the results of short commands share a sync */
} Urgency;

typedef enum Stage {
    STAGE_LOOK_UP,
    STAGE_APPLY,
    STAGE_WRITE,
    STAGE_CONCLUDE,
    STAGE_ANSWER,
} Stage;

/* Its operations pass through the three lists. */
typedef struct Round {
    List unready, ready, applied;
    bool half_applied; /* the first that is ready */
    size_t clients;    /* of those that were applied */
    Fault fault;       /* that they are all answered with */
} Round;

typedef struct Lookups {
    Map by_reference;
    List of_round, unanswered;
    const Entry *last_held; /* it serves for the other messages of its bundle */
    List released;          /* of earlier rounds, and not yet freed */
    Task freeing;
} Lookups;

typedef struct Commits {
    Stage stage;
    List waiting; /* operations */
    Round round;
    Lookups lookups;
    List dirty_entries, dirty_queues, saving_entries, saving_queues;
    List last_entries; /* dirty plans, which a transaction takes in its last turn */
    Buffer dead_logs;  /* ids */
    StoreRequest request;
    Timer later, end_pause, gathering;
    size_t expected; /* clients that the last transaction answered, and that may be back at once */
    uint64_t submitted;
    uint64_t quickest; /* of the recent transactions: about what a sync takes */
    Fault fault;       /* of the last transaction */
    bool busy, urgent;
} Commits;

void commits_init(Commits *commits);

/* Goes on with the round, unless it is waiting for the store. */
void commits_proceed(Registry *registry);

/* Whether changes have been applied whose transaction the store is yet to be given. */
static inline bool commits_are_gathering(const Commits *commits) {
    return !commits->busy && (commits->stage == STAGE_APPLY || commits->stage == STAGE_WRITE);
}

/* Blocks until all changes are written, or cannot be. */
void commits_finish(Registry *registry);

/* Holds back operations until commits_resume(), or for a moment at most. */
void commits_pause(Registry *registry);
void commits_resume(Registry *registry);

void entry_save(Entry *entry, Urgency urgency);
void queue_save(JobQueue *queue, Urgency urgency);

/* ---- round.c ---- */

void operation_submit(Registry *registry, Operation *operation, const OperationType *type,
                      Job *job);

void round_init(Round *round);

static inline bool round_is_empty(const Round *round) {
    return list_empty(&round->unready) && list_empty(&round->ready) && list_empty(&round->applied);
}

/* Each says whether it is done. If not, it needs the next turn, or for the first a fetch. */
bool round_look_up(Registry *registry);
bool round_apply(Registry *registry);
bool round_answer(Registry *registry);

/* ---- lookup.c ---- */

/* A reference is an id in decimal, or a name. The job stays in memory until the round is over. */
void commits_look_up(Registry *registry, const char *reference);

static inline bool commits_must_fetch(const Commits *commits) {
    return commits->request.first || commits->request.fault.number;
}

/* In `look_up` and `apply`. NULL if there is no such job, or if it has not been fetched yet. */
Entry *commits_find(Registry *registry, const char *reference);
int commits_require(Registry *registry, const char *reference, Entry **ret, Fault *fault);

/* Takes in the rows that the store has fetched. */
int lookups_complete(Registry *registry, Fault *fault);
void lookups_release(Registry *registry);
void lookups_init(Lookups *lookups);
