#include "loop/acceptor.h"

#include <errno.h>
#include <sys/socket.h>

enum {
    ACCEPTS_AT_ONCE = 32
};

#define BACK_OFF (100 * NS_PER_MS)

static void back_off(Acceptor *acceptor) {
    acceptor_stop(acceptor);
    loop_start_timer(acceptor->loop, &acceptor->retry, clock_now() + BACK_OFF);
}

static void on_retry(Task *task) {
    acceptor_start(CONTAINER_OF(task, Acceptor, retry.task));
}

int acceptor_take(Acceptor *acceptor) {
    int fd = accept4(acceptor->watcher.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    return fd < 0 ? -errno : fd;
}

static void on_ready(Watcher *watcher, uint32_t events) {
    Acceptor *acceptor = CONTAINER_OF(watcher, Acceptor, watcher);
    int r = 0;

    for (int i = 0; i < ACCEPTS_AT_ONCE && r >= 0 && watcher->events; i++) {
        r = acceptor_take(acceptor);
        if (r >= 0)
            acceptor->admit(acceptor, r);
        else if ((r == -EMFILE || r == -ENFILE) && acceptor->shed)
            r = acceptor->shed(acceptor);
    }
    if (r < 0 && r != -EAGAIN && r != -ECONNABORTED && r != -EINTR)
        back_off(acceptor);
}

void acceptor_init(Acceptor *acceptor, Loop *loop, int fd, void (*admit)(Acceptor *, int)) {
    *acceptor = (Acceptor){.loop = loop, .watcher = {.fd = fd, .ready = on_ready}, .admit = admit};
    task_init(&acceptor->retry.task, on_retry);
}

void acceptor_close(Acceptor *acceptor) {
    acceptor_stop(acceptor);
    fd_close(&acceptor->watcher.fd);
}

void acceptor_start(Acceptor *acceptor) {
    if (loop_watch(acceptor->loop, &acceptor->watcher, EPOLLIN) < 0)
        back_off(acceptor);
}

void acceptor_stop(Acceptor *acceptor) {
    timer_stop(&acceptor->retry);
    loop_watch(acceptor->loop, &acceptor->watcher, 0);
}
