/*
 * The keeper at a logout or a reboot: it starts nothing more, interrupts its commands and exits.
 *
 * It learns of that from a TERM. A plain one does nothing, so that `pkill phased` spares the
 * commands. One from systemd has gone to the commands too, as in a scope that is being stopped.
 */
#pragma once

#include "loop/signals.h"

/* Sent with a TERM through sigqueue(3), it asks the keeper to signal the commands itself. */
enum {
    SHUTDOWN_REQUEST = 1
};

void shutdown_listen(Signals *signals);
