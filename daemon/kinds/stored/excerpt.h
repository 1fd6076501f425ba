/* The start of a command's log, read on the pool for the event of its `exec`. */
#pragma once

#include "job/job.h"
#include "proto/log.h"

/* All zeros is one that has no output. */
typedef struct Excerpt {
    Work work;
    Job *job;
    LogName log;
    void (*done)(struct Excerpt *excerpt);
    Buffer out, errors;
    size_t backlog;
    bool reading, cut;
} Excerpt;

void excerpt_start(Excerpt *excerpt, Job *job, LogName log, void (*done)(Excerpt *excerpt));
void excerpt_report(const Excerpt *excerpt, Pb__Event *event);
void excerpt_release(Excerpt *excerpt);
