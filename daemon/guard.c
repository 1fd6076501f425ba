#include "guard.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>

#include "proto/log.h"
#include "service/journal.h"
#include "state/folder.h"
#include "store/vfs.h"

/* A file that is made while `rm -r` is at work would make that fail. */
#define QUIET_TIME (200 * NS_PER_MS)

#define OF_ENTRIES (IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_CLOSE_WRITE)
#define OF_ITSELF (IN_MOVE_SELF | IN_DELETE_SELF | IN_DONT_FOLLOW | IN_MASK_ADD)

static struct {
    Server *server;
    Loop *loop;
    Watcher inotify; /* apart from that of users' watches, which may overflow */
    int logs;        /* a watch, while it waits for quiet */
    Timer quiet;
} guard;

static bool may_serve(void) {
    Fault *lost = &guard.server->lost;

    if (lost->number)
        return false;
    if (vfs_verify(lost) == 0)
        return true;
    journal_say(LOG_ERR, "stopping: %s", lost->message);
    loop_stop(guard.loop);
    return false;
}

static void watch_each_part(const char *path) {
    char part[PATH_MAX];

    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        snprintf(part, sizeof(part), "%.*s", (int)(end - path), path);
        inotify_add_watch(guard.inotify.fd, part, OF_ITSELF);
    }
}

/* What it cannot watch is still found out, by the next client or the next commit. */
static void watch_files(void) {
    const Places *places = guard.server->places;
    char resolved[PATH_MAX];

    if (inotify_add_watch(guard.inotify.fd, state_folder_path(), OF_ENTRIES | IN_MASK_ADD) < 0)
        return;
    watch_each_part(places->state);
    if (realpath(places->state, resolved))
        watch_each_part(resolved);
    if (*places->public_socket) /* a change in the count of links is one of attributes */
        inotify_add_watch(guard.inotify.fd, places->public_socket, OF_ITSELF | IN_ATTRIB);
}

static void on_quiet(Task *task) {
    inotify_rm_watch(guard.inotify.fd, guard.logs);
    guard.logs = -1;
    if (!may_serve())
        return;
    server_restore_sockets(guard.server);
    watch_files();
}

/* The logs are what takes `rm -r` its time. */
static void wait_for_quiet(void) {
    char logs[PATH_MAX];

    snprintf(logs, sizeof(logs), "%s/" LOG_FOLDER, state_folder_path());
    if (guard.logs < 0)
        guard.logs = inotify_add_watch(guard.inotify.fd, logs, IN_DELETE);
    loop_start_timer(guard.loop, &guard.quiet, clock_now() + QUIET_TIME);
}

static bool matters(const struct inotify_event *event) {
    if (event->mask & IN_CLOSE_WRITE)
        return strncmp(event->name, STORE_FILE, strlen(STORE_FILE)) == 0;
    return event->mask != IN_IGNORED;
}

static void on_events(Watcher *watcher, uint32_t events) {
    _Alignas(struct inotify_event) char bytes[4096];
    ssize_t size = read(watcher->fd, bytes, sizeof(bytes));

    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)(bytes + at);
        if (matters(event))
            wait_for_quiet();
        at += (ssize_t)(sizeof(*event) + event->len);
    }
}

void guard_open(Server *server) {
    guard.server = server;
    guard.loop = &server->runtime->loop;
    guard.logs = -1;
    guard.inotify = (Watcher){.fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK), .ready = on_events};
    task_init(&guard.quiet.task, on_quiet);
    server->may_serve = may_serve;

    if (guard.inotify.fd >= 0)
        loop_watch(guard.loop, &guard.inotify, EPOLLIN);
    watch_files();
    on_quiet(&guard.quiet.task); /* for what happened before the watches were there */
}

void guard_close(void) {
    timer_stop(&guard.quiet);
    loop_close(guard.loop, &guard.inotify);
}
