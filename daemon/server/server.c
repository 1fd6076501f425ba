#include "server/server.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/trust.h"
#include "proto/limits.h"
#include "server/client.h"
#include "service/journal.h"
#include "service/supervisor.h"

static void turn_away(int fd, int number, const char *why) {
    Pb__Error error = error_message(number, why);
    Buffer out = {0};

    if (frame_put(&out, &REPLY(FATAL, fatal, &error)->base) == 0)
        send(fd, buffer_data(&out), buffer_size(&out), MSG_DONTWAIT | MSG_NOSIGNAL);
    buffer_free(&out);
    close(fd);
}

static ino_t inode_at(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 ? status.st_ino : 0;
}

/* It removes no socket that systemd or another daemon has put there meanwhile. */
static void stop_listening(Server *server) {
    for (size_t i = 0; i < ARRAY_SIZE(server->listeners); i++) {
        Listener *listener = &server->listeners[i];
        if (!listener->path)
            continue;
        if (listener->inode && listener->inode == inode_at(listener->path))
            unlink(listener->path);
        acceptor_close(&listener->acceptor);
        listener->path = NULL;
    }
}

static void admit_client(Server *server, int fd, bool took_spare_fd) {
    if (!server->may_serve()) { /* the client then finds no daemon, and starts the next */
        stop_listening(server);
        close(fd);
        return;
    }
    if (!socket_peer_is_us(fd))
        turn_away(fd, EACCES, "this daemon belongs to another user");
    else if (took_spare_fd)
        spare_admit(server, fd, EMFILE);
    else if (server->client_count - server->spares.client_count >= LIMIT_CLIENTS)
        spare_admit(server, fd, EUSERS);
    else
        client_open(server, fd);
}

static void admit(Acceptor *acceptor, int fd) {
    admit_client(CONTAINER_OF(acceptor, Listener, acceptor)->server, fd, false);
}

/* With no descriptor left, a client would wait in the backlog and never learn why. */
static int admit_without_fd(Acceptor *acceptor) {
    Server *server = CONTAINER_OF(acceptor, Listener, acceptor)->server;

    spares_release_fd(&server->spares);
    int fd = acceptor_take(acceptor);
    if (fd >= 0)
        admit_client(server, fd, true);
    spares_hold_fds(&server->spares);
    return MIN(fd, 0);
}

void server_refuse_waiting(int activation, const Fault *fault) {
    for (int fd; (fd = accept4(activation, NULL, NULL, SOCK_CLOEXEC)) >= 0;)
        turn_away(fd, fault->number, fault->message);
}

static void listen_on(Listener *listener, int fd, const char *path) {
    listener->path = path;
    acceptor_init(&listener->acceptor, &listener->server->runtime->loop, fd, admit);
    listener->acceptor.shed = admit_without_fd;
    acceptor_start(&listener->acceptor);
}

static int listen_at(Listener *listener, const char *path, Fault *fault) {
    if (trust_path(path, fault) == -EPERM)
        return -EPERM;
    int fd = socket_listen(path, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return fault_system(fault, -fd, "cannot listen at %s", path);
    if (listener->path)
        acceptor_close(&listener->acceptor);
    listener->inode = inode_at(path);
    listen_on(listener, fd, path);
    return 0;
}

static void listen_for_systemd(Server *server, int activation) {
    static struct sockaddr_un address;
    socklen_t size = sizeof(address) - 1; /* which leaves a NUL */

    getsockname(activation, (struct sockaddr *)&address, &size);
    listen_on(&server->listeners[1], activation, address.sun_path);
    server->manager = supervisor_manager();
}

int server_open(Server *server, Runtime *runtime, const Places *places, int activation,
                Fault *fault) {
    *server = (Server){
        .runtime = runtime,
        .places = places,
        .clients = LIST_INIT(server->clients),
        .started = clock_now(),
    };
    for (size_t i = 0; i < ARRAY_SIZE(server->listeners); i++)
        server->listeners[i].server = server;
    spares_open(&server->spares);
    task_init(&server->memory_check, server_check_memory);
    runtime->memory_check = &server->memory_check;

    int r = listen_at(&server->listeners[0], places->state_socket, fault);
    if (r < 0)
        return r;

    if (activation >= 0) {
        listen_for_systemd(server, activation);
        return 0;
    }

    /* A daemon of another state folder may have the runtime directory's. We can do without. */
    if (*places->public_socket)
        r = listen_at(&server->listeners[1], places->public_socket, fault);
    return places->socket_was_named ? r : 0;
}

void server_restore_sockets(Server *server) {
    Fault fault;

    for (size_t i = 0; i < ARRAY_SIZE(server->listeners); i++) {
        Listener *listener = &server->listeners[i];
        if (!listener->path || !listener->inode || listener->inode == inode_at(listener->path))
            continue;
        if (listen_at(listener, listener->path, &fault) < 0)
            journal_say(LOG_WARNING, "%s", fault.message);
    }
}

void server_close(Server *server) {
    stop_listening(server);
    server->runtime->memory_check = NULL;
    task_stop(&server->memory_check);
    LIST_EACH(Client, client, &server->clients, link)
        client_dismiss(client);
    spares_close(&server->spares);
}
