#include "kinds/watch/tree.h"

#include <fcntl.h>
#include <search.h>
#include <sys/stat.h>

#include "kinds/watch/ignore.h"

struct Directory {
    const char *name; /* first, so that a pointer to a name serves as a key */
    Subscription subscription;
    Tree *tree;
    Directory *parent;
    void *children; /* a tsearch(3) tree */
    List in_unlisted;
    unsigned clearings;
    bool is_new;
    char storage[];
};

/* The path of an entry, which is built from its end. */
typedef struct Location {
    const char *absolute, *below;
    char storage[PATH_MAX];
} Location;

static void on_event(Subscription *subscription, uint32_t mask, const char *name);

static Job *tree_job(const Tree *tree) {
    return tree->route->job;
}

static bool is_recursive(const Tree *tree) {
    return job_spec(tree_job(tree))->watch->recursive;
}

static bool is_walking(const Tree *tree) {
    return tree->listing || !list_empty(&tree->unlisted);
}

static bool is_ignored(const Tree *tree, const Location *location) {
    return ignore_matches(job_spec(tree_job(tree))->watch, location->below);
}

static char *prepend(char *start, const char *text, size_t length) {
    return memcpy(start - length, text, length);
}

/* With an empty name, it is the directory's own. */
static int locate(const Directory *directory, const char *name, Location *ret) {
    const char *root = directory->tree->route->end;
    size_t root_length = strlen(root);
    char *end = ret->storage + PATH_MAX - 1, *start = end;

    *end = '\0';
    for (; directory; name = directory->name, directory = directory->parent) {
        size_t length = strlen(name);
        if (length == 0)
            continue;
        if (root_length + 1 + length > (size_t)(start - ret->storage))
            return -ENAMETOOLONG;
        start = prepend(prepend(start, name, length), "/", 1);
    }
    ret->below = start == end ? end : start + 1;
    ret->absolute = prepend(start, root, root_length);
    return 0;
}

/* ---- Directories ---- */

