#include "kinds/insight/subscription.h"

void subscription_start(Subscription *subscription, void (*answered)(CallJob *job)) {
    subscription->started = clock_now();
    job_scope(&subscription->call.job)->subscriptions++;
    list_append(&job_runtime(&subscription->call.job)->observers, &subscription->observer.link);
    call_job_start(&subscription->call, answered);
}

static void count_missed(Subscription *subscription, uint64_t count) {
    if (subscription->missed == 0 && count > 0)
        job_queue_event(&subscription->call.job, NULL, 0);
    subscription->missed += count;
}

bool subscription_admit(Subscription *subscription) {
    if (subscription->missed == 0 && !job_is_swamped(&subscription->call.job))
        return true;
    count_missed(subscription, 1);
    return false;
}

void *subscription_next(Subscription *subscription, const ProtobufCMessageDescriptor *type,
                        Arena *arena) {
    Call *call = &subscription->call.call;
    ProtobufCBinaryData packed;
    void *report;

    arena_reset(arena);
    while (!call->error && frames_split(&call->event.observed, &packed)) {
        if (!subscription_admit(subscription))
            continue;
        if (message_unpack(packed, type, arena, &report) == 0)
            return report;
        count_missed(subscription, 1);
    }
    if (call->error) {
        subscription->call.job.batch->kind->cancel(&subscription->call.job);
        call_job_take_answer(&subscription->call);
    } else {
        count_missed(subscription, call->event.missed);
        call_job_go_on(&subscription->call);
    }
    return NULL;
}

void subscription_send(Subscription *subscription, const ProtobufCMessage *report) {
    uint8_t *room =
        buffer_reserve(&subscription->packed, protobuf_c_message_get_packed_size(report));
    if (room)
        job_queue_event(&subscription->call.job, room, protobuf_c_message_pack(report, room));
    else
        scope_fail(job_scope(&subscription->call.job), -ENOMEM);
}

bool subscription_describe(const QueuedEvent *queued, Pb__Event *event) {
    Subscription *subscription = CONTAINER_OF(queued->job, Subscription, call.job);

    event->observed = bytes_of(queued->bytes, queued->size);
    if (queued->size == 0) {
        event->missed = subscription->missed;
        subscription->missed = 0;
    }
    return true;
}

bool subscription_stop(Job *job) {
    Subscription *subscription = CONTAINER_OF(job, Subscription, call.job);

    job_scope(job)->subscriptions--;
    list_remove(&subscription->observer.link);
    buffer_free(&subscription->packed);
    return call_job_drop(job);
}
