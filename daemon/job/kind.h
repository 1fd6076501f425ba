/* What a kind of job tells the core. Only `size` and `start` are required. */
#pragma once

#include "job/job.h"
#include "stored.pb-c.h"

struct Kind {
    size_t size;      /* of the kind's own struct, which begins with a Job and starts as zeros */
    bool bulk;        /* takes Job.copies */
    bool silent;      /* has no id and no events */
    bool has_effect;  /* once its result is known, a cancel cannot hide it */
    bool reports_all; /* `report` also gets the events that are not `ok` */
    bool sets_up_alongside; /* may start while other jobs' setups go on: see setup.h */
    unsigned descriptors;   /* the most that a job may come with, in Step.fd_list */

    const Kind *stored; /* takes its place in a stored plan or trigger, unless NULL */

    /* The cause for refusing the description, or NULL. See step_keep_cause(). */
    const char *(*validate)(const Step *step);

    /* Must lead to job_finish(), job_fail(), job_fire() or job_queue_event(), now or later. */
    void (*start)(Job *job);

    /* Fills in an `ok` event. Returns false if it is plain, in the sense of ScopeHooks.event. */
    bool (*report)(Job *job, Pb__Event *event);

    /* The same for a queued event. If it sets `last`, the job is stopped with `cancel` and ends. */
    bool (*describe)(const QueuedEvent *queued, Pb__Event *event);

    /* Stops a job that has started and has no result yet. False: too late, a result will follow. */
    bool (*cancel)(Job *job);

    /*
     * For a job that outlives the daemon. Without these it starts afresh, or, if it has an effect,
     * fails as interrupted.
     */
    void (*save)(const Job *job, Pb__Checkpoint *checkpoint);
    void (*resume)(Job *job, const Pb__Checkpoint *checkpoint);

    /* The job's memory is about to go. It may never have started. */
    void (*release)(Job *job);
};
