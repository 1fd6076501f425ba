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
