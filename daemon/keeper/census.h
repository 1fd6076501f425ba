/* The machine's processes, as /proc shows them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "proto/base/buffer.h"

typedef struct Process {
    pid_t pid, parent, session;
    uint64_t started; /* in ticks */
    bool dead;        /* but not yet reaped */
    /* For the user of a census: */
    struct Tree *tree;
    bool known;
} Process;

typedef struct Census {
    Buffer storage;
    Process *processes; /* by pid */
    size_t count;
    Buffer environment;
} Census;

/* The clock by which the kernel dates processes, and a reading of it in the unit of `started`. */
uint64_t process_clock(void);
uint64_t process_ticks(uint64_t ns);

/* A pidfd for that very process. -ESRCH if it has gone, even if another has its pid. */
int process_open(const Process *process);

/* Of those that started at or after `since`. Call census_free() whether or not it succeeds. */
int census_take(Census *census, uint64_t since);
void census_free(Census *census);

Process *census_find(const Census *census, pid_t pid);

/* The NAME=VALUE with which it was started, until the next call. NULL if there is none to be read.
 */
const char *census_variable(Census *census, pid_t pid, const char *prefix);
