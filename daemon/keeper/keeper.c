/* The keeper as a process: its start, its one connection, and its exit. */
#include "keeper/keeper.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/signals.h"
#include "common/socket.h"
#include "keeper/attempt.h"
#include "keeper/capture.h"
#include "keeper/cgroup.h"
#include "keeper/pending.h"
#include "keeper/unit_stop.h"
#include "loop/acceptor.h"
#include "loop/channel.h"
#include "loop/signals.h"
#include "proto/fields.h"
#include "proto/frame.h"
#include "proto/process_settings.h"

#define IDLE_PAUSE NS_PER_S /* how often it checks, with no daemon, whether it is still needed */
#define SHUTDOWN_PAUSE (20 * NS_PER_MS)
#define SHUTDOWN_LOG_TIME (3 * LIMIT_GRACE) /* what commands left behind gets its TERM later */

/* From either amount on, the socket may have been full, with more requests left in the daemon. */
enum {
    BACKLOG_REQUESTS = 32,
    BACKLOG_BYTES = 32 << 10,
};

typedef struct Keeper {
    Loop loop;
    Signals signals;
    SignalListener child_ended, terminated;
    Acceptor acceptor;
    Channel daemon;
    Ledger ledger;
    bool awaits_echo; /* and starts nothing until then */
    Task start, reap, flush, sync_or_exit;
    Timer idle_timer, shutdown_timer;
    bool shutting_down;
    uint64_t logs_end; /* at a shutdown, when it stops waiting for what commands left behind */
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
           !ledger_is_displaced(&keeper.ledger, KEEPER_FOLDER_FD);
}

static void restore_ledger(void) {
    if (ledger_is_displaced(&keeper.ledger, KEEPER_FOLDER_FD) && has_folder())
        ledger_write_again(&keeper.ledger, KEEPER_FOLDER_FD);
}

/* The slots are all that it knows of its commands. The next keeper reports them as lost. */
static void exit_if_ledger_is_overwritten(void) {
    if (ledger_check_overwritten(&keeper.ledger))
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
    unlink(KEEPER_SOCKET);
    int fd = socket_listen(KEEPER_SOCKET, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return;
    acceptor_close(&keeper.acceptor);
    listen_on(fd);
}

/* ---- With no daemon ---- */

static void on_sync_or_exit(Task *task) {
    if (has_daemon())
        return;
    if (keeper.unsynced)
        restore_ledger();
    if (attempts_are_idle())
        loop_stop(&keeper.loop);
    else if (keeper.unsynced)
        keeper.unsynced = ledger_sync(&keeper.ledger) < 0;
}

static void start_idle_timer(void) {
    loop_start_timer(&keeper.loop, &keeper.idle_timer, clock_now() + IDLE_PAUSE);
}

static void on_idle_timer(Task *task) {
    if (has_folder())
        restore_socket();
    else
        loop_stop(&keeper.loop);
    loop_defer(&keeper.loop, &keeper.sync_or_exit);
    start_idle_timer();
}

static void drop_daemon(void) {
    channel_close(&keeper.daemon);
    pending_clear(); /* their cancels may have been lost; the next daemon decides */
    keeper.awaits_echo = false;
    attempts_stop_attached();
    loop_defer(&keeper.loop, &keeper.sync_or_exit);
    start_idle_timer();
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

static void send_reply(Pb__KeeperReply reply) {
    reply.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&pb__keeper_reply__descriptor);
    if (frame_put(&keeper.daemon.out, &reply.base) < 0)
        hang_up();
    loop_defer(&keeper.loop, &keeper.flush);
}

static void report_run(const Pb__Run *run) {
    keeper.unsynced |= run->ending != PB__ENDING__ENDING_NONE;
    if (has_daemon())
        send_reply(
            (Pb__KeeperReply){.body_case = PB__KEEPER_REPLY__BODY_RUN, .run = (Pb__Run *)run});
    else
        loop_defer(&keeper.loop, &keeper.sync_or_exit);
}

static void report_grown_log(uint64_t job) {
    if (has_daemon() && buffer_size(&keeper.daemon.out) < BACKLOG_BYTES)
        send_reply(
            (Pb__KeeperReply){.body_case = PB__KEEPER_REPLY__BODY_LOG_GROWN, .log_grown = job});
}

static void report_withdrawn(Pb__Attempt *which) {
    send_reply(
        (Pb__KeeperReply){.body_case = PB__KEEPER_REPLY__BODY_WITHDRAWN, .withdrawn = which});
}

static void ask_for_echo(void) {
    Pb__Echo echo = PB__ECHO__INIT;

    send_reply((Pb__KeeperReply){.body_case = PB__KEEPER_REPLY__BODY_ECHO, .echo = &echo});
    keeper.awaits_echo = true;
}

static void start_first(void) {
    exit_if_ledger_is_overwritten();
    restore_ledger();
    pending_start_first();
}

/* One in a turn, so that a cancel is read, and output is logged, between any two. */
static void on_start(Task *task) {
    if (keeper.awaits_echo || keeper.shutting_down || pending_is_empty())
        return;
    start_first();
    if (!pending_is_empty())
        loop_defer(&keeper.loop, task);
}

static int add_start(const Pb__Start *start, Arena *arena) {
    if (!start->attempt)
        return -EBADMSG;
    FdList *streams = NULL;
    if (start->streams)
        streams = fd_lists_pop(&keeper.daemon.received);
    return pending_add(start, streams, arena);
}

static bool withdraw(Pb__Attempt *which) {
    if (!pending_remove(which) && !attempts_withdraw(which))
        return false;
    report_withdrawn(which);
    return true;
}

/* The daemon counts a start that is still waiting here as running, so that is made first. */
static int send_signal(const Pb__Kill *kill) {
    if (!kill->attempt)
        return -EBADMSG;
    if (!keeper.shutting_down && pending_put_first(kill->attempt))
        start_first();
    attempts_signal(kill->attempt, (int)kill->signal);
    return 0;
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
        if (pending_remove(request->stop))
            report_withdrawn(request->stop);
        else
            attempts_stop(request->stop);
        return 0;
    case PB__KEEPER_REQUEST__BODY_WITHDRAW:
        withdraw(request->withdraw);
        return 0;
    case PB__KEEPER_REQUEST__BODY_PAUSE:
        if (!withdraw(request->pause)) /* before its exec it may hold the keeper's descriptors */
            attempts_pause(request->pause);
        return 0;
    case PB__KEEPER_REQUEST__BODY_RESUME:
        attempts_resume(request->resume);
        return 0;
    case PB__KEEPER_REQUEST__BODY_KILL:
        return send_signal(request->kill);
    case PB__KEEPER_REQUEST__BODY_FORGET:
        attempts_forget(request->forget);
        return 0;
    case PB__KEEPER_REQUEST__BODY_ECHO:
        keeper.awaits_echo = false;
        return 0;
    default:
        return 0;
    }
}

