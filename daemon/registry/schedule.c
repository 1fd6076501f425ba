#include "registry/schedule.h"

#include <inttypes.h>
#include <poll.h>

#include "common/utf8.h"
#include "registry/add.h"
#include "registry/registry.h"
#include "registry/trigger.h"
#include "service/journal.h"

#define ECHO_TIME (100 * NS_PER_MS)
#define ECHOES_FOR_NOTICE 4

static Pb__Overlap overlap_of(const Entry *entry) {
    return entry_spec(entry)->exec->overlap;
}

Entry *schedule_current_run(const Entry *schedule) {
    return schedule->run_count > 0 ? CONTAINER_OF(schedule->runs.next, Entry, runs) : NULL;
}

void schedule_cancel_runs(Entry *schedule) {
    if (schedule->run_count == 0)
        return;
    LIST_EACH(Entry, run, &schedule->runs, runs)
        if (!run->progress.cancelling)
            entry_cancel(run);
}

void schedule_let_runs_go(Entry *schedule) {
    for (; schedule->run_count > 0; schedule->run_count--) {
        Entry *run = LIST_POP(&schedule->runs, Entry, runs);
        run->schedule = NULL;
        entry_unsettle(run);
    }
}

/* ---- Firings ---- */

static int add_run(Entry *schedule, ProtobufCBinaryData firing) {
    Pb__Progress start = PB__PROGRESS__INIT;

    start.added_at = clock_read(CLOCK_REALTIME);
    start.attached = schedule->progress.attached;
    start.schedule = schedule->id;
    const Entry *run = add_entry(schedule->template, firing, &start);
    if (!run)
        return -ENOMEM;
    schedule->progress.runs++;
    schedule->progress.last_run = run->id;
    expiry_count_run(schedule);
    entry_save(schedule, SAVE_NOW);
    return 0;
}

/* The latest firing is the one that the next run learns of. */
static int owe_run(Entry *schedule, ProtobufCBinaryData firing) {
    schedule->progress.skipped += schedule->progress.pending != 0;
    schedule->progress.pending = true;
    return entry_keep(&schedule->progress.firing, firing);
}

static bool has_begun(const Entry *run) {
    return run->progress.state == PB__STATE__STATE_RUNNING || run->progress.attempts > 0;
}

static bool is_skipped(const Entry *schedule, Pb__Job__KindCase trigger) {
    const Entry *current = schedule_current_run(schedule);
    Pb__Overlap overlap = overlap_of(schedule);

    if (schedule->run_count >= LIMIT_WAITING_RUNS ||
        schedule->registry->live_count >= LIMIT_LIVE_JOBS)
        return true;
    if (!current || overlap == PB__OVERLAP__OVERLAP_QUEUE || overlap == PB__OVERLAP__OVERLAP_ALLOW)
        return false;
    if (trigger == PB__JOB__KIND_WATCH && !has_begun(current)) /* it will see this change too */
        return true;
    return overlap == PB__OVERLAP__OVERLAP_SKIP ||
           (overlap == PB__OVERLAP__OVERLAP_DEFAULT && trigger == PB__JOB__KIND_TIMER);
}

static void tell_audience(const Entry *schedule, const char *sentence) {
    if (schedule->audience && !job_is_swamped(schedule->audience))
        job_queue_event(schedule->audience, sentence, strlen(sentence));
}

/* A change during a run, or just after it, may be the run's own. Several in a row will be. */
static void count_echo(Entry *schedule, const Pb__Watch *watch, ProtobufCBinaryData path) {
    const Pb__Progress *progress = &schedule->progress;
    const Entry *current = schedule_current_run(schedule);
    uint64_t quiet_at = progress->started_at + progress->ran_ns + watch->debounce_ns + ECHO_TIME;
    Fault notice;

    if (progress->pending || (current && !has_begun(current)))
        return;
    if (!current && clock_read(CLOCK_REALTIME) > quiet_at) {
        schedule->echoes = 0;
        entry_explain(schedule, NULL);
    } else if (++schedule->echoes == ECHOES_FOR_NOTICE) {
        fault_set(&notice, 0,
                  "%.*s changes with each run, which starts the next; if the command "
                  "writes it, leave it out with --ignore",
                  BYTES_ARGS(path));
        utf8_defuse(notice.message);
        entry_explain(schedule, notice.message);
        tell_audience(schedule, notice.message);
        journal_say(LOG_WARNING, "job %" PRIu64 ": %s", schedule->id, notice.message);
    }
}

int schedule_run_now(Entry *schedule) {
    if (!entry_spec(schedule)->exec->now || schedule->run_count > 0)
        return 0;
    return add_run(schedule, bytes_of(NULL, 0));
}

