/*
 * Usage: kernel_messages BATCH CLIENTS. A batch goes to the server twice, as a put and a completion
 * do. The server overwrites a file with all that has come, syncs it, and sends the bytes back.
 */
#include <fcntl.h>

#include "tests/bench/programs/clients.h"
#include "tests/bench/programs/with_kernel.h"

static size_t batch, client_count;
static int (*sockets)[2];

static void serve(int poll, int parent) {
    size_t size = batch * PAYLOAD_SIZE;
    struct epoll_event *ready = allocate(client_count, sizeof(*ready));
    char *requests = allocate(client_count, size);
    int log = open(".", O_TMPFILE | O_WRONLY, S_IRUSR);

    for (size_t i = 0; i < client_count; i++)
        poll_add(poll, sockets[i][1]);
    for (;;) {
        size_t count = (size_t)epoll_wait(poll, ready, (int)client_count, -1);
        for (size_t i = 0; i < count; i++)
            if (recv(ready[i].data.fd, requests + i * size, size, MSG_WAITALL) == 0)
                _exit(0);
        REQUIRE(pwrite(log, requests, count * size, 0) > 0 && fdatasync(log) == 0);
        for (size_t i = 0; i < count; i++)
            REQUIRE(write(ready[i].data.fd, requests + i * size, size) == (ssize_t)size);
    }
}

/* Blocked in recv(2), it would also be woken, in vain, when the server reads its request. */
static void do_batch(int server, const char *request, char *reply) {
    size_t size = batch * PAYLOAD_SIZE;

    for (int trip = 0; trip < 2; trip++) {
        REQUIRE(write(server, request, size) == (ssize_t)size);
        REQUIRE(poll(&(struct pollfd){.fd = server, .events = POLLIN}, 1, -1) == 1);
        REQUIRE(recv(server, reply, size, MSG_WAITALL) == (ssize_t)size);
    }
}

static Rate client(const char *queue) {
    int server = sockets[parse_count(queue + strlen("queue"))][0];
    char *request = allocate(batch, PAYLOAD_SIZE), *reply = allocate(batch, PAYLOAD_SIZE);

    for (Rate warming = rate_begin(); rate_add(&warming, batch);)
        do_batch(server, request, reply);
    Rate rate = clients_begin();
    do
        do_batch(server, request, reply);
    while (rate_add(&rate, batch));
    free(request);
    free(reply);
    return rate;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    batch = parse_count(argv[1]);
    client_count = parse_count(argv[2]);
    sockets = allocate(client_count, sizeof(*sockets));
    for (size_t i = 0; i < client_count; i++)
        REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets[i]) == 0);
    server_fork(serve);
    clients_measure(client_count, client);
    return 0;
}
