#include "top/feed.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "cli/die.h"
#include "cli/output/record.h"
#include "common/clock.h"
#include "proto/reference.h"
#include "top/usage.h"

#define REFRESH_PAUSE (250 * NS_PER_MS)
#define SAMPLE_PAUSE (1500 * NS_PER_MS)
#define PAUSE_PER_RECORD (100 * NS_PER_US) /* some hundred times what it costs to list one */
#define FAILURES_SINCE NS_PER_DAY

enum {
    ENDED_KEPT = 50,
    FILTER_COST = 5,   /* how many times more a record costs when it must be matched */
    NEW_ENDS_MOST = 8, /* that one refresh reads, of jobs that came and went since the last */
};

void feed_notice(Feed *feed, bool is_error, const char *format, ...) {
    va_list values;

    va_start(values, format);
    vsnprintf(feed->notice, sizeof(feed->notice), format, values);
    va_end(values);
    feed->notice_is_error = is_error;
    feed->changed = true;
}

static void tell_failure(phase_t *phase, const phase_event *event, void *context) {
    Feed *feed = context;

    if (feed->connected)
        feed_notice(feed, true, "%s", event->message);
}

static void *unpack(phase_t *phase, const phase_event *event,
                    const ProtobufCMessageDescriptor *type) {
    size_t size = 0;
    const void *packed = must((void *)phase_packed(phase, event, &size));

    return must(protobuf_c_message_unpack(type, NULL, size, packed));
}

/* A job of the library that is about one stored job has that job's id as its payload. */
static phase_id about(Feed *feed, phase_id request, uint64_t job) {
    phase_set_payload(feed->phase, request, &job, sizeof(job));
    return request;
}

static Job *subject_of(const Feed *feed, const phase_event *event) {
    uint64_t id = 0;

    if (event->payload_size == sizeof(id))
        memcpy(&id, event->payload, sizeof(id));
    return jobs_find(&feed->jobs, id);
}

/* ---- The status ---- */

static uint64_t ended_jobs(const Pb__StoredCounts *stored) {
    return stored->ok + stored->cancelled + stored->skipped;
}

static Queue carry_over(const Feed *feed, const Pb__QueueStatus *status) {
    for (size_t i = 0; i < feed->status->n_queues; i++) {
        const Queue *old = &feed->queues[i];
        if (strcmp(old->status->name, status->name) != 0)
            continue;
        bool has_new_work = queue_live_jobs(status) > 0 || status->ended > old->status->ended;
        if (queue_live_jobs(old->status) == 0 && has_new_work)
            return (Queue){status, old->status->ended, old->status->failed};
        return (Queue){status, old->ended_before, old->failed_before};
    }
    return (Queue){.status = status};
}

static void forget_status(Feed *feed) {
    if (feed->status)
        pb__daemon_status__free_unpacked(feed->status, NULL);
    free(feed->queues);
}

static void take_status(phase_t *phase, const phase_event *event, void *context) {
    Pb__DaemonStatus *status = unpack(phase, event, &pb__daemon_status__descriptor);
    Queue *queues = must(calloc(status->n_queues + 1, sizeof(*queues)));
    Feed *feed = context;
    const Pb__DaemonStatus *old = feed->status;
    bool goes_on = old && old->pid == status->pid && old->uptime_ns <= status->uptime_ns;

    for (size_t i = 0; i < status->n_queues; i++)
        queues[i] =
            goes_on ? carry_over(feed, status->queues[i]) : (Queue){.status = status->queues[i]};

    /* No event tells of a job that has been removed, or that waits for its next attempt. */
    if (old && ended_jobs(status->stored) < ended_jobs(old->stored))
        for (size_t i = 0; i < feed->jobs.count; i++) {
            Job *job = &feed->jobs.all[i];
            job->stale |= job->record && job_section(job) == SECTION_ENDED;
            feed->wants_refresh |= job->stale;
        }
    if (old && (status->stored->running != old->stored->running ||
                status->stored->waiting != old->stored->waiting))
        feed->wants_listing = true;

    forget_status(feed);
    feed->status = status;
    feed->status_at = clock_now();
    feed->queues = queues;
    feed->changed = true;
}

/* ---- Listing ---- */

