/* Starting the daemon on demand. */
#pragma once

#include <limits.h>

#include "common/fault.h"

/* The one beside this program, unless someone else has put it there; else a name for PATH. */
const char *launch_find_daemon(char path[static PATH_MAX]);

/* Returns once a daemon listens for this process's state folder, whoever started it. */
int launch_daemon(Fault *fault);
