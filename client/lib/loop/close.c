/*
 * Closing a handle. Settlements are still sent, or their messages would be worked again, and a job
 * that has taken effect is not called cancelled. Only those two make it wait for the daemon.
 */
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "lib/stored/messages.h"

static bool is_awaited(const phase_t *phase, const Job *job) {
    if (!job || !job->has_effect || job->runs_long)
        return false;
    return job->id <= phase->last_sent_id || job->irrevocable;
}

static bool awaits_any(phase_t *phase) {
    LIST_EACH(Job, job, &phase->table.jobs, link)
        if (is_awaited(phase, job))
            return true;
    return false;
}

/* Of the drafts, only settlements and cancels go. */
static void send_last_submission(phase_t *phase) {
    for (size_t i = 0; i < outbox_count(&phase->outbox); i++) {
        Draft *draft = outbox_draft(&phase->outbox, i);
        bool settles = draft->type == DRAFT_JOB && draft->job->kind_case == PB__JOB__KIND_SETTLE;
        if (!settles && draft->type != DRAFT_CANCEL && draft->type != DRAFT_WITHHOLD)
            draft->type = DRAFT_SKIPPED;
    }
    LIST_EACH(Job, job, &phase->table.jobs, link)
        job->then = job->on_failure = NULL;
    messages_join(phase);
    outbox_send(&phase->outbox, &phase->connection, false);
}

static bool concerns_awaited(phase_t *phase, const Pb__Event *event) {
    return event->n_ids > 0 && is_awaited(phase, table_find(&phase->table, event->ids[0]));
}

/* False once the time is up. */
static bool wait_for_socket(const Connection *connection, uint64_t deadline) {
    struct pollfd socket = {.fd = connection->fd, .events = POLLIN};
    uint64_t now = clock_now();

    if (now >= deadline)
        return false;
    if (buffer_size(&connection->out) > 0)
        socket.events |= POLLOUT;
    poll(&socket, 1, (int)((deadline - now) / NS_PER_MS) + 1);
    return true;
}

static void hear_results(phase_t *phase, Connection *connection) {
    uint64_t deadline = clock_now() + LIMIT_CLOSE_WAIT;
    Pb__Submit answer = PB__SUBMIT__INIT;
    Pb__Reply *reply;

    answer.answer = true;
    while (*phase->owned && connection_flush(connection, false) == 0) {
        if (connection_receive(connection, false, &reply) <= 0) {
            if (connection->fault.number || !awaits_any(phase) ||
                !wait_for_socket(connection, deadline))
                return;
        } else if (reply->body_case == PB__REPLY__BODY_TURN) {
            if (!awaits_any(phase) || clock_now() >= deadline)
                return;
            connection_queue(connection, REQUEST(SUBMIT, submit, &answer));
        } else if (reply->body_case == PB__REPLY__BODY_EVENT &&
                   concerns_awaited(phase, reply->event)) {
            callbacks_for_event(phase, reply->event);
        }
    }
}

void phase_close(phase_t *phase) {
    if (!phase)
        return;
    fd_close(&phase->poll_fd);
    fd_close(&phase->wake_fd);
    phase->calling = true;
    if (phase->riding.lasting > 0)
        workers_leave(phase);
    bool waits = !handle_error(phase) && phase->connection.fd >= 0 && !phase->connection.away &&
                 awaits_any(phase);
    if (waits)
        send_last_submission(phase);

    /* The callbacks that are left find a broken handle. */
    Connection connection = phase->connection;
    phase->connection = (Connection){.fd = -1};
    fault_set(&phase->connection.fault, ECANCELED, "the handle was closed");
    if (waits)
        hear_results(phase, &connection);
    if (*phase->owned)
        shutdown(connection.fd, SHUT_RDWR); /* a child may hold a copy */
    connection_close(&connection);

    callbacks_end_all(phase, PHASE_CANCELLED, ECANCELED, phase->connection.fault.message);
    fd_close(&phase->sources_fd);
    if (phase->json)
        fclose(phase->json);
    free(phase->json_text);
    buffer_free(&phase->packed);
    buffer_free(&phase->sent_caller);
    table_free(&phase->table);
    outbox_free(&phase->outbox);
    buffer_free(&phase->environment);
    buffer_free(&phase->process);
    munmap(phase->owned, sizeof(*phase->owned));
    free(phase);
}
