#include "keeper/freezer.h"

#include <signal.h>

/* A process that waits for a disk, or for the child of its vfork(), may never show as stopped. */
#define LONGEST_PAUSE NS_PER_S

/* Between two searches that lack memory or descriptors. */
#define AFTER_FAILURE (100 * NS_PER_MS)

static bool is_still(const ProcessTree *tree) {
    const Process *members = buffer_data(&tree->members);

    for (size_t i = 0; i < buffer_size(&tree->members) / sizeof(*members); i++)
        if (!members[i].stopped)
            return false;
    return !tree->incomplete;
}

/* One that was running may have forked since the search, so this goes on until none was. */
static void on_check(Task *task) {
    Freezer *freezer = CONTAINER_OF(task, Freezer, check.task);
    size_t known = buffer_size(&freezer->tree.members);

    tree_find(&freezer->tree);
    tree_signal(&freezer->tree, SIGSTOP);
    bool is_done = is_still(&freezer->tree) && buffer_size(&freezer->tree.members) == known;
    if (is_done || (freezer->pause > LONGEST_PAUSE && !freezer->tree.incomplete))
        return;
    loop_start_timer(freezer->loop, &freezer->check, clock_now() + freezer->pause);
    if (freezer->pause <= LONGEST_PAUSE)
        freezer->pause *= 2;
}

void freezer_start(Freezer *freezer, Loop *loop, ProcessTree tree) {
    tree.members = freezer_abandon(freezer); /* it may still be thawing */
    *freezer = (Freezer){.tree = tree, .loop = loop, .pause = NS_PER_MS};
    task_init(&freezer->check.task, on_check);
    on_check(&freezer->check.task);
}

Buffer freezer_abandon(Freezer *freezer) {
    Buffer members = freezer->tree.members;

    if (freezer->loop)
        timer_stop(&freezer->check);
    freezer->tree.members = (Buffer){0};
    return members;
}

/* Children first, or a shell with job control would see them stopped and go on without them. */
static void on_thaw(Task *task) {
    Freezer *freezer = CONTAINER_OF(task, Freezer, check.task);
    ProcessTree *tree = &freezer->tree;

    tree_find(tree);
    const Process *members = buffer_data(&tree->members);
    for (size_t i = buffer_size(&tree->members) / sizeof(*members); i-- > 0;) {
        int r = process_signal(&members[i], SIGCONT);
        tree->incomplete |= r < 0 && r != -ESRCH && r != -EPERM;
    }
    if (tree->incomplete)
        loop_start_timer(freezer->loop, &freezer->check, clock_now() + AFTER_FAILURE);
    else
        buffer_free(&tree->members);
}

void freezer_thaw(Freezer *freezer) {
    timer_stop(&freezer->check);
    task_init(&freezer->check.task, on_thaw);
    on_thaw(&freezer->check.task);
}
