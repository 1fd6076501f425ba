#include "engine/commands/schedule.h"

#include <poll.h>

#include "common/utf8.h"
#include "engine/commands/attachment.h"
#include "engine/commands/run_report.h"
#include "engine/commands/schedule_files.h"
#include "engine/commands/schedule_put.h"
#include "engine/expiry.h"
#include "engine/jobs/lifecycle.h"
#include "engine/jobs/record.h"
#include "engine/jobs/trigger.h"
#include "engine/messages/bundle.h"
#include "engine/queue.h"
#include "service/journal.h"

#define ECHO_TIME (100 * NS_PER_MS)
#define ECHOES_FOR_WARNING 4

StoredJob *schedule_current_run(const StoredJob *job) {
    const Schedule *schedule = as_schedule(job);

    if (!schedule || schedule->live_runs == 0)
        return NULL;
    return &CONTAINER_OF(schedule->runs.next, Run, link)->command.job;
}

uint64_t schedule_last_run(const StoredJob *job) {
    return as_schedule(job) ? as_schedule(job)->last_run : 0;
}

static void cancel_runs(Schedule *schedule) {
    LIST_EACH(Run, run, &schedule->runs, link)
        if (!run->command.job.cancelling)
            stored_cancel(&run->command.job);
}

/* ---- Firings ---- */

int schedule_add_fired_run(Schedule *schedule, ProtobufCBinaryData firing, Fault *fault) {
    StoredJob *job = &schedule->job;
    Engine *engine = stored_engine(job);

    AUTO_DROP StoredJob *run = stored_new(job->spec, engine->last_id + 1, 1, job->id, firing);
    if (run) {
        run->attached = job->attached;
        run->refusable = job->refusable;
    }
    int r = stored_add(run, time_of_day(), fault);
    if (r < 0)
        return r;
    command_delay(as_command(run), 0);
    schedule->last_run = ++engine->last_id;
    expiry_count_runs(engine, job->id, ++schedule->total_runs);
    stored_save(job, SAVE_NOW);
    return 0;
}

static bool is_full(const Schedule *schedule) {
    return schedule->live_runs >= LIMIT_WAITING_RUNS ||
           stored_engine(&schedule->job)->live_jobs >= LIMIT_LIVE_JOBS;
}

int schedule_check_room(const StoredJob *job, Fault *fault) {
    if (spec_is_per_file(job->spec))
        return fault_set(fault, EINVAL,
                         "job %" PRIu64 " runs once for each file; touch one, or retry its run",
                         job->id);
    if (is_full(as_schedule(job)))
        return fault_set(fault, EDQUOT, "job %" PRIu64 " has no room for another run", job->id);
    return 0;
}

int schedule_add_run(StoredJob *job, Fault *fault) {
    if (job->spec->exec->put)
        return schedule_put_message(as_schedule(job), fault);
    return schedule_add_fired_run(as_schedule(job), bytes_of(NULL, 0), fault);
}

/* For `now`, unless one is under way. */
static void run_now(StoredJob *job) {
    Fault fault;

    if (spec_is_per_file(job->spec)) /* its trigger reports the files that are there */
        return;
    if (job->spec->exec->now && !job->paused && !schedule_current_run(job) &&
        !schedule_live_message(as_schedule(job)) && schedule_add_run(job, &fault) < 0)
        stored_end_trigger(job, PB__STATE__STATE_FAILED, fault.message);
}

static bool skips_firing(const Schedule *schedule) {
    const StoredJob *current = schedule_current_run(&schedule->job);
    Pb__Job__KindCase trigger = schedule->job.spec->trigger->kind_case;
    Pb__Overlap overlap = schedule_overlap(schedule);

    if (is_full(schedule))
        return true;
    if (!current || schedule_runs_line_up(schedule))
        return false;
    if (trigger == PB__JOB__KIND_WATCH && !run_has_started(current))
        return true; /* that run will see this change too */
    return overlap == PB__OVERLAP__OVERLAP_SKIP ||
           (overlap == PB__OVERLAP__OVERLAP_DEFAULT && trigger == PB__JOB__KIND_TIMER);
}

/*
 * A change during a run, or just after it, may be the run's own. Several in a row will be. A client
 * is told again and again, since the runs soon scroll the warning off its screen.
 */
static void count_echo(Schedule *schedule, ProtobufCBinaryData path) {
    StoredJob *job = &schedule->job;
    const StoredJob *current = schedule_current_run(job);
    uint64_t last_end = job->outcome.started_at + job->outcome.ran_ns;
    Fault warning;

    if (schedule->owes_run || (current && !run_has_started(current)))
        return;
    if (!current && time_of_day() > last_end + job->spec->trigger->watch->debounce_ns + ECHO_TIME) {
        schedule->echoes = 0;
        stored_explain(job, NULL);
    } else if (++schedule->echoes % ECHOES_FOR_WARNING == 0) {
        fault_set(&warning, 0,
                  "%.*s changes with each run, which starts the next; if the command "
                  "writes it, leave it out with --ignore",
                  BYTES_ARGS(path));
        utf8_defuse(warning.message);
        stored_explain(job, warning.message);
        attachment_warn(job, warning.message);
        if (schedule->echoes == ECHOES_FOR_WARNING)
            journal_say(LOG_WARNING, "job %" PRIu64 ": %s", job->id, warning.message);
    }
}

