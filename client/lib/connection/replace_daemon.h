#pragma once

#include "lib/connection/connection.h"

/*
 * The kernel lets no daemon take back the nice value, limits or groups that it was started with.
 * So if an idle one cannot give commands `own`, this stops it and connects to one that it starts.
 * Call it before anything is queued on a new connection. Errors are the connection's.
 */
int replace_daemon_if_restricted(Connection *connection, const Pb__ProcessSettings *own);
