/* A handle with workers, or with settlements that are not confirmed, outlives the daemon. */
#include "lib/messages.h"

Lasting *lasting_get(phase_t *phase, Record *record) {
    if (!record->lasting && !(record->lasting = calloc(1, sizeof(*record->lasting))))
        phase->outbox.out_of_memory = true;
    return record->lasting;
}

void lasting_free(Lasting *lasting) {
    buffer_free(&lasting->frame);
    free(lasting);
}

void recovery_begin(phase_t *phase) {
    Fault loss = phase->connection.fault;
    phase_id last = phase->last_id;

    handle_forget_fd(phase);
    if (connection_lose(&phase->connection) < 0)
        return;
    handle_watch_fd(phase);
    phase->in_phase = phase->must_flush = false;
    job_forget_caller(phase);

    LIST_EACH(Record, record, &phase->table.records, link)
        if (record->id <= last && !record->lasts)
            callbacks_end(phase, record, PHASE_ERROR, loss.number, loss.message);
    callbacks_drain(phase);
}

/* No daemon is there to confirm a cancel. */
static void end_cancelled(phase_t *phase) {
    LIST_EACH(Record, record, &phase->table.records, link)
        if (record->cancelled && !record->has_effect)
            callbacks_end(phase, record, PHASE_CANCELLED, 0, NULL);
    callbacks_drain(phase);
}

static void send_again(Connection *connection, const Lasting *lasting) {
    ProtobufCBinaryData frame =
        bytes_of(buffer_data(&lasting->frame), buffer_size(&lasting->frame));
    Arena scratch = {0};
    Pb__Job *job;

    if (frames_next(&frame, &pb__job__descriptor, &scratch, &job) != 0) {
        fault_system(&connection->fault, ENOMEM, "cannot submit the jobs again");
    } else {
        if (job->kind_case == PB__JOB__KIND_WORK)
            job->work->received = lasting->received;
        connection_queue(connection, REQUEST(JOB, job, job));
    }
    arena_free(&scratch);
}

bool recovery_proceed(phase_t *phase, bool wait) {
    Connection *connection = &phase->connection;

    end_cancelled(phase);
    if (phase->lasting == 0)
        fault_set(&connection->fault, ECONNRESET, "lost the daemon: the connection ended");
    if (connection_reconnect(connection, wait) <= 0)
        return false;

    handle_watch_fd(phase);
    LIST_EACH(Record, record, &phase->table.records, link)
        if (record->lasting && buffer_size(&record->lasting->frame) > 0)
            send_again(connection, record->lasting);
    connection_queue(connection, REQUEST(SUBMIT, submit, &(Pb__Submit)PB__SUBMIT__INIT));
    return true;
}
