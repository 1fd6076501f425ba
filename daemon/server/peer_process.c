/* A child that holds a copy of a client's socket must not keep that client's jobs and leases. */
#include <sys/socket.h>

#include "common/pidfd.h"
#include "common/socket.h"
#include "server/client.h"

/* What it has sent is still read, as after any other end of the stream. */
static void on_process_end(Watcher *watcher, uint32_t events) {
    Client *client = CONTAINER_OF(watcher, Client, process);

    loop_close(client->channel.loop, watcher);
    shutdown(client->channel.watcher.fd, SHUT_RDWR);
}

/* Without a pidfd, as for a process in another pid namespace, its leases still run out. */
void client_watch_process(Client *client) {
    Runtime *runtime = client->server->runtime;

    int fd = pidfd_open(socket_peer(client->channel.watcher.fd).pid, 0);
    if (fd < 0 || runtime_grant(runtime, fd) < 0)
        return;
    client->process = (Watcher){.fd = fd, .ready = on_process_end};
    if (loop_watch(&runtime->loop, &client->process, EPOLLIN) < 0)
        loop_close(&runtime->loop, &client->process);
}
