#include "cli/batch/relay.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "cli/die.h"

Relay relay_start(Progress *progress, int signals) {
    return (Relay){
        .progress = progress,
        .signals = signals,
        .is_terminal =
            {[STDOUT_FILENO] = isatty(STDOUT_FILENO), [STDERR_FILENO] = isatty(STDERR_FILENO)},
    };
}

/* A reader that is merely slow gets a second, so that the batch can end in good order. */
static void await_room(const Relay *relay, int fd) {
    struct pollfd fds[] = {{.fd = fd, .events = POLLOUT}, {.fd = relay->signals, .events = POLLIN}};

    poll(fds, ARRAY_SIZE(fds), -1);
    if (!fds[0].revents && poll(fds, 1, 1000) == 0)
        exit(EXIT_FAILURE); /* the daemon cancels the batch */
}

/* A pipe that has room takes PIPE_BUF bytes without blocking. */
static void write_chunk(Relay *relay, LogChunk chunk) {
    int fd = chunk.stream == LOG_STDOUT ? STDOUT_FILENO : STDERR_FILENO;
    const char *bytes = chunk.bytes;

    if (relay->is_terminal[fd] && chunk.size > 0) {
        progress_erase(relay->progress);
        relay->line_is_open = bytes[chunk.size - 1] != '\n';
    }
    for (size_t done = 0; done < chunk.size;) {
        await_room(relay, fd);
        ssize_t written = write(fd, bytes + done, MIN(chunk.size - done, PIPE_BUF));
        if (written >= 0) {
            done += (size_t)written;
        } else if (errno != EAGAIN && errno != EINTR) {
            int error = errno;
            relay_end_line(relay);
            die("cannot write to standard %s: %s", fd == STDOUT_FILENO ? "output" : "error",
                strerror(error));
        }
    }
}

static void tell_loss(Relay *relay, uint64_t job, const char *cause) {
    relay_end_line(relay);
    complain("some output of job %" PRIu64 " is lost: %s", job, cause);
    relay->has_lost_output = true;
}

void relay_log(Relay *relay, uint64_t job, EndedLog log) {
    LogReader reader;
    LogChunk chunk;
    int r;

    if (log.size == 0 && !log.cut)
        return;
    log_reader_init(&reader, (LogName){relay->state_folder, job, log.attempt});
    while ((r = log_read(&reader, &chunk)) > 0) {
        if (chunk.stream == LOG_GAP)
            log.cut = true;
        else
            write_chunk(relay, chunk);
    }
    bool was_opened = reader.fd >= 0;
    log_reader_close(&reader);

    if (r < 0)
        tell_loss(relay, job, r == -EBADMSG ? "its log is damaged" : strerror(-r));
    else if (log.cut)
        tell_loss(relay, job, "its log could not be written");
    else if (!was_opened && log_size_on_disk(relay->state_folder, job) < log.size)
        tell_loss(relay, job, "its log has been removed; see PHASE_KEEP_MIB");
}

void relay_end_line(Relay *relay) {
    progress_erase(relay->progress);
    if (relay->line_is_open && relay->is_terminal[STDERR_FILENO])
        fputc('\n', stderr);
    relay->line_is_open = false;
}
