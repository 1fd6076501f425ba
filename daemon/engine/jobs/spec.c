#include "engine/jobs/spec.h"

#include "common/utf8.h"
#include "proto/reference.h"

const char *name_check(const char *name) {
    if (strlen(name) > LIMIT_NAME)
        return "a name is longer than 1024 bytes";
    return utf8_valid(name, strlen(name)) ? NULL : "a name is not UTF-8";
}

uint64_t spec_parent(const Spec *spec, size_t index) {
    if (index < spec->after.count)
        return reference_id(spec->after.ids[index]);
    return reference_id(spec->after_any.ids[index - spec->after.count]);
}

bool exec_needs_queue(const Pb__Exec *exec) {
    ProtobufCBinaryData frame = exec->trigger;
    AUTO_ARENA Arena scratch = {0};
    const Pb__Job *trigger;

    if (frame.len == 0)
        return !exec->restart && !exec->hook_of && !exec->at_once;
    return frames_next(&frame, &pb__job__descriptor, &scratch, &trigger) == 0 &&
           trigger_is_per_file(trigger);
}

static int unpack_command(Spec *spec) {
    ProtobufCBinaryData trigger = spec->job->exec->trigger;

    spec->exec = spec->job->exec;
    spec->name = spec->exec->name;
    spec->priority = spec->exec->priority;
    spec->after = (References){spec->exec->after, spec->exec->n_after};
    spec->after_any = (References){spec->exec->after_any, spec->exec->n_after_any};
    spec->queue = exec_queue_name(spec->exec);
    if (trigger.len == 0)
        return 0;
    return frames_next(&trigger, &pb__job__descriptor, &spec->arena, &spec->trigger);
}

static int unpack(Spec *spec, ProtobufCBinaryData packed) {
    static const Pb__Exec no_command = PB__EXEC__INIT;

    spec->packed = bytes_copy(&spec->arena, packed);
    if (spec->arena.failed)
        return -ENOMEM;
    int r = message_unpack(packed, &pb__job__descriptor, &spec->arena, &spec->job);
    if (r < 0)
        return r;

    spec->exec = &no_command;
    spec->name = "";
    spec->queue = NO_QUEUE;
    switch (spec->job->kind_case) {
    case PB__JOB__KIND_EXEC:
        return unpack_command(spec);
    case PB__JOB__KIND_PUT:
        spec->name = spec->job->put->name;
        spec->queue = spec->job->put->queue;
        spec->priority = spec->job->put->priority;
        spec->after = (References){spec->job->put->after, spec->job->put->n_after};
        spec->after_any = (References){spec->job->put->after_any, spec->job->put->n_after_any};
        return 0;
    case PB__JOB__KIND_DETACH:
        return 0;
    default:
        return -EBADMSG;
    }
}

static int spec_make(Engine *engine, uint64_t id, ProtobufCBinaryData packed, Spec **ret) {
    Spec *spec = malloc(sizeof(*spec));
    if (!spec)
        return -ENOMEM;

    *spec = (Spec){.id = id, .engine = engine, .references = 1};
    int r = unpack(spec, packed);
    if (r == 0)
        r = map_add(&engine->specs, spec);
    if (r < 0) {
        arena_free(&spec->arena);
        free(spec);
        return r;
    }
    *ret = spec;
    return 0;
}

Spec *spec_new(Engine *engine, uint64_t id, const Pb__Job *job, SpecBulk bulk) {
    AUTO_ARENA Arena scratch = {0};
    ProtobufCBinaryData packed = message_pack(&job->base, &scratch);
    Spec *spec;

    if (!packed.data || spec_make(engine, id, packed, &spec) != 0)
        return NULL;
    spec->caller_size = bulk.caller.len;
    spec->body_size = bulk.body.len;
    if (bytes_replace(&spec->unsaved.caller, bulk.caller) < 0 ||
        bytes_replace(&spec->unsaved.body, bulk.body) < 0) {
        spec_drop(spec);
        return NULL;
    }
    return spec;
}

int spec_get(Engine *engine, uint64_t id, Spec **ret, Fault *fault) {
    *ret = map_find_id(&engine->specs, id);
    if (*ret) {
        spec_hold(*ret);
        return 0;
    }

    Query query = STORE_QUERY(&engine->store, SQL_SPEC, INTEGER(id));
    int r = query_next(&query) ? spec_make(engine, id, query.columns[0].bytes, ret) : -EBADMSG;
    if (*ret) {
        (*ret)->stored = true;
        (*ret)->body_size = (size_t)query.columns[1].integer;
        (*ret)->caller_size = (size_t)query.columns[2].integer;
    }
    return query_end(&query, r, fault);
}

Spec *spec_hold(Spec *spec) {
    spec->references++;
    return spec;
}

static void free_bulk(Spec *spec) {
    free(spec->unsaved.caller.data);
    free(spec->unsaved.body.data);
    spec->unsaved = (SpecBulk){0};
}

void spec_drop(Spec *spec) {
    if (!spec || --spec->references > 0)
        return;
    map_remove(&spec->engine->specs, spec);
    free_bulk(spec);
    arena_free(&spec->arena);
    free(spec);
}

static int copy_bulk(Arena *arena, SpecBulk bulk, SpecBulk *ret) {
    *ret = (SpecBulk){bytes_copy(arena, bulk.caller), bytes_copy(arena, bulk.body)};
    return arena->failed ? -ENOMEM : 0;
}

int spec_read_bulk(const Spec *spec, Arena *arena, SpecBulk *ret, Fault *fault) {
    *ret = (SpecBulk){0};
    if (!spec->stored)
        return copy_bulk(arena, spec->unsaved, ret) < 0 ? out_of_memory(fault, "read the job") : 0;

    Query query = STORE_QUERY(&spec->engine->store, SQL_SPEC_BULK, INTEGER(spec->id));
    int r = -EBADMSG;
    if (query_next(&query))
        r = copy_bulk(arena, (SpecBulk){query.columns[0].bytes, query.columns[1].bytes}, ret);
    return query_end(&query, r, fault);
}

int spec_read_caller(const Spec *spec, Arena *arena, const Pb__Caller **ret, Fault *fault) {
    SpecBulk bulk;

    int r = spec_read_bulk(spec, arena, &bulk, fault);
    if (r < 0)
        return r;
    r = message_unpack(bulk.caller, &pb__caller__descriptor, arena, ret);
    if (r < 0)
        fault_system(fault, -r, "cannot read the job's environment");
    return r;
}

void spec_write(Spec *spec) {
    Store *store = &spec->engine->store;

    if (spec->stored || spec->written_in == spec->engine->transactions)
        return;
    spec->written_in = spec->engine->transactions;
    STORE_WRITE(store, SQL_ADD_CALLER, BLOB(spec->unsaved.caller));
    STORE_WRITE(store, SQL_ADD_SPEC, INTEGER(spec->id), BLOB(spec->unsaved.caller),
                BLOB(spec->packed), BLOB(spec->unsaved.body));
}

void spec_committed(Spec *spec) {
    spec->stored = true;
    free_bulk(spec);
}
