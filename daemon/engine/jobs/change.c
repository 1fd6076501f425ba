#include "engine/jobs/change.h"

#include "engine/jobs/dependencies.h"
#include "engine/jobs/lifecycle.h"
#include "engine/jobs/requeue.h"
#include "engine/jobs/rows.h"
#include "engine/jobs/trigger.h"
#include "engine/queue.h"

static int change_parents(StoredJob *job, Spec *spec, Fault *fault) {
    Spec *former = job->spec;
    Dependencies *former_dependencies = job->dependencies;

    job->spec = spec;
    job->dependencies = NULL;
    int r = dependencies_add(job, fault);
    Dependencies *dependencies = job->dependencies;
    job->spec = former;
    job->dependencies = former_dependencies;
    if (r < 0)
        return r;
    dependencies_drop(job);
    job->dependencies = dependencies;
    return 0;
}

/* Until its spec says otherwise, the trigger counts as one that has fired. */
static int ensure_trigger(StoredJob *job) {
    if (job->trigger)
        return 0;
    job->trigger = calloc(1, sizeof(*job->trigger));
    if (!job->trigger)
        return -ENOMEM;
    job->trigger->done = true;
    return 0;
}

/* An entry under the new name, which the job then takes over without needing memory. */
static int reserve_name(const StoredJob *job, Spec *spec) {
    Engine *engine = stored_engine(job);

    if (stored_has_ended(job) || !*spec->name || stored_find_named(engine, spec->name))
        return 0;
    return map_add(&engine->names, &spec->name);
}

static void change_name(StoredJob *job, const Spec *spec) {
    char *own_copy = job->name == job->spec->name ? NULL : (char *)job->name;
    bool keeps_claim = strcmp(job->name, spec->name) == 0;

    if (!keeps_claim)
        stored_release_name(job);
    job->name = spec->name;
    if (!stored_has_ended(job))
        stored_claim_name(job);
    free(own_copy);
}

int stored_change_spec(StoredJob *job, Spec *spec, Fault *fault) {
    Engine *engine = stored_engine(job);
    Spec *former = job->spec;
    bool is_live = !stored_has_ended(job);

    assert(spec->exec->repeats == former->exec->repeats && !spec->exec->each);
    JobQueue *queue = queue_get(engine, spec->queue, fault);
    if (!queue)
        return -fault->number;
    if ((spec->trigger && ensure_trigger(job) < 0) || reserve_name(job, spec) < 0)
        return out_of_memory(fault, "change the job");
    if (is_live && change_parents(job, spec, fault) < 0) {
        if (map_find_name(&engine->names, spec->name) == &spec->name)
            map_remove(&engine->names, &spec->name);
        return -fault->number;
    }

    if (job->state == PB__STATE__STATE_QUEUED) /* its place in the line may change */
        stored_wait(job);
    if (is_live && job->type->stays_out_of_queue) {
        queue_find(engine, former->queue)->schedules--;
        queue->schedules++;
    }
    change_name(job, spec);
    totals_move(job, spec->queue);
    job->spec = spec_hold(spec);
    spec_drop(former);
    if (job->state == PB__STATE__STATE_WAITING)
        stored_requeue(job);
    job->spec_changed = true;
    stored_save(job, SAVE_NOW);
    stored_mark_runnable(job);
    return 0;
}
