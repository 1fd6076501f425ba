#include "engine/calls/add.h"

#include "common/utf8.h"
#include "engine/calls/calls.h"
#include "engine/commands/schedule.h"
#include "engine/insist.h"
#include "engine/jobs/change.h"
#include "engine/jobs/lifecycle.h"
#include "engine/jobs/load.h"
#include "engine/jobs/parents.h"
#include "engine/jobs/trigger.h"
#include "engine/queue.h"
#include "proto/reference.h"

/* ---- The spec ---- */

static int strip_command(Engine *engine, const Spec *former, Pb__Exec *exec, Arena *scratch,
                         Fault *fault) {
    const char *queue = exec_queue_name(exec);

    if (queue_check_slots(queue, queue_limit_of(engine, queue), exec->slots, fault) < 0)
        return -fault->number;
    exec->replace = exec->detach = exec->warns = false;
    exec->n_inputs = exec->streams = 0;
    exec->stdin = bytes_of(NULL, 0);
    if (strcmp(exec->queue, DEFAULT_QUEUE) == 0 && exec_needs_queue(exec))
        exec->queue = "";
    int r = pin_parents(engine, former, &exec->after, exec->n_after, true, scratch, fault);
    if (r != 0)
        return r;
    return pin_parents(engine, former, &exec->after_any, exec->n_after_any, false, scratch, fault);
}

/* It has the job and its policies, without what concerns only the call that adds it. */
static Spec *make_spec(Engine *engine, const Spec *former, const Pb__Job *given,
                       const Pb__Caller *caller, Fault *fault) {
    AUTO_ARENA Arena scratch = {0};
    SpecBulk bulk = {.caller = message_pack(&caller->base, &scratch)};
    Pb__Job job = PB__JOB__INIT;
    Pb__Detach plan;
    Pb__Exec exec;

    job.kind_case = given->kind_case;
    if (given->kind_case == PB__JOB__KIND_DETACH) {
        plan = *given->detach;
        bulk.body = plan.steps;
        plan.steps = bytes_of(NULL, 0);
        job.detach = &plan;
    } else {
        exec = *given->exec;
        bulk.body = exec.stdin;
        job.exec = &exec;
        if (strip_command(engine, former, &exec, &scratch, fault) != 0)
            return NULL;
    }
    Spec *spec = scratch.failed ? NULL : spec_new(engine, engine->last_id + 1, &job, bulk);
    if (!spec)
        out_of_memory(fault, "add the job");
    return spec;
}

/* ---- Changing a job in place ---- */

typedef struct Likeness {
    bool same_job; /* what a job merely inherits differs from shell to shell, and does not count */
    bool same_caller;
    bool same_trigger; /* so one that is armed can go on */
} Likeness;

static int compare(const Spec *old, const Spec *new, const Pb__Caller *caller, Likeness *ret,
                   Fault *fault) {
    AUTO_ARENA Arena scratch = {0};
    const Pb__Caller *old_caller;
    SpecBulk bulk;

    if (spec_read_bulk(old, &scratch, &bulk, fault) != 0 ||
        spec_read_caller(old, &scratch, &old_caller, fault) != 0)
        return -1;
    bool same_directory = bytes_equal(old_caller->directory, caller->directory);
    *ret = (Likeness){
        .same_job = same_directory && bytes_equal(old->packed, new->packed) &&
                    bytes_equal(bulk.body, new->unsaved.body),
        .same_caller = bytes_equal(bulk.caller, new->unsaved.caller),
        .same_trigger = same_directory && strcmp(old_caller->zone, caller->zone) == 0 &&
                        bytes_equal(old->exec->trigger, new->exec->trigger),
    };
    return 0;
}

/* 0 or -ENOMEM. A trigger that was taken away stays as one that has fired, for its last reports. */
static int update_trigger(StoredJob *job, Likeness likeness) {
    if (job->type == &schedule_type && !stored_has_ended(job))
        return schedule_changed(job, likeness.same_trigger, !likeness.same_job);
    if (!job->trigger)
        return 0;
    if (likeness.same_trigger)
        return trigger_set_output(job, job->spec->exec->output);
    trigger_reset(job, !job->spec->trigger);
    return bytes_replace(&job->trigger->firing, bytes_of(NULL, 0));
}

static int change(StoredJob *job, const Spec *wanted, Likeness likeness, Fault *fault) {
    Engine *engine = stored_engine(job);

    Spec *spec = spec_new(engine, --engine->least_spec_id, wanted->job, wanted->unsaved);
    if (!spec)
        return out_of_memory(fault, "change the job");
    int r = stored_change_spec(job, spec, fault);
    spec_drop(spec);
    return r < 0 ? r : INSIST(update_trigger(job, likeness));
}

int change_job(StoredJob *job, const Pb__Exec *exec, const Pb__Caller *caller, bool differs,
               Fault *fault) {
    Pb__Job given = PB__JOB__INIT;
    Likeness likeness = {0};

    given.kind_case = PB__JOB__KIND_EXEC;
    given.exec = (Pb__Exec *)exec;
    Spec *wanted = make_spec(stored_engine(job), job->spec, &given, caller, fault);
    if (!wanted)
        return -fault->number;
    int r = compare(job->spec, wanted, caller, &likeness, fault) < 0 ? -fault->number : 0;
    likeness.same_job = likeness.same_job || !differs;
    if (r == 0)
        r = change(job, wanted, likeness, fault);
    spec_drop(wanted);
    return r;
}

