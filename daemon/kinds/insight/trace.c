/* What `phasectl trace` records: the spans of other scopes' lanes, and of stored commands. */
#include "kinds/insight/subscription.h"
#include "kinds/kinds.h"

typedef struct TraceJob {
    Subscription subscription;
    Tracer tracer;
    uint64_t last_event; /* when it went out, which is where the next callback's span begins */
} TraceJob;

static void send_span(Subscription *subscription, Pb__Span *span, uint64_t began, uint64_t ended) {
    began = MAX(began, subscription->started);
    span->start_ns = began - subscription->started;
    span->length_ns = MAX(ended, began) - began;
    subscription_send(subscription, &span->base);
}

/* A scope that has a subscription is left out, or two of them would report each other without end.
 */
static bool admit(TraceJob *trace, const Scope *scope) {
    return scope->subscriptions == 0 && subscription_admit(&trace->subscription);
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
    send_span(&trace->subscription, &span, lane->began, lane->ended);
}

static void on_event(Observer *observer, const Scope *scope, const Pb__Event *event) {
    TraceJob *trace = CONTAINER_OF(observer, TraceJob, subscription.observer);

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
    send_span(&trace->subscription, &span, began, trace->last_event);
}

static void on_commands(CallJob *job) {
    Subscription *subscription = (Subscription *)job;
    AUTO_ARENA Arena arena = {0};

    for (Pb__Span *span; (span = subscription_next(subscription, &pb__span__descriptor, &arena));)
        send_span(subscription, span, span->start_ns, 0);
}

static void start(Job *job) {
    TraceJob *trace = CONTAINER_OF(job, TraceJob, subscription.call.job);
    Runtime *runtime = job_runtime(job);
    Pb__Span first = PB__SPAN__INIT;

    trace->subscription.observer = (Observer){.saw = on_event};
    trace->tracer.saw = on_lane;
    list_append(&runtime->loop.tracers, &trace->tracer.link);
    subscription_start(&trace->subscription, on_commands);

    first.type = PB__SPAN_TYPE__SPAN_TYPE_START;
    subscription_send(&trace->subscription, &first.base);
}

static bool stop(Job *job) {
    list_remove(&CONTAINER_OF(job, TraceJob, subscription.call.job)->tracer.link);
    return subscription_stop(job);
}

const Kind trace_kind = {
    .size = sizeof(TraceJob),
    .start = start,
    .describe = subscription_describe,
    .cancel = stop,
    .release = call_job_release,
};
