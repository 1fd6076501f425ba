/* The inside of a phase_t. */
#pragma once

#include <limits.h>
#include <stdatomic.h>

#include "common/drain.h"
#include "lib/outbox.h"
#include "lib/table.h"
#include "proto/limits.h"

struct phase {
    bool *owned; /* on a page that fork() leaves blank in the child */
    Connection connection;
    Table table;
    Outbox outbox;
    Drain drain;
    Drain outside; /* the ticks and microtasks that were set outside any callback */
    phase_id last_id, last_sent_id;
    size_t referenced;
    size_t lasting;       /* jobs for whose sake it outlives the daemon */
    bool drafts_messages; /* the outbox needs messages_prepare() */

    uint64_t iteration, iteration_lead; /* how far ours is ahead of the daemon's count */
    phase_stage stage;
    bool in_phase;   /* between a phase's first event and its last Turn */
    bool calling;    /* inside phase_run(), phase_dispatch() or phase_close() */
    bool must_flush; /* the output has more than an empty answer */
    bool stopped, drain_by_phase;
    bool failed; /* in this run, with no `catch` */
    Fault uncaught;

    atomic_bool interrupted;
    int wake_fd; /* an eventfd, for phase_interrupt() */
    int poll_fd; /* phase_fd()'s epoll, or -1 */
    bool polls_for_room;

    char directory[PATH_MAX]; /* the Caller that the daemon has */
    uint32_t umask;
    char zone[LIMIT_ZONE + 2]; /* one that is too long stays so */
    Buffer environment;
    Buffer process; /* a frame with its ProcessSettings */
};

#define INHERITED_HANDLE "the handle belongs to the parent process: open another after fork"

/* In a child it breaks the handle, so that nothing reaches the descriptors that both share. */
static inline int handle_error(phase_t *phase) {
    if (!phase)
        return -ENOMEM;
    if (!*phase->owned)
        return fault_set(&phase->connection.fault, ECHILD, INHERITED_HANDLE);
    return -phase->connection.fault.number;
}

/* A callback may fork and return in both processes. The jobs stay the parent's. */
static inline void handle_call(phase_t *phase, phase_callback *callback, const phase_event *event,
                               void *context) {
    if (!callback || !*phase->owned)
        return;
    callback(phase, event, context);
    handle_error(phase);
}

/* ---- jobs.c ---- */

/* Starts the job that `kind` describes, and copies that message. NULL if the handle is broken. */
Record *job_start(phase_t *phase, Pb__Job__KindCase which, const ProtobufCMessage *kind,
                  phase_callback *then, void *context);

/* The same for a job whose result a cancel must not hide. 0 if it fails. */
phase_id job_start_effect(phase_t *phase, Pb__Job__KindCase which, const ProtobufCMessage *kind,
                          phase_callback *then, void *context);

static inline phase_id job_id(const Record *record) {
    return record ? record->id : 0;
}

/* The description of a job that has not been sent, for a setter to change. */
int job_unsent(phase_t *phase, phase_id id, Pb__Job **ret);

/* The same for a setter of one kind. -EINVAL if the job is of another. */
int job_unsent_of_kind(phase_t *phase, phase_id id, Pb__Job__KindCase kind, Pb__Job **ret);

/* Takes over the descriptor list, for the job that was started last. */
void job_attach(phase_t *phase, phase_id id, FdList *fd_list);

/* A copy that lasts until the job is sent. Past `limit` it is cut, but stays too long to pass. */
ProtobufCBinaryData job_bytes(phase_t *phase, const void *bytes, size_t size, size_t limit);

/* The same for a name, and for a list of strings that ends with NULL. */
char *job_text(phase_t *phase, const char *text);
ProtobufCBinaryData *job_strings(phase_t *phase, const char *const strings[], size_t *ret_count);

/* Sets the field of that name in an unsent job's kind, whichever kind has one. */
int job_set(phase_t *phase, phase_id job, const char *name, const void *value, size_t size);

/* ---- introduce.c ---- */

typedef enum CallerParts {
    CALLER_DIRECTORY = 1,
    CALLER_UMASK = 2,
    CALLER_ENVIRONMENT = 4, /* with the process settings */
    CALLER_ZONE = 8,
} CallerParts;

/* The next job inherits those parts of this process, as they are now. */
void job_introduce(phase_t *phase, CallerParts parts);

/* For a new connection, to which no Caller has been sent. */
void job_forget_caller(phase_t *phase);

/* Like job_bytes(), for a path that the daemon will resolve in today's working directory. */
ProtobufCBinaryData job_path(phase_t *phase, const char *path, bool may_create);

/* ---- callbacks.c ---- */

void callbacks_for_event(phase_t *phase, const Pb__Event *sent);

/* One job's callbacks for an event, and then the ticks and microtasks that are due. */
void callbacks_run(phase_t *phase, Record *record, phase_event *event);
void callbacks_drain(phase_t *phase);

/* Moves to `poll`, where a submission from outside any callback runs. */
void callbacks_enter_poll(phase_t *phase);

/* Gives a job, or each, its last event without the daemon. */
void callbacks_end(phase_t *phase, Record *record, phase_status status, int error,
                   const char *message);
void callbacks_end_all(phase_t *phase, phase_status status, int error, const char *message);

/* ---- run.c ---- */

/* Keeps phase_fd() readable while phase_dispatch() has something to do. */
void handle_update_fd(phase_t *phase);

/* Before and after the connection's descriptor is replaced. */
void handle_forget_fd(phase_t *phase);
void handle_watch_fd(phase_t *phase);
