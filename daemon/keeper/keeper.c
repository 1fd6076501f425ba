/* The keeper as a process: its start, its one connection, and its exit. */
#include "keeper/keeper.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/signals.h"
#include "common/socket.h"
#include "keeper/attempt.h"
#include "keeper/cgroup.h"
#include "keeper/pending.h"
#include "keeper/shutdown.h"
#include "loop/acceptor.h"
#include "loop/channel.h"
#include "loop/signals.h"
#include "proto/fields.h"
#include "proto/frame.h"
#include "proto/process_settings.h"

#define VIGIL NS_PER_S /* how often it asks, with no daemon, whether there is reason to stay */

/* From either amount on, the socket may have been full, with more requests left in the daemon. */
enum {
    BACKLOG_REQUESTS = 32,
    BACKLOG_BYTES = 32 << 10,
};

enum {
    FDS_PER_CAPTURE = 3,
    SPARE_FDS = 32 /* so that commands can be stopped when no more can be started */
};

typedef struct Keeper {
    Loop loop;
    Signals signals;
    SignalListener child_ended;
    Acceptor acceptor;
    Channel daemon;
    Attempts attempts;
    List pending;     /* of PendingStart */
    bool awaits_echo; /* and starts nothing until then */
    Task start, reap, flush, settle;
    Timer vigil;
    char folder_path[32], socket_path[48]; /* through KEEPER_FOLDER_FD */
    FileId socket;
    ProcessSettings own;
    bool unsynced; /* the ledger may hold a result that is nowhere else on disk */
} Keeper;

static Keeper keeper;

static bool has_daemon(void) {
    return keeper.daemon.watcher.fd >= 0;
}

/* ---- Its own files ---- */

static bool socket_is_displaced(void) {
    return !keeper.socket.inode ||
           file_is_displaced(KEEPER_FOLDER_FD, KEEPER_SOCKET, &keeper.socket);
}

/* With neither its socket nor its ledger there, nothing stops a daemon from starting another. */
static bool has_folder(void) {
    return has_daemon() || !socket_is_displaced() ||
           !ledger_is_displaced(&keeper.attempts.ledger, KEEPER_FOLDER_FD);
}

static void restore_ledger(void) {
    if (ledger_is_displaced(&keeper.attempts.ledger, KEEPER_FOLDER_FD) && has_folder())
        ledger_write_again(&keeper.attempts.ledger, KEEPER_FOLDER_FD);
}

/* The slots are all that it knows of its commands. The next keeper reports them as lost. */
static void exit_if_ledger_is_overwritten(void) {
    if (ledger_check_overwritten(&keeper.attempts.ledger))
        _exit(EXIT_FAILURE);
}

static void admit(Acceptor *acceptor, int fd);

static void listen_on(int fd) {
    file_id_read(KEEPER_FOLDER_FD, KEEPER_SOCKET, &keeper.socket);
    acceptor_init(&keeper.acceptor, &keeper.loop, fd, admit);
    acceptor_start(&keeper.acceptor);
}

