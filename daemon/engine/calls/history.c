/* A stored plan's events, a page at a time. */
#include "engine/calls/calls.h"
#include "engine/jobs/load.h"
#include "engine/jobs/plan.h"
#include "engine/waiter.h"

#define PAGE_EVENTS 4096
#define PAGE_BYTES MIB

typedef struct HistoryWaiter {
    Waiter waiter;
    StoredJob *plan;
    uint64_t position;
} HistoryWaiter;

static int read_page(HistoryWaiter *history, Call *call, Fault *fault) {
    Query query = STORE_QUERY(&history->waiter.engine->store, SQL_EVENTS,
                              INTEGER(history->plan->id), INTEGER(history->position));
    Pb__Event *event = &call->event;
    Arena *arena = &call->arena;

    while (event->n_history < PAGE_EVENTS && arena->size < PAGE_BYTES && query_next(&query)) {
        Pb__PastEvent past = PB__PAST_EVENT__INIT;
        if (!event->history)
            event->history = arena_alloc(arena, PAGE_EVENTS * sizeof(*event->history));
        if (!event->history)
            break;
        history->position = query.columns[0].integer;
        past.seq = query.columns[1].integer;
        past.event = bytes_copy(arena, query.columns[2].bytes);
        event->history[event->n_history++] = arena_copy(arena, &past, sizeof(past));
    }
    return query_end(&query, arena->failed ? -ENOMEM : 0, fault);
}

static void check(Waiter *waiter) {
    HistoryWaiter *history = (HistoryWaiter *)waiter;
    StoredJob *plan = history->plan;
    const Fault *store_fault = &waiter->engine->store_fault;
    Fault fault;

    if (read_page(history, waiter->call, &fault) < 0)
        waiter_fail(waiter, &fault);
    else if (waiter->call->event.n_history > 0)
        waiter_send(waiter);
    else if (waiter->call->spec->history->follow &&
             !(stored_has_ended(plan) && stored_is_saved(plan)))
        waiter_wait(waiter, &plan->waiters);
    else if (store_fault->number && history->position < plan_event_bytes(plan))
        waiter_fail(waiter, store_fault);
    else
        waiter_finish(waiter);
}

static void release(Waiter *waiter) {
    stored_drop(((HistoryWaiter *)waiter)->plan);
}

int call_history(Engine *engine, Call *call, Fault *fault) {
    static const WaiterType type = {
        .size = sizeof(HistoryWaiter), .check = check, .release = release};
    AUTO_DROP StoredJob *plan = NULL;
    uint64_t id;

    int r = stored_require(engine, call->spec->history->job, &plan, &id, fault);
    if (r != 0)
        return r;
    if (plan->type != &plan_type)
        return fault_set(fault, EINVAL, "job %" PRIu64 " is not a plan", id);
    HistoryWaiter *history = waiter_new(engine, call, &type);
    if (!history)
        return out_of_memory(fault, "read the plan's events");
    history->plan = stored_hold(plan);
    return CALL_WAITS;
}
