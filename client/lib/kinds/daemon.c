/* Jobs about the daemon itself. */
#include <poll.h>

#include "lib/loop/handle.h"

/* ---- Its status and its end, on a connection that is let in even when the daemon is full ---- */

static void ask_status(phase_t *phase, Job *job) {
    phase_event event = callbacks_event(phase, PHASE_OK);
    Pb__Empty empty = PB__EMPTY__INIT;
    Pb__Reply *reply = NULL;
    Connection connection;

    connection_open(&connection, CONNECTION_ACTIVATE | CONNECTION_CONTROL);
    connection_ask(&connection, REQUEST(STATUS, status, &empty), &reply);
    if (reply && reply->body_case != PB__REPLY__BODY_STATUS)
        fault_set(&connection.fault, EPROTO, "the daemon sent something else than its status");
    if (!reply || connection.fault.number) {
        callbacks_fail(phase, job, &connection.fault);
    } else {
        event.details = reply->status;
        callbacks_fire(phase, job, event);
    }
    connection_close(&connection);
}

static void ask_to_stop(phase_t *phase, Job *job) {
    phase_event event = callbacks_event(phase, PHASE_OK);
    Pb__Empty empty = PB__EMPTY__INIT;
    Pb__Reply *reply = NULL;
    Connection connection;

    connection_open(&connection, CONNECTION_CONTROL);
    int r = connection_ask(&connection, REQUEST(SHUTDOWN, shutdown, &empty), &reply);
    if (reply && reply->body_case == PB__REPLY__BODY_STOPPING) {
        event.details = reply->stopping;
        /* The connection ends when the daemon has stopped. */
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = connection.fd, .events = POLLRDHUP}, 1, -1));
    }

    /* A daemon that hangs up first is stopping already, perhaps at another's request. */
    if (r < 0 && r != -ECONNRESET)
        callbacks_fail(phase, job, &connection.fault);
    else
        callbacks_fire(phase, job, event);
    connection_close(&connection);
}

static phase_id with_handler(Job *job, const Handler *handler) {
    if (job)
        job->handler = handler;
    return job_id(job);
}

phase_id phase_daemon_status(phase_t *phase, phase_callback *then, void *context) {
    static const Handler handler = {.start = ask_status};
    return with_handler(job_start_local(phase, then, context), &handler);
}

phase_id phase_shutdown(phase_t *phase, phase_callback *then, void *context) {
    static const Handler handler = {.start = ask_to_stop};
    return with_handler(job_start_local(phase, then, context), &handler);
}

/* ---- Looking on ---- */

static void hear_report(phase_t *phase, Job *job, const Pb__Event *sent, phase_event event) {
    bool is_span = strcmp(sent->kind, "trace") == 0;
    AUTO_ARENA Arena arena = {0};
    ProtobufCMessage *report;

    if (event.last || event.missed > 0) {
        callbacks_run(phase, job, &event);
        return;
    }
    int r = message_unpack(sent->observed, is_span ? &pb__span__descriptor : &pb__event__descriptor,
                           &arena, &report);
    if (r < 0) {
        fault_system(&phase->connection.fault, -r, "cannot unpack the daemon's report");
        return;
    }
    if (is_span)
        callbacks_report(phase, job, event, report);
    else
        callbacks_report_each(phase, job, event, (const Pb__Event *)report, job->state);
}

static phase_id look_on(phase_t *phase, Pb__Job__KindCase which, phase_callback *each,
                        void *context) {
    static const Handler handler = {.hear = hear_report};
    Pb__Empty empty = PB__EMPTY__INIT;
    Job *job = job_start(phase, which, &empty.base, each, context);

    job_handle(phase, job, &handler, sizeof(uint64_t));
    return job_id(job);
}

phase_id phase_observe(phase_t *phase, phase_callback *each, void *context) {
    return look_on(phase, PB__JOB__KIND_OBSERVE, each, context);
}

phase_id phase_trace(phase_t *phase, phase_callback *each, void *context) {
    return look_on(phase, PB__JOB__KIND_TRACE, each, context);
}
