/*
 * libphase: callbacks in the order of Node's event loop, from the user's phased.
 *
 *     phase_t *phase = phase_open();
 *     phase_after(phase, 10 * PHASE_MS, ring, NULL);
 *     phase_read(phase, "app.conf", loaded, NULL);
 *     if (phase_run(phase) != 0)
 *         fprintf(stderr, "%s\n", phase_error(phase));
 *     phase_close(phase);
 *
 * A handle belongs to the process that opened it, and to one thread at a time. After fork(), the
 * child's copy is broken with ECHILD and runs no callback. The library has no threads, globals or
 * signal handlers. docs/library.md is its manual.
 */
#ifndef PHASE_H
#define PHASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>
#include <time.h>

/* phase_file_status has a struct timespec, whose layout must be the library's. */
#if defined(__TIMESIZE) && __TIMESIZE == 32 && (!defined(_TIME_BITS) || _TIME_BITS != 64)
#error "on a 32-bit system, libphase needs -D_FILE_OFFSET_BITS=64 -D_TIME_BITS=64"
#endif

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Durations are in nanoseconds. A timer or a timeout counts from the call that sets it. */
#define PHASE_US INT64_C(1000)
#define PHASE_MS (1000 * PHASE_US)
#define PHASE_SECONDS (1000 * PHASE_MS)

typedef struct phase phase_t;

/* Names a job of one handle, and is never reused. It stays safe to pass after the job has ended. */
typedef uint64_t phase_id;

typedef enum phase_stage {
    PHASE_TIMERS,
    PHASE_PENDING,
    PHASE_PREPARE,
    PHASE_POLL,
    PHASE_CHECK,
    PHASE_CLOSE,
} phase_stage;

typedef enum phase_status {
    PHASE_OK,
    PHASE_ERROR,
    PHASE_TIMEOUT,
    PHASE_CANCELLED,
} phase_status;

typedef enum phase_state {
    PHASE_JOB_WAITING,
    PHASE_JOB_QUEUED,
    PHASE_JOB_RUNNING,
    PHASE_JOB_OK, /* a stored job in this state or a later one has ended */
    PHASE_JOB_FAILED,
    PHASE_JOB_TIMEOUT,
    PHASE_JOB_CANCELLED,
    PHASE_JOB_SKIPPED,
    PHASE_JOB_INTERRUPTED,
} phase_state;

typedef struct phase_file_status {
    const char *type; /* "file", "directory", "fifo", "socket", "character" or "block" */
    uint64_t size;
    uint32_t mode; /* the permission bits */
    uint32_t uid, gid;
    struct timespec mtime;
} phase_file_status;

typedef enum phase_socket_event {
    PHASE_SOCKET_NONE,
    PHASE_SOCKET_CONNECTED,
    PHASE_SOCKET_LISTENING,
    PHASE_SOCKET_CONNECTION,
    PHASE_SOCKET_DATA,
    PHASE_SOCKET_END,     /* the peer will send no more */
    PHASE_SOCKET_DRAINED, /* after phase_send() returned false */
    PHASE_SOCKET_CLOSED,
} phase_socket_event;

typedef enum phase_change {
    PHASE_UNCHANGED,
    PHASE_CREATED,
    PHASE_MODIFIED,
    PHASE_REMOVED,
} phase_change;

/* What an event of phase_log() has. */
typedef enum phase_part {
    PHASE_PART_NONE,
    PHASE_PART_RECORD,  /* first: the job's record, in the details */
    PHASE_PART_OUTPUT,  /* in `data` and `size`, with no NUL after them */
    PHASE_PART_ERRORS,  /* likewise, from its standard error */
    PHASE_PART_ATTEMPT, /* the next attempt begins */
    PHASE_PART_RESULT,  /* of a message: in `data` and `size` */
    PHASE_PART_EVENT,   /* of a plan: in the details */
    PHASE_PART_NOTE,    /* a `message` for the reader, with `cut` if some of the log is lost */
} phase_part;

/* One delivery of a message. Copy it to settle the message after its callback has returned. */
typedef struct phase_delivery {
    uint64_t job;           /* the message's id, as phasectl knows it */
    uint32_t attempt;       /* from 1 */
    uint64_t worker, lease; /* they name this delivery to the daemon */
} phase_delivery;

