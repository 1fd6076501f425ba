/*
 * Stops the daemon when its files are no longer its own, and has removed sockets made again. The
 * kernel tells it of changes, so a daemon at rest does not wake.
 */
#pragma once

#include "server/server.h"

/* It leaves the cause in the server's `lost`. */
void guard_open(Server *server);
void guard_close(void);
