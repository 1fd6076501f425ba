/* The life of an attempt in the keeper: started, perhaps stopped, reaped, reported, forgotten. */
#pragma once

#include "common/fd_list.h"
#include "keeper.pb-c.h"
#include "keeper/capture.h"
#include "keeper/tree.h"

typedef struct Attempts {
    Loop *loop;
    int state_folder;
    Ledger ledger;
    Captures captures;
    Trees trees;
    List running, stopping, ended;
    bool shutting_down;
    void (*report)(struct Attempts *attempts, const Pb__Run *run);
} Attempts;

/* Takes on what is in the ledger, which is open, and begins to end what a dead keeper left. */
int attempts_recover(Attempts *attempts);

void attempts_start(Attempts *attempts, const Pb__Start *start, FdList *streams);
void attempts_stop(Attempts *attempts, const Pb__Attempt *which);

/* True if it had not reached its program. It then never began, and is forgotten. */
bool attempts_withdraw(Attempts *attempts, const Pb__Attempt *which);

/*
 * Stops all that run, and ignores each later start, which then never began. If they have been
 * `signalled` already, they get no second TERM, which many programs take as "quit at once".
 */
void attempts_shut_down(Attempts *attempts, bool signalled);

/* Stops those that are attached to the daemon. */
void attempts_lose_daemon(Attempts *attempts);
void attempts_forget(Attempts *attempts, const Pb__Attempt *which);

void attempts_reap(Attempts *attempts);
void attempts_report_all(Attempts *attempts);

static inline bool attempts_are_idle(const Attempts *attempts) {
    return list_empty(&attempts->running) && list_empty(&attempts->stopping) &&
           attempts->captures.count == 0;
}
