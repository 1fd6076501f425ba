#include "engine/jobs/change.h"

#include "engine/jobs/dependencies.h"
#include "engine/queue.h"

int stored_change_spec(StoredJob *job, Spec *spec, Fault *fault) {
    Engine *engine = stored_engine(job);
    Spec *former = job->spec;
    Dependencies *former_dependencies = job->dependencies;

    assert(job->type->stays_out_of_queue || strcmp(spec->queue, former->queue) == 0);
    JobQueue *queue = queue_get(engine, spec->queue, fault);
    if (!queue)
        return -fault->number;

    job->spec = spec;
    job->dependencies = NULL;
    int r = dependencies_add(job, fault);
    Dependencies *dependencies = job->dependencies;
    job->dependencies = former_dependencies;
    if (r < 0) {
        job->spec = former;
        return r;
    }
    dependencies_drop(job);
    job->dependencies = dependencies;

    if (job->type->stays_out_of_queue) {
        queue_find(engine, former->queue)->schedules--;
        queue->schedules++;
    }
    job->name = spec_hold(spec)->name;
    spec_drop(former);
    job->spec_changed = true;
    stored_save(job, SAVE_NOW);
    stored_mark_runnable(job);
    return 0;
}
