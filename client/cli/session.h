/* The conversation with the daemon, for commands that cannot go on without it. */
#pragma once

#include "lib/connection.h"

/* Dies with the connection's fault if `result`, that of a connection_*() call, is an error. */
void session_check(const Connection *connection, int result);

/* Queues the directory and the umask that the jobs which follow inherit. */
void session_introduce(Connection *connection);

/* The next reply. Whatever has been printed is flushed before waiting for one. */
Pb__Reply *session_receive(Connection *connection);

/* Dies unless the reply is of that type. */
void session_expect(const Pb__Reply *reply, Pb__Reply__BodyCase type);

/* Connects, starting the daemon if need be, and submits one job. */
void session_start_job(Connection *connection, Pb__Job *job);

/* That job's next event. It dies with the cause if the job was refused. */
const Pb__Event *session_event(Connection *connection);

/* The exit status for a job's last event. Unless that is 0, the cause goes to standard error. */
int session_outcome(const Pb__Event *event);
