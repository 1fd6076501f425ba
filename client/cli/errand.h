/*
 * A worker's command, run for one message. A process of its own, the minder, stands between them:
 * it can block on a slow reader while the worker keeps its leases, and it outlives a worker that is
 * killed for just long enough to kill the command.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "proto/limits.h"

typedef struct Errand {
    char *const *argv;
    const void *input;
    size_t input_size;
    uint64_t job;
    uint32_t attempt, slot;
} Errand;

/* In memory that the minder shares with the worker, which reads it when the minder has ended. */
typedef struct Outcome {
    pid_t group;
    int start_error, output_error; /* errno values */
    int status;                    /* as a shell gives it */
    size_t result_size;
    bool result_cut;
    char result[LIMIT_RESULT]; /* the start of its standard output */
} Outcome;

Outcome *outcome_new(void);
void outcome_free(Outcome *outcome);

/* Returns the minder, a child that ends when the command's whole group has; or a negative errno. */
pid_t errand_start(const Errand *errand, Outcome *outcome);

/* TERM, and KILL after the grace period; or KILL at once. */
void errand_stop(pid_t minder);
void errand_kill(pid_t minder);

/* Once the minder has been reaped. It completes the outcome if the minder itself was killed. */
void errand_finish(Outcome *outcome, int wait_status);
