/* Holds all the processes of a command still with STOP, for as long as it is paused. */
#pragma once

#include "common/process/tree.h"
#include "loop/loop.h"

typedef struct Freezer {
    ProcessTree tree;
    Loop *loop;
    Timer check;
    uint64_t pause; /* before the next check */
} Freezer;

void freezer_start(Freezer *freezer, Loop *loop, ProcessTree tree);

/* Lets them go on. It tries until that has worked, or until freezer_abandon(). */
void freezer_thaw(Freezer *freezer);

/* Leaves them stopped, and hands over the tree's `members`. */
Buffer freezer_abandon(Freezer *freezer);
