/*
 * All that is unsaved goes to the store in one transaction.
 *
 * When that fails, the jobs that calls were adding are refused. Other changes stay in memory and
 * are written once the store works again, so cancelling works on a full disk.
 */
#pragma once

#include "engine/core.h"

void commits_init(Engine *engine);

/* Then it answers the calls that waited for it, and wakes the waiters of the jobs. */
void engine_commit(Engine *engine);

/* In between, queries see all that memory has: committed if it can be, and else only written. */
void reading_begin(Engine *engine);
void reading_end(Engine *engine);
