#include "job/checkpoint.h"

enum {
    FIRST_WIRE_ONLY_KIND = 100
};

static const char *check_storable(const Pb__Job *spec) {
    if (spec->id || spec->copies > 1 || spec->descriptors)
        return "a stored job takes no id, copies or descriptors";
    return (unsigned)spec->kind_case < FIRST_WIRE_ONLY_KIND ? NULL : "this kind cannot be stored";
}

static const Kind *stored_kind_of(const Scope *scope, const Pb__Job *spec) {
    const Kind *kind = scope->runtime->kind_of(spec);
    return kind && kind->stored ? kind->stored : kind;
}

static int unpack_step(Unpacker *unpacker, Fault *fault) {
    Scope *scope = unpacker->plan->scope;
    Arena arena = {0};
    const Pb__Job *spec;

    unpacker->step++;
    int r = frames_next(&unpacker->frames, &pb__job__descriptor, &arena, &spec);
    Step *step = r == 0 ? plan_add(unpacker->plan, &arena, spec, stored_kind_of(scope, spec),
                                   unpacker->caller)
                        : NULL;
    arena_free(&arena);

    if (r == -EBADMSG)
        return fault_set(fault, EINVAL, "it is not a frame with a job");
    if (!step || scope->memory > LIMIT_CLIENT_MEMORY)
        return fault_system(fault, step ? EDQUOT : ENOMEM, "cannot hold the plan");
    const char *cause = check_storable(spec) ?: step_check(step);
    return cause ? fault_set(fault, EINVAL, "%s", cause) : 0;
}

void unpacker_begin(Unpacker *unpacker, Scope *scope, ProtobufCBinaryData frames, Caller *caller,
                    bool accepted) {
    *unpacker = (Unpacker){
        .plan = caller ? plan_new(scope) : NULL, .caller = caller_hold(caller), .frames = frames};
    if (unpacker->plan)
        unpacker->plan->accepted = accepted;
}

int unpacker_proceed(Unpacker *unpacker, Fault *fault) {
    if (!unpacker->plan)
        return fault_system(fault, ENOMEM, "cannot hold the plan");
    for (Stint stint = {0}; unpacker->frames.len > 0;) {
        int r = stint_step(&stint) ? unpack_step(unpacker, fault) : UNPACKER_GOES_ON;
        if (r != 0)
            return r;
    }
    return plan_check_names(unpacker->plan, &unpacker->step, fault);
}

void unpacker_end(Unpacker *unpacker) {
    plan_drop(unpacker->plan);
    caller_drop(unpacker->caller);
    *unpacker = (Unpacker){0};
}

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
    uint64_t timeout = clock_from_wall(checkpoint->timeout_at);
    bool timeout_first = checkpoint->timeout_at < checkpoint->deadline_at;
    batch->started = true;
    batch->declined = (uint8_t)checkpoint->declined;
    list_append(&step->running, &batch->in_step);
    if (checkpoint->timeout_at && timeout_first)
        lane_start_timer(&scope->lane, &batch->timeout, timeout);
    resume(job, checkpoint);
    if (checkpoint->timeout_at && !timeout_first)
        lane_start_timer(&scope->lane, &batch->timeout, timeout);
}
