/*
 * The keeper of version 0.1.0 ignores Caller.process, and may have to stay for as long as a service
 * runs. So a command for it is wrapped in phased itself, which applies the settings and executes
 * it.
 */
#pragma once

#include "common/arena.h"
#include "keeper.pb-c.h"

#define WRAPPER_OPTION "--apply-process-settings" /* as argv[1], it makes phased the wrapper */

/* Changes `start->argv`, if the caller has settings. */
int wrapper_add(Pb__Start *start, Arena *arena);

/* Takes the packed settings in base64, and then the command. Returns an exit status. */
int wrapper_main(char **arguments);