/* It and all that it points to last until the callback returns. Fields are added at the end. */
typedef struct phase_event {
    phase_id id;
    uint64_t iteration;
    phase_stage phase;
    phase_status status;
    bool last;           /* the job has ended */
    int error;           /* an errno value, unless the status is PHASE_OK */
    const char *message; /* the same for a person; never NULL */
    const void *payload; /* from phase_set_payload() */
    size_t payload_size;
    const char *data;              /* read, on: the bytes, followed by a NUL */
    size_t size;                   /* read, write, on: how many */
    uint64_t missed;               /* every: beats that passed since the last one */
    const phase_file_status *stat; /* stat */
    phase_socket_event type;       /* sockets; DATA comes in `data` and `size` */
    const char *address;           /* LISTENING: its own; CONNECTED, CONNECTION: the peer's */
    uint64_t connection;           /* CONNECTION: counted from 1 */
    unsigned ready;                /* ready: PHASE_READABLE, PHASE_WRITABLE, PHASE_HANGUP */
    uint64_t reached;              /* emit: how many listeners */
    const char *path;              /* watch: as it was given, and then the part below */
    phase_change change;           /* watch */
    bool missed_changes;           /* watch: anything under it may have changed unreported */
    uint64_t job;       /* exec, await: the stored job's id, as phasectl knows it; else 0 */
    int exit_code;      /* with `job`: as a shell gives it, or -1 if there is none */
    const char *errors; /* exec: its standard error, as `data` has its standard output */
    size_t errors_size;
    bool cut;                /* exec: one of those has only its first MiB; the log has more */
    phase_state state;       /* await, show, list */
    phase_delivery delivery; /* work: the message, whose bytes are in `data` and `size` */
    const void *details;     /* for phase_json() and its kin, or NULL */
    size_t more;             /* list, queue, log: how many events of the same page follow at once */
    uint64_t seq;            /* a plan's events, observe: counted from 1 */
    uint64_t added;          /* a detached command, put: how many ids there are from `job` on */
    const char *warning;     /* exec, plans: what the command cannot inherit; never NULL */
    uint32_t step;           /* a plan that is refused: the step at fault, from 1, or 0 */
    phase_part part;         /* log */
    uint32_t attempt;        /* log */
} phase_event;

typedef void phase_callback(phase_t *phase, const phase_event *event, void *context);

/* ---- The loop ---- */

/*
 * Connects to the daemon, and starts it if none answers. If that fails, phase_error() says why
 * and phase_run() returns the error. NULL, which every call accepts, means that memory ran out.
 */
phase_t *phase_open(void);

enum {
    PHASE_NO_START = 1,  /* fail with ECONNREFUSED if no daemon is running */
    PHASE_UNORDERED = 2, /* the daemon does not wait for callbacks, so Node's order does not hold */
};

/* The same with those flags, but it connects only when the first job needs the daemon. */
phase_t *phase_new(unsigned flags);

/*
 * From now on a lost daemon does not break the handle. It waits for the next one, starts none, and
 * sets the timers, watches, listeners and waits again. It gives up after `patience`, unless that is
 * 0 or systemd runs the daemon. `on_loss` may be NULL. A handle with a worker rides by default.
 */
void phase_ride_through(phase_t *phase, int64_t patience, phase_callback *on_loss, void *context);

typedef enum phase_manager {
    PHASE_NO_MANAGER,
    PHASE_USER_MANAGER,
    PHASE_SYSTEM_MANAGER,
} phase_manager;

/* Which systemd restarts the daemon that the handle has connected to. */
phase_manager phase_managed_by(const phase_t *phase);

/*
 * Ends the jobs that are left, with their `finally`: as cancelled, unless they have taken effect.
 * Settlements of messages are still sent. Not for use in a callback.
 */
void phase_close(phase_t *phase);

/*
 * Runs callbacks until no referenced job is left, or until phase_stop(). Returns 0; or 1 if a job
 * failed or timed out with no `catch`; or a negative errno value if the daemon was lost, in which
 * case every job has failed with that error.
 */
