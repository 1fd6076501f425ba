#include "keeper/capture.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "keeper/keeper.h"
#include "proto/grown_logs.h"

#define LOGGER_NAME "phased-logger"

#define LATE_OUTPUT_STEP (64 * KIB)

/* Enough to empty the largest pipe that a user can make, though a child may keep filling it. */
#define DRAINING_READS (MIB / LOG_CHUNK_MOST)

enum {
    FDS_PER_CAPTURE = 3,
    SPARE_FDS = 32 /* so that commands can be stopped when no more can be started */
};

typedef struct Pipe {
    Watcher watcher;
    Capture *capture;
    LogStream stream;
} Pipe;

struct Capture {
    LedgerSlot *slot; /* NULL once it has been released */
    List link;        /* in `leftovers`, from then on */
    Pipe out, err;
    LogWriter log;
    size_t unreported; /* bytes that came after its release */
};

static CaptureOwner owner;
static size_t count, most; /* of captures */
static List leftovers = LIST_INIT(leftovers);

static void report_late_output(Capture *capture) {
    capture->unreported = 0;
    if (!owner.may_make_files())
        return;
    grown_logs_add(".", capture->log.name.job);
    owner.on_log_grown(capture->log.name.job);
}

/* One read in a turn, so that no command starves another. True if there may be more. */
static bool pump(Pipe *pipe) {
    static uint8_t bytes[LOG_CHUNK_MOST];
    Capture *capture = pipe->capture;

    ssize_t size = read(pipe->watcher.fd, bytes, sizeof(bytes));
    if (size == 0)
        loop_close(owner.loop, &pipe->watcher);
    if (size <= 0)
        return false;

    if ((size_t)size <= capture->log.room || owner.may_make_files())
        log_write(&capture->log, (LogChunk){pipe->stream, bytes, (size_t)size});
    else
        capture->log.cut = capture->log.owes_gap = true;
    if (capture->slot) {
        capture->slot->log_size = capture->log.size;
        capture->slot->log_cut = capture->log.cut;
    } else {
        capture->unreported += (size_t)size;
    }
    if (capture->unreported >= LATE_OUTPUT_STEP)
        report_late_output(capture);
    return true;
}

static void free_if_done(Capture *capture) {
    if (capture->slot || capture->out.watcher.fd >= 0 || capture->err.watcher.fd >= 0)
        return;
    if (capture->unreported > 0)
        report_late_output(capture);
    log_writer_close(&capture->log);
    list_remove(&capture->link);
    free(capture);
    if (--count == 0 && owner.on_none)
        loop_defer(owner.loop, owner.on_none);
}

static void on_ready(Watcher *watcher, uint32_t events) {
    Pipe *pipe = CONTAINER_OF(watcher, Pipe, watcher);

    if (events & EPOLLIN)
        pump(pipe);
    else
        loop_close(owner.loop, watcher);
    free_if_done(pipe->capture);
}

/* ---- The logger ---- */

/* The keeper has no descriptor that would outlast an exec, so that flag marks those to keep. */
static void close_all_others(void) {
    fcntl(KEEPER_FOLDER_FD, F_SETFD, 0);
    LIST_EACH(Capture, capture, &leftovers, link) {
        fcntl(capture->out.watcher.fd, F_SETFD, 0);
        fcntl(capture->err.watcher.fd, F_SETFD, 0);
        fcntl(capture->log.fd, F_SETFD, 0);
    }
    for (int fd = 0, limit = getdtablesize(); fd < limit; fd++)
        if (fcntl(fd, F_GETFD) == FD_CLOEXEC)
            close(fd);
}

static void watch_anew(Watcher *watcher) {
    watcher->events = 0;
    if (watcher->fd >= 0 && loop_watch(owner.loop, watcher, EPOLLIN) < 0)
        _exit(EXIT_FAILURE);
}

static _Noreturn void run_logger(void) {
    Loop loop;

    prctl(PR_SET_NAME, LOGGER_NAME);
    owner.become_logger();
    close_all_others();
    if (loop_init(&loop) < 0)
        _exit(EXIT_FAILURE);
    owner.loop = &loop;
    owner.on_none = NULL;
    LIST_EACH(Capture, capture, &leftovers, link) {
        watch_anew(&capture->out.watcher);
        watch_anew(&capture->err.watcher);
    }
    while (!list_empty(&leftovers))
        if (loop_iterate(&loop) < 0)
            _exit(EXIT_FAILURE);
    _exit(EXIT_SUCCESS);
}

/* To close their pipes instead would lose their output, and kill them at their next write. */
static void hand_over_leftovers(void) {
    pid_t logger = fork();

    if (logger == 0)
        run_logger();
    if (logger < 0)
        return;
    LIST_EACH(Capture, capture, &leftovers, link) {
        loop_close(owner.loop, &capture->out.watcher);
        loop_close(owner.loop, &capture->err.watcher);
        free_if_done(capture);
    }
}

/* ---- A command's capture ---- */

int captures_init(CaptureOwner capture_owner) {
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) < 0)
        return -errno;
    owner = capture_owner;
    most = (size_t)(files.rlim_cur - MIN(SPARE_FDS, files.rlim_cur / 2)) / FDS_PER_CAPTURE;
    return 0;
}

size_t captures_count(void) {
    return count;
}

Capture *capture_new(LedgerSlot *slot, uint64_t log_limit) {
    Capture *capture = malloc(sizeof(*capture));
    if (!capture)
        return NULL;
    *capture = (Capture){
        .slot = slot,
        .link = LIST_INIT(capture->link),
        .out = {{.fd = -1, .ready = on_ready}, capture, LOG_STDOUT},
        .err = {{.fd = -1, .ready = on_ready}, capture, LOG_STDERR},
    };
    log_writer_init(&capture->log, (LogName){".", slot->job, slot->number}, log_limit);
    log_remove_from(capture->log.name);
    count++;
    if (count > most && !list_empty(&leftovers))
        hand_over_leftovers();
    return capture;
}

int capture_pipe(Capture *capture, LogStream stream) {
    Watcher *watcher = stream == LOG_STDOUT ? &capture->out.watcher : &capture->err.watcher;
    int ends[2];

    if (count > most)
        return -EMFILE;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    watcher->fd = ends[0];
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    int r = loop_watch(owner.loop, watcher, EPOLLIN);
    if (r == 0)
        return ends[1];
    fd_close(&watcher->fd);
    close(ends[1]);
    return r;
}

static void drain(Pipe *pipe) {
    for (size_t i = 0; i < DRAINING_READS && pipe->watcher.fd >= 0 && pump(pipe); i++)
        continue;
}

void capture_release(Capture *capture) {
    assert(capture->slot);
    drain(&capture->out);
    drain(&capture->err);
    if ((capture->out.watcher.fd >= 0 || capture->err.watcher.fd >= 0) && owner.may_make_files())
        log_writer_outlast(&capture->log);
    capture->slot = NULL;
    list_append(&leftovers, &capture->link);
    free_if_done(capture);
}
