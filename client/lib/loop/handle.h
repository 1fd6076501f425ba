/* The inside of a phase_t. */
#pragma once

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>

#include "common/drain.h"
#include "lib/loop/outbox.h"
#include "lib/loop/table.h"
#include "proto/limits.h"
#include "proto/schema.h"

/* For a job that the library does more for than to pass on its events. Each may be NULL. */
typedef struct Handler {
    void (*start)(phase_t *phase, Job *job); /* a local job: in place of its tick */
    void (*hear)(phase_t *phase, Job *job, const Pb__Event *sent, phase_event event);
    void (*release)(phase_t *phase, Job *job); /* before its last callbacks */
} Handler;

/* A descriptor that a job reads by itself. */
typedef struct Source {
    int fd;
    void (*ready)(phase_t *phase, struct Source *source);
} Source;

typedef struct Riding {
    bool wanted;
    size_t lasting;             /* jobs with `lasts` */
    uint64_t patience, give_up; /* the second is a reading of clock_now() */
    phase_callback *on_loss;
    void *context;
} Riding;

struct phase {
    bool *owned; /* on a page that fork() leaves blank in the child */
    unsigned flags;
    bool connected; /* it has tried to, at least */
    Connection connection;
    Table table;
    Outbox outbox;
    Drain drain;
    Drain outside; /* the ticks and microtasks that were set outside any callback */
    phase_id last_id, last_sent_id;
    size_t referenced;
    Riding riding;
    bool has_messages, has_options, has_caller; /* among the drafts */

    uint64_t iteration, iteration_lead; /* how far ours is ahead of the daemon's count */
    phase_stage stage;
    bool in_phase;   /* between a phase's first event and its last Turn */
    bool calling;    /* inside phase_run(), phase_dispatch() or phase_close() */
    bool must_flush; /* the output has more than an empty answer */
    bool stopped, drain_by_phase;
    bool failed; /* in this run, with no `catch` */
    Fault uncaught;

    atomic_bool interrupted;
    int wake_fd;    /* an eventfd, for phase_interrupt() */
    int sources_fd; /* an epoll of each Source, or -1 */
    int poll_fd;    /* phase_fd()'s epoll, or -1 */
    bool polls_for_room;
    struct LogWatches *log_watches; /* while it follows a log */

    char directory[PATH_MAX]; /* the Caller that the last draft has */
    uint32_t umask;
    char zone[LIMIT_ZONE + 2]; /* one that is too long stays so */
    Buffer environment;
    Buffer process;     /* a frame with its ProcessSettings */
    Buffer sent_caller; /* a frame with the Caller that the daemon has, but no environment */

