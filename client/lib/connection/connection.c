#include "lib/connection/connection.h"

#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

#include "common/trust.h"
#include "lib/connection/launch.h"
#include "lib/connection/lenient_daemon.h"
#include "proto/limits.h"
#include "proto/places.h"
#include "proto/reply.h"

#define FIRST_PAUSE (5 * NS_PER_MS)
#define LONGEST_PAUSE (250 * NS_PER_MS) /* well within the time that a lease waits */

enum {
    READ_SIZE = 64 << 10,
    SMALLEST_READ = 4 << 10,
    CONNECT_ATTEMPTS = 4, /* a daemon that is found or started may be stopping at that moment */
};

int connection_queue(Connection *connection, const Pb__Request *request) {
    if (connection->fault.number)
        return -connection->fault.number;
    if (connection->lenient && lenient_daemon_check(request, &connection->fault) < 0)
        return -connection->fault.number;
    int r = frame_put(&connection->out, &request->base);
    if (r == -EMSGSIZE)
        return fault_set(&connection->fault, -r, "a request is beyond the limit of %zu MiB",
                         LIMIT_FRAME / MIB);
    return r < 0 ? fault_system(&connection->fault, -r, "cannot make a request") : 0;
}

/* The daemon never stops reading, so a blocking write cannot deadlock. */
int connection_flush(Connection *connection, bool wait) {
    Buffer *out = &connection->out;

    while (buffer_size(out) > 0 && !connection->fault.number) {
        int r = fd_lists_send(&connection->to_send, out, connection->fd, wait ? 0 : MSG_DONTWAIT);
        if (r == -EAGAIN)
            break;
        if (r == -EPIPE || r == -ECONNRESET) {
            buffer_clear(out); /* the daemon's last words, still to be read, say why */
            fd_lists_clear(&connection->to_send);
        } else if (r < 0 && r != -EINTR) {
            fault_system(&connection->fault, -r, "cannot write to the daemon");
        }
    }
    return -connection->fault.number;
}

/* 1 if something was read. */
static int read_some(Connection *connection, bool wait) {
    Buffer *in = &connection->in;

    /* Once for a large frame and the Turn behind it: to grow again would be to copy it. */
    size_t missing = frame_missing(in);
    if (buffer_room(in) < missing + SMALLEST_READ && buffer_grow(in, missing + READ_SIZE) < 0)
        return fault_system(&connection->fault, ENOMEM, "cannot read from the daemon");

    /* Blocked in recv(2), it would also be woken, in vain, when the daemon reads its request. */
    if (wait)
        poll(&(struct pollfd){.fd = connection->fd, .events = POLLIN}, 1, -1);
    void *room = in->bytes + in->end;
    ssize_t size =
        TEMP_FAILURE_RETRY(recv(connection->fd, room, buffer_room(in), wait ? 0 : MSG_DONTWAIT));
    if (size < 0 && errno == EAGAIN)
        return 0;
    if (size <= 0)
        return fault_set(&connection->fault, ECONNRESET, "lost the daemon: the connection ended");
    in->end += (size_t)size;
    return 1;
}

int connection_read(Connection *connection) {
    return read_some(connection, false);
}

bool connection_gather_turn(Connection *connection) {
    while (!frame_any_begins_with(&connection->in, PB__REPLY__BODY_TURN) &&
           !frame_any_begins_with(&connection->in, PB__REPLY__BODY_FATAL))
        if (connection->fault.number || read_some(connection, false) <= 0)
            return false;
    return true;
}

int connection_receive(Connection *connection, bool wait, Pb__Reply **ret) {
    Pb__Reply *reply;

    if (connection->fault.number)
        return -connection->fault.number;
    while (!frame_ready(&connection->in)) {
        int r = read_some(connection, wait);
        if (r <= 0)
            return r;
    }

    connection->replaceable = NULL;
    arena_reset(&connection->arena);
    buffer_free(&connection->large_reply);
    int r = reply_take(&connection->in, &connection->arena, &connection->large_reply, &reply);
    if (r < 0)
        return fault_system(&connection->fault, -r, "cannot unpack the daemon's reply");
    if (reply->body_case == PB__REPLY__BODY_FATAL)
        return fault_set(&connection->fault, MAX(reply->fatal->number, 1), "%s",
                         reply->fatal->message);
    *ret = reply;
    return 1;
}

int connection_ask(Connection *connection, const Pb__Request *request, Pb__Reply **ret) {
    connection_queue(connection, request);
    connection_flush(connection, true);
    return connection_receive(connection, true, ret);
}

static int hang_up(Connection *connection) {
    connection_close(connection);
    *connection = (Connection){.fd = -1, .flags = connection->flags};
    return -ECONNREFUSED;
}

/*
 * -ECONNREFUSED if no daemon is there or, if `state` is set, none that has that state folder. The
 * system's manager listens as root.
 */
