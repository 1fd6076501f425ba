/* Changing one command or schedule in place. */
#include "engine/calls/add.h"
#include "engine/calls/calls.h"
#include "engine/jobs/load.h"
#include "engine/jobs/parents.h"
#include "proto/reference.h"

static int check_editable(const StoredJob *job, const Pb__Edit *edit, Fault *fault) {
    const StoredJob *holder = stored_find_live_named(stored_engine(job), edit->exec->name);
    const char *cause = NULL;

    if (job->spec->job->kind_case != PB__JOB__KIND_EXEC || job->schedule ||
        job->spec->exec->hook_of)
        return fault_set(fault, EINVAL, "job %" PRIu64 " is a message, a plan, a run or a hook",
                         edit->job);
    if (job->spec->id != edit->revision)
        return fault_set(fault, EAGAIN, "job %" PRIu64 " has changed meanwhile", job->id);
    if (holder && holder != job && strcmp(job->name, holder->name) != 0)
        return name_is_taken(holder, "", fault);

    if (job->spec->exec->put || edit->exec->put)
        cause = "cannot be edited as a schedule that puts messages; use put --replace";
    else if (job->attached && !stored_has_ended(job))
        cause = "runs in the foreground; end it there, and run it anew";
    else if (job->cancelling)
        cause = "is being cancelled; edit it when it has ended";
    else if (job->refusable)
        cause = "is still being added";
    else if (job->spec->exec->repeats && !edit->exec->repeats)
        cause = "is a schedule, and cannot become a job that runs once; use add --replace";
    else if (!job->spec->exec->repeats && edit->exec->repeats)
        cause = "runs once, and cannot become a schedule; use add --replace";
    return cause ? fault_set(fault, EINVAL, "job %" PRIu64 " %s", job->id, cause) : 0;
}

/* ---- Circles through jobs that have ended, which a retry would make wait for ever ---- */

typedef struct Search {
    Buffer pending; /* ids */
    Map seen;
    Arena arena;
} Search;

static void search_free(Search *search) {
    buffer_free(&search->pending);
    map_clear(&search->seen, NULL);
    arena_free(&search->arena);
}

static int search_add(Search *search, uint64_t id, Fault *fault) {
    if (map_find_id(&search->seen, id))
        return 0;
    uint64_t *item = arena_copy(&search->arena, &id, sizeof(id));
    if (!item || map_add(&search->seen, item) < 0 ||
        buffer_append(&search->pending, &id, sizeof(id)) < 0)
        return out_of_memory(fault, "change the job");
    return 0;
}

static int check_new_parent(const StoredJob *job, uint64_t parent, Search *search, Fault *fault) {
    int r = search_add(search, parent, fault);

    while (r == 0 && buffer_size(&search->pending) > 0) {
        AUTO_DROP StoredJob *ancestor = NULL;
        uint64_t id = *(uint64_t *)buffer_data(&search->pending);
        buffer_consume(&search->pending, sizeof(id));
        if (id == job->id)
            return refuse_circle_of(job, parent, fault);
        r = stored_get(stored_engine(job), id, &ancestor, fault);
        for (size_t i = 0; r == 0 && ancestor && i < stored_parent_count(ancestor); i++)
            r = search_add(search, spec_parent(ancestor->spec, i), fault);
    }
    return r;
}

static int check_new_parents(const StoredJob *job, const Pb__Exec *exec, Fault *fault) {
    __attribute__((cleanup(search_free))) Search search = {.seen = MAP_BY_ID};
    int r = 0;

    for (size_t i = 0; r == 0 && i < exec->n_after + exec->n_after_any; i++) {
        const char *name = i < exec->n_after ? exec->after[i] : exec->after_any[i - exec->n_after];
        AUTO_DROP StoredJob *parent = NULL;
        uint64_t id;
        if (spec_has_parent(job->spec, reference_id(name)))
            continue;
        r = stored_require(stored_engine(job), name, &parent, &id, fault);
        if (r == 0)
            r = check_new_parent(job, id, &search, fault);
    }
    return r;
}

/* ---- The call ---- */

int call_edit(Engine *engine, Call *call, Fault *fault) {
    const Pb__Edit *edit = call->spec->edit;
    AUTO_ARENA Arena scratch = {0};
    AUTO_DROP StoredJob *job = NULL;
    const Pb__Caller *caller;
    uint64_t id;

    int r = stored_require(engine, reference_of(edit->job).text, &job, &id, fault);
    if (r == 0)
        r = check_editable(job, edit, fault);
    if (r == 0)
        r = check_new_parents(job, edit->exec, fault);
    if (r == 0)
        r = spec_read_caller(job->spec, &scratch, &caller, fault);
    if (r == 0 && *call->trigger_causes &&
        !bytes_equal(job->spec->exec->trigger, edit->exec->trigger))
        r = fault_set(fault, EINVAL, "%s", *call->trigger_causes);
    if (r != 0)
        return r;

    Pb__Exec exec = *edit->exec;
    exec.jobs_file = job->spec->exec->jobs_file;
    r = change_job(job, &exec, caller, true, fault);
    if (r < 0)
        return r;
    call->event.job = id;
    call->unstored = DONE_BUT_UNSTORED;
    return CALL_WRITES;
}
