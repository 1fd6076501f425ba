/*
 * Runs an attempt's Start.stop_argv.
 *
 * It is kept in the file `stoppers/JOB.ATTEMPT` from before the attempt's fork until its end, so
 * that the next keeper can run it too, even after a reboot.
 */
#pragma once

#include "keeper.pb-c.h"
#include "keeper/ledger.h"
#include "loop/loop.h"

typedef struct Stopper {
    bool is_stored;
    pid_t pid; /* 0 unless it is running */
    Timer timeout;
    void (*ended)(struct Stopper *stopper);
} Stopper;

/* `ended` is called when a run has been reaped, or killed for taking too long. */
void stopper_init(Stopper *stopper, void (*ended)(Stopper *));

/* These two do nothing for a command that has none. */
int stopper_store(Stopper *stopper, int state_folder, const LedgerSlot *slot,
                  const Pb__Start *start);
void stopper_remove(Stopper *stopper, int state_folder, const LedgerSlot *slot);

/* Whether it is now running. The caller reaps it, and then calls stopper_reaped(). */
bool stopper_run(Stopper *stopper, Loop *loop, int state_folder, const LedgerSlot *slot);
void stopper_reaped(Stopper *stopper);

/* For a copy of a state folder, whose stop commands would end the original's work. */
int stoppers_remove_all(int state_folder);

/* Calls `found` for each attempt that has one stored, until that fails. */
int stoppers_list(int state_folder, int (*found)(void *context, const Pb__Attempt *which),
                  void *context);
