#include "lib/handle.h"
#include "proto/limits.h"

_Static_assert((int)PHASE_SOCKET_CLOSED == (int)PB__SOCKET_EVENT__SOCKET_EVENT_CLOSED,
               "the types of events are passed on as they are");

static phase_id start_stream(phase_t *phase, Pb__Job__KindCase which, const ProtobufCMessage *kind,
                             phase_callback *then, void *context) {
    Record *record = job_start(phase, which, kind, then, context);
    if (record)
        record->next_steer = 1;
    return job_id(record);
}

phase_id phase_connect(phase_t *phase, const char *address, phase_callback *then, void *context) {
    Pb__Connect connect = PB__CONNECT__INIT;
    connect.address = job_path(phase, address, false);
    connect.half_open = true;
    return start_stream(phase, PB__JOB__KIND_CONNECT, &connect.base, then, context);
}

int phase_set_retry(phase_t *phase, phase_id job) {
    Pb__Job *spec;
    int r = job_unsent_of_kind(phase, job, PB__JOB__KIND_CONNECT, &spec);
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

static Record *find_stream(phase_t *phase, phase_id id) {
    Record *record = handle_error(phase) ? NULL : table_find(&phase->table, id);
    return record && record->next_steer && !record->cancelled ? record : NULL;
}

static void add_steer(phase_t *phase, Record *record, Pb__Steer *steer) {
    Pb__Job job = PB__JOB__INIT;

    steer->id = record->id;
    steer->serial = record->next_steer++;
    job.kind_case = PB__JOB__KIND_STEER;
    job.steer = outbox_copy(&phase->outbox, steer, sizeof(*steer));
    outbox_add(&phase->outbox,
               (Draft){.type = DRAFT_JOB, .job = outbox_copy(&phase->outbox, &job, sizeof(job))});
    handle_update_fd(phase);
}

bool phase_send(phase_t *phase, phase_id connection, const void *data, size_t size) {
    Record *record = find_stream(phase, connection);
    if (!record || (!data && size > 0))
        return false;

    record->unflushed += size;
    bool full = record->unflushed > LIMIT_SOCKET_UNSENT;
    size_t at = 0;
    do {
        Pb__Steer steer = PB__STEER__INIT;
        size_t part = MIN(size - at, LIMIT_SOCKET_CHUNK);
        if (part > 0)
            steer.data = job_bytes(phase, (const char *)data + at, part, part);
        at += part;
        steer.tell_drained = full && at == size;
        add_steer(phase, record, &steer);
    } while (at < size);
    return !full;
}

static void act(phase_t *phase, phase_id connection, Pb__Steer__Action action) {
    Pb__Steer steer = PB__STEER__INIT;
    Record *record = find_stream(phase, connection);

    steer.action = action;
    if (record)
        add_steer(phase, record, &steer);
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
