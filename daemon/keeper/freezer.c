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

static void on_check(Task *task) {
    Freezer *freezer = CONTAINER_OF(task, Freezer, check.task);

    search_flush(&freezer->search.tree);
    freezer->known = buffer_size(&freezer->search.tree.members);
    search_soon(&freezer->search);
}

/* One that was running may have forked since the search, so this goes on until none was. */
static void freeze(TreeSearch *search) {
    Freezer *freezer = CONTAINER_OF(search, Freezer, search);
    ProcessTree *tree = &search->tree;

    tree_signal(tree, SIGSTOP);
    bool is_done = is_still(tree) && buffer_size(&tree->members) == freezer->known;
    if (is_done || (freezer->pause > LONGEST_PAUSE && !tree->incomplete))
        return;
    loop_start_timer(freezer->loop, &freezer->check, clock_now() + freezer->pause);
    if (freezer->pause <= LONGEST_PAUSE)
        freezer->pause *= 2;
}

void freezer_start(Freezer *freezer, Loop *loop, ProcessTree tree) {
    tree.members = freezer_abandon(freezer); /* it may still be thawing */
    *freezer = (Freezer){.search = {tree, freeze}, .loop = loop, .pause = NS_PER_MS};
    task_init(&freezer->check.task, on_check);
    on_check(&freezer->check.task);
}

Buffer freezer_abandon(Freezer *freezer) {
    ProcessTree *tree = &freezer->search.tree;

    if (freezer->loop) {
        search_flush(tree);
        timer_stop(&freezer->check);
    }
    Buffer members = tree->members;
    tree->members = (Buffer){0};
    return members;
}

/* Children first, or a shell with job control would see them stopped and go on without them. */
static void thaw(TreeSearch *search) {
    Freezer *freezer = CONTAINER_OF(search, Freezer, search);
    ProcessTree *tree = &search->tree;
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
    search_flush(&freezer->search.tree);
    timer_stop(&freezer->check);
    freezer->search.found = thaw;
    search_soon(&freezer->search);
}
