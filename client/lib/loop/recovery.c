/* Riding through a restart: waiting for the next daemon, and giving it the jobs that were saved. */
#include <inttypes.h>

#include "lib/loop/handle.h"

void phase_ride_through(phase_t *phase, int64_t patience, phase_callback *on_loss, void *context) {
    if (!phase)
        return;
    phase->riding.wanted = true;
    phase->riding.patience = (uint64_t)MAX(patience, 0);
    phase->riding.on_loss = on_loss;
    phase->riding.context = context;
}

/* A put or a settlement that was sent in another's description is sent again in it. */
static void fail_unsaved(phase_t *phase, const Fault *loss) {
    phase_id last_saved = 0;

    LIST_EACH(Job, job, &phase->table.jobs, link) {
        if (job->saved)
            last_saved = job->id + job->joined;
        if (job->id > last_saved && job->id <= phase->last_sent_id && !job->lasts &&
            !job->in_steps && !job->local)
            callbacks_end(phase, job, PHASE_ERROR, loss->number, loss->message);
    }
}

void recovery_begin(phase_t *phase) {
    Riding *riding = &phase->riding;
    Fault loss = phase->connection.fault;

    handle_forget_fd(phase);
    if (connection_lose(&phase->connection) < 0)
        return;
    handle_watch_fd(phase);
    phase->in_phase = phase->must_flush = false;
    job_forget_caller(phase);
    riding->give_up = UINT64_MAX;
    if (riding->patience > 0 && phase->connection.manager == PB__MANAGER__MANAGER_NONE)
        riding->give_up = clock_now() + riding->patience;

    phase_event event = callbacks_event(phase, PHASE_ERROR);
    event.error = loss.number;
    event.message = loss.message;
    handle_call(phase, riding->on_loss, &event, riding->context);
    fail_unsaved(phase, &loss);
    callbacks_drain(phase);
}

static bool has_timed_out(const Pb__Job *spec) {
    return spec->has_timeout_case &&
           clock_read(CLOCK_BOOTTIME) - spec->timeout_from >= spec->timeout_ns;
}

/* One that was started after the daemon had gone is still a draft, which must then not be sent. */
static bool withdraw_if_timed_out(phase_t *phase, const Job *job) {
    if (job->saved)
        return has_timed_out(job->saved->spec);
    if (job->local || job->id <= phase->last_sent_id || phase->outbox.out_of_memory)
        return false;

    Draft *draft = outbox_draft(&phase->outbox, job->draft);
    if (draft->type != DRAFT_JOB || !has_timed_out(draft->job))
        return false;
    draft->type = DRAFT_REFUSED;
    return true;
}

/* No daemon is there to confirm a cancel, or to tell of a timeout. */
static void end_without_daemon(phase_t *phase) {
    LIST_EACH(Job, job, &phase->table.jobs, link) {
        if (job->cancelled && !job->has_effect)
            callbacks_end(phase, job, PHASE_CANCELLED, 0, NULL);
        else if (withdraw_if_timed_out(phase, job))
            callbacks_end(phase, job, PHASE_TIMEOUT, ETIMEDOUT, "timed out");
    }
    callbacks_drain(phase);
}

static void send_again(Connection *connection, const Saved *saved) {
    Pb__Job spec = *saved->spec;

    if (buffer_append(&connection->out, saved->caller.data, saved->caller.len) < 0)
        fault_system(&connection->fault, ENOMEM, "cannot submit the jobs again");
    spec.timer_from = connection_time(connection, spec.timer_from);
    spec.timeout_from = connection_time(connection, spec.timeout_from);
    connection_queue(connection, REQUEST(JOB, job, &spec));
}

static void tell_missed_changes(phase_t *phase, const phase_event *sent, void *context) {
    Job *watch = table_find(&phase->table, *(const phase_id *)sent->payload);
    phase_event event = callbacks_event(phase, PHASE_OK);

    if (!watch)
        return;
    event.last = false;
    event.path = (const char *)watch->saved->spec->watch->path.data;
    event.change = PHASE_MODIFIED;
    event.missed_changes = true;
    event.payload = watch->saved->spec->payloads.data;
    event.payload_size = watch->saved->spec->payloads.len;
    callbacks_fire(phase, watch, event);
}

static void send_all_again(phase_t *phase) {
    Connection *connection = &phase->connection;
    Pb__Caller blank = PB__CALLER__INIT;

    LIST_EACH(Job, job, &phase->table.jobs, link) {
        if (!job->saved)
            continue;
        send_again(connection, job->saved);
        if (job->saved->spec->kind_case != PB__JOB__KIND_WATCH)
            continue;
        /* An immediate comes when the watch is in place. */
        phase_id notice = phase_immediate(phase, tell_missed_changes, NULL);
        phase_set_payload(phase, notice, &job->id, sizeof(job->id));
    }
    blank.umask = 077; /* as job_forget_caller() has assumed for the drafts */
    connection_queue(connection, REQUEST(CALLER, caller, &blank));
    connection_queue(connection, REQUEST(SUBMIT, submit, &(Pb__Submit)PB__SUBMIT__INIT));
    phase->must_flush = true;
}

void recovery_proceed(phase_t *phase) {
    Connection *connection = &phase->connection;

    end_without_daemon(phase);
    if (!handle_rides(phase))
        fault_set(&connection->fault, ECONNRESET, "lost the daemon: the connection ended");
    handle_forget_fd(phase);
    int r = connection_reconnect(connection);
    handle_watch_fd(phase);
    if (r > 0)
        send_all_again(phase);
    else if (r == 0 && clock_now() >= phase->riding.give_up)
        fault_set(&connection->fault, ECONNRESET,
                  "lost the daemon: none came back in %" PRIu64
                  " s. 'phased --background' starts one",
                  phase->riding.patience / NS_PER_S);
}
