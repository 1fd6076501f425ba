/* Showing, cancelling, retrying and removing stored jobs: those that are named, or those that
 * match. */
#include "engine/calls/calls.h"
#include "engine/calls/listing.h"
#include "engine/commands/schedule.h"
#include "engine/commit.h"
#include "engine/insist.h"
#include "engine/jobs/definition.h"
#include "engine/jobs/dependencies.h"
#include "engine/jobs/lifecycle.h"
#include "engine/jobs/record.h"
#include "engine/jobs/rows.h"
#include "engine/messages/messages.h"
#include "engine/queue.h"

typedef struct Managing {
    Engine *engine;
    Pb__Action action;
    Pb__Event *event;
    Buffer retried;   /* rising ids: those that were asked for, */
    Buffer dependent; /* and those that had been skipped for them */
    Buffer schedules; /* ids of those that were removed, and have had runs */
} Managing;

static int remember(Buffer *ids, uint64_t id, Fault *fault) {
    return buffer_append(ids, &id, sizeof(id)) < 0 ? out_of_memory(fault, "act on the jobs") : 0;
}

static bool is_among(const Buffer *ids, uint64_t id) {
    return buffer_size(ids) > 0 && bsearch(&id, buffer_data(ids), buffer_size(ids) / sizeof(id),
                                           sizeof(id), map_compare_ids);
}

static int act(Managing *managing, StoredJob *job, uint64_t id, Fault *fault) {
    int r = 0;

    managing->event->changed++;
    if (managing->action == PB__ACTION__ACTION_CANCEL) {
        member_cancel(job, id);
    } else if (managing->action == PB__ACTION__ACTION_RETRY) {
        r = member_retry(job, id, fault);
    } else {
        await_remember_result(job, id);
        member_remove(job, id);
        if (schedule_last_run(job))
            r = remember(&managing->schedules, id, fault);
    }
    return r;
}

/* ---- Those that match ---- */

/* Each page is committed, so that memory stays bounded. Nothing moves on in between. */
static int visit_all(Managing *managing, const Pb__Listing *listing, ListingVisitor *visit,
                     Fault *fault) {
    uint64_t position = 0;
    int r;

    while ((r = listing_page(managing->engine, listing, &position, visit, managing, fault)) > 0) {
        engine_commit(managing->engine);
        messages_release_memory(managing->engine);
    }
    return r;
}

/* One whose name has passed to a later job is out of date, and cannot have the name back. */
static int is_superseded(const StoredJob *job, Fault *fault) {
    Engine *engine = stored_engine(job);
    const char *name = stored_own_name(job);

    if (!*name)
        return 0;
    if (stored_find_live_named(engine, name))
        return 1;
    Query query = STORE_QUERY(&engine->store, SQL_JOB_BY_NAME, TEXT(name));
    bool has_later = query_next(&query) && query.columns[COLUMN_ID].integer > job->id;
    int r = query_end(&query, 0, fault);
    return r < 0 ? r : has_later;
}

static int retry_unless_superseded(Managing *managing, StoredJob *job, uint64_t id, Buffer *retried,
                                   Fault *fault) {
    int r = is_superseded(job, fault);
    if (r > 0)
        managing->event->kept++;
    if (r == 0)
        r = remember(retried, id, fault);
    if (r == 0)
        r = act(managing, job, id, fault);
    return MIN(r, 0);
}

static int act_if_it_suits(StoredJob *job, uint64_t id, void *context, Fault *fault) {
    Managing *managing = context;

    if (state_has_ended(member_state(job, id)) == (managing->action == PB__ACTION__ACTION_CANCEL))
        return 0;
    if (managing->action == PB__ACTION__ACTION_RETRY)
        return retry_unless_superseded(managing, job, id, &managing->retried, fault);
    if (managing->action == PB__ACTION__ACTION_REMOVE) {
        bool is_for_apply = definition_must_stay(job);
        if (is_for_apply || has_dependents(managing->engine, id)) {
            managing->event->kept++;
            managing->event->kept_for_apply += is_for_apply;
            return 0;
        }
    }
    return act(managing, job, id, fault);
}