static void take_listed(phase_t *phase, const phase_event *event, void *context) {
    Section section = section_for((Pb__State)event->state, phase_text(event, "kind"));
    Feed *feed = context;

    /* Of failures, which come oldest first, the last are kept. */
    feed->records += *feed->filter ? FILTER_COST : 1;
    bool has_room = feed->counted[section] < LIMIT_TOP_JOBS || section == SECTION_FAILED ||
                    event->job == feed->followed;
    if (!has_room && !*feed->filter) {
        feed->counted[section]++;
        return;
    }

    Pb__Record *record = unpack(phase, event, &pb__record__descriptor);
    char *command = record_command(record);
    bool matches = record_matches(record, command, feed->filter);
    free(command);
    feed->counted[section] += matches;
    if (matches && has_room)
        jobs_store(&feed->jobs, record);
    else
        pb__record__free_unpacked(record, NULL);
    if (section == SECTION_FAILED && event->more == 0)
        jobs_trim(&feed->jobs, section, LIMIT_TOP_JOBS, feed->followed);
}

static void drop_unlisted(Feed *feed) {
    for (size_t i = feed->jobs.count; i-- > 0;) {
        Job *job = &feed->jobs.all[i];
        if (job->listed || job->stale || !job->record || job_section(job) == SECTION_ENDED)
            continue;
        if (job->id == feed->followed || job_section(job) == SECTION_RUNNING)
            job->stale = feed->wants_refresh = true;
        else
            jobs_drop(&feed->jobs, job);
    }
}

static void end_listing(phase_t *phase, const phase_event *event, void *context) {
    Feed *feed = context;

    feed->listing = 0;
    feed->next_listing = clock_now() + MAX(REFRESH_PAUSE, feed->records * PAUSE_PER_RECORD);
    if (event->status != PHASE_OK) {
        feed->wants_listing = true;
        if (event->status == PHASE_CANCELLED)
            feed->next_listing = 0;
        return;
    }
    drop_unlisted(feed);
    memcpy(feed->found, feed->counted, sizeof(feed->found));
    feed->wants_refresh |= !feed->connected;
    feed->connected = feed->changed = true;
}

static void list(Feed *feed) {
    phase_t *phase = feed->phase;

    for (size_t i = 0; i < feed->jobs.count; i++)
        feed->jobs.all[i].listed = false;
    memset(feed->counted, 0, sizeof(feed->counted));
    feed->records = 0;
    feed->wants_listing = false;
    feed->listing = phase_list(phase, take_listed, feed);
    phase_set_option(phase, feed->listing, "runs", NULL);
    phase_set_option(phase, feed->listing, "state",
                     "waiting,queued,running,failed,timeout,interrupted");
    phase_set_since(phase, feed->listing, (int64_t)(clock_read(CLOCK_REALTIME) - FAILURES_SINCE));
    phase_catch(phase, feed->listing, tell_failure);
    phase_finally(phase, feed->listing, end_listing);
}

void feed_list_now(Feed *feed) {
    phase_cancel(feed->phase, feed->listing);
    feed->wants_listing = true;
    feed->next_listing = 0;
}

/* ---- One job ---- */

static void take_shown(phase_t *phase, const phase_event *event, void *context) {
    Feed *feed = context;

    jobs_store(&feed->jobs, unpack(phase, event, &pb__record__descriptor));
    feed->changed = true;
}

static void take_unknown(phase_t *phase, const phase_event *event, void *context) {
    Feed *feed = context;
    Job *job = subject_of(feed, event);

    if (job && feed->connected)
        jobs_drop(&feed->jobs, job);
    feed->changed = true;
}

static void take_run(phase_t *phase, const phase_event *event, void *context) {
    Feed *feed = context;
    Job *job = jobs_find(&feed->jobs, (uint64_t)phase_number(event, "schedule"));

    if (!job)
        return;
    Strip *strip = &job->strip;
    if (event->id != strip->listing)
        strip->count = 0;
    strip->listing = event->id;
    if (strip->count < STRIP_RUNS)
        strip->states[strip->count++] = (Pb__State)event->state;
    feed->changed = true;
}

