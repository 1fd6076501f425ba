/* Adds to a job's size what the processes that it left in the background have logged since. */
#pragma once

#include "registry/commit.h"

typedef struct LateOutput {
    Timer timer;
    Operation operation;
    uint64_t jobs[64];
    size_t count;
} LateOutput;

void late_output_init(LateOutput *late);

/* Looks for grown logs now, or after a pause that lets one look serve many steps of growth. */
void late_output_count(Registry *registry);
void late_output_count_soon(Registry *registry);
