#include "engine/commands/schedule.h"

#include <poll.h>
#include <stdio.h>

#include "common/utf8.h"
#include "engine/commands/attachment.h"
#include "engine/commands/command.h"
#include "engine/commands/run_report.h"
#include "engine/expiry.h"
#include "engine/jobs/lifecycle.h"
#include "engine/jobs/record.h"
#include "engine/jobs/trigger.h"
#include "engine/messages/bundle.h"
#include "engine/messages/put.h"
#include "engine/queue.h"
#include "service/journal.h"

#define ECHO_TIME (100 * NS_PER_MS)
#define ECHOES_FOR_WARNING 4

typedef struct Schedule {
    StoredJob job;
    List runs; /* the live ones, oldest first */
    size_t live_runs;
    uint64_t total_runs, last_run;
    uint64_t skipped;     /* firings that brought no run because of `overlap` */
    Pb__State last_state; /* of the last run that ended; else WAITING */
    bool owes_run;        /* for the firing that its trigger keeps */
    bool is_behind;       /* it has passed over a file of its hot folder */
    unsigned echoes;      /* runs in a row that fired their own watch */
} Schedule;

typedef struct Run {
    Command command;
    Schedule *schedule; /* while both are live */
    List link;
} Run;

static Schedule *as_schedule(const StoredJob *job) {
    return job && job->type == &schedule_type ? (Schedule *)job : NULL;
}

static Pb__Overlap overlap_of(const Schedule *schedule) {
    const Spec *spec = schedule->job.spec;

    if (spec_is_per_file(spec) && spec->exec->overlap == PB__OVERLAP__OVERLAP_DEFAULT)
        return PB__OVERLAP__OVERLAP_ALLOW;
    return spec->exec->overlap;
}

static bool runs_line_up(const Schedule *schedule) {
    return overlap_of(schedule) == PB__OVERLAP__OVERLAP_QUEUE ||
           overlap_of(schedule) == PB__OVERLAP__OVERLAP_ALLOW;
}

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

/* ---- Schedules that put ---- */

/* Its messages are no runs: each is a job of its own, and it knows only the last. */
static StoredJob *live_message(const Schedule *schedule) {
    if (!schedule->job.spec->exec->put)
        return NULL;
    StoredJob *last = stored_find_live(stored_engine(&schedule->job), schedule->last_run);
    return last && last->type->members ? last : NULL;
}

static int put_message(Schedule *schedule, Fault *fault) {
    StoredJob *job = &schedule->job;
    uint64_t id;

    int r = messages_put(stored_engine(job), job->spec->exec->put, job->refusable, &id, fault);
    if (r < 0)
        return r;
    schedule->last_run = id;
    schedule->total_runs++;
    stored_save(job, SAVE_NOW);
    return 0;
}

/* A queue that is full now may have room for the next firing. */
static void fire_put(Schedule *schedule) {
    StoredJob *last = runs_line_up(schedule) ? NULL : live_message(schedule);
    Fault fault;

    if (last && overlap_of(schedule) == PB__OVERLAP__OVERLAP_RESTART) {
        stored_cancel(last);
        last = live_message(schedule);
    }
    if (last || put_message(schedule, &fault) < 0)
        schedule->skipped++;
}

/* ---- Firings ---- */

static int add_run(Schedule *schedule, ProtobufCBinaryData firing, Fault *fault) {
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
        return put_message(as_schedule(job), fault);
    return add_run(as_schedule(job), bytes_of(NULL, 0), fault);
}

/* For `now`, unless one is under way. */
static void run_now(StoredJob *job) {
    Fault fault;

    if (spec_is_per_file(job->spec)) /* its trigger reports the files that are there */
        return;
    if (job->spec->exec->now && !job->paused && !schedule_current_run(job) &&
        !live_message(as_schedule(job)) && schedule_add_run(job, &fault) < 0)
        stored_end_trigger(job, PB__STATE__STATE_FAILED, fault.message);
}

static bool has_started(const StoredJob *run) {
    return run->state == PB__STATE__STATE_RUNNING || run->attempts > 0;
}

static bool skips_firing(const Schedule *schedule) {
    const StoredJob *current = schedule_current_run(&schedule->job);
    Pb__Job__KindCase trigger = schedule->job.spec->trigger->kind_case;
    Pb__Overlap overlap = overlap_of(schedule);

    if (is_full(schedule))
        return true;
    if (!current || runs_line_up(schedule))
        return false;
    if (trigger == PB__JOB__KIND_WATCH && !has_started(current)) /* it will see this change too */
        return true;
    return overlap == PB__OVERLAP__OVERLAP_SKIP ||
           (overlap == PB__OVERLAP__OVERLAP_DEFAULT && trigger == PB__JOB__KIND_TIMER);
}

