/* Requests to the daemon and its replies. */
#pragma once

#include <limits.h>

#include "common/clock.h"
#include "common/fault.h"
#include "common/fd_list.h"
#include "proto/frame.h"

typedef enum ConnectionFlags {
    CONNECTION_START = 1,    /* start the daemon if none answers; else that is -ECONNREFUSED */
    CONNECTION_ANSWERS = 2,  /* Hello.answers and Hello.ends_with_process */
    CONNECTION_ACTIVATE = 4, /* without START: a socket that systemd holds may still start one */
    CONNECTION_CONTROL = 8,  /* Hello.control */
} ConnectionFlags;

/* The first error sticks: it stays in `fault`, and each later call returns it. */
typedef struct Connection {
    int fd;
    Buffer in, out;
    FdLists to_send;
    Arena arena;        /* holds the last reply, */
    Buffer large_reply; /* and this its data, if that is large */
    Pb__Manager manager;
    char state_folder[PATH_MAX];
    bool lenient;                           /* the daemon drops fields that it does not know */
    const Pb__ProcessSettings *replaceable; /* of the Welcome, while that is the last reply */
    uint64_t clock_offset;                  /* not 0 if the daemon is in another time namespace */
    Fault fault;
    ConnectionFlags flags;
    uint64_t pause; /* before the next try to reconnect */
    bool away;      /* between connection_lose() and a reconnection */
} Connection;

/* Connects and shakes hands. Call connection_close() whether or not it succeeds. */
int connection_open(Connection *connection, ConnectionFlags flags);
void connection_close(Connection *connection);

/*
 * To carry on after -ECONNRESET. connection_lose() drops the socket, what was on its way and the
 * fault. `fd` is then a timer, which is readable whenever connection_reconnect() has a try to make.
 * That gives 1 once `fd` is a new socket, and 0 if no daemon has answered yet. It never starts a
 * daemon. Queue nothing in between.
 */
int connection_lose(Connection *connection);
int connection_reconnect(Connection *connection);

/* A reading of CLOCK_BOOTTIME on the daemon's clock, and never behind it. 0 stands for none. */
static inline uint64_t connection_time(const Connection *connection, uint64_t reading) {
    return connection->lenient || !reading ? 0 : reading + connection->clock_offset;
}

/* Adds a request to the output. REQUEST() makes one in place. */
int connection_queue(Connection *connection, const Pb__Request *request);

#define REQUEST(CASE, member, value)                                   \
    (&(Pb__Request){PROTOBUF_C_MESSAGE_INIT(&pb__request__descriptor), \
                    .body_case = PB__REQUEST__BODY_##CASE, .member = (value)})

/* Takes over the descriptor list, which goes with the request that is queued next. */
static inline void connection_attach(Connection *connection, FdList *fd_list) {
    fd_lists_attach(&connection->to_send, &connection->out, fd_list);
}

/* Sends the output: all of it if `wait`, else as much as the socket takes. */
int connection_flush(Connection *connection, bool wait);

/*
 * 1 with the next reply, which lasts until the next call, or 0 if there is none yet and not `wait`.
 * A fatal reply is returned as its error, and the end of the stream as -ECONNRESET.
 */
int connection_receive(Connection *connection, bool wait, Pb__Reply **ret);

/* Reads once, without blocking. 1 if something came. */
int connection_read(Connection *connection);

/* Reads without blocking. True once all replies up to a Turn, or a fatal one, have come. */
bool connection_gather_turn(Connection *connection);

/* Queues the request, flushes, and waits for one reply. */
int connection_ask(Connection *connection, const Pb__Request *request, Pb__Reply **ret);
