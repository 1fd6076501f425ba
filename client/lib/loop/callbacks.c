/* From the daemon's events to the program's callbacks. */
#include <inttypes.h>

#include "lib/loop/handle.h"

_Static_assert((int)PHASE_CLOSE == (int)PB__PHASE__PHASE_CLOSE &&
                   (int)PHASE_CANCELLED == (int)PB__STATUS__STATUS_CANCELLED,
               "phases and statuses are passed on as they are");

static void note_uncaught(phase_t *phase, const phase_event *event) {
    phase->failed = true;
    fault_set(&phase->uncaught, event->error, "job %" PRIu64 ": %s", event->id, event->message);
}

static void release(phase_t *phase, Job *job) {
    phase->riding.lasting -= job->lasts;
    if (job->handler && job->handler->release)
        job->handler->release(phase, job);
    free(job->state);
    saved_free(job);
}

static inline void call_back(phase_t *phase, Job *job, phase_event *event) {
    phase_callback *then = job->then, *on_failure = job->on_failure, *finally = job->finally;
    void *context = job->context;
    bool is_step = job->is_step;

    event->id = job->id;
    if (event->last) {
        phase->referenced -= !job->unref;
        if (job->handler || job->saved || job->lasts)
            release(phase, job);
        table_remove(&phase->table, job);
    }

    if (event->status == PHASE_OK) {
        handle_call(phase, then, event, context);
    } else if (event->status != PHASE_CANCELLED) {
        if (on_failure)
            handle_call(phase, on_failure, event, context);
        else
            note_uncaught(phase, event);
    }
    if (event->last && !(is_step && event->status != PHASE_OK))
        handle_call(phase, finally, event, context);
}

phase_event callbacks_event(const phase_t *phase, phase_status status) {
    static const struct {
        int error;
        const char *message;
    } outcomes[] = {
        [PHASE_OK] = {0, ""},
        [PHASE_ERROR] = {EIO, "failed"},
        [PHASE_TIMEOUT] = {ETIMEDOUT, "timed out"},
        [PHASE_CANCELLED] = {ECANCELED, "cancelled"},
    };
    return (phase_event){
        .iteration = phase->iteration,
        .phase = phase->stage,
        .status = status,
        .last = true,
        .error = outcomes[status].error,
        .message = outcomes[status].message,
        .warning = "",
    };
}

void callbacks_drain(phase_t *phase) {
    for (Job *job; (job = LIST_POP(drain_next(&phase->drain), Job, in_drain));) {
        phase_event event = callbacks_event(phase, PHASE_OK);
        if (job->handler)
            job->handler->start(phase, job);
        else
            call_back(phase, job, &event);
    }
}

void callbacks_run(phase_t *phase, Job *job, phase_event *event) {
    call_back(phase, job, event);
    if (!phase->drain_by_phase && !drain_empty(&phase->drain))
        callbacks_drain(phase);
}

void callbacks_fire(phase_t *phase, Job *job, phase_event event) {
    if (!job->cancelled)
        callbacks_run(phase, job, &event);
}

void callbacks_fail(phase_t *phase, Job *job, const Fault *fault) {
    Fault copy = *fault; /* the job's state may hold it */
    phase_event event = callbacks_event(phase, PHASE_ERROR);

    event.error = copy.number;
    event.message = copy.message;
    callbacks_fire(phase, job, event);
}

void callbacks_report(phase_t *phase, Job *job, phase_event event,
                      const ProtobufCMessage *details) {
    event.last = false;
    event.details = details;
    callbacks_fire(phase, job, event);
}

void callbacks_report_each(phase_t *phase, Job *job, phase_event event, const Pb__Event *reported,
                           uint64_t *seq) {
    Pb__Event one = *reported;

    one.n_ids = 1;
    event.warning = reported->warning;
    for (size_t i = 0; i < reported->n_ids; i++) {
        one.ids = &reported->ids[i];
        event.seq = ++*seq;
        callbacks_report(phase, job, event, &one.base);
    }
}

void callbacks_finish(phase_t *phase, Job *job, phase_event event) {
    if (job->cancelled && event.status != PHASE_CANCELLED)
        return;
    job->then = NULL;
    callbacks_run(phase, job, &event);
}

void callbacks_enter_poll(phase_t *phase) {
    phase->iteration += phase->stage > PHASE_POLL;
    phase->stage = PHASE_POLL;
}

/* Ticks from outside any callback run at once, in a `poll` that the daemon may not have reached. */
static void enter_phase(phase_t *phase, const Pb__Event *event) {
    uint64_t earliest = phase->iteration + ((phase_stage)event->phase < phase->stage);

    phase->iteration = MAX(event->iteration + phase->iteration_lead, earliest);
    phase->iteration_lead = phase->iteration - event->iteration;
    phase->stage = (phase_stage)event->phase;
    phase->in_phase = true;
}