int phase_run(phase_t *phase);

/* Makes phase_run() return after the current phase. The jobs stay, and it can be called again. */
void phase_stop(phase_t *phase);

/*
 * The same from a signal handler or another thread. It wakes phase_run(), which returns -EINTR with
 * the handle intact. If none is running, the next one does.
 */
void phase_interrupt(phase_t *phase);

/* Why the handle is broken, or else the last failure that had no `catch`, or else NULL. */
const char *phase_error(const phase_t *phase);

/*
 * For use inside another loop: whenever phase_fd() is readable, call phase_dispatch(). It never
 * blocks, and returns 1 while a referenced job is left, else 0, or a negative errno value.
 */
int phase_fd(phase_t *phase);
int phase_dispatch(phase_t *phase);

/* Runs ticks and microtasks at the end of each phase, as Node 10 did, not after each callback. */
void phase_drain_by_phase(phase_t *phase, bool by_phase);

/* ---- Jobs ---- */

/*
 * Each call starts a job, whose `then` runs each time it fires and may be NULL. No callback runs
 * inside these calls, and a bad argument fails the job like any other error. They return 0, with
 * no callback to come, only when the handle is broken.
 */
phase_id phase_after(phase_t *phase, int64_t delay, phase_callback *then, void *context);
phase_id phase_every(phase_t *phase, int64_t period, phase_callback *then, void *context);
phase_id phase_immediate(phase_t *phase, phase_callback *then, void *context);
phase_id phase_tick(phase_t *phase, phase_callback *then, void *context);
phase_id phase_microtask(phase_t *phase, phase_callback *then, void *context);

/*
 * By the wall clock: once at "17:30", "Fri 6pm", "@1800000000" or RFC 3339, or at each time of
 * crontab(5)'s five fields. The zone is that of $TZ, else the system's; see phase_set_zone().
 */
phase_id phase_at(phase_t *phase, const char *time, phase_callback *then, void *context);
phase_id phase_cron(phase_t *phase, const char *expression, phase_callback *then, void *context);
phase_id phase_idle(phase_t *phase, phase_callback *then, void *context);
phase_id phase_prepare(phase_t *phase, phase_callback *then, void *context);

/* Fires in the next of 60 frames a second, or in as many as phase_set_count() says. */
phase_id phase_frame(phase_t *phase, phase_callback *then, void *context);

/* Fires when the process ends, or at once if there is none. */
phase_id phase_pid(phase_t *phase, pid_t pid, phase_callback *then, void *context);

/* Fires each time the daemon, not this process, gets the signal. */
phase_id phase_signal(phase_t *phase, int number, phase_callback *then, void *context);

/* Events between processes. phase_emit() copies `data`, and reaches those who listen by then. */
phase_id phase_on(phase_t *phase, const char *event, phase_callback *then, void *context);
phase_id phase_emit(phase_t *phase, const char *event, const void *data, size_t size,
                    phase_callback *then, void *context);

phase_id phase_read(phase_t *phase, const char *path, phase_callback *then, void *context);
phase_id phase_stat(phase_t *phase, const char *path, phase_callback *then, void *context);

/* Both copy `data`. phase_write() replaces the file atomically, unless it is given an offset. */
phase_id phase_write(phase_t *phase, const char *path, const void *data, size_t size,
                     phase_callback *then, void *context);
phase_id phase_append(phase_t *phase, const char *path, const void *data, size_t size,
                      phase_callback *then, void *context);

enum {
    PHASE_READABLE = 1,
    PHASE_WRITABLE = 2,
    PHASE_HANGUP = 4, /* only in events: the other end has closed, or there is an error */
};

/*
 * Fires in each `poll` in which `fd` is ready for any of `wanted`, until it is cancelled or reaches
 * its count. The job holds a copy of the descriptor until it ends, so closing `fd` does not end it.
 */
phase_id phase_ready(phase_t *phase, int fd, unsigned wanted, phase_callback *then, void *context);

/* ---- Watches: docs/watching.md ---- */

/* Fires for each change to a file or to a directory's entries. The path need not exist. */
phase_id phase_watch(phase_t *phase, const char *path, phase_callback *then, void *context);