static int greet(Connection *connection, const char *path, const char *state,
                 ConnectionFlags flags) {
    Pb__Hello hello = PB__HELLO__INIT;
    Pb__Reply *reply = NULL;
    Fault distrust;

    /* The peer's uid is not enough: a stranger's link could lead to another socket of ours. */
    int r = trust_path(path, &distrust);
    if (r == -EPERM && !state)
        return fault_set(&connection->fault, EACCES, "%s", distrust.message);
    if (r == 0)
        r = connection->fd = socket_connect(path, 0);
    if (r == -ENOENT || r == -ECONNREFUSED || (r < 0 && state))
        return hang_up(connection);
    if (r < 0)
        return fault_system(&connection->fault, -r, "cannot connect to %s", path);
    if (!trust_user(socket_peer(connection->fd).uid))
        return fault_set(&connection->fault, EACCES, "%s belongs to another user", path);

    hello.version = PB__VERSION__VERSION_1;
    hello.answers = (flags & CONNECTION_ANSWERS) != 0;
    hello.ends_with_process = hello.answers;
    uint64_t asked = clock_read(CLOCK_BOOTTIME);
    hello.control = (flags & CONNECTION_CONTROL) != 0;
    r = connection_ask(connection, REQUEST(HELLO, hello, &hello), &reply);
    if (!reply)
        return r == -ECONNRESET || r == -EALREADY ? hang_up(connection) : r;
    if (reply->body_case != PB__REPLY__BODY_WELCOME)
        return fault_set(&connection->fault, EPROTO, "%s is not the socket of phased", path);
    if (state && !bytes_equal(reply->welcome->state_directory, bytes_of_string(state)))
        return hang_up(connection);
    connection->manager = reply->welcome->manager;
    snprintf(connection->state_folder, PATH_MAX, "%.*s",
             BYTES_ARGS(reply->welcome->state_directory));
    if (reply->welcome->clock < asked || reply->welcome->clock > clock_read(CLOCK_BOOTTIME))
        connection->clock_offset = reply->welcome->clock - asked;
    connection->lenient = !reply->welcome->strict;
    connection->replaceable = reply->welcome->replaceable;
    return 0;
}

/* The user's unit comes first, so that it takes over from a daemon that was started on demand. */
static int find_daemon(Connection *connection, const Places *places, ConnectionFlags flags) {
    bool activate = flags & (CONNECTION_START | CONNECTION_ACTIVATE);
    char unit[PATH_MAX];
    int r = -ECONNREFUSED;

    if (activate && places_user_unit(places, unit))
        r = greet(connection, unit, places->state, flags);
    if (r == -ECONNREFUSED)
        r = greet(connection, places_socket(places), NULL, flags);
    if (r == -ECONNREFUSED && activate && places_system_unit(places, unit))
        r = greet(connection, unit, places->state, flags);
    return r;
}

int connection_open(Connection *connection, ConnectionFlags flags) {
    Places places;

    *connection = (Connection){.fd = -1, .flags = flags};
    int r = places_find(&places, &connection->fault);
    for (int attempt = 1; r == 0; attempt++) {
        r = find_daemon(connection, &places, flags);
        if (r != -ECONNREFUSED)
            break;
        if (!(flags & CONNECTION_START) || attempt == CONNECT_ATTEMPTS)
            return fault_set(&connection->fault, ECONNREFUSED, "no daemon answers at %s",
                             places_socket(&places));
        r = launch_daemon(&connection->fault);
    }
    return r;
}

void connection_close(Connection *connection) {
    fd_close(&connection->fd);
    buffer_free(&connection->in);
    buffer_free(&connection->out);
    fd_lists_clear(&connection->to_send);
    arena_free(&connection->arena);
    buffer_free(&connection->large_reply);
}

/* ---- Reconnecting ---- */

static int plan_next_try(Connection *connection) {
    struct itimerspec when = {.it_value = clock_timespec(connection->pause)};

    connection->pause = MIN(2 * connection->pause, LONGEST_PAUSE);
    if (connection->fd < 0 || timerfd_settime(connection->fd, 0, &when, NULL) < 0)
        return fault_system(&connection->fault, errno, "cannot wait for the daemon");
    return 0;
}

int connection_lose(Connection *connection) {
    connection_close(connection);
    connection->fault.number = 0;
    connection->away = true;
    connection->pause = FIRST_PAUSE;
    connection->fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    return plan_next_try(connection);
}

int connection_reconnect(Connection *connection) {
    uint64_t expirations;
    Connection next;

    if (connection->fault.number)
        return -connection->fault.number;
    if (read(connection->fd, &expirations, sizeof(expirations)) < 0)
        return 0;

    int r = connection_open(&next, connection->flags & CONNECTION_ANSWERS);
    if (r == -ECONNREFUSED) {
        connection_close(&next);
        return plan_next_try(connection);
    }
    connection_close(connection);
    *connection = next;
    return r < 0 ? r : 1;
}
