/*
 * A command's process from its fork to its exec. Nobody waits for it, so it alone touches the
 * user's file systems, and first lets go of all that is the keeper's. It may share the keeper's
 * memory, so it allocates nothing.
 */
#pragma once

#include "common/process/exec.h"
#include "keeper.pb-c.h"
#include "keeper/ledger.h"
#include "phase.pb-c.h"

/* What a child writes to the keeper before it exits with EXIT_NOT_FOUND. */
typedef struct StartProblem {
    pid_t pid;
    Pb__Obstacle obstacle;
    int error; /* 0 if the exec is still to be tried, and only the script looks wrong */
    char interpreter[BINPRM_BUF_SIZE];
} StartProblem;

typedef struct Child {
    Pb__Caller *caller;
    char **argv, **environment;
    const char *output; /* NULL, or as in Start */
    uint64_t open_files;
    int fds[EXEC_STREAMS]; /* -1 leaves the keeper's own, which is /dev/null */
    int problems;          /* the pipe for a StartProblem */
    LedgerSlot *slot;      /* NULL, or where it puts its pid */
    bool shares_memory;    /* and so the keeper's OOM score, which it must leave alone */
} Child;

_Noreturn void child_run(const Child *child);
