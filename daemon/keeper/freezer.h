/* Holds all the processes of a command still with STOP, for as long as it is paused. */
#pragma once

#include "keeper/search.h"

typedef struct Freezer {
    TreeSearch search;
    size_t known; /* the size of its `members` before that */
    Loop *loop;
    Timer check;
    uint64_t pause; /* before the next check */
} Freezer;

void freezer_start(Freezer *freezer, Loop *loop, ProcessTree tree);

/* Lets them go on. It tries until that has worked, or until freezer_abandon(). */
void freezer_thaw(Freezer *freezer);

/* Leaves them as they are after what was asked so far, and hands over the tree's `members`. */
Buffer freezer_abandon(Freezer *freezer);
