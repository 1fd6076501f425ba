/*
 * A command that waits for a job of its own full queue would wait for ever, and so would several
 * that wait for each other's queues. Such a wait fails with the cause instead.
 */
#pragma once

#include "registry/entry.h"

/* A client's wait for a job or a queue. The client may be part of a running command. */
typedef struct Wait {
    List link;
    pid_t session;
    Entry *entry;      /* what it waits for, */
    const char *queue; /* or else this */
    void (*fail)(struct Wait *wait, const Fault *fault);
    Entry *command;
} Wait;

typedef struct Deadlocks {
    List waits;
    Timer check;
    bool has_new; /* waits that the next check may come too early for */
} Deadlocks;

void deadlocks_init(Deadlocks *deadlocks);

/* Until wait_end(), which also takes one of all zeros. A wait with a timeout is left alone. */
void wait_begin(Wait *wait, const struct Job *job);
void wait_end(Wait *wait, Registry *registry);
