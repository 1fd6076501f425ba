/*
 * An offer does not depend on its listener, which the very callback that accepts it may cancel.
 * It expires in `check`, which the lane reaches only when the client has answered `poll`.
 */
#include "kinds/net/accept.h"

#include "kinds/kinds.h"
#include "kinds/net/address.h"
#include "kinds/net/stream.h"

typedef struct Offer {
    Task expiry;
    List link;
    Scope *scope;
    uint64_t listener, connection;
    int fd;
} Offer;

/* Oldest first, which is the order in which they are accepted. */
static List offers = LIST_INIT(offers);

static void withdraw(Task *task) {
    Offer *offer = CONTAINER_OF(task, Offer, expiry);

    task_stop(task);
    list_remove(&offer->link);
    fd_close(&offer->fd);
    scope_free(offer->scope, offer, sizeof(*offer));
}

void accept_offer(Job *listener, uint64_t connection, int fd) {
    Offer *offer = scope_alloc(job_scope(listener), sizeof(*offer));
    if (!offer) {
        close(fd);
        return;
    }
    *offer = (Offer){
        .expiry.run = withdraw,
        .scope = job_scope(listener),
        .listener = listener->batch->first_id,
        .connection = connection,
        .fd = fd,
    };
    list_append(&offers, &offer->link);
    lane_queue(job_lane(listener), QUEUE_CHECK, &offer->expiry);
}

static int take_offer(const Scope *scope, const Pb__Accept *spec) {
    LIST_EACH(Offer, offer, &offers, link) {
        if (offer->scope == scope && offer->listener == spec->listener &&
            offer->connection == spec->connection) {
            int fd = fd_take(&offer->fd);
            withdraw(&offer->expiry);
            return fd;
        }
    }
    return -1;
}

static void start(Job *job) {
    Stream *stream = (Stream *)job;
    char text[ENDPOINT_TEXT];
    Fault fault;

    int fd = take_offer(job_scope(job), job_spec(job)->accept);
    if (fd < 0) {
        fault_set(&fault, EINVAL, "a connection can be accepted only once, in its own callback");
        job_fail(job, &fault);
        return;
    }
    Endpoint remote = endpoint_remote(fd);
    stream->half_open = true;
    stream_open(stream, fd, bytes_of_string(endpoint_text(&remote, text)));
}

const Kind accept_kind = {
    .size = sizeof(Stream),
    .start = start,
    .report = stream_report,
    .describe = stream_describe,
    .cancel = stream_cancel,
    .release = stream_release,
};
