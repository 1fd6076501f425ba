#include "kinds/feed.h"

void feed_start(Feed *feed) {
    feed->started = clock_now();
    job_scope(&feed->job)->feeds++;
    list_append(&job_runtime(&feed->job)->observers, &feed->observer.link);
}

bool feed_admit(Feed *feed) {
    if (feed->missed == 0 && !job_is_swamped(&feed->job))
        return true;
    if (feed->missed++ == 0)
        job_notify(&feed->job, NULL, 0);
    return false;
}

void feed_send(Feed *feed, const ProtobufCMessage *report) {
    uint8_t *room = buffer_reserve(&feed->packed, protobuf_c_message_get_packed_size(report));
    if (room)
        job_notify(&feed->job, room, protobuf_c_message_pack(report, room));
    else
        scope_fail(job_scope(&feed->job), -ENOMEM);
}

bool feed_describe(const Notice *notice, Pb__Event *event) {
    Feed *feed = CONTAINER_OF(notice->job, Feed, job);

    event->observed = bytes_of(notice->bytes, notice->size);
    if (notice->size == 0) {
        event->missed = feed->missed;
        feed->missed = 0;
    }
    return true;
}

bool feed_stop(Job *job) {
    Feed *feed = CONTAINER_OF(job, Feed, job);

    job_scope(job)->feeds--;
    list_remove(&feed->observer.link);
    buffer_free(&feed->packed);
    return true;
}
