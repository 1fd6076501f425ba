#include "service/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sysexits.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-login.h>

#include "proto/limits.h"

#define REFRESH_PAUSE (100 * NS_PER_MS)

bool supervisor_is_present(void) {
    return getenv("NOTIFY_SOCKET") != NULL;
}

int supervisor_socket(void) {
    int fd = SD_LISTEN_FDS_START;
    bool passed = sd_listen_fds(true) > 0 && sd_is_socket_unix(fd, SOCK_STREAM, 1, NULL, 0) > 0;
    return passed && fcntl(fd, F_SETFL, O_NONBLOCK) == 0 ? fd : -1;
}

/* A lock, a full disk or a file server that is away. A setting or a damaged store needs mending. */
static bool may_pass(int error) {
    switch (error) {
    case EBUSY:
    case EAGAIN:
    case ENOLCK:
    case ENOMEM:
    case EMFILE:
    case ENFILE:
    case ENOSPC:
    case EDQUOT:
    case EIO:
    case ESTALE:
    case ETIMEDOUT:
        return true;
    default:
        return false;
    }
}

int supervisor_fail(int socket, int error) {
    if (!may_pass(error))
        return EX_CONFIG;
    poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, LIMIT_START_RETRY / NS_PER_MS);
    return EX_TEMPFAIL;
}

Pb__Manager supervisor_manager(void) {
    char *unit = NULL;
    bool by_user = sd_pid_get_user_unit(0, &unit) >= 0;
    free(unit);
    return by_user ? PB__MANAGER__MANAGER_USER : PB__MANAGER__MANAGER_SYSTEM;
}

static void send_status(Task *task) {
    char line[128];
    CONTAINER_OF(task, Supervisor, refresh.task)->describe(line, sizeof(line));
    sd_notifyf(false, "STATUS=%s", line);
}

static void on_changed(Task *task) {
    Supervisor *supervisor = CONTAINER_OF(task, Supervisor, changed);
    if (supervisor->listens && !task_queued(&supervisor->refresh.task))
        loop_start_timer(supervisor->loop, &supervisor->refresh, clock_now() + REFRESH_PAUSE);
}

static void feed_watchdog(Task *task) {
    Supervisor *supervisor = CONTAINER_OF(task, Supervisor, watchdog.task);
    sd_notify(false, "WATCHDOG=1");
    loop_start_timer(supervisor->loop, &supervisor->watchdog,
                     clock_now() + supervisor->watchdog_period);
}

void supervisor_init(Supervisor *supervisor, Loop *loop,
                     void (*describe)(char *line, size_t size)) {
    *supervisor = (Supervisor){.loop = loop, .describe = describe};
    task_init(&supervisor->watchdog.task, feed_watchdog);
    task_init(&supervisor->refresh.task, send_status);
    task_init(&supervisor->changed, on_changed);
}

void supervisor_ready(Supervisor *supervisor) {
    uint64_t microseconds;

    send_status(&supervisor->refresh.task);
    supervisor->listens = sd_notify(false, "READY=1") > 0;
    if (sd_watchdog_enabled(false, &microseconds) > 0) {
        supervisor->watchdog_period = microseconds * NS_PER_US / 2;
        feed_watchdog(&supervisor->watchdog.task);
    }
}

void supervisor_stopping(Supervisor *supervisor) {
    if (supervisor->listens)
        sd_notify(false, "STOPPING=1");
}
