/* A command's output, read from the keeper's files. The daemon says where, and when it ends. */
#pragma once

#include "cli/record.h"
#include "proto/log.h"

typedef struct Log {
    Connection connection;
    char state_folder[PATH_MAX];
    Reference job; /* a name could pass to another job meanwhile */
    LogReader reader;
    bool gap_told; /* in this attempt */
    bool elsewhere_told;
    int status;
} Log;

/* Connects, and learns where the logs are. The rest starts as zeros. */
void log_connect(Log *log);

/* Prints an attempt, or the last for 0. If `following`, it goes on from that one, or the first. */
void log_print(Log *log, const Pb__Record *record, uint32_t attempt, bool following);
