#include "server/server.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "proto/limits.h"
#include "server/client.h"

enum {
    ACCEPTS_AT_ONCE = 32
};

#define ACCEPT_PAUSE (100 * NS_PER_MS)

static void turn_away(int fd, int number, const char *why) {
    Pb__Error error = error_message(number, why);
    Buffer out = {0};

    if (frame_put(&out, &REPLY(FATAL, fatal, &error)->base) == 0)
        send(fd, buffer_data(&out), buffer_size(&out), MSG_DONTWAIT | MSG_NOSIGNAL);
    buffer_free(&out);
    close(fd);
}

static void admit(Server *server, int fd) {
    if (!socket_peer_is_us(fd))
        turn_away(fd, EACCES, "this daemon belongs to another user");
    else if (server->client_count >= LIMIT_CLIENTS)
        turn_away(fd, EUSERS, "the daemon has reached its limit of 16384 clients");
    else
        client_open(server, fd);
}

static int accept_one(Listener *listener) {
    int fd = accept4(listener->watcher.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    return fd < 0 ? -errno : fd;
}

static void take_spare_fd(Server *server) {
    if (server->spare_fd < 0)
        server->spare_fd = open("/", O_PATH | O_CLOEXEC);
}

/* With no descriptor left, a client would wait in the backlog and keep the loop spinning. */
static int refuse_one(Listener *listener) {
    fd_close(&listener->server->spare_fd);
    int fd = accept_one(listener);
    if (fd >= 0)
        turn_away(fd, EMFILE, "the daemon has no descriptor left for another client");
    take_spare_fd(listener->server);
    return MIN(fd, 0);
}

static void on_connection(Watcher *watcher, uint32_t events) {
    Listener *listener = CONTAINER_OF(watcher, Listener, watcher);
    Server *server = listener->server;
    int r = 0;

    for (int i = 0; i < ACCEPTS_AT_ONCE && r >= 0; i++) {
        r = accept_one(listener);
        if (r >= 0)
            admit(server, r);
        else if (r == -EMFILE || r == -ENFILE)
            r = refuse_one(listener);
    }
    if (r < 0 && r != -EAGAIN && r != -ECONNABORTED && r != -EINTR) {
        loop_watch(&server->runtime->loop, watcher, 0);
        loop_start_timer(&server->runtime->loop, &server->resume_accepting,
                         clock_now() + ACCEPT_PAUSE);
    }
}

static void resume_accepting(Task *task) {
    Server *server = CONTAINER_OF(task, Server, resume_accepting.task);
    Loop *loop = &server->runtime->loop;

    take_spare_fd(server);
    for (size_t i = 0; i < ARRAY_SIZE(server->listeners); i++) {
        Watcher *watcher = &server->listeners[i].watcher;
        if (watcher->fd >= 0 && loop_watch(loop, watcher, EPOLLIN) < 0)
            loop_start_timer(loop, &server->resume_accepting, clock_now() + ACCEPT_PAUSE);
    }
}

static int listen_at(Listener *listener, const char *path) {
    int fd = socket_listen(path, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return fd;
    listener->watcher.fd = fd;
    listener->path = path;
    return loop_watch(&listener->server->runtime->loop, &listener->watcher, EPOLLIN);
}

int server_open(Server *server, Runtime *runtime, const Places *places, Fault *fault) {
    *server = (Server){
        .runtime = runtime,
        .places = places,
        .spare_fd = -1,
        .clients = LIST_INIT(server->clients),
        .started = clock_now(),
    };
    task_init(&server->resume_accepting.task, resume_accepting);
    for (size_t i = 0; i < ARRAY_SIZE(server->listeners); i++)
        server->listeners[i] = (Listener){server, {.fd = -1, .ready = on_connection}, NULL};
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
        if (server->listeners[i].path)
            unlink(server->listeners[i].path);
        loop_close(&server->runtime->loop, &server->listeners[i].watcher);
    }
    timer_stop(&server->resume_accepting);
    fd_close(&server->spare_fd);
    LIST_EACH(Client, client, &server->clients, link)
        client_dismiss(client);
}
