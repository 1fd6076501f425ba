/* A libphase worker that runs a command for each message. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct WorkerOptions {
    const char *queue;
    char **argv;
    uint32_t slots;
    uint64_t lease; /* 0 for the default */
    bool drain;
} WorkerOptions;

/* Returns the exit status. */
int worker_run(const WorkerOptions *options);
