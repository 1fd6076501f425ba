/* A stored job's output. A command's is read from the keeper's files, as the daemon's records say.
 */
#include <inttypes.h>
#include <stdarg.h>

#include "lib/stored/log_watch.h"
#include "lib/stored/steps.h"
#include "proto/log.h"
#include "proto/reference.h"

typedef struct Log {
    Steps steps;
    uint32_t first_attempt; /* as it was asked for */
    bool follows;
    Fault fault; /* it ends the job, once the step in hand has returned */

    uint64_t schedule, run, next_run; /* of a schedule: the run that is read, and the next */
    uint64_t last_run;                /* that the schedule is known to have added */
    uint64_t seq;                     /* of a plan: its last event */

    Reference job; /* a name could pass to another job meanwhile */
    bool gap_told; /* in this attempt */
    bool elsewhere_told;
    LogWatch watch;
    phase_id show; /* the request for its latest record */
    char state_folder[PATH_MAX];
    LogReader reader;
} Log;

static void await_run(phase_t *phase, Log *log);

static phase_event part_of(phase_t *phase, const Log *log, phase_part part) {
    phase_event event = callbacks_event(phase, PHASE_OK);

    event.last = false;
    event.part = part;
    event.job = reference_id(log->job.text);
    event.attempt = log->reader.name.attempt;
    return event;
}

PRINTF(4) static void tell(phase_t *phase, Log *log, bool cut, const char *format, ...) {
    phase_event event = part_of(phase, log, PHASE_PART_NOTE);
    char message[PATH_MAX + 128];
    va_list values;

    va_start(values, format);
    vsnprintf(message, sizeof(message), format, values);
    va_end(values);
    event.message = message;
    event.cut = cut;
    callbacks_fire(phase, log->steps.job, event);
}

/* The state is gone after this. */
static void finish(phase_t *phase, Log *log) {
    if (log->fault.number)
        callbacks_fail(phase, log->steps.job, &log->fault);
    else
        callbacks_finish(phase, log->steps.job, callbacks_event(phase, PHASE_OK));
}

/* ---- A command's files ---- */

static void tell_gap(phase_t *phase, Log *log) {
    tell(phase, log, true,
         "the log of job %s was cut here: it reached its cap, or the disk was full", log->job.text);
    log->gap_told = true;
}

static void read_available(phase_t *phase, Log *log) {
    LogChunk chunk;
    int r = 0;

    while (!log->fault.number && !log->steps.job->cancelled &&
           (r = log_read(&log->reader, &chunk)) > 0) {
        if (chunk.stream == LOG_GAP) {
            tell_gap(phase, log);
            continue;
        }
        phase_event event =
            part_of(phase, log, chunk.stream == LOG_STDOUT ? PHASE_PART_OUTPUT : PHASE_PART_ERRORS);
        event.data = chunk.bytes;
        event.size = chunk.size;
        callbacks_fire(phase, log->steps.job, event);
    }
    if (r < 0)
        fault_set(&log->fault, -r, "cannot read the log of job %s in %s: %s", log->job.text,
                  log->state_folder, r == -EBADMSG ? "it is damaged" : strerrordesc_np(-r));
}

/* What only the record tells about its last attempt. */
static void tell_missing(phase_t *phase, Log *log, const Pb__Record *record) {
    if (record->log_cut && !log->gap_told)
        tell_gap(phase, log);
    if (record->log_expired)
        tell(phase, log, true,
             "the log of job %s has expired, for want of room; see PHASE_KEEP_MIB", log->job.text);
    if (log->elsewhere_told)
        return;
    if (record->output.len > 0)
        tell(phase, log, false, "job %s has no log: its output goes to %.*s", log->job.text,
             BYTES_ARGS(record->output));
    else if (record->passed_through)
        tell(phase, log, false,
             "job %s has no log: its output went to the caller of 'phasectl run'", log->job.text);
    log->elsewhere_told = record->output.len > 0 || record->passed_through;
}

/* The first attempt whose log is kept. */
static uint32_t oldest_attempt(const Pb__Record *record) {
    if (!record->has_restart_case || record->attempt <= LOG_SERVICE_ATTEMPTS)
        return 1;
    return record->attempt - LOG_SERVICE_ATTEMPTS + 1;
}

/* Returns the first from `attempt` on that is kept. This loss is by design, so it is no cut. */
static uint32_t skip_expired(phase_t *phase, Log *log, const Pb__Record *record, uint32_t attempt) {
    uint32_t oldest = oldest_attempt(record);

    if (attempt >= oldest)
        return attempt;
    tell(phase, log, false,
         "the logs of job %s before attempt %" PRIu32 " have expired: a service keeps its last %u",
         log->job.text, oldest, LOG_SERVICE_ATTEMPTS);
    return oldest;
}