int schedule_fire(StoredJob *job, ProtobufCBinaryData firing, Fault *fault) {
    Schedule *schedule = as_schedule(job);

    if (job->paused)
        return 0;
    if (job->spec->exec->put) {
        schedule_fire_put(schedule);
        return 0;
    }
    if (job->spec->trigger->kind_case == PB__JOB__KIND_WATCH && firing.len > 0)
        count_echo(schedule, firing);
    if (skips_firing(schedule)) {
        schedule->skipped++;
        return 0;
    }
    if (schedule->live_runs == 0 || schedule_runs_line_up(schedule))
        return schedule_add_fired_run(schedule, firing, fault);

    /* The latest firing is the one that the next run learns of. */
    if (bytes_replace(&job->trigger->firing, firing) < 0)
        return out_of_memory(fault, "keep the firing");
    if (schedule->owes_run)
        schedule->skipped++;
    schedule->owes_run = true;
    if (schedule_overlap(schedule) == PB__OVERLAP__OVERLAP_RESTART)
        cancel_runs(schedule);
    return 0;
}

/* ---- The schedule's life ---- */

int schedule_changed(StoredJob *job, bool same_trigger, bool differs) {
    if (!same_trigger || job->trigger->done) {
        trigger_reset(job, false);
        as_schedule(job)->owes_run = false;
        stored_explain(job, NULL);
        return 0;
    }
    if (differs && job->trigger->serial)
        run_now(job);
    return trigger_set_output(job, job->spec->exec->output);
}

static void schedule_init(StoredJob *job) {
    Schedule *schedule = (Schedule *)job;

    list_init(&schedule->runs);
    list_init(&schedule->idle_files);
    schedule->files = MAP_BY_NAME;
}

static void schedule_activated(StoredJob *job) {
    queue_find(stored_engine(job), job->spec->queue)->schedules++;
}

/* Its trigger has no more firings. */
static void schedule_ready(StoredJob *job) {
    if (!schedule_current_run(job))
        stored_end(job, job->trigger->verdict);
}

static bool schedule_stop(StoredJob *job) {
    cancel_runs(as_schedule(job));
    return schedule_current_run(job) != NULL;
}

static void schedule_ended(StoredJob *job) {
    Schedule *schedule = as_schedule(job);

    for (Run *run; (run = LIST_POP(&schedule->runs, Run, link));) {
        schedule_files_remove_run(run);
        run->schedule = NULL;
        stored_mark_runnable(&run->command.job);
    }
    schedule_files_clear(schedule);
    schedule->live_runs = 0;
    schedule->owes_run = false;
    queue_find(stored_engine(job), job->spec->queue)->schedules--;
}

static bool schedule_has_begun(const StoredJob *job) {
    return job->trigger->serial || job->trigger->done || job->trigger->has_checkpoint;
}

static int schedule_load(StoredJob *job, const Pb__Progress *progress, ProtobufCBinaryData input) {
    Schedule *schedule = as_schedule(job);

    schedule->total_runs = progress->runs;
    schedule->last_run = progress->last_run;
    schedule->skipped = progress->skipped;
    schedule->last_state = progress->last_state;
    schedule->owes_run = progress->pending && !stored_has_ended(job);
    return job->trigger ? 0 : -EBADMSG;
}

static void schedule_save(StoredJob *job, Pb__Progress *progress, Arena *arena) {
    const Schedule *schedule = as_schedule(job);

    progress->runs = schedule->total_runs;
    progress->last_run = schedule->last_run;
    progress->skipped = schedule->skipped;
    progress->last_state = schedule->last_state;
    progress->pending = schedule->owes_run;
    seen_files_write(&job->trigger->unsaved_files, job);
}

static void schedule_committed(StoredJob *job) {
    seen_files_clear(&job->trigger->unsaved_files);
}

/* A schedule shows as the run that it has in hand. */
static void describe_current_run(const StoredJob *run, Pb__Record *record, Fault *why,
                                 Arena *arena) {
    Pb__Record current = *record;
    Fault reason;

    *reason.message = '\0';
    record_add_live(run, &current, &reason, arena);
    run->type->describe(run, &current, &reason, arena);
    current.state = run->state;
    current.attempt = record->attempt;
    current.slot = 0;
    *record = current;
    if (run->state != PB__STATE__STATE_RUNNING)
        *why = reason;
}

