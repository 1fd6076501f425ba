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
    Parcel *parcel = client->channel.received.last;

    for (unsigned i = 0; i < parcel->count; i++)
        if (is_connection(client->server, parcel->fds[i]))
            parcel_spoil(parcel, ELOOP);
        else if (runtime_reserves(client->server->runtime, parcel->fds[i]))
            parcel_spoil(parcel, EMFILE);
}

int client_claim_descriptors(Client *client, const Pb__Job *spec, Parcel **ret) {
    Parcel *parcel = parcels_pop(&client->channel.received);
    unsigned count = parcel ? parcel->count : 0;

    if (count == spec->descriptors || (parcel && parcel->error)) {
        *ret = parcel;
        return 0;
    }
    parcel_free(parcel);
    return fault_set(&client->fault, EPROTO, "a job has `descriptors` %u, but %u came with it",
                     spec->descriptors, count);
}
