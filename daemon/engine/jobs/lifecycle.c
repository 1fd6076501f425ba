#include "engine/jobs/lifecycle.h"

#include "engine/jobs/dependencies.h"
#include "engine/jobs/pause.h"
#include "engine/jobs/requeue.h"
#include "engine/jobs/state.h"
#include "engine/jobs/trigger.h"
#include "engine/queue.h"
#include "proto/log.h"
#include "state/folder.h"

void stored_set_state(StoredJob *job, Pb__State state) {
    if (job->type->change_state)
        job->type->change_state(job, state);
    if (!job->type->members)
        state_change(job, job->id, job->state, state, job->outcome.exit_code);
    job->state = state;
}

/* ---- Becoming live ---- */

int stored_activate(StoredJob *job, Fault *fault) {
    Engine *engine = stored_engine(job);

    JobQueue *queue = queue_for_spec(job->spec, fault);
    if (queue && job->type->stays_out_of_queue)
        queue = queue_get(engine, NO_QUEUE, fault);
    if (!queue)
        return -fault->number;
    int r = dependencies_add(job, fault);
    if (r < 0)
        return r;
    if (stored_claim_name(job) < 0) {
        dependencies_drop(job);
        return out_of_memory(fault, "keep the job's name");
    }

    if (!job->read_early)
        stored_hold(job);
    job->read_early = false;
    engine->live_jobs++;
    job->queue = queue;
    if (stored_has_ended(job))
        stored_set_state(job, PB__STATE__STATE_WAITING);
    else if (!job->type->members)
        state_enter(job, job->state);
    stored_mark_runnable(job);
    if (job->type->activated)
        job->type->activated(job);
    return 0;
}

int stored_add(StoredJob *job, uint64_t now, Fault *fault) {
    if (!job)
        return out_of_memory(fault, "add the job");
    job->added_at = now;
    int r = stored_activate(job, fault);
    if (r == 0)
        stored_save(job, SAVE_NOW);
    return r;
}

/* ---- Moving on ---- */

void stored_wait(StoredJob *job) {
    stored_set_state(job, PB__STATE__STATE_WAITING);
    stored_save(job, SAVE_NOW);
    stored_mark_runnable(job);
}

void stored_end_trigger(StoredJob *job, Pb__State verdict, const char *reason) {
    trigger_disarm(job);
    job->trigger->done = true;
    job->trigger->verdict = verdict;
    stored_explain(job, reason);
    stored_save(job, SAVE_NOW);
    stored_mark_runnable(job);
}

static void arm(StoredJob *job) {
    Fault fault;

    if (trigger_arm(job, &fault) < 0)
        stored_end_trigger(job, PB__STATE__STATE_FAILED, fault.message);
}

static void cancel_predecessor(StoredJob *job) {
    StoredJob *predecessor = stored_find_live(stored_engine(job), job->replaces);
    Fault fault;

    if (!predecessor || predecessor->cancelling)
        return;
    if (predecessor->type->members && predecessor->type->members->open(predecessor, &fault) < 0)
        stored_save(job, SAVE_SOON); /* after that commit it is runnable, and tries again */
    else
        stored_cancel(predecessor);
}

/* The job that it replaces is cancelled only once this one is on disk. */
static bool awaits_predecessor(StoredJob *job) {
    if (job->stored)
        cancel_predecessor(job);
    if (stored_find_live(stored_engine(job), job->replaces))
        return true;
    dependencies_drop_predecessor(job);
    return false;
}

static bool awaits_parents(const StoredJob *job) {
    return job->dependencies && job->dependencies->unmet > 0 && !stored_has_begun(job);
}

static bool skip_if_broken(StoredJob *job) {
    uint64_t parent = dependencies_first_broken(job);
    Fault why;

    if (!parent || stored_has_begun(job))
        return false;
    fault_set(&why, 0, "job %" PRIu64 " did not end ok", parent);
    stored_explain(job, why.message);
    if (job->type->members)
        job->type->members->skip(job);
    else
        stored_end(job, PB__STATE__STATE_SKIPPED);
    return true;
}

