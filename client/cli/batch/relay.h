/* Copies the logs of ended commands to our standard output and error. */
#pragma once

#include <unistd.h>

#include "cli/output/progress.h"
#include "proto/log.h"

/* What a command's record says of its log. */
typedef struct EndedLog {
    uint64_t size; /* on disk */
    uint32_t attempt;
    bool cut;
} EndedLog;

typedef struct Relay {
    char state_folder[PATH_MAX];
    Progress *progress; /* it makes way for output */
    int signals;        /* one of them ends phasectl while a reader holds it up */
    bool is_terminal[STDERR_FILENO + 1];
    bool line_is_open; /* on the terminal, where a progress bar would overwrite it */
    bool has_lost_output;
} Relay;

Relay relay_start(Progress *progress, int signals);
void relay_log(Relay *relay, uint64_t job, EndedLog log);

/* Before a message of our own. */
void relay_end_line(Relay *relay);
