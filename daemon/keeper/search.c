#include "keeper/search.h"

#include <assert.h>

static struct {
    Loop *loop;
    List waiting;
    Task run;
} searches = {.waiting = LIST_INIT(searches.waiting)};

static void run(Task *task) {
    trees_find(&searches.waiting);
    for (TreeSearch *search; (search = LIST_POP(&searches.waiting, TreeSearch, tree.link));)
        search->found(search);
}

static bool is_waiting(const ProcessTree *tree) {
    LIST_EACH(ProcessTree, other, &searches.waiting, link)
        if (strcmp(other->marker.text, tree->marker.text) == 0)
            return true;
    return false;
}

void search_soon(TreeSearch *search) {
    assert(!is_waiting(&search->tree));
    list_append(&searches.waiting, &search->tree.link);
    loop_defer(searches.loop, &searches.run);
}

void search_flush(const ProcessTree *tree) {
    if (is_waiting(tree))
        run(&searches.run);
}

void searches_init(Loop *loop) {
    searches.loop = loop;
    task_init(&searches.run, run);
}