/* One watch for several paths, up to a NULL. */
phase_id phase_watch_paths(phase_t *phase, const char *const paths[], phase_callback *then,
                           void *context);

/* For a watch that was just started. They return as phase_set_timeout() does. */
int phase_set_recursive(phase_t *phase, phase_id id);
int phase_set_debounce(phase_t *phase, phase_id id, int64_t quiet);
int phase_set_ignore(phase_t *phase, phase_id id, const char *const patterns[]); /* up to a NULL */
int phase_set_only(phase_t *phase, phase_id id, const char *const patterns[]);   /* likewise */
int phase_set_gitignore(phase_t *phase, phase_id id);
int phase_set_editor_files(phase_t *phase, phase_id id, bool reported); /* true at first */

/* ---- Sockets: docs/reference/sockets.md ---- */

/* An address is "host:port", "[v6]:port", a port alone for loopback, or a Unix socket's path. */
phase_id phase_connect(phase_t *phase, const char *address, phase_callback *then, void *context);
phase_id phase_listen(phase_t *phase, const char *address, phase_callback *then, void *context);

/* Makes a connect that was just started keep trying. It returns as phase_set_timeout() does. */
int phase_set_retry(phase_t *phase, phase_id id);

/* In the callback of a CONNECTION, makes it a job of its own. Without this it is closed. */
phase_id phase_accept(phase_t *phase, const phase_event *event, phase_callback *then,
                      void *context);

/*
 * Copies `data` and writes it, once connected. False asks the caller to wait for DRAINED before
 * it sends more. It is also false, with nothing sent, if there is no such connection.
 */
bool phase_send(phase_t *phase, phase_id connection, const void *data, size_t size);

/*
 * Both wait until all is written. phase_end() ends this side, and the connection closes when the
 * peer has ended too. phase_hang_up() closes it without waiting for the peer.
 */
void phase_end(phase_t *phase, phase_id connection);
void phase_hang_up(phase_t *phase, phase_id connection);

/* Stops and resumes reading. What has been read already still arrives. */
void phase_pause(phase_t *phase, phase_id connection);
void phase_resume(phase_t *phase, phase_id connection);

/* ---- Commands: docs/reference/commands.md ---- */

/*
 * Runs `argv`, which ends with NULL, with this process's environment, directory, umask, priority
 * and resource limits. It fires when the command has exited with 0, and otherwise fails; either
 * event has its output. The command is cancelled with the job, or when the handle is closed.
 */
phase_id phase_exec(phase_t *phase, const char *const argv[], phase_callback *then, void *context);

/*
 * For a command that was just started: the policies of `phasectl add`. They return as
 * phase_set_timeout() does, whose time includes that in the queue. A detached command fires as
 * soon as it is on disk, and then runs by itself.
 */
int phase_set_detached(phase_t *phase, phase_id id);
int phase_set_name(phase_t *phase, phase_id id, const char *name, bool replace);
int phase_set_queue(phase_t *phase, phase_id id, const char *queue);
int phase_set_priority(phase_t *phase, phase_id id, int32_t priority);
int phase_set_retries(phase_t *phase, phase_id id, uint32_t retries, int64_t backoff);
int phase_set_attempt_timeout(phase_t *phase, phase_id id, int64_t timeout);
int phase_set_after(phase_t *phase, phase_id id, const char *stored, bool whatever_its_result);
int phase_set_stdin(phase_t *phase, phase_id id, const void *data, size_t size);
int phase_set_output(phase_t *phase, phase_id id, const char *path);

/*
 * For the command that was started last: it gets copies of these descriptors as its three standard
 * streams, except where one is -1. With `fresh_input` the first is a Unix stream socket, on which
 * the writing end of a new pipe comes for each attempt.
 */
int phase_set_streams(phase_t *phase, phase_id id, const int fds[3], bool fresh_input);

/*
 * Makes a batch, which is stored whole or not at all. A command runs for each input as under
 * `--each`, and NULs in an input part its values {1}, {2}... Unless it is detached, it fires with
 * `job` and `added` once they are on disk, and then for each command that has ended, with its
 * record, and with the state folder in `path`. Only `finally` runs for the end, with the number
 * "unsuccessful". A put stores each input, in place of its own data.
 */
