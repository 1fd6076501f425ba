#include "common/process/tree.h"

#include <assert.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

#include "common/clock.h"
#include "proto/limits.h"

/* Most trees end right after a signal, so the pause between checks grows with the time since. */
#define SHORTEST_PAUSE NS_PER_MS
#define LONGEST_PAUSE (100 * NS_PER_MS)

/* The machine's processes, in the order of pids, and the tree of each. */
typedef struct Search {
    const Process *processes;
    ProcessTree **owners;
    size_t count;
} Search;

static int open_cgroup_file(const ProcessTree *tree, const char *name, int flags) {
    char path[2 * sizeof(TreeLabel)];

    if (!*tree->cgroup.text)
        return -1;
    snprintf(path, sizeof(path), "%s/%s", tree->cgroup.text, name);
    return open(path, flags | O_CLOEXEC);
}

/* ---- Finding ---- */

static int compare_pid(const void *pid, const void *process) {
    return *(const pid_t *)pid - ((const Process *)process)->pid;
}

static const Process *find_pid(const Search *search, pid_t pid) {
    if (search->count == 0)
        return NULL;
    return bsearch(&pid, search->processes, search->count, sizeof(Process), compare_pid);
}

static ProcessTree **owner_of(const Search *search, const Process *process) {
    return &search->owners[process - search->processes];
}

/* A session keeps its number after its leader's death, for as long as it has any process. */
static void check_leader(ProcessTree *tree, const Search *search) {
    const Process *leader = find_pid(search, tree->leader);

    if (leader && !process_started_between(leader, tree->forked, tree->born))
        tree->leader = 0;
    if (!leader && tree->inherited)
        tree->leader = 0;
    tree->inherited = false;
}

static void claim_members(ProcessTree *tree, const Search *search) {
    const Process *members = buffer_data(&tree->members);

    for (size_t i = 0; i < buffer_size(&tree->members) / sizeof(*members); i++) {
        const Process *process = find_pid(search, members[i].pid);
        if (process && process->started == members[i].started)
            *owner_of(search, process) = tree;
    }
}

static void claim_cgroup(ProcessTree *tree, const Search *search) {
    AUTO_CLOSE int fd = open_cgroup_file(tree, "cgroup.procs", O_RDONLY);
    FILE *list = fd < 0 ? NULL : fdopen(fd, "r");
    if (!list)
        return;

    fd_take(&fd);
    for (char line[16]; fgets(line, sizeof(line), list);) {
        const Process *process = find_pid(search, (pid_t)strtol(line, NULL, 10));
        if (process)
            *owner_of(search, process) = tree;
        else
            tree->incomplete = true; /* it is newer than the search */
    }
    fclose(list);
}

/* A leader that has only just been made is not yet in its own session. */
static ProcessTree *tree_of(const Process *process, List *trees, Buffer *environment) {
    LIST_EACH(ProcessTree, tree, trees, link)
        if (tree->leader && (tree->leader == process->session || tree->leader == process->pid))
            return tree;

    TreeLabel prefix = CONTAINER_OF(trees->next, ProcessTree, link)->marker;
    prefix.text[strcspn(prefix.text, "=") + 1] = '\0';
    const char *marker = process_variable(process->pid, prefix.text, environment);
    if (marker)
        LIST_EACH(ProcessTree, tree, trees, link)
            if (strcmp(marker, tree->marker.text) == 0)
                return tree;
    return NULL;
}

/* A child's pid is above its parent's until pids wrap around, so this takes few passes. */
static void claim_descendants(const Search *search) {
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t i = 0; i < search->count; i++) {
            const Process *process = &search->processes[i];
            const Process *parent = find_pid(search, process->parent);
            if (search->owners[i] || !parent || parent->started > process->started)
                continue;
            search->owners[i] = *owner_of(search, parent);
            grew |= search->owners[i] != NULL;
        }
    }
}

