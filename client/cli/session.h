/* The conversation with the daemon, for commands that cannot go on without it. */
#pragma once

#include "lib/connection.h"

/* Dies with the connection's fault if `result`, that of a connection_*() call, is an error. */
void session_check(const Connection *connection, int result);

/* A job of one kind, made in place. */
#define JOB(KIND, member, value)                                                                  \
    (&(Pb__Job){PROTOBUF_C_MESSAGE_INIT(&pb__job__descriptor), .kind_case = PB__JOB__KIND_##KIND, \
                .member = (value)})

/* Connects, starting the daemon if need be. */
void session_open(Connection *connection);

/* Queues what the jobs which follow inherit. Only commands need the environment. */
void session_introduce(Connection *connection, bool with_environment);

/* Adds a job to the open submission; sends that, with one more job unless `last` is NULL. */
void session_queue_job(Connection *connection, Pb__Job *job);
void session_submit(Connection *connection, Pb__Job *last);

/* Whether a reply has come, before `other_fd` is readable or the time is up. Each may be -1. */
bool session_poll(Connection *connection, int other_fd, int timeout_ms);

/* The next reply. Whatever has been printed is flushed before waiting for one. */
Pb__Reply *session_receive(Connection *connection);

/* Dies unless the reply is of that type. */
void session_expect(const Pb__Reply *reply, Pb__Reply__BodyCase type);

/* Asks for it. It lasts until the next reply. */
const Pb__DaemonStatus *session_status(Connection *connection);

/* Connects, starting the daemon if need be, and submits one job. */
void session_start_job(Connection *connection, Pb__Job *job);

/* That job's next event. It dies with the cause if the job was refused. */
const Pb__Event *session_event(Connection *connection);

/* The same for a job that asks about stored jobs or changes them, where an error is fatal too. */
const Pb__Event *session_answer(Connection *connection);

/*
 * From now on the daemon's stop is not fatal to the calls below. They wait for the next daemon and
 * start none. At the deadline, unless that is 0, they exit as a timeout does.
 */
void session_ride_through(uint64_t deadline);

/* Waits for the next daemon, and connects to it. */
void session_reconnect(Connection *connection);

/* Like session_answer(), or NULL on a new connection: then ask again. */
const Pb__Event *session_try_answer(Connection *connection);

/* Submits a job that is safe to repeat, until it has an answer. */
const Pb__Event *session_ask(Connection *connection, Pb__Job *job);

/* The exit status for a job's last event. Unless that is 0, the cause goes to standard error. */
int session_outcome(const Pb__Event *event);
