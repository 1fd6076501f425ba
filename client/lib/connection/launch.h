/* Starting the daemon on demand. */
#pragma once

#include "common/fault.h"

/* Returns once a daemon listens for this process's state folder, whoever started it. */
int launch_daemon(Fault *fault);
