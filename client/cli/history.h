/* The events of a stored plan. */
#pragma once

#include "cli/session.h"

/* Returns the exit status: 1 if the oldest events had been dropped. */
int history_print(Connection *connection, uint64_t job, bool follow, bool json);
