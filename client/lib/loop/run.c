/*
 * A handle's life, and its side of rule 7: run the callbacks of one phase, and answer with what
 * they submitted. The daemon holds this client's later phases until then.
 */
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "lib/connection/replace_daemon.h"
#include "lib/options/options.h"
#include "lib/stored/messages.h"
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

phase_t *phase_new(unsigned flags) {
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
    phase->flags = flags;
    phase->iteration = 1;
    phase->stage = PHASE_POLL;
    phase->connection.fd = phase->poll_fd = phase->sources_fd = -1;
    job_forget_caller(phase);
    phase->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (phase->wake_fd < 0)
        fault_system(&phase->connection.fault, errno, "cannot make a handle");
    return phase;
}

/* Those of the command that is about to be sent have been read already. */
static const Pb__ProcessSettings *own_settings(phase_t *phase, ProcessSettings *storage) {
    for (size_t i = 0; i < outbox_count(&phase->outbox); i++) {
        const Draft *draft = outbox_draft(&phase->outbox, i);
        if (draft->type == DRAFT_CALLER && draft->caller && draft->caller->process)
            return draft->caller->process;
    }
    process_settings_read(storage);
    return &storage->message;
}

static void connect_once(phase_t *phase, bool for_commands) {
    Connection *connection = &phase->connection;
    ProcessSettings own;

    if (phase->connected || handle_error(phase))
        return;
    phase->connected = true;
    handle_forget_fd(phase);
    connection_open(connection, (phase->flags & PHASE_NO_START ? 0 : CONNECTION_START) |
                                    (phase->flags & PHASE_UNORDERED ? 0 : CONNECTION_ANSWERS));
    if (for_commands && connection->replaceable && !(phase->flags & PHASE_NO_START))
        replace_daemon_if_restricted(connection, own_settings(phase, &own));
    handle_watch_fd(phase);
}

phase_t *phase_open(void) {
    phase_t *phase = phase_new(0);
    if (phase)
        connect_once(phase, true);
    return phase;
}

phase_manager phase_managed_by(const phase_t *phase) {
    return phase ? (phase_manager)phase->connection.manager : PHASE_NO_MANAGER;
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

void phase_drain_by_phase(phase_t *phase, bool by_phase) {
    if (phase)
        phase->drain_by_phase = by_phase;
}

static void submit(phase_t *phase, bool answer) {
    options_finish_drafts(phase);
    if (phase->has_messages)
        messages_join(phase);
    if (phase->has_caller || handle_rides(phase))
        saved_add_drafts(phase);
    connect_once(phase, buffer_size(&phase->process) > 0);
    outbox_send(&phase->outbox, &phase->connection, answer);
    phase->last_sent_id = phase->last_id;
}

/*
 * Rule 3: what was started outside any callback is itself one callback, so its ticks come first.
 * Between two Turns of one phase they wait for its end, as the daemon makes the other jobs do.
 */
static void submit_from_outside(phase_t *phase) {
    options_finish_drafts(phase);
    while (!phase->in_phase && !drain_empty(&phase->outside)) {
        list_splice(&phase->drain.ticks, &phase->outside.ticks);
        list_splice(&phase->drain.microtasks, &phase->outside.microtasks);
        callbacks_enter_poll(phase);
        callbacks_drain(phase);
        options_finish_drafts(phase);
    }
    if (outbox_has_drafts(&phase->outbox) && !phase->connection.away) {
        submit(phase, false);
        phase->must_flush = true;
    }
}

static void answer_turn(phase_t *phase, const Pb__Turn *turn) {
    if (!turn->more || !phase->drain_by_phase)
        callbacks_drain(phase);
    phase->in_phase = turn->more;
    phase->must_flush |= outbox_has_drafts(&phase->outbox);
    submit(phase, true);
}

/*
 * Runs callbacks up to the next Turn. Without `wait` it runs none until that Turn has come, so that
 * the jobs of callbacks never share the outbox with those from outside.
 */
static void take_turn(phase_t *phase, bool wait) {
    Connection *connection = &phase->connection;
    Pb__Reply *reply;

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

/* An unordered handle gets no Turns. */
static void take_events(phase_t *phase) {
    Connection *connection = &phase->connection;
    Pb__Reply *reply;

    while (frame_ready(&connection->in) && connection_receive(connection, false, &reply) > 0)
        if (reply->body_case == PB__REPLY__BODY_EVENT)
            callbacks_for_event(phase, reply->event);
    callbacks_drain(phase);
    phase->in_phase = false;
}

static void hear_daemon(phase_t *phase, bool wait, bool must_read) {
    Connection *connection = &phase->connection;

    if (connection->away) {
        recovery_proceed(phase);
        return;
    }
    if (must_read && connection_read(connection) <= 0)
        return;
    if (phase->flags & PHASE_UNORDERED)
        take_events(phase);
    else
        take_turn(phase, wait);
}

static void hear_source(phase_t *phase) {
    Source *source = source_next(phase);

    if (!source)
        return;
    callbacks_enter_poll(phase);
    source->ready(phase, source);
    callbacks_drain(phase);
}

static void proceed(phase_t *phase, bool wait) {
    Connection *connection = &phase->connection;
    bool daemon_ready = connection->fd >= 0, source_ready = !wait;

    connection_flush(connection, wait);
    phase->must_flush = false;
    bool must_read = !phase->in_phase && !frame_ready(&connection->in);
    if (wait && must_read && !handle_error(phase))
        daemon_ready = handle_wait(phase, &source_ready);

    if (source_ready && !phase->in_phase && !handle_error(phase)) {
        hear_source(phase);
        submit_from_outside(phase);
    }
    if (daemon_ready && !handle_error(phase))
        hear_daemon(phase, wait, must_read);
    if (handle_error(phase) == -ECONNRESET && handle_rides(phase) && !connection->away) {
        submit(phase, false); /* to nobody, but that saves the jobs */
        recovery_begin(phase);
    }
    if (!handle_error(phase))
        submit_from_outside(phase);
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
    return handle_error(phase) ? handle_error(phase) : result;
}

static bool goes_on(phase_t *phase) {
    if (handle_error(phase))
        return false;
    return phase->in_phase || (phase->referenced && !phase->stopped && !phase->interrupted);
}

int phase_run(phase_t *phase) {
    int r = enter(phase);
    if (r != 0)
        return r;

    while (goes_on(phase))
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
