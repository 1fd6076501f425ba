/*
 * The keeper: one small process that starts commands, writes their logs, reaps them, and keeps each
 * result until the daemon has stored it. So commands outlive the daemon, and no fork stalls a
 * timer.
 */
#pragma once

#define KEEPER_NAME "phased-keeper" /* as argv[0], it makes phased the keeper */
#define KEEPER_SOCKET "keeper"      /* in the state folder */

enum {
    KEEPER_LISTENER_FD = 3 /* it inherits its listening socket */
};

/* Returns the exit status. */
int keeper_main(const char *state_folder);
