/* The start of a command's log, read on the pool for the event of its `exec`. */
#pragma once

#include "job/job.h"
#include "proto/log.h"

/* All zeros is one that has no output. */
typedef struct Capture {
    Work work;
    Job *job;
    LogName log;
    void (*done)(struct Capture *capture);
    Buffer out, errors;
    size_t backlog;
    bool reading, cut;
} Capture;

void capture_start(Capture *capture, Job *job, LogName log, void (*done)(Capture *capture));
void capture_report(const Capture *capture, Pb__Event *event);
void capture_release(Capture *capture);