int phase_set_inputs(phase_t *phase, phase_id id, const struct iovec inputs[], size_t count);

/* ---- Stored jobs and queues. `stored` is a job's name, or its id in decimal ---- */

/* Both fire with the job's record as the details: now, or when it has ended, however it did. */
phase_id phase_show(phase_t *phase, const char *stored, phase_callback *then, void *context);
phase_id phase_await(phase_t *phase, const char *stored, phase_callback *then, void *context);

/* Fires when the queue has no job left. The number "unsuccessful" did not end ok. */
phase_id phase_await_queue(phase_t *phase, const char *queue, phase_callback *then, void *context);

/*
 * `each` runs for each record, for each of a schedule's `latest` runs (0 means all), or for each
 * queue (NULL means all). Only `finally` runs for the end. Options narrow a list or change a queue.
 */
phase_id phase_list(phase_t *phase, phase_callback *each, void *context);
phase_id phase_list_runs(phase_t *phase, uint64_t schedule, uint32_t latest, phase_callback *each,
                         void *context);
phase_id phase_queue(phase_t *phase, const char *name, phase_callback *each, void *context);

/*
 * `each` runs for each phase_part of what `phasectl log` prints, and `finally` at the end. An
 * `attempt` of 0 is the last or, with `follow`, the first. A timeout covers only finding the job.
 */
phase_id phase_log(phase_t *phase, const char *stored, uint32_t attempt, bool follow,
                   phase_callback *each, void *context);

typedef enum phase_action {
    PHASE_CANCEL = 1,
    PHASE_RETRY,
    PHASE_REMOVE,
    PHASE_START, /* takes one job; the event's `job` is that, or a schedule's new run */
    PHASE_PAUSE,
    PHASE_RESUME,
    PHASE_RESTART,
    PHASE_KILL,
} phase_action;

/*
 * Acts on all of `stored`, which ends with NULL, or on none. If it is NULL, acts on the jobs that
 * the options choose. Fires when that is on disk, with the numbers "changed" and "kept".
 */
phase_id phase_manage(phase_t *phase, phase_action action, const char *const stored[],
                      phase_callback *then, void *context);

/* For PHASE_KILL, PHASE_PAUSE and a list that were just started. Times are nanoseconds since 1970.
 */
int phase_set_signal(phase_t *phase, phase_id id, const char *signal); /* in place of TERM */
int phase_set_until(phase_t *phase, phase_id id, int64_t time);
int phase_set_since(phase_t *phase, phase_id id, int64_t time);

/* Lists only live jobs: all that run, schedules, services, and at least `count` of the rest. */
int phase_set_most_waiting(phase_t *phase, phase_id id, uint32_t count);

/*
 * Changes a command or a schedule in place: its `argv`, unless that is NULL, and the options that
 * this job is given. Fires, with `job`, when that is on disk.
 */
phase_id phase_edit(phase_t *phase, const char *stored, const char *const argv[],
                    phase_callback *then, void *context);

/*
 * Fires when `directory` holds a copy of the store and the logs, which serves as a state folder.
 * The handle's loop stands still while it copies.
 */
phase_id phase_backup(phase_t *phase, const char *directory, phase_callback *then, void *context);

/* ---- The jobs file: docs/reference/jobs-file.md ---- */

/*
 * Makes the daemon match the file, all or not at all. `each` runs for each job that changes, with
 * the details "verb" and "name". Only `finally` runs for the end.
 */
phase_id phase_apply(phase_t *phase, const char *path, bool dry_run, phase_callback *each,
                     void *context);

/* Fires with a jobs file in `data`, which has the live schedules and services, and the queues. */
phase_id phase_export(phase_t *phase, phase_callback *then, void *context);

/* ---- Options, as phasectl takes them ---- */

typedef enum phase_command {
    PHASE_FOR_EXEC = 1,
    PHASE_FOR_PUT = 2,
    PHASE_FOR_TRIGGER = 4,
    PHASE_FOR_LIST = 8,
    PHASE_FOR_MANAGE = 16,
    PHASE_FOR_QUEUE = 32,
} phase_command;