static int handle_next_request(void) {
    AUTO_ARENA Arena arena = {0};
    ProtobufCMessage *request;

    int r = frame_take(&keeper.daemon.in, &pb__keeper_request__descriptor, &arena, &request);
    if (r > 0)
        r = handle((Pb__KeeperRequest *)request, &arena);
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
    if (pending_is_empty() || keeper.awaits_echo)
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
    Pb__Synced synced = PB__SYNCED__INIT;
    AUTO_ARENA Arena arena = {0};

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
    timer_stop(&keeper.idle_timer);
    exit_if_ledger_is_overwritten();
    restore_ledger();
    attempts_report_all();
    synced.epoch = keeper.ledger.header->epoch;
    synced.process = message_pack(&keeper.own.message.base, &arena);
    send_reply((Pb__KeeperReply){.body_case = PB__KEEPER_REPLY__BODY_SYNCED, .synced = &synced});
}

/* ---- At a logout or a reboot ---- */

static void exit_if_shut_down(Task *task) {
    uint64_t now = clock_now();

    if (attempts_are_stopping() || !keeper.logs_end)
        keeper.logs_end = now + SHUTDOWN_LOG_TIME;
    if (attempts_are_idle() || now > keeper.logs_end)
        loop_stop(&keeper.loop);
    else
        loop_start_timer(&keeper.loop, &keeper.shutdown_timer, now + SHUTDOWN_PAUSE);
}

/* A plain TERM does nothing, so that `pkill phased` spares the commands. */
static void on_terminated(SignalListener *listener) {
    const struct signalfd_siginfo *signal = keeper.signals.current;
    bool requested = signal->ssi_code == SI_QUEUE && signal->ssi_int == SHUTDOWN_REQUEST;

    /* Process 1 may be hidden from us, and its name changes for the last stage of a reboot. */
    bool from_manager = signal->ssi_pid == 1 || process_has_name((pid_t)signal->ssi_pid, "systemd");
    if (keeper.shutting_down || !(requested || from_manager))
        return;
    keeper.shutting_down = true;
    attempts_shut_down(!requested); /* the manager's TERM has gone to the commands too */
    exit_if_shut_down(NULL);
}

/* ---- The process ---- */

static void on_reap(Task *task) {
    exit_if_ledger_is_overwritten();
    attempts_reap();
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
    if (fchdir(KEEPER_FOLDER_FD) < 0) /* so that paths follow the folder if it is moved */
        return -errno;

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
    ledger_close(&keeper.ledger);
}

static int open_attempts(void) {
    BootId boot;

    cgroups_open();
    int r = captures_init((CaptureOwner){.loop = &keeper.loop,
                                         .may_make_files = has_folder,
                                         .become_logger = become_logger,
                                         .on_log_grown = report_grown_log,
                                         .on_none = &keeper.sync_or_exit});
    if (r == 0)
        r = boot_id_read(&boot);
    if (r == 0)
        r = ledger_open(&keeper.ledger, KEEPER_FOLDER_FD, &boot);
    if (r < 0)
        return r;
    ledger_catch_truncation(&keeper.ledger, KEEPER_FOLDER_FD);
    return attempts_init(&keeper.loop, &keeper.ledger, report_run);
}

int keeper_main(void) {
    keeper.daemon.watcher.fd = -1;
    keeper.child_ended.caught = on_child_ended;
    keeper.terminated.caught = on_terminated;
    task_init(&keeper.shutdown_timer.task, exit_if_shut_down);
    task_init(&keeper.start, on_start);
    task_init(&keeper.reap, on_reap);
    task_init(&keeper.flush, on_flush);
    task_init(&keeper.sync_or_exit, on_sync_or_exit);
    task_init(&keeper.idle_timer.task, on_idle_timer);

    /* Nobody listens for INT or HUP, so they do nothing. */
    if (detach() < 0 || loop_init(&keeper.loop) < 0 ||
        signals_init(&keeper.signals, &keeper.loop) < 0 || open_attempts() < 0)
        return EXIT_FAILURE;
    process_settings_read_with_privileges(&keeper.own);
    signals_listen(&keeper.signals, SIGCHLD, &keeper.child_ended);
    signals_listen(&keeper.signals, SIGTERM, &keeper.terminated);
    listen_on(KEEPER_LISTENER_FD);
    start_idle_timer();

    int r = loop_run(&keeper.loop);
    acceptor_close(&keeper.acceptor); /* first, so that a new daemon starts the next keeper */
    if (attempts_are_idle())
        ledger_mark_clean(&keeper.ledger);
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
