/* The life of an attempt in the keeper: started, perhaps stopped, reaped, reported, forgotten. */
#pragma once

#include "common/arena.h"
#include "common/fd_list.h"
#include "keeper.pb-c.h"
#include "keeper/ledger.h"
#include "loop/loop.h"

/* Takes on what is in the ledger, which is open, and begins to end what a dead keeper left. */
int attempts_init(Loop *loop, Ledger *ledger, void (*report_run)(const Pb__Run *run));

/* It may take over `arena`, which holds `start`. */
void attempts_start(const Pb__Start *start, Arena *arena, FdList *streams);
void attempts_stop(const Pb__Attempt *which);

/* True if it had not reached its program. It then never began, and is forgotten. */
bool attempts_withdraw(const Pb__Attempt *which);

/* Its tree and its timeout stand still. Ignored for one that is being stopped. */
void attempts_pause(const Pb__Attempt *which);
void attempts_resume(const Pb__Attempt *which);

/* Sends it to the whole tree. */
void attempts_signal(const Pb__Attempt *which, int signal);

/* Those that were `signalled` get no second TERM, which many programs take as "quit at once". */
void attempts_shut_down(bool signalled);

/* Stops those that are attached to the daemon. */
void attempts_stop_attached(void);
void attempts_forget(const Pb__Attempt *which);

void attempts_reap(void);
void attempts_report_all(void);

bool attempts_are_stopping(void);

/* Whether no command runs and no log is being written. */
bool attempts_are_idle(void);