/* The record counts the bytes of the attempts that have ended. */
static void tell_removed(phase_t *phase, Log *log, const Pb__Record *record) {
    if (log->gap_told || log->fault.number || record->log_expired || record->log_size == 0 ||
        oldest_attempt(record) > 1)
        return;
    uint64_t size = log_size_on_disk(log->state_folder, record->id);
    if (size < record->log_size)
        tell(phase, log, true, "%s of job %s is missing from %s/" LOG_FOLDER,
             size ? "part of the log" : "the log", log->job.text, log->state_folder);
}

static void read_attempt(phase_t *phase, Log *log, const Pb__Record *record) {
    read_available(phase, log);
    if (log->reader.name.attempt == record->attempt && !log->fault.number)
        tell_missing(phase, log, record);
}

/* The record was made first, so what it counts as over is complete on disk. */
static void catch_up(phase_t *phase, Log *log, const Pb__Record *record) {
    read_attempt(phase, log, record);
    while (log->reader.name.attempt < record->attempt && !log->fault.number) {
        LogName next = log->reader.name;
        next.attempt = skip_expired(phase, log, record, next.attempt + 1);
        log_reader_close(&log->reader);
        log_reader_init(&log->reader, next);
        log->gap_told = false;
        callbacks_fire(phase, log->steps.job, part_of(phase, log, PHASE_PART_ATTEMPT));
        read_attempt(phase, log, record);
    }
}

/* ---- Following a command ---- */

static void stop_reading(phase_t *phase, Log *log) {
    log_watch_stop(phase, &log->watch);
    log_reader_close(&log->reader);
    phase_cancel(phase, log->show);
}

static void end_command(phase_t *phase, Log *log) {
    stop_reading(phase, log);
    if (log->schedule && log->follows && !log->fault.number)
        await_run(phase, log);
    else
        finish(phase, log);
}

static void take_latest_record(phase_t *phase, const phase_event *event, void *context);

/* A new file may be a new attempt, which only the record can tell. */
static void read_changes(phase_t *phase, Log *log) {
    if (log_watch_folder(phase, &log->watch, &log->fault) > 0)
        read_available(phase, log);
    if (log->fault.number) {
        finish(phase, log);
    } else if (log->watch.has_new_file && !log->show) {
        log->watch.has_new_file = false;
        log->show = phase_show(phase, log->job.text, take_latest_record, log);
        steps_add(phase, &log->steps, log->show);
    }
}

static void take_latest_record(phase_t *phase, const phase_event *event, void *context) {
    Log *log = context;

    log->show = 0;
    catch_up(phase, log, event->details);
    read_changes(phase, log);
}

static void take_changes(phase_t *phase, LogWatch *watch) {
    read_changes(phase, CONTAINER_OF(watch, Log, watch));
}

static void take_last_record(phase_t *phase, const phase_event *event, void *context) {
    catch_up(phase, context, event->details);
    end_command(phase, context);
}

static void start_following(phase_t *phase, Log *log) {
    log->show = 0;
    log->watch = (LogWatch){.job = log->reader.name.job, .changed = take_changes};
    if (log_watch_start(phase, &log->watch, &log->fault) < 0) {
        finish(phase, log);
        return;
    }
    Job *ending = await_start(phase, log->job.text, NULL, take_last_record, log);
    steps_add(phase, &log->steps, job_id(ending));
    read_changes(phase, log);
}

static void read_command(phase_t *phase, const phase_event *event, void *context) {
    const Pb__Record *record = event->details;
    Log *log = context;
    bool goes_on = log->follows && record->state < PB__STATE__STATE_OK;
    uint32_t attempt = log->schedule && log->follows ? 0 : log->first_attempt;

    log->job = reference_of(record->id);
    log->gap_told = false;
    if (attempt > record->attempt + goes_on)
        fault_set(&log->fault, EINVAL, "job %s has no attempt %" PRIu32 "; it has had %" PRIu32,
                  log->job.text, attempt, record->attempt);
    if (attempt == 0)
        attempt = log->follows ? 1 : record->attempt;
    if (attempt > 0) {
        uint32_t kept = skip_expired(phase, log, record, attempt);
        if (log->follows)
            attempt = kept;
    }
    log_reader_init(&log->reader, (LogName){log->state_folder, record->id, attempt});

    if (log->follows)
        catch_up(phase, log, record);
    else
        read_attempt(phase, log, record);
    if (goes_on && !log->fault.number) {
        start_following(phase, log);
        return;
    }
    tell_removed(phase, log, record);
    end_command(phase, log);
}

/* ---- Schedules ---- */

static void read_run(phase_t *phase, Log *log, uint64_t run) {
    log->run = run;
    steps_add(phase, &log->steps, phase_show(phase, reference_of(run).text, read_command, log));
}

static void note_run(phase_t *phase, const phase_event *event, void *context) {
    Log *log = context;
    if (!log->next_run)
        log->next_run = event->job;
}

static void read_next_run(phase_t *phase, const phase_event *event, void *context) {
    Log *log = context;

    if (log->next_run) {
        read_run(phase, log, log->next_run);
    } else {
        log->run = log->last_run; /* all up to that one have been removed */
        await_run(phase, log);
    }
}

