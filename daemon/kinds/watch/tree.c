#include "kinds/watch/tree.h"

#include <dirent.h>
#include <fcntl.h>

#include "kinds/watch/digest.h"
#include "kinds/watch/gitignore.h"

struct Directory {
    const char *name;
    SourceListener listener;
    Tree *tree;
    Directory *parent;
    Map children;
    List in_unlisted, in_stale;
    GitIgnore *gitignore; /* or NULL */
    uint64_t inode;
    EntrySet entries;
    bool is_new;
    bool was_listed;  /* a further listing is only for new rules, and reports nothing */
    bool held_wanted; /* something that counts has been seen below it */
    char storage[];
};

/* The path of an entry, which is built from its end. */
typedef struct Location {
    const char *absolute, *below;
    char storage[PATH_MAX];
} Location;

static void on_event(SourceListener *listener, uint32_t mask, const char *name);

static Scan *scan_of(const Tree *tree) {
    return tree->route->sources->scan;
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
    ret->absolute = start;
    if (start == end || strcmp(root, "/") != 0)
        ret->absolute = prepend(start, root, root_length);
    return 0;
}

/* ---- Directories ---- */

static void directory_free(void *pointer) {
    Directory *directory = pointer;
    Tree *tree = directory->tree;

    map_clear(&directory->children, directory_free);
    list_remove(&directory->in_unlisted);
    list_remove(&directory->in_stale);
    gitignore_free(directory->gitignore);
    sources_stop_listening(&directory->listener);
    entry_set_free(&directory->entries, &tree->digest);
    scan_free(scan_of(tree), directory, sizeof(*directory) + strlen(directory->name) + 1);
}

static int directory_add(Tree *tree, Directory *parent, const char *name, bool is_new) {
    size_t size = strlen(name) + 1;
    Directory *directory = scan_alloc(scan_of(tree), sizeof(*directory) + size);
    if (!directory)
        return -ENOMEM;
    directory->name = memcpy(directory->storage, name, size);
    directory->listener.notify = on_event;
    directory->tree = tree;
    directory->parent = parent;
    directory->children = MAP_BY_NAME;
    directory->is_new = is_new;
    list_init(&directory->in_stale);
    list_append(&tree->unlisted, &directory->in_unlisted);

    if (!parent) {
        tree->root = directory;
    } else if (map_add(&parent->children, directory) < 0) {
        directory_free(directory);
        return -ENOMEM;
    }
    return 0;
}

static void directory_remove(Directory *directory) {
    map_remove(&directory->parent->children, directory);
    directory_free(directory);
}

static void list_again(Directory *directory) {
    if (!list_linked(&directory->in_unlisted))
        list_append(&directory->tree->unlisted, &directory->in_unlisted);
}

/* ---- What counts ---- */

static bool follows_git(const Tree *tree) {
    return tree->filter->step->spec->watch->gitignore;
}

static void mark_stale(void *pointer) {
    Directory *directory = pointer;

    if (!list_linked(&directory->in_stale))
        list_append(&directory->tree->stale, &directory->in_stale);
}

/* The old rules go last, so that their files are watched throughout. */
static void read_rules(Directory *directory, const char *path) {
    const Tree *tree = directory->tree;
    GitIgnore blank = {.sources = tree->route->sources, .changed = mark_stale, .owner = directory};
    GitIgnore *old = directory->gitignore;

    directory->gitignore =
        gitignore_read(&blank, (GitPlace){path, !directory->parent, tree->filter->step->caller});
    gitignore_free(old);
}

void tree_refresh(Tree *tree) {
    Location location;

    for (Directory *directory; (directory = LIST_POP(&tree->stale, Directory, in_stale));) {
        if (locate(directory, "", &location) == 0)
            read_rules(directory, location.absolute);
        list_again(directory);
    }
}

static bool git_ignores(const Directory *directory, const char *path, bool is_directory) {
    if (!follows_git(directory->tree))
        return false;
    for (; directory; directory = directory->parent) {
        if (!directory->gitignore)
            continue;
        Match match = gitignore_match(directory->gitignore, path, is_directory);
        if (match != MATCH_NONE || directory->gitignore->is_top)
            return match == MATCH_PLAIN;
    }
    return false;
}

static Verdict judge(Directory *directory, const char *path, bool is_directory) {
    Verdict verdict = filter_judge(directory->tree->filter, path, is_directory,
                                   git_ignores(directory, path, is_directory));

    for (; verdict == FILTER_KEEP && directory && !directory->held_wanted;
         directory = directory->parent)
        directory->held_wanted = true;
    return verdict;
}

