#include "cli/session.h"

#include "cli/die.h"
#include "lib/caller.h"

void session_check(const Connection *connection, int result) {
    if (result < 0)
        die("%s", connection->fault.message);
}

void session_introduce(Connection *connection) {
    char directory[PATH_MAX];
    Pb__Caller caller = PB__CALLER__INIT;
    caller.directory = caller_directory(directory);
    caller.umask = caller_umask();
    session_check(connection, connection_queue(connection, REQUEST(CALLER, caller, &caller)));
}

Pb__Reply *session_receive(Connection *connection) {
    if (!frame_ready(&connection->in))
        must_flush();
    Pb__Reply *reply;
    session_check(connection, connection_receive(connection, true, &reply));
    return reply;
}

void session_expect(const Pb__Reply *reply, Pb__Reply__BodyCase type) {
    if (reply->body_case != type)
        die("the daemon sent a reply of type %d where type %d was due", reply->body_case, type);
}

void session_start_job(Connection *connection, Pb__Job *job) {
    Pb__Submit submit = PB__SUBMIT__INIT;

    session_check(connection, connection_open(connection, CONNECTION_START));
    session_introduce(connection);
    session_check(connection, connection_queue(connection, REQUEST(JOB, job, job)));
    session_check(connection, connection_queue(connection, REQUEST(SUBMIT, submit, &submit)));
    session_check(connection, connection_flush(connection, true));
}

const Pb__Event *session_event(Connection *connection) {
    const Pb__Reply *reply = session_receive(connection);
    if (reply->body_case == PB__REPLY__BODY_REFUSAL)
        die("%s", reply->refusal->cause);
    session_expect(reply, PB__REPLY__BODY_EVENT);
    return reply->event;
}

int session_outcome(const Pb__Event *event) {
    if (event->status == PB__STATUS__STATUS_OK)
        return EXIT_SUCCESS;
    if (event->status == PB__STATUS__STATUS_TIMEOUT) {
        complain("timed out");
        return EXIT_TIMEOUT;
    }
    complain("%s", event->error ? event->error->message : "cancelled");
    return EXIT_FAILURE;
}
