/*
 * `phased --stop-commands UNIT`. The service's own stop spares its commands, so a second unit runs
 * this when the manager goes down. It finds the keeper by its unit, whatever its state folder is.
 */
#pragma once

/* Sent with a TERM through sigqueue(3), it asks the keeper to signal the commands itself. */
enum {
    SHUTDOWN_REQUEST = 1
};

/* Returns the exit status. */
int unit_stop_main(const char *unit);
