/* Listening sockets, and the clients that they have let in. */
#pragma once

#include "common/fault.h"
#include "job/runtime.h"
#include "loop/acceptor.h"
#include "proto/places.h"
#include "server/spare.h"

typedef struct Listener {
    Server *server;
    Acceptor acceptor;
    const char *path; /* NULL if it does not listen */
    ino_t inode;      /* of the file, if that is ours to remove */
} Listener;

struct Server {
    Runtime *runtime;
    const Places *places;
    Listener listeners[2]; /* the state folder's socket, and the public one if there is one */
    Pb__Manager manager;
    Pb__ProcessSettings *replaceable; /* the daemon's, if a client may start another in its place */
    bool (*may_serve)(void);          /* asked for each new client; set before the loop runs */
    Fault lost;                       /* why it may not */
    Spares spares;
    List clients;
    unsigned client_count;
    Task memory_check;
    uint64_t started;
};

/* `activation` is systemd's socket, or -1. Call server_close() whether or not it succeeds. */
int server_open(Server *server, Runtime *runtime, const Places *places, int activation,
                Fault *fault);

/* Tells those who wait at systemd's socket why no daemon will serve them. */
void server_refuse_waiting(int activation, const Fault *fault);

/* Makes those of its own sockets again that were removed or replaced. */
void server_restore_sockets(Server *server);

void server_check_memory(Task *task);

/* What a shutdown would leave running, and what would stand still. */
Pb__Stopping server_count_stopping(const Runtime *runtime);

/* Removes the sockets, and ends all clients with their jobs. */
void server_close(Server *server);
