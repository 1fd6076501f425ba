#include "keeper/pending.h"

#include <assert.h>

#include "keeper/attempt.h"

typedef struct PendingStart {
    List link;
    const Pb__Start *start;
    FdList *streams;
    Arena arena; /* holds `start` */
} PendingStart;

static List pending = LIST_INIT(pending);

int pending_add(const Pb__Start *start, FdList *streams, Arena *arena) {
    PendingStart *waiting = malloc(sizeof(*waiting));
    if (!waiting) {
        fd_list_free(streams);
        return -ENOMEM;
    }
    *waiting = (PendingStart){.start = start, .streams = streams, .arena = *arena};
    *arena = (Arena){0};
    list_append(&pending, &waiting->link);
    return 0;
}

static void pending_free(PendingStart *waiting) {
    list_remove(&waiting->link);
    fd_list_free(waiting->streams);
    arena_free(&waiting->arena);
    free(waiting);
}

bool pending_is_empty(void) {
    return list_empty(&pending);
}

void pending_start_first(void) {
    PendingStart *first = LIST_POP(&pending, PendingStart, link);

    assert(first);
    attempts_start(first->start, &first->arena, first->streams);
    pending_free(first);
}

static PendingStart *find(const Pb__Attempt *which) {
    LIST_EACH(PendingStart, waiting, &pending, link) {
        const Pb__Attempt *attempt = waiting->start->attempt;
        if (attempt->job == which->job && attempt->number == which->number)
            return waiting;
    }
    return NULL;
}

bool pending_put_first(const Pb__Attempt *which) {
    PendingStart *waiting = find(which);
    if (!waiting)
        return false;
    list_remove(&waiting->link);
    list_append(pending.next, &waiting->link);
    return true;
}

bool pending_remove(const Pb__Attempt *which) {
    PendingStart *waiting = find(which);
    if (!waiting)
        return false;
    pending_free(waiting);
    return true;
}

void pending_clear(void) {
    LIST_EACH(PendingStart, waiting, &pending, link)
        pending_free(waiting);
}
