/* What a trigger's firings do to its command or its schedule. */
#include "engine/calls/calls.h"
#include "engine/commands/command.h"
#include "engine/commands/schedule.h"
#include "engine/jobs/lifecycle.h"
#include "engine/jobs/trigger.h"

static void fire(StoredJob *job, const Firing *firing) {
    bool skips = firing->late && job->spec->exec->missed == PB__MISSED__MISSED_SKIP;
    Fault fault;

    job->trigger->missed += skips ? firing->missed + 1 : firing->missed;
    if (job->type == &schedule_type) {
        if (!skips && schedule_fire(job, firing->data, &fault) < 0)
            stored_end_trigger(job, PB__STATE__STATE_FAILED, fault.message);
        else if (firing->last)
            stored_end_trigger(job, PB__STATE__STATE_OK, NULL);
    } else if (bytes_replace(&job->trigger->firing, firing->data) < 0) {
        stored_end_trigger(job, PB__STATE__STATE_FAILED,
                           "the daemon has no memory for its trigger");
    } else if (skips) {
        stored_end_trigger(job, PB__STATE__STATE_SKIPPED, "its time was missed");
    } else {
        command_delay(as_command(job), 0);
        stored_end_trigger(job, 0, NULL);
    }
}

static void take_sightings(StoredJob *job, const Buffer *buffer) {
    const Sighting *sightings = buffer_data(buffer);
    Fault fault;

    for (size_t i = 0; !job->trigger->done && i < buffer_size(buffer) / sizeof(*sightings); i++)
        if (schedule_take_file(job, sightings[i], &fault) < 0)
            stored_end_trigger(job, PB__STATE__STATE_FAILED, fault.message);
}

void take_trigger_report(Engine *engine, const TriggerReport *report) {
    StoredJob *job = stored_find_live(engine, report->job);
    const Firing *firings = buffer_data(&report->firings);

    if (!job || job->trigger->serial != report->serial)
        return;
    Trigger *trigger = job->trigger;
    stored_save(job, trigger->unreported ? SAVE_NOW : SAVE_SOON);
    trigger_reported(job);
    if (report->has_checkpoint) {
        trigger->has_checkpoint = true;
        trigger->checkpoint = report->checkpoint;
    }
    for (size_t i = 0; !trigger->done && i < buffer_size(&report->firings) / sizeof(*firings); i++)
        fire(job, &firings[i]);
    take_sightings(job, &report->sightings);
    if (report->failure && !trigger->done)
        stored_end_trigger(job, PB__STATE__STATE_FAILED, report->failure);
}
