/* What the loop waits for, by itself or inside another. */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "lib/loop/handle.h"

void phase_interrupt(phase_t *phase) {
    int error = errno;

    if (!phase || !*phase->owned)
        return;
    phase->interrupted = true;
    eventfd_write(phase->wake_fd, 1);
    errno = error;
}

bool handle_wait(phase_t *phase, bool *ret_source_ready) {
    struct pollfd fds[] = {{.fd = phase->connection.fd, .events = POLLIN},
                           {.fd = phase->wake_fd, .events = POLLIN},
                           {.fd = phase->sources_fd, .events = POLLIN}};

    poll(fds, ARRAY_SIZE(fds), -1);
    if (fds[1].revents)
        eventfd_read(phase->wake_fd, &(eventfd_t){0});
    *ret_source_ready = fds[2].revents != 0;
    return fds[0].revents != 0;
}

/* ---- Sources ---- */

static int watch(int *epoll, int operation, int fd, struct epoll_event event) {
    if (*epoll < 0)
        *epoll = epoll_create1(EPOLL_CLOEXEC);
    return *epoll < 0 || epoll_ctl(*epoll, operation, fd, &event) < 0 ? -errno : 0;
}

static int watch_sources(phase_t *phase) {
    if (phase->poll_fd < 0 || phase->sources_fd < 0)
        return 0;
    int r = watch(&phase->poll_fd, EPOLL_CTL_ADD, phase->sources_fd,
                  (struct epoll_event){.events = EPOLLIN});
    return r == -EEXIST ? 0 : r;
}

int source_add(phase_t *phase, Source *source) {
    int r = watch(&phase->sources_fd, EPOLL_CTL_ADD, source->fd,
                  (struct epoll_event){.events = EPOLLIN, .data.ptr = source});
    return r < 0 ? r : watch_sources(phase);
}

void source_remove(phase_t *phase, Source *source) {
    if (*phase->owned && phase->sources_fd >= 0 && source->fd >= 0)
        epoll_ctl(phase->sources_fd, EPOLL_CTL_DEL, source->fd, NULL);
}

Source *source_next(phase_t *phase) {
    struct epoll_event event;

    if (phase->sources_fd < 0 || epoll_wait(phase->sources_fd, &event, 1, 0) <= 0)
        return NULL;
    return event.data.ptr;
}

/* ---- phase_fd() ---- */

/*
 * It is an epoll that holds the socket. While the library has work of its own, it also asks for
 * room to write, which makes it readable at once or as soon as that work can be done. The eventfd,
 * which always has room, stands in while there is no socket.
 */
static int watch_for_room(phase_t *phase, bool for_room) {
    uint32_t room = for_room ? EPOLLOUT : 0;
    bool has_socket = phase->connection.fd >= 0 && !phase->connection.away;

    phase->polls_for_room = for_room;
    if (!has_socket)
        return watch(&phase->poll_fd, EPOLL_CTL_MOD, phase->wake_fd,
                     (struct epoll_event){.events = room});
    return watch(&phase->poll_fd, EPOLL_CTL_MOD, phase->connection.fd,
                 (struct epoll_event){.events = EPOLLIN | room});
}

void handle_update_fd(phase_t *phase) {
    if (phase->poll_fd < 0 || phase->calling || !*phase->owned)
        return;
    bool has_work = !phase->in_phase && !drain_empty(&phase->outside);
    if (!phase->connection.away)
        has_work |= buffer_size(&phase->connection.out) > 0 || outbox_has_drafts(&phase->outbox);
    if (has_work != phase->polls_for_room)
        watch_for_room(phase, has_work);
}

void handle_forget_fd(phase_t *phase) {
    if (phase->poll_fd < 0)
        return;
    watch_for_room(phase, false);
    epoll_ctl(phase->poll_fd, EPOLL_CTL_DEL, phase->connection.fd, NULL);
}

void handle_watch_fd(phase_t *phase) {
    if (phase->poll_fd < 0 || phase->connection.fd < 0 || handle_error(phase))
        return;
    int r = watch(&phase->poll_fd, EPOLL_CTL_ADD, phase->connection.fd,
                  (struct epoll_event){.events = EPOLLIN});
    if (r < 0)
        fault_system(&phase->connection.fault, -r, "cannot watch the connection");
}

int phase_fd(phase_t *phase) {
    int r = handle_error(phase);
    if (r != 0)
        return r;
    if (phase->poll_fd >= 0)
        return phase->poll_fd;

    r = watch(&phase->poll_fd, EPOLL_CTL_ADD, phase->wake_fd, (struct epoll_event){0});
    if (r == 0)
        r = watch_sources(phase);
    if (r < 0) {
        fd_close(&phase->poll_fd);
        return r;
    }
    handle_watch_fd(phase);
    watch_for_room(phase, true);
    return phase->poll_fd;
}