void stored_advance(StoredJob *job) {
    if (job->state == PB__STATE__STATE_QUEUED && awaits_parents(job))
        stored_wait(job); /* a parent runs again */
    if (job->type->members && awaits_parents(job))
        job->type->members->hold(job);
    if (job->state != PB__STATE__STATE_WAITING)
        return;
    stored_requeue(job);
    if (trigger_starts_at_once(job))
        arm(job);
    if (job->replaces && awaits_predecessor(job))
        return;
    if (awaits_parents(job) || trigger_is_awaited(job))
        job->forced = false; /* others take its room meanwhile */

    if (job->cancelling)
        stored_cancel(job);
    else if (skip_if_broken(job) || awaits_parents(job))
        return;
    else if (trigger_is_awaited(job))
        arm(job);
    else
        job->type->ready(job);
}

/* ---- Ending ---- */

void stored_end(StoredJob *job, Pb__State state) {
    Engine *engine = stored_engine(job);
    JobQueue *queue = job->queue;

    assert(!stored_has_ended(job) && state_has_ended(state));
    stored_set_state(job, state);
    pause_end(job);
    job->cancelling = job->restarting = job->forced = false;
    job->replaces = 0;
    job->ended_at = time_of_day();
    job->end_order = engine->last_end_order = MAX(engine->last_end_order + 1, job->ended_at);
    bool another_starts = queue->lead > 0 && queue->with_intent.count > 0;
    stored_save(job, another_starts ? SAVE_SOON : SAVE_NOW);

    list_remove(&job->runnable);
    dependencies_drop(job);
    trigger_disarm(job);
    if (!job->type->members)
        engine->ended(job, job->id);
    if (job->type->ended)
        job->type->ended(job);
    job->queue = NULL;
    engine->live_jobs--;
    stored_drop(job);
}

void stored_cancel(StoredJob *job) {
    if (stored_has_ended(job))
        return;
    if (!job->cancelling)
        stored_save(job, SAVE_NOW);
    job->cancelling = true;
    trigger_disarm(job);
    if (job->type->stop(job))
        return;

    /* Whatever replaces this job in turn must wait for its predecessor too. */
    if (job->removed || !stored_find_live(stored_engine(job), job->replaces)) {
        stored_explain(job, NULL);
        stored_end(job, PB__STATE__STATE_CANCELLED);
    }
}

/* Its logs go first, so that none is ever orphaned, and so that a full disk gains room. */
void stored_remove(StoredJob *job) {
    assert(stored_has_ended(job));
    job->removed = true;
    if (job->type->has_logs)
        log_remove(state_folder_path(), job->id);
    stored_release_name(job);
    stored_save(job, SAVE_NOW);
}

void stored_discard(StoredJob *job, const char *reason) {
    StoredJob *predecessor = stored_find_live(stored_engine(job), job->replaces);

    assert(!job->stored);
    if (predecessor)
        stored_claim_name(predecessor); /* which takes no memory, as the name is there */
    job->removed = true;
    stored_cancel(job);
    assert(stored_has_ended(job));
    stored_release_name(job);
    stored_explain(job, reason);
}

void stored_discard_from(Engine *engine, uint64_t first_id) {
    for (uint64_t id = first_id; id <= engine->last_id; id++)
        if (stored_find_live(engine, id))
            stored_discard(stored_find(engine, id), NULL);
}

/* ---- Each id ---- */

void member_cancel(StoredJob *job, uint64_t id) {
    if (!job->type->members) {
        stored_cancel(job);
    } else if (!state_has_ended(member_state(job, id))) {
        cancel_predecessor(job); /* a message ends at once, and then knows of none */
        job->type->members->cancel(job, id);
    }
}

static int revive(StoredJob *job, Fault *fault) {
    int r = stored_activate(job, fault);
    if (r < 0)
        return r;

    job->ended_at = job->end_order = 0;
    job->attached = false;
    job->outcome.exit_code = NO_EXIT_CODE;
    job->outcome.signal = 0;
    if (job->trigger) {
        bool has_fired = job->trigger->done && job->trigger->verdict != PB__STATE__STATE_FAILED;
        trigger_reset(job, has_fired && !job->spec->exec->repeats);
    }
    stored_explain(job, NULL);
    stored_save(job, SAVE_NOW);
    return 0;
}

int member_retry(StoredJob *job, uint64_t id, Fault *fault) {
    assert(state_has_ended(member_state(job, id)));
    int r = stored_has_ended(job) ? revive(job, fault) : 0;
    if (r == 0 && job->type->members)
        job->type->members->retry(job, id);
    return r;
}

void member_remove(StoredJob *job, uint64_t id) {
    assert(state_has_ended(member_state(job, id)));
    if (job->type->members)
        job->type->members->remove(job, id);
    else
        stored_remove(job);
}