/* ---- Changes from before a directory was watched ---- */

/* Files get their times from the coarse clock, so until its next tick none is later than this. */
static bool may_be_before_a_file(uint64_t time) {
    return time != NEVER && clock_read(CLOCK_REALTIME_COARSE) >= time;
}

static bool compares_times(const Tree *tree) {
    return may_be_before_a_file(tree->times.started_at) ||
           (tree->times.away_since != NEVER && !tree->changed_while_away);
}

static void report_early_change(Tree *tree, const Location *location) {
    struct statx status;
    Pb__Change change = PB__CHANGE__CHANGE_MODIFIED;
    int flags = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC;

    if (statx(AT_FDCWD, location->absolute, flags, STATX_BTIME, &status) == 0 &&
        status.stx_mask & STATX_BTIME &&
        (uint64_t)status.stx_btime.tv_sec * NS_PER_S + status.stx_btime.tv_nsec >=
            tree->times.started_at)
        change = PB__CHANGE__CHANGE_CREATED;
    scan_report(scan_of(tree), FINDING_EARLY_CHANGE, change, location->below);
}

/* `listed`: it is a directory whose entries are watched. Its time is all that a removal leaves. */
static void compare_times(Tree *tree, const struct stat *status, const Location *location,
                          bool listed) {
    bool by_entries = file_changed_by_entries(status);

    if (by_entries && !listed)
        return;
    if (file_changed_at(status) >= tree->times.started_at)
        report_early_change(tree, location);
    if (file_changed_at(status) >= tree->times.away_since &&
        !(by_entries && tree->times.digest_known))
        tree->changed_while_away = true;
}

/* ---- Listing ---- */

