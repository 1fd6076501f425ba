#include "cli/session.h"

#include <poll.h>
#include <sys/stat.h>

#include "cli/die.h"
#include "common/clock.h"
#include "lib/caller.h"
#include "lib/replace_daemon.h"
#include "proto/limits.h"
#include "proto/process_settings.h"

static struct {
    bool on, told;
    uint64_t deadline;
} riding;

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
    ProcessSettings process;

    caller.directory = caller_directory(directory);
    caller.zone = caller_zone();
    caller.umask = umask(0);
    umask(caller.umask);
    if (with_environment) {
        process_settings_read(&process);
        caller.process = &process.message;
        session_check(connection, replace_daemon_if_restricted(connection, caller.process));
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

/* Each command of a plan would repeat it. */
static void show_warning_once(const Pb__Reply *reply) {
    static bool shown;

    if (!shown && reply->body_case == PB__REPLY__BODY_EVENT && *reply->event->warning) {
        complain("warning: %s", reply->event->warning);
        shown = true;
    }
}

Pb__Reply *session_receive(Connection *connection) {
    if (!frame_ready(&connection->in))
        must_flush();
    Pb__Reply *reply;
    session_check(connection, connection_receive(connection, true, &reply));
    show_warning_once(reply);
    return reply;
}

void session_expect(const Pb__Reply *reply, Pb__Reply__BodyCase type) {
    if (reply->body_case != type)
        die("the daemon sent a reply of type %d where type %d was due", reply->body_case, type);
}

const Pb__DaemonStatus *session_status(Connection *connection) {
    Pb__Empty empty = PB__EMPTY__INIT;
    Pb__Reply *reply;

    session_check(connection, connection_ask(connection, REQUEST(STATUS, status, &empty), &reply));
    session_expect(reply, PB__REPLY__BODY_STATUS);
    return reply->status;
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

static const Pb__Event *event_of(const Pb__Reply *reply) {
    if (reply->body_case == PB__REPLY__BODY_REFUSAL)
        die("%s", reply->refusal->cause);
    session_expect(reply, PB__REPLY__BODY_EVENT);
    return reply->event;
}

static const Pb__Event *answer_of(const Pb__Event *event) {
    if (event->error)
        die("%s", event->error->message);
    return event;
}

const Pb__Event *session_event(Connection *connection) {
    return event_of(session_receive(connection));
}

const Pb__Event *session_answer(Connection *connection) {
    return answer_of(session_event(connection));
}

void session_ride_through(uint64_t deadline) {
    riding.on = true;
    riding.deadline = deadline;
}

void session_reconnect(Connection *connection) {
    uint64_t give_up = connection->manager ? UINT64_MAX : clock_now() + LIMIT_ABSENCE;
    int seconds = LIMIT_ABSENCE / NS_PER_S, r;

    must_flush();
    if (!riding.told && isatty(STDERR_FILENO)) {
        if (connection->manager)
            complain("the daemon has stopped; waiting for it to come back");
        else
            complain("the daemon has stopped; waiting %d s for it to come back", seconds);
    }
    riding.told = true;

    connection_lose(connection);
    while ((r = connection_reconnect(connection, true)) == 0) {
        if (riding.deadline && clock_now() >= riding.deadline) {
            complain("timed out");
            exit(EXIT_TIMEOUT);
        }
        if (clock_now() >= give_up)
            die("lost the daemon: none came back in %d s. 'phased --background' starts one",
                seconds);
    }
    session_check(connection, r);
}

const Pb__Event *session_try_answer(Connection *connection) {
    Pb__Reply *reply;

    if (!frame_ready(&connection->in))
        must_flush();
    int r = connection_receive(connection, true, &reply);
    if (r == -ECONNRESET && riding.on) {
        session_reconnect(connection);
        return NULL;
    }
    session_check(connection, r);
    return answer_of(event_of(reply));
}

const Pb__Event *session_ask(Connection *connection, Pb__Job *job) {
    const Pb__Event *event;
    do
        session_submit(connection, job);
    while (!(event = session_try_answer(connection)));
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
