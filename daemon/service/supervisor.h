/* What the daemon gets from systemd and tells it. Without systemd, all of this does nothing. */
#pragma once

#include "loop/loop.h"
#include "phase.pb-c.h"

typedef struct Supervisor {
    Loop *loop;
    Timer watchdog, refresh;
    uint64_t watchdog_period;
    Task changed; /* defer it when the status line may be out of date */
    void (*describe)(char *line, size_t size);
    bool listens;
} Supervisor;

/* Whether systemd wants to be told. */
bool supervisor_is_present(void);

/* The socket that systemd holds for us, made non-blocking, or -1. */
int supervisor_socket(void);

/*
 * The exit status of a daemon that has that socket and could not start. The units restart it unless
 * the cause is one that lasts. Before such a restart this waits a moment, or until a client comes.
 */
int supervisor_fail(int socket, int error);

/* Which manager runs a daemon that has such a socket. */
Pb__Manager supervisor_manager(void);

void supervisor_init(Supervisor *supervisor, Loop *loop, void (*describe)(char *line, size_t size));

/* From here on the loop itself feeds the watchdog, so a loop that is stuck gets restarted. */
void supervisor_ready(Supervisor *supervisor);
void supervisor_stopping(Supervisor *supervisor);
