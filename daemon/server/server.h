/* Listening sockets, and the clients that they have let in. */
#pragma once

#include "job/runtime.h"
#include "loop/acceptor.h"
#include "proto/base/fault.h"
#include "proto/places.h"

typedef struct Server Server;

typedef struct Listener {
    Server *server;
    Acceptor acceptor;
    const char *path;
} Listener;

struct Server {
    Runtime *runtime;
    const Places *places;
    Listener listeners[2]; /* the state folder's socket, and the public one if there is one */
    int spare_fd;
    List clients;
    unsigned client_count;
    uint64_t started;
};

/* Call server_close() whether or not it succeeds. */
int server_open(Server *server, Runtime *runtime, const Places *places, Fault *fault);

/* Removes the sockets, and ends all clients with their jobs. */
void server_close(Server *server);
