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
#define FLOOD_PAUSE NS_PER_S
#define SAMPLE_PAUSE (1500 * NS_PER_MS)
#define PAUSE_PER_RECORD (500 * NS_PER_US)  /* some hundred times what it costs to list one, */
#define PAUSE_PER_LIVE_JOB (10 * NS_PER_US) /* and to pass over one */
#define FAILURES_SINCE NS_PER_DAY

enum {
    ENDED_KEPT = 50,
    FLOOD_EVENTS = 64, /* between two refreshes */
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

static void want_listings(Feed *feed) {
    feed->listings[LISTING_LIVE].wanted = feed->listings[LISTING_FAILURES].wanted = true;
}

/* ---- The status ---- */

static uint64_t waiting_jobs(const Feed *feed) {
    return feed->status ? feed->status->stored->waiting + feed->status->stored->queued : 0;
}

/* The live listing leaves most of a long queue out. The status counts schedules as waiting. */
static void count_waiting(Feed *feed) {
    uint64_t waiting = waiting_jobs(feed);
    size_t elsewhere = feed->found[SECTION_SCHEDULES] + feed->found[SECTION_FAILING];

    if (!*feed->filter)
        feed->found[SECTION_WAITING] = waiting - MIN(waiting, elsewhere);
}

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
            return (Queue){status, old->status->ended, old->status->ended_failed};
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
        want_listings(feed);

    forget_status(feed);
    feed->status = status;
    feed->status_at = clock_now();
    feed->queues = queues;
    count_waiting(feed);
    feed->changed = true;
}

/* ---- Listing ---- */

static ListingKind listing_for(Section section) {
    return section == SECTION_FAILED ? LISTING_FAILURES : LISTING_LIVE;
}

static void take_listed(phase_t *phase, const phase_event *event, void *context) {
    Section section = section_for((Pb__State)event->state, phase_text(event, "kind"),
                                  phase_number(event, "failing"));
    Feed *feed = context;

    feed->listings[listing_for(section)].records++;

    /* Of failures, which come oldest first, the last are kept. */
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

static bool belongs_to(const Job *job, ListingKind kind) {
    return job->record && job_section(job) != SECTION_ENDED &&
           listing_for(job_section(job)) == kind;
}

static void drop_unlisted(Feed *feed, ListingKind kind) {
    for (size_t i = feed->jobs.count; i-- > 0;) {
        Job *job = &feed->jobs.all[i];
        if (job->listed || job->stale || !belongs_to(job, kind))
            continue;
        if (job->id == feed->followed || job_section(job) == SECTION_RUNNING)
            job->stale = feed->wants_refresh = true;
        else
            jobs_drop(&feed->jobs, job);
    }
}

static void end_listing(phase_t *phase, const phase_event *event, void *context) {
    Feed *feed = context;
    ListingKind kind =
        event->id == feed->listings[LISTING_LIVE].id ? LISTING_LIVE : LISTING_FAILURES;
    Listing *listing = &feed->listings[kind];
    uint64_t pause = listing->records * PAUSE_PER_RECORD;

    if (kind == LISTING_LIVE)
        pause += waiting_jobs(feed) * PAUSE_PER_LIVE_JOB;
    listing->id = 0;
    listing->next_at = clock_now() + MAX(REFRESH_PAUSE, pause);
    if (event->status != PHASE_OK) {
        listing->wanted = true;
        if (event->status == PHASE_CANCELLED)
            listing->next_at = 0;
        return;
    }
    drop_unlisted(feed, kind);
    for (Section section = 0; section < SECTION_COUNT; section++)
        if (listing_for(section) == kind)
            feed->found[section] = feed->counted[section];
    count_waiting(feed);
    feed->changed = true;
    if (kind == LISTING_LIVE && !feed->connected)
        feed->connected = feed->wants_refresh = true;
}

static void list(Feed *feed, ListingKind kind) {
    phase_t *phase = feed->phase;
    phase_id id = phase_list(phase, take_listed, feed);

    for (size_t i = 0; i < feed->jobs.count; i++)
        if (belongs_to(&feed->jobs.all[i], kind))
            feed->jobs.all[i].listed = false;
    for (Section section = 0; section < SECTION_COUNT; section++)
        if (listing_for(section) == kind)
            feed->counted[section] = 0;
    feed->listings[kind] = (Listing){.id = id};

    phase_set_option(phase, id, "runs", NULL);
    if (kind == LISTING_FAILURES) {
        phase_set_option(phase, id, "failed", NULL);
        phase_set_since(phase, id, (int64_t)(clock_read(CLOCK_REALTIME) - FAILURES_SINCE));
    } else {
        phase_set_most_waiting(phase, id, *feed->filter ? 0 : LIMIT_TOP_JOBS);
        phase_set_option(phase, id, "state", "waiting,queued,running");
    }
    phase_catch(phase, id, tell_failure);
    phase_finally(phase, id, end_listing);
}

/* UINT64_MAX while it is not wanted, or is under way. */
static uint64_t listing_due_at(const Listing *listing) {
    return listing->wanted && !listing->id ? listing->next_at : UINT64_MAX;
}

void feed_list_now(Feed *feed) {
    for (ListingKind kind = 0; kind < LISTING_COUNT; kind++) {
        phase_cancel(feed->phase, feed->listings[kind].id);
        feed->listings[kind].next_at = 0;
    }
    want_listings(feed);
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
    feed->events = 0;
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
        ++feed->new_ends[section_for(state, "", false)] > NEW_ENDS_MOST)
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

    feed->events++;
    if (id && !phase_number(event, "client"))
        take_start_or_end(feed, id, (Pb__State)phase_number(event, "state"));
    else if (!event->missed && !may_change_jobs(phase_text(event, "kind")))
        return;
    feed->wants_refresh = true;
    want_listings(feed);
}

