/* What `phasectl events` follows: the events of all other scopes, without their details. */
#include "kinds/insight/subscription.h"
#include "kinds/kinds.h"

static void notify(Subscription *subscription, const Scope *scope, const Pb__Event *event) {
    Pb__Event seen = PB__EVENT__INIT;

    seen.client = scope->number;
    seen.iteration = event->iteration;
    seen.phase = event->phase;
    seen.ids = event->ids;
    seen.n_ids = event->n_ids;
    seen.name = event->name;
    seen.kind = event->kind;
    seen.status = event->status;
    seen.last = event->last;
    seen.error = event->error;
    seen.elapsed_ns = clock_now() - subscription->started;
    subscription_send(subscription, &seen.base);
}

static void on_seen(Observer *observer, const Scope *scope, const Pb__Event *event) {
    Subscription *subscription = CONTAINER_OF(observer, Subscription, observer);
    bool is_report = strcmp(event->kind, "observe") == 0 || strcmp(event->kind, "trace") == 0;

    /* Two observers would report each other's reports without end. */
    if (scope != job_scope(&subscription->call.job) && !is_report &&
        subscription_admit(subscription))
        notify(subscription, scope, event);
}

static void on_stored_events(CallJob *job) {
    Subscription *subscription = (Subscription *)job;
    AUTO_ARENA Arena arena = {0};

    for (Pb__Event *event;
         (event = subscription_next(subscription, &pb__event__descriptor, &arena));) {
        event->elapsed_ns -= subscription->started;
        subscription_send(subscription, &event->base);
    }
}

static void start(Job *job) {
    Subscription *subscription = (Subscription *)job;

    subscription->observer.saw = on_seen;
    subscription_start(subscription, on_stored_events);
}

const Kind observe_kind = {
    .size = sizeof(Subscription),
    .start = start,
    .describe = subscription_describe,
    .cancel = subscription_stop,
    .release = call_job_release,
};
