/*
 * Answering calls, now or later.
 *
 * A call that waits, or that has many answers, gets a waiter. Whatever it waits for wakes it, and
 * its `check` then looks at how things are. That happens after a commit, so it sees only what is on
 * disk, unless the store is failing. While the call is with the loop the waiter rests, and when the
 * call comes again the waiter is woken.
 */
#pragma once

#include "engine/core.h"

void call_answer(Engine *engine, Call *call);
void call_fail(Engine *engine, Call *call, const Fault *fault);

typedef struct Waiter Waiter;

typedef struct WaiterType {
    size_t size; /* of its own struct, which begins with a Waiter and starts as zeros */
    void (*check)(Waiter *waiter);
    void (*cancel)(Waiter *waiter); /* for REQUEST_CANCEL; may be NULL */
    void (*release)(Waiter *waiter);
    bool needs_no_commit;
} WaiterType;

struct Waiter {
    uint64_t call_number;
    Engine *engine;
    const WaiterType *type;
    Call *call; /* NULL while it is with the loop */
    List link;  /* among those who wait for the same, or who are woken */
    bool lost;  /* as in CallEnd */
};

/* It starts as woken. NULL if memory runs out. */
void *waiter_new(Engine *engine, Call *call, const WaiterType *type);

void waiter_wake(Waiter *waiter);

/* Until the list is woken. Both leave it off that list. */
void waiter_wait(Waiter *waiter, List *waiters);
void waiters_wake(Engine *engine, List *waiters);

/* Sends an answer with `more`. */
void waiter_send(Waiter *waiter);

/* Both free the waiter, and send its last answer if it has the call. */
void waiter_finish(Waiter *waiter);
void waiter_fail(Waiter *waiter, const Fault *fault);
