#include "server/server.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "proto/limits.h"
#include "server/client.h"

static void turn_away(int fd, int number, const char *why) {
    Pb__Error error = error_message(number, why);
    Buffer out = {0};

    if (frame_put(&out, &REPLY(FATAL, fatal, &error)->base) == 0)
        send(fd, buffer_data(&out), buffer_size(&out), MSG_DONTWAIT | MSG_NOSIGNAL);
    buffer_free(&out);
    close(fd);
}

static void admit(Acceptor *acceptor, int fd) {
    Server *server = CONTAINER_OF(acceptor, Listener, acceptor)->server;

    if (!socket_peer_is_us(fd))
        turn_away(fd, EACCES, "this daemon belongs to another user");
    else if (server->client_count >= LIMIT_CLIENTS)
        turn_away(fd, EUSERS, "the daemon has reached its limit of 16384 clients");
    else
        client_open(server, fd);
}

static void take_spare_fd(Server *server) {
    if (server->spare_fd < 0)
        server->spare_fd = open("/", O_PATH | O_CLOEXEC);
}

/* With no descriptor left, a client would wait in the backlog and never learn why. */
static int refuse_one(Acceptor *acceptor) {
    Server *server = CONTAINER_OF(acceptor, Listener, acceptor)->server;

    fd_close(&server->spare_fd);
    int fd = acceptor_take(acceptor);
    if (fd >= 0)
        turn_away(fd, EMFILE, "the daemon has no descriptor left for another client");
    take_spare_fd(server);
    return MIN(fd, 0);
}

static int listen_at(Listener *listener, const char *path) {
    int fd = socket_listen(path, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return fd;
    listener->path = path;
    acceptor_init(&listener->acceptor, &listener->server->runtime->loop, fd, admit);
    listener->acceptor.shed = refuse_one;
    acceptor_start(&listener->acceptor);
    return 0;
}

int server_open(Server *server, Runtime *runtime, const Places *places, Fault *fault) {
    *server = (Server){
        .runtime = runtime,
        .places = places,
        .spare_fd = -1,
        .clients = LIST_INIT(server->clients),
        .started = clock_now(),
    };
    for (size_t i = 0; i < ARRAY_SIZE(server->listeners); i++)
        server->listeners[i].server = server;
    take_spare_fd(server);

    int r = listen_at(&server->listeners[0], places->state_socket);
    if (r < 0)
        return fault_system(fault, -r, "cannot listen at %s", places->state_socket);

    /* Our own clients need the runtime directory's socket only to have systemd start a daemon. */
    r = *places->public_socket ? listen_at(&server->listeners[1], places->public_socket) : 0;
    if (r < 0 && places->socket_was_named)
        return fault_system(fault, -r, "cannot listen at %s", places->public_socket);
    return 0;
}

void server_close(Server *server) {
    for (size_t i = 0; i < ARRAY_SIZE(server->listeners); i++) {
        if (!server->listeners[i].path)
            continue;
        unlink(server->listeners[i].path);
        acceptor_close(&server->listeners[i].acceptor);
    }
    fd_close(&server->spare_fd);
    LIST_EACH(Client, client, &server->clients, link)
        client_dismiss(client);
}
