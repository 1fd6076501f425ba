#include "cli/session.h"

#include <poll.h>
#include <sys/stat.h>

#include "cli/die.h"
#include "lib/caller.h"

void session_check(const Connection *connection, int result) {
    if (result < 0)
        die("%s", connection->fault.message);
}

void session_open(Connection *connection) {
    session_check(connection, connection_open(connection, CONNECTION_START));
}

void session_introduce(Connection *connection, bool with_environment) {
    char directory[PATH_MAX];
    Pb__Caller caller = PB__CALLER__INIT;

    caller.directory = caller_directory(directory);
    caller.zone = caller_zone();
    caller.umask = umask(0);
    umask(caller.umask);
    if (with_environment) {
        while (environ[caller.n_environment])
            caller.n_environment++;
        caller.environment = must(calloc(caller.n_environment + 1, sizeof(*caller.environment)));
        for (size_t i = 0; i < caller.n_environment; i++)
            caller.environment[i] = bytes_of_string(environ[i]);
    }
    session_check(connection, connection_queue(connection, REQUEST(CALLER, caller, &caller)));
    free(caller.environment);
}

bool session_poll(Connection *connection, int other_fd, int timeout_ms) {
    struct pollfd fds[] = {{.fd = connection->fd, .events = POLLIN},
                           {.fd = other_fd, .events = POLLIN}};
    if (frame_ready(&connection->in))
        return true;
    must_flush();
    return poll(fds, ARRAY_SIZE(fds), timeout_ms) > 0 && fds[0].revents;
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

void session_queue_job(Connection *connection, Pb__Job *job) {
    session_check(connection, connection_queue(connection, REQUEST(JOB, job, job)));
}

void session_submit(Connection *connection, Pb__Job *last) {
    Pb__Submit submit = PB__SUBMIT__INIT;

    if (last)
        session_queue_job(connection, last);
    session_check(connection, connection_queue(connection, REQUEST(SUBMIT, submit, &submit)));
    session_check(connection, connection_flush(connection, true));
}

void session_start_job(Connection *connection, Pb__Job *job) {
    session_open(connection);
    session_introduce(connection, job->kind_case == PB__JOB__KIND_EXEC);
    session_submit(connection, job);
}

const Pb__Event *session_event(Connection *connection) {
    const Pb__Reply *reply = session_receive(connection);
    if (reply->body_case == PB__REPLY__BODY_REFUSAL)
        die("%s", reply->refusal->cause);
    session_expect(reply, PB__REPLY__BODY_EVENT);
    return reply->event;
}

const Pb__Event *session_answer(Connection *connection) {
    const Pb__Event *event = session_event(connection);
    if (event->error)
        die("%s", event->error->message);
    return event;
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