static bool is_directory(DIR *stream, const struct dirent *entry) {
    struct stat status;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(dirfd(stream), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(status.st_mode);
}

/* A subdirectory may be a mount that hangs, so the times that the kernel has must do for it. */
static bool read_times(DIR *stream, const char *name, bool is_subdirectory, struct stat *ret) {
    struct statx cached;

    if (!is_subdirectory)
        return fstatat(dirfd(stream), name, ret, AT_SYMLINK_NOFOLLOW) == 0;
    if (statx(dirfd(stream), name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC,
              STATX_TYPE | STATX_MTIME | STATX_CTIME, &cached) < 0)
        return false;
    *ret = (struct stat){
        .st_mode = cached.stx_mode,
        .st_mtim = {.tv_sec = cached.stx_mtime.tv_sec, .tv_nsec = (int)cached.stx_mtime.tv_nsec},
        .st_ctim = {.tv_sec = cached.stx_ctime.tv_sec, .tv_nsec = (int)cached.stx_ctime.tv_nsec},
    };
    return true;
}

static int list_entry(Directory *directory, DIR *stream, const struct dirent *entry,
                      bool with_times) {
    Tree *tree = directory->tree;
    const char *name = entry->d_name;
    Location location;
    struct stat status;

    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return 0;
    Directory *child = map_find_name(&directory->children, name);
    if (child && !directory->was_listed)
        return 0;
    bool is_subdirectory = is_directory(stream, entry);
    int r = locate(directory, name, &location);
    if (r < 0)
        return r;

    Verdict verdict = judge(directory, location.absolute, is_subdirectory);
    bool counts = verdict == FILTER_KEEP, is_new = directory->is_new && !directory->was_listed;
    bool descend = tree->recursive && is_subdirectory && (counts || verdict == FILTER_PASS_THROUGH);
    if (counts && is_new)
        scan_report(scan_of(tree), FINDING_CHANGE, PB__CHANGE__CHANGE_CREATED, location.below);
    if (counts && with_times && !descend && read_times(stream, name, is_subdirectory, &status))
        compare_times(tree, &status, &location, false);
    if (counts && tree->keeps_digest)
        r = entry_set_append(&directory->entries, entry_hash(directory->inode, location.below),
                             &tree->digest);

    if (child && descend)
        list_again(child);
    else if (child && is_subdirectory)
        directory_remove(child);
    else if (r == 0 && descend)
        r = directory_add(tree, directory, name, is_new);
    return r;
}

static int list_directory(Directory *directory) {
    Tree *tree = directory->tree;
    Location location;
    struct stat status;

    int r = locate(directory, "", &location);
    if (r == 0 && !directory->listener.source) {
        r = sources_listen(tree->route->sources, &directory->listener, location.absolute,
                           IN_ENTRIES | IN_CONTENTS);
        if (r >= 0 && follows_git(tree))
            read_rules(directory, location.absolute);
    }
    bool with_times = !directory->is_new && compares_times(tree);
    if (r < 0 || !(directory->is_new || tree->recursive || tree->keeps_digest || with_times))
        return r;

    DIR *stream = opendir(location.absolute);
    if (!stream)
        return -errno;
    entry_set_free(&directory->entries, &tree->digest);
    if (fstat(dirfd(stream), &status) == 0) {
        directory->inode = status.st_ino;
        if (with_times)
            compare_times(tree, &status, &location, true);
    }
    for (const struct dirent *entry;
         r == 0 && scan_goes_on(scan_of(tree)) && (entry = readdir(stream));)
        r = list_entry(directory, stream, entry, with_times);
    closedir(stream);
    entry_set_sort(&directory->entries);
    return r;
}

/* A directory that is gone, or may not be read, stays unwatched until its parent has news of it. */
void tree_walk(Tree *tree) {
    while (scan_goes_on(scan_of(tree)) && !list_empty(&tree->unlisted)) {
        Directory *directory = LIST_POP(&tree->unlisted, Directory, in_unlisted);
        int r = list_directory(directory);
        directory->was_listed = true;
        if (r == -ENOENT || r == -ENOTDIR || (r == -EACCES && directory->parent))
            sources_stop_listening(&directory->listener);
        else
            scan_fail(scan_of(tree), r);
    }
}

/* ---- Events ---- */

static int update_digest(Directory *directory, uint32_t mask, const Location *location) {
    Tree *tree = directory->tree;

    if (!tree->keeps_digest || !(mask & IN_ENTRIES))
        return 0;
    uint64_t hash = entry_hash(directory->inode, location->below);
    if (mask & IN_ARRIVED)
        return entry_set_add(&directory->entries, hash, &tree->digest);
    entry_set_remove(&directory->entries, hash, &tree->digest);
    return 0;
}

static int handle_event(Directory *directory, uint32_t mask, const char *name) {
    Tree *tree = directory->tree;
    Location location;

    int r = locate(directory, name, &location);
    if (r < 0)
        return r;
    if (follows_git(tree) && gitignore_depends_on(name, mask))
        mark_stale(directory);
    Verdict verdict = judge(directory, location.absolute, mask & IN_ISDIR);
    if (verdict == FILTER_EDITOR_FILE)
        scan_report(scan_of(tree), FINDING_EDITING, 0, "");
    bool counts = verdict == FILTER_KEEP;
    if ((!counts && verdict != FILTER_PASS_THROUGH) || event_is_exchange(mask, location.absolute))
        return 0;
    r = counts ? update_digest(directory, mask, &location) : 0;
    if (r < 0)
        return r;

    /* An exchange can put a file in the place of a directory. */
    Directory *child = NULL;
    if (mask & (IN_ISDIR | IN_MOVED_TO))
        child = map_find_name(&directory->children, name);
    if (child && child->is_new && mask & IN_CREATE)
        return 0; /* the listing had it too */
    /* Nothing else tells of the files that leave with a directory. */
    if (counts || (child && child->held_wanted && mask & IN_MOVED_FROM))
        scan_report_event(scan_of(tree), mask, location.below, location.absolute);

    bool may_be_readable =
        child && mask & IN_ATTRIB && !child->listener.source && !list_linked(&child->in_unlisted);
    if (child && (mask & IN_ENTRIES || may_be_readable))
        directory_remove(child);
    if (may_be_readable || (mask & IN_ISDIR && mask & IN_ARRIVED && tree->recursive))
        return directory_add(tree, directory, name, true);
    return 0;
}

static void on_event(SourceListener *listener, uint32_t mask, const char *name) {
    Directory *directory = CONTAINER_OF(listener, Directory, listener);
    Tree *tree = directory->tree;

    if (mask & IN_UNMOUNT)
        tree->unmounted = true;
    else
        scan_fail(scan_of(tree), handle_event(directory, mask, name));
}

/* ---- The tree ---- */

void tree_start(Tree *tree, bool is_new) {
    tree_clear(tree);
    if (S_ISDIR(tree->route->status.st_mode))
        scan_fail(scan_of(tree), directory_add(tree, NULL, "", is_new));
}

void tree_clear(Tree *tree) {
    if (tree->root)
        directory_free(tree->root);
    tree->root = NULL;
}