static void add_command_details(phase_event *event, const Pb__Event *sent) {
    const Pb__Record *record = sent->n_records ? sent->records[0] : NULL;

    event->job = sent->job;
    event->exit_code = sent->has_exit_code_case ? sent->exit_code : -1;
    event->errors = sent->stderr.len ? (const char *)sent->stderr.data : "";
    event->errors_size = sent->stderr.len;
    event->cut = sent->cut;
    if (!record)
        return;
    event->details = record;
    event->job = record->id;
    event->exit_code = record->has_exit_code_case ? record->exit_code : -1;
    event->state = (phase_state)record->state;
    if (strcmp(record->kind, "message") == 0) {
        event->data = record->result.len ? (const char *)record->result.data : "";
        event->size = record->result.len;
        event->errors = record->reason;
        event->errors_size = strlen(record->reason);
    }
}

static void add_details(phase_event *event, phase_file_status *stat, const Pb__Event *sent) {
    if (sent->error) {
        event->error = sent->error->number;
        event->message = sent->error->message;
    }
    if (sent->has_data_case) {
        event->data = sent->data.len ? (const char *)sent->data.data : "";
        event->size = sent->data.len;
    }
    if (sent->type) {
        event->type = (phase_socket_event)sent->type;
        event->address = sent->address.len ? (const char *)sent->address.data : "";
        event->connection = sent->connection;
    }
    if (sent->has_written_case)
        event->size = (size_t)sent->written;
    if (sent->stat) {
        *stat = (phase_file_status){
            .type = sent->stat->type,
            .size = sent->stat->size,
            .mode = sent->stat->mode,
            .uid = sent->stat->uid,
            .gid = sent->stat->gid,
            .mtime = {.tv_sec = sent->stat->mtime, .tv_nsec = (long)sent->stat->mtime_nsec},
        };
        event->stat = stat;
    }
    if (sent->ready)
        event->ready = (sent->ready->readable ? PHASE_READABLE : 0U) |
                       (sent->ready->writable ? PHASE_WRITABLE : 0U) |
                       (sent->ready->hangup ? PHASE_HANGUP : 0U);
    if (sent->change) {
        event->path = (const char *)sent->path.data;
        event->change = (phase_change)sent->change;
        event->missed_changes = sent->missed_changes;
    }
    event->details = sent;
    if (sent->job || sent->n_records > 0)
        add_command_details(event, sent);
    event->missed = sent->missed;
    event->reached = sent->reached;
    event->added = sent->added;
    event->step = sent->step;
    event->warning = sent->warning;
}

/* The last event of a description, for each put or settlement that shared it. */
static void run_joined(phase_t *phase, const Job *first, const Pb__Event *sent, phase_event event) {
    phase_id id = first->id;
    size_t refusals = 0;

    if (first->joined > 0)
        event.added = MIN(event.added, 1);
    for (size_t i = 0, count = first->joined + 1U; i < count; i++) {
        phase_event own = event;
        own.job += event.job ? i : 0;
        if (refusals < sent->n_refused && sent->refused[refusals] == i) {
            refusals++;
            own.status = PHASE_ERROR;
            own.error = ESTALE;
            own.message = "the worker no longer holds the message: its lease is over";
        }
        callbacks_run(phase, table_find(&phase->table, id + i), &own);
    }
}

void callbacks_for_event(phase_t *phase, const Pb__Event *sent) {
    phase_file_status stat;

    enter_phase(phase, sent);
    phase_event event = callbacks_event(phase, MIN((phase_status)sent->status, PHASE_CANCELLED));
    event.last = sent->last;
    event.payload_size = sent->n_ids ? sent->payloads.len / sent->n_ids : 0;
    add_details(&event, &stat, sent);

    bool is_result = event.status == PHASE_OK || event.status == PHASE_ERROR;
    const char *part = (const char *)sent->parts.data;
    for (size_t i = 0; i < sent->n_ids; i++) {
        Job *job = table_find(&phase->table, sent->ids[i]);

        if (i < sent->n_part_sizes) {
            event.data = part;
            event.size = sent->part_sizes[i];
            part += event.size + 1;
        }

        /* Rule 5: a cancel overtakes an event that is on its way. */
        if (!job || (job->cancelled && !job->has_effect && is_result))
            continue;
        if (job->saved && !event.last)
            saved_advance(job->saved, sent);
        if (event.payload_size > 0)
            event.payload = sent->payloads.data + i * event.payload_size;
        if (job->joined > 0 || sent->n_refused > 0)
            run_joined(phase, job, sent, event);
        else if (job->handler && job->handler->hear)
            job->handler->hear(phase, job, sent, event);
        else
            callbacks_run(phase, job, &event);
    }
}

void callbacks_end(phase_t *phase, Job *job, phase_status status, int error, const char *message) {
    phase->stage = PHASE_CLOSE;
    phase_event event = callbacks_event(phase, PHASE_CANCELLED);
    if (!job->cancelled || job->has_effect) {
        event.status = status;
        event.error = error;
        event.message = message;
    }
    call_back(phase, job, &event);
}

void callbacks_end_all(phase_t *phase, phase_status status, int error, const char *message) {
    while (phase->table.count > 0)
        callbacks_end(phase, CONTAINER_OF(phase->table.jobs.next, Job, link), status, error,
                      message);
}