enum {
    PHASE_OPTION_TRIGGER = 1, /* it says when; a job takes only one such */
    PHASE_OPTION_REPEATS = 2, /* a trigger that fires more than once */
    PHASE_OPTION_LIST = 4,    /* each use adds a value */
};

typedef struct phase_option {
    const char *name;  /* without its dashes */
    const char *value; /* what --help calls its value; NULL if it takes none */
    const char *help;
    unsigned commands; /* each phase_command that takes it */
    unsigned flags;
} phase_option;

/* The table of all options, from index 0 up to a NULL. */
const phase_option *phase_option_at(size_t index);

/*
 * Gives an option to a job that was just started. `text` is NULL if it takes none. It returns as
 * phase_set_timeout() does. A bad one also fails the job, and phase_error() has the cause at once.
 */
int phase_set_option(phase_t *phase, phase_id id, const char *name, const char *text);

/* Checks now, and not when the job is sent, that its options go together. No more can follow. */
int phase_check_options(phase_t *phase, phase_id id);

/* Reads a duration such as "90s" or "1h30m", as the options do. 0 or -EINVAL. */
int phase_parse_duration(const char *text, int64_t *ret_ns);

/* Fires as the trigger among its options says, as in `phasectl wait`, but with no count at first.
 */
phase_id phase_trigger(phase_t *phase, phase_callback *then, void *context);

/* ---- An event's details: a record, a queue, a status, a span, or the event itself ---- */

/*
 * As `phasectl --json` prints them, and as a packed message of phase.proto. The result lasts until
 * the same call is made again. It is NULL if there are none, or if memory runs out.
 */
const char *phase_json(phase_t *phase, const phase_event *event);
const void *phase_packed(phase_t *phase, const phase_event *event, size_t *ret_size);

/* One field, by its name in phase.proto. They give 0 or "" if there is no such number or text. */
int64_t phase_number(const phase_event *event, const char *name);
const char *phase_text(const phase_event *event, const char *name);

/* ---- Plans: docs/reference/plans.md ---- */

typedef struct phase_plan {
    const void *steps; /* a frame for each Job of phase.proto, with parents first */
    size_t size;
    const char *title; /* that a listing shows, or NULL */
    bool drain_by_phase;
} phase_plan;

/*
 * Sends the plan at once. `each` runs for each of its events, which are the details. Only `finally`
 * runs for its end, with the number of failures that were "uncaught".
 */
phase_id phase_run_plan(phase_t *phase, const phase_plan *plan, phase_callback *each,
                        void *context);

/* Fires, with `job`, when the plan is on disk. It then runs by itself. */
phase_id phase_store_plan(phase_t *phase, const phase_plan *plan, phase_callback *then,
                          void *context);

/* ---- The daemon: docs/reference/insight.md ---- */

/*
 * The details are its status, or the jobs that it has left. Both block the loop until they fire,
 * start no daemon, and fail with ECONNREFUSED if none is running.
 */
phase_id phase_daemon_status(phase_t *phase, phase_callback *then, void *context);
phase_id phase_shutdown(phase_t *phase, phase_callback *then, void *context);

/* `each` runs for each event, or span, of the other clients; or with how many were `missed`. */
phase_id phase_observe(phase_t *phase, phase_callback *each, void *context);
phase_id phase_trace(phase_t *phase, phase_callback *each, void *context);

/* ---- Messages: docs/library.md ---- */

/*
 * Copies `data` and stores it as a message. It fires, with `job`, when that is on disk, and
 * phase_await() then gives the worker's result in `data`. It takes phase_set_name() without
 * `replace`, phase_set_priority(), phase_set_retries(), phase_set_attempt_timeout() and
 * phase_set_after(). With the option "every" or "cron", `job` is a schedule that puts the message.
 */
phase_id phase_put(phase_t *phase, const char *queue, const void *data, size_t size,
                   phase_callback *then, void *context);
int phase_set_delay(phase_t *phase, phase_id put, int64_t delay);

/*
 * A worker: `each` runs for each message that it takes, and must see to it that the message is
 * settled, then or later. Leases are renewed while the loop turns. While it has a worker, the
 * handle rides through a restart of the daemon, as after phase_ride_through().
 * phase_cancel() gives back all that the worker holds, and uses no attempt.
 */
