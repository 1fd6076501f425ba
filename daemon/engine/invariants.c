#include "engine/invariants.h"

#include "engine/commands/command.h"
#include "engine/jobs/dependencies.h"
#include "engine/jobs/trigger.h"
#include "engine/queue.h"

typedef struct Census {
    size_t live_jobs, unreported_triggers;
    uint64_t states[LIVE_STATES]; /* of all but messages */
    size_t queued_commands, running_commands;
} Census;

static void check_dependencies(const Dependencies *dependencies) {
    size_t unmet = 0;

    for (size_t i = 0; i < dependencies->count; i++)
        if (!state_has_ended(dependencies->edges[i].parent->state))
            unmet++;
    assert(unmet == dependencies->unmet && unmet + dependencies->broken <= dependencies->count);
}

static void check_command(const Command *command, Census *census) {
    Pb__State state = command->job.state;

    if (state == PB__STATE__STATE_QUEUED)
        census->queued_commands++;
    if (state == PB__STATE__STATE_RUNNING) {
        census->running_commands++;
        assert(command->job.stored && command->intent && command->running.slot > 0);
    }
    assert(!command->job.paused || state != PB__STATE__STATE_QUEUED);
    assert(!command->job.restarting || state == PB__STATE__STATE_RUNNING);
    assert(!command->intent_stored || (state == PB__STATE__STATE_QUEUED && command->intent));
}

static void check_job(void *item, void *context) {
    const StoredJob *job = item;
    Census *census = context;

    assert(job->references > 0 && job->id <= stored_engine(job)->last_id);
    assert(job->stored || job->removed || !stored_is_saved(job));
    assert(stored_has_ended(job) == !job->queue);
    if (stored_has_ended(job)) {
        assert(!job->dependencies && !job->cancelling && !list_linked(&job->runnable));
        assert(!job->paused && !job->restarting && !job->forced);
        assert(job->end_order > 0 && !(job->trigger && job->trigger->serial));
        return;
    }

    assert(!job->removed && job->end_order == 0);
    census->live_jobs++;
    if (!job->type->members)
        census->states[job->state]++;
    if (job->trigger && job->trigger->unreported)
        census->unreported_triggers++;
    if (job->dependencies)
        check_dependencies(job->dependencies);
    if (as_command(job))
        check_command(as_command(job), census);
}

static void check_slots(JobQueue *queue) {
    uint32_t last_slot = 0;
    size_t count = 0, slots = 0;

    LIST_EACH(Command, command, &queue->running, running.link) {
        assert(command->job.queue == queue && command->running.slot >= last_slot);
        last_slot = command->running.slot;
        count++;
        slots += command->slots;
    }
    assert(count == queue->running_count && slots == queue->used_slots);
}

void invariants_check(Engine *engine) {
    const EngineCounts *counts = &engine->counts;
    uint64_t in_queues = 0, messages = 0, in_line = 0, in_slots = 0;
    Census census = {0};

    map_each(&engine->jobs, check_job, &census);
    LIST_EACH(JobQueue, queue, &engine->queues, link) {
        check_slots(queue);
        in_queues += queue_live_count(queue);
        messages += queue->live_messages;
        in_line += queue->with_intent.count + queue->without_intent.count;
        in_slots += queue->running_count;
    }
    assert(census.live_jobs == engine->live_jobs);
    assert(census.unreported_triggers == engine->unreported_triggers);
    assert(census.queued_commands == in_line && census.running_commands == in_slots);
    assert(messages == engine->live_messages);
    assert(in_queues == counts->waiting + counts->queued + counts->running);
    assert(in_queues == messages + census.states[0] + census.states[1] + census.states[2]);
}
