/*
 * A cgroup for each attempt, where systemd has delegated the keeper's own. No process can leave it
 * by daemonizing. Without one, all of this does nothing.
 */
#pragma once

#include "common/process/tree.h"
#include "keeper/ledger.h"

void cgroups_open(void);

/* Makes it, and returns its descriptor, or -1. */
int cgroup_make(const LedgerSlot *slot);

TreeLabel cgroup_path(const LedgerSlot *slot);

/* In nanoseconds, of all that have ever been in it; or 0. */
uint64_t cgroup_cpu_time(const LedgerSlot *slot);

/* One that still has processes is left, and removed some time after they have gone. */
void cgroup_remove(const LedgerSlot *slot);