static void ask_for_strips(Feed *feed) {
    for (size_t i = 0; i < feed->jobs.count; i++) {
        Job *job = &feed->jobs.all[i];
        if (!job->strip.wanted || job->strip.asked)
            continue;
        job->strip.wanted = false;
        job->strip.asked = true;
        phase_list_runs(feed->phase, job->id, STRIP_RUNS, take_run, feed);
    }
}

static void refresh(Feed *feed) {
    phase_t *phase = feed->phase;

    feed->wants_refresh = false;
    feed->refreshed_at = clock_now();
    memset(feed->new_ends, 0, sizeof(feed->new_ends));
    jobs_trim(&feed->jobs, SECTION_ENDED, ENDED_KEPT, feed->followed);
    jobs_trim(&feed->jobs, SECTION_FAILED, LIMIT_TOP_JOBS, feed->followed);
    for (size_t i = 0; i < feed->jobs.count; i++) {
        Job *job = &feed->jobs.all[i];
        if (!job->stale)
            continue;
        job->stale = false;
        phase_id show = phase_show(phase, reference_of(job->id).text, take_shown, feed);
        phase_catch(phase, about(feed, show, job->id), take_unknown);
    }
    phase_daemon_status(phase, take_status, feed);
}

/* ---- Events ---- */

static void take_start_or_end(Feed *feed, uint64_t id, Pb__State state) {
    Job *job = jobs_find_or_add(&feed->jobs, id);
    bool was_brief = !job->record || job_section(job) == SECTION_WAITING;

    job->stale = true;
    if (was_brief && id != feed->followed && state >= PB__STATE__STATE_OK &&
        ++feed->new_ends[section_for(state, "")] > NEW_ENDS_MOST)
        jobs_drop(&feed->jobs, job);
}

static bool may_change_jobs(const char *kind) {
    static const char *const kinds[] = {"exec",  "detach", "put",    "manage", "edit",
                                        "apply", "queue",  "settle", "work"};

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        if (strcmp(kind, kinds[i]) == 0)
            return true;
    return false;
}

static void take_event(phase_t *phase, const phase_event *event, void *context) {
    uint64_t id = (uint64_t)phase_number(event, "job");
    Feed *feed = context;

    if (id && !phase_number(event, "client"))
        take_start_or_end(feed, id, (Pb__State)phase_number(event, "state"));
    else if (!event->missed && !may_change_jobs(phase_text(event, "kind")))
        return;
    feed->wants_refresh = feed->wants_listing = true;
}

static void end_observing(phase_t *phase, const phase_event *event, void *context) {
    Feed *feed = context;
    feed->observer = 0;
}

static void take_loss(phase_t *phase, const phase_event *event, void *context) {
    Feed *feed = context;

    feed->connected = false;
    feed->changed = true;
    for (size_t i = 0; i < feed->jobs.count; i++) {
        Job *job = &feed->jobs.all[i];
        job->stale |= !job->record;
        job->strip.asked = false;
    }
    feed_list_now(feed);
}

/* ---- The log ---- */

static void take_log(phase_t *phase, const phase_event *event, void *context) {
    Feed *feed = context;
    char note[512];

    if (event->id != feed->log_reader || event->part == PHASE_PART_RECORD)
        return;
    feed->changed = true;
    if (event->part == PHASE_PART_ATTEMPT) {
        snprintf(note, sizeof(note), "(attempt %" PRIu32 ")", event->attempt);
        scrollback_note(&feed->log, note);
    } else if (event->part == PHASE_PART_EVENT) {
        snprintf(note, sizeof(note), "%s %s", phase_text(event, "kind"), phase_text(event, "name"));
        scrollback_note(&feed->log, note);
    } else if (event->part == PHASE_PART_NOTE || event->status != PHASE_OK) {
        scrollback_note(&feed->log, event->message);
    } else {
        scrollback_write(&feed->log, event->data, event->size);
    }
}

static void end_log(phase_t *phase, const phase_event *event, void *context) {
    Feed *feed = context;

    if (event->id == feed->log_reader)
        feed->log_reader = 0;
}

