/*
 * The keeper: one small process that starts commands, writes their logs, reaps them, and keeps each
 * result until the daemon has stored it. So commands outlive the daemon, and no fork stalls a
 * timer.
 */
#pragma once

#define KEEPER_NAME "phased-keeper"        /* as argv[0], it makes phased the keeper */
#define KEEPER_DELEGATED "PHASE_DELEGATED" /* a variable, set if it may divide its cgroup */
#define KEEPER_SOCKET "keeper"             /* in the state folder */

enum {
    KEEPER_LISTENER_FD = 3, /* it inherits its listening socket */
};

/* Exit codes in its results, as a shell gives them. */
enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNALLED = 128
};

/* Returns the exit status. */
int keeper_main(const char *state_folder);
