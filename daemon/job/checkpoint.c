#include "job/checkpoint.h"

Pb__Checkpoint checkpoint_of(const Job *job) {
    Pb__Checkpoint checkpoint = PB__CHECKPOINT__INIT;
    const Batch *batch = job->batch;

    checkpoint.step = batch->step->index;
    checkpoint.begun = batch->started;
    checkpoint.firings = job->firings;
    checkpoint.closing = job->state == JOB_CLOSING ? job->status : PB__STATUS__STATUS_OK;
    checkpoint.declined = batch->declined;
    if (batch->started && job_spec(job)->timeout_ns)
        checkpoint.timeout_at = clock_to_wall(batch->timeout.deadline);
    if (batch->started && batch->kind->save)
        batch->kind->save(job, &checkpoint);
    return checkpoint;
}

static void resume(Job *job, const Pb__Checkpoint *checkpoint) {
    const Kind *kind = job->batch->kind;
    Fault fault;

    job->state = JOB_ACTIVE;
    if (kind->resume) {
        kind->resume(job, checkpoint);
    } else if (kind->has_effect) {
        fault_set(&fault, EINTR,
                  "interrupted by a crash; it may have taken effect, and is not "
                  "repeated");
        job_fail(job, &fault);
    } else {
        kind->start(job);
    }
}

void checkpoint_restore(Scope *scope, Step *step, uint64_t id, const Pb__Checkpoint *checkpoint) {
    uint64_t last_id = scope->last_id;

    Batch *batch = batch_new(scope, step, NULL);
    if (!batch)
        return;
    Job *job = (Job *)batch->jobs;
    batch_number(batch, id);
    scope->last_id = MAX(last_id, id);
    job->firings = checkpoint->firings;

    if (checkpoint->closing) {
        job_close(job, checkpoint->closing);
        return;
    }
    if (!checkpoint->begun) {
        batch_start(batch);
        return;
    }

    /* Deadlines that have passed are equal to the wheel, so the earlier one must go in first. */
    uint64_t timeout_at = checkpoint->timeout_at;
    if (!timeout_at && step->spec->timeout_ns) /* the crash came just as it started */
        timeout_at = clock_read(CLOCK_REALTIME) + step->spec->timeout_ns;
    uint64_t timeout = clock_from_wall(timeout_at);
    bool timeout_first = timeout_at < checkpoint->deadline_at;
    batch->started = true;
    batch->declined = (uint8_t)checkpoint->declined;
    list_append(&step->running, &batch->in_step);
    if (timeout_at && timeout_first)
        lane_start_timer(&scope->lane, &batch->timeout, timeout);
    resume(job, checkpoint);
    if (timeout_at && !timeout_first)
        lane_start_timer(&scope->lane, &batch->timeout, timeout);
}
