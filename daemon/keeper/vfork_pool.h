/*
 * Makes a child without waiting for its exec.
 *
 * vfork() is much cheaper than fork(), but holds up its caller until then. So threads call it, and
 * there are as many as there have ever been children before their exec at once.
 */
#pragma once

#include "common/arena.h"
#include "keeper/child.h"

/*
 * Returns the pid or a negative errno, once the child has its descriptors and has filled in its
 * slot. It may take over `arena`, which holds all that the child reads after that.
 */
pid_t vfork_pool_start(const Child *child, Arena *arena);
