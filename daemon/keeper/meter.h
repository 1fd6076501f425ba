/*
 * An attempt's CPU time and peak memory, which go into its slot, and its memory limit. The figures
 * come with each process that is reaped. Only a tree that has a limit is sampled as well.
 */
#pragma once

#include <sys/resource.h>

#include "common/process/tree.h"
#include "keeper/ledger.h"
#include "loop/loop.h"

/* The owner sets the first two fields, and zeroes the rest. */
typedef struct Meter {
    LedgerSlot *slot;
    uint64_t limit; /* in bytes, or 0 */

    bool sampling;
    ProcessTree tree;
    uint64_t most_held; /* in any sample */
    uint64_t reaped_cpu_ns;
} Meter;

/* Makes the keeper the parent of its commands' orphans. `on_exceeded` must stop the sampling. */
int meters_init(Loop *loop, void (*on_exceeded)(Meter *meter));

/* The kernel starts a child's peak at its parent's, so this lowers that to what it holds now. */
void meters_prepare_fork(void);

void meter_start_sampling(Meter *meter, ProcessTree tree);

/* Returns the members that it knows of. It need not have started. */
Buffer meter_stop_sampling(Meter *meter);

void meter_add_reaped(Meter *meter, const struct rusage *usage);

/* Before its cgroup is removed. */
void meter_finish(Meter *meter);