/* ---- Those that go with them ---- */

/* One pass also finds the dependents of dependents, where their ids rise. */
static int retry_if_dependent(StoredJob *job, uint64_t id, void *context, Fault *fault) {
    Managing *managing = context;

    for (size_t i = 0; stored_parent_count(job) > 0 && i < job->spec->after.count; i++) {
        uint64_t parent = spec_parent(job->spec, i);
        if (is_among(&managing->retried, parent) || is_among(&managing->dependent, parent))
            return retry_unless_superseded(managing, job, id, &managing->dependent, fault);
    }
    return 0;
}

/* Each pass looks for the dependents of all that the passes before it have retried. */
static int retry_dependents(Managing *managing, Fault *fault) {
    Engine *engine = managing->engine;
    Buffer *retried = &managing->retried, *dependent = &managing->dependent;
    /* Only a job that was changed in place can come after one with a higher id. */
    bool is_in_order = engine->least_spec_id == 0;
    uint64_t kept = managing->event->kept;
    Pb__Listing skipped = PB__LISTING__INIT;
    Pb__State state = PB__STATE__STATE_SKIPPED;

    if (buffer_size(retried) == 0)
        return 0;
    totals_count_unsaved(engine);
    if (engine->totals.states[PB__STATE__STATE_SKIPPED - LIVE_STATES] == 0)
        return 0;
    skipped.states = &state;
    skipped.n_states = 1;
    for (;;) {
        uint64_t *ids = buffer_data(retried);
        qsort(ids, buffer_size(retried) / sizeof(*ids), sizeof(*ids), map_compare_ids);
        skipped.after = is_in_order ? ids[0] : 0;
        managing->event->kept = kept;
        int r = visit_all(managing, &skipped, retry_if_dependent, fault);
        if (r < 0 || is_in_order || buffer_size(dependent) == 0)
            return r;
        if (buffer_append(retried, buffer_data(dependent), buffer_size(dependent)) < 0)
            return out_of_memory(fault, "act on the jobs");
        buffer_clear(dependent);
    }
}

static int act_if_hook(StoredJob *job, uint64_t id, void *context, Fault *fault) {
    return job->spec->exec->hook_of ? act_if_it_suits(job, id, context, fault) : 0;
}

/* A listing hides live hooks, which are in no user's queue. They go first: a cancel may add one. */
static int act_on_matching(Managing *managing, const Pb__Listing *listing, Fault *fault) {
    Pb__Listing with_hooks = *listing;
    int r = 0;

    with_hooks.runs = true;
    if (managing->action == PB__ACTION__ACTION_CANCEL && !*listing->queue && !listing->runs)
        r = visit_all(managing, &with_hooks, act_if_hook, fault);
    return r == 0 ? visit_all(managing, listing, act_if_it_suits, fault) : r;
}

/* A listing shows runs through their schedule, so they go when that has gone. They are not counted.
 */
static int remove_runs(Managing *managing, Fault *fault) {
    const uint64_t *schedules = buffer_data(&managing->schedules);
    Pb__Event counted = *managing->event;
    Pb__Listing runs = PB__LISTING__INIT;
    int r = 0;

    for (size_t i = 0; r == 0 && i < buffer_size(&managing->schedules) / sizeof(*schedules); i++) {
        runs.schedule = schedules[i];
        r = visit_all(managing, &runs, act_if_it_suits, fault);
    }
    *managing->event = counted;
    return r;
}

/* ---- Those that are named: all or none ---- */

typedef struct Target {
    StoredJob *job;
    uint64_t id;
} Target;

