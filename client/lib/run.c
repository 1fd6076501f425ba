/*
 * A handle's life, and its side of rule 7: run the callbacks of one phase, and answer with what
 * they submitted. The daemon holds this client's later phases until then.
 */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "lib/messages.h"
#include "lib/replace_daemon.h"
#include "proto/process_settings.h"

/* Asking getpid() in each call would cost more than the call. NULL if memory runs out. */
static bool *map_owner_flag(void) {
    bool *flag =
        mmap(NULL, sizeof(*flag), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (flag == MAP_FAILED)
        return NULL;
    if (madvise(flag, sizeof(*flag), MADV_WIPEONFORK) < 0) {
        munmap(flag, sizeof(*flag));
        return NULL;
    }
    *flag = true;
    return flag;
}

phase_t *phase_open(void) {
    phase_t *phase = calloc(1, sizeof(*phase));
    if (!phase)
        return NULL;
    phase->owned = map_owner_flag();
    if (!phase->owned) {
        free(phase);
        return NULL;
    }
    table_init(&phase->table);
    drain_init(&phase->drain);
    drain_init(&phase->outside);
    phase->iteration = 1;
    phase->stage = PHASE_POLL;
    phase->poll_fd = -1;
    job_forget_caller(phase);
    phase->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (phase->wake_fd < 0) {
        phase->connection.fd = -1;
        fault_system(&phase->connection.fault, errno, "cannot make a handle");
        return phase;
    }
    connection_open(&phase->connection, CONNECTION_START | CONNECTION_ANSWERS);
    if (phase->connection.replaceable) {
        ProcessSettings own;
        process_settings_read(&own);
        replace_daemon_if_restricted(&phase->connection, &own.message);
    }
    return phase;
}

const char *phase_error(const phase_t *phase) {
    if (!phase)
        return "out of memory";
    if (!*phase->owned)
        return INHERITED_HANDLE;
    if (phase->connection.fault.number)
        return phase->connection.fault.message;
    return phase->uncaught.number ? phase->uncaught.message : NULL;
}

void phase_stop(phase_t *phase) {
    if (phase)
        phase->stopped = true;
}

void phase_interrupt(phase_t *phase) {
    int error = errno;

    if (!phase || !*phase->owned)
        return;
    phase->interrupted = true;
    eventfd_write(phase->wake_fd, 1);
    errno = error;
}

/* False if something else than the connection has woken it. */
static bool wait_for_connection(phase_t *phase) {
    struct pollfd fds[] = {{.fd = phase->connection.fd, .events = POLLIN},
                           {.fd = phase->wake_fd, .events = POLLIN}};

    poll(fds, ARRAY_SIZE(fds), -1);
    if (fds[1].revents)
        eventfd_read(phase->wake_fd, &(eventfd_t){0});
    return fds[0].revents != 0;
}

void phase_drain_by_phase(phase_t *phase, bool by_phase) {
    if (phase)
        phase->drain_by_phase = by_phase;
}

static bool has_drafts(const phase_t *phase) {
    return outbox_count(&phase->outbox) > 0 || phase->outbox.out_of_memory;
}

static void submit(phase_t *phase, bool answer) {
    if (phase->drafts_messages)
        messages_prepare(phase);
    outbox_send(&phase->outbox, &phase->connection, answer);
    phase->last_sent_id = phase->last_id;
}

static bool outside_ticks_are_due(const phase_t *phase) {
    return !phase->in_phase && !drain_empty(&phase->outside);
}

/*
 * Rule 3: what was started outside any callback is itself one callback, so its ticks come first.
 * Between two Turns of one phase they wait for its end, as the daemon makes the other jobs do.
 */
static void submit_from_outside(phase_t *phase) {
    if (outside_ticks_are_due(phase)) {
        list_splice(&phase->drain.ticks, &phase->outside.ticks);
        list_splice(&phase->drain.microtasks, &phase->outside.microtasks);
        callbacks_enter_poll(phase);
        callbacks_drain(phase);
    }
    if (has_drafts(phase) && !phase->connection.away) {
        submit(phase, false);
        phase->must_flush = true;
    }
}

static void answer_turn(phase_t *phase, const Pb__Turn *turn) {
    if (!turn->more || !phase->drain_by_phase)
        callbacks_drain(phase);
    phase->in_phase = turn->more;
    phase->must_flush |= has_drafts(phase);
    submit(phase, true);
    submit_from_outside(phase);
}

/*
 * Runs callbacks up to the next Turn. Without `wait` it runs none until that Turn has come, so that
 * the jobs of callbacks never share the outbox with those from outside.
 */
static void take_turn(phase_t *phase, bool wait) {
    Connection *connection = &phase->connection;
    Pb__Reply *reply;

    connection_flush(connection, wait);
    phase->must_flush = false;
    if (wait && !phase->in_phase && !frame_ready(&connection->in) && !connection->fault.number &&
        (!wait_for_connection(phase) || connection_read(connection) <= 0))
        return;
    if (!wait && !connection_gather_turn(connection))
        return;
    while (connection_receive(connection, wait, &reply) > 0) {
        if (reply->body_case == PB__REPLY__BODY_EVENT) {
            callbacks_for_event(phase, reply->event);
        } else if (reply->body_case == PB__REPLY__BODY_TURN) {
            answer_turn(phase, reply->turn);
            return;
        }
    }
}

static void proceed(phase_t *phase, bool wait) {
    if (phase->connection.away) {
        if (!recovery_proceed(phase, wait))
            return;
        submit_from_outside(phase);
    }
    take_turn(phase, wait);
    if (handle_error(phase) == -ECONNRESET && phase->lasting > 0) {
        submit(phase, false); /* to nobody, but the jobs that last are kept */
        recovery_begin(phase);
    }
}

static int enter(phase_t *phase) {
    if (!phase || !*phase->owned)
        return handle_error(phase);
    if (phase->calling)
        return -EBUSY;
    phase->calling = true;
    phase->stopped = phase->failed = false;
    submit_from_outside(phase);
    return 0;
}

static int leave(phase_t *phase, int result) {
    const Fault *fault = &phase->connection.fault;

    if (fault->number)
        callbacks_end_all(phase, PHASE_ERROR, fault->number, fault->message);
    phase->calling = false;
    handle_update_fd(phase);
    return handle_error(phase) ?: result;
}

int phase_run(phase_t *phase) {
    int r = enter(phase);
    if (r != 0)
        return r;

    while (!handle_error(phase) &&
           (phase->in_phase || (phase->referenced && !phase->stopped && !phase->interrupted)))
        proceed(phase, true);

    /* An empty answer waits, to travel with the next submission. */
    if (phase->must_flush)
        connection_flush(&phase->connection, true);
    return leave(phase, atomic_exchange(&phase->interrupted, false) ? -EINTR : phase->failed);
}

int phase_dispatch(phase_t *phase) {
    int r = enter(phase);
    if (r != 0)
        return r;

    proceed(phase, false);
    connection_flush(&phase->connection, false);
    return leave(phase, phase->referenced > 0);
}

/*
 * The descriptor is an epoll that holds the socket. While the library has work of its own, it also
 * asks for room to write, which makes it readable at once or as soon as that work can be done.
 */
static int poll_socket(phase_t *phase, int operation, bool for_room) {
    struct epoll_event event = {.events = EPOLLIN | (for_room ? EPOLLOUT : 0)};
    phase->polls_for_room = for_room;
    return epoll_ctl(phase->poll_fd, operation, phase->connection.fd, &event) < 0 ? -errno : 0;
}

void handle_update_fd(phase_t *phase) {
    if (phase->poll_fd < 0 || phase->calling || !*phase->owned)
        return;
    bool has_work = buffer_size(&phase->connection.out) > 0 || has_drafts(phase) ||
                    outside_ticks_are_due(phase);
    if (has_work != phase->polls_for_room)
        poll_socket(phase, EPOLL_CTL_MOD, has_work);
}

void handle_forget_fd(phase_t *phase) {
    if (phase->poll_fd >= 0)
        poll_socket(phase, EPOLL_CTL_DEL, false);
}

void handle_watch_fd(phase_t *phase) {
    int r = phase->poll_fd >= 0 ? poll_socket(phase, EPOLL_CTL_ADD, false) : 0;
    if (r < 0)
        fault_system(&phase->connection.fault, -r, "cannot watch the connection");
}

int phase_fd(phase_t *phase) {
    int r = handle_error(phase);
    if (r != 0)
        return r;

    if (phase->poll_fd < 0) {
        phase->poll_fd = epoll_create1(EPOLL_CLOEXEC);
        r = phase->poll_fd < 0 ? -errno : poll_socket(phase, EPOLL_CTL_ADD, true);
        if (r < 0)
            fd_close(&phase->poll_fd);
    }
    return r < 0 ? r : phase->poll_fd;
}
