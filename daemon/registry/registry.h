/*
 * Stored jobs. The live ones are in memory, which is the truth, and the store follows it
 * (commit.h). One that has ended stays in memory only while something holds it.
 */
#pragma once

#include "job/runtime.h"
#include "registry/commit.h"
#include "registry/deadlock.h"
#include "registry/ends.h"
#include "registry/entry.h"
#include "registry/expiry.h"
#include "registry/late_output.h"
#include "registry/queue.h"
#include "registry/runner.h"

typedef struct RegistryOptions {
    const char *state_folder;
    Retention retention;
    uint64_t open_files; /* the limit that commands get */
    Task *on_change;     /* is deferred whenever a job may have changed its state */
} RegistryOptions;

struct Registry {
    Runtime *runtime;
    Loop *loop;
    RegistryOptions options;
    Store store;
    Commits commits;
    Runner runner;
    Expiry expiry;
    LateOutput late_output;
    Deadlocks deadlocks;

    void *entries, *templates, *origins, *workers; /* tsearch(3) trees */
    Map names, queues_by_name;
    List queues;
    List plans; /* those that are running */
    size_t queue_count, live_count;
    size_t live_messages, live_data;
    uint64_t last_id, last_end_order, least_template_id;
    uint64_t ends[END_STATES]; /* from STATE_OK on */

    /* Those that may be able to move on. Working through lists keeps long chains off the stack. */
    List unsettled_entries, unsettled_queues;
    Task turn;
    TimeSlice slice;
    bool closing;
};

/* Loads the live jobs, and sets them going. Call registry_close() whether or not it succeeds. */
int registry_open(Registry *registry, Runtime *runtime, RegistryOptions options, Fault *fault);

/* Stores what has changed. Running commands go on, and the memory goes with the process. */
void registry_close(Registry *registry);

static inline void registry_wake(Registry *registry) {
    loop_defer(registry->loop, &registry->turn);
}

/* Work on many jobs asks before each, and goes on in the next turn once it is told no. */
static inline bool registry_may_work(Registry *registry) {
    bool may = registry->closing || time_slice_step(&registry->slice);
    if (!may)
        registry_wake(registry);
    return may;
}

/* Moves entries on; or entries, and then queues. False if the turn was too short for that. */
bool registry_advance(Registry *registry);
bool registry_settle(Registry *registry);

/* How many entries are in a state before STATE_OK. */
uint64_t registry_count(const Registry *registry, Pb__State state);

/* What a shutdown would leave running, and what would stand still. */
Pb__Stopping registry_stopping(const Registry *registry);
