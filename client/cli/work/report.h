/* What a handler tells its worker, a line at a time, through $PHASE_REPORT. */
#pragma once

#include <stdbool.h>

#include "proto/limits.h"

typedef struct Report {
    _Atomic double progress; /* the worker reads it while the handler runs */
    bool no_retry, has_retry_after;
    uint64_t retry_after;
    char reason[LIMIT_REASON + 1];
} Report;

typedef struct ReportReader {
    Report *report;
    uint64_t job;
    int fd; /* it does not block */
    size_t length;
    char line[2 * LIMIT_REASON]; /* a longer one is cut */
} ReportReader;

/* Takes what has been written so far. A bad line gets a complaint, and changes nothing. */
void report_read(ReportReader *reader);

/* The same, and then a last line that has no newline. */
void report_read_rest(ReportReader *reader);
