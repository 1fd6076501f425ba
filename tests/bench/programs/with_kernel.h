/* For programs that measure a kernel limit: the least that a server on epoll could do. */
#pragma once

#include <sched.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "tests/bench/programs/bench.h"

static inline void poll_add(int poll, int fd) {
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
    REQUIRE(epoll_ctl(poll, EPOLL_CTL_ADD, fd, &event) == 0);
}

static inline int poll_next(int poll) {
    struct epoll_event event;
    REQUIRE(epoll_wait(poll, &event, 1, -1) == 1);
    return event.data.fd;
}

/* Gives a socket to a child that runs `serve` on the servers' processor until the socket closes. */
static inline int server_fork(void (*serve)(int poll, int client)) {
    const char *cpu = getenv("SERVER_CPU");
    int ends[2];
    REQUIRE(cpu && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child > 0) {
        close(ends[1]);
        return ends[0];
    }
    close(ends[0]);
    cpu_set_t cpus = {0};
    CPU_SET(parse_count(cpu), &cpus);
    REQUIRE(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
    int poll = epoll_create1(0);
    poll_add(poll, ends[1]);
    serve(poll, ends[1]);
    _exit(0);
}

/* Sends `request`, and checks that the same bytes come back in `reply`. */
static inline void exchange(int server, const void *request, void *reply, size_t size) {
    REQUIRE(write(server, request, size) == (ssize_t)size);
    REQUIRE(recv(server, reply, size, MSG_WAITALL) == (ssize_t)size);
    REQUIRE(memcmp(request, reply, size) == 0);
}
