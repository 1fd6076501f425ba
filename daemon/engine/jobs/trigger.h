/*
 * What a stored job waits for. While it is armed it runs on the loop as an ordinary job, and
 * reports its firings and its checkpoint. calls/firing.c acts on those reports.
 */
#pragma once

#include "engine/jobs/seen_files.h"

typedef struct Trigger {
    uint64_t serial; /* 0 unless it is armed */
    Order *disarm;
    bool unreported; /* it has started afresh, and has yet to say that it listens */
    bool has_checkpoint;
    Pb__Checkpoint checkpoint;

    bool done;                  /* it has fired, or has no more firings to give */
    Pb__State verdict;          /* if not 0, how the job must end */
    ProtobufCBinaryData firing; /* the path or the data for the next attempt or run */
    uint64_t missed;
    SeenFiles unsaved_files;
} Trigger;

void trigger_free(Trigger *trigger);

static inline bool trigger_is_awaited(const StoredJob *job) {
    return job->trigger && !job->trigger->done && !job->cancelling;
}

/* A delay counts from the add, and a pid must be caught before it is reused. Others can wait. */
bool trigger_starts_at_once(const StoredJob *job);

/* These do nothing if that is how it is, and the second takes a job that has no trigger. */
int trigger_arm(StoredJob *job, Fault *fault);
void trigger_disarm(StoredJob *job);

/* Tells an armed trigger of the command's new output file. 0 or -ENOMEM. */
int trigger_set_output(const StoredJob *job, ProtobufCBinaryData output);

/* The commit need not wait for it any longer. */
void trigger_reported(StoredJob *job);

/* It will start afresh, unless it `stays_done`. */
void trigger_reset(StoredJob *job, bool stays_done);

/* When it is next due, or 0. */
uint64_t trigger_next_at(const StoredJob *job);

int trigger_load(Trigger *trigger, const Pb__Progress *progress);
void trigger_save(const Trigger *trigger, Pb__Progress *progress, Arena *arena);
