/* The PHASE_* variables of a command. docs/commands.md lists them. */
#pragma once

#include "keeper.pb-c.h"
#include "registry/entry.h"

/* Sets `start->variables`, in the arena. 0 or -ENOMEM. */
int variables_fill(const Entry *entry, Pb__Start *start, Arena *arena);
