/*
 * A command, and its place in its queue.
 *
 * Before it starts, a start intent goes to disk: the epoch of the keeper's ledger that will know
 * whether it did. After a crash, a command with an intent that this ledger lacks never began.
 */
#pragma once

#include "engine/jobs/stored_job.h"

typedef struct Command {
    StoredJob job;

    /* Each state has its own. The first member of `queued` makes it a QueuedJob. */
    union {
        struct {
            Timer backoff;
            JobQueue *begun_in; /* for command_recover(), if an edit may have named another */
        };
        struct {
            HeapNode in_heap;
            List in_intents;
            uint64_t intended_at;
        } queued;
        struct {
            List link;
            uint32_t slot, pid;
            bool confirmed; /* the keeper knows of this attempt */
            bool blocked;   /* for deadlock.c */
        } running;
        struct {
            uint64_t cpu_ns, peak_memory; /* of its last attempt, or both 0 */
        } ended;
    };

    uint64_t intent; /* or 0 */
    uint64_t not_before_at;
    Retries retries;
    uint32_t slots;          /* with an intent: that attempt's, whatever an edit says later */
    bool intent_stored;      /* so it may start */
    bool owes_forget;        /* the keeper still has its last result */
    bool passed_through;     /* its output went to its caller's descriptors */
    bool failure_told : 1;   /* a service's hooks have run, and it has not recovered since */
    bool lost_directory : 1; /* a hook could not enter it */
} Command;

extern const JobType command_type;

/* For a type whose struct begins with a Command. */
#define COMMAND_HOOKS                                                                             \
    .name = "exec", .has_logs = true, .init = command_init, .change_state = command_change_state, \
    .stop = command_stop, .has_begun = command_has_begun, .load = command_load,                   \
    .save = command_save, .committed = command_committed

void command_init(StoredJob *job);
void command_ready(StoredJob *job);
void command_change_state(StoredJob *job, Pb__State next);
bool command_stop(StoredJob *job);
void command_ended(StoredJob *job);
bool command_has_begun(const StoredJob *job);
int command_load(StoredJob *job, const Pb__Progress *progress, ProtobufCBinaryData input);
void command_save(StoredJob *job, Pb__Progress *progress, Arena *arena);
void command_committed(StoredJob *job);
void command_describe(const StoredJob *job, Pb__Record *record, Fault *why, Arena *arena);

/* NULL for NULL, and for a job of another type. */
static inline Command *as_command(const StoredJob *job) {
    return job && job->type->init == command_init ? (Command *)job : NULL;
}

/* The attempt that is running, or that comes next. */
Pb__Attempt command_attempt(const Command *command);

/* Its next attempt waits for that long, and for its jitter. */
void command_delay(Command *command, uint64_t delay);

/* Gives a QUEUED command a start intent, or with 0 takes it back. */
void command_set_intent(Command *command, uint64_t epoch);

/* Moves a RUNNING command to the slot that the keeper has for it. */
void command_set_slot(Command *command, uint32_t slot);
