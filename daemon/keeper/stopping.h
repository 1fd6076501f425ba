/*
 * Stops an attempt's work: runs its stop command if it has one, ends its tree, and runs the stop
 * command again, for work that the attempt began after the first run.
 */
#pragma once

#include "common/process/tree.h"
#include "keeper/ledger.h"
#include "loop/loop.h"

typedef struct Stopping {
    LedgerSlot *slot;
    bool has_command;
    pid_t command; /* 0 unless it is running */
    Timer command_timeout;
    bool tree_remains; /* it is to be ended, and is not empty yet */
    int signal;
    ProcessTree tree;
} Stopping;

typedef struct StoppingOwner {
    Loop *loop;
    ProcessTree (*take_tree)(Stopping *stopping); /* when its turn has come */
    void (*reap)(void);
    void (*on_over)(Stopping *stopping);
} StoppingOwner;

void stoppings_init(StoppingOwner owner);
void stopping_init(Stopping *stopping, LedgerSlot *slot);

/* The tree gets `signal`, unless that is 0, and later KILL. True if a stop command runs first. */
bool stopping_begin(Stopping *stopping, int signal);

/* Only the stop command, once. True if it is now running. */
bool stopping_run_command(Stopping *stopping);

bool stopping_is_under_way(const Stopping *stopping);

/* The owner reaps, and calls these. */
void stopping_command_exited(Stopping *stopping, int status);
void stoppings_check_trees(void);
