/* Whether another user could have chosen where a path leads. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <unistd.h>

#include "common/fault.h"

static inline bool trust_user(uid_t uid) {
    return uid == geteuid() || uid == 0;
}

/*
 * Follows an absolute path and its links. -EPERM, with a fault, if it passes through something that
 * a stranger has put in a shared folder such as /tmp, or could swap there. Any other error is that
 * of the walk, and sets no fault.
 */
int trust_path(const char *path, Fault *fault);
