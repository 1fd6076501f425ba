#include "loop/zone_watch.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>

#define GONE (IN_DELETE_SELF | IN_MOVE_SELF)
#define ARRIVALS (IN_CREATE | IN_MOVED_TO)
#define REWRITTEN (IN_CLOSE_WRITE | IN_ATTRIB) /* the latter when it loses one of several names */

enum {
    MOST_LINKS = 8,
    MOST_PATHS = 1024,
};

static int add_watch(ZoneWatch *watch, const char *path, uint32_t events) {
    int number = inotify_add_watch(watch->inotify.fd, path, events | IN_MASK_ADD);
    if (number < 0)
        return -errno;
    watch->last_number = MAX(watch->last_number, number);
    return 0;
}

/* `folder` is empty for the working directory, and else ends with a slash. */
static int watch_entry(ZoneWatch *watch, const char *folder, const char *path) {
    int r = add_watch(watch, path, IN_DONT_FOLLOW | IN_ONLYDIR | GONE);
    if (r == -ENOTDIR)
        r = add_watch(watch, path, IN_DONT_FOLLOW | GONE | REWRITTEN);
    if (r != -ENOENT)
        return r;

    r = add_watch(watch, *folder ? folder : ".", ARRIVALS);
    if (r < 0)
        return r;
    return add_watch(watch, path,
                     IN_DONT_FOLLOW | GONE | REWRITTEN); /* it may have come meanwhile */
}

/* Watches each part of the path, and of the links in it. */
static int watch_path(ZoneWatch *watch, const char *path, int links_left) {
    char folder[PATH_MAX], entry[PATH_MAX], target[PATH_MAX];

    for (const char *name = path + strspn(path, "/"); *name; name += strspn(name, "/")) {
        snprintf(folder, sizeof(folder), "%.*s", (int)(name - path), path);
        name += strcspn(name, "/");
        snprintf(entry, sizeof(entry), "%.*s", (int)(name - path), path);
        int r = watch_entry(watch, folder, entry);
        if (r < 0 && r != -EACCES) /* a folder that cannot be read may still be passed */
            return r;

        ssize_t size = readlink(entry, target, sizeof(target));
        if (size < 0)
            continue;
        if (links_left == 0)
            return -ELOOP;
        if (snprintf(entry, sizeof(entry), "%s%.*s", *target == '/' ? "" : folder, (int)size,
                     target) >= (int)sizeof(entry))
            return -ENAMETOOLONG;
        r = watch_path(watch, entry, links_left - 1);
        if (r < 0)
            return r;
    }
    return 0;
}

/* Without memory, the path is only watched once more. */
static void note_path(ZoneWatch *watch, const char *path) {
    size_t size = strlen(path) + 1;
    const char **item = malloc(sizeof(*item) + size);

    if (!item)
        return;
    *item = memcpy(item + 1, path, size);
    if (watch->paths.count == MOST_PATHS)
        map_clear(&watch->paths, free);
    if (map_add(&watch->paths, item) < 0)
        free(item);
}

int zone_watch_add(ZoneWatch *watch, const char *path) {
    if (map_find_name(&watch->paths, path))
        return 0;
    if (watch->inotify.fd < 0)
        watch->inotify.fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (watch->inotify.fd < 0)
        return -errno;

    int r = loop_watch(watch->loop, &watch->inotify, EPOLLIN);
    if (r == 0)
        r = watch_path(watch, path, MOST_LINKS);
    if (r < 0 && r != -ENOENT)
        return r;
    note_path(watch, path);
    return 1;
}

/* Closing the instance would make the loop wait for the kernel. */
static void drop_files(ZoneWatch *watch) {
    for (; watch->first_number <= watch->last_number; watch->first_number++)
        inotify_rm_watch(watch->inotify.fd, watch->first_number);
    map_clear(&watch->paths, free);
}

void zone_watch_unref(ZoneWatch *watch) {
    assert(watch->users > 0);
    if (--watch->users == 0)
        drop_files(watch);
}

static void on_events(Watcher *watcher, uint32_t events) {
    ZoneWatch *watch = CONTAINER_OF(watcher, ZoneWatch, inotify);
    _Alignas(struct inotify_event) char bytes[PATH_MAX];
    bool changed = false;

    ssize_t size = read(watcher->fd, bytes, sizeof(bytes));
    for (ssize_t offset = 0; offset < size;) {
        const struct inotify_event *event = (const void *)(bytes + offset);
        if (event->mask != IN_IGNORED)
            changed = true;
        offset += (ssize_t)(sizeof(*event) + event->len);
    }
    if (changed) {
        drop_files(watch);
        watch->changed(watch);
    }
}

void zone_watch_setup(ZoneWatch *watch, Loop *loop, void (*changed)(ZoneWatch *watch)) {
    *watch = (ZoneWatch){
        .loop = loop,
        .inotify = {.fd = -1, .ready = on_events},
        .changed = changed,
        .first_number = 1,
        .paths = MAP_BY_NAME,
    };
}

void zone_watch_destroy(ZoneWatch *watch) {
    loop_close(watch->loop, &watch->inotify);
    map_clear(&watch->paths, free);
}
