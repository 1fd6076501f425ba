/*
 * Keeps all connections together within LIMIT_CLIENTS_MEMORY, by ending those that hold most.
 *
 * Only growth is noted as it happens, in runtime_note_growth(). Now and then all is added up.
 */
#include "proto/limits.h"
#include "server/client.h"

static size_t memory_of(const Client *client) {
    return client->scope->memory + client->channel.in.capacity + client->channel.out.capacity;
}

/* NULL if all fit. */
static Client *find_excess(Server *server) {
    Client *largest = NULL;
    uint64_t total = 0;

    LIST_EACH(Client, client, &server->clients, link) {
        total += memory_of(client);
        if (!largest || memory_of(client) > memory_of(largest))
            largest = client;
    }
    return total > LIMIT_CLIENTS_MEMORY ? largest : NULL;
}

void server_check_memory(Task *task) {
    Server *server = CONTAINER_OF(task, Server, memory_check);

    server->runtime->growth = 0;
    for (Client *client; (client = find_excess(server));) {
        fault_set(&client->fault, EDQUOT,
                  "the clients together are beyond their limit of %u GiB, and this one held most",
                  (unsigned)(LIMIT_CLIENTS_MEMORY / GIB));
        client_flush(client);
    }
}
