#include "keeper/tree.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "common/pidfd.h"
#include "keeper/census.h"
#include "keeper/cgroup.h"
#include "proto/limits.h"
#include "proto/places.h"

#define RETRY_PAUSE (20 * NS_PER_MS)

typedef struct Member {
    Watcher watcher; /* a pidfd */
    Tree *tree;
    pid_t pid;
    uint64_t started;
    List link;
} Member;

Marker marker_of(const LedgerSlot *slot) {
    Marker marker;
    snprintf(marker.text, sizeof(marker.text), RUN_MARKER "%" PRIu64 ".%" PRIu32 ".%" PRIx64,
             (uint64_t)slot->job, slot->number, slot->started_at);
    return marker;
}

static void look_again(Tree *tree, uint64_t pause) {
    Trees *trees = tree->trees;

    if (!list_linked(&tree->in_due))
        list_append(&trees->due, &tree->in_due);
    if (!task_queued(&trees->sweep.task))
        loop_start_timer(trees->loop, &trees->sweep, clock_now() + pause);
}

/* ---- Members ---- */

static void member_free(Member *member) {
    loop_close(member->tree->trees->loop, &member->watcher);
    list_remove(&member->link);
    free(member);
}

static void on_member_gone(Watcher *watcher, uint32_t events) {
    Member *member = CONTAINER_OF(watcher, Member, watcher);
    Tree *tree = member->tree;

    member_free(member);
    if (list_empty(&tree->members))
        look_again(tree, 0);
}

/* CONT, because a process that is stopped would not act on TERM. */
static int member_signal(const Member *member) {
    Tree *tree = member->tree;

    if (pidfd_send_signal(member->watcher.fd, tree->signal, NULL, 0) < 0)
        return -errno;
    pidfd_send_signal(member->watcher.fd, SIGCONT, NULL, 0);
    tree->hit_leader |= member->pid == tree->slot->pid;
    return 0;
}

static int adopt(const Process *process) {
    Tree *tree = process->tree;

    Member *member = malloc(sizeof(*member));
    if (!member)
        return -ENOMEM;
    int fd = process_open(process);
    *member = (Member){.watcher = {.fd = fd, .ready = on_member_gone},
                       .tree = tree,
                       .pid = process->pid,
                       .started = process->started};
    list_append(&tree->members, &member->link);
    int r = fd < 0 ? fd
                   : loop_watch(tree->trees->loop, &member->watcher, EPOLLIN)
                         ?: member_signal(member);
    if (r < 0)
        member_free(member);
    return r;
}

/* ---- Who belongs to which tree ---- */

static void check_session(Tree *tree, const Census *census) {
    const Process *leader = census_find(census, tree->session);
    bool ours = leader && process_started_between(leader, tree->slot->forked, tree->slot->born);

    if (!ours && (leader || tree->inherited))
        tree->session = 0;
    tree->inherited = false;
}

static void claim_members(Tree *tree, const Census *census) {
    LIST_EACH(Member, member, &tree->members, link) {
        Process *process = census_find(census, member->pid);
        if (process && process->started == member->started) {
            process->tree = tree;
            process->known = true;
        }
    }
}

static void claim_cgroup(Tree *tree, const Census *census) {
    Buffer listed = {0};

    cgroup_list(tree->slot, &listed);
    const pid_t *pids = buffer_data(&listed);
    for (size_t i = 0; i < buffer_size(&listed) / sizeof(*pids); i++) {
        Process *process = census_find(census, pids[i]);
        if (process)
            process->tree = tree;
        else
            tree->seen = true; /* it is newer than the census */
    }
    buffer_free(&listed);
}

static Tree *tree_of(const Process *process, List *trees, Census *census) {
    LIST_EACH(Tree, tree, trees, in_due)
        if (tree->session && tree->session == process->session)
            return tree;

    const char *marker = census_variable(census, process->pid, RUN_MARKER);
    if (marker)
        LIST_EACH(Tree, tree, trees, in_due)
            if (strcmp(marker, tree->marker.text) == 0)
                return tree;
    return NULL;
}

/* A child's pid is above its parent's until pids wrap around, so this takes few rounds. */
static void claim_descendants(const Census *census) {
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t i = 0; i < census->count; i++) {
            Process *process = &census->processes[i];
            const Process *parent = process->tree ? NULL : census_find(census, process->parent);
            if (parent && parent->tree && parent->started <= process->started) {
                process->tree = parent->tree;
                grew = true;
            }
        }
    }
}

static void claim_all(List *trees, Census *census) {
    LIST_EACH(Tree, tree, trees, in_due) {
        check_session(tree, census);
        claim_members(tree, census);
        claim_cgroup(tree, census);
    }
    for (size_t i = 0; i < census->count; i++) {
        Process *process = &census->processes[i];
        if (!process->tree && !process->dead)
            process->tree = tree_of(process, trees, census);
    }
    claim_descendants(census);
}

/* ---- Looking ---- */

/* One that vanished may have left a child, so it counts as seen. Another user's is beyond us. */
static void adopt_all(const Census *census) {
    pid_t keeper = getpid();

    for (size_t i = 0; i < census->count; i++) {
        const Process *process = &census->processes[i];
        if (process->tree && !process->known && !process->dead && process->pid != keeper &&
            adopt(process) != -EPERM)
            process->tree->seen = true;
    }
}

static void on_sweep(Task *task) {
    Trees *trees = CONTAINER_OF(task, Trees, sweep.task);
    List due = LIST_INIT(due);
    uint64_t since = NEVER;
    Census census;

    list_splice(&due, &trees->due);
    LIST_EACH(Tree, tree, &due, in_due) {
        since = MIN(since, tree->slot->forked);
        tree->seen = false;
    }
    int r = census_take(&census, process_ticks(since));
    if (r == 0) {
        claim_all(&due, &census);
        adopt_all(&census);
    }
    census_free(&census);

    for (Tree *tree; (tree = LIST_POP(&due, Tree, in_due));) {
        if (tree->signal == SIGKILL) { /* only now, so that the look saw whose children are whose */
            LIST_EACH(Member, member, &tree->members, link)
                member_signal(member);
            cgroup_kill(tree->slot);
        }
        if (!list_empty(&tree->members))
            continue;
        if (r < 0 || tree->seen) {
            look_again(tree, RETRY_PAUSE);
        } else {
            timer_stop(&tree->grace);
            tree->emptied(tree);
        }
    }
}

static void on_grace_over(Task *task) {
    Tree *tree = CONTAINER_OF(task, Tree, grace.task);
    tree->signal = SIGKILL;
    look_again(tree, 0);
}

void trees_init(Trees *trees, Loop *loop) {
    trees->loop = loop;
    list_init(&trees->due);
    task_init(&trees->sweep.task, on_sweep);
}

void tree_end(Tree *tree, Trees *trees, const LedgerSlot *slot, bool inherited,
              void (*emptied)(Tree *)) {
    *tree = (Tree){.trees = trees,
                   .slot = slot,
                   .emptied = emptied,
                   .marker = marker_of(slot),
                   .session = slot->pid,
                   .signal = SIGTERM,
                   .inherited = inherited};
    list_init(&tree->members);
    list_init(&tree->in_due);
    task_init(&tree->grace.task, on_grace_over);
    loop_start_timer(trees->loop, &tree->grace, clock_now() + LIMIT_GRACE);
    look_again(tree, 0);
}
