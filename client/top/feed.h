/*
 * What the daemon knows, kept up to date. Its events say which jobs to read again. Two listings
 * find what they do not tell, and the longer one was, the later it comes again.
 */
#pragma once

#include <phase.h>

#include "common/macros.h"
#include "top/jobs.h"
#include "top/scrollback.h"

typedef struct Queue {
    const Pb__QueueStatus *status;
    uint64_t ended_before, failed_before; /* its present work, which began when it was last idle */
} Queue;

typedef enum ListingKind {
    LISTING_LIVE,
    LISTING_FAILURES,
    LISTING_COUNT
} ListingKind;

typedef struct Listing {
    phase_id id; /* while it is under way */
    bool wanted;
    uint64_t next_at;
    size_t records;
} Listing;

typedef struct Feed {
    phase_t *phase;
    bool connected;
    bool changed; /* since the screen was drawn */
    char notice[512];
    bool notice_is_error;

    Pb__DaemonStatus *status; /* NULL at first */
    uint64_t status_at;
    Queue *queues; /* one for each in the status */

    Jobs jobs;
    char filter[128];
    size_t found[SECTION_COUNT]; /* by the last listing, with those that were not kept */

    uint64_t followed; /* the job whose log this is, or 0 */
    Scrollback log;

    /* The rest is feed.c's own. */
    phase_id observer, log_reader;
    Listing listings[LISTING_COUNT];
    uint64_t followed_attempt;
    bool wants_refresh, had_log;
    uint64_t refreshed_at, sampled_at, observe_at;
    size_t counted[SECTION_COUNT], new_ends[SECTION_COUNT];
    size_t events; /* since the last refresh */
} Feed;

void feed_open(Feed *feed);
void feed_close(Feed *feed);

/* Asks for what is due, and takes what has come. Returns when to call it again, by clock_now(). */
uint64_t feed_advance(Feed *feed);

/* Lists again without delay, as a new filter needs. */
void feed_list_now(Feed *feed);
void feed_follow(Feed *feed, uint64_t id);

/* It stays true for a moment after a change of job, while the next log is on its way. */
bool feed_has_log(const Feed *feed);

/* The notice says `done`, or the daemon's refusal. */
void feed_manage(Feed *feed, uint64_t job, phase_action action, const char *done);
void feed_pause_queue(Feed *feed, const char *name, bool paused);

void feed_notice(Feed *feed, bool is_error, const char *format, ...) PRINTF(3);

static inline uint64_t queue_live_jobs(const Pb__QueueStatus *queue) {
    return queue->waiting + queue->queued + queue->running;
}
