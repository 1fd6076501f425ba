/* Usage: kernel_echo BATCH. Sends BATCH payloads in one write, and reads them back. */
#include "tests/bench/programs/with_kernel.h"

static char request[65536], reply[sizeof request];

static void serve(int poll, int client) {
    ssize_t size;
    while ((size = read(poll_next(poll), reply, sizeof reply)) > 0)
        REQUIRE(write(client, reply, (size_t)size) == size);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    size_t batch = parse_count(argv[1]), size = batch * PAYLOAD_SIZE;
    REQUIRE(size <= sizeof request);
    for (size_t i = 0; i < size; i++)
        request[i] = PAYLOAD[i % PAYLOAD_SIZE];
    int server = server_fork(serve);
    Rate rate = rate_begin();
    do
        exchange(server, request, reply, size);
    while (rate_add(&rate, batch));
    rate_report(&rate);
    return 0;
}
