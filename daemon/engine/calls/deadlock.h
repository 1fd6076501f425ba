/*
 * A command that waits for a job of its own full queue would wait for ever, and so would several
 * that wait for each other's queues. Such a wait fails with the cause instead.
 */
#pragma once

#include "engine/commands/command.h"

/* A client's wait for a job or a queue. The client may be part of a running command. */
typedef struct Wait {
    StoredJob *job;    /* what it waits for, */
    const char *queue; /* or else this */
    void (*fail)(struct Wait *wait, const Fault *fault);

    Engine *engine; /* NULL unless it has begun */
    List link;
    pid_t session;
    Command *command;
    bool can_end;
} Wait;

void deadlocks_init(Engine *engine);

/* Until wait_end(), which also takes one that has not begun. A wait with a timeout is left alone.
 */
void wait_begin(Wait *wait, Engine *engine, const Call *call);
void wait_end(Wait *wait);