void trees_find(List *trees) {
    AUTO_BUFFER Buffer processes = {0}, environment = {0};
    uint64_t since = UINT64_MAX;
    pid_t self = getpid();

    LIST_EACH(ProcessTree, tree, trees, link) {
        if (tree->scope == TREE_GROUP)
            return;
        since = MIN(since, tree->forked);
        tree->incomplete = true;
    }
    if (list_empty(trees) || process_list(since, &processes) < 0)
        return;
    size_t count = buffer_size(&processes) / sizeof(Process);
    Search search = {buffer_data(&processes), calloc(count + 1, sizeof(ProcessTree *)), count};
    if (!search.owners)
        return;

    LIST_EACH(ProcessTree, tree, trees, link) {
        tree->incomplete = false;
        check_leader(tree, &search);
        claim_members(tree, &search);
        claim_cgroup(tree, &search);
        buffer_clear(&tree->members);
    }
    for (size_t i = 0; i < count; i++)
        if (!search.owners[i])
            search.owners[i] = tree_of(&search.processes[i], trees, &environment);
    claim_descendants(&search);

    for (size_t i = 0; i < count; i++) {
        const Process *process = &search.processes[i];
        ProcessTree *tree = search.owners[i];
        if (!tree || process->dead || process->pid == self)
            continue;
        if (buffer_append(&tree->members, process, sizeof(*process)) < 0)
            tree->incomplete = true;
    }
    free(search.owners);
}

void tree_find(ProcessTree *tree) {
    List alone = LIST_INIT(alone);

    list_append(&alone, &tree->link);
    trees_find(&alone);
    list_remove(&tree->link);
}

/* ---- Signalling ---- */

void tree_signal(ProcessTree *tree, int number) {
    Process *members = buffer_data(&tree->members);
    size_t count = buffer_size(&tree->members) / sizeof(*members), kept = 0;

    if (tree->scope == TREE_GROUP && tree->leader)
        kill(-tree->leader, number);
    for (size_t i = 0; i < count; i++) {
        int r = process_signal(&members[i], number);
        if (r == 0) {
            tree->signalled_leader |= members[i].pid == tree->leader;
            members[kept++] = members[i];
        } else if (r != -EPERM) {
            tree->incomplete = true; /* one that has gone may have left a child */
        }
    }
    tree->members.end -= (count - kept) * sizeof(*members);
}

/* ---- Stopping ---- */

void tree_stop(ProcessTree *tree, List *stopping, int signal, uint64_t grace) {
    assert(tree->leader >= 0 && !tree->kill_at);
    assert(tree->scope == TREE_GROUP || strchr(tree->marker.text, '='));

    list_append(stopping, &tree->link);
    tree->stop_signal = signal;
    tree->signalled_at = 0;
    tree->kill_at = clock_now() + grace;
}

static bool has_living_member(ProcessTree *tree) {
    if (tree->scope == TREE_GROUP)
        return tree->leader && kill(-tree->leader, 0) == 0;
    while (buffer_size(&tree->members) > 0) {
        if (process_is_alive(buffer_data(&tree->members)))
            return true;
        buffer_consume(&tree->members, sizeof(Process));
    }
    return false;
}

/* Right after a search. A member that has died since then may have left a child. */
static bool is_empty(ProcessTree *tree) {
    return !tree->incomplete && buffer_size(&tree->members) == 0 && !has_living_member(tree);
}

static void send_stop_signal(ProcessTree *tree) {
    tree_signal(tree, tree->stop_signal);
    if (tree->stop_signal != SIGKILL) {
        tree_signal(tree, SIGCONT); /* a stopped process would not act on the first */
        return;
    }
    AUTO_CLOSE int fd = open_cgroup_file(tree, "cgroup.kill", O_WRONLY);
    if (fd >= 0)
        dprintf(fd, "1");
}

/*
 * A tree is searched only when it has a new signal to get, or its known members have gone. So no
 * process gets a signal twice, and one that a TERM handler starts is left to do its work.
 */
uint64_t trees_advance(List *stopping, List *emptied) {
    List due = LIST_INIT(due);
    uint64_t now = clock_now(), next = UINT64_MAX;

    LIST_EACH(ProcessTree, tree, stopping, link) {
        if (now >= tree->kill_at) {
            tree->stop_signal = SIGKILL;
            tree->signalled_at = 0;
            tree->kill_at = UINT64_MAX;
        }
        if (tree->signalled_at && has_living_member(tree))
            continue;
        if (!tree->signalled_at)
            tree->signalled_at = now;
        list_remove(&tree->link);
        list_append(&due, &tree->link);
    }
    trees_find(&due);
    for (ProcessTree *tree; (tree = LIST_POP(&due, ProcessTree, link));) {
        send_stop_signal(tree);
        if (is_empty(tree)) {
            buffer_free(&tree->members);
            list_append(emptied, &tree->link);
        } else {
            list_append(stopping, &tree->link);
        }
    }

    now = clock_now();
    LIST_EACH(ProcessTree, tree, stopping, link) {
        uint64_t pause = MIN(SHORTEST_PAUSE + (now - tree->signalled_at) / 4, LONGEST_PAUSE);
        next = MIN(next, MIN(now + pause, tree->kill_at));
    }
    return next;
}
