/*
 * The jobs that the running callback has yet to start or cancel.
 *
 * If they take longer than a time slice, the rest is done in later turns of the loop, and other
 * clients' timers fire meanwhile. It still has the effect of one callback:
 *
 *   - Its lane stands still, and the timers that it starts wait on the lane's own wheel.
 *   - The registry, the pools and its client's replies wait: see loop_postpones().
 *   - Once a `shared` job has started, the rest follows in one go.
 */
#pragma once

#include "job/plan.h"
#include "loop/wheel.h"

typedef enum Sweep {
    SWEEP_STARTED,
    SWEEP_ALL,
} Sweep;

typedef struct Agenda {
    Task rest;
    List to_cancel, to_start; /* batches, by `in_step` */
    Step *next, *last;        /* of the list of steps that is being started */
    Step *following;          /* the last step of the list that comes after that one */
    List unswept;             /* batches, by `in_scope` */
    Sweep sweep;
    uint64_t clock; /* the callback's reading */
    bool working;

    /* See setup.h. */
    List setups;
    bool awaits_setups;
    Timer setup_wait;
    List held; /* batches that would have started meanwhile, by `in_step` */
} Agenda;

void agenda_init(Agenda *agenda);

static inline bool agenda_is_unfinished(const Agenda *agenda) {
    return task_queued(&agenda->rest);
}

/* These take the batches out of their list, and begin the work. */
void agenda_start_batches(Scope *scope, List *batches);
void agenda_cancel_all(Scope *scope, Sweep sweep);

/* The same for two lists of steps, each given by its last one. Either may be NULL. */
void agenda_start_steps(Scope *scope, Step *first_list, Step *second_list);

/* For a job that is starting: they are cancelled before the next one starts. */
void agenda_cancel_batches(Scope *scope, List *batches);

/* Whether a job of this kind must wait for a setup, and join `held`, before it starts. */
bool agenda_must_hold(const Agenda *agenda, const Kind *kind);
void agenda_start_held(Scope *scope);

/* Does now what would be done in later turns. */
void agenda_finish(Scope *scope);
