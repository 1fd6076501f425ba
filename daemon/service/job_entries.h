/*
 * The log's entries for jobs that have ended, and for the crashes of services.
 *
 * journald mutes a unit that logs too much, and for a user's unit that means all the user's units.
 * So each result has an allowance of entries there, and what is beyond it is summed up in one.
 * A flood of successes, cancels or crashes thus never costs a failure its entry.
 */
#pragma once

#include "loop/loop.h"
#include "phase.pb-c.h"

/* Neither its arguments nor its environment, which may hold secrets. */
typedef struct EndedJob {
    uint64_t id;
    uint64_t schedule; /* 0 unless it is a run of one */
    uint32_t attempt;  /* 0 unless only this attempt has ended, of a service */
    const char *name, *queue;
    Pb__State state;
    bool has_exit_code;
    int exit_code;
} EndedJob;

/* Between journal_open() and journal_close(). */
void job_entries_open(Loop *loop);
void job_entries_close(void);

/* On that loop's thread. It copies what it keeps. */
void job_entries_add(const EndedJob *job);
