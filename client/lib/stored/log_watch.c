#include "lib/stored/log_watch.h"

#include <libgen.h>
#include <sys/inotify.h>

#include "proto/log.h"

typedef struct LogWatches {
    Source source;
    List all;
} LogWatches;

static void free_if_unused(phase_t *phase) {
    LogWatches *watches = phase->log_watches;

    if (!list_empty(&watches->all))
        return;
    source_remove(phase, &watches->source);
    fd_close(&watches->source.fd);
    free(watches);
    phase->log_watches = NULL;
}

static bool concerns(const LogWatch *watch, const struct inotify_event *change) {
    if (change->mask & IN_Q_OVERFLOW)
        return true;
    if (watch->descriptor >= 0)
        return change->wd == watch->descriptor;
    return (change->mask & IN_ISDIR) && change->len > 0 &&
           (strcmp(change->name, LOG_FOLDER) == 0 ||
            strtoull(change->name, NULL, 10) == watch->job);
}

static void take_changes(phase_t *phase, Source *source) {
    _Alignas(struct inotify_event) char bytes[4096];
    LogWatches *watches = phase->log_watches;
    ssize_t size = read(source->fd, bytes, sizeof(bytes));
    List due = LIST_INIT(due);

    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *change = (const void *)(bytes + at);
        LIST_EACH(LogWatch, watch, &watches->all, link) {
            if (!concerns(watch, change))
                continue;
            watch->has_new_file |= change->mask != IN_MODIFY;
            if (!list_linked(&watch->due))
                list_append(&due, &watch->due);
        }
        at += (ssize_t)(sizeof(*change) + change->len);
    }
    /* A callback may stop any of them. */
    for (LogWatch *watch; (watch = LIST_POP(&due, LogWatch, due));)
        watch->changed(phase, watch);
}

int log_watch_start(phase_t *phase, LogWatch *watch, Fault *fault) {
    LogWatches *watches = phase->log_watches;
    bool is_first = !watches;

    if (is_first) {
        watches = phase->log_watches = calloc(1, sizeof(*watches));
        if (!watches)
            return fault_system(fault, ENOMEM, "cannot watch the log");
        list_init(&watches->all);
        watches->source = (Source){inotify_init1(IN_CLOEXEC | IN_NONBLOCK), take_changes};
    }
    watch->started = true;
    watch->has_new_file = false;
    watch->descriptor = -1;
    list_init(&watch->due);
    list_append(&watches->all, &watch->link);
    if (watches->source.fd < 0 || (is_first && source_add(phase, &watches->source) < 0))
        return fault_set(fault, errno,
                         "cannot watch the log: %s; see fs.inotify.max_user_instances",
                         strerrordesc_np(errno));
    return 0;
}

void log_watch_stop(phase_t *phase, LogWatch *watch) {
    LogWatches *watches = phase->log_watches;
    bool is_shared = false;

    if (!watch->started)
        return;
    watch->started = false;
    list_remove(&watch->link);
    list_remove(&watch->due);
    LIST_EACH(LogWatch, other, &watches->all, link)
        is_shared |= other->descriptor == watch->descriptor;
    if (watch->descriptor >= 0 && !is_shared && *phase->owned)
        inotify_rm_watch(watches->source.fd, watch->descriptor);
    free_if_unused(phase);
}

/* The job's folder comes with its first byte. Until then, those above it tell of that. */
int log_watch_folder(phase_t *phase, LogWatch *watch, Fault *fault) {
    const char *state_folder = phase->connection.state_folder;
    char folder[PATH_MAX], parent[PATH_MAX];
    int inotify = phase->log_watches->source.fd;

    if (watch->descriptor >= 0)
        return 1;
    log_folder(state_folder, watch->job, folder);
    int top = inotify_add_watch(inotify, state_folder, IN_CREATE);
    inotify_add_watch(inotify, dirname(memcpy(parent, folder, PATH_MAX)), IN_CREATE);
    watch->descriptor = inotify_add_watch(inotify, folder, IN_CREATE | IN_MODIFY);
    if (watch->descriptor < 0 && (errno != ENOENT || top < 0))
        return fault_system(fault, errno, "cannot watch %s", folder);
    watch->has_new_file = watch->descriptor >= 0;
    return watch->descriptor >= 0 ? 1 : 0;
}
