#include "engine/commands/results.h"

#include "engine/commands/explain.h"
#include "engine/commands/intents.h"
#include "engine/commands/keeper_client.h"
#include "engine/expiry.h"
#include "engine/jobs/announce.h"
#include "engine/jobs/hooks.h"
#include "engine/jobs/lifecycle.h"
#include "engine/jobs/load.h"
#include "engine/jobs/requeue.h"
#include "engine/jobs/state.h"
#include "proto/log.h"

#define LONGEST_RECOVERY NS_PER_S

static Pb__State state_after(const Pb__Run *run) {
    switch (run->ending) {
    case PB__ENDING__ENDING_STOPPED:
        return PB__STATE__STATE_CANCELLED;
    case PB__ENDING__ENDING_TIMED_OUT:
        return PB__STATE__STATE_TIMEOUT;
    case PB__ENDING__ENDING_OUT_OF_MEMORY:
        return PB__STATE__STATE_FAILED;
    case PB__ENDING__ENDING_LOST:
    case PB__ENDING__ENDING_SHUT_DOWN:
        return PB__STATE__STATE_INTERRUPTED;
    default:
        return run->exit_code == 0 ? PB__STATE__STATE_OK : PB__STATE__STATE_FAILED;
    }
}

static void record_attempt(StoredJob *job, const Pb__Run *run) {
    bool lost = run->ending == PB__ENDING__ENDING_LOST;
    Fault why;

    *why.message = '\0';
    explain_attempt(job, run, &why);
    stored_explain(job, why.message);
    job->attempts++;
    job->outcome = (Outcome){
        .started_at = run->started_at,
        .ran_ns = run->ran_ns,
        .exit_code = (int16_t)(lost ? NO_EXIT_CODE : run->exit_code),
        .signal = (uint8_t)run->signal,
        .log_cut = run->log_cut,
    };
    if (lost || job->log_size > 0) /* the keeper's figure would not be the whole */
        job->log_size = log_size_on_disk(stored_engine(job)->options.state_folder, job->id);
    else
        job->log_size = run->log_size;
    job->log_expired = false;
}

static bool may_try_again(const StoredJob *job, Pb__State state) {
    if (state == PB__STATE__STATE_OK)
        return job->spec->exec->restart == PB__RESTART__RESTART_ALWAYS;
    return state != PB__STATE__STATE_CANCELLED;
}

/* The journal gets each crash of a service, and its hooks a series only once. A reboot is none. */
static void tell_of_crash(Command *command, Pb__State state, const Pb__Run *run) {
    if (state == PB__STATE__STATE_OK || run->ran_ns >= LIMIT_HEALTHY_RUN)
        command->failure_told = false;
    if (!state_is_failure(state) || state == PB__STATE__STATE_INTERRUPTED)
        return;
    announce_crash(&command->job, state);
    if (command->failure_told)
        return;
    command->failure_told = true;
    hooks_add_for_crash(&command->job, state);
}

/* A job that has failed for want of its directory must still be told of. */
static bool needs_spare_directory(const Command *command, const Pb__Run *run) {
    return command->job.spec->exec->hook_of && !command->lost_directory &&
           run->ending == PB__ENDING__ENDING_UNSTARTED &&
           run->obstacle == PB__OBSTACLE__OBSTACLE_DIRECTORY;
}

void command_end_attempt(Command *command, const Pb__Run *run) {
    StoredJob *job = &command->job;
    Pb__State state = state_after(run);
    bool is_final = run->unconfirmed || job->cancelling;
    uint64_t delay;

    record_attempt(job, run);
    intents_count_end(job->queue, run->ran_ns);
    /* It has its slots back, ahead of all others, if they are enough. */
    job->forced = job->restarting && spec_slots(job->spec) <= command->slots;
    if (!is_final && job->restarting) {
        job->restarting = command->failure_told = false;
        stored_wait(job);
    } else if (!is_final && needs_spare_directory(command, run)) {
        command->lost_directory = true;
        stored_wait(job);
    } else if (!is_final && may_try_again(job, state) &&
               retries_allow(&command->retries, retry_policy(job->spec), run->ran_ns, &delay)) {
        command_delay(command, delay);
        stored_wait(job);
        if (job->spec->exec->restart)
            tell_of_crash(command, state, run);
    } else {
        /* It would have gone on but for the cancel. */
        bool was_kept_up = job->cancelling && job->spec->exec->restart && may_try_again(job, state);
        stored_end(job, was_kept_up ? PB__STATE__STATE_CANCELLED : state);
        command->ended.cpu_ns = run->cpu_ns; /* the next commit holds it */
        command->ended.peak_memory = run->peak_memory;
    }
}

