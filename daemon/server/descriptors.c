/* The descriptors that a client passes with its jobs. */
#include <sys/socket.h>
#include <sys/un.h>

#include "server/client.h"

static bool leads_to(int fd, int listener) {
    struct sockaddr_un peer, own;
    socklen_t peer_size = sizeof(peer), own_size = sizeof(own);

    return getpeername(fd, (struct sockaddr *)&peer, &peer_size) == 0 &&
           getsockname(listener, (struct sockaddr *)&own, &own_size) == 0 &&
           peer_size == own_size && memcmp(&peer, &own, MIN(own_size, sizeof(own))) == 0;
}

static bool is_connection(const Server *server, int fd) {
    for (size_t i = 0; i < ARRAY_SIZE(server->listeners); i++)
        if (server->listeners[i].path && leads_to(fd, server->listeners[i].acceptor.watcher.fd))
            return true;
    return false;
}

/* If the daemon held the far end of a connection, it would never see that connection end. */
void client_screen_descriptors(Client *client) {
    FdList *fd_list = client->channel.received.last;

    for (unsigned i = 0; i < fd_list->count; i++)
        if (is_connection(client->server, fd_list->fds[i]))
            fd_list_spoil(fd_list, ELOOP);
        else if (runtime_reserves(client->server->runtime, fd_list->fds[i]))
            fd_list_spoil(fd_list, EMFILE);
}

int client_claim_descriptors(Client *client, const Pb__Job *spec, FdList **ret) {
    FdList *fd_list = fd_lists_pop(&client->channel.received);
    unsigned count = fd_list ? fd_list->count : 0;

    if (count == spec->descriptors || (fd_list && fd_list->error)) {
        *ret = fd_list;
        return 0;
    }
    fd_list_free(fd_list);
    return fault_set(&client->fault, EPROTO, "a job has `descriptors` %u, but %u came with it",
                     spec->descriptors, count);
}
