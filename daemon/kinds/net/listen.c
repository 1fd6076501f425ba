/*
 * Listens at each endpoint of an address. It offers its connections to the client (accept.c), or,
 * in a plan, reads them itself.
 *
 * A connection has at most one queued event on its way, and those keep their order. So the first of
 * `announced` is always the one that the next event is about.
 */
#include "kinds/kinds.h"
#include "kinds/net/accept.h"
#include "kinds/net/lookup.h"
#include "kinds/net/socket_file.h"
#include "kinds/net/stream.h"
#include "loop/acceptor.h"

enum {
    PORT_TRIES = 8 /* for port 0, until one is free at every endpoint */
};

typedef struct Listen Listen;

typedef struct ListenSocket {
    Acceptor acceptor;
    Listen *listener;
} ListenSocket;

typedef struct Peer {
    List link;
    Watcher watcher;
    Listen *listener;
    uint64_t number;
} Peer;

struct Listen {
    Job job;
    Lookup *lookup;
    ListenSocket sockets[LIMIT_ENDPOINTS];
    size_t socket_count;
    List announced, reading;
    uint64_t accepted, reported; /* connections */
    SocketFile file;
};

static const char *validate(const Step *step) {
    Address address;
    return address_parse(step->caller, step->spec->listen->address, &address);
}

/* ---- Connections ---- */

static void peer_free(Peer *peer) {
    Job *job = &peer->listener->job;

    list_remove(&peer->link);
    loop_close(&job_runtime(job)->loop, &peer->watcher);
    scope_free(job_scope(job), peer, sizeof(*peer));
}

static void announce(Peer *peer, Pb__SocketEvent type, ProtobufCBinaryData bytes) {
    Listen *listener = peer->listener;

    loop_watch(&job_runtime(&listener->job)->loop, &peer->watcher, 0);
    list_remove(&peer->link);
    list_append(&listener->announced, &peer->link);
    if (!socket_notify(&listener->job, type, bytes))
        peer_free(peer);
}

/* One connection's failure is not the listener's, so a reset is its end too. */
static void on_peer_ready(Watcher *watcher, uint32_t events) {
    Peer *peer = CONTAINER_OF(watcher, Peer, watcher);
    ProtobufCBinaryData chunk;

    if (socket_read(&peer->listener->job, watcher->fd, &chunk) != -EAGAIN)
        announce(peer, chunk.len ? SOCKET_EVENT(DATA) : SOCKET_EVENT(END), chunk);
}

static void read_peer(Peer *peer) {
    list_append(&peer->listener->reading, &peer->link);
    if (loop_watch(&job_runtime(&peer->listener->job)->loop, &peer->watcher, EPOLLIN) < 0)
        announce(peer, SOCKET_EVENT(END), bytes_of(NULL, 0));
}

/* While the client is behind, connections wait in the kernel and cost no descriptor. */
static void update_accepting(Listen *listener) {
    for (size_t i = 0; i < listener->socket_count; i++) {
        if (listener->accepted - listener->reported < LIMIT_UNREPORTED)
            acceptor_start(&listener->sockets[i].acceptor);
        else
            acceptor_stop(&listener->sockets[i].acceptor);
    }
}

static void admit(Acceptor *acceptor, int fd) {
    Listen *listener = CONTAINER_OF(acceptor, ListenSocket, acceptor)->listener;
    Endpoint remote = endpoint_remote(fd);
    char text[ENDPOINT_TEXT];

    if (runtime_grant(job_runtime(&listener->job), fd) < 0)
        return;
    Peer *peer = scope_alloc(job_scope(&listener->job), sizeof(*peer));
    if (!peer) {
        close(fd);
        return;
    }
    *peer = (Peer){
        .link = LIST_INIT(peer->link),
        .watcher = {.fd = fd, .ready = on_peer_ready},
        .listener = listener,
        .number = ++listener->accepted,
    };
    announce(peer, SOCKET_EVENT(CONNECTION), bytes_of_string(endpoint_text(&remote, text)));
    update_accepting(listener);
}

static bool describe(const QueuedEvent *queued, Pb__Event *event) {
    Listen *listener = (Listen *)queued->job;
    const Pb__Listen *spec = job_spec(queued->job)->listen;

    socket_describe(queued, event);
    event->last = job_count_reached(queued->job, spec->count);
    if (event->type == SOCKET_EVENT(LISTENING))
        return true;

    Peer *peer = LIST_POP(&listener->announced, Peer, link);
    event->connection = peer->number;
    if (event->type == SOCKET_EVENT(CONNECTION)) {
        listener->reported++;
        update_accepting(listener);
    }
    if (spec->offers)
        accept_offer(queued->job, peer->number, fd_take(&peer->watcher.fd));
    if (spec->offers || event->type == SOCKET_EVENT(END))
        peer_free(peer);
    else
        read_peer(peer);
    return true;
}

