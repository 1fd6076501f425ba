/*
 * A handler is the command that a worker runs for one message. A process of its own, the
 * supervisor, stands between them: it can block on a slow reader while the worker keeps its leases,
 * and it outlives a worker that is killed for just long enough to kill the handler.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "cli/work/report.h"

typedef struct Handler {
    char **argv;
    const void *input;
    size_t input_size;
    uint64_t job;
    uint32_t attempt, slot;
} Handler;

/* In memory that the supervisor shares with the worker, which reads it when that has ended. */
typedef struct Outcome {
    pid_t group;
    int start_error, output_error; /* errno values */
    int status;                    /* as a shell gives it */
    Report report;                 /* SIGCHLD tells the worker of new progress */
    size_t result_size;
    bool result_cut;
    char result[LIMIT_RESULT]; /* the start of its standard output */
} Outcome;

Outcome *outcome_new(void);
void outcome_free(Outcome *outcome);

/* Returns the supervisor, a child that ends when the handler's group has; or a negative errno. */
pid_t handler_start(const Handler *handler, Outcome *outcome);

/* TERM, and KILL after the grace period; or KILL at once. */
void handler_stop(pid_t supervisor);
void handler_kill(pid_t supervisor);

/* Once the supervisor has been reaped. It completes the outcome if that was killed. */
void handler_finish(Outcome *outcome, int wait_status);
