#include "lib/connection/replace_daemon.h"

#include <poll.h>
#include <pwd.h>

#include "proto/process_settings.h"

static bool is_login_group(gid_t group) {
    struct passwd account, *found = NULL;
    char storage[4096];

    getpwuid_r(geteuid(), &account, storage, sizeof(storage), &found);
    return found && found->pw_gid == group;
}

/* A new daemon must lose nothing, or jobs that others have stored would. */
static bool would_improve(const Pb__ProcessSettings *daemon, const Pb__ProcessSettings *own) {
    ProcessSettings successor;

    if (!process_settings_shortfall(daemon, own))
        return false;
    process_settings_read_with_privileges(&successor);
    Shortfall loss = process_settings_shortfall(&successor.message, daemon);
    return loss == 0 || (loss == SHORTFALL_GROUP && is_login_group(own->group));
}

int replace_daemon_if_restricted(Connection *connection, const Pb__ProcessSettings *own) {
    ConnectionFlags flags = connection->flags;
    Pb__Empty empty = PB__EMPTY__INIT;
    Pb__Reply *reply = NULL;

    if (!connection->replaceable || !would_improve(connection->replaceable, own))
        return 0;
    int r = connection_ask(connection, REQUEST(SHUTDOWN_IF_IDLE, shutdown_if_idle, &empty), &reply);
    if (r < 0 && r != -ECONNRESET)
        return r;
    if (reply && reply->body_case == PB__REPLY__BODY_REFUSAL)
        return 0;

    /* The connection ends when the daemon has stopped. */
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = connection->fd, .events = POLLRDHUP}, 1, -1));
    connection_close(connection);
    return connection_open(connection, flags);
}