static void find_next_run(phase_t *phase, const phase_event *event, void *context) {
    const Pb__Record *schedule = event->details;
    Log *log = context;

    if (schedule->last_run <= log->run) {
        finish(phase, log);
        return;
    }
    log->last_run = schedule->last_run;
    log->next_run = 0;
    phase_id runs = list_runs(phase, log->schedule, log->run, false, note_run, log);
    phase_finally(phase, steps_add(phase, &log->steps, runs), read_next_run);
}

static void await_run(phase_t *phase, Log *log) {
    Job *next = await_start(phase, reference_of(log->schedule).text, &log->run, find_next_run, log);
    steps_add(phase, &log->steps, job_id(next));
}

static void read_schedule(phase_t *phase, Log *log, const Pb__Record *record) {
    log->schedule = record->id;
    if (record->last_run) {
        read_run(phase, log, record->last_run);
    } else if (log->follows) {
        await_run(phase, log);
    } else {
        tell(phase, log, false, "job %" PRIu64 " has not run yet", record->id);
        finish(phase, log);
    }
}

/* ---- Messages and plans ---- */

static void read_result(phase_t *phase, const phase_event *event, void *context) {
    phase_event result = *event;
    Log *log = context;

    result.part = PHASE_PART_RESULT;
    callbacks_report(phase, log->steps.job, result, event->details);
    finish(phase, log);
}

/* A new daemon begins with the oldest event, so those that were reported are skipped. */
static void read_history(phase_t *phase, const phase_event *event, void *context) {
    const Pb__Event *page = event->details, *past;
    AUTO_ARENA Arena arena = {0};
    Log *log = context;

    for (size_t i = 0; i < page->n_history && !log->fault.number; i++) {
        phase_event part = part_of(phase, log, PHASE_PART_EVENT);
        part.seq = page->history[i]->seq;
        part.more = page->n_history - 1 - i;
        if (part.seq <= log->seq)
            continue;
        if (part.seq > log->seq + 1)
            tell(phase, log, true,
                 "the log was cut: events %" PRIu64 " to %" PRIu64 " have been dropped",
                 log->seq + 1, part.seq - 1);
        log->seq = part.seq;
        if (message_unpack(page->history[i]->event, &pb__event__descriptor, &arena, &past) == 0)
            callbacks_report(phase, log->steps.job, part, &past->base);
        else
            fault_set(&log->fault, EBADMSG, "cannot read event %" PRIu64 " of the plan", part.seq);
    }
    if (event->last || log->fault.number)
        finish(phase, log);
}

static void read_plan(phase_t *phase, Log *log) {
    Pb__History history = PB__HISTORY__INIT;

    history.job = job_text(phase, log->job.text);
    history.follow = log->follows;
    Job *pages = job_start(phase, PB__JOB__KIND_HISTORY, &history.base, read_history, log);
    steps_add(phase, &log->steps, job_id(pages));
}

/* ---- The job ---- */

static void hear(phase_t *phase, Job *job, const Pb__Event *sent, phase_event event) {
    const Pb__Record *record = event.details;
    Log *log = job->state;

    if (event.status != PHASE_OK) {
        callbacks_run(phase, job, &event);
        return;
    }
    steps_begin(job);
    log->job = reference_of(record->id);
    memcpy(log->state_folder, phase->connection.state_folder, PATH_MAX);
    callbacks_report(phase, job, part_of(phase, log, PHASE_PART_RECORD), &record->base);

    bool is_plan = strcmp(record->kind, "plan") == 0;
    bool is_message = strcmp(record->kind, "message") == 0;
    if (log->first_attempt && (is_plan || is_message)) {
        fault_set(&log->fault, EINVAL, "--attempt is for a command%s",
                  is_message ? ": a message keeps only its last result" : "");
        finish(phase, log);
    } else if (is_plan) {
        read_plan(phase, log);
    } else if (is_message && log->follows) {
        Job *ending = await_start(phase, log->job.text, NULL, read_result, log);
        steps_add(phase, &log->steps, job_id(ending));
    } else if (is_message) {
        read_result(phase, &event, log);
    } else if (strcmp(record->kind, "schedule") == 0) {
        read_schedule(phase, log, record);
    } else {
        read_command(phase, &event, log);
    }
}

static void release(phase_t *phase, Job *job) {
    stop_reading(phase, job->state);
    steps_release(phase, job);
}

phase_id phase_log(phase_t *phase, const char *stored, uint32_t attempt, bool follow,
                   phase_callback *each, void *context) {
    static const Handler handler = {.hear = hear, .release = release};
    phase_id id = phase_show(phase, stored, each, context);
    Job *job = id ? table_find(&phase->table, id) : NULL;
    Log *log = job_handle(phase, job, &handler, sizeof(*log));

    if (log) {
        log->steps.job = job;
        log->first_attempt = attempt;
        log->follows = follow;
        log->reader.fd = -1;
    }
    return id;
}
