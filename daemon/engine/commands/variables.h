/* The PHASE_* variables of a command. docs/reference/commands.md lists them. */
#pragma once

#include "engine/commands/command.h"

/* Sets `start->variables`, in the arena. 0 or -ENOMEM. */
int variables_fill(const Command *command, Pb__Start *start, Arena *arena);