/* Only for a daemon, so that it never gets in the way of one who is removing the folder. */
static void restore_socket(void) {
    if (!socket_is_displaced() || faccessat(KEEPER_FOLDER_FD, "socket", F_OK, 0) < 0)
        return;
    unlink(keeper.socket_path);
    int fd = socket_listen(keeper.socket_path, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return;
    acceptor_close(&keeper.acceptor);
    listen_on(fd);
}

/* ---- With no daemon ---- */

static void on_settle(Task *task) {
    if (has_daemon())
        return;
    if (keeper.unsynced)
        restore_ledger();
    if (attempts_are_idle(&keeper.attempts))
        loop_stop(&keeper.loop);
    else if (keeper.unsynced)
        keeper.unsynced = ledger_sync(&keeper.attempts.ledger) < 0;
}

static void keep_vigil(void) {
    loop_start_timer(&keeper.loop, &keeper.vigil, clock_now() + VIGIL);
}

static void on_vigil(Task *task) {
    if (has_folder())
        restore_socket();
    else
        loop_stop(&keeper.loop);
    loop_defer(&keeper.loop, &keeper.settle);
    keep_vigil();
}

static void drop_daemon(void) {
    channel_close(&keeper.daemon);
    pending_clear(&keeper.pending); /* their cancels may have been lost; the next daemon decides */
    keeper.awaits_echo = false;
    attempts_lose_daemon(&keeper.attempts);
    loop_defer(&keeper.loop, &keeper.settle);
    keep_vigil();
}

/* ---- With one ---- */

/* The connection ends where it is read, after the requests that the daemon has already sent. */
static void hang_up(void) {
    shutdown(keeper.daemon.watcher.fd, SHUT_RDWR);
}

static void on_flush(Task *task) {
    task_stop(&keeper.flush);
    if (has_daemon() && channel_write(&keeper.daemon) < 0)
        hang_up();
}

static void send_reply(const Pb__KeeperReply *reply) {
    if (frame_put(&keeper.daemon.out, &reply->base) < 0)
        hang_up();
    loop_defer(&keeper.loop, &keeper.flush);
}

static void report(Attempts *attempts, const Pb__Run *run) {
    Pb__KeeperReply reply = PB__KEEPER_REPLY__INIT;

    reply.body_case = PB__KEEPER_REPLY__BODY_RUN;
    reply.run = (Pb__Run *)run;
    keeper.unsynced |= run->ending != PB__ENDING__ENDING_NONE;
    if (has_daemon())
        send_reply(&reply);
    else
        loop_defer(&keeper.loop, &keeper.settle);
}

static void report_grown_log(uint64_t job) {
    Pb__KeeperReply reply = PB__KEEPER_REPLY__INIT;

    reply.body_case = PB__KEEPER_REPLY__BODY_LOG_GROWN;
    reply.log_grown = job;
    if (has_daemon() && buffer_size(&keeper.daemon.out) < BACKLOG_BYTES)
        send_reply(&reply);
}

static void report_withdrawn(Pb__Attempt *which) {
    Pb__KeeperReply reply = PB__KEEPER_REPLY__INIT;

    reply.body_case = PB__KEEPER_REPLY__BODY_WITHDRAWN;
    reply.withdrawn = which;
    send_reply(&reply);
}

static void ask_for_echo(void) {
    Pb__KeeperReply reply = PB__KEEPER_REPLY__INIT;
    Pb__Echo echo = PB__ECHO__INIT;

    reply.body_case = PB__KEEPER_REPLY__BODY_ECHO;
    reply.echo = &echo;
    send_reply(&reply);
    keeper.awaits_echo = true;
}

/* One in a turn, so that a cancel is read, and output is logged, between any two. */
static void on_start(Task *task) {
    if (keeper.awaits_echo || list_empty(&keeper.pending))
        return;

    PendingStart *first = CONTAINER_OF(keeper.pending.next, PendingStart, link);
    exit_if_ledger_is_overwritten();
    restore_ledger();
    attempts_start(&keeper.attempts, first->start, first->streams);
    pending_free(first);
    if (!list_empty(&keeper.pending))
        loop_defer(&keeper.loop, task);
}

static int add_start(const Pb__Start *start, Arena *arena) {
    if (!start->attempt)
        return -EBADMSG;
    FdList *streams = start->streams ? fd_lists_pop(&keeper.daemon.received) : NULL;
    return pending_add(&keeper.pending, start, streams, arena);
}

/* A Start can fail by itself. Other requests have no answer, so an error ends the connection. */
static int check_known(const Pb__KeeperRequest *request) {
    Fault fault;

    if (request->body_case == PB__KEEPER_REQUEST__BODY_START)
        return fields_check_outermost(&request->base, &fault);
    return fields_check_known(&request->base, &fault);
}

/* It may take over the request's arena. */
static int handle(Pb__KeeperRequest *request, Arena *arena) {
    exit_if_ledger_is_overwritten();
    if (check_known(request) < 0)
        return -EOPNOTSUPP;
    switch (request->body_case) {
    case PB__KEEPER_REQUEST__BODY_START:
        return add_start(request->start, arena);
    case PB__KEEPER_REQUEST__BODY_STOP:
        if (pending_remove(&keeper.pending, request->stop))
            report_withdrawn(request->stop);
        else
            attempts_stop(&keeper.attempts, request->stop);
        return 0;
    case PB__KEEPER_REQUEST__BODY_WITHDRAW:
        if (pending_remove(&keeper.pending, request->withdraw) ||
            attempts_withdraw(&keeper.attempts, request->withdraw))
            report_withdrawn(request->withdraw);
        return 0;
    case PB__KEEPER_REQUEST__BODY_FORGET:
        attempts_forget(&keeper.attempts, request->forget);
        return 0;
    case PB__KEEPER_REQUEST__BODY_ECHO:
        keeper.awaits_echo = false;
        return 0;
    default:
        return 0;
    }
}

static int handle_next_request(void) {
    Arena arena = {0};
    ProtobufCMessage *request;

    int r = frame_take(&keeper.daemon.in, &pb__keeper_request__descriptor, &arena, &request);
    if (r > 0)
        r = handle((Pb__KeeperRequest *)request, &arena);
    arena_free(&arena);
    return r;
}

/* All that there are, since the last may cancel what the first would start. */
static int read_requests(void) {
    Buffer *in = &keeper.daemon.in;
    size_t requests = 0, bytes = 0;

    for (;;) {
        size_t held = buffer_size(in);
        int r = channel_read(&keeper.daemon);
        if (r < 0)
            return r;
        if (buffer_size(in) == held)
            break;
        bytes += buffer_size(in) - held;
        for (; frame_ready(in); requests++) {
            r = handle_next_request();
            if (r < 0)
                return r;
        }
    }
    if (list_empty(&keeper.pending) || keeper.awaits_echo)
        return 0;
    if (requests >= BACKLOG_REQUESTS || bytes >= BACKLOG_BYTES)
        ask_for_echo();
    else
        loop_defer(&keeper.loop, &keeper.start);
    return 0;
}

static void on_daemon_ready(Watcher *watcher, uint32_t events) {
    if (events & ~(uint32_t)EPOLLOUT && read_requests() < 0)
        drop_daemon();
    else if (events & EPOLLOUT)
        loop_defer(&keeper.loop, &keeper.flush);
}

static void admit(Acceptor *acceptor, int fd) {
    Pb__KeeperReply reply = PB__KEEPER_REPLY__INIT;
    Pb__Synced synced = PB__SYNCED__INIT;
    Arena arena = {0};

    if (!socket_peer_is_us(fd)) {
        close(fd);
        return;
    }
    if (has_daemon())
        drop_daemon();
    if (channel_open(&keeper.daemon, &keeper.loop, fd, on_daemon_ready) < 0) {
        drop_daemon();
        return;
    }
    timer_stop(&keeper.vigil);
    exit_if_ledger_is_overwritten();
    restore_ledger();
    attempts_report_all(&keeper.attempts);
    synced.epoch = keeper.attempts.ledger.header->epoch;
    reply.body_case = PB__KEEPER_REPLY__BODY_SYNCED;
    reply.synced = &synced;
    synced.process = message_pack(&keeper.own.message.base, &arena);
    send_reply(&reply);
    arena_free(&arena);
}

/* ---- The process ---- */

static void on_reap(Task *task) {
    exit_if_ledger_is_overwritten();
    attempts_reap(&keeper.attempts);
    if (task_queued(&keeper.flush))
        on_flush(&keeper.flush);
}

/* After this turn's pipes, which epoll has in the order in which they were written to. */
static void on_child_ended(SignalListener *listener) {
    loop_defer(&keeper.loop, &keeper.reap);
}

static int detach(void) {
    setsid();
    prctl(PR_SET_NAME, KEEPER_NAME);
    signals_restore_defaults();
    closefrom(KEEPER_FOLDER_FD + 1);

    AUTO_CLOSE int null = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (null < 0 || dup2(null, fd) < 0)
            return -errno;
    for (int fd = KEEPER_LISTENER_FD; fd <= KEEPER_FOLDER_FD; fd++)
        if (fcntl(fd, F_SETFD, FD_CLOEXEC) < 0)
            return -errno;
    return 0;
}

static void become_logger(void) {
    keeper.daemon.watcher.fd = -1;
    ledger_close(&keeper.attempts.ledger);
}

static int open_attempts(void) {
    struct rlimit files;
    BootId boot;

    if (getrlimit(RLIMIT_NOFILE, &files) < 0)
        return -errno;
    cgroups_open();
    keeper.attempts = (Attempts){
        .loop = &keeper.loop,
        .state_folder = KEEPER_FOLDER_FD,
        .report = report,
        .captures = {.loop = &keeper.loop,
                     .state_folder = keeper.folder_path,
                     .may_make_files = has_folder,
                     .become_logger = become_logger,
                     .leftovers = LIST_INIT(keeper.attempts.captures.leftovers),
                     .on_log_grown = report_grown_log,
                     .most = (size_t)(files.rlim_cur - MIN(SPARE_FDS, files.rlim_cur / 2)) /
                             FDS_PER_CAPTURE,
                     .on_none = &keeper.settle},
    };
    return boot_id_read(&boot)
               ?: ledger_open(&keeper.attempts.ledger, KEEPER_FOLDER_FD, &boot)
               ?: attempts_recover(&keeper.attempts);
}

int keeper_main(void) {
    snprintf(keeper.folder_path, sizeof(keeper.folder_path), "/proc/self/fd/%d", KEEPER_FOLDER_FD);
    snprintf(keeper.socket_path, sizeof(keeper.socket_path), "%s/" KEEPER_SOCKET,
             keeper.folder_path);
    keeper.daemon.watcher.fd = -1;
    keeper.child_ended.caught = on_child_ended;
    list_init(&keeper.pending);
    task_init(&keeper.start, on_start);
    task_init(&keeper.reap, on_reap);
    task_init(&keeper.flush, on_flush);
    task_init(&keeper.settle, on_settle);
    task_init(&keeper.vigil.task, on_vigil);

    /* Nobody listens for INT or HUP, so they do nothing. */
    if (detach() < 0 || loop_init(&keeper.loop) < 0 ||
        signals_init(&keeper.signals, &keeper.loop) < 0 || open_attempts() < 0)
        return EXIT_FAILURE;
    process_settings_read_with_privileges(&keeper.own);
    signals_listen(&keeper.signals, SIGCHLD, &keeper.child_ended);
    shutdown_listen(&keeper.signals, &keeper.attempts);
    listen_on(KEEPER_LISTENER_FD);
    keep_vigil();

    int r = loop_run(&keeper.loop);
    acceptor_close(&keeper.acceptor); /* first, so that a new daemon starts the next keeper */
    if (attempts_are_idle(&keeper.attempts))
        ledger_mark_clean(&keeper.attempts.ledger);
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
