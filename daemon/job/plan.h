/*
 * Descriptions of jobs. A step is one description, and a plan is the steps that may refer to each
 * other. A job that the client numbered itself is a plan of one step, so that a long-lived job
 * keeps nothing alive but its own description.
 */
#pragma once

#include "common/fault.h"
#include "common/fd_list.h"
#include "common/list.h"
#include "job/caller.h"

typedef struct Kind Kind;
typedef struct Plan Plan;
typedef struct Scope Scope;

typedef struct Step {
    Plan *plan;
    const Pb__Job *spec;
    const Kind *kind;
    const char *kind_name;
    uint32_t index; /* in its plan */
    Caller *caller;
    FdList *fd_list; /* the descriptors that came with it, or NULL */
    Arena arena;     /* holds the step and its spec */
    struct Step *last_child[PB__CONTINUATION__CONTINUATION_FINALLY + 1]; /* of each list */
    struct Step *sibling; /* the next in its list; after the last, the first */
    struct Step *target;  /* of a cancel by name */
    List running;         /* its batches that have started, and that no step has cancelled */
} Step;

struct Plan {
    unsigned references;
    bool accepted; /* it comes from the store, so what has changed since cannot refuse it */
    Scope *scope;
    size_t memory; /* its part of the scope's */
    size_t step_count, capacity;
    Step **steps;
    Step *last_root; /* of the list of those with no parent */
};

Plan *plan_new(Scope *scope);
void plan_drop(Plan *plan);

static inline Plan *plan_hold(Plan *plan) {
    plan->references++;
    return plan;
}

/* Takes over the arena that holds `spec`, unless it fails. `kind` is NULL for an unknown one. */
Step *plan_add(Plan *plan, Arena *arena, const Pb__Job *spec, const Kind *kind, Caller *caller);

/* Checks the plan's newest step and joins it to its parent. The cause for refusing it, or NULL. */
const char *step_check(Step *step);

/* For a `validate` whose cause is not a constant: a copy that lasts as long as the step. */
const char *step_keep_cause(const Step *step, const char *cause);

/* Gives each cancel by name its one target. 0, -ENOMEM, or -EINVAL with the step's number. */
int plan_resolve_cancels(Plan *plan, uint32_t *ret_step, Fault *fault);

static inline uint32_t step_copies(const Step *step) {
    return MAX(step->spec->copies, 1);
}
