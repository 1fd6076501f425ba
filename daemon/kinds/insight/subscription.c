#include "kinds/insight/subscription.h"

void subscription_start(Subscription *subscription) {
    subscription->started = clock_now();
    job_scope(&subscription->job)->subscriptions++;
    list_append(&job_runtime(&subscription->job)->observers, &subscription->observer.link);
}

bool subscription_admit(Subscription *subscription) {
    if (subscription->missed == 0 && !job_is_swamped(&subscription->job))
        return true;
    if (subscription->missed++ == 0)
        job_queue_event(&subscription->job, NULL, 0);
    return false;
}

void subscription_send(Subscription *subscription, const ProtobufCMessage *report) {
    uint8_t *room =
        buffer_reserve(&subscription->packed, protobuf_c_message_get_packed_size(report));
    if (room)
        job_queue_event(&subscription->job, room, protobuf_c_message_pack(report, room));
    else
        scope_fail(job_scope(&subscription->job), -ENOMEM);
}

bool subscription_describe(const QueuedEvent *queued, Pb__Event *event) {
    Subscription *subscription = CONTAINER_OF(queued->job, Subscription, job);

    event->observed = bytes_of(queued->bytes, queued->size);
    if (queued->size == 0) {
        event->missed = subscription->missed;
        subscription->missed = 0;
    }
    return true;
}

bool subscription_stop(Job *job) {
    Subscription *subscription = CONTAINER_OF(job, Subscription, job);

    job_scope(job)->subscriptions--;
    list_remove(&subscription->observer.link);
    buffer_free(&subscription->packed);
    return true;
}