static void undo_start(Command *command) {
    if (command->job.attempts == 0)
        command->job.outcome.started_at = 0;
    command->job.restarting = false;
    stored_wait(&command->job);
}

/* ---- Replies ---- */

static bool is_running(const Command *command, const Pb__Attempt *attempt) {
    return command && command->job.state == PB__STATE__STATE_RUNNING &&
           attempt->number == command->job.attempts + 1;
}

/* A restored store has the job as it was before the attempt, even as one that has ended. */
static void stop_unknown_attempt(Engine *engine, Pb__Attempt attempt) {
    AUTO_DROP StoredJob *job = NULL;
    Fault fault;

    if (stored_get(engine, attempt.job, &job, &fault) < 0 || !as_command(job) ||
        attempt.number <= job->attempts)
        return;
    job->attempts = attempt.number; /* the next needs a number of its own */
    stored_save(job, SAVE_SOON);
    keeper_stop(engine, attempt);
}

static void take_unknown_run(Engine *engine, const Command *command, const Pb__Run *run) {
    const Pb__Attempt *attempt = run->attempt;
    bool is_being_stored =
        command && command->owes_forget && attempt->number == command->job.attempts;

    if (!run->ending)
        stop_unknown_attempt(engine, *attempt);
    else if (!is_being_stored)
        keeper_forget(engine, *attempt);
}

static void take_run(Engine *engine, const Pb__Run *run) {
    Command *command = as_command(stored_find(engine, run->attempt->job));

    if (!is_running(command, run->attempt)) {
        take_unknown_run(engine, command, run);
    } else if (run->ending) {
        command->owes_forget = true;
        command_end_attempt(command, run);
    } else {
        command->running.confirmed = true;
        command->running.pid = run->pid;
        command->job.outcome.started_at = run->started_at;
        command_set_slot(command, run->slot);
    }
}

static void take_withdrawal(Engine *engine, const Pb__Attempt *attempt) {
    Command *command = as_command(stored_find(engine, attempt->job));

    if (is_running(command, attempt))
        undo_start(command);
}

/* The keeper has told all that it knows, and this running command may or may not have been in it.
 */
static void reconcile(Command *command, uint64_t epoch) {
    Engine *engine = stored_engine(&command->job);
    Pb__Run lost = PB__RUN__INIT;

    lost.ending = PB__ENDING__ENDING_LOST;
    if (!command->running.confirmed && command->intent == epoch)
        undo_start(command);
    else if (!command->running.confirmed)
        command_end_attempt(command, &lost);
    else if (command->job.cancelling || (command->job.restarting && stored_is_saved(&command->job)))
        command_stop(&command->job);
    else if (engine->keeper.settings)
        keeper_set_paused(engine, command_attempt(command), command->job.paused);
}

static void take_sync(Engine *engine, uint64_t epoch) {
    LIST_EACH(JobQueue, queue, &engine->queues, link) {
        LIST_EACH(Command, command, &queue->running, running.link)
            reconcile(command, epoch);
        intents_withdraw(queue);
    }
    expiry_count_late_output_soon(engine);
    timer_stop(&engine->keeper.recovery);
    engine_wake(engine);
}

void results_take_reply(Engine *engine, const Pb__KeeperReply *reply) {
    if (reply->body_case == PB__KEEPER_REPLY__BODY_RUN && reply->run->attempt)
        take_run(engine, reply->run);
    else if (reply->body_case == PB__KEEPER_REPLY__BODY_WITHDRAWN)
        take_withdrawal(engine, reply->withdrawn);
    else if (reply->body_case == PB__KEEPER_REPLY__BODY_SYNCED)
        take_sync(engine, reply->synced->epoch);
    else if (reply->body_case == PB__KEEPER_REPLY__BODY_LOG_GROWN)
        expiry_count_late_output_soon(engine);
}

void command_recover(Command *command) {
    Engine *engine = stored_engine(&command->job);

    if (command->begun_in)
        stored_move(&command->job, command->begun_in);
    stored_set_state(&command->job, PB__STATE__STATE_RUNNING);
    if (!keeper_is_ready(engine)) /* so that nobody is told of a state that is a guess */
        engine_ensure_timer(engine, &engine->keeper.recovery, LONGEST_RECOVERY);
}