/* A change during a run, or just after it, may be the run's own. Several in a row will be. */
static void count_echo(Schedule *schedule, ProtobufCBinaryData path) {
    StoredJob *job = &schedule->job;
    const StoredJob *current = schedule_current_run(job);
    uint64_t last_end = job->outcome.started_at + job->outcome.ran_ns;
    Fault warning;

    if (schedule->owes_run || (current && !has_started(current)))
        return;
    if (!current && time_of_day() > last_end + job->spec->trigger->watch->debounce_ns + ECHO_TIME) {
        schedule->echoes = 0;
        stored_explain(job, NULL);
    } else if (++schedule->echoes == ECHOES_FOR_WARNING) {
        fault_set(&warning, 0,
                  "%.*s changes with each run, which starts the next; if the command "
                  "writes it, leave it out with --ignore",
                  BYTES_ARGS(path));
        utf8_defuse(warning.message);
        stored_explain(job, warning.message);
        attachment_warn(job, warning.message);
        journal_say(LOG_WARNING, "job %" PRIu64 ": %s", job->id, warning.message);
    }
}

int schedule_fire(StoredJob *job, ProtobufCBinaryData firing, Fault *fault) {
    Schedule *schedule = as_schedule(job);

    if (job->paused)
        return 0;
    if (job->spec->exec->put) {
        fire_put(schedule);
        return 0;
    }
    if (job->spec->trigger->kind_case == PB__JOB__KIND_WATCH && firing.len > 0)
        count_echo(schedule, firing);
    if (skips_firing(schedule)) {
        schedule->skipped++;
        return 0;
    }
    if (schedule->live_runs == 0 || runs_line_up(schedule))
        return add_run(schedule, firing, fault);

    /* The latest firing is the one that the next run learns of. */
    if (bytes_replace(&job->trigger->firing, firing) < 0)
        return out_of_memory(fault, "keep the firing");
    if (schedule->owes_run)
        schedule->skipped++;
    schedule->owes_run = true;
    if (overlap_of(schedule) == PB__OVERLAP__OVERLAP_RESTART)
        cancel_runs(schedule);
    return 0;
}

/* ---- Hot folders ---- */

/* The path is spelled from the client's directory, which `chdir` leaves. */
static int add_run_for_file(Schedule *schedule, const char *path, Fault *fault) {
    const Spec *spec = schedule->job.spec;
    AUTO_ARENA Arena scratch = {0};
    const Pb__Caller *caller;
    char spelled[3 * PATH_MAX];

    if (*path != '/' && spec->exec->chdir.len > 0) {
        int r = spec_read_caller(spec, &scratch, &caller, fault);
        if (r != 0)
            return r;
        snprintf(spelled, sizeof(spelled), "%.*s/%s", BYTES_ARGS(caller->directory), path);
        path = spelled;
    }
    return add_run(schedule, bytes_of_string(path), fault);
}

int schedule_take_file(StoredJob *job, Sighting sighting, Fault *fault) {
    Schedule *schedule = as_schedule(job);
    SeenFiles *unsaved = &job->trigger->unsaved_files;
    bool has_room = schedule->live_runs == 0 || stored_engine(job)->live_jobs < LIMIT_LIVE_JOBS;

    if (sighting.needs_run && (job->paused || !has_room)) {
        schedule->is_behind = true;
        sighting = (Sighting){.path = sighting.path};
    }
    if (seen_files_add(unsaved, sighting) < 0)
        return out_of_memory(fault, "note a file");
    int r = sighting.needs_run ? add_run_for_file(schedule, sighting.path, fault) : 0;
    if (r < 0)
        seen_files_take_back_last(unsaved);
    return r;
}

void schedule_catch_up(StoredJob *job) {
    Schedule *schedule = as_schedule(job);

    if (!schedule || !schedule->is_behind || job->paused)
        return;
    schedule->is_behind = false;
    trigger_disarm(job);
    stored_mark_runnable(job); /* which arms it again */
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
    list_init(&((Schedule *)job)->runs);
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
        run->schedule = NULL;
        stored_mark_runnable(&run->command.job);
    }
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
}

/* The earlier run that it must wait for, or NULL. */
static const StoredJob *run_in_its_way(const StoredJob *job) {
    const Schedule *schedule = ((const Run *)job)->schedule;

    if (!schedule || overlap_of(schedule) == PB__OVERLAP__OVERLAP_ALLOW)
        return NULL;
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
        add_run(schedule, trigger->firing, &fault) < 0)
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
