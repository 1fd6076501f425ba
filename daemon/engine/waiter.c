#include "engine/waiter.h"

void call_answer(Engine *engine, Call *call) {
    if (call->arena.failed) {
        pb__event__init(&call->event);
        call->more = false;
        call->error = ENOMEM;
        call->message = "the daemon has no memory for the answer";
    }
    engine_return(engine, &call->request);
}

void call_fail(Engine *engine, Call *call, const Fault *fault) {
    call->more = false;
    call->error = fault->number;
    call->message = arena_copy_string(&call->arena, fault->message);
    call_answer(engine, call);
}

void *waiter_new(Engine *engine, Call *call, const WaiterType *type) {
    Waiter *waiter = calloc(1, type->size);
    if (!waiter)
        return NULL;

    *waiter = (Waiter){.call_number = call->number, .engine = engine, .type = type, .call = call};
    if (map_add(&engine->waiters, waiter) < 0) {
        free(waiter);
        return NULL;
    }
    list_init(&waiter->link);
    waiter_wake(waiter);
    return waiter;
}

void waiter_wait(Waiter *waiter, List *waiters) {
    list_remove(&waiter->link);
    list_append(waiters, &waiter->link);
}

void waiter_wake(Waiter *waiter) {
    Engine *engine = waiter->engine;

    if (!waiter->call)
        return;
    waiter_wait(waiter, &engine->woken_waiters);
    if (!waiter->type->needs_no_commit)
        engine->commit_due = true;
    engine_wake(engine);
}

void waiters_wake(Engine *engine, List *waiters) {
    for (Waiter *waiter; (waiter = LIST_POP(waiters, Waiter, link));)
        waiter_wake(waiter);
}

static void waiter_free(Waiter *waiter) {
    waiter->call = NULL;
    list_remove(&waiter->link);
    map_remove(&waiter->engine->waiters, waiter);
    if (waiter->type->release)
        waiter->type->release(waiter);
    free(waiter);
}

void waiter_finish(Waiter *waiter) {
    if (waiter->call)
        call_answer(waiter->engine, waiter->call);
    waiter_free(waiter);
}

void waiter_send(Waiter *waiter) {
    if (waiter->call->arena.failed) { /* the answer becomes an error, which is the last */
        waiter_finish(waiter);
        return;
    }
    waiter->call->more = true;
    call_answer(waiter->engine, waiter->call);
    waiter->call = NULL;
    list_remove(&waiter->link);
}

void waiter_fail(Waiter *waiter, const Fault *fault) {
    if (waiter->call)
        call_fail(waiter->engine, waiter->call, fault);
    waiter_free(waiter);
}
