/*
 * The keeper: one small process that starts commands, writes their logs, reaps them, and keeps each
 * result until the daemon has stored it. So commands outlive the daemon, and no fork stalls a
 * timer.
 */
#pragma once

#include <stdint.h>

#include "common/fault.h"

#define KEEPER_NAME "phased-keeper"        /* as argv[0], it makes phased the keeper */
#define KEEPER_DELEGATED "PHASE_DELEGATED" /* a variable, set if it may divide its cgroup */
#define KEEPER_SOCKET "keeper"             /* in the state folder */

enum {
    KEEPER_LISTENER_FD = 3, /* it inherits its listening socket */
    KEEPER_FOLDER_FD = 4,   /* and the state folder */
};

/* Exit codes in its results, as a shell gives them. */
enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNALLED = 128
};

/* Returns the exit status. */
int keeper_main(void);

/* ---- For the daemon ---- */

/* A connection that does not block, to a keeper that is started if need be. */
int keeper_connect(void);

/* Why the keeper cannot be reached, given the errno value. */
void keeper_explain(int error, Fault *fault);

/*
 * Raises `highest` to the highest id that has a log or a place in the ledger. A store that was
 * restored or removed does not know those ids, and must not give them to new jobs.
 */
int keeper_highest_job(uint64_t *highest, Fault *fault);
