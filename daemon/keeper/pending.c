#include "keeper/pending.h"

#include <errno.h>

int pending_add(List *pending, const Pb__Start *start, FdList *streams, Arena *arena) {
    PendingStart *waiting = arena_alloc(arena, sizeof(*waiting));
    if (!waiting) {
        fd_list_free(streams);
        return -ENOMEM;
    }
    *waiting = (PendingStart){.start = start, .streams = streams, .arena = *arena};
    *arena = (Arena){0};
    list_append(pending, &waiting->link);
    return 0;
}

void pending_free(PendingStart *waiting) {
    Arena arena = waiting->arena;

    list_remove(&waiting->link);
    fd_list_free(waiting->streams);
    arena_free(&arena);
}

bool pending_remove(List *pending, const Pb__Attempt *which) {
    LIST_EACH(PendingStart, waiting, pending, link) {
        const Pb__Attempt *attempt = waiting->start->attempt;
        if (attempt->job == which->job && attempt->number == which->number) {
            pending_free(waiting);
            return true;
        }
    }
    return false;
}

void pending_clear(List *pending) {
    LIST_EACH(PendingStart, waiting, pending, link)
        pending_free(waiting);
}