/* ---- Opening and closing ---- */

static void add_socket(Listen *listener, int fd) {
    ListenSocket *added = &listener->sockets[listener->socket_count++];
    added->listener = listener;
    acceptor_init(&added->acceptor, &job_runtime(&listener->job)->loop, fd, admit);
}

static void close_sockets(Listen *listener) {
    while (listener->socket_count > 0)
        acceptor_close(&listener->sockets[--listener->socket_count].acceptor);
}

static int listen_at(const Endpoint *endpoint, bool alone) {
    AUTO_CLOSE int fd = endpoint_socket(endpoint);
    if (fd < 0)
        return fd;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (endpoint->any.sa_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){!alone}, sizeof(int));
    if (bind(fd, &endpoint->any, sizeof(*endpoint)) < 0 || listen(fd, SOMAXCONN) < 0)
        return -errno;
    return fd_take(&fd);
}

/* All on one port, leaving out those that this machine does not have. Gives the first. */
static int open_sockets(Listen *listener, const Endpoints *endpoints, Endpoint *ret) {
    int r = 0;

    for (size_t i = 0; i < endpoints->count; i++) {
        Endpoint endpoint = endpoints->each[i];
        if (listener->socket_count > 0)
            endpoint.v4.sin_port = ret->v4.sin_port;
        r = runtime_grant(job_runtime(&listener->job), listen_at(&endpoint, endpoints->count == 1));
        if (r >= 0) {
            if (listener->socket_count == 0)
                *ret = endpoint_local(r);
            add_socket(listener, r);
        } else if (r != -EADDRNOTAVAIL && r != -EAFNOSUPPORT) {
            close_sockets(listener);
            break;
        }
    }
    return listener->socket_count > 0 ? 0 : r;
}

static void report_listening(Job *job, int result, const char *address) {
    Fault fault;

    if (result < 0) {
        fault_system(&fault, -result, "cannot listen at %.*s",
                     BYTES_ARGS(job_spec(job)->listen->address));
        job_fail(job, &fault);
    } else if (socket_notify(job, SOCKET_EVENT(LISTENING), bytes_of_string(address))) {
        update_accepting((Listen *)job);
    }
}

static void on_resolved(Job *job, const Endpoints *endpoints, const Fault *fault) {
    Endpoint first = {.v6 = {0}};
    char text[ENDPOINT_TEXT];
    int r = -EADDRINUSE;

    if (fault) {
        job_fail(job, fault);
        return;
    }
    int tries = endpoints->each->v4.sin_port ? 1 : PORT_TRIES;
    for (int i = 0; i < tries && r == -EADDRINUSE; i++)
        r = open_sockets((Listen *)job, endpoints, &first);
    report_listening(job, r, endpoint_text(&first, text));
}

static void on_path_bound(Job *job, int fd, const char *path) {
    Listen *listener = (Listen *)job;

    if (runtime_reserves(job_runtime(job), fd)) {
        socket_file_remove(&listener->file, fd);
        fd = -EMFILE;
    }
    if (fd >= 0)
        add_socket(listener, fd);
    report_listening(job, fd, path);
}

static void start(Job *job) {
    Listen *listener = (Listen *)job;
    Address address;

    list_init(&listener->announced);
    list_init(&listener->reading);
    address_parse(job_step(job)->caller, job_spec(job)->listen->address, &address);
    if (address.is_path)
        socket_file_listen(&listener->file, job, job_spec(job)->listen->address, on_path_bound);
    else
        lookup_start(&listener->lookup, job, &address, on_resolved);
}

static bool cancel(Job *job) {
    Listen *listener = (Listen *)job;

    lookup_cancel(&listener->lookup);
    socket_file_cancel(&listener->file);
    if (listener->file.job && listener->socket_count > 0) {
        Acceptor *acceptor = &listener->sockets[0].acceptor;
        acceptor_stop(acceptor);
        socket_file_remove(&listener->file, fd_take(&acceptor->watcher.fd));
    }
    close_sockets(listener);
    list_splice(&listener->reading, &listener->announced);
    LIST_EACH(Peer, peer, &listener->reading, link)
        peer_free(peer);
    return true;
}

const Kind listen_kind = {
    .size = sizeof(Listen),
    .validate = validate,
    .start = start,
    .describe = describe,
    .cancel = cancel,
};
