#include "cli/input/replay.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "cli/die.h"
#include "common/fd_list.h"

#define CHUNK (64 * KIB)

typedef struct Replay {
    int socket;  /* becomes readable when the next attempt starts */
    int kept;    /* the input itself if it is a file, else what was read of it; -1 before that */
    off_t start; /* in `kept` */
    bool is_file;
} Replay;

static mode_t input_type(void) {
    struct stat status;
    return fstat(STDIN_FILENO, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

bool replay_is_needed(void) {
    mode_t type = input_type();
    return type == S_IFREG || type == S_IFIFO || type == S_IFSOCK;
}

/* It does not exit, since the command would take that for the end of its input. */
static noreturn void give_up(const char *what) {
    complain("cannot %s: %s", what, strerror(errno));
    kill(getppid(), SIGTERM);
    for (;;)
        pause();
}

/* False if the attempt is over. */
static bool await_ready(const Replay *replay, int fd, short events) {
    struct pollfd fds[] = {{.fd = fd, .events = events}, {.fd = replay->socket, .events = POLLIN}};

    if (TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), -1)) < 0)
        give_up("wait for standard input");
    return !fds[1].revents && !(events == POLLOUT && fds[0].revents & POLLERR);
}

/* Sends what is kept beyond `offset`. False if the attempt is over. */
static bool send_kept(const Replay *replay, int pipe, off_t *offset) {
    static char bytes[CHUNK];

    for (;;) {
        ssize_t size = pread(replay->kept, bytes, sizeof(bytes), *offset);
        if (size < 0)
            give_up("read standard input");
        if (size == 0)
            return true;
        if (!await_ready(replay, pipe, POLLOUT))
            return false;
        ssize_t written = write(pipe, bytes, (size_t)size);
        if (written > 0)
            *offset += written;
    }
}

/* Moves up to `most` bytes from the input to those that are kept. False at its end. */
static bool keep_more(Replay *replay, size_t most) {
    static char bytes[CHUNK];

    ssize_t size = read(STDIN_FILENO, bytes, most);
    if (size < 0 && errno != EAGAIN)
        give_up("read standard input");
    for (ssize_t done = 0, written; done < size; done += written)
        if ((written = write(replay->kept, bytes + done, (size_t)(size - done))) < 0)
            give_up("keep standard input for a retry, in $TMPDIR or /var/tmp");
    return size != 0;
}

static int open_scratch_file(void) {
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/phasectl.XXXXXX", folder ? folder : "/var/tmp");
    int fd = mkstemp(path);
    if (fd < 0)
        give_up("keep standard input for a retry, in $TMPDIR or /var/tmp");
    unlink(path);
    return fd;
}

/*
 * A command that reads nothing must leave the input to others, such as a `while read` around it.
 * So the first bytes are only copied, to a pipe of one page, which is writable once they are read.
 * Returns their number, or 0 if the attempt or the input is over.
 */
static size_t offer_first_bytes(const Replay *replay, int pipe) {
    char bytes[PIPE_BUF];
    ssize_t size;

    if (!await_ready(replay, STDIN_FILENO, POLLIN))
        return 0;
    fcntl(pipe, F_SETPIPE_SZ, PIPE_BUF);
    if (input_type() == S_IFIFO)
        size = tee(STDIN_FILENO, pipe, sizeof(bytes), 0);
    else if ((size = recv(STDIN_FILENO, bytes, sizeof(bytes), MSG_PEEK)) > 0)
        size = write(pipe, bytes, (size_t)size);
    if (size < 0 && errno != EPIPE)
        give_up("read standard input");
    if (size <= 0 || !await_ready(replay, pipe, POLLOUT))
        return 0;
    fcntl(pipe, F_SETPIPE_SZ, CHUNK);
    return (size_t)size;
}

static void feed_attempt(Replay *replay, int pipe) {
    off_t offset = replay->start;

    fcntl(pipe, F_SETFL, O_NONBLOCK);
    if (replay->kept < 0) {
        size_t size = offer_first_bytes(replay, pipe);
        if (size == 0)
            return;
        replay->kept = open_scratch_file();
        keep_more(replay, size);
        offset = (off_t)size;
    }
    while (send_kept(replay, pipe, &offset) && !replay->is_file)
        if (!await_ready(replay, STDIN_FILENO, POLLIN) || !keep_more(replay, CHUNK))
            return;
}

static noreturn void feed_attempts(int socket) {
    Replay replay = {.socket = socket, .kept = -1, .is_file = input_type() == S_IFREG};
    FdLists fd_lists = {0};
    Buffer in = {0};

    if (replay.is_file) {
        replay.kept = STDIN_FILENO;
        replay.start = lseek(STDIN_FILENO, 0, SEEK_CUR);
    }
    while (buffer_reserve(&in, 1) && fd_lists_receive(&fd_lists, &in, 1, socket, 0) > 0) {
        FdList *fd_list = fd_lists_pop(&fd_lists);
        if (!fd_list || fd_list->count != 1)
            give_up("get the command's pipe");
        feed_attempt(&replay, fd_list->fds[0]);
        fd_list_free(fd_list);
    }
    _exit(EXIT_SUCCESS);
}

int replay_start(void) {
    int ends[2];
    sigset_t all;
    pid_t child = -1;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 || (child = fork()) < 0)
        die("cannot pass on standard input: %s", strerror(errno));
    if (child > 0) {
        close(ends[1]);
        return ends[0];
    }
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(ends[0]);
    close(STDOUT_FILENO);
    feed_attempts(ends[1]);
}