static void schedule_describe(const StoredJob *job, Pb__Record *record, Fault *why, Arena *arena) {
    const Schedule *schedule = as_schedule(job);

    record->runs = schedule->total_runs;
    record->last_run = schedule->last_run;
    record->skipped = schedule->skipped;
    if (job->spec->exec->put) {
        record->argv = message_preview(job->spec->exec->put->messages[0], arena);
        record->n_argv = 1;
    }
    if (state_has_ended(schedule->last_state)) {
        record->has_last_state_case = PB__RECORD__HAS_LAST_STATE_LAST_STATE;
        record->last_state = schedule->last_state;
    }
    if (schedule_current_run(job))
        describe_current_run(schedule_current_run(job), record, why, arena);
    if (schedule->echoes > 0 && job->reason)
        fault_set(why, 0, "%s", job->reason);
}

const JobType schedule_type = {
    .name = "schedule",
    .size = sizeof(Schedule),
    .stays_out_of_queue = true,
    .init = schedule_init,
    .activated = schedule_activated,
    .armed = run_now,
    .ready = schedule_ready,
    .stop = schedule_stop,
    .ended = schedule_ended,
    .has_begun = schedule_has_begun,
    .load = schedule_load,
    .save = schedule_save,
    .committed = schedule_committed,
    .describe = schedule_describe,
};

/* ---- A run's life ---- */

/* After a restart, a run that is under way keeps its turn before older ones that were retried. */
static List *place_in_line(Schedule *schedule, const Run *run) {
    if (run->command.intent)
        LIST_EACH(Run, other, &schedule->runs, link)
            if (!other->command.intent)
                return &other->link;
    return &schedule->runs;
}

static void run_activated(StoredJob *job) {
    Run *run = (Run *)job;

    run->schedule = as_schedule(stored_find_live(stored_engine(job), job->schedule));
    if (!run->schedule)
        return;
    list_append(place_in_line(run->schedule, run), &run->link);
    run->schedule->live_runs++;
    schedule_files_add_run(run);
}

/* The earlier run that it must wait for, or NULL. */
static const StoredJob *run_in_its_way(const StoredJob *job) {
    const Schedule *schedule = ((const Run *)job)->schedule;

    if (!schedule)
        return NULL;
    if (schedule_overlap(schedule) == PB__OVERLAP__OVERLAP_ALLOW)
        return schedule_files_earlier_run((const Run *)job);
    const StoredJob *current = schedule_current_run(&schedule->job);
    return current == job ? NULL : current;
}

static void run_ready(StoredJob *job) {
    if (!run_in_its_way(job))
        command_ready(job);
}

static bool has_lost_its_reader(const StoredJob *job) {
    const Attachment *attachment = attachment_of(job);

    if (!attachment || !attachment->streams)
        return false;
    const FdList *streams = attachment->streams;
    for (size_t i = attachment->stream_mask & 1U << STDIN_FILENO; i < streams->count; i++)
        if (poll(&(struct pollfd){.fd = streams->fds[i]}, 1, 0) > 0)
            return true;
    return false;
}

/* In the foreground, some runs would fail without a word, and for ever. */
static void take_failure(Schedule *schedule, const StoredJob *run) {
    bool first_could_not_start = schedule->total_runs == 1 && run->reason;

    if (schedule->job.attached && (first_could_not_start || has_lost_its_reader(run))) {
        schedule->owes_run = false;
        stored_end_trigger(&schedule->job, PB__STATE__STATE_FAILED, run->reason);
    } else if (run->reason) {
        attachment_warn(run, run->reason);
    }
}

static void add_owed_run(Schedule *schedule) {
    Trigger *trigger = schedule->job.trigger;
    Fault fault;

    if (schedule->owes_run && !schedule->job.cancelling && !schedule->job.paused &&
        schedule_add_fired_run(schedule, trigger->firing, &fault) < 0)
        schedule->skipped++;
    schedule->owes_run = false;
    bytes_replace(&trigger->firing, bytes_of(NULL, 0));
}

static void run_ended(StoredJob *job) {
    Run *run = (Run *)job;
    Schedule *schedule = run->schedule;

    command_ended(job);
    if (!schedule)
        return;
    run_report(job);
    schedule_files_remove_run(run);
    run->schedule = NULL;
    list_remove(&run->link);
    if (job->attempts > 0) {
        schedule->last_state = job->state;
        schedule->job.outcome = job->outcome;
        schedule->job.outcome.log_cut = false;
    }
    if (job->state == PB__STATE__STATE_FAILED)
        take_failure(schedule, job);
    if (--schedule->live_runs == 0) {
        add_owed_run(schedule);
        schedule_catch_up(&schedule->job);
    }

    StoredJob *next = schedule_current_run(&schedule->job);
    stored_save(&schedule->job, SAVE_SOON);
    stored_mark_runnable(next ? next : &schedule->job);
}

static void run_describe(const StoredJob *job, Pb__Record *record, Fault *why, Arena *arena) {
    command_describe(job, record, why, arena);
    if (job->state == PB__STATE__STATE_WAITING && run_in_its_way(job))
        fault_set(why, 0, "after run %" PRIu64, run_in_its_way(job)->id);
}

const JobType run_type = {
    COMMAND_HOOKS,      .size = sizeof(Run), .activated = run_activated,
    .ready = run_ready, .ended = run_ended,  .describe = run_describe,
};
