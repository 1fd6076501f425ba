/* Usage: kernel_caller PORT SIZE. Sends one message at a time to an echo server on loopback. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include "tests/bench/programs/bench.h"

/* It reads while it writes, because a large message does not fit in the buffers on its way. */
static void exchange(int fd, const char *message, char *reply, size_t size) {
    for (size_t sent = 0, received = 0; received < size;) {
        if (sent < size) {
            ssize_t part = send(fd, message + sent, size - sent, MSG_DONTWAIT);
            sent += (size_t)MAX(part, 0);
        }
        struct pollfd ready = {.fd = fd, .events = sent < size ? POLLIN | POLLOUT : POLLIN};
        REQUIRE(poll(&ready, 1, -1) == 1);
        if (ready.revents != POLLOUT) {
            ssize_t part = recv(fd, reply + received, size - received, 0);
            REQUIRE(part > 0);
            received += (size_t)part;
        }
    }
    REQUIRE(memcmp(message, reply, size) == 0);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    struct sockaddr_in server = {.sin_family = AF_INET,
                                 .sin_port = htons((uint16_t)parse_count(argv[1])),
                                 .sin_addr = {htonl(INADDR_LOOPBACK)}};
    size_t size = parse_count(argv[2]);
    char *message = allocate(size, 1), *reply = allocate(size, 1);
    for (size_t i = 0; i < size; i++)
        message[i] = (char)random_below(128);

    int fd = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(fd >= 0 && connect(fd, (struct sockaddr *)&server, sizeof(server)) == 0);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    Rate rate;
    for (int pass = 0; pass < 2; pass++) { /* the first warms the server up */
        rate = rate_begin();
        do
            exchange(fd, message, reply, size);
        while (rate_add(&rate, 1));
    }
    rate_report(&rate);
    free(message);
    free(reply);
}
