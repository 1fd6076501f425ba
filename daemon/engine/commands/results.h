/* What follows from the keeper's replies. */
#pragma once

#include "engine/commands/command.h"

void results_take_reply(Engine *engine, const Pb__KeeperReply *reply);

/* The command ends, or waits for its next attempt. */
void command_end_attempt(Command *command, const Pb__Run *run);

/* For one that was loaded with a start intent. It counts as running until the keeper has synced. */
void command_recover(Command *command);
