#include "lib/loop/handle.h"

_Static_assert((int)PHASE_SOCKET_CLOSED == (int)PB__SOCKET_EVENT__SOCKET_EVENT_CLOSED,
               "the types of events are passed on as they are");

typedef struct Stream {
    uint64_t serial;    /* of its last operation */
    uint64_t unflushed; /* bytes sent to it, and not known to be written */
} Stream;

static void hear(phase_t *phase, Job *job, const Pb__Event *sent, phase_event event) {
    Stream *stream = job->state;

    stream->unflushed -= sent->flushed;
    callbacks_run(phase, job, &event);
}

static const Handler stream_handler = {.hear = hear};

static phase_id start_stream(phase_t *phase, Pb__Job__KindCase which, const ProtobufCMessage *kind,
                             phase_callback *then, void *context) {
    Job *job = job_start(phase, which, kind, then, context);
    job_handle(phase, job, &stream_handler, sizeof(Stream));
    return job_id(job);
}

phase_id phase_connect(phase_t *phase, const char *address, phase_callback *then, void *context) {
    Pb__Connect connect = PB__CONNECT__INIT;
    connect.address = job_path(phase, address, false);
    connect.half_open = true;
    return start_stream(phase, PB__JOB__KIND_CONNECT, &connect.base, then, context);
}

int phase_set_retry(phase_t *phase, phase_id id) {
    Pb__Job *spec;
    int r = job_unsent_of_kind(phase, id, PB__JOB__KIND_CONNECT, &spec);
    if (r != 0)
        return r;
    spec->connect->retry = true;
    return 0;
}

phase_id phase_listen(phase_t *phase, const char *address, phase_callback *then, void *context) {
    Pb__Listen listen = PB__LISTEN__INIT;
    listen.address = job_path(phase, address, true);
    listen.offers = true;
    return job_id(job_start(phase, PB__JOB__KIND_LISTEN, &listen.base, then, context));
}

phase_id phase_accept(phase_t *phase, const phase_event *event, phase_callback *then,
                      void *context) {
    Pb__Accept accept = PB__ACCEPT__INIT;
    if (event) {
        accept.listener = event->id;
        accept.connection = event->connection;
    }
    return start_stream(phase, PB__JOB__KIND_ACCEPT, &accept.base, then, context);
}

static Stream *find_stream(phase_t *phase, phase_id id) {
    Job *job = handle_error(phase) ? NULL : table_find(&phase->table, id);
    return job && job->handler == &stream_handler && !job->cancelled ? job->state : NULL;
}

static void add_operation(phase_t *phase, phase_id id, Stream *stream, Pb__Steer *operation) {
    Pb__Job spec = PB__JOB__INIT;

    operation->id = id;
    operation->serial = ++stream->serial;
    spec.kind_case = PB__JOB__KIND_STEER;
    spec.steer = outbox_copy(&phase->outbox, operation, sizeof(*operation));
    outbox_add(&phase->outbox,
               (Draft){.type = DRAFT_JOB, .job = outbox_copy(&phase->outbox, &spec, sizeof(spec))});
    handle_update_fd(phase);
}

bool phase_send(phase_t *phase, phase_id connection, const void *data, size_t size) {
    Stream *stream = find_stream(phase, connection);
    if (!stream || (!data && size > 0))
        return false;

    stream->unflushed += size;
    bool full = stream->unflushed > LIMIT_SOCKET_UNSENT;
    size_t at = 0;
    do {
        Pb__Steer operation = PB__STEER__INIT;
        size_t part = MIN(size - at, LIMIT_SOCKET_CHUNK);
        if (part > 0)
            operation.data = job_bytes(phase, (const char *)data + at, part, part);
        at += part;
        operation.tell_drained = full && at == size;
        add_operation(phase, connection, stream, &operation);
    } while (at < size);
    return !full;
}

static void act(phase_t *phase, phase_id connection, Pb__Steer__Action action) {
    Pb__Steer operation = PB__STEER__INIT;
    Stream *stream = find_stream(phase, connection);

    operation.action = action;
    if (stream)
        add_operation(phase, connection, stream, &operation);
}

void phase_end(phase_t *phase, phase_id connection) {
    act(phase, connection, PB__STEER__ACTION__ACTION_END);
}

void phase_hang_up(phase_t *phase, phase_id connection) {
    act(phase, connection, PB__STEER__ACTION__ACTION_CLOSE);
}

void phase_pause(phase_t *phase, phase_id connection) {
    act(phase, connection, PB__STEER__ACTION__ACTION_PAUSE);
}

void phase_resume(phase_t *phase, phase_id connection) {
    act(phase, connection, PB__STEER__ACTION__ACTION_RESUME);
}
