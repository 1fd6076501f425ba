/* What schedule.c shares with schedule_files.c and schedule_put.c. */
#pragma once

#include "engine/commands/command.h"
#include "engine/commands/schedule.h"
#include "engine/jobs/seen_files.h"

typedef struct Schedule {
    StoredJob job;
    List runs; /* the live ones, oldest first */
    size_t live_runs;
    uint64_t total_runs, last_run;
    uint64_t skipped;     /* firings that brought no run because of `overlap` */
    Pb__State last_state; /* of the last run that ended; else WAITING */
    bool owes_run;        /* for the firing that its trigger keeps */
    unsigned echoes;      /* runs in a row that fired their own watch */

    /* A hot folder's. */
    bool is_behind;  /* it has passed over a file */
    Map files;       /* those that have a run, or had one a moment ago */
    List idle_files; /* the latter, oldest first */
} Schedule;

typedef struct Run {
    Command command;
    Schedule *schedule; /* while both are live */
    List link;
    struct HotFile *file; /* or NULL */
    List in_file;
} Run;

static inline Schedule *as_schedule(const StoredJob *job) {
    return job && job->type == &schedule_type ? (Schedule *)job : NULL;
}

static inline Pb__Overlap schedule_overlap(const Schedule *schedule) {
    const Spec *spec = schedule->job.spec;

    if (spec_is_per_file(spec) && spec->exec->overlap == PB__OVERLAP__OVERLAP_DEFAULT)
        return PB__OVERLAP__OVERLAP_ALLOW;
    return spec->exec->overlap;
}

static inline bool schedule_runs_line_up(const Schedule *schedule) {
    return schedule_overlap(schedule) == PB__OVERLAP__OVERLAP_QUEUE ||
           schedule_overlap(schedule) == PB__OVERLAP__OVERLAP_ALLOW;
}

static inline bool run_has_started(const StoredJob *run) {
    return run->state == PB__STATE__STATE_RUNNING || run->attempts > 0;
}

/* The run is then the schedule's `last_run`. */
int schedule_add_fired_run(Schedule *schedule, ProtobufCBinaryData firing, Fault *fault);
