/*
 * Makes a child that shares the keeper's memory until its exec, which is much cheaper than fork().
 *
 * vfork() does that too, but holds up its caller, because the child runs on the caller's stack and
 * with the caller's errno. Here the child borrows both from a thread that does nothing but sleep,
 * so nobody waits and nobody has to be woken.
 */
#pragma once

#include "common/arena.h"
#include "keeper/child.h"

/*
 * Returns the pid, and takes over `arena`, which holds all that the child reads. Returns -1 if
 * there is no thread to borrow from, or the kernel refuses: the caller can still fork.
 */
pid_t clone_start(const Child *child, Arena *arena);

/* Frees the arenas of the children that no longer need them. */
void clones_collect(void);
