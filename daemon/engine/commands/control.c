#include "engine/commands/control.h"

#include "engine/commands/keeper_client.h"
#include "engine/commands/schedule.h"
#include "engine/jobs/lifecycle.h"
#include "engine/jobs/pause.h"
#include "engine/jobs/trigger.h"

static bool is_running(const StoredJob *job) {
    return job->state == PB__STATE__STATE_RUNNING;
}

static void end_backoff(Command *command) {
    assert(command->job.state == PB__STATE__STATE_WAITING);
    timer_stop(&command->backoff);
    command->not_before_at = 0;
    stored_save(&command->job, SAVE_NOW);
    stored_mark_runnable(&command->job);
}

void command_start_now(Command *command) {
    StoredJob *job = &command->job;

    job_resume(job);
    if (job->state == PB__STATE__STATE_QUEUED) /* its place in the line changes */
        stored_wait(job);
    if (trigger_is_awaited(job))
        stored_end_trigger(job, 0, NULL);
    job->forced = true;
    end_backoff(command);
}

void command_restart(Command *command) {
    StoredJob *job = &command->job;

    if (is_running(job)) {
        job_resume(job);
        job->restarting = true;
        stored_save(job, SAVE_NOW); /* that commit stops it */
    } else if (job->state == PB__STATE__STATE_WAITING && command->retries.failures > 0) {
        end_backoff(command);
    }
}

int job_pause(StoredJob *job, uint64_t until_at) {
    if (pause_begin(job, until_at) < 0)
        return -ENOMEM;
    if (job->state == PB__STATE__STATE_QUEUED)
        stored_wait(job);
    else if (is_running(job))
        keeper_set_paused(stored_engine(job), command_attempt(as_command(job)), true);
    stored_save(job, SAVE_NOW);
    return 0;
}

void job_resume(StoredJob *job) {
    if (!job->paused)
        return;
    pause_end(job);
    schedule_catch_up(job);
    if (is_running(job))
        keeper_set_paused(stored_engine(job), command_attempt(as_command(job)), false);
    stored_save(job, SAVE_NOW);
    stored_mark_runnable(job);
}
