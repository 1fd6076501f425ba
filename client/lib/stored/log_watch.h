/* Learning that a job's log has changed. A user has few inotifies, so a handle's logs share one. */
#pragma once

#include "lib/loop/handle.h"

typedef struct LogWatch {
    uint64_t job;
    void (*changed)(phase_t *phase, struct LogWatch *watch);
    bool has_new_file; /* its owner clears this */
    bool started;
    int descriptor; /* of the job's folder, or -1 until that is there */
    List link, due;
} LogWatch;

/* With `job` and `changed` set. Call log_watch_stop() in any case. */
int log_watch_start(phase_t *phase, LogWatch *watch, Fault *fault);
void log_watch_stop(phase_t *phase, LogWatch *watch);

/* Call it before each reading. 1 if the job has a folder, which is then watched. */
int log_watch_folder(phase_t *phase, LogWatch *watch, Fault *fault);
