#include "server/spare.h"

#include <fcntl.h>

#include "server/client.h"

void spares_hold_fds(Spares *spares) {
    while (spares->fd_count + spares->client_count < ARRAY_SIZE(spares->fds)) {
        int fd = open("/", O_PATH | O_CLOEXEC);
        if (fd < 0)
            return;
        spares->fds[spares->fd_count++] = fd;
    }
}

void spares_release_fd(Spares *spares) {
    if (spares->fd_count > 0)
        close(spares->fds[--spares->fd_count]);
}

void spares_open(Spares *spares) {
    *spares = (Spares){.clients = LIST_INIT(spares->clients)};
    spares_hold_fds(spares);
}

void spares_close(Spares *spares) {
    while (spares->fd_count > 0)
        spares_release_fd(spares);
}

static void disconnect(Client *client) {
    if (client->awaits_shutdown)
        return;
    client_refuse(client);
    client_flush(client);
}

static void on_time_up(Task *task) {
    disconnect(CONTAINER_OF(task, Client, spare_time.task));
}

/* Silent connections must not crowd out one that has said what it wants. */
static void make_room(Spares *spares) {
    LIST_EACH(Client, client, &spares->clients, in_spares)
        if (!client->greeted) {
            disconnect(client);
            return;
        }
    disconnect(CONTAINER_OF(spares->clients.next, Client, in_spares));
}

static void forget(Client *client) {
    Spares *spares = &client->server->spares;

    timer_stop(&client->spare_time);
    list_remove(&client->in_spares);
    spares->client_count--;
    spares_hold_fds(spares);
}

void spare_admit(Server *server, int fd, int limit) {
    Spares *spares = &server->spares;

    if (spares->client_count >= LIMIT_SPARE_CLIENTS)
        make_room(spares);
    Client *client = client_open(server, fd);
    if (!client)
        return;
    client->beyond_limit = limit;
    client->on_closed = forget;
    list_append(&spares->clients, &client->in_spares);
    spares->client_count++;
    task_init(&client->spare_time.task, on_time_up);
    loop_start_timer(client->channel.loop, &client->spare_time, clock_now() + LIMIT_SPARE_TIME);
    /* Read its Hello now, before the next one comes and takes it for silent. */
    client->channel.watcher.ready(&client->channel.watcher, EPOLLIN);
}
