/* Usage: kernel_waits COUNT DELAY_NS. The server returns a request when its timerfd expires. */
#include <sys/timerfd.h>

#include "tests/bench/programs/with_kernel.h"

typedef struct Request {
    uint64_t delay;
    char payload[PAYLOAD_SIZE];
} Request;

static int server;

static void serve(int poll, int client) {
    int timer = timerfd_create(CLOCK_BOOTTIME, 0);
    poll_add(poll, timer);
    Request request;
    while (read(poll_next(poll), &request, sizeof request) == sizeof request) {
        struct itimerspec once = {.it_value = clock_timespec(request.delay)};
        REQUIRE(timerfd_settime(timer, 0, &once, NULL) == 0);
        REQUIRE(poll_next(poll) == timer);
        REQUIRE(write(client, &request, sizeof request) == sizeof request);
        uint64_t expiries;
        REQUIRE(read(timer, &expiries, sizeof expiries) == sizeof expiries);
    }
}

static void wait_for(uint64_t delay) {
    Request request = {delay, PAYLOAD}, reply;
    exchange(server, &request, &reply, sizeof request);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    server = server_fork(serve);
    waits_report(wait_for, parse_count(argv[1]), parse_count(argv[2]));
    return 0;
}
