/* The machine's processes, as /proc shows them. */
#pragma once

#include "common/buffer.h"
#include "loop/process.h"

typedef struct Census {
    Buffer storage;
    Process *processes; /* by pid */
    size_t count;
    Buffer environment;
} Census;

/* Of those that started at or after `since`. Call census_free() whether or not it succeeds. */
int census_take(Census *census, uint64_t since);
void census_free(Census *census);

Process *census_find(const Census *census, pid_t pid);

/* The NAME=VALUE with which it was started, until the next call. NULL if none can be read. */
const char *census_variable(Census *census, pid_t pid, const char *prefix);