    FILE *json; /* a stream in memory, for phase_json() */
    char *json_text;
    size_t json_size;
    Buffer packed; /* for phase_packed() */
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

static inline bool handle_rides(const phase_t *phase) {
    return phase->riding.wanted || phase->riding.lasting > 0;
}

/* ---- jobs.c ---- */

/* Starts the job that `kind` describes, and copies that message. NULL if the handle is broken. */
Job *job_start(phase_t *phase, Pb__Job__KindCase which, const ProtobufCMessage *kind,
               phase_callback *then, void *context);

/* The same for a job whose result a cancel must not hide. 0 if it fails. */
phase_id job_start_effect(phase_t *phase, Pb__Job__KindCase which, const ProtobufCMessage *kind,
                          phase_callback *then, void *context);

static inline phase_id job_id(const Job *job) {
    return job ? job->id : 0;
}

/* Starts one that the daemon does not hear of. It comes due as a tick does. */
Job *job_start_local(phase_t *phase, phase_callback *then, void *context);

/* Gives the job, unless it is NULL, a handler. Returns its state, all zeros, or NULL. */
void *job_handle(phase_t *phase, Job *job, const Handler *handler, size_t state_size);

/* The description of a job that has not been sent, for a setter to change. */
int job_unsent(phase_t *phase, phase_id id, Pb__Job **ret);

/* The same for a setter of one kind. -EINVAL if the job is of another. */
int job_unsent_of_kind(phase_t *phase, phase_id id, Pb__Job__KindCase kind, Pb__Job **ret);
int job_unsent_exec_or_put(phase_t *phase, phase_id id, Pb__Job **ret);

/* Takes over the descriptor list, for the job that was started last. */
void job_attach(phase_t *phase, phase_id id, FdList *fd_list);

/* A copy that lasts until the job is sent. Past `limit` it is cut, but stays too long to pass. */
ProtobufCBinaryData job_bytes(phase_t *phase, const void *bytes, size_t size, size_t limit);

/* The same for a name, and for a list of strings that ends with NULL. */
char *job_text(phase_t *phase, const char *text);
ProtobufCBinaryData *job_strings(phase_t *phase, const char *const strings[], size_t *ret_count);

/* Sets the field of that name in an unsent job's kind, whichever kind has one. */
int job_set(phase_t *phase, phase_id id, const char *name, const void *value);

/* ---- inherit.c ---- */

typedef enum CallerParts {
    CALLER_DIRECTORY = 1,
    CALLER_UMASK = 2,
    CALLER_ENVIRONMENT = 4, /* with the process settings */
    CALLER_ZONE = 8,
} CallerParts;

/* The next job inherits those parts of this process, as they are now. */
void job_inherit(phase_t *phase, CallerParts parts);

/* Queues all that jobs inherit on another connection than the handle's, which is new. */
Pb__Caller *caller_describe(bool with_environment, Arena *arena); /* NULL if memory runs out */
void caller_send(Connection *connection, bool with_environment);

/* For a new connection, to which no Caller has been sent. */
void job_forget_caller(phase_t *phase);

/* Like job_bytes(), for a path that the daemon will resolve in today's working directory. */
ProtobufCBinaryData job_path(phase_t *phase, const char *path, bool may_create);

/* ---- callbacks.c ---- */

void callbacks_for_event(phase_t *phase, const Pb__Event *sent);

/* One job's callbacks for an event, and then the ticks and microtasks that are due. */
void callbacks_run(phase_t *phase, Job *job, phase_event *event);
void callbacks_drain(phase_t *phase);

/* The last event of a job, here and now, with no details. */
phase_event callbacks_event(const phase_t *phase, phase_status status);

/* The same for an event that the library has made. A job that was cancelled does not hear it. */
void callbacks_fire(phase_t *phase, Job *job, phase_event event);
void callbacks_fail(phase_t *phase, Job *job, const Fault *fault);

/* Fires for one thing that the daemon has reported, or ends the job with only its `finally`. */
void callbacks_report(phase_t *phase, Job *job, phase_event event, const ProtobufCMessage *details);
void callbacks_finish(phase_t *phase, Job *job, phase_event event);

/* Reports another connection's event once for each of its ids, and counts those in `seq`. */
void callbacks_report_each(phase_t *phase, Job *job, phase_event event, const Pb__Event *reported,
                           uint64_t *seq);

/* Moves to `poll`, where a submission from outside any callback runs. */
void callbacks_enter_poll(phase_t *phase);

/* Gives a job, or each, its last event without the daemon. */
void callbacks_end(phase_t *phase, Job *job, phase_status status, int error, const char *message);
void callbacks_end_all(phase_t *phase, phase_status status, int error, const char *message);

/* ---- saved.c ---- */

/* A job as the next daemon is to get it. Its readings of the clock are this process's. */
typedef struct Saved {
    Arena arena;
    Pb__Job *spec;
    ProtobufCBinaryData caller; /* a frame, or nothing */
} Saved;

/* Before a submission: saves the drafts that can be sent again, if the handle rides through. */
void saved_add_drafts(phase_t *phase);

/* Keeps it up to date as the job fires. */
void saved_advance(Saved *saved, const Pb__Event *sent);
void saved_free(Job *job);

/* ---- recovery.c ---- */

/* The daemon is gone and the outbox is empty: fails the jobs that cannot go on. */
void recovery_begin(phase_t *phase);

/* One step towards the next daemon, which gets the jobs that were saved. */
void recovery_proceed(phase_t *phase);

/* ---- descriptors.c ---- */

/* Waits for the connection, a source or an interrupt. True if the connection is readable. */
bool handle_wait(phase_t *phase, bool *ret_source_ready);

/* 0 or a negative errno value. */
int source_add(phase_t *phase, Source *source);
void source_remove(phase_t *phase, Source *source);

/* One that is readable, or NULL. */
Source *source_next(phase_t *phase);

/* Keeps phase_fd() readable while phase_dispatch() has something to do. */
void handle_update_fd(phase_t *phase);

/* Before and after the connection's descriptor is replaced. */
void handle_forget_fd(phase_t *phase);
void handle_watch_fd(phase_t *phase);