static int compare_names(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static Directory *find_child(Directory *parent, const char *name) {
    Directory **found = tfind(&name, &parent->children, compare_names);
    return found ? *found : NULL;
}

static void end_listing(Tree *tree) {
    closedir(tree->stream);
    tree->stream = NULL;
    tree->listing = NULL;
}

static void directory_free(void *pointer) {
    Directory *directory = pointer;
    Tree *tree = directory->tree;

    tdestroy(directory->children, directory_free);
    if (tree->listing == directory)
        end_listing(tree);
    list_remove(&directory->in_unlisted);
    inotify_unsubscribe(&directory->subscription);
    scope_free(job_scope(tree_job(tree)), directory,
               sizeof(*directory) + strlen(directory->name) + 1);
}

static int directory_add(Tree *tree, Directory *parent, const char *name, bool is_new) {
    size_t size = strlen(name) + 1;
    Directory *directory = scope_alloc(job_scope(tree_job(tree)), sizeof(*directory) + size);
    if (!directory)
        return -ENOMEM;
    directory->name = memcpy(directory->storage, name, size);
    directory->subscription.notify = on_event;
    directory->tree = tree;
    directory->parent = parent;
    directory->clearings = tree->clearings;
    directory->is_new = is_new;
    if (!is_walking(tree))
        tree->walk_began = tree->changes->reported_at;
    list_append(&tree->unlisted, &directory->in_unlisted);
    loop_defer(&job_runtime(tree_job(tree))->loop, &tree->walk);

    if (!parent) {
        tree->root = directory;
    } else if (!tsearch(directory, &parent->children, compare_names)) {
        directory_free(directory);
        return -ENOMEM;
    }
    return 0;
}

/* ---- Listing ---- */

static bool is_since(uint64_t since, struct statx_timestamp time) {
    return time.tv_sec > 0 && (uint64_t)time.tv_sec * NS_PER_S + time.tv_nsec >= since;
}

/* Reports what happened to an entry of the listing before the walk had come this far. */
static void check_times(Tree *tree, const char *name, const Location *location) {
    struct statx status;

    if (tree->since == NEVER ||
        statx(dirfd(tree->stream), name, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH,
              STATX_CTIME | STATX_BTIME, &status) < 0 ||
        !is_since(tree->since, status.stx_ctime))
        return;
    bool born = status.stx_mask & STATX_BTIME && is_since(tree->since, status.stx_btime);
    changes_add_found(tree->changes, location->below,
                      born ? PB__CHANGE__CHANGE_CREATED : PB__CHANGE__CHANGE_MODIFIED);
}

/* Reports, once for the whole tree, that an entry changed while the daemon was away. */
static void check_absence(Tree *tree, const char *name) {
    struct statx status;

    if (tree->away_since == NEVER ||
        statx(dirfd(tree->stream), name, AT_SYMLINK_NOFOLLOW,
              STATX_TYPE | STATX_CTIME | STATX_MTIME, &status) < 0 ||
        !is_since(tree->away_since, status.stx_ctime) || is_since(tree->since, status.stx_ctime))
        return;
    bool by_its_entries = S_ISDIR(status.stx_mode) &&
                          status.stx_mtime.tv_sec == status.stx_ctime.tv_sec &&
                          status.stx_mtime.tv_nsec == status.stx_ctime.tv_nsec;
    if (by_its_entries && !is_recursive(tree))
        return;
    tree->away_since = NEVER;
    tree->walk_began = tree->changes->reported_at;
    changes_add_missed(tree->changes);
}

static int open_directory(Tree *tree, Directory *directory) {
    Location location;
    int r = locate(directory, "", &location);
    if (r < 0)
        return r;

    r = inotify_subscribe(&job_runtime(tree_job(tree))->inotify, &directory->subscription,
                          location.absolute, IN_ENTRIES | IN_CONTENTS);
    if (r < 0 || !(directory->is_new || is_recursive(tree) || tree->away_since != NEVER))
        return r;
    tree->stream = opendir(location.absolute);
    if (!tree->stream)
        return -errno;
    tree->listing = directory;
    if (!directory->is_new)
        check_times(tree, "", &location); /* all that is left of an entry that was removed */
    return 0;
}

/* A directory that is gone, or may not be read, stays unwatched until its parent has news of it. */
static int begin_listing(Tree *tree, Directory *directory) {
    int r = open_directory(tree, directory);
    if (r != -ENOENT && r != -ENOTDIR && (r != -EACCES || !directory->parent))
        return r;
    inotify_unsubscribe(&directory->subscription);
    return 0;
}

static bool is_directory(DIR *stream, const struct dirent *entry) {
    struct stat status;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(dirfd(stream), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(status.st_mode);
}

static int list_entry(Tree *tree) {
    Directory *directory = tree->listing;
    Location location;

    const struct dirent *entry = readdir(tree->stream);
    if (!entry) {
        end_listing(tree);
        return 0;
    }
    const char *name = entry->d_name;
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || find_child(directory, name))
        return 0;
    int r = locate(directory, name, &location);
    if (r < 0 || is_ignored(tree, &location))
        return r;

    bool descend = is_recursive(tree) && is_directory(tree->stream, entry);
    if (directory->is_new)
        changes_add_found(tree->changes, location.below, PB__CHANGE__CHANGE_CREATED);
    else if (!descend && is_recursive(tree))
        check_times(tree, name, &location);
    if (!directory->is_new)
        check_absence(tree, name);
    return descend ? directory_add(tree, directory, name, directory->is_new) : 0;
}

/* Takes one step, if any is left. Whether there is another, and the tree has not failed. */
static bool walk_on(Tree *tree) {
    if (!is_walking(tree))
        return false;
    int r = tree->listing ? list_entry(tree)
                          : begin_listing(tree, LIST_POP(&tree->unlisted, Directory, in_unlisted));
    if (r < 0)
        tree->failed(tree, r);
    else if (!is_walking(tree))
        job_changed(tree_job(tree));
    return r == 0 && is_walking(tree);
}

/*
 * File times come from a clock that ticks every few milliseconds. Unless the tree is small, the job
 * is not done starting before its next tick, so that the times tell earlier changes from later
 * ones.
 */
static void on_first_walk(Task *task) {
    Tree *tree = CONTAINER_OF(task, Tree, first_walk);

    if (walk_on(tree) && clock_read(CLOCK_REALTIME_COARSE) <= tree->started_at)
        agenda_add_task(job_scope(tree_job(tree)), task);
    else
        tree->since = tree->started_at;
}

static void on_walk(Task *task) {
    Tree *tree = CONTAINER_OF(task, Tree, walk);

    for (Stint stint = {0}; walk_on(tree);) {
        if (!stint_has_time(&stint)) {
            loop_defer(&job_runtime(tree_job(tree))->loop, task);
            break;
        }
    }
}

/* ---- Events ---- */

static int handle_event(Directory *directory, uint32_t mask, const char *name) {
    Tree *tree = directory->tree;
    Location location;

    int r = locate(directory, name, &location);
    if (r < 0 || is_ignored(tree, &location))
        return r;
    Directory *child = mask & IN_ISDIR ? find_child(directory, name) : NULL;
    if (child && child->is_new && mask & IN_CREATE)
        return 0; /* the listing had it too */
    changes_add_event(tree->changes, location.below, location.absolute, mask);

    bool may_be_readable =
        child && mask & IN_ATTRIB && !child->subscription.mark && !list_linked(&child->in_unlisted);
    if (child && (mask & IN_ENTRIES || may_be_readable)) {
        tdelete(child, &directory->children, compare_names);
        directory_free(child);
    }
    if (may_be_readable || (mask & IN_ISDIR && mask & IN_ARRIVED && is_recursive(tree)))
        return directory_add(tree, directory, name, true);
    return 0;
}

/* An event without a name is about the directory itself, which its parent reports too. */
static void on_event(Subscription *subscription, uint32_t mask, const char *name) {
    Directory *directory = CONTAINER_OF(subscription, Directory, subscription);

    if (directory->clearings != directory->tree->clearings)
        return;
    int r = mask & IN_UNMOUNT ? -ESTALE : *name ? handle_event(directory, mask, name) : 0;
    if (r < 0)
        directory->tree->failed(directory->tree, r);
}

/* ---- The tree ---- */

static void sweep_soon(void *pointer) {
    Directory *directory = pointer;

    list_remove(&directory->in_unlisted);
    list_append(&directory->tree->unswept, &directory->in_unlisted);
}

/* It holds the job, in which the tree lies, until it is done. */
static void sweep(Task *task) {
    Tree *tree = CONTAINER_OF(task, Tree, sweep);

    for (Stint stint = {0}; !list_empty(&tree->unswept) && stint_has_time(&stint);) {
        Directory *directory = LIST_POP(&tree->unswept, Directory, in_unlisted);
        tdestroy(directory->children, sweep_soon);
        directory->children = NULL;
        directory_free(directory);
    }
    if (list_empty(&tree->unswept))
        job_drop(tree_job(tree));
    else
        loop_add_chore(&job_runtime(tree_job(tree))->loop, task);
}

void tree_init(Tree *tree, const Route *route, Changes *changes, void (*failed)(Tree *, int)) {
    *tree = (Tree){.route = route, .changes = changes, .failed = failed};
    list_init(&tree->unlisted);
    list_init(&tree->cleared);
    list_init(&tree->unswept);
    task_init(&tree->first_walk, on_first_walk);
    task_init(&tree->walk, on_walk);
    task_init(&tree->sweep, sweep);
}

int tree_start(Tree *tree, bool is_new, uint64_t away_since) {
    tree_clear(tree);
    tree->away_since = away_since;
    if (!S_ISDIR(tree->route->mode))
        return 0;

    int r = directory_add(tree, NULL, "", is_new);
    if (r < 0 || is_new)
        return r;
    tree->walk_began = MIN(tree->walk_began, away_since);
    tree->started_at = clock_read(CLOCK_REALTIME);
    tree->since = NEVER;
    agenda_add_task(job_scope(tree_job(tree)), &tree->first_walk);
    return 0;
}

uint64_t tree_seen_until(const Tree *tree) {
    return is_walking(tree) ? tree->walk_began : tree->changes->reported_at;
}

void tree_clear(Tree *tree) {
    task_stop(&tree->first_walk);
    task_stop(&tree->walk);
    if (!tree->root)
        return;
    if (tree->listing)
        end_listing(tree);
    list_splice(&tree->cleared, &tree->unlisted);
    sweep_soon(tree->root);
    tree->root = NULL;
    tree->clearings++;
    if (!task_queued(&tree->sweep)) {
        job_hold(tree_job(tree));
        sweep(&tree->sweep);
    }
}