phase_id phase_work(phase_t *phase, const char *queue, phase_callback *each, void *context);

/* For a worker that was just started. They return as phase_set_timeout() does. */
int phase_set_window(phase_t *phase, phase_id worker, uint32_t messages); /* held at once: 1 */
int phase_set_lease(phase_t *phase, phase_id worker, int64_t lease);      /* 30 s */
int phase_set_drain(phase_t *phase, phase_id worker); /* end when the queue has nothing left */

/* Runs when the worker loses a message. Of `delivery`, only `worker` and `lease` are set. */
void phase_on_revoked(phase_t *phase, phase_id worker, phase_callback *callback);

/*
 * The worker takes no more, gives back the messages whose callback has not run, and ends when the
 * others are settled. Only its `finally` runs for that end, as for that of a drain.
 */
void phase_finish(phase_t *phase, phase_id worker);

/* From a long callback: the worker's leases last at least this long from now. 0 or -errno. */
int phase_extend(phase_t *phase, phase_id worker, int64_t duration);

/*
 * Each settles a message, and fires when that is on disk. It fails with ESTALE if the lease was
 * lost. phase_fail() uses an attempt, and phase_give_back() does not. `result` and `reason` are
 * copied and may be NULL. A reason is cut to 1 KiB. A result over 1 MiB or an exit code beyond 0
 * to 255 fails the attempt, and this job with EINVAL. These jobs take no cancel and no timeout.
 */
phase_id phase_complete(phase_t *phase, phase_delivery delivery, const void *result, size_t size,
                        phase_callback *then, void *context);
phase_id phase_fail(phase_t *phase, phase_delivery delivery, int exit_code, const char *reason,
                    phase_callback *then, void *context);
phase_id phase_give_back(phase_t *phase, phase_delivery delivery, phase_callback *then,
                         void *context);

/* Gives a failure that was just started a result too. It returns as phase_set_timeout() does. */
int phase_set_result(phase_t *phase, phase_id failure, const void *result, size_t size);

/* For a failure that was just started: no further attempt, or the next only after `delay`. */
int phase_set_permanent(phase_t *phase, phase_id failure);
int phase_set_retry_after(phase_t *phase, phase_id failure, int64_t delay);

/* Tells how far the work on a message has come, from 0 to 1. 0 or -errno. */
int phase_progress(phase_t *phase, phase_delivery delivery, double fraction);

/* Marks the result of a completion or failure that was just started as the start of a longer one.
 */
int phase_set_cut(phase_t *phase, phase_id settlement);

/* ---- Any job that has not ended ---- */

/* Runs when the job fails or times out. It gets the job's context, as `finally` does. */
void phase_catch(phase_t *phase, phase_id id, phase_callback *callback);

/* Runs after the job's last event, however it ended: the place to free its context. */
void phase_finally(phase_t *phase, phase_id id, phase_callback *callback);

/* The job fires no more, and ends in `close`. A write that has taken effect reports its result. */
void phase_cancel(phase_t *phase, phase_id id);

/* An unreferenced job does not keep phase_run() from returning. */
void phase_unref(phase_t *phase, phase_id id);
void phase_ref(phase_t *phase, phase_id id);

/* ---- A job that was just started ---- */

/*
 * Call these before control returns to the loop. They give 0, -EALREADY once the job has been
 * sent, -EINVAL if its kind has no such setting, or the error of a broken handle.
 */
int phase_set_timeout(phase_t *phase, phase_id id, int64_t timeout);
int phase_set_count(phase_t *phase, phase_id id, uint32_t firings);
int phase_set_zone(phase_t *phase, phase_id id, const char *zone); /* at, cron */
int phase_set_offset(phase_t *phase, phase_id id, uint64_t offset);
int phase_set_length(phase_t *phase, phase_id id, uint64_t length);

/* Copies bytes that the daemon keeps with the job, and that its events carry back. Beyond
 * 64 KiB it gives -EMSGSIZE. */
int phase_set_payload(phase_t *phase, phase_id id, const void *payload, size_t size);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
