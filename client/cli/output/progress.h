/* A progress bar on standard error, if that is a terminal which this process has to itself. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct Progress {
    bool wanted, shown;
    uint64_t done, failed, total;
    uint64_t due; /* the next drawing */

    /* The pace counts from the first drawing, so it leaves out jobs that had ended long before. */
    uint64_t first_drawn, first_done;
} Progress;

Progress progress_start(void);

/* Milliseconds until it should be drawn, or -1 for never. */
int progress_delay(const Progress *progress);
void progress_draw(Progress *progress);

/* Before anything else is printed. */
void progress_erase(Progress *progress);
