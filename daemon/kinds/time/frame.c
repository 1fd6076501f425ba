/*
 * requestAnimationFrame. Frames lie on one grid of the clock, the same for all clients. A client's
 * waiting jobs share one deadline, so the wheel hands them to its lane together and in order.
 */
#include "kinds/kinds.h"

#define FRAME_PERIOD (NS_PER_S / 60 + 1)

typedef struct FrameJob {
    Job job;
    bool waiting; /* counted in its scope's frame_waiters */
} FrameJob;

static bool stop_waiting(Job *job) {
    FrameJob *frame = CONTAINER_OF(job, FrameJob, job);
    if (frame->waiting)
        job_scope(job)->frame_waiters--;
    frame->waiting = false;
    return true;
}

static void on_due(Task *task) {
    Job *job = CONTAINER_OF(task, Job, timer.task);
    stop_waiting(job);
    job_fire(job, QUEUE_FRAME);
}

static void wait_for_frame(Job *job) {
    Scope *scope = job_scope(job);

    /* A frame that is due takes all who wait by the time that `check` begins. */
    if (!list_empty(&scope->lane.queues[QUEUE_FRAME])) {
        job_fire(job, QUEUE_FRAME);
        return;
    }
    if (scope->frame_waiters++ == 0)
        scope->frame_due = (lane_now(&scope->lane) / FRAME_PERIOD + 1) * FRAME_PERIOD;
    CONTAINER_OF(job, FrameJob, job)->waiting = true;
    job->timer.task.run = on_due;
    loop_start_timer(&scope->runtime->loop, &job->timer, scope->frame_due);
}

static bool report(Job *job, Pb__Event *event) {
    event->last = job_count_reached(job, MAX(job_spec(job)->frame->count, 1));
    if (!event->last)
        wait_for_frame(job);
    return false;
}

const Kind frame_kind = {
    .size = sizeof(FrameJob),
    .start = wait_for_frame,
    .report = report,
    .cancel = stop_waiting,
};
