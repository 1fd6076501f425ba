#include "engine/jobs/stored_job.h"

#include "engine/jobs/pause.h"
#include "engine/jobs/trigger.h"

static char no_memory_for_reason[] = "the daemon had no memory to say why";

/* Ranges that overlap are equal. */
int stored_compare_ids(const void *left, const void *right) {
    const StoredJob *a = left, *b = right;
    return (stored_first_id(a) > b->id) - (a->id < stored_first_id(b));
}

StoredJob *stored_find(Engine *engine, uint64_t id) {
    StoredJob key;

    key.id = id;
    key.span = 1;
    return map_find(&engine->jobs, &key);
}

static StoredJob *if_live(StoredJob *job) {
    return job && !stored_has_ended(job) ? job : NULL;
}

StoredJob *stored_find_live(Engine *engine, uint64_t id) {
    return id ? if_live(stored_find(engine, id)) : NULL;
}

/* ---- Names ---- */

StoredJob *stored_find_named(Engine *engine, const char *name) {
    const char **found = *name ? map_find_name(&engine->names, name) : NULL;
    return found ? CONTAINER_OF(found, StoredJob, name) : NULL;
}

StoredJob *stored_find_live_named(Engine *engine, const char *name) {
    return if_live(stored_find_named(engine, name));
}

int stored_claim_name(StoredJob *job) {
    Engine *engine = stored_engine(job);

    return *stored_own_name(job) ? map_replace(&engine->names, &job->name) : 0;
}

void stored_release_name(StoredJob *job) {
    if (stored_find_named(stored_engine(job), stored_own_name(job)) == job)
        map_remove(&stored_engine(job)->names, &job->name);
}

static bool has_name_of_its_own(const StoredJob *job) {
    return job->spec->exec->each && *job->spec->name;
}

/* NULL if memory runs out. */
static const char *make_name(const StoredJob *job) {
    AUTO_ARENA Arena scratch = {0};

    if (!has_name_of_its_own(job))
        return job->spec->name;
    ProtobufCBinaryData name =
        placeholders_expand(bytes_of_string(job->spec->name), stored_input(job), &scratch);
    return name.data ? strdup((char *)name.data) : NULL;
}

/* ---- Making and freeing ---- */

static void stored_free(StoredJob *job) {
    pause_end(job);
    if (job->type->release)
        job->type->release(job);
    if (has_name_of_its_own(job))
        free((char *)job->name);
    stored_explain(job, NULL);
    trigger_free(job->trigger);
    spec_drop(job->spec);
    free(job);
}

StoredJob *stored_new(Spec *spec, uint64_t id, uint32_t span, uint64_t schedule,
                      ProtobufCBinaryData input) {
    const JobType *type = spec->engine->type_of(spec->job, schedule != 0);
    bool has_trigger = spec->trigger && !schedule;

    StoredJob *job = calloc(1, type->size + input.len);
    if (!job)
        return NULL;
    *job = (StoredJob){
        .id = id,
        .span = span,
        .references = 1,
        .type = type,
        .spec = spec_hold(spec),
        .schedule = schedule,
        .input_size = (uint32_t)input.len,
        .outcome.exit_code = NO_EXIT_CODE,
        .trigger = has_trigger ? calloc(1, sizeof(Trigger)) : NULL,
        .runnable = LIST_INIT(job->runnable),
        .unsaved = LIST_INIT(job->unsaved),
        .waiters = LIST_INIT(job->waiters),
    };
    if (input.len > 0)
        memcpy((char *)job + type->size, input.data, input.len);
    if (type->init)
        type->init(job);
    job->name = make_name(job);

    if (!job->name || (has_trigger && !job->trigger) || map_add(&spec->engine->jobs, job) < 0) {
        stored_free(job);
        return NULL;
    }
    return job;
}

void stored_drop(StoredJob *job) {
    if (!job || --job->references > 0)
        return;
    assert(!job->queue && !job->dependencies && stored_is_saved(job));
    assert(list_empty(&job->waiters) && !list_linked(&job->runnable));
    stored_release_name(job);
    map_remove(&stored_engine(job)->jobs, job);
    stored_free(job);
}

/* ---- Changing ---- */

void stored_save(StoredJob *job, Urgency urgency) {
    if (stored_is_saved(job))
        list_append(&stored_engine(job)->unsaved_jobs, &stored_hold(job)->unsaved);
    engine_want_commit(stored_engine(job), urgency);
}

void stored_mark_runnable(StoredJob *job) {
    if (!stored_has_ended(job) && !list_linked(&job->runnable))
        list_append(&stored_engine(job)->runnable_jobs, &job->runnable);
    engine_wake(stored_engine(job));
}

void stored_explain(StoredJob *job, const char *reason) {
    if (job->reason != no_memory_for_reason)
        free(job->reason);
    job->reason = NULL;
    if (!reason || !*reason)
        return;
    job->reason = strdup(reason);
    if (!job->reason)
        job->reason = no_memory_for_reason;
}
