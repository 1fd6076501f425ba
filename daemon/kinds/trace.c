/* What `phasectl trace` records: the spans of other scopes' lanes, and of stored commands. */
#include "kinds/feed.h"
#include "kinds/kinds.h"
#include "registry/registry.h"

typedef struct TraceJob {
    Feed feed;
    Tracer tracer;
    uint64_t last_event; /* when it went out, which is where the next callback's span begins */
} TraceJob;

static void send_span(Feed *feed, Pb__Span *span, uint64_t began, uint64_t ended) {
    began = MAX(began, feed->started);
    span->start_ns = began - feed->started;
    span->length_ns = MAX(ended, began) - began;
    feed_send(feed, &span->base);
}

/* A scope that has a feed is left out, or two of them would report each other without end. */
static bool admit(TraceJob *trace, const Scope *scope) {
    return scope && scope->feeds == 0 && feed_admit(&trace->feed);
}

static Pb__Span span_in(const Scope *scope, Pb__SpanType type) {
    Pb__Span span = PB__SPAN__INIT;

    span.type = type;
    span.client = scope->number;
    span.stored = scope_is_stored(scope);
    span.iteration = scope->lane.iteration;
    span.phase = (Pb__Phase)scope->lane.phase;
    return span;
}

static void on_lane(Tracer *tracer, const Lane *lane, LaneSpan what) {
    TraceJob *trace = CONTAINER_OF(tracer, TraceJob, tracer);
    const Scope *scope = CONTAINER_OF(lane, Scope, lane);

    if (!admit(trace, scope))
        return;
    Pb__Span span = span_in(scope, what == LANE_RAN ? PB__SPAN_TYPE__SPAN_TYPE_PHASE
                                                    : PB__SPAN_TYPE__SPAN_TYPE_ANSWER);
    send_span(&trace->feed, &span, lane->began, lane->ended);
}

static void on_event(Observer *observer, const Scope *scope, const Pb__Event *event) {
    TraceJob *trace = CONTAINER_OF(observer, TraceJob, feed.observer);

    if (!admit(trace, scope))
        return;
    Pb__Span span = span_in(scope, PB__SPAN_TYPE__SPAN_TYPE_CALLBACK);
    span.id = event->ids[0];
    span.name = event->name;
    span.kind = event->kind;
    span.status = event->status;

    /* A viewer tells which span is the outer one by which begins first. */
    uint64_t began = MAX(trace->last_event, scope->lane.began + 1);
    trace->last_event = clock_now();
    send_span(&trace->feed, &span, began, trace->last_event);
}

static void on_slot(Observer *observer, const Entry *entry) {
    Feed *feed = CONTAINER_OF(observer, Feed, observer);
    Pb__Span span = PB__SPAN__INIT;

    if (!feed_admit(feed))
        return;
    span.type = PB__SPAN_TYPE__SPAN_TYPE_COMMAND;
    span.id = entry->id;
    span.name = (char *)spec_name(entry_spec(entry));
    span.queue = (char *)entry->queue->name;
    span.slot = entry->announced_slot;
    span.state = entry->progress.state;
    if (span.state != PB__STATE__STATE_RUNNING && entry->progress.has_exit_code_case) {
        span.has_exit_code_case = PB__SPAN__HAS_EXIT_CODE_EXIT_CODE;
        span.exit_code = entry->progress.exit_code;
    }
    send_span(feed, &span, clock_now(), 0);
}

static void start(Job *job) {
    TraceJob *trace = CONTAINER_OF(job, TraceJob, feed.job);
    Runtime *runtime = job_runtime(job);
    Pb__Span first = PB__SPAN__INIT;

    trace->feed.observer = (Observer){.saw = on_event, .saw_slot = on_slot};
    trace->tracer.saw = on_lane;
    list_append(&runtime->loop.tracers, &trace->tracer.link);
    feed_start(&trace->feed);

    first.type = PB__SPAN_TYPE__SPAN_TYPE_START;
    feed_send(&trace->feed, &first.base);
    LIST_EACH(JobQueue, queue, &runtime->registry->queues, link)
        LIST_EACH(Entry, entry, &queue->running, in_running)
            if (entry->announced_slot)
                on_slot(&trace->feed.observer, entry);
}

static bool stop(Job *job) {
    list_remove(&CONTAINER_OF(job, TraceJob, feed.job)->tracer.link);
    return feed_stop(job);
}

const Kind trace_kind = {
    .size = sizeof(TraceJob),
    .start = start,
    .describe = feed_describe,
    .cancel = stop,
};
