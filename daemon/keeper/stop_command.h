/*
 * An attempt's Start.stop_argv. It is kept in the file `stoppers/JOB.ATTEMPT` from before the
 * attempt's fork until its end, so that the next keeper can run it too, even after a reboot.
 */
#pragma once

#include "keeper.pb-c.h"
#include "keeper/ledger.h"

int stop_command_store(const LedgerSlot *slot, const Pb__Start *start);
void stop_command_remove(const LedgerSlot *slot);

/*
 * Returns its pid, for the caller to reap, or 0 if it cannot be run. It may take `ret_grace` longer
 * than others do, which a slot no longer knows after a reboot.
 */
pid_t stop_command_run(const LedgerSlot *slot, uint64_t *ret_grace);

/* Calls `found` for each attempt that has one stored, until that fails. */
int stop_commands_list(int state_folder, int (*found)(int state_folder, const Pb__Attempt *which));

/* For a copy of a state folder, whose stop commands would end the original's work. */
int stop_commands_remove_all(int state_folder);
