/* A schedule that puts. Its messages are no runs: each is a job of its own. */
#pragma once

#include "engine/commands/schedule_state.h"

/* The last that it has put, unless that has ended. NULL for any other schedule. */
StoredJob *schedule_live_message(const Schedule *schedule);

int schedule_put_message(Schedule *schedule, Fault *fault);
void schedule_fire_put(Schedule *schedule);
