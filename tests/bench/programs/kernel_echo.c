/* Sends the payload to a bare epoll server and reads it back, again and again. */
#include "tests/bench/programs/with_kernel.h"

static char reply[PAYLOAD_SIZE];

static void serve(int poll, int client) {
    ssize_t size;
    while ((size = read(poll_next(poll), reply, sizeof reply)) > 0)
        REQUIRE(write(client, reply, (size_t)size) == size);
}

int main(void) {
    int server = server_fork(serve);
    Rate rate = rate_begin();
    do
        exchange(server, PAYLOAD, reply, PAYLOAD_SIZE);
    while (rate_add(&rate, 1));
    rate_report(&rate);
    return 0;
}