static int check_retry(const StoredJob *job, Map *names, Fault *fault) {
    Engine *engine = stored_engine(job);
    const char *name = stored_own_name(job);
    const StoredJob *holder = stored_find_live_named(engine, name);
    const char **twin = map_find_name(names, name);

    if (holder)
        return fault_set(fault, EEXIST, "the name of job %" PRIu64 " now belongs to job %" PRIu64,
                         job->id, holder->id);
    if (twin && twin != &job->name)
        return fault_set(fault, EEXIST,
                         "jobs %" PRIu64 " and %" PRIu64 " have the same name; retry only one",
                         CONTAINER_OF(twin, StoredJob, name)->id, job->id);
    if (*name && !twin && map_add(names, (void *)&job->name) < 0)
        return out_of_memory(fault, "act on the jobs");
    return queue_check_room(engine, job->spec->queue, fault);
}

static int check(Managing *managing, Target target, Map *names, Fault *fault) {
    if (managing->action == PB__ACTION__ACTION_CANCEL)
        return 0;
    if (target.job->cancelling && !state_has_ended(member_state(target.job, target.id)))
        return fault_set(fault, EINPROGRESS,
                         "job %" PRIu64 " is still being cancelled; wait for it", target.id);
    if (!state_has_ended(member_state(target.job, target.id)))
        return fault_set(fault, EBUSY, "job %" PRIu64 " has not ended; cancel it, or wait for it",
                         target.id);
    if (!target.job->stored) /* if it never reached the disk, its id could be given out again */
        return fault_set(fault, EBUSY, "job %" PRIu64 " is still being added", target.id);
    if (managing->action == PB__ACTION__ACTION_RETRY)
        return check_retry(target.job, names, fault);
    if (has_dependents(managing->engine, target.id))
        return fault_set(fault, EBUSY, "a job that has not ended depends on job %" PRIu64,
                         target.id);
    return 0;
}

static int check_all(Managing *managing, const Pb__Manage *manage, Buffer *ids, Fault *fault) {
    AUTO_BUFFER Buffer named = {0}; /* jobs, held for the sake of `names` */
    Map names = MAP_BY_NAME;
    int r = 0;

    for (size_t i = 0; r == 0 && i < manage->n_jobs; i++) {
        AUTO_DROP StoredJob *job = NULL;
        uint64_t id;
        r = stored_require(managing->engine, manage->jobs[i], &job, &id, fault);
        if (r != 0)
            break;
        if (!buffer_reserve(&named, sizeof(job)))
            r = out_of_memory(fault, "act on the jobs");
        else if (*stored_own_name(job))
            buffer_append(&named, &(StoredJob *){stored_hold(job)}, sizeof(job));
        if (r == 0)
            r = check(managing, (Target){job, id}, &names, fault);
        if (r == 0)
            r = remember(ids, id, fault);
    }
    map_clear(&names, NULL);
    for (size_t i = 0; i < buffer_size(&named) / sizeof(StoredJob *); i++)
        stored_drop(((StoredJob **)buffer_data(&named))[i]);
    return r;
}

static int act_on_checked(Managing *managing, const Pb__Manage *manage, const Buffer *ids,
                          Fault *fault) {
    int r = 0;

    for (size_t i = 0; r == 0 && i < manage->n_jobs; i++) {
        uint64_t id = ((uint64_t *)buffer_data(ids))[i];
        AUTO_DROP StoredJob *job = NULL;
        r = stored_get(managing->engine, id, &job, fault);
        if (r != 0 || !job ||
            state_has_ended(member_state(job, id)) == (manage->action == PB__ACTION__ACTION_CANCEL))
            continue; /* it was named twice, or there is nothing to cancel */
        if (manage->action == PB__ACTION__ACTION_RETRY)
            r = remember(&managing->retried, id, fault);
        if (r == 0)
            r = act(managing, job, id, fault);
    }
    return r;
}

static int act_on_named(Managing *managing, const Pb__Manage *manage, Fault *fault) {
    AUTO_BUFFER Buffer ids = {0};

    int r = check_all(managing, manage, &ids, fault);
    return r == 0 ? act_on_checked(managing, manage, &ids, fault) : r;
}

/* ---- Start and restart, which bring back a service that has ended ---- */

