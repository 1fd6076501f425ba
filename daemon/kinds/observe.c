/* What `phasectl events` follows: the events of all other scopes, without their details. */
#include "kinds/feed.h"
#include "kinds/kinds.h"

static void notify(Feed *feed, const Scope *scope, const Pb__Event *event) {
    Pb__Event seen = PB__EVENT__INIT;

    seen.client = scope ? scope->number : 0;
    seen.iteration = event->iteration;
    seen.phase = event->phase;
    seen.ids = event->ids;
    seen.n_ids = event->n_ids;
    seen.name = event->name;
    seen.kind = event->kind;
    seen.status = event->status;
    seen.last = event->last;
    seen.error = event->error;
    if (!scope) {
        seen.job = event->job;
        seen.state = event->state;
        seen.has_exit_code_case = event->has_exit_code_case;
        seen.exit_code = event->exit_code;
    }
    seen.elapsed_ns = clock_now() - feed->started;
    feed_send(feed, &seen.base);
}

static void on_seen(Observer *observer, const Scope *scope, const Pb__Event *event) {
    Feed *feed = CONTAINER_OF(observer, Feed, observer);
    bool is_report = strcmp(event->kind, "observe") == 0 || strcmp(event->kind, "trace") == 0;

    /* Two observers would report each other's reports without end. */
    if (scope != job_scope(&feed->job) && !is_report && feed_admit(feed))
        notify(feed, scope, event);
}

static void start(Job *job) {
    Feed *feed = CONTAINER_OF(job, Feed, job);
    feed->observer.saw = on_seen;
    feed_start(feed);
}

const Kind observe_kind = {
    .size = sizeof(Feed),
    .start = start,
    .describe = feed_describe,
    .cancel = feed_stop,
};