int schedule_changed(Entry *schedule, bool same_trigger, bool differs) {
    Pb__Progress *progress = &schedule->progress;

    if (same_trigger && !progress->triggered)
        return differs && schedule->trigger ? schedule_run_now(schedule) : 0;
    trigger_stop(schedule);
    progress->triggered = progress->pending = false;
    progress->verdict = 0;
    entry_explain(schedule, NULL);
    return entry_keep(&progress->checkpoint, bytes_of(NULL, 0));
}

int schedule_fire(Entry *schedule, Pb__Job__KindCase trigger, ProtobufCBinaryData firing) {
    Pb__Overlap overlap = overlap_of(schedule);

    if (trigger == PB__JOB__KIND_WATCH && firing.len > 0) {
        Arena scratch = {0};
        const Pb__Job *spec = trigger_spec(entry_spec(schedule), &scratch);
        if (spec)
            count_echo(schedule, spec->watch, firing);
        arena_free(&scratch);
    }
    if (is_skipped(schedule, trigger)) {
        schedule->progress.skipped++;
        return 0;
    }
    if (schedule->run_count == 0 || overlap == PB__OVERLAP__OVERLAP_QUEUE ||
        overlap == PB__OVERLAP__OVERLAP_ALLOW)
        return add_run(schedule, firing);

    int r = owe_run(schedule, firing);
    if (overlap == PB__OVERLAP__OVERLAP_RESTART)
        schedule_cancel_runs(schedule);
    return r;
}

/* ---- Runs ---- */

void run_join(Entry *run) {
    Entry *schedule =
        run->progress.schedule ? entry_by_id(run->registry, run->progress.schedule) : NULL;
    if (!schedule || entry_has_ended(schedule))
        return;
    run->schedule = schedule;
    list_append(&schedule->runs, &run->runs);
    schedule->run_count++;
}

bool run_must_wait(const Entry *run) {
    return run->schedule && overlap_of(run->schedule) != PB__OVERLAP__OVERLAP_ALLOW &&
           schedule_current_run(run->schedule) != run;
}

static void take_result(Pb__Progress *schedule, const Pb__Progress *run) {
    schedule->has_exit_code_case = run->has_exit_code_case;
    schedule->exit_code = run->exit_code;
    schedule->signal = run->signal;
    schedule->started_at = run->started_at;
    schedule->ran_ns = run->ran_ns;
}

static void pay_debt(Entry *schedule) {
    Pb__Progress *progress = &schedule->progress;

    if (progress->pending && !progress->cancelling && add_run(schedule, progress->firing) < 0)
        progress->skipped++;
    progress->pending = false;
    entry_keep(&progress->firing, bytes_of(NULL, 0));
}

static bool has_lost_its_reader(const Entry *schedule) {
    const FdList *streams = schedule->streams;

    for (size_t i = schedule->stream_mask & 1U << STDIN_FILENO; i < streams->count; i++)
        if (poll(&(struct pollfd){.fd = streams->fds[i]}, 1, 0) > 0)
            return true;
    return false;
}

static bool could_not_start(const Entry *run) {
    return run->progress.state == PB__STATE__STATE_FAILED && *run->progress.reason;
}

/* In the foreground these would fail without a word, and for ever. */
static bool is_hopeless(const Entry *schedule, const Entry *run) {
    if (!schedule->progress.attached || run->progress.state != PB__STATE__STATE_FAILED)
        return false;
    bool first_could_not_start = schedule->progress.runs == 1 && could_not_start(run);
    return first_could_not_start || (schedule->streams && has_lost_its_reader(schedule));
}

static void give_up(Entry *schedule, const char *reason) {
    schedule->progress.triggered = true;
    schedule->progress.pending = false;
    schedule->progress.verdict = PB__STATE__STATE_FAILED;
    entry_explain(schedule, reason);
    trigger_stop(schedule);
}

void run_leave(Entry *run) {
    Entry *schedule = run->schedule;
    if (!schedule)
        return;

    run->schedule = NULL;
    list_remove(&run->runs);
    if (run->progress.attempts > 0)
        take_result(&schedule->progress, &run->progress);
    if (is_hopeless(schedule, run))
        give_up(schedule, run->progress.reason);
    else if (could_not_start(run))
        tell_audience(schedule, run->progress.reason);
    if (--schedule->run_count == 0)
        pay_debt(schedule);
    entry_save(schedule, SAVE_SOON);
    entry_unsettle(schedule_current_run(schedule) ?: schedule);
}

/* Its trigger has no more firings, and it waits for its last runs. */
static void ready(Entry *schedule) {
}

const EntryType schedule_type = {.name = "schedule", .ready = ready};
