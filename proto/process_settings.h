/*
 * What a child inherits besides its directory, umask and variables: priorities, processors and
 * resource limits. A client reads its own, and the keeper gives them to that client's commands.
 */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <sys/resource.h>

#include "phase.pb-c.h"

enum {
    MOST_GROUPS = 1024 /* a process with more is taken to have none */
};

/* `message` points into the rest, so the struct cannot be copied. */
typedef struct ProcessSettings {
    Pb__ProcessSettings message;
    uint64_t soft_limits[RLIMIT_NLIMITS], hard_limits[RLIMIT_NLIMITS];
    cpu_set_t processors;
    uint32_t groups[MOST_GROUPS];
} ProcessSettings;

/* Those that a child of the calling thread would have. */
void process_settings_read(ProcessSettings *ret);

/* The same, with the fields that say what this process may take back. */
void process_settings_read_with_privileges(ProcessSettings *ret);

/* The cause for refusing them, or NULL. */
const char *process_settings_check(const Pb__ProcessSettings *settings);

/*
 * Gives them to this process, each as nearly as the kernel allows. NULL changes nothing.
 * Returns 0, or -1 with errno set.
 */
int process_settings_apply(const Pb__ProcessSettings *settings);

/* For a process that shares another's memory, and so its OOM score. */
bool process_settings_match_oom_score(const Pb__ProcessSettings *settings);
void process_settings_apply_except_oom_score(const Pb__ProcessSettings *settings);

/* Lifts the restrictions that this process has inherited, where the kernel allows it. */
void process_settings_relax(void);

/* How many processors a process here may use, whatever its own affinity. */
unsigned processors_available(void);

/* ---- What one process cannot give to its children ---- */

typedef enum Shortfall {
    SHORTFALL_NICE = 1 << 0,
    SHORTFALL_POLICY = 1 << 1,
    SHORTFALL_IO_CLASS = 1 << 2,
    SHORTFALL_OOM_SCORE = 1 << 3,
    SHORTFALL_LIMITS = 1 << 4,
    SHORTFALL_GROUP = 1 << 5,
    SHORTFALL_OTHER_GROUPS = 1 << 6,
    SHORTFALL_NEW_PRIVILEGES = 1 << 7,
    SHORTFALL_MINOR = 1 << 8, /* as between a login shell and a unit: not worth a warning */
} Shortfall;

/* Where a child of `parent` must fall short of `wanted`. 0 if either is NULL. */
Shortfall process_settings_shortfall(const Pb__ProcessSettings *parent,
                                     const Pb__ProcessSettings *wanted);

/* A warning for the user who adds the command, or an empty string. It lasts until the next call. */
char *shortfall_warning(Shortfall shortfall);
