/* start, pause, resume, restart and kill: for all of the jobs that are named, or for none. */
#include "engine/commands/control.h"

#include "common/signals.h"
#include "engine/calls/calls.h"
#include "engine/commands/assignment.h"
#include "engine/commands/keeper_client.h"
#include "engine/commands/schedule.h"
#include "engine/insist.h"
#include "engine/jobs/dependencies.h"
#include "engine/jobs/load.h"
#include "engine/queue.h"

static int refuse(const StoredJob *job, const char *cause, Fault *fault) {
    return fault_set(fault, EBUSY, "job %" PRIu64 " %s", job->id, cause);
}

/* To restart or kill a schedule is to do so to its run. */
static StoredJob *target_of(StoredJob *job, Pb__Action action) {
    bool takes_run = action == PB__ACTION__ACTION_RESTART || action == PB__ACTION__ACTION_KILL;
    return takes_run && schedule_current_run(job) ? schedule_current_run(job) : job;
}

static int check_signals_reach(const StoredJob *job, Fault *fault) {
    if (job->queue->settings.slurm)
        return refuse(job, "runs on Slurm; use scancel --signal, or scontrol suspend", fault);
    if (!keeper_is_ready(stored_engine(job)))
        return refuse(job, "cannot be reached, since the keeper does not answer", fault);
    if (!stored_engine(job)->keeper.settings)
        return refuse(job, "runs under the keeper of version 0.1.0, which can only cancel", fault);
    return 0;
}

static int check_start(const StoredJob *job, Fault *fault) {
    if (!stored_has_begun(job) && dependencies_first_unmet(job))
        return fault_set(fault, EBUSY,
                         "job %" PRIu64 " comes after job %" PRIu64 ", which has not ended",
                         job->id, dependencies_first_unmet(job));
    if (job->type == &schedule_type)
        return schedule_check_room(job, fault);
    if (job->state == PB__STATE__STATE_RUNNING)
        return refuse(job,
                      job->paused ? "has started, and is paused; use resume"
                                  : "is running already; use restart",
                      fault);
    if (queue_assigns(job->queue) && !assignment_of(stored_engine(job), job->id).len &&
        !assignment_is_possible(job->queue, spec_slots(job->spec)))
        return fault_set(fault, EBUSY, "job %" PRIu64 " cannot start while others hold %s", job->id,
                         (char *)job->queue->settings.assign.data);
    return 0;
}

static int check(const StoredJob *job, uint64_t id, Pb__Action action, Fault *fault) {
    bool is_running = job->state == PB__STATE__STATE_RUNNING;

    if (state_has_ended(member_state(job, id)))
        return fault_set(fault, EBUSY, "job %" PRIu64 " has ended; retry runs it again", id);
    if (!as_command(job) && job->type != &schedule_type)
        return fault_set(fault, EINVAL, "job %" PRIu64 " is a %s, and this takes a command%s", id,
                         job->type->name,
                         job->type->members ? "; its queue can be paused" : " or a schedule");
    if (job->cancelling && action != PB__ACTION__ACTION_KILL)
        return refuse(job, "is being cancelled", fault);

    switch (action) {
    case PB__ACTION__ACTION_START:
        return check_start(job, fault);
    case PB__ACTION__ACTION_PAUSE:
        return is_running ? check_signals_reach(job, fault) : 0;
    case PB__ACTION__ACTION_RESTART:
        if (is_running || (as_command(job) && as_command(job)->retries.failures > 0))
            return 0;
        return refuse(job, "is not running; start runs it now", fault);
    case PB__ACTION__ACTION_KILL:
        return is_running ? check_signals_reach(job, fault)
                          : refuse(job, "is not running; cancel ends it", fault);
    default:
        return 0;
    }
}

static int start(StoredJob *job, Pb__Event *event, Fault *fault) {
    event->job = job->id;
    if (job->type == &schedule_type) {
        int r = schedule_add_run(job, fault);
        if (r < 0)
            return r;
        event->job = schedule_last_run(job);
    }
    if (!job->spec->exec->put)
        command_start_now(as_command(stored_find(stored_engine(job), event->job)));
    return 0;
}

static int act(StoredJob *job, const Pb__Manage *manage, Pb__Event *event, Fault *fault) {
    switch (manage->action) {
    case PB__ACTION__ACTION_START:
        return start(job, event, fault);
    case PB__ACTION__ACTION_PAUSE:
        return job_pause(job, manage->until_at) < 0 ? out_of_memory(fault, "pause the job") : 0;
    case PB__ACTION__ACTION_RESUME:
        job_resume(job);
        return 0;
    case PB__ACTION__ACTION_RESTART:
        command_restart(as_command(job));
        return 0;
    default:
        keeper_kill(stored_engine(job), command_attempt(as_command(job)),
                    *manage->signal ? signal_parse(manage->signal) : SIGTERM);
        return 0;
    }
}

static int check_or_act(Engine *engine, const Pb__Manage *manage, size_t index, Pb__Event *event,
                        bool acts, Fault *fault) {
    AUTO_DROP StoredJob *named = NULL;
    uint64_t id;

    int r = stored_require(engine, manage->jobs[index], &named, &id, fault);
    if (r != 0)
        return r;
    StoredJob *job = target_of(named, manage->action);
    return acts ? act(job, manage, event, fault) : check(job, id, manage->action, fault);
}

int control_jobs(Engine *engine, const Pb__Manage *manage, Pb__Event *event, Fault *fault) {
    int r = 0;

    for (size_t i = 0; r == 0 && i < manage->n_jobs; i++)
        r = check_or_act(engine, manage, i, event, false, fault);
    for (size_t i = 0; r == 0 && i < manage->n_jobs; i++) {
        r = INSIST(check_or_act(engine, manage, i, event, true, fault));
        event->changed++;
    }
    return r;
}
