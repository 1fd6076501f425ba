/* What the keeper is asked to run. */
#pragma once

#include "engine/commands/command.h"

/* Takes a QUEUED command whose intent is on disk. */
void command_start(Command *command);
