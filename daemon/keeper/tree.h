/*
 * Ends all the processes of an attempt: TERM, a grace period, KILL.
 *
 * They are those in its cgroup or its session, those that carry its marker in their environment,
 * and the descendants of any. Each is held by a pidfd from when it is first seen, because the death
 * of its parent would hide it. A tree is empty when those have gone and one more look finds no
 * other.
 */
#pragma once

#include "keeper/ledger.h"
#include "loop/loop.h"

typedef struct Marker {
    char text[64]; /* NAME=VALUE */
} Marker;

/* The trees that wait for a look at /proc. One look serves them all. */
typedef struct Trees {
    Loop *loop;
    List due;
    Timer sweep;
} Trees;

typedef struct Tree {
    Trees *trees;
    const LedgerSlot *slot;
    void (*emptied)(struct Tree *tree);
    Marker marker;
    pid_t session; /* 0 if that number may be a stranger's */
    int signal;
    List members;
    List in_due;
    Timer grace;
    bool inherited;  /* from a keeper that died, so nobody has watched its session meanwhile */
    bool seen;       /* something of it, by the current look */
    bool hit_leader; /* the command itself was still there to be signalled */
} Tree;

Marker marker_of(const LedgerSlot *slot);

void trees_init(Trees *trees, Loop *loop);

/* `emptied` is called from the loop, and may free the tree. */
void tree_end(Tree *tree, Trees *trees, const LedgerSlot *slot, bool inherited,
              void (*emptied)(Tree *));

/* Right after tree_end(), for processes that have had their TERM: only the KILL is still to come.
 */
static inline void tree_skip_term(Tree *tree) {
    tree->signal = 0;
}
