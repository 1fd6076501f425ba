#include "engine/jobs/trigger.h"

#include "engine/order.h"

void trigger_free(Trigger *trigger) {
    if (!trigger)
        return;
    assert(!trigger->serial);
    seen_files_clear(&trigger->unsaved_files);
    free(trigger->firing.data);
    free(trigger);
}

bool trigger_starts_at_once(const StoredJob *job) {
    if (!trigger_is_awaited(job) || job->spec->exec->repeats)
        return false;
    Pb__Job__KindCase kind = job->spec->trigger->kind_case;
    return kind == PB__JOB__KIND_TIMER || kind == PB__JOB__KIND_PID;
}

static int describe(const StoredJob *job, OrderDetails *details, Fault *fault) {
    const Pb__Exec *exec = job->spec->exec;
    PlanStep resumed = {.checkpoint = job->trigger->checkpoint};
    SpecBulk bulk;
    AUTO_ARENA Arena scratch = {0};

    int r = spec_read_bulk(job->spec, &scratch, &bulk, fault);
    if (r < 0)
        return r;
    details->caller = bytes_copy(&details->arena, bulk.caller);
    details->frames = bytes_copy(&details->arena, exec->trigger);
    details->output = bytes_copy(&details->arena, exec->output);
    details->repeats = exec->repeats;
    details->now = exec->now;
    if (spec_is_per_file(job->spec))
        r = seen_files_read(&job->trigger->unsaved_files, job, details, fault);
    if (r < 0)
        return r;
    if (job->trigger->has_checkpoint)
        r = buffer_append(&details->steps, &resumed, sizeof(resumed));
    return r < 0 || details->arena.failed ? out_of_memory(fault, "start its trigger") : 0;
}

int trigger_arm(StoredJob *job, Fault *fault) {
    Engine *engine = stored_engine(job);
    Trigger *trigger = job->trigger;

    if (trigger->serial || engine->closing)
        return 0;
    Order *arm = order_new(ORDER_ARM, job->id), *disarm = order_new(ORDER_DISARM, job->id);
    int r = arm && disarm ? describe(job, arm->details, fault)
                          : out_of_memory(fault, "start its trigger");
    if (r != 0) {
        order_free(arm);
        order_free(disarm);
        return r;
    }

    trigger->serial = arm->details->serial = ++engine->last_trigger_serial;
    trigger->disarm = disarm;
    order_send(engine, arm);
    if (trigger->has_checkpoint)
        return 0;
    trigger->unreported = true;
    engine->unreported_triggers++;
    if (job->type->armed)
        job->type->armed(job);
    return 0;
}

void trigger_reported(StoredJob *job) {
    if (!job->trigger->unreported)
        return;
    job->trigger->unreported = false;
    stored_engine(job)->unreported_triggers--;
    engine_wake(stored_engine(job));
}

void trigger_disarm(StoredJob *job) {
    Trigger *trigger = job->trigger;

    if (!trigger || !trigger->serial)
        return;
    trigger_reported(job);
    order_send(stored_engine(job), trigger->disarm);
    trigger->disarm = NULL;
    trigger->serial = 0;
}

int trigger_set_output(const StoredJob *job, ProtobufCBinaryData output) {
    if (!job->trigger->serial)
        return 0;
    Order *order = order_new(ORDER_SET_OUTPUT, job->id);
    if (order)
        order->details->output = bytes_copy(&order->details->arena, output);
    if (!order || order->details->arena.failed) {
        order_free(order);
        return -ENOMEM;
    }
    order_send(stored_engine(job), order);
    return 0;
}

void trigger_reset(StoredJob *job, bool stays_done) {
    trigger_disarm(job);
    job->trigger->has_checkpoint = false;
    job->trigger->done = stays_done;
    job->trigger->verdict = 0;
}

uint64_t trigger_next_at(const StoredJob *job) {
    const Trigger *trigger = job->trigger;
    return trigger && trigger->serial && trigger->has_checkpoint ? trigger->checkpoint.deadline_at
                                                                 : 0;
}

int trigger_load(Trigger *trigger, const Pb__Progress *progress) {
    AUTO_ARENA Arena scratch = {0};
    const Pb__Checkpoint *checkpoint;

    int r =
        message_unpack(progress->checkpoint, &pb__checkpoint__descriptor, &scratch, &checkpoint);
    if (r < 0)
        return r;
    trigger->checkpoint = *checkpoint;
    trigger->checkpoint.base.n_unknown_fields = 0;
    trigger->has_checkpoint = progress->checkpoint.len > 0;
    trigger->done = progress->triggered;
    trigger->verdict = progress->verdict;
    trigger->missed = progress->missed;
    return bytes_replace(&trigger->firing, progress->firing);
}

void trigger_save(const Trigger *trigger, Pb__Progress *progress, Arena *arena) {
    if (trigger->has_checkpoint)
        progress->checkpoint = message_pack(&trigger->checkpoint.base, arena);
    progress->triggered = trigger->done;
    progress->verdict = trigger->verdict;
    progress->missed = trigger->missed;
    progress->firing = trigger->firing;
}
