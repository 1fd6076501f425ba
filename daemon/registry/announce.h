/* Tells observers of a stored job's start and end, and the journal of its end. */
#pragma once

#include "registry/entry.h"

/* Its state has just been set. */
void entry_announce(Entry *entry);
void message_announce(const struct Message *message);