/* It would be skipped again at once. */
static int check_parents(StoredJob *job, Fault *fault) {
    if (!stored_has_ended(job))
        return 0;
    int r = dependencies_add(job, fault);
    uint64_t parent = dependencies_first_broken(job);
    dependencies_drop(job);
    if (r < 0 || !parent)
        return r;
    return fault_set(fault, EBUSY,
                     "job %" PRIu64 " comes after job %" PRIu64
                     ", which did not end ok; retry that first",
                     job->id, parent);
}

static int start_named(Managing *managing, Call *call, Fault *fault) {
    const Pb__Manage *manage = call->spec->manage;
    Pb__Manage services = *manage, others = *manage;
    AUTO_BUFFER Buffer ids = {0};

    services.action = managing->action = PB__ACTION__ACTION_RETRY;
    services.n_jobs = others.n_jobs = 0;
    services.jobs = arena_alloc(&call->arena, manage->n_jobs * sizeof(char *));
    others.jobs = arena_alloc(&call->arena, manage->n_jobs * sizeof(char *));
    if (call->arena.failed)
        return out_of_memory(fault, "act on the jobs");
    for (size_t i = 0; i < manage->n_jobs; i++) {
        AUTO_DROP StoredJob *job = NULL;
        uint64_t id;
        int r = stored_require(managing->engine, manage->jobs[i], &job, &id, fault);
        if (r != 0)
            return r;
        if (!job->spec->exec->restart || !(stored_has_ended(job) || job->cancelling)) {
            others.jobs[others.n_jobs++] = manage->jobs[i];
            continue;
        }
        if (check_parents(job, fault) < 0)
            return -fault->number;
        services.jobs[services.n_jobs++] = manage->jobs[i];
        if (manage->action == PB__ACTION__ACTION_START)
            call->event.job = id;
    }

    int r = check_all(managing, &services, &ids, fault);
    if (r == 0)
        r = control_jobs(managing->engine, &others, &call->event, fault);
    return r == 0 ? INSIST(act_on_checked(managing, &services, &ids, fault)) : r;
}

/* ---- The call ---- */

static int show(Engine *engine, Call *call, Fault *fault) {
    const Pb__Manage *manage = call->spec->manage;
    Pb__Event *event = &call->event;

    event->records = arena_alloc(&call->arena, manage->n_jobs * sizeof(*event->records));
    if (!event->records)
        return out_of_memory(fault, "show the jobs");
    for (size_t i = 0; i < manage->n_jobs; i++) {
        AUTO_DROP StoredJob *job = NULL;
        uint64_t id;
        int r = stored_require(engine, manage->jobs[i], &job, &id, fault);
        if (r == 0)
            r = record_of(job, id, true, &call->arena, &event->records[i], fault);
        if (r == 0 && manage->definitions)
            r = record_add_definition(event->records[i], job, &call->arena, fault);
        if (r != 0)
            return r;
    }
    event->n_records = manage->n_jobs;
    return CALL_DONE;
}

int call_manage(Engine *engine, Call *call, Fault *fault) {
    const Pb__Manage *manage = call->spec->manage;
    Managing managing = {.engine = engine, .action = manage->action, .event = &call->event};
    int r;

    if (manage->action != PB__ACTION__ACTION_CANCEL && engine->last_id > engine->last_committed_id)
        engine_commit(engine); /* so that it sees no job whose add may yet be refused */
    if (manage->action == PB__ACTION__ACTION_SHOW)
        return show(engine, call, fault);

    if (manage->action == PB__ACTION__ACTION_START || manage->action == PB__ACTION__ACTION_RESTART)
        r = start_named(&managing, call, fault);
    else if (manage->action > PB__ACTION__ACTION_START)
        r = control_jobs(engine, manage, &call->event, fault);
    else if (manage->filter)
        r = act_on_matching(&managing, manage->filter, fault);
    else
        r = act_on_named(&managing, manage, fault);
    if (r == 0)
        r = retry_dependents(&managing, fault);
    if (r == 0)
        r = remove_runs(&managing, fault);
    buffer_free(&managing.retried);
    buffer_free(&managing.dependent);
    buffer_free(&managing.schedules);
    call->unstored = DONE_BUT_UNSTORED;
    return r < 0 ? r : CALL_WRITES;
}
