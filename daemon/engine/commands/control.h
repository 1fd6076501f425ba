/* Steering a live command or schedule by hand. calls/control.c has checked that each makes sense.
 */
#pragma once

#include "engine/commands/command.h"

/* It waits for neither its trigger, its back-off nor its queue any longer. */
void command_start_now(Command *command);

/* Stops the running attempt and starts another, or else cuts a back-off short. */
void command_restart(Command *command);

/* With an `until_at` of 0, it lasts until job_resume(). 0 or -ENOMEM. */
int job_pause(StoredJob *job, uint64_t until_at);
void job_resume(StoredJob *job);