/* ---- New jobs ---- */

static int check_name(Engine *engine, const char *name, size_t number, const Map *seen,
                      Fault *fault) {
    const StoredJob *holder = stored_find_live_named(engine, name);
    const char *cause = name_check(name);

    if (!*name || reference_id(name))
        cause = "a name cannot be empty or a number";
    if (map_find_name(seen, name))
        cause = "an earlier input gives the same name";
    if (cause)
        return fault_set(fault, EINVAL, "input %zu gives the name \"%.200s\": %s", number,
                         utf8_valid(name, strlen(name)) ? name : "?", cause);
    return holder ? name_is_taken(holder, "", fault) : 0;
}

/* The names that placeholders make must each be valid, and free. */
static int check_names(Engine *engine, const Pb__Exec *exec, Fault *fault) {
    AUTO_ARENA Arena scratch = {0};
    Map seen = MAP_BY_NAME;
    int r = 0;

    for (size_t i = 0; r == 0 && i < exec->n_inputs; i++) {
        Input input = {.text = exec->inputs[i], .number = i + 1, .columns = exec->columns};
        char *name = (char *)placeholders_expand(bytes_of_string(exec->name), input, &scratch).data;
        char **item = arena_copy(&scratch, &name, sizeof(name));
        if (!scratch.failed)
            r = check_name(engine, name, i + 1, &seen, fault);
        if (r == 0 && (scratch.failed || map_add(&seen, item) < 0))
            r = out_of_memory(fault, "add the job");
    }
    map_clear(&seen, NULL);
    return r;
}

static int add_all(Spec *spec, const Pb__Exec *exec, bool attached, const StoredJob *replaced,
                   Added *ret, Fault *fault) {
    Engine *engine = spec->engine;
    size_t count = exec->each ? exec->n_inputs : 1;
    uint64_t first_id = engine->last_id + 1, now = time_of_day();

    if (engine->live_jobs + count > LIMIT_LIVE_JOBS)
        return fault_set(fault, EDQUOT,
                         "the limit of %u stored jobs that have not ended is reached",
                         LIMIT_LIVE_JOBS);
    if (!queue_get(engine, spec->queue, fault)) /* even for no job, so that a wait on it succeeds */
        return -fault->number;

    for (size_t i = 0; i < count; i++) {
        ProtobufCBinaryData input = exec->each ? exec->inputs[i] : bytes_of(NULL, 0);
        StoredJob *job = stored_new(spec, ++engine->last_id, 1, 0, input);
        if (job) {
            job->attached = attached;
            job->refusable = true;
            job->replaces = replaced ? replaced->id : 0;
        }
        int r = stored_add(job, now, fault);
        stored_drop(job); /* one that has not become live must be gone before the discarding */
        if (r < 0) {
            stored_discard_from(engine, first_id);
            return r;
        }
    }
    *ret = (Added){.first = stored_find_live(engine, first_id), .count = count};
    return 0;
}

static int add_or_replace(Spec *spec, const Pb__Exec *exec, const Pb__Caller *caller, bool attached,
                          Added *ret, Fault *fault) {
    StoredJob *holder = exec->each ? NULL : stored_find_live_named(spec->engine, exec->name);
    Likeness likeness = {0};

    if (!holder || holder->cancelling)
        return add_all(spec, exec, attached, holder, ret, fault);

    bool both_detached = exec->detach && !holder->attached && !holder->type->members;
    bool both_schedules = both_detached && exec->repeats && holder->type == &schedule_type;
    if (both_detached && compare(holder->spec, spec, caller, &likeness, fault) < 0)
        return -fault->number;
    if (!likeness.same_job && !exec->replace)
        return name_is_taken(holder, "; --replace replaces that job", fault);
    if (!likeness.same_job && !both_schedules)
        return add_all(spec, exec, attached, holder, ret, fault);

    *ret = (Added){.first = holder, .count = 1};
    ret->changed = exec->replace && !(likeness.same_job && likeness.same_caller);
    if (!ret->changed)
        return 0;
    int r = check_no_circle(holder, spec->exec, fault);
    return r < 0 ? r : change(holder, spec, likeness, fault);
}

int add_jobs(Engine *engine, const Pb__Job *job, const Pb__Caller *caller, bool attached,
             Added *ret, Fault *fault) {
    static const Pb__Exec no_command = PB__EXEC__INIT;
    const Pb__Exec *exec = job->kind_case == PB__JOB__KIND_EXEC ? job->exec : &no_command;

    *ret = (Added){0};
    if (exec->each && *exec->name && check_names(engine, exec, fault) < 0)
        return -fault->number;
    Spec *spec = make_spec(engine, NULL, job, caller, fault);
    if (!spec)
        return -fault->number;
    int r = add_or_replace(spec, exec, caller, attached, ret, fault);
    spec_drop(spec);
    return r;
}
