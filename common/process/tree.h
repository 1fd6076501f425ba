/*
 * All the processes of one command: finding them, signalling them, and stopping them with a signal,
 * a grace period and KILL.
 *
 * Nothing here waits or needs an event loop. The owner keeps a list of the trees that are being
 * stopped, and calls trees_advance() when that asks. Functions take a list, because one pass over
 * /proc serves any number of trees. All in a list have the same scope.
 */
#pragma once

#include "common/list.h"
#include "common/process/process.h"

typedef enum TreeScope {
    /* The leader's session, those that have the marker or are in the cgroup, and descendants. */
    TREE_SESSION,
    /* The leader's process group, and nothing else. The kernel finds it, so it has no `members`. */
    TREE_GROUP,
} TreeScope;

/* Text that can be returned and assigned. */
typedef struct TreeLabel {
    char text[80];
} TreeLabel;

/* The owner sets the first group of fields, and zeroes the rest. */
typedef struct ProcessTree {
    TreeScope scope;
    pid_t leader;          /* becomes 0 if a stranger may have got that number */
    uint64_t forked, born; /* by process_clock(): the leader was made between the two */
    bool inherited;        /* from an owner that died, so the number may have been free since */
    TreeLabel marker;      /* a NAME=VALUE in the environment. NAME is the same for all trees */
    TreeLabel cgroup;      /* its path, or empty */

    List link;
    Buffer members;  /* of Process. Remembered, because the death of its parent would hide one */
    bool incomplete; /* the last search may have missed a process */
    bool signalled_leader;
    int stop_signal;                /* for each process that is found from now on */
    uint64_t signalled_at, kill_at; /* by clock_now() */
} ProcessTree;

/* Brings the `members` of each tree up to date. */
void trees_find(List *trees);

/* The same for one that is in no list. */
void tree_find(ProcessTree *tree);

/* It drops members that have gone, and another user's. For a group, it is async-signal-safe. */
void tree_signal(ProcessTree *tree, int number);

/*
 * Adds the tree to `stopping`. The next trees_advance() sends the signal, which may be 0, and a
 * later one KILL.
 */
void tree_stop(ProcessTree *tree, List *stopping, int signal, uint64_t grace);

/*
 * Sends the signals that are due, and moves each tree that has no process left to `emptied`, where
 * it holds no memory. Returns the time for the next call, or UINT64_MAX. It may come sooner.
 */
uint64_t trees_advance(List *stopping, List *emptied);
