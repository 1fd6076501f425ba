/* What jobs inherit from this process. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "proto/frame.h"

/*
 * The working directory, in `storage`, as $PWD spells it if that names it: a link on the way may
 * lead elsewhere by the time a job runs. Empty if it has been removed.
 */
ProtobufCBinaryData caller_directory(char storage[static PATH_MAX]);
mode_t caller_umask(void);

/* The value of $TZ, or an empty string. */
char *caller_zone(void);