static void end_observing(phase_t *phase, const phase_event *event, void *context) {
    Feed *feed = context;
    feed->observer = 0;
}

/* A flood of events would cost the daemon more than they show. For a while, listings have to do. */
static void observe(Feed *feed, uint64_t now) {
    if (feed->observer && feed->events > FLOOD_EVENTS) {
        phase_cancel(feed->phase, feed->observer);
        feed->observe_at = now + FLOOD_PAUSE;
    }
    if (feed->observer || now < feed->observe_at)
        return;
    feed->observer = phase_observe(feed->phase, take_event, feed);
    phase_finally(feed->phase, feed->observer, end_observing);
    feed->events = 0;
    feed->wants_refresh = true;
    want_listings(feed);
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

bool feed_has_log(const Feed *feed) {
    return feed->had_log || scrollback_end(&feed->log) > 0;
}

void feed_follow(Feed *feed, uint64_t id) {
    const Job *job = jobs_find(&feed->jobs, id);
    bool was_retried = job && !feed->log_reader && job->record->attempt > feed->followed_attempt;

    if (id == feed->followed && !was_retried)
        return;
    phase_cancel(feed->phase, feed->log_reader);
    feed->had_log = feed_has_log(feed);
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
    feed->wants_refresh = true;
    want_listings(feed);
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
            if (record_is(job->record, "message")) /* progress has no event */
                feed->listings[LISTING_LIVE].wanted = true;
        }
        feed->wants_refresh |= job->stale;
    }
    return runs;
}

uint64_t feed_advance(Feed *feed) {
    uint64_t now = clock_now();

    observe(feed, now);
    for (ListingKind kind = 0; kind < LISTING_COUNT; kind++)
        if (now >= listing_due_at(&feed->listings[kind]))
            list(feed, kind);
    if (feed->connected && now >= feed->sampled_at + SAMPLE_PAUSE) {
        feed->sampled_at = now;
        feed->changed |= feed->had_log;
        feed->had_log = false;
        feed->wants_refresh |= check_jobs(feed);
        usage_sample(&feed->jobs);
    }
    if (feed->connected && feed->wants_refresh && now >= feed->refreshed_at + REFRESH_PAUSE)
        refresh(feed);
    ask_for_strips(feed);
    if (phase_dispatch(feed->phase) < 0)
        die("%s", phase_error(feed->phase));

    uint64_t next = feed->connected ? feed->sampled_at + SAMPLE_PAUSE : UINT64_MAX;
    for (ListingKind kind = 0; kind < LISTING_COUNT; kind++)
        next = MIN(next, listing_due_at(&feed->listings[kind]));
    if (feed->wants_refresh && feed->connected)
        next = MIN(next, feed->refreshed_at + REFRESH_PAUSE);
    if (now < feed->observe_at)
        next = MIN(next, feed->observe_at);
    return next;
}