void feed_follow(Feed *feed, uint64_t id) {
    const Job *job = jobs_find(&feed->jobs, id);
    bool was_retried = job && !feed->log_reader && job->record->attempt > feed->followed_attempt;

    if (id == feed->followed && !was_retried)
        return;
    phase_cancel(feed->phase, feed->log_reader);
    scrollback_clear(&feed->log);
    feed->followed = id;
    feed->log_reader = 0;
    if (!job)
        return;
    feed->followed_attempt = job->record->attempt;
    uint32_t attempt = record_is(job->record, "exec") ? job->record->attempt : 0;
    feed->log_reader = phase_log(feed->phase, reference_of(id).text, attempt, true, take_log, feed);
    phase_catch(feed->phase, feed->log_reader, take_log);
    phase_finally(feed->phase, feed->log_reader, end_log);
}

/* ---- Changing things ---- */

static void end_change(phase_t *phase, const phase_event *event, void *context) {
    Feed *feed = context;
    Job *job = subject_of(feed, event);

    if (event->status != PHASE_OK)
        feed_notice(feed, true, "%s", event->message);
    if (job)
        job->stale = true;
    feed->wants_refresh = feed->wants_listing = true;
}

void feed_manage(Feed *feed, uint64_t job, phase_action action, const char *done) {
    Reference reference = reference_of(job);
    const char *const jobs[] = {reference.text, NULL};

    phase_id change = phase_manage(feed->phase, action, jobs, NULL, feed);
    phase_finally(feed->phase, about(feed, change, job), end_change);
    feed_notice(feed, false, "%s job %" PRIu64, done, job);
}

void feed_pause_queue(Feed *feed, const char *name, bool paused) {
    phase_id change = phase_queue(feed->phase, name, NULL, feed);

    phase_set_option(feed->phase, change, paused ? "pause" : "resume", NULL);
    phase_finally(feed->phase, change, end_change);
    feed_notice(feed, false, "%s queue %s", paused ? "Pausing" : "Resuming", name);
}

/* ---- The loop ---- */

void feed_open(Feed *feed) {
    feed->phase = must(phase_new(PHASE_UNORDERED));
    feed->wants_listing = true;
    phase_ride_through(feed->phase, 0, take_loss, feed);
}

void feed_close(Feed *feed) {
    phase_close(feed->phase);
    jobs_free(&feed->jobs);
    forget_status(feed);
}

/* Whether a command runs. A time that has passed with no event makes its job stale. */
static bool check_jobs(Feed *feed) {
    uint64_t now = clock_read(CLOCK_REALTIME);
    bool runs = false;

    for (size_t i = 0; i < feed->jobs.count; i++) {
        Job *job = &feed->jobs.all[i];
        if (!job->record)
            continue;
        uint64_t due = job->record->paused ? job->record->paused_until_at : job->record->next_at;
        job->stale |= due && due < now && !record_has_ended(job->record);
        if (job_section(job) == SECTION_RUNNING) {
            runs = true;
            /* It may have been read before the keeper had told its pid. */
            job->stale |= record_is(job->record, "exec") && !job->record->pid;
            feed->wants_listing |= record_is(job->record, "message"); /* progress has no event */
        }
        feed->wants_refresh |= job->stale;
    }
    return runs;
}

uint64_t feed_advance(Feed *feed) {
    uint64_t now = clock_now();

    if (!feed->observer) {
        feed->observer = phase_observe(feed->phase, take_event, feed);
        phase_finally(feed->phase, feed->observer, end_observing);
    }
    if (feed->wants_listing && !feed->listing && now >= feed->next_listing)
        list(feed);
    if (feed->connected && now >= feed->sampled_at + SAMPLE_PAUSE) {
        feed->sampled_at = now;
        feed->wants_refresh |= check_jobs(feed);
        usage_sample(&feed->jobs);
    }
    if (feed->connected && feed->wants_refresh && now >= feed->refreshed_at + REFRESH_PAUSE)
        refresh(feed);
    ask_for_strips(feed);
    if (phase_dispatch(feed->phase) < 0)
        die("%s", phase_error(feed->phase));

    uint64_t next = feed->connected ? feed->sampled_at + SAMPLE_PAUSE : UINT64_MAX;
    if (feed->wants_listing && !feed->listing)
        next = MIN(next, feed->next_listing);
    if (feed->wants_refresh && feed->connected)
        next = MIN(next, feed->refreshed_at + REFRESH_PAUSE);
    return next;
}
