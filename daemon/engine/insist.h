/*
 * For a step of a change that has begun and cannot be undone, such as the rest of an `apply`.
 *
 * If the step lacks memory, the engine waits and repeats it, so nothing is committed in between.
 * If none comes, the daemon exits, and the next one finds the store as it was before the change.
 */
#pragma once

#include <errno.h>

/* Gives the result of `step`, which is never -ENOMEM. A step that fails must be safe to repeat. */
#define INSIST(step)                                              \
    ({                                                            \
        int result_;                                              \
        for (unsigned tries_ = 1; (result_ = (step)) == -ENOMEM;) \
            wait_for_memory(tries_++);                            \
        result_;                                                  \
    })

void wait_for_memory(unsigned tries);
